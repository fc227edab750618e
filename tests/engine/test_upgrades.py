"""When a release would have decided the past differently, the advice that was committed is withdrawn."""

from tests.placement.builders import cluster_of, node, request, running, said
from tests.support.cluster import only


def changed(seq, holds=None, preemptions=None):
    return {"type": "engine.changed", "seq": seq, "advice": {"holds": holds or {}, "preemptions": preemptions or {}}}


def test_committed_holds_are_revoked_and_seq_goes_on():
    cluster = cluster_of(node("n"), node("m", 0), request("a"))
    decisions = cluster.send(changed(40, holds={"a": "m"}))
    assert [one["seq"] for one in decisions] == [41, 42, 43]
    assert said(decisions) == ["a revoked engine_changed", "a placed n"]
    assert decisions[1]["node"] == "m"


def test_committed_preemptions_are_cancelled():
    (ended,) = only(cluster_of().send(changed(9, preemptions={"7": ["a"]})), "preemption.ended")
    assert (ended["decision"], ended["for"], ended["outcome"]) == (7, ["a"], "cancelled")


def test_what_has_been_bound_since_is_left_alone():
    assert said(cluster_of(node("n"), running("a", "n")).send(changed(5, holds={"a": "n"}))) == []
