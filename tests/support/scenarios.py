"""Runs scenarios: events, each followed by `=> {...}` for a decision that it must cause and `!> {...}` for one that it
must not. An object matches one with at least its fields. A decision that acts must be expected; others are free."""

import json
from pathlib import Path

from tests.support.cluster import Cluster

FOLDER = Path(__file__).parent.parent / "scenarios"
FILES = sorted(FOLDER.rglob("*.txt"))
_ACTING_TYPES = ("preemption.decision", "placeholder.released", "dead_letter")
_ACTING_OUTCOMES = ("placed", "revoked", "rejected", "refused")


def matches(pattern, value):
    if isinstance(pattern, dict):
        return isinstance(value, dict) and all(key in value and matches(pattern[key], value[key]) for key in pattern)
    if isinstance(pattern, list):
        return isinstance(value, list) and unmatched(pattern, value) == []
    return pattern == value


def unmatched(patterns, values):
    """What is left when each pattern has taken a value of its own; None if they cannot."""
    if not patterns:
        return values
    options = (values[:at] + values[at + 1 :] for at, value in enumerate(values) if matches(patterns[0], value))
    return next((rest for option in options if (rest := unmatched(patterns[1:], option)) is not None), None)


def steps_of(path):
    steps = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line[:2] in ("=>", "!>"):
            steps[-1][line[:2]].append(json.loads(line[2:]))
        elif line.strip() and not line.startswith("#"):
            steps.append({"event": line, "=>": [], "!>": []})
    return steps


def run_scenario(path, **options):
    clusters = {}
    for step in steps_of(path):
        name = json.loads(step["event"]).get("cluster") if '"cluster"' in step["event"] else "default"
        if name not in clusters:
            clusters[name] = Cluster(name, **options)
        caused = clusters[name].send(step["event"])
        spare = unmatched(step["=>"], caused)
        assert spare is not None, f"{step['event']}\nwanted {step['=>']}\ngot {caused}"
        acting = [one for one in spare if one["type"] in _ACTING_TYPES or one.get("outcome") in _ACTING_OUTCOMES]
        banned = [one for one in caused if any(matches(pattern, one) for pattern in step["!>"])]
        assert acting + banned == [], step["event"]
