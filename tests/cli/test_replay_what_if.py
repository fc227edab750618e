"""`--simulate` and `--config`, on the pure replay."""

import json

from pipeline.analysis.replay import Replay
from schemas.decoding import decode_event
from tests.recordings.builders import node_event, pod, request

NODE = node_event("n", resources={"cpu": 1})


def config(*queues, **fields):
    content = {"partitions": [{"name": "default", "queues": [{"name": "root", "submitacl": "*", "queues": queues}]}]}
    return {"type": "config.changed", "format": "yunikorn", "content": content, **fields}


OWED = config({"name": "owed", "resources": {"guaranteed": {"vcore": 1}}}, {"name": "spare"})
SPARE, ASKER = request("spare", queue="root.spare"), request("asker", app="other", queue="root.owed")


def fact(kind, name, seconds, **fields):
    return {"type": f"allocation.{kind}", "id": name, "time": seconds * 1000, **fields}


def tick(seconds):
    return {"type": "tick", "time": seconds * 1000}


def watch(kind, item, seconds):
    return {"type": kind, "object": item, "time": seconds * 1000}


def decode(value):
    return decode_event(json.dumps(value).encode())


def simulate(*events, **options):
    """The facts that the engine was told about allocations, each with its second."""
    run, told = Replay(simulate=True, **options), []
    for event, decisions in run.steps(map(decode, events)):
        assert not [decision for decision in decisions if decision.type in ("notice", "dead_letter")]
        kind = event.type.removeprefix("allocation.")
        if kind in ("bound", "released", "unreserved", "DELETED", "app.finished"):
            name = event.object.id if kind == "DELETED" else event.app if kind == "app.finished" else event.id
            told.append(f"{kind} {name.removeprefix('default/')} {run.engines['default'].clock_ms // 1000}")
    return told


def test_victims_are_released_at_the_timer_and_the_asker_is_bound():
    assert simulate(OWED, NODE, SPARE, ASKER, tick(500)) == ["bound spare 0", "released spare 30", "bound asker 30"]


def test_timers_fire_only_up_to_the_last_event_or_the_advance():
    assert simulate(OWED, NODE, SPARE, ASKER, tick(29)) == ["bound spare 0"]
    assert simulate(OWED, NODE, SPARE, ASKER, tick(29), advance_ms=1000)[-1] == "bound asker 30"


def test_shadow_preemption_is_not_followed():
    assert simulate({**OWED, "settings": {"preemption": "shadow"}}, NODE, SPARE, ASKER, tick(500)) == ["bound spare 0"]


def test_run_times_are_kept_for_runs_that_start_earlier_and_later():
    recorded = [
        *(NODE, request("a"), request("b")),
        *(fact("bound", "b", 2, node="old"), fact("released", "b", 7)),
        *(fact("bound", "a", 10, node="old"), fact("released", "a", 30), tick(99)),
    ]
    assert simulate(*recorded) == ["bound a 0", "released a 20", "bound b 20", "released b 25"]


def test_a_run_that_starts_on_time_ends_at_its_recorded_place():
    recorded = [NODE, request("a"), fact("bound", "a", 0, node="old"), request("b"), fact("released", "b", 0)]
    assert simulate(*recorded, fact("released", "a", 0)) == ["bound a 0", "released b 0", "released a 0"]


def test_a_binding_without_a_request_stays_a_fact():
    resident = fact("bound", "x", 0, node="n", app="app", resources={"cpu": 1})
    assert simulate(NODE, resident, request("a"), fact("released", "x", 9)) == [
        "bound x 0",
        "released x 9",
        "bound a 9",
    ]


def test_a_binding_that_overtakes_its_request_is_dropped_too():
    assert simulate(NODE, fact("bound", "a", 0, node="old"), request("a", time=1000)) == ["bound a 1"]


def test_an_app_finishes_after_its_late_runs():
    recorded = [
        *(NODE, request("x", app="other"), request("a"), request("never"), fact("bound", "a", 0, node="old")),
        *({"type": "app.finished", "app": "app", "time": 5000}, fact("released", "x", 20), tick(99)),
    ]
    late = ["released never 5", "released x 20", "bound a 20", "released a 25", "app.finished app 25"]
    assert simulate(*recorded) == ["bound x 0", *late]


def test_pods_keep_their_run_times_too():
    ending = pod("b", nodeName="old")
    ending["metadata"]["deletionTimestamp"] = "1970-01-01T00:00:30Z"
    recorded = [
        *(NODE, pod("a"), pod("b"), pod("a", nodeName="old"), watch("MODIFIED", pod("b", nodeName="old"), 1)),
        *(watch("MODIFIED", ending, 3), watch("DELETED", ending, 4), watch("DELETED", pod("a", nodeName="old"), 10)),
    ]
    assert simulate(*recorded, tick(99)) == ["bound a 0", "DELETED a 10", "bound b 10", "released b 13"]


def test_another_schedulers_pod_stays_where_it_was_bound():
    pending, bound = pod("x", schedulerName="other"), pod("x", schedulerName="other", nodeName="n")
    recorded = [NODE, pending, bound, request("a"), watch("DELETED", bound, 8)]
    assert simulate(*recorded) == ["DELETED x 8", "bound a 8"]
    assert simulate(config({"name": "default"}, settings={"scheduler_names": "*"}), *recorded)[0] == "bound x 0"


def test_a_reservation_gives_way_when_its_recorded_binding_is_dropped():
    recorded = [NODE, request("x"), request("a"), fact("reserved", "a", 0, node="n"), fact("released", "x", 4)]
    told = simulate(*recorded, fact("bound", "a", 5, node="n"))
    assert told == ["bound x 0", "released x 4", "unreserved a 5", "bound a 5"]


def test_a_reserved_victim_is_unreserved():
    reserved = fact("reserved", "spare", 0, node="n", app="app", queue="root.spare", resources={"cpu": 1})
    assert simulate(OWED, NODE, reserved, ASKER, tick(500)) == ["unreserved spare 30", "bound asker 30"]


def test_a_reserved_asker_is_bound_where_it_waits():
    told = simulate(OWED, NODE, SPARE, ASKER, fact("reserved", "asker", 0, node="n"), tick(500))
    assert told == ["bound spare 0", "released spare 30", "bound asker 30"]


def test_a_dropped_binding_still_counts_as_mentioned_in_a_sync():
    sync = {"type": "sync.started", "kind": "allocations"}
    listed = fact("bound", "a", 0, node="old", app="app", resources={"cpu": 1})
    assert simulate(NODE, request("a"), sync, listed, {**sync, "type": "sync.finished"}, request("b")) == ["bound a 0"]


def with_config(*events):
    return list(Replay(config=decode(config({"name": "new"}))).decisions(map(decode, events)))


def test_another_config_applies_from_the_start_in_every_cluster():
    decisions = with_config(request("a", queue="root.new"), request("b", queue="root.old", cluster="east"))
    verdicts = [(d.cluster, d.outcome) for d in decisions if d.type == "queue.verdict"]
    assert verdicts == [("default", "accepted"), ("east", "rejected")]


def test_recorded_configs_keep_their_versions_and_settings():
    config_map = {
        "kind": "ConfigMap",
        "metadata": {"name": "yunikorn-configs", "resourceVersion": "70"},
        "data": {"queues.yaml": "partitions: [", "schedbus.hold_timeout": "9s"},
    }
    recorded = [NODE, config({"name": "old"}, settings={"hold_timeout": "7s"}), request("a", queue="root.new")]
    decisions = with_config(*recorded, node_event("m"), config_map, request("b", app="next", queue="root.new"))
    assert [(d.version, d.outcome) for d in decisions if d.type == "config.verdict"] == [
        (version, "applied") for version in (0, 1, 70)
    ]
    assert [(d.cause, d.config_version, d.expires[17:]) for d in decisions if d.type == "placement.verdict"] == [
        (3, 1, "07.000Z"),
        (6, 70, "09.000Z"),
    ]


def test_counted_versions_stay_although_the_content_is_now_the_same():
    decisions = with_config(config({"name": "a"}), config({"name": "a"}), config({"name": "b"}))
    assert [(d.version, d.outcome, d.cause) for d in decisions] == [(1, "applied", 1), (2, "applied", 3)]
