"""Checks decisions against saved ones. Each still has its `cause`, so only the order within one event is free."""

import json
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal

from schemas.decisions import Fields
from schemas.times import parse_time

Json = dict[str, Any]
_SEQ_REFERENCES = ("supersedes", "decision")
_TIMES = ("time", "expires", "deadline")
_SUBJECTS = ("id", "for", "app", "version", "queue")


class Mismatch(Fields):
    kind: Literal["changed", "missing", "unexpected"]
    fields: list[str] | None = None
    """Those that differ."""
    expected: Json | None = None
    found: Json | None = None

    @property
    def decision(self) -> Json:
        return self.expected or self.found or {}


class DecisionDiff(Fields):
    different: bool
    same: int
    trimmed: int | None = None
    """How many saved decisions are older than the snapshot that the replay starts from."""
    mismatches: list[Mismatch]


def compare_decisions(expected: Iterable[Json], found: Iterable[Json], trimmed: Mapping[str, int]) -> DecisionDiff:
    """`trimmed` says, once `found` has been read, how many of each cluster's events the replay lacked."""
    unmatched: dict[str, list[str]] = {}
    for decision in expected:
        unmatched.setdefault(_spelling(_essence(decision)), []).append(_spelling(decision))
    same, unexpected = 0, []
    for decision in found:
        if equals := unmatched.get(_spelling(_essence(decision))):
            equals.pop()
            same += 1
        else:
            unexpected.append(decision)
    left = sorted((json.loads(text) for equals in unmatched.values() for text in equals), key=_place)
    missing = [one for one in left if one["cluster"] not in trimmed or one["cause"] > trimmed[one["cluster"]]]
    mismatches = sorted(_paired(missing, unexpected), key=lambda mismatch: _place(mismatch.decision))
    return DecisionDiff(
        different=bool(mismatches), same=same, trimmed=len(left) - len(missing) or None, mismatches=mismatches
    )


def _essence(decision: Json) -> Json:
    """Without what depends on how decisions are counted, or on where the recording was kept."""
    essence = {name: value for name, value in decision.items() if name != "seq" and value is not None}
    essence |= {name: True for name in _SEQ_REFERENCES if name in essence}
    for name in essence.keys() & _TIMES:
        with suppress(ValueError):  # A consumer that saved it may have spelled the same instant in its own way.
            essence[name] = parse_time(essence[name])
    if isinstance(source := essence.get("source"), dict):
        essence["source"] = {name: value for name, value in source.items() if name != "file"}
    return essence


def _spelling(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def _place(decision: Json) -> tuple[str, int, int]:
    seq = decision.get("seq")
    return decision["cluster"], decision["cause"], seq if isinstance(seq, int) else 0


def _subject(decision: Json) -> str:
    about = next((decision[name] for name in _SUBJECTS if name in decision), None)
    return _spelling([decision["cluster"], decision["type"], about])


def _paired(missing: list[Json], unexpected: list[Json]) -> Iterable[Mismatch]:
    """Two decisions of one type about the same thing are taken for one that changed."""
    by_subject: dict[str, deque[Json]] = {}
    for decision in missing:
        by_subject.setdefault(_subject(decision), deque()).append(decision)
    for found in unexpected:
        if others := by_subject.get(_subject(found)):
            expected = others.popleft()
            old, new = _essence(expected), _essence(found)
            fields = [name for name in {**new, **old} if _spelling(old.get(name)) != _spelling(new.get(name))]
            yield Mismatch(kind="changed", fields=fields, expected=expected, found=found)
        else:
            yield Mismatch(kind="unexpected", found=found)
    yield from (Mismatch(kind="missing", expected=one) for others in by_subject.values() for one in others)
