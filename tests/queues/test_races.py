"""The six races between configs and apps, through the engine. Each also runs with a restore before every event."""

import pytest

from tests.queues.builders import keys, queue, queues_yaml
from tests.support.cluster import Cluster, only

CREATE = [{"name": "provided", "create": True}]
USERS = """root.queues=u,default root.u.capacity=1w root.default.capacity=1w root.u.v2.enabled=true
    queue-mappings=u:%user:root.u.%user"""
CLOSED = "root.u.v2.enabled=false root.u.queues=ops root.u.ops.capacity=1w"
LABELLED = """root.queues=a,b root.a.capacity=50 root.b.capacity=50 root.a.accessible-node-labels.x.capacity=100
    root.a.default-node-label-expression=x"""


@pytest.fixture(params=[False, True], ids=["live", "restored"])
def send(request):
    cluster = Cluster(restoring=request.param)
    cluster.send({"type": "node.updated", "node": "n1", "resources": {"cpu": 8}, "time": 0})
    return cluster.send


def yunikorn(*children, version=None, **options):
    content = queues_yaml(*children, **options)
    return {"type": "config.changed", "format": "yunikorn", "content": content, "version": version}


def yarn(*parts):
    return {"type": "config.changed", "format": "yarn", "content": keys(*parts)}


def submit(app, queue=None, **fields):
    return {"type": "app.submitted", "app": app, "queue": queue, **fields}


def request(id, app, cpu=1, **fields):
    return {"type": "allocation.requested", "id": id, "app": app, "resources": {"cpu": cpu}, **fields}


def bound(id, app, cpu=1, **fields):
    return {**request(id, app, cpu, **fields), "type": "allocation.bound", "node": "n1"}


def tick(seconds):
    return {"type": "tick", "time": seconds * 1000}


def apps(decisions):
    return [(one["app"], one.get("queue") or one["reason"]) for one in only(decisions, "queue.verdict")]


def requests(decisions):
    verdicts = only(decisions, "placement.verdict")
    return [(one["id"], one["outcome"], *filter(None, [one.get("reason")])) for one in verdicts]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (yunikorn(queue("default"), rules=CREATE), "queue_removed"),
        (yunikorn(queue("a", queue("x")), queue("default")), "not_a_leaf"),
        (yunikorn(queue("a"), queue("default", submitacl="*"), root={}), "access_denied"),
        (yarn("root.queues=a,default root.a.capacity=100 root.a.state=STOPPED"), "queue_stopped"),
    ],
)
def test_race_1_the_app_is_rejected_and_never_mapped_elsewhere(send, change, reason):
    (accepted,) = only(send(yunikorn(queue("a")), submit("A", "a")), "queue.verdict")
    send(request("held", "A"), request("waiting", "A", cpu=99))
    decisions = send(change)
    assert apps(decisions) == [("A", reason)]
    assert only(decisions, "queue.verdict", race={"from": 1, "to": 2}, supersedes=accepted["seq"])
    assert requests(decisions) == [("held", "revoked", "config_changed"), ("waiting", "rejected", "app_rejected")]
    assert send(tick(3600)) == []


def test_race_1_a_path_that_still_passes_writes_nothing_even_if_the_rules_changed(send):
    send(yarn(USERS), submit("A", user="ann"), request("a1", "A"))
    assert [one["type"] for one in send(yarn(USERS, "queue-mappings=u:%user:default"))] == ["config.verdict"]


def test_race_1_a_queue_that_a_started_app_uses_need_not_be_creatable(send):
    send(yarn(USERS), submit("A", user="ann"), submit("B", user="bo"), bound("c1", "C", user="bo"))
    assert apps(send(yarn(USERS, CLOSED))) == [("A", "creation_disabled")]


def test_race_1_a_lowered_max_queues_rejects_no_more_than_needed(send):
    send(yarn(USERS), *(submit(user.upper(), user=user) for user in "zyx"))
    assert apps(send(yarn(USERS, "root.u.v2.max-queues=2"))) == [("X", "too_many_queues")]


def test_race_1_is_judged_when_an_open_sync_ends(send):
    send(yunikorn(rules=CREATE), submit("A", "a"), submit("B", "b"))
    assert apps(send({"type": "sync.started"}, yunikorn(), bound("b1", "B"))) == []
    assert apps(send({"type": "sync.finished"})) == [("A", "creation_disabled")]


def test_race_1_a_rejected_app_is_mapped_again_only_under_a_newer_config(send):
    send(yunikorn(queue("a")), submit("A", "a"), request("old", "A", cpu=99), yunikorn(queue("b")))
    assert send(submit("A", "a")) == []
    assert apps(send(yunikorn(queue("a")))) == []
    decisions = send(submit("A", "a"), request("new", "A"))
    assert (apps(decisions), requests(decisions)) == ([("A", "root.a")], [("new", "placed")])


def test_race_2_a_dropped_queue_drains_and_then_goes(send):
    send(yunikorn(queue("old", max={"vcore": 2})), bound("x1", "X", queue="old"))
    assert apps(send(yunikorn(rules=CREATE))) == []
    assert requests(send(request("x2", "X"), request("x3", "X"))) == [("x2", "placed"), ("x3", "waiting", "queue_max")]
    assert apps(send(submit("Y", "old"))) == [("Y", "queue_draining")]
    assert only(send({"type": "app.finished", "app": "X"}, submit("Z", "old")), "queue.verdict", created=["root.old"])


def test_race_2_a_draining_queue_has_no_guarantee(send):
    owed = queue("a", guaranteed={"vcore": 4})
    send(yunikorn(owed, queue("old", guaranteed={"vcore": 8})), bound("x1", "X", 8, queue="old"))
    assert only(send(request("a1", "A", queue="a"), tick(30)), "preemption.declined", reason="no_victims")
    assert only(send(yunikorn(owed)), "preemption.decision")[0]["victims"][0]["id"] == "x1"


def test_race_2_a_draining_queue_keeps_its_partition(send):
    send({"type": "node.updated", "node": "x1", "resources": {"cpu": 8}, "partition": "x"})
    send(yarn(LABELLED), {**bound("a1", "A", queue="a"), "node": "x1"}, yarn("root.queues=b root.b.capacity=100"))
    assert only(send(request("a2", "A")), "placement.verdict", node="x1", queue="root.a")


def test_race_2_a_started_app_stays_in_a_leaf_that_became_a_parent(send):
    send(yunikorn(queue("a")), bound("x1", "X", queue="a"), yunikorn(queue("a", queue("b"), max={"vcore": 3})))
    decisions = send(request("x2", "X"), request("y1", "Y", queue="root.a.b"), request("x3", "X"))
    assert requests(decisions) == [("x2", "placed"), ("y1", "placed"), ("x3", "waiting", "queue_max")]
    assert requests(send({"type": "allocation.released", "id": "y1"})) == [("x3", "placed")]


def test_race_3_the_app_and_its_requests_wait_for_their_config(send):
    send(yunikorn(queue("a")))
    assert send(submit("A", "b", config_version=3), request("a1", "A")) == []
    assert apps(send(yunikorn(queue("a"), queue("c")))) == []
    decisions = send(yunikorn(queue("b")))
    assert (apps(decisions), requests(decisions)) == ([("A", "root.b")], [("a1", "placed")])


def test_race_3_the_wait_ends(send):
    assert send(yunikorn(queue("a")), request("a1", "A", queue="a", config_version=2), tick(29))[1:] == []
    decisions = send(tick(30))
    assert (apps(decisions), requests(decisions)) == ([("A", "config_not_seen")], [("a1", "rejected", "app_rejected")])


def test_race_3_a_refused_version_leaves_the_current_one_to_judge(send):
    send(yunikorn(queue("a")), submit("A", "a", config_version=2), submit("B", "b", config_version=2))
    decisions = send(yunikorn(queue("b"), queue("b")))
    assert apps(decisions) == [("A", "root.a"), ("B", "no_such_queue")]
    assert {one["config_version"] for one in decisions} == {1}


def test_race_4_only_a_rejection_carries_the_race(send):
    send(yunikorn(queue("a"), queue("b"), version=4), yunikorn(queue("a"), version=7))
    decisions = send(submit("A", "a", config_version=4), submit("B", "b", config_version=4), submit("C", "b"))
    assert [one.get("race") for one in decisions] == [None, {"from": 4, "to": 7}, None]


def test_race_5_only_a_changed_result_is_written(send):
    first = send(bound("a1", "A", queue="a"), bound("b1", "B", queue="b"), submit("C", "c"))
    decisions = send(yunikorn(queue("a"), queue("default")))
    assert apps(decisions) == [("B", "root.default"), ("C", "root.default")]
    seqs = [one["seq"] for one in only(first, "queue.verdict")]
    assert [one["supersedes"] for one in only(decisions, "queue.verdict")] == seqs[1:]


def test_race_5_a_queue_from_before_does_not_help_and_each_config_maps_a_running_app_again(send):
    send(bound("a1", "A", queue="a"))
    assert apps(send(yunikorn(queue("b"), queue("b")))) == []
    assert apps(send(yunikorn(queue("b")))) == [("A", "no_such_queue")]
    assert apps(send(yunikorn(queue("c")))) == []
    assert apps(send(yunikorn(queue("a", max={"vcore": 1})))) == [("A", "root.a")]
    assert requests(send(request("a2", "A"))) == [("a2", "waiting", "queue_max")]


def test_race_5_holds_move_with_their_app_and_meet_its_new_max(send):
    send(request("a1", "A"), request("a2", "A"))
    decisions = send(yunikorn(queue("batch", max={"vcore": 1}), rules=[{"name": "fixed", "value": "batch"}]))
    assert requests(decisions) == [("a2", "revoked", "config_changed"), ("a2", "waiting", "queue_max")]


def test_race_6_holds_go_newest_first_and_no_more_than_needed(send):
    send(yunikorn(queue("a")), *(request(f"a{n}", "A", queue="a") for n in range(4)))
    decisions = send(yunikorn(queue("a", limits=[{"users": ["*"], "maxresources": {"vcore": 2}}])))
    assert [one["id"] for one in only(decisions, "placement.verdict", reason="config_changed")] == ["a3", "a2"]


def test_race_6_a_lowered_maxapplications_revokes_the_newest_app(send):
    send(yunikorn(queue("a")), request("a1", "A", queue="a"), request("b1", "B", queue="a"), request("a2", "A"))
    decisions = send(yunikorn(queue("a", maxapplications=1)))
    assert requests(decisions) == [("b1", "revoked", "config_changed"), ("b1", "waiting", "queue_max")]


def test_race_6_a_hold_in_a_partition_that_the_queue_lost(send):
    send({"type": "node.updated", "node": "x1", "resources": {"cpu": 8}, "partition": "x"})
    send(yarn(LABELLED), request("b1", "B", queue="b", partition="x"))
    decisions = send(yarn(LABELLED, {"root.b.accessible-node-labels": " "}))
    assert [verdict[:2] for verdict in requests(decisions)] == [("b1", "revoked"), ("b1", "rejected")]


@pytest.mark.parametrize(
    ("victims", "ends"),
    [
        (queue("b", max={"vcore": 99}), False),
        (queue("b", guaranteed={"vcore": 8}), True),
        (queue("b", properties={"preemption.policy": "disabled"}), True),
    ],
)
def test_race_6_only_a_preemption_that_is_now_forbidden_is_cancelled(send, victims, ends):
    owed = queue("a", guaranteed={"vcore": 4})
    send(yunikorn(owed, queue("b")), bound("b1", "B", 8, queue="b"), request("a1", "A", queue="a"))
    assert only(send(tick(30)), "preemption.decision")
    ended = only(send(yunikorn(owed, victims)), "preemption.ended", outcome="cancelled", reason="config_changed")
    assert len(ended) == ends
