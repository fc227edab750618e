"""Answers from the service's journal: on a real broker, and trimmed to a snapshot."""

import json

import pytest

from tests.analysis.builders import config, leaf, queues, reclaim, tick
from tests.kafka.deployment import Deployment
from tests.support.cluster import Cluster

BEFORE = [config(leaf("a", 2), leaf("b", 1), preemption_delay="20s"), *reclaim()[1:5]]


def test_bootstrap_gives_the_answers_of_the_files(broker, prefix, tmp_path, schedbus, monkeypatch):
    events = [event | {"cluster": name} for name in ("east", "west") for event in reclaim()]
    journal = ["--bootstrap", broker.bootstrap, "--prefix", prefix, "--connect-timeout", 60]
    assert f"{prefix}.journal" in schedbus("explain", "b2", *journal, status=2).stderr
    with Deployment(broker.bootstrap, prefix, tmp_path) as site:
        site.command("publish", "-", "--partitions", "2", input="\n".join(map(json.dumps, events)).encode())
        site.run_until_idle()
        (tmp_path / "decisions").write_bytes(site.command("record", "--what", "decisions").stdout)

    assert schedbus("explain", "b2", *journal).stdout == schedbus("explain", "b2", events).stdout
    assert (
        schedbus("report", *journal, "--json").json["clusters"] == schedbus("report", events, "--json").json["clusters"]
    )
    what_if = ["--config", queues(leaf("a", 2), leaf("b", 4)), "--only", "west"]
    assert schedbus("diff", *journal, *what_if, status=1).stdout == schedbus("diff", events, *what_if, status=1).stdout
    monkeypatch.setenv("SCHEDBUS_BOOTSTRAP", broker.bootstrap)
    done = schedbus("diff", "--prefix", prefix, "--expect", tmp_path / "decisions")
    assert done.stdout == "no difference: 16 decisions as expected\n"


@pytest.fixture
def trimmed():
    """A snapshot in which `a1` waits, and the events after it."""
    cluster = Cluster()
    cluster.send(*BEFORE)
    parts = [json.loads(part) for part in cluster.engine.snapshot()]
    head = {"type": "snapshot", "format": 1, "cluster": "default"}
    return [*(head | {"part": part, "last": part is parts[-1]} for part in parts), tick(30), tick(100)]


def test_explain_knows_what_only_the_snapshot_holds(schedbus, trimmed):
    assert "would evict b2, and is due in 20s" in schedbus("explain", "a1", trimmed[:-2]).stdout
    text = schedbus("explain", "b2", trimmed).stdout
    assert "the story starts after decision #5" in text
    assert "b2 must make room for a1" in text
    assert "starts only after seq 5" in schedbus("explain", "a1", trimmed, "--at", 2, status=2).stderr


def test_another_config_applies_from_the_snapshot_on_and_the_settings_stay(schedbus, trimmed):
    schedbus("diff", trimmed, "--simulate", "--config", queues(leaf("a", 2), leaf("b", 1)))
    text = schedbus("diff", trimmed, "--simulate", "--config", queues(leaf("a", 2), leaf("b", 4)), status=1).stdout
    assert "placed after 20s (no_fit) -> not placed in 1m30s (no_fit)" in text


def test_a_report_counts_from_the_snapshot_on(schedbus, trimmed):
    (cluster,) = schedbus("report", trimmed, "--json").json["clusters"]
    assert (cluster["trimmed"], cluster["events"], cluster["start"]) == (True, 2, "2026-01-01T12:00:10.000Z")
    assert cluster["waits"]["by_reason"][0]["total_ms"] == 90_000


def test_saved_decisions_from_before_the_snapshot_are_passed_over(schedbus, trimmed):
    whole = [json.loads(line) for line in schedbus("replay", [*BEFORE, *trimmed[-2:]]).stdout.splitlines()]
    done = schedbus("diff", trimmed, "--expect", whole, "--json")
    assert done.json == {"different": False, "same": 1, "trimmed": 5, "mismatches": []}
