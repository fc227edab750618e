"""`schedbus explain`: the story of a name."""

import pytest

from tests.analysis.builders import WATCH, at, bound, config, leaf, node, pod, reclaim, released, request, running, tick


def steps(explanation):
    """A fact's kind, or a decision's type with its outcome."""
    return [
        moment["fact"]["kind"] if "fact" in moment else moment["decision"].get("outcome", moment["decision"]["type"])
        for moment in explanation["story"]
    ]


@pytest.fixture
def explain(schedbus):
    def one(*arguments):
        (explanation,) = schedbus("explain", *arguments, "--json").json["explanations"]
        return explanation

    return one


def test_a_victim_learns_for_whom_under_which_config_and_how_far_over_its_queue_was(schedbus, explain):
    checksum = explain("b2", reclaim())["configs"][0]["checksum"][:12]
    assert schedbus("explain", "b2", reclaim()).stdout.splitlines() == [
        "Request b2 in cluster default",
        "",
        "2026-01-01T12:00:00Z      b2 is bound to n1, taking 2 cpu",
        "                      #3  app b2-app goes to root.b, under config 1",
        '                            rule "provided" chose root.b',
        "2026-01-01T12:00:40Z  #6  b2 must make room for a1 (root.a)",
        "                            because the asking queue is within its guarantee (guarantee)",
        f"                            under config 1, applied 2026-01-01T12:00:00Z, checksum {checksum}",
        "                            evict b2 (root.b) on n1",
        "                              root.b uses 4 cpu, 3 over its guarantee of 1",
        "2026-01-01T12:00:45Z      b2 ends: it was released",
        "                      #8  preemption #6 for a1 is completed",
        "",
        "At 2026-01-01T12:01:40Z, after decision #8, under config 1:",
        "  b2 has ended",
        "    app b2-app, queue root.b",
    ]


def test_the_story_is_in_order(explain):
    told = explain("a1", reclaim())
    assert steps(told) == ["requested", "accepted", "waiting", "preemption.decision", "placed", "completed", "bound"]
    assert (told["requests"][0]["state"], told["requests"][0]["node"]) == ("bound", "n1")


def test_a_timer_that_a_binding_sets_off_comes_before_the_binding(explain):
    events = [config(leaf("a")), node("n1", 4), request("r", "a", 1), at(61, bound("r", "n1"))]
    assert steps(explain("r", events))[-3:] == ["placed", "revoked", "bound"]


def test_an_app_that_was_mapped_before_its_request_came_is_part_of_the_story(explain):
    submitted = {"type": "app.submitted", "app": "r-app", "queue": "root.a"}
    events = [config(leaf("a")), submitted, at(5, request("r", "a", 1))]
    assert steps(explain("r", events)) == ["accepted", "requested", "waiting"]


def test_a_finished_apps_verdict_is_not_that_of_a_new_app_of_its_name(explain):
    events = [config(leaf("a"), leaf("b")), request("old", "a", 1, app="x"), {"type": "app.finished", "app": "x"}]
    told = explain("new", [*events, request("new", "b", 1, app="x")])
    assert [one["decision"]["queue"] for one in told["story"] if "decision" in one] == ["root.b", "root.b"]


@pytest.mark.parametrize(
    ("when", "state"),
    [
        ("2026-01-01T12:00:44.999Z", "waiting"),
        ("2026-01-01T13:00:45+01:00", "held"),
        ("6", "waiting"),
        ("#7", "held"),
        ("1767268846000", "bound"),
    ],
)
def test_at_a_time_or_a_seq(explain, when, state):
    assert explain("a1", reclaim(), "--at", when)["requests"][0]["state"] == state


def test_a_simulation_stops_at_the_time_too(explain):
    told = explain("a1", [*reclaim()[:5], tick(500)], "--simulate", "--at", "2026-01-01T12:00:39Z")
    assert told["requests"][0]["obstacle"]["preemption"] == {
        "outcome": "possible",
        "victims": ["b2"],
        "due": "2026-01-01T12:00:40.000Z",
    }


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ([released("r")], "released"),
        ([{"type": "app.finished", "app": "r-app"}], "app_finished"),
        ([{"type": "node.removed", "node": "n1"}], "node_removed"),
        ([{"type": f"sync.{end}", "kind": "allocations"} for end in ("started", "finished")], "not_listed"),
    ],
)
def test_what_ended_a_request(explain, ending, reason):
    told = explain("r", [config(leaf("a")), node("n1", 4), running("r", "a", 1, "n1"), *ending])
    assert told["story"][-1]["fact"] == {"kind": "ended", "id": "r", "node": "n1", "reason": reason}


def test_a_pods_name_covers_each_pod_that_had_it(explain):
    told = explain("ns/web", [node("n1", 4), pod("web", "u1"), pod("web", "u1", "DELETED"), pod("web", "u2")])
    assert [(one["id"], one["state"]) for one in told["requests"]] == [("u1", "ended"), ("u2", "held")]
    assert steps(told) == ["requested", "accepted", "placed", "ended", "requested", "placed"]


def test_a_binding_without_its_request(explain):
    assert explain("r", [bound("r", "n1")])["requests"] == [{"id": "r", "state": "unmatched", "node": "n1"}]


def test_a_faked_flag_and_the_placeholders_that_the_pod_waits_for(schedbus):
    text = schedbus("explain", "ml/train-0", *WATCH).stdout
    assert "ml/train-0 claims the placeholder flag, but is not a placeholder; it is the originator of train" in text
    assert "it has no owner (no_owner)" in text
    assert "(awaiting_placeholders): 0 of 2" in text
    assert "preemption: would evict ml/notebook-2, and is due in 30s" in text


def test_an_app_that_lost_a_race(schedbus):
    events = [config(leaf("a"), leaf("b")), request("r", "a", 1), at(5, config(leaf("b")))]
    text = schedbus("explain", "r-app", events).stdout
    assert "app r-app is rejected under config 2: its queue has left the config (queue_removed)" in text
    assert "it raced a change from config 1 to 2" in text
    assert "r is rejected: its app is rejected (app_rejected)" in text


def test_a_queue(explain):
    events = [*reclaim(), request("b3", "b", 1), at(101, config(leaf("a", 3), leaf("b", 1)))]
    told = explain("root.b", [*events, at(102, config(leaf("a", 3), leaf("b", 1, 3)))])
    assert [one["decision"].get("version") for one in told["story"]] == [1, None, 3]
    assert told["queue"]["usage"] == [
        {"queue": "root.b", "resource": "cpu", "used": 2000, "guaranteed": 1000, "max": 3000}
    ]
    assert told["states"] == {"bound": 1, "waiting": 1}
    assert [one["id"] for one in told["requests"]] == ["b3"]


def test_a_queue_does_not_take_in_one_whose_name_only_starts_alike(explain):
    events = [config(leaf("a"), leaf("ab")), request("r", "ab", 1)]
    assert explain("root.a", events)["states"] == {}


def test_a_name_is_explained_in_each_cluster_and_as_each_kind(schedbus):
    events = [request("x", "a", 1, app="x", cluster="one"), request("y", "a", 1, app="x", cluster="one")]
    events.append(request("x", "a", 1, app="x", cluster="two"))
    found = schedbus("explain", "x", events, "--json").json["explanations"]
    assert [(one["cluster"], one["kind"]) for one in found] == [("one", "request"), ("one", "app"), ("two", "request")]
    assert len(schedbus("explain", "x", events, "--json", "--only", "two").json["explanations"]) == 1


def test_a_long_story_keeps_its_start_and_its_end(schedbus):
    events = [request(f"r{index}", "a", 1, app="big") for index in range(50)]
    text = schedbus("explain", "big", events, "--limit", 8).stdout
    assert "r0 asks" in text and "r49 waits" in text and "r25" not in text
    assert "... 93 more; --limit 0 shows all" in text
    assert "r25 asks" in schedbus("explain", "big", events, "--limit", 0).stdout


@pytest.mark.parametrize(
    ("typed", "meant"), [("train-0", "ml/train-0"), ("adhoc", "root.adhoc"), ("trian", "train"), ("TRAIN", "train")]
)
def test_an_unknown_name_suggests_near_ones(schedbus, typed, meant):
    done = schedbus("explain", typed, *WATCH, "--json", status=2)
    assert done.json["suggestions"][0] == meant
    assert f"is called {typed}; did you mean {meant}" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the files to replay, or give --bootstrap"),
        (["missing.jsonl"], "missing.jsonl: No such file"),
        ([[]], "there are no events in"),
        ([reclaim(), "--at", "noon"], "--at: takes a seq or a time: 'noon' is not an RFC 3339 time"),
        ([reclaim(), "--at", "1767268800"], "--at: the last decision has seq 8"),
        ([reclaim(), "--at", "2025-01-01T00:00:00Z"], "is called a1 up to 2025-01-01T00:00:00Z"),
        ([reclaim(), "--only", "prod"], "--only: there is no cluster prod, only default"),
        ([reclaim(), "--prefix", "p"], "--prefix is for reading the journal, so it cannot go with files"),
        ([reclaim(), "--advance", "5"], "--advance: '5' is not a duration"),
    ],
)
def test_what_cannot_run_says_why(schedbus, arguments, message):
    assert message in schedbus("explain", "a1", *arguments, status=2).stderr


def test_dead_letters_do_not_stop_the_answer(schedbus):
    done = schedbus("explain", "a1", [*reclaim(), {"type": "tock"}], status=1)
    assert "a1 runs on n1" in done.stdout
    assert "the input gave 1 dead letter" in done.stderr
