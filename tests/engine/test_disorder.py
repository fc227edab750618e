"""Topics have no order among them, and producers repeat themselves."""

from itertools import permutations

import pytest

from tests.placement.builders import cluster_of, deleted, fact, node, placed, pod, request, running, said, yunikorn
from tests.support.cluster import only


def room_left(cluster):
    """The most cpus that node n could still take."""
    ask = {"type": "placement.asked", "id": "q", "app": "asker"}
    return max(cpu for cpu in range(5) if cluster.send(ask | {"resources": {"cpu": cpu}})[0]["allowed"][-1:] == ["n"])


def versioned(version, size):
    return pod("p", size, metadata={"resourceVersion": str(version)}, nodeName="n")


@pytest.mark.parametrize("asked", [request("a", 3), pod("a", 3)], ids=["request", "pod"])
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_binding_counts_once_in_any_order(asked, order):
    events = [node("n"), asked, fact("bound", "a", "n")]
    cluster = cluster_of(*(events[at] for at in order), *events)
    assert said(cluster.advance(3600)) == []
    assert room_left(cluster) == 1


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_a_release_wins_in_any_order(order):
    events = [node("n"), request("a", 3), fact("bound", "a", "n"), fact("released", "a")]
    assert room_left(cluster_of(*(events[at] for at in order))) == 4


@pytest.mark.parametrize("late", [request("a", 3), fact("reserved", "a", "n"), fact("unreserved", "a"), pod("a", 3)])
def test_a_late_event_does_not_unbind(late):
    cluster = cluster_of(node("n"), node("m", 0), running("a", "n", 3))
    assert said(cluster.send(late)) == []
    assert room_left(cluster) == 1


def test_an_older_version_of_a_pod_is_ignored():
    cluster = cluster_of(node("n"), versioned(9, 3), versioned(8, 1))
    assert room_left(cluster) == 1
    cluster.send(versioned(10, 2))
    assert room_left(cluster) == 2


def test_a_deleted_pod_is_not_revived():
    assert room_left(cluster_of(node("n"), deleted(versioned(9, 3)), versioned(8, 3))) == 4


def test_what_a_removed_node_released_may_return():
    cluster = cluster_of(node("n"), running("a", "n", 3), {"type": "node.removed", "node": "n"}, node("n"))
    assert room_left(cluster) == 4
    cluster.send(running("a", "n", 3))
    assert room_left(cluster) == 1


def test_a_fact_counts_even_if_it_overfills():
    cluster = cluster_of(node("n"), running("a", "n", 3))
    (notice,) = cluster.send(running("b", "n", 3))
    assert (notice["reason"], notice["details"]) == ("node_overfilled", {"resource": "cpu", "over": 2000})
    assert said(cluster.send(request("c", 2))) == ["c waiting no_fit"]
    assert said(cluster.send(fact("released", "a"))) == []
    assert placed(cluster.send(fact("released", "b"))) == {"c": "n"}


def test_another_schedulers_pod_takes_room_and_gets_no_verdict():
    cluster = cluster_of(node("n"))
    foreign = {"schedulerName": "default-scheduler"}
    assert cluster.send(pod("waiting", **foreign), pod("bound", 3, nodeName="n", **foreign)) == []
    assert room_left(cluster) == 1


def test_the_clock_never_goes_back():
    cluster = cluster_of(node("n") | {"time": 5000})
    (verdict,) = only(cluster.send(request("a", time=1000)), "placement.verdict")
    assert (verdict["time"], verdict["expires"]) == ("1970-01-01T00:00:05.000Z", "1970-01-01T00:01:05.000Z")


def test_timers_fire_before_the_event_that_moved_the_clock():
    cluster = cluster_of(yunikorn(), node("n"), request("a", 4, queue="root.default"))
    assert said(cluster.send(request("b", 4, time=60_000))) == ["a revoked hold_expired", "b placed n"]


def test_an_answer_about_a_pod_names_it():
    (answer,) = cluster_of(pod("p")).send({"type": "placement.asked", "id": "p", "app": "A"})
    assert answer["pod"] == "ns/p"
