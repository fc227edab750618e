"""Gangs: who is a member, what happens to a part of one, and searches that are too large for brute force."""

from collections import Counter

import pytest

from tests.placement.builders import (
    cluster_of,
    declined,
    fact,
    gang,
    node,
    placed,
    queue,
    request,
    running,
    said,
    yunikorn,
)
from tests.support.cluster import Cluster, only


def test_nothing_is_held_until_all_are_known_and_those_beyond_the_size_go_singly():
    cluster, (a, b) = cluster_of(node("n", 3)), gang(request("a"), request("b", app="B"))
    assert said(cluster.send(a, a)) == ["a waiting gang_incomplete"]
    verdicts = only(cluster.send(b, a | {"id": "c"}, a | {"id": "d"}), "placement.verdict")
    assert said(verdicts) == ["a placed n", "b placed n", "c placed n", "d waiting no_fit"]
    assert [one.get("gang") for one in verdicts] == [{"id": "g", "size": 2}] * 2 + [None] * 2


def test_a_member_that_leaves_makes_the_gang_incomplete_again():
    a, b = gang(request("a"), request("b"))
    cluster = cluster_of(a, b)
    assert said(cluster.send(fact("released", "b"), node("n"))) == []
    assert said(cluster.send(b | {"id": "c"})) == ["a placed n", "c placed n"]


def test_one_beyond_the_size_fills_a_vacancy():
    a, b = gang(*members("w", 2, rule="in,node,w"))
    cluster = cluster_of(yunikorn(first_allocation="strict"), a, b, b | {"id": "w2"})
    assert said(cluster.send(fact("released", "w1"), node("n")))[-2:] == ["w0 placed n", "w2 placed n"]


def test_a_rejected_member_does_not_count():
    members = gang(request("a"), request("b", app="B", queue="root.absent"))
    decisions = cluster_of(yunikorn(queue("x")), node("n")).send(members[0] | {"queue": "root.x"}, members[1])
    assert said(decisions) == ["a waiting gang_incomplete", "b rejected app_rejected"]


def test_a_member_that_is_bound_already_counts():
    members = gang(running("a", "n"), request("b"))
    assert said(cluster_of(node("n")).send(*members)) == ["b placed n"]


def test_limits_apply_to_the_members_together_in_each_queue():
    cluster = cluster_of(yunikorn(queue("a"), queue("b", most=1)), node("n"))
    members = gang(request("a", queue="root.a"), *(request(name, app="B", queue="root.b") for name in "bc"))
    assert said(cluster.send(*members))[2:] == [f"{name} waiting queue_max" for name in "abc"]
    assert len(placed(cluster.send(yunikorn(queue("a"), queue("b", most=2))))) == 3


def test_the_holds_of_a_gang_expire_and_return_together():
    cluster = cluster_of(node("n"), *gang(request("a"), request("b")))
    assert said(cluster.advance(60)) == ["a revoked hold_expired", "b revoked hold_expired"]
    assert said(cluster.advance(60)) == ["a placed n", "b placed n"]


def test_blocked_counts_the_nodes_that_a_member_could_not_use_even_alone():
    decisions = cluster_of(node("big", 3), node("small", 1)).send(
        *gang(request("a", 3), request("b", 1), request("c", 1))
    )
    assert [one.get("blocked") for one in only(decisions, "placement.verdict", reason="gang_no_fit")] == [
        {"insufficient:cpu": 1},
        None,
        None,
    ]


@pytest.mark.parametrize("mode", ["self", "strict", "always"])
def test_members_are_each_others_company_whatever_the_first_allocation_rule(mode):
    cluster = cluster_of(yunikorn(first_allocation=mode), node("a", 1), node("b", 1), node("c", 2))
    assert placed(cluster.send(*gang(*members("w", 2, rule="in,node,w")))) == {"w0": "c", "w1": "c"}


@pytest.mark.parametrize("state", [[], [fact("bound", "shy", "a")]], ids=["held", "bound"])
@pytest.mark.parametrize(("spare", "chosen"), [([node("c"), running("old", "c", 3)], "c"), ([], "a")])
def test_a_member_placed_again_keeps_the_others_constraints_if_it_can(state, spare, chosen):
    cluster = cluster_of(node("a"), node("b"), *spare)
    pair = gang(request("shy", constraint="notin,node,t"), request("other", tags=["t"]))
    assert placed(cluster.send(*pair, *state)) == {"shy": "a", "other": "b"}
    assert placed(cluster.send(declined("other", "b"))) == {"other": chosen}


def test_a_late_member_joins_the_one_that_needs_it():
    pair = gang(running("needy", "b", constraint="in,node,t"), request("late", tags=["t"]))
    assert placed(cluster_of(node("a"), node("b")).send(*pair)) == {"late": "b"}


def members(tag, count, size=1, rule=None):
    return [request(f"{tag}{index}", size, tags=[tag], constraint=rule) for index in range(count)]


def search(nodes, cpu, requests, order):
    """Racks have ten nodes. Returns the last verdict on each member."""
    cluster = Cluster(checked=False)
    cluster.send(
        yunikorn(node_order=order), *(node(f"n{index}", cpu, rack=f"r{index // 10}") for index in range(nodes))
    )
    return {one["id"]: one for one in only(cluster.send(*gang(*requests)), "placement.verdict")}.values()


def crowds(verdicts, by_rack):
    """How many domains have each mix of tags, such as `abb`."""
    domains = {}
    for one in verdicts:
        domains.setdefault(int(one["node"][1:]) // (10 if by_rack else 1), []).append(one["id"][0])
    return Counter("".join(sorted(tags)) for tags in domains.values())


ORDERS = pytest.mark.parametrize("order", ["spread", "pack"])


@ORDERS
@pytest.mark.parametrize(
    ("nodes", "cpu", "requests", "by_rack", "mixes"),
    [
        (50, 2, members("a", 50, 1, "in,node,b") + members("b", 50, 1, "in,node,a"), False, {"ab": 50}),
        (99, 4, members("w", 39, 1, "in,rack,h") + members("h", 1), True, {"h" + "w" * 39: 1}),
        (99, 4, members("w", 200, 1, "cardinality,node,w,3,3"), False, {"wwww": 50}),
        (50, 7, members("a", 50, 3) + members("b", 100, 2), False, {"abb": 50}),
        (50, 10, members("a", 100, 3) + members("b", 50, 4), False, {"aab": 50}),
        (20, 5, members("a", 50, 1, "notin,rack,b") + members("b", 50), True, {"a" * 50: 1, "b" * 50: 1}),
        (999, 9, members("w", 999, 1, "notin,node,w"), False, {"w": 999}),
    ],
    ids=["pairs", "one rack", "fours", "3+2+2", "4+3+3", "two camps", "one each"],
)
def test_a_large_gang_that_fits_in_only_one_way(nodes, cpu, requests, by_rack, mixes, order):
    assert crowds(search(nodes, cpu, requests, order), by_rack) == mixes


@ORDERS
@pytest.mark.parametrize(
    ("nodes", "cpu", "requests"),
    [
        (100, 3, members("w", 101, 2)),
        (100, 9, members("w", 11, 1, "notin,rack,w")),
        (100, 4, members("w", 40, 1, "in,rack,h") + members("h", 1)),
        (100, 2, members("w", 51, 1, "in,node,w")),
        (100, 5, members("a", 60, 3) + members("b", 41, 4)),
    ],
    ids=["room", "racks", "one rack", "odd one out", "two sizes"],
)
def test_a_large_gang_is_shown_not_to_fit(nodes, cpu, requests, order):
    assert {one["reason"] for one in search(nodes, cpu, requests, order)} == {"gang_no_fit"}


def test_a_search_cut_short_says_so_though_there_is_an_assignment():
    # Each node holds exactly one triple, and the greedy order pairs them up wrongly from the start.
    sizes = [size for index in range(12) for size in (260 + 7 * index, 330 - 2 * index, 410 - 5 * index)]
    requests = [request(f"m{index}", size) for index, size in enumerate(sizes)]
    assert {one.get("reason") for one in search(12, 1000, requests, "pack")} == {"search_budget"}


def test_the_search_is_exact_on_six_nodes_however_late_it_fails():
    bystanders = [request(f"m{index}", f"{1000 + index}m") for index in range(4)]
    pair = request("x", tags=["x"], constraint="in,node,y"), request("y", tags=["y"], constraint="notin,rack,x")
    cluster = cluster_of(*(node(f"n{index}", 20 + index, rack=f"r{index}") for index in range(6)))
    assert said(cluster.send(*gang(*bystanders, *pair)))[-1] == "y waiting gang_no_fit"
