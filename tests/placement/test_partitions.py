"""Partitions: access, default labels, borrowing and reservations."""

from collections import Counter

import pytest

from tests.placement.builders import (
    allowed,
    cluster_of,
    fact,
    gang,
    node,
    open_to,
    placed,
    request,
    running,
    said,
    verdict,
    yarn,
)
from tests.support.cluster import only

LABELS = "accessible-node-labels"


def config(more=None):
    """Only a may use x and y. b may use neither."""
    content = {"root.queues": "a,b", "root.a.capacity": 50, "root.b.capacity": 50, f"root.b.{LABELS}": " "}
    content |= {f"root.a.{LABELS}": "x,y", f"root.a.{LABELS}.x.capacity": 100, f"root.a.{LABELS}.y.capacity": 100}
    return yarn(content | (more or {}))


def site(more=None):
    nodes = node("plain", 2), node("shared", 4, partition="x", exclusive=False), node("own", 4, partition="y")
    apps = [{"type": "app.submitted", "app": name.upper(), "queue": f"root.{name}"} for name in "ab"]
    return cluster_of(config(more), *nodes, *apps)


@pytest.mark.parametrize(
    ("default", "named", "nodes"),
    [("", None, "plain shared"), ("", "x", "shared"), ("", "y", "own"), ("y", None, "own"), ("y", "", "plain shared")],
)
def test_a_request_runs_in_the_partition_that_it_names_else_in_its_queues_default(default, named, nodes):
    cluster = site({"root.a.default-node-label-expression": default})
    assert open_to(cluster, request("r", partition=named)) == nodes


def test_a_partition_that_the_queue_may_not_use_rejects_only_that_request():
    decisions = site().send(request("r", app="B", partition="x"), request("s", app="B"))
    assert said(decisions) == ["r rejected partition_not_allowed", "s placed plain"]


def test_borrowing_needs_no_access_and_comes_only_when_no_own_node_fits():
    verdicts = site().send(request("r", app="B"), request("s", 2, app="B"), request("t", app="B"), request("u", 3, "B"))
    assert [(one.get("node"), one.get("borrowed")) for one in verdicts[:3]] == [
        ("plain", False),
        ("shared", True),
        ("plain", False),
    ]
    assert verdicts[3]["blocked"] == {"partition": 1, "insufficient:cpu": 2}


def test_a_node_that_becomes_shared_is_borrowed_at_once():
    cluster = cluster_of(config(), node("n", partition="x"), request("r", queue="root.b"))
    assert verdict(cluster.send(node("n", partition="x", exclusive=False)))["borrowed"] is True


@pytest.mark.parametrize(("guests_app", "first"), [("B", "host"), ("A", "guest")])
def test_an_older_borrower_goes_before_a_partitions_own_request_only_within_its_leaf(guests_app, first):
    cluster = site()
    cluster.send(
        running("old", "shared", 4, partition="x"), request("guest", 4, guests_app), request("host", 4, partition="x")
    )
    assert said(cluster.send(fact("released", "old"))) == [f"{first} placed shared"]


def test_a_gang_borrows_no_more_than_it_needs():
    cluster = site()
    assert Counter(placed(cluster.send(*gang(request("r"), request("s"), request("t")))).values()) == {
        "plain": 2,
        "shared": 1,
    }


def test_use_is_charged_to_the_nodes_partition():
    cluster = site(
        {f"root.{name}.{LABELS}.x.capacity": 50 for name in "ab"} | {f"root.a.{LABELS}.x.maximum-capacity": 75}
    )
    assert said(cluster.send(request("borrower", 3))) == ["borrower placed shared"]
    waiting = verdict(cluster.send(request("r", partition="x")))
    assert (waiting["reason"], waiting["limit"]["partition"], waiting["limit"]["used"]) == ("queue_max", "x", 3000)


def test_a_reservation_takes_room_counts_for_tags_and_suspends_placement():
    cluster = cluster_of(node("n", 2), request("big", 3, tags=["t"]), fact("reserved", "big", "n"))
    assert allowed(cluster, "in,node,t") == "n"
    assert said(cluster.send(request("small"))) == ["small waiting no_fit"]
    assert said(cluster.send(node("m", 9))) == ["small placed m"]
    assert said(cluster.advance(59) + cluster.send(fact("unreserved", "big"))) == ["big placed m"]


def test_a_reservation_counts_for_its_queue():
    cluster = site({"root.a.maximum-capacity": 50})
    cluster.send(
        request("r", 9), node("plain", 18), fact("reserved", "r", "plain"), {"type": "node.removed", "node": "shared"}
    )
    assert said(cluster.send(request("s"))) == ["s waiting queue_max"]


@pytest.mark.parametrize("kind", ["reserved", "bound"])
def test_a_fact_keeps_its_requests_partition(kind):
    cluster = site()
    cluster.send(request("r", partition="x"))
    (notice,) = cluster.send(fact(kind, "r", "shared", partition=""))
    assert (notice["reason"], notice["details"]["partition"]) == ("partition_corrected", "x")


def test_without_a_request_a_fact_takes_its_nodes_partition():
    cluster = site()
    cluster.send(running("r", "shared"))
    assert cluster.send(fact("bound", "r", "shared", partition="x")) == []
    allocation = cluster.engine.world.allocations["r"]
    assert (allocation.partition, allocation.borrows(allocation.node)) == ("x", False)


def test_the_example_of_hadoops_node_label_manual():
    content = {"root.queues": "engineering,marketing,sales", f"root.sales.{LABELS}": " "}
    content["root.engineering.default-node-label-expression"] = "GPU"
    for name, capacity in (("engineering", 33), ("marketing", 34), ("sales", 33)):
        content[f"root.{name}.capacity"] = capacity
    for name in ("engineering", "marketing"):
        content |= {f"root.{name}.{LABELS}": "GPU", f"root.{name}.{LABELS}.GPU.capacity": 50}
    nodes = [node(f"h{index}", {"memory": "24Gi"}, partition="GPU" * (index == 5)) for index in range(1, 6)]
    cluster, size = cluster_of(yarn(content), *nodes), {"memory": "1Gi"}
    assert open_to(cluster, request("e", size, "E", queue="engineering")) == "h5"
    assert said(cluster.send(request("s", size, "S", queue="sales", partition="GPU"))) == [
        "s rejected partition_not_allowed"
    ]
    tree = cluster.engine.world.tree
    guarantees = {queue.path: tree.guarantee(queue, "GPU").get("memory") for queue in tree.walk()}
    assert guarantees["root.engineering"] == guarantees["root.marketing"] == 12 * 2**30


@pytest.mark.parametrize(("leaf", "partitions"), [("a.a1", ["", "x", "y"]), ("b.b1", [""]), ("b.b2", ["", "y", "z"])])
def test_hadoops_weighted_queues_with_several_labels(leaf, partitions):
    content = {"root.queues": "a,b", "root.a.queues": "a1", "root.b.queues": "b1,b2", f"root.b.b1.{LABELS}": " "}
    content |= {f"root.a.{LABELS}": "x,y", f"root.b.{LABELS}": "y,z", "root.a.maximum-capacity": 10}
    content |= {"root.b.b1.maximum-capacity": 50, "root.b.b2.maximum-capacity": 50}
    weights = {"a": (1, 100, 50, 0), "a.a1": (100, 100, 100, 0), "b": (9, 0, 50, 100), "b.b2": (50, 0, 100, 100)}
    for path, (plain, *labelled) in (weights | {"b.b1": (50, 0, 0, 0)}).items():
        content[f"root.{path}.capacity"] = f"{plain}w"
        content |= {
            f"root.{path}.{LABELS}.{name}.capacity": f"{w}w" for name, w in zip("xyz", labelled, strict=True) if w
        }
    cluster = cluster_of(yarn(content), *(node(f"n{name}", 10, partition=name) for name in ("", *"xyz")))
    decisions = cluster.send(*(request(f"r{name}", queue=f"root.{leaf}", partition=name) for name in ("", *"xyz")))
    assert placed(decisions) == {f"r{name}": f"n{name}" for name in partitions}
    assert len(only(decisions, "placement.verdict", reason="partition_not_allowed")) == 4 - len(partitions)
    most = 1 if leaf == "a.a1" else 5
    assert said(cluster.send(request("over", most))) == ["over waiting queue_max"]
