"""What `schedbus record` writes."""

import json

import pytest

from consumers.recordings.reading import RecordingError
from tests.recordings.builders import lines, names, node_event

HEADER = {"type": "recording", "format": 1, "what": "journal"}


def snapshot(cluster, part, last, **fields):
    return {"type": "snapshot", "format": 1, "cluster": cluster, "part": part, "last": last, **fields}


def test_snapshot_lines_are_assembled_and_take_no_position(read):
    large, restored = {"rows": "x" * 9 * 2**20}, []
    text = lines(
        HEADER, snapshot("a", [1], False), snapshot("b", {}, True), snapshot("a", large, True), node_event("n")
    )
    events = read(text, on_snapshot=lambda cluster, parts: restored.append((cluster, [*map(json.loads, parts)])))
    assert names(events) == ["n"]
    assert restored == [("b", [{}]), ("a", [[1], large])]


def test_a_recorded_bad_record_keeps_its_own_source(read):
    source = {"topic": "schedbus.pods", "partition": 0, "offset": 7}
    (event,) = read(lines({"type": "bad_record", "reason": "r", "message": "m", "raw": '"payload"', "source": source}))
    assert event.source.model_dump(exclude_none=True) == source


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({**HEADER, "format": 2}, "0, line 1: the recording has format 2.*upgrade"),
        (snapshot("a", {}, True, format=2), "the snapshot has format 2.*upgrade"),
        (snapshot("a", {}, False), "the snapshot of cluster a is cut short"),
        (snapshot(None, {}, True), "needs `cluster`"),
    ],
)
def test_a_recording_that_cannot_be_used_says_why(read, value, message):
    with pytest.raises(RecordingError, match=message):
        read(lines(value), on_snapshot=lambda cluster, parts: None)


def test_a_command_that_cannot_use_a_snapshot_refuses_it(read):
    with pytest.raises(RecordingError, match="trimmed journal"):
        read(lines(snapshot("a", {}, True)))
