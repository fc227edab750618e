import json
from collections import Counter

import pytest

from consumers.recordings.reading import read_events
from pipeline.analysis.replay import Replay
from tests.recordings.replaying import SHARED, needs_shared, replay, workload

pytestmark = needs_shared
FILES = sorted(path for name in ("kubernetes/*", "watch/*", "yunikorn/pod-*") for path in SHARED.glob(f"data/{name}"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_real_file_has_no_dead_letter(path):
    steps = list(Replay().steps(read_events([path])))
    assert steps and not [decision for _, caused in steps for decision in caused if decision.type == "dead_letter"]


def test_the_output_does_not_depend_on_hash_seeds(tmp_path):
    (tmp_path / "openb").write_text(workload("openb", 0.03))
    for arguments in ([*FILES, "--advance", "5m"], [tmp_path / "openb", "--simulate"]):
        first, second = (replay(*arguments, PYTHONHASHSEED=seed) for seed in "12")
        assert first.returncode == 0 and first.decisions and first.stdout == second.stdout


def overfills(events, decisions):
    """Counts from the two texts alone."""

    def amounts(event):
        return {
            name: int(str(amount).removesuffix("Mi").removesuffix("m")) for name, amount in event["resources"].items()
        }

    room = {event["node"]: Counter(amounts(event)) for event in events if event["type"] == "node.updated"}
    sizes = {event["id"]: amounts(event) for event in events if event["type"] == "allocation.requested"}
    running, found = {}, []
    for decision in decisions:
        for victim in decision.get("victims", ()):
            room[running.pop(victim["id"])].update(sizes[victim["id"]])
        if decision.get("outcome") == "placed":
            assert decision["id"] not in running
            running[decision["id"]] = node = decision["node"]
            room[node].subtract(sizes[decision["id"]])
            found += [decision["seq"]] if min(room[node].values()) < 0 else []
    return found


def test_the_production_trace_overfills_no_node():
    text = workload("openb", 0.08)
    events, run = [json.loads(line) for line in text.splitlines()], replay("-", "--simulate", text=text)
    counts = Counter(decision.get("outcome", decision["type"]) for decision in run.decisions)
    assert run.returncode == 0 and counts["placed"] > 400 and not counts["revoked"] + counts["stalled"]
    assert counts["preemption.decision"] == counts["completed"] > 0
    assert overfills(events, run.decisions) == []
    assert overfills(events, [decision for decision in run.decisions if "victims" not in decision])
