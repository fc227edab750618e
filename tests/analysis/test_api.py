"""The Python API."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import pytest

from consumers import api
from tests.analysis.builders import WATCH, leaf, queues, reclaim


def lines(decisions):
    return b"".join(api.encode_decision(decision) + b"\n" for decision in decisions).decode()


def test_events_and_files_give_the_bytes_of_the_command(schedbus):
    assert (
        lines(api.replay(reclaim()))
        == lines(api.replay(map(json.dumps, reclaim())))
        == schedbus("replay", reclaim()).stdout
    )
    expected = schedbus("replay", *WATCH, "--simulate", "--advance", "2m").stdout
    assert lines(api.replay_files(*WATCH, simulate=True, advance="2m")) == expected


def test_decisions_are_typed_and_survive_the_wire():
    (decision,) = (one for one in api.replay(reclaim()) if isinstance(one, api.PreemptionDecision))
    assert (decision.for_, decision.victims[0].id, decision.victims[0].over.used) == (["a1"], "b2", 4000)
    assert api.decode_decision(api.encode_decision(decision)) == decision
    assert {kind.__name__ for kind in get_args(api.Decision)} <= set(api.__all__)


def test_another_config(tmp_path):
    (path := tmp_path / "queues.yaml").write_text(json.dumps(queues(leaf("a", 2), leaf("b", 4))))
    assert [one.reason for one in api.replay(reclaim(), config=path) if one.type.startswith("preemption")] == [
        "no_victims"
    ]


def test_a_bad_event_is_a_dead_letter_that_gives_its_place():
    (letter,) = api.replay([{"type": "tick", "time": datetime(2026, 1, 1, tzinfo=UTC)}, {"type": "node.removed"}])
    assert (letter.source.line, letter.message, letter.time) == (2, "node: Field required", "2026-01-01T00:00:00.000Z")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: api.replay("events.jsonl"), TypeError, "for files, use replay_files"),
        (lambda: api.replay([{"type": object()}]), TypeError, "event 1 is neither JSON text nor a mapping"),
        (lambda: api.replay_files(WATCH), TypeError, "each as an argument of its own"),
        (lambda: api.replay_files("missing.jsonl"), api.ReplayError, "missing.jsonl: No such file"),
        (lambda: api.replay([], advance="5"), api.ReplayError, "advance: '5' is not a duration"),
        (lambda: api.replay([], config="missing.yaml"), api.ReplayError, "config: .*missing.yaml"),
    ],
)
def test_misuse_says_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_manuals_example_passes_and_the_manual_names_every_export(monkeypatch):
    root = Path(__file__).parents[2]
    manual, scope = (root / "docs/python-api.md").read_text(encoding="utf-8"), {}
    monkeypatch.chdir(root)
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), scope)
    examples = [function for name, function in scope.items() if name.startswith("test_")]
    assert [example() for example in examples] == [None, None]
    assert [name for name in api.__all__ if f"`{name}" not in manual] == []
