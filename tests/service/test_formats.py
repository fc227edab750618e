"""What any release has stored still opens. These checks hold even if a later engine decides differently."""

import json

import pytest

from consumers.bus.memory import Log, StoredRecord
from consumers.recordings.reading import read_events
from consumers.service.history import History
from consumers.service.journal import COMMIT_HEADER, FORMAT
from consumers.service.restore import restore
from pipeline.analysis.replay import Replay
from schemas.topics import JOURNAL, SNAPSHOTS
from tests.service.simulation import Pipeline, simulated
from tests.service.workload import request
from tests.service.write_samples import SAMPLES, sample_topics

FORMATS = range(1, FORMAT + 1)


def stored_topics(version):
    bus = Pipeline()
    for line in map(json.loads, (SAMPLES / f"topics-{version}.jsonl").read_text().splitlines()):
        if "topic" in line:
            (log,) = bus.logs[line["topic"]] = [Log(start=line["start"], end=line["end"])]
        else:
            key, headers = line["key"] and line["key"].encode(), line["headers"].items()
            headers = [(name, text.encode()) for name, text in headers]
            log.records.append(StoredRecord(line["offset"], line["ts"], key, line["value"].encode(), headers))
    return bus


@pytest.mark.parametrize("version", FORMATS)
@simulated
async def test_the_service_goes_on_from_stored_topics(version):
    bus = stored_topics(version)
    replay = await restore(await History.up_to(bus, 0, bus.logs[JOURNAL][0].end))
    assert replay.events == 2
    assert {name: engine.position for name, engine in replay.engines.items()} == {"a": 25, "b": 25}
    await bus.publish([request("next", cluster="a")])
    await bus.run()
    decided = [decision for decision in bus.decisions if decision["cluster"] == "a"]
    assert [decision["seq"] for decision in decided] == list(range(1, len(decided) + 1))
    assert [decision["type"] for decision in decided if decision.get("id") == "next"] == ["placement.verdict"]


@pytest.mark.parametrize("version", FORMATS)
def test_a_stored_recording_replays(version):
    replay = Replay()
    decisions = list(
        replay.decisions(read_events([SAMPLES / f"recording-{version}.jsonl"], on_snapshot=replay.restore))
    )
    assert [decision.reason for decision in decisions if decision.type == "dead_letter"] == ["invalid_json"]
    assert {name: engine.position for name, engine in replay.engines.items()} == {"a": 25, "b": 25}


@simulated
async def test_the_envelopes_do_not_change_without_a_new_format():
    def outline(bus):
        commit, (*_, chunk, manifest) = bus.logs[JOURNAL][0].records[-1], bus.logs[SNAPSHOTS][0].records
        return (
            [[name for name, _ in record.headers] for record in (commit, chunk, manifest)],
            {name: type(value) for name, value in json.loads(dict(commit.headers)[COMMIT_HEADER]).items()},
            {name: type(value) for name, value in json.loads(manifest.value).items()},
        )

    assert outline(await sample_topics()) == outline(stored_topics(FORMAT))
