"""The figures of `schedbus report`."""

from collections import Counter

import pytest

from tests.analysis.builders import (
    NOON_MS,
    WATCH,
    at,
    bound,
    config,
    leaf,
    node,
    reclaim,
    released,
    request,
    running,
    tick,
    troubled,
)
from tests.engine.test_properties import stream
from tests.support.cluster import Cluster, only


@pytest.fixture
def report(schedbus):
    def of(*arguments, status=0):
        (cluster,) = schedbus("report", *arguments, "--json", status=status).json["clusters"]
        return cluster

    return of


def points(cluster, queue):
    (series,) = (one for one in cluster["usage"] if (one["queue"], one["resource"]) == (queue, "cpu"))
    return [((time - NOON_MS) / 1000, *values) for time, *values in series["points"]]


def test_use_against_guarantee_over_time(report):
    cluster = report([*reclaim(), at(200, config(leaf("a", 3, 4), leaf("b", 1)))])
    assert points(cluster, "root.a") == [(0, 0, 2000, None), (45, 2000, 2000, None), (200, 2000, 3000, 4000)]
    assert points(cluster, "root.b") == [(0, 4000, 1000, None), (45, 2000, 1000, None)]
    assert points(cluster, "root") == [(0, 4000, None, 4000)]


def test_a_long_history_is_thinned_and_every_point_stays_true(report):
    events = [
        config(leaf("a")),
        node("n1", 5000),
        *(at(n, running(f"r{n}", "a", 1, "n1", app="x")) for n in range(2000)),
    ]
    found = points(report([*events, tick(2500)]), "root.a")
    assert 60 < len(found) <= 240
    assert all(used == 1000 * (min(second, 1999) + 1) for second, used, _, _ in found)
    assert (found[0][0], found[-1][0]) == (0, 1999)


def test_events_without_a_time_do_not_start_the_report_in_1970(report):
    cluster = report([node("n1", 1), request("r", "a", 2), tick(0), tick(7)])
    assert (cluster["start"], cluster["waits"]["by_reason"][0]["total_ms"]) == ("2026-01-01T12:00:00.000Z", 7000)


def test_waits_by_reason(report):
    events = [config(leaf("a", most=1)), *(request(name, "a", 1) for name in "xyz"), at(10, node("n1", 9))]
    waits = report([*events, bound("x", "n1"), at(15, {"type": "app.finished", "app": "y-app"}), tick(40)])["waits"]
    assert waits["longest"][0] == {
        "id": "z",
        "queue": "root.a",
        "waited_ms": {"no_fit": 10_000, "queue_max": 30_000},
        "waiting": True,
    }
    totals = {
        one["reason"]: (one["requests"], one["waiting"], one["median_ms"], one["total_ms"])
        for one in waits["by_reason"]
    }
    assert totals == {"no_fit": (3, 0, 10_000, 30_000), "queue_max": (2, 1, 5000, 35_000)}


def test_who_lost_what_to_whom(report):
    loss = {"queue": "root.b", "to": "root.a", "reason": "guarantee", "victims": 1, "resources": {"cpu": 2000}}
    assert report(reclaim())["preemptions"]["losses"] == [loss | {"gone": 1}]
    assert report(reclaim()[:6])["preemptions"]["losses"] == [loss | {"gone": 0}]


def test_corrected_flags(report):
    flags = report(*WATCH)["flags"]
    assert (flags["claimed"], flags["by_reason"]) == (3, {"no_owner": 1, "defines_task_groups": 1})
    assert [one["pod"] for one in flags["latest"]] == ["ml/train-0"]


def test_configs_and_their_races(report):
    events = [at(0, node("n1", 9)), request("early", "gone", 1), config(leaf("a"), leaf("b")), request("x", "a", 1)]
    events += [request("y", "b", 2), at(5, config(leaf("b", most=1))), at(6, config(leaf("b", 2, 1)))]
    configs = report(events, status=1)["configs"]
    assert [(one["verdict"]["outcome"], one["races"]) for one in configs["latest"]] == [
        ("applied", 2),
        ("applied", 3),
        ("refused", 0),
    ]
    assert [(one["kind"], one["subject"]) for one in configs["latest_races"] if one["config_version"] == 2] == [
        ("app_rejected", "x-app"),
        ("hold_revoked", "x"),
        ("hold_revoked", "y"),
    ]


def test_where_the_scheduler_disagreed(report):
    events = [config(leaf("a", most=4)), node("n1", 9), node("n2", 1, schedulable=False)]
    events += [request(name, "a", 1) for name in ("followed", "elsewhere", "ignored", "declined", "waiting")]
    events += [request("rejected", "b", 1), bound("followed", "n1"), bound("elsewhere", "n2"), bound("waiting", "n2")]
    events += [bound("rejected", "n1"), {"type": "advice.declined", "id": "declined", "node": "n1"}, tick(60)]
    advice = report(events)["disagreements"]
    assert (advice["holds"], advice["followed"]) == (4, 1)
    assert [(one["kind"], one["subject"], one.get("advised"), one.get("node")) for one in advice["latest"]] == [
        ("bound_elsewhere", "elsewhere", "n1", "n2"),
        ("node_overfilled", "waiting", None, "n2"),
        ("bound_while_waiting", "waiting", "queue_max", "n2"),
        ("bound_though_rejected", "rejected", "app_rejected", "n1"),
        ("hold_declined", "declined", "n1", None),
        ("hold_expired", "ignored", "n1", None),
    ]


@pytest.mark.parametrize(("mode", "expected"), [("on", {"eviction_ignored": 1}), ("shadow", {})])
def test_a_victim_that_stays_is_a_disagreement_unless_in_shadow_mode(report, mode, expected):
    events = [config(leaf("a", 2), leaf("b", 1), preemption=mode), *reclaim()[1:6], tick(160), released("a1")]
    assert report(events)["disagreements"]["by_kind"] == expected


@pytest.mark.parametrize("seed", range(10))
def test_the_totals_of_random_events_are_those_of_their_decisions(schedbus, seed, tmp_path):
    cluster = Cluster(checked=False)
    events = [event for event, _ in stream(seed, cluster)]
    status = int(bool(only(cluster.decisions, "config.verdict", outcome="refused")))
    (found,) = schedbus("report", events, "--json", "-o", tmp_path / "page.html", status=status).json["clusters"]
    made, ended = (only(cluster.decisions, f"preemption.{kind}") for kind in ("decision", "ended"))
    assert found["preemptions"]["outcomes"] == Counter(one["outcome"] for one in ended) + Counter(
        open=len(made) - len(ended)
    )
    assert sum(loss["victims"] for loss in found["preemptions"]["losses"]) == sum(len(one["victims"]) for one in made)
    assert found["disagreements"]["holds"] == len(only(cluster.decisions, "placement.verdict", outcome="placed"))
    assert sum(one["waiting"] for one in found["waits"]["by_reason"]) <= found["states"].get("waiting", 0)
    assert "None" not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_page_is_never_written_over_an_input_nor_into_a_missing_folder(schedbus, tmp_path):
    (events := tmp_path / "events.jsonl").write_text('{"type":"tick","time":1}\n')
    assert "is one of the inputs" in schedbus("report", events, "-o", events, status=2).stderr
    assert "its directory does not exist" in schedbus("report", events, "-o", tmp_path / "no/page", status=2).stderr


@pytest.mark.parametrize("as_json", [[], ["--json"]], ids=["text", "json"])
def test_names_stay_text_in_a_terminal(schedbus, as_json):
    name = "[red]\x1b[2J\x9b31m\u202e\nforged"
    events = troubled(name)
    for done in (
        schedbus("explain", name, events, *as_json, status=1),
        schedbus("explain", f"victim{name}", events, *as_json, status=1),
        schedbus("explain", f"victom{name}", events, *as_json, status=2),
        schedbus("diff", events, "--config", config(leaf("b")), *as_json, status=1),
        schedbus("diff", events, "--expect", [], *as_json, status=1),
        schedbus("report", events, *as_json, status=1),
    ):
        assert all(line.isprintable() and not line.startswith("forged") for line in done.output.split("\n"))
        assert (r"[red]\u001b[2J\u009b31m" if as_json else r"[red]\x1b[2J\x9b31m\u202e\nforged") in done.output


def test_a_trace_without_a_scheduler_gets_a_hint(schedbus):
    events = [config(leaf("a")), node("n1", 1), request("r", "a", 1), tick(60)]
    assert "add --simulate" in schedbus("report", events).stdout
    assert "add --simulate" not in schedbus("report", events, "--simulate").stdout
