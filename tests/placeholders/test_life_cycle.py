"""A gang's placeholders from gathering to replacement or timeout, with YuniKorn's own cases."""

import pytest

from tests.placeholders.pods import driver, groups, member, placeholder
from tests.placement.builders import (
    HOST,
    apart,
    cluster_of,
    deleted,
    fact,
    kubernetes_node,
    near,
    placed,
    pod,
    queue,
    said,
    term,
    verdict,
    yunikorn,
)
from tests.support.cluster import only

HARD = "gangSchedulingStyle=Hard"


def gathering(*events, most=None, **fields):
    """Two nodes with room for one placeholder each, and a driver that takes none."""
    config = yunikorn(queue("default", most=most), hold_timeout="1h")
    return cluster_of(config, kubernetes_node("a", 2), kubernetes_node("b", 2), driver(nodeName="a", **fields), *events)


def ready(*events, **fields):
    return gathering(placeholder("pa", nodeName="a"), placeholder("pb", nodeName="b"), *events, **fields)


def test_the_placeholders_of_all_groups_are_one_gang_and_real_pods_wait_until_all_are_bound():
    cluster = gathering(defines=groups(w=1, x=1))
    decisions = cluster.send(member("w"), placeholder("px", group="x"))
    assert said(decisions) == ["w waiting awaiting_placeholders", "px waiting gang_incomplete"]
    decisions = cluster.send(placeholder("pw"), fact("bound", "pw", "b"), fact("reserved", "px", "a"))
    assert said(decisions) == ["px placed a", "pw placed b"]
    assert only(decisions, "placement.verdict")[0]["gang"] == {"id": "job", "size": 2}
    decisions = cluster.send(placeholder("px", group="x", nodeName="a"))
    assert (said(decisions), verdict(decisions)["replaces"]) == (["w placed b", "pw released replaced"], "pw")


@pytest.mark.parametrize("group", [None, "undefined"])
def test_a_pod_outside_the_task_groups_neither_waits_nor_replaces(group):
    assert said(gathering().send(member("p", group=group))) == ["p placed a"]
    assert said(ready().send(member("p", group=group))) == ["p waiting no_fit"]


def test_a_gang_above_its_queues_max_waits_unless_the_max_names_another_resource():
    pair = placeholder("p"), placeholder("q")
    assert said(gathering(most=1).send(*pair))[1:] == ["p waiting queue_max", "q waiting queue_max"]
    assert len(placed(gathering(most=100).send(*pair))) == len(placed(gathering(most={"gpu": 1}).send(*pair))) == 2


def test_the_two_take_room_and_quota_once_and_pods_beyond_the_group_go_the_ordinary_way():
    cluster = ready(most=6)
    lines = ["v placed a", "pa released replaced", "w placed b", "pb released replaced", "x waiting no_fit"]
    assert said(cluster.send(member("v"), member("w"), member("x"))) == lines
    assert only(cluster.send(member("v", nodeName="a")), "notice") == []
    assert said(cluster.send(deleted(placeholder("pb")))) == []
    assert said(cluster.send(kubernetes_node("c"), member("y"))) == ["x placed c", "y waiting queue_max"]


def test_a_smaller_pod_frees_the_difference_once_the_placeholder_is_deleted():
    cluster = ready(pod("other"))
    assert said(cluster.send(member("w", 1))) == ["w placed a", "pa released replaced"]
    assert said(cluster.send(deleted(placeholder("pa")))) == ["other placed a"]


def test_a_placeholder_takes_its_room_back_if_the_real_pod_goes_first():
    cluster = ready(member("w"), pod("other"))
    assert said(cluster.send(deleted(member("w")))) == []
    assert said(cluster.send(deleted(placeholder("pa")))) == ["other placed a"]


@pytest.mark.parametrize("size", [3, {"cpu": 1, "gpu": 1}])
def test_a_larger_pod_releases_its_groups_placeholders_and_is_placed_the_ordinary_way(size):
    cluster = ready(kubernetes_node("c", {"cpu": 5, "gpu": 1}))
    decisions = cluster.send(member("w", size))
    assert said(decisions) == ["pa released too_small", "pb released too_small", "w placed c"]
    assert "replaces" not in verdict(decisions)


def test_the_scan_goes_on_past_a_placeholder_that_is_too_small():
    cluster = gathering(placeholder("pa", size=1, nodeName="a"), placeholder("pb", nodeName="b"))
    assert said(cluster.send(member("w"))) == ["pa released too_small", "w placed b", "pb released replaced"]


def test_a_real_pod_takes_a_placeholder_whose_node_suits_it():
    assert said(ready().send(member("w", nodeSelector={HOST: "b"}))) == ["w placed b", "pb released replaced"]


def test_if_no_placeholders_node_suits_it_takes_over_only_the_quota():
    decisions = ready(kubernetes_node("c"), most=4).send(member("w", nodeSelector={HOST: "c"}))
    assert said(decisions) == ["w placed c", "pa released replaced"]


def test_a_placeholder_does_not_repel_the_pod_that_replaces_it():
    shy = {"labels": {"role": "w"}, "affinity": apart(term(HOST, {"role": "w"}))}
    cluster = gathering(placeholder("pa", nodeName="a", **shy), placeholder("pb", nodeName="b", **shy))
    assert placed(cluster.send(member("v", **shy), member("w", **shy))) == {"v": "a", "w": "b"}


def test_a_terminating_placeholder_is_not_replaced():
    going = placeholder("pa", nodeName="a")
    going["object"]["metadata"]["deletionTimestamp"] = "1970-01-01T00:00:00Z"
    assert said(ready(going).send(member("w"))) == ["w placed b", "pb released replaced"]


DB = pod("db", 0, {"role": "db"}, nodeName="a")


@pytest.mark.parametrize(
    ("obstacle", "spec", "change"),
    [
        ([kubernetes_node("a", 2, unschedulable=True)], {}, kubernetes_node("a", 2)),
        ([DB], {"affinity": apart(term(HOST, {"role": "db"}))}, deleted(DB)),
        ([], {"affinity": near(term(HOST, {"role": "db"}))}, DB),
    ],
    ids=["uncordoned", "rival gone", "company came"],
)
def test_a_pod_replaces_a_placeholder_as_soon_as_its_node_suits(obstacle, spec, change):
    cluster = ready(*obstacle)
    assert said(cluster.send(member("w", nodeSelector={HOST: "a"}, **spec))) == ["w waiting no_fit"]
    assert said(cluster.send(change)) == ["w placed a", "pa released replaced"]


def incomplete(policy):
    """Two placeholders are bound, and the third has no room."""
    three = groups(w=3)
    bound = placeholder("pa", nodeName="a"), placeholder("pb", nodeName="b")
    return gathering(*bound, placeholder("pc"), member("w"), defines=three, policy=policy)


TIMED_OUT = ["pa released timeout", "pb released timeout", "pc released timeout"]


@pytest.mark.parametrize(("policy", "seconds"), [(None, 900), ("placeholderTimeoutInSeconds=50", 50)])
def test_a_soft_gang_times_out_and_goes_on_without_placeholders(policy, seconds):
    cluster = incomplete(policy)
    assert said(cluster.advance(seconds - 1)) == []
    assert said(cluster.advance(1)) == [*TIMED_OUT, "w waiting no_fit"]
    assert said(cluster.send(deleted(placeholder("pb")))) == ["w placed b"]
    assert said(cluster.send(kubernetes_node("c"), placeholder("late"))) == ["late released timeout"]


def test_a_hard_gang_times_out_and_its_pods_are_rejected_until_the_app_is_gone():
    cluster = incomplete(HARD)
    assert said(cluster.advance(900)) == [*TIMED_OUT, "w rejected gang_timeout"]
    assert said(cluster.send(kubernetes_node("c"), member("x", group=None))) == ["x rejected gang_timeout"]
    cluster.send(*(deleted(pod(name)) for name in ("driver", "pa", "pb", "pc", "w", "x")))
    cluster.advance(30)
    assert said(cluster.send(member("y", group=None))) == ["y placed a"]


def test_the_timeout_runs_from_the_apps_first_pod_though_no_placeholder_was_placed():
    cluster = gathering(defines=None)
    cluster.advance(800)
    cluster.send(member("w", defines=groups(w=2)))
    assert (said(cluster.advance(99)), said(cluster.advance(1))) == ([], ["w placed a"])


def test_a_held_placeholder_that_times_out_frees_its_room_at_once():
    cluster = gathering(placeholder("p"), placeholder("q"), member("w"))
    assert said(cluster.advance(900)) == ["p released timeout", "q released timeout", "w placed a"]


def test_the_timeout_of_a_complete_gang_releases_only_unused_placeholders_even_if_hard():
    cluster = ready(member("w"), kubernetes_node("c"), policy=HARD)
    assert said(cluster.advance(900)) == ["pb released timeout"]
    assert said(cluster.send(member("x"))) == ["x placed c"]


def test_an_app_that_is_found_running_waits_for_no_placeholders():
    cluster = gathering(member("v", nodeName="a"), defines=groups(w=5), policy=HARD)
    assert said(cluster.send(member("w")) + cluster.advance(900)) == ["w placed b"]


def test_a_bound_placeholder_that_is_still_provisional_is_not_taken_for_a_running_pod():
    cluster = cluster_of(kubernetes_node("a"), placeholder("pa", nodeName="a"))
    assert said(cluster.send(member("w"), driver(nodeName="a"))) == ["w waiting awaiting_placeholders"]
    assert said(cluster.send(placeholder("pb", nodeName="a"))) == ["w placed a", "pa released replaced"]


def test_a_hard_gang_does_not_fail_once_a_pod_of_its_groups_runs():
    cluster = gathering(member("w"), group="w", policy=HARD)
    assert said(cluster.advance(900)) == ["w placed a"]
