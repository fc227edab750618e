"""What maps a rejected app again, and when it is forgotten. Each also runs with a restore before every event."""

import pytest

from tests.queues.builders import queue
from tests.queues.test_races import apps, bound, request, requests, submit, tick, yunikorn
from tests.support.cluster import Cluster


@pytest.fixture(params=[False, True], ids=["live", "restored"])
def send(request):
    cluster = Cluster(restoring=request.param)
    cluster.send({"type": "node.updated", "node": "n1", "resources": {"cpu": 8}}, yunikorn(queue("a"), version=5))
    return cluster.send


def test_a_config_maps_again_what_is_bound_and_not_what_is_only_reserved(send):
    send(bound("b", "B", queue="b"), {**bound("r", "R", queue="b"), "type": "allocation.reserved"})
    assert apps(send(yunikorn(queue("b")))) == [("B", "root.b")]


@pytest.mark.parametrize("version", [6, 9], ids=["an earlier one", "the one it named"])
@pytest.mark.parametrize("names", ["a", "ab"], ids=["same content", "new content"])
def test_a_running_app_whose_config_never_came_is_mapped_by_the_next(send, version, names):
    assert apps(send(bound("b", "A", queue="a", config_version=9), tick(30))) == [("A", "config_not_seen")]
    assert apps(send(yunikorn(*map(queue, names), version=version))) == [("A", "root.a")]


def test_a_submitter_that_lost_a_race_can_submit_again_under_the_config_that_won(send):
    assert apps(send(submit("A", "old", config_version=4))) == [("A", "no_such_queue")]
    assert send(submit("A", "a", config_version=4)) == []
    assert apps(send(submit("A", "a", config_version=5))) == [("A", "root.a")]


def test_a_second_submission_that_overtakes_its_config_waits_for_it(send):
    send(submit("A", "b"))
    assert send(submit("A", "b", config_version=6), request("r", "A")) == []
    decisions = send(yunikorn(queue("b"), version=6))
    assert (apps(decisions), requests(decisions)) == ([("A", "root.b")], [("r", "placed")])


def test_a_second_wait_ends_too_and_a_repeat_starts_none(send):
    send(submit("A", "b"), submit("A", "b", config_version=6), request("r", "A"))
    assert requests(send(tick(30))) == [("r", "rejected", "app_rejected")]
    assert requests(send(submit("A", "b", config_version=6), request("s", "A"))) == [("s", "rejected", "app_rejected")]


def test_one_that_ran_for_long_is_forgotten_an_hour_after_that_ends(send):
    send(bound("b", "A", queue="gone"), request("r", "A"), tick(7200), {"type": "allocation.released", "id": "b"})
    assert send(tick(10_799), submit("A", "a")) == []
    assert apps(send(tick(10_800), submit("A", "a"))) == [("A", "root.a")]
