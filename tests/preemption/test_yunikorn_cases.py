"""YuniKorn's preemption tests and documentation examples. Where a row says `upstream`, its result differs."""

from collections import Counter

import pytest

from tests.preemption.stage import Stage, queue, story, victims, yunikorn
from tests.support.cluster import only

NONE = queue()
HALF = queue(5, 10)
SIX_SMALL = ", ".join(f"a{number} c1 1 n{1 + number % 2}" for number in range(6, 0, -1))

# The parent, c1, c2, the nodes, what runs (id, leaf, size, node, priority), what c2 asks for, and the result.
QUEUE_CASES = {
    "on_node": (queue(10, 20), HALF, HALF, (5, 5), "a1 c1 5 n1, a2 c1 5 n2", 5, "a2"),
    "node_smaller_than_ask": (queue(11, 20), HALF, queue(6, 10), (5, 5), "a1 c1 5 n1, a2 c1 5 n2", 6, "no_victims"),
    "on_queue": (queue(most=10), queue(5), queue(5), (10, 10), "a1 c1 5 n1, a2 c1 5 n2", 5, "a2"),
    "parent_over_guarantee": (queue(2, 20), NONE, queue(1, 10), (3, 3), SIX_SMALL, 1, "a1"),
    "different_nodes": (queue(most=18), NONE, queue(15), (30, 30), "a1 c1 5 n1, a2 c1 5 n2, a4 c3 5 n2", 10, "a2 a4"),
    "priority": (queue(most=18), NONE, queue(15), (30, 30), "a1 c1 5 n1, a2 c1 5 n1, a4 c3 5 n2 1000", 10, "a1 a2"),
    "upstream_misses_one": (queue(most=8), NONE, queue(5), (10, 10), "a1 c1 2 n1, a2 c1 2 n2", 5, "a2"),
    "upstream_misses_two": (queue(most=6), NONE, queue(5), (5, 5), "a1 c1 2 n1, a2 c1 2 n2", 5, "a1 a2"),
    "upstream_misses_two_unequal": (queue(most=6), NONE, queue(5), (5, 4), "a1 c1 4 n1, a2 c1 2 n2", 5, "a1 a2"),
    "sibling_without_guarantee": (queue(10), NONE, queue(1), (2,), "a1 c1 1 n1, a2 c1 1 n1", 1, "a2"),
    "loop_guard": (queue(10), NONE, NONE, (2,), "a1 c1 1 n1, a2 c1 1 n1", 1, "no_guarantee"),
    "sibling_over_guarantee": (queue(10), queue(1), queue(1), (2,), "a1 c1 1 n1, a2 c1 1 n1", 1, "a2"),
}


@pytest.mark.parametrize("case", QUEUE_CASES)
def test_queue_preemption(case):
    parent, c1, c2, nodes, running, size, result = QUEUE_CASES[case]
    config = yunikorn({"p": parent, "p.c1": c1, "p.c2": c2, "p.c3": NONE})
    stage = Stage(config, {f"n{number}": room for number, room in enumerate(nodes, 1)})
    for name, leaf, amount, node, *priority in map(str.split, running.split(",")):
        stage.run(name, f"p.{leaf}", amount, node, priority=int(*priority))
    stage.ask("ask", "p.c2", size)
    assert story(stage.advance(30)) == [f"declined ask {result}" if "_" in result else f"evict {result} for ask"]


def test_a_queue_that_is_over_in_one_resource_and_under_in_another_gives():
    queues = {"p": queue(most={"x": 20, "y": 4}), "p.c1": queue({"x": 10, "y": 2}), "p.c2": queue({"x": 10})}
    stage = Stage(yunikorn(queues), {name: {"x": 10, "y": 2} for name in ("n1", "n2")})
    stage.run("a1", "p.c1", {"x": 10}, "n1")
    stage.run("a2", "p.c1", {"x": 10}, "n2")
    stage.ask("ask", "p.c2", {"x": 5})
    assert victims(stage.advance(30)) == [["a2"]]


@pytest.mark.parametrize(
    ("changes", "used", "evicts"),
    [
        ({}, 0, True),
        ({"p2.l2": {"preemption_policy": "disabled"}}, 0, False),
        ({"p1": {"preemption_policy": "fence"}}, 0, False),
        ({"p1.l1": {"preemption_policy": "fence"}}, 0, False),
        ({"p2": {"preemption_policy": "fence"}}, 0, True),
        ({"p2.l2": {"preemption_policy": "fence"}}, 0, True),
        ({"p2": {"priority_offset": 1001}}, 0, False),
        ({"p2": {"priority_policy": "fence", "priority_offset": 1}}, 0, False),
        ({"p2": {"priority_policy": "fence", "priority_offset": -1}}, 0, True),
        ({"p1": {"priority_policy": "fence", "priority_offset": -1000}}, 0, True),
        ({"p1": {"priority_policy": "fence", "priority_offset": -1001}}, 0, False),
        ({"p2": {"guaranteed": 200}}, 0, False),
        ({}, 200, False),
        # Upstream lists candidates here, and finds later that the asker is not owed.
        ({}, 100, False),
    ],
)
def test_candidate_filter(changes, used, evicts):
    parent = {"guaranteed": 100, "most": 200}
    queues = {"p1": parent, "p1.l1": {}, "p2": parent, "p2.l2": {}}
    config = yunikorn({path: queue(**fields | changes.get(path, {})) for path, fields in queues.items()})
    stage = Stage(config, {"n1": 200 + used})
    stage.run("used", "p1.l1", used)
    stage.run("a1", "p2.l2", 100, priority=-1000)
    stage.run("a2", "p2.l2", 100, priority=-1000)
    stage.ask("ask", "p1.l1", 100)
    assert victims(stage.advance(30)) == ([["a2"]] if evicts else [])


def settle(queues, running, pending, size=1, opted_out=None):
    """Each leaf's use once all the advice has been followed, on a node that never binds."""
    stage = Stage(yunikorn(queues), {"n1": 1000})
    for turn in range(max(running.values())):
        for leaf in [leaf for leaf, count in running.items() if turn < count]:
            stage.run(f"{leaf}-{turn}", leaf, size, preemptible=leaf != opted_out)
    for leaf, count in pending.items():
        for turn in range(count):
            stage.obey(stage.ask(f"{leaf}-new-{turn}", leaf, size))
    while stage.obey(stage.advance(30)):
        pass
    return {one.queue.rpartition(".")[2]: one.used for one in stage.engine.gauges().queues}


def test_the_general_example():
    used = settle({"p": queue(most=12), "p.q1": HALF, "p.q2": HALF}, {"p.q1": 10, "p.q2": 2}, {"p.q2": 8})
    assert used == {"p": 12, "q1": 7, "q2": 5}


def test_the_priority_class_example():
    queues = {"p": queue(most=16)} | dict.fromkeys(("p.q1", "p.q2", "p.q3"), queue(3, 8))
    used = settle(queues, {"p.q1": 8, "p.q2": 8}, {"p.q3": 8}, opted_out="p.q2")
    assert used == {"p": 16, "q1": 5, "q2": 8, "q3": 3}


def test_the_priority_queue_example():
    queues = {"p": queue(most=18), "p.norm": queue(6, 18)}
    queues |= {"p.high": queue(6, 10, priority_offset=100), "p.low": queue(6, 10, priority_offset=-100)}
    used = settle(queues, {"p.norm": 6}, {"p.high": 6, "p.low": 6}, size=3)
    assert used == {"p": 18, "high": 6, "norm": 12, "low": 0}


def test_the_fence_example():
    fence = {"preemption_policy": "fence"}
    queues = {"rt": queue(most=30, **fence), "rt.a": queue(5, 15, **fence), "rt.b": queue(10, 15, **fence)}
    queues |= {"rt.a.q1": queue(2, 15), "rt.a.q2": queue(2, 15, **fence), "rt.b.q3": queue(10, 15)}
    used = settle(queues | {"rt.sys": queue(10, 15)}, {"rt.a.q1": 15, "rt.b.q3": 15}, {"rt.a.q2": 15, "rt.sys": 15})
    # The room that `sys` wins is kept for it, so `q2` gets none of it.
    assert [used[leaf] for leaf in ("q1", "q2", "q3", "sys")] == [10, 0, 10, 10]


def crowded_node():
    """Size and priority. Upstream's fixture has k2, k4, k7 and k9 as the oldest."""
    pods = {"k2": (8, 10), "k4": (5, 10), "k7": (8, 10), "k9": (5, 10), "k1": (10, 10)}
    pods |= {"k3": (10, 15), "k5": (5, 5), "k6": (10, 10), "k8": (10, 15), "k10": (5, 5)}
    stage = Stage(yunikorn({"a": NONE}), {"n1": 100})
    for name, (size, priority) in pods.items():
        kind = {"preemptible": name not in ("k6", "k7", "k8", "k9"), "originator": name in ("k9", "k10")}
        stage.run(name, "a", size, priority=priority, **kind)
    return stage


@pytest.mark.parametrize(
    ("size", "result"),
    [
        (25, "evict k5 for agent"),  # Upstream evicts k5, k1, k4 and k2.
        (62, "evict k1 k2 k3 k4 k5 for agent"),
        (67, "evict k1 k10 k2 k3 k4 k5 for agent"),  # Upstream takes opted-out pods before an originator.
        ({"memory": 25, "gpu": 5}, "declined agent no_victims"),
    ],
)
def test_required_node_preemption(size, result):
    decisions = crowded_node().pod("agent", "a", size, daemon_on="n1", priority=20)
    assert story(decisions) == ["waiting agent no_fit", result]


@pytest.mark.parametrize(
    ("guaranteed", "sizes", "evicted"),
    [
        (None, (10, 8), [8]),
        (10, (5, 6, 3, 4), [3, 5]),  # Upstream evicts the 3 and the 4, and stays above the maximum.
        (None, (9, 11), [11]),  # So it does here with the 9,
        (None, (5, 6, 9), [6, 9]),  # here with the 5,
        (None, (11,), [11]),  # and here with nobody.
    ],
)
def test_quota_preemption(guaranteed, sizes, evicted):
    stage = Stage(yunikorn({"a": queue(guaranteed, 20)}), {"n1": 100})
    for size in sizes:
        stage.run(str(size), "a", size)
    stage.configure(yunikorn({"a": queue(guaranteed, 10, quota_preemption_delay="5s")}))
    [decision] = only(stage.advance(5), "preemption.decision", reason="quota_lowered")
    assert Counter(int(victim["id"]) for victim in decision["victims"]) == Counter(evicted)
    assert "for" not in decision
