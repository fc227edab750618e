"""`--clock event` and `publish`: the service sees what a replay of the same files sees."""

import json

from consumers.recordings.reading import read_events
from consumers.service import merge
from consumers.service.export import input_lines
from consumers.service.publisher import publish
from schemas.decisions import encode_decision
from schemas.decoding import decode_event
from schemas.topics import DECISIONS
from tests.service.oracle import replayed
from tests.service.simulation import Pipeline, simulated
from tests.service.workload import CONFIG, START_MS, as_events, node, request, story


def committed(bus, cluster=None):
    return [one.value for one in bus.logs[DECISIONS][0].records if cluster is None or one.key == cluster.encode()]


def replay_of(events):
    return [encode_decision(decision) for decision in replayed(events)]


def kubernetes(kind, name, created, **fields):
    return {"kind": kind, "metadata": {"name": name, "creationTimestamp": f"2026-01-01T00:00:{created:02}Z"}, **fields}


def pod(name, created, **spec):
    return kubernetes("Pod", name, created, spec={"containers": [{"resources": {"requests": {"cpu": 1}}}], **spec})


@simulated
async def test_the_output_is_the_replay_of_what_was_published():
    bus, events = Pipeline(), story(1, ["a", "b"], 400)
    await bus.publish(events)
    await bus.run()
    assert committed(bus) == replay_of(as_events(events))


@simulated
async def test_ties_go_config_nodes_pods_allocations():
    bus = Pipeline()
    await bus.produce("allocations", request("r", time=5))
    await bus.produce("pods", pod("p", 0) | {"time": 5})
    await bus.produce("nodes", node(time=5))
    await bus.produce("config", CONFIG | {"time": 5})
    await bus.produce("allocations", request("late", time=1))
    await bus.run()
    assert [entry["source"]["topic"].split(".")[1] for entry in bus.journal] == [
        *("config", "nodes", "pods", "allocations", "allocations")
    ]


@simulated
async def test_clusters_whose_clocks_differ_do_not_disturb_each_other():
    bus, stories = Pipeline(), {name: story(seed, [name], 300) for seed, name in enumerate("abc")}
    for events in stories.values():
        await bus.publish(events)
    await bus.run()
    for name, events in stories.items():
        assert committed(bus, name) == replay_of(as_events(events))


@simulated
async def test_a_window_too_short_to_see_ahead_loses_nothing(monkeypatch):
    monkeypatch.setattr(merge, "_WINDOW_EVENTS", 3)
    bus = Pipeline()
    for seed, name in enumerate("abc"):
        await bus.publish(story(seed, [name], 60))
    await bus.run()
    await bus.check()


@simulated
async def test_a_starting_state_stays_in_its_sync_and_nothing_else_gets_in(tmp_path):
    a_node = kubernetes("Node", "n1", 3, status={"allocatable": {"cpu": 2}})
    listed = [pod("waiting", 9), pod("running", 1, nodeName="n1"), a_node]
    (tmp_path / "list.json").write_text(json.dumps({"kind": "List", "items": listed}))
    watched = [{"type": "ADDED", "object": pod("old", 2)}, "{not json", {"type": "DELETED", "object": listed[1]}]
    (tmp_path / "watch.jsonl").write_text("\n".join(json.dumps(line).strip('"') for line in watched))
    files = [tmp_path / "watch.jsonl", tmp_path / "list.json"]
    bus = Pipeline()
    await publish(bus, read_events(files))
    await bus.run()
    assert [entry["type"] for entry in bus.journal] == [event.type for event in read_events(files)]
    assert committed(bus) == replay_of(read_events(files))
    assert bus.verdicts() == [("default/waiting", "placed"), ("default/old", "waiting"), ("default/old", "placed")]


@simulated
async def test_published_times_never_go_back_and_records_are_stamped_with_the_present():
    bus = Pipeline()
    await bus.publish([node(time=5000), request("untimed"), request("earlier", time=10)])
    assert [event["time"] for event in bus.values("allocations")] == [5000, 5000]
    assert all(record.timestamp > 1_700_000_000_000 for record in bus.logs["allocations"][0].records)


@simulated
async def test_recorded_inputs_replay_to_the_same_decisions():
    bus = Pipeline()
    await bus.publish(story(2, ["a", "b"], 50))
    await bus.produce("allocations", request("keyed"), key=b"b")
    await bus.produce("nodes", {"type": "node.updated", "time": START_MS})
    lines = [line async for some in input_lines(bus) for line in some]
    await bus.run()
    assert committed(bus) == replay_of(map(decode_event, lines))
