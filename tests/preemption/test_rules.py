"""Who may be evicted for whom, and what is said when nobody may."""

import pytest

from tests.preemption.stage import Stage, queue, story, victims, yarn, yunikorn
from tests.support.cluster import only

QUEUES = {"a": queue(), "b": queue(100)}


def declined(stage):
    [one] = only(stage.advance(30), "preemption.declined")
    return {name: one[name] for name in ("reason", "usage", "candidates") if name in one}


def test_over_guarantee_gives_the_queue_and_its_numbers():
    stage = Stage(yunikorn({"a": queue(), "p": queue(3), "p.b": queue()}), {"n1": 4})
    stage.run("v", "a", 2)
    stage.run("own", "p.b", 2)
    stage.ask("r", "p.b", 2)
    usage = {"queue": "root.p", "resource": "memory", "used": 2, "asked": 2, "guaranteed": 3}
    assert declined(stage) == {"reason": "over_guarantee", "usage": usage}


@pytest.mark.parametrize(
    ("leaf", "fields", "settings", "expected"),
    [
        ("a", {"may_preempt": False}, {}, {"reason": "not_allowed"}),
        ("b", {}, {"preemption": "off"}, {"reason": "not_allowed"}),
        ("a", {}, {}, {"reason": "no_guarantee"}),
        ("gpus", {}, {}, {"reason": "no_guarantee"}),
        ("b", {}, {}, {"reason": "no_victims", "candidates": 1}),
    ],
)
def test_the_first_reason_that_applies_is_given(leaf, fields, settings, expected):
    stage = Stage(yunikorn(QUEUES | {"gpus": queue({"gpu": 1})}, **settings), {"n1": 4})
    stage.run("v", "a", 1)
    stage.run("important", "a", 3, priority=1)
    stage.ask("r", leaf, 2, **fields)
    assert declined(stage) == expected


def test_nobody_is_taken_from_the_askers_app_another_scheduler_a_daemon_set_or_a_hold():
    stage = Stage(yunikorn(QUEUES, priority_preemption=True, hold_timeout="1h"), {"n1": 4})
    stage.run("own", "b", 1, app="mine")
    stage.pod("foreign", "a", 1, "n1", schedulerName="default-scheduler")
    stage.pod("agent", "a", 1, "n1", daemon_on="n1")
    assert story(stage.ask("held", "a", 1)) == ["placed held n1"]
    stage.ask("r", "b", 1, app="mine", priority=9)
    assert declined(stage) == {"reason": "no_victims", "candidates": 0}


def test_the_queue_furthest_below_its_guarantee_is_planned_first():
    stage = Stage(yunikorn(QUEUES | {"c": queue(100)}), {"n1": 2})
    stage.run("v", "a", 1)
    stage.run("own", "b", 1)
    stage.ask("older", "b", 1)
    stage.ask("needier", "c", 1)
    assert story(stage.advance(30)) == ["evict v for needier", "declined older no_victims"]


@pytest.mark.parametrize(
    ("config", "expected"), [(yarn({"a": 1, "b": 1}), [["v"]]), (yunikorn({"a": queue(5), "b": queue(5)}), [])]
)
def test_only_yarn_lets_the_last_victim_take_a_queue_below_its_guarantee(config, expected):
    stage = Stage(config, {"n1": 10})
    stage.run("v", "a", 6)
    stage.ask("r", "b", 5)
    assert victims(stage.advance(30)) == expected


@pytest.mark.parametrize(("partition", "expected"), [("", []), ("x", [["v"]])])
def test_a_borrower_never_preempts_where_it_would_borrow(partition, expected):
    stage = Stage(yunikorn(QUEUES), {})
    stage.node("n1", 2, partition="x", exclusive=False)
    stage.run("v", "a", 2, partition="")
    stage.ask("r", "b", 2, partition=partition)
    assert victims(stage.advance(30)) == expected


@pytest.mark.parametrize(("guaranteed", "expected"), [(None, [["low"]]), (3, [["low"]]), (2, []), (1, [])])
def test_priority_never_takes_a_leaf_above_or_further_above_its_guarantee(guaranteed, expected):
    stage = Stage(yunikorn({"a": queue(guaranteed)}, priority_preemption=True), {"n1": 3})
    stage.run("low", "a", 2)
    stage.ask("high", "a", 3, priority=1)
    assert victims(stage.advance(30)) == expected


@pytest.mark.parametrize(
    ("keys", "setting", "expected"),
    [
        ({"intra-queue-preemption.enabled": "true"}, False, [["low"]]),
        ({"intra-queue-preemption.enabled": "false"}, True, []),
        ({"root.a.intra-queue-preemption.disable_preemption": "true"}, True, []),
        ({"root.a.disable_preemption": "true"}, True, []),
    ],
)
def test_yarns_own_keys_decide_about_priority(keys, setting, expected):
    stage = Stage(yarn({"a": 1}, keys, priority_preemption=setting), {"n1": 2})
    stage.run("low", "a", 2)
    stage.ask("high", "a", 2, priority=1)
    assert victims(stage.advance(30)) == expected


def test_a_plan_evicts_what_it_must_to_leave_an_open_one_intact():
    stage = Stage(yunikorn(QUEUES), {"n1": 3})
    stage.run("tagged", "a", 1, tags=["t"], preemptible=False)
    stage.run("plain", "a", 2)
    stage.ask("first", "b", 1, constraint="cardinality,node,all/t,0,1")
    assert story(stage.advance(30)) == ["evict plain for first"]
    stage.ask("second", "b", 1, tags=["t"])
    assert story(stage.advance(30)) == ["evict tagged for second"]


@pytest.mark.parametrize(
    ("size", "last", "expected"),
    [(3, {}, [["g1", "g2", "g3"]]), (2, {}, [["g2"]]), (3, {"priority": 1}, [])],
)
def test_a_gang_falls_together_and_only_if_each_member_may(size, last, expected):
    stage, gang = Stage(yunikorn(QUEUES), {"n1": 4, "n2": 1}), {"id": "g", "size": size}
    stage.run("g1", "a", 2, gang=gang)
    stage.run("g2", "a", 2, gang=gang)
    stage.run("g3", "a", 1, "n2", gang=gang, **last)
    stage.ask("r", "b", 2)
    assert victims(stage.advance(30)) == expected


def test_a_gang_does_not_evict_its_own_members():
    stage, gang = Stage(yunikorn(QUEUES), {"n1": 1}), {"id": "g", "size": 2}
    stage.run("g1", "a", 1, gang=gang)
    stage.ask("g2", "b", 1, gang=gang)
    assert story(stage.advance(30)) == ["declined g2 no_victims"]


def test_a_gang_that_is_being_completed_is_not_broken_up():
    stage, gang = Stage(yunikorn(QUEUES), {"n1": 2}), {"id": "g", "size": 2}
    stage.run("v", "a", 1)
    stage.run("g1", "a", 1, gang=gang)
    stage.ask("g2", "b", 1, gang=gang)
    stage.ask("r", "b", 1)
    assert story(stage.advance(30)) == ["evict v for g2", "declined r no_victims"]


@pytest.mark.parametrize("order", [("g1", "g2"), ("g2", "g1")])
def test_a_gang_that_has_begun_to_fall_is_not_left_half_evicted(order):
    stage, gang = Stage(yunikorn(QUEUES), {"n1": 2, "n2": 2}), {"id": "g", "size": 2}
    stage.run("g1", "a", 2, gang=gang)
    stage.run("g2", "a", 2, "n2", gang=gang)
    stage.ask("r", "b", 2)
    assert story(stage.advance(30)) == ["evict g1 g2 for r"]
    assert [story(stage.release(name)) for name in order] == [[], ["placed r n1", "completed"]]


def test_a_reservation_beyond_the_limit_on_running_apps_needs_no_eviction():
    stage = Stage(yunikorn({"a": queue() | {"maxapplications": 1}}), {"n1": 2})
    stage.run("first", "a", 1)
    stage.reserve("second", "a", 1)
    assert stage.advance(30) == []
