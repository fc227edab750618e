"""YARN's constraints, with the cases of Hadoop's TestPlacementConstraintsUtil and TestPlacementProcessor."""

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
    yunikorn,
)

ALL = "n0 n1 n2 n3"
THREE_APPS = "n0:t n0:B/t n1:C/t n1:C/t n1:C/t n2:t n2:t"


def two_racks(residents="", **settings):
    """A resident is `node:tags` or `node:app/tags`, in app A by default."""
    events = [yunikorn(**settings), {"type": "app.submitted", "app": "C", "app_tags": ["prod"]}]
    events += [node(f"n{index}", 16, rack=f"r{index // 2}") for index in range(4)]
    for index, resident in enumerate(residents.split()):
        place, owned = resident.split(":")
        app, _, tags = owned.rpartition("/")
        events.append(running(f"old{index}", place, app=app or "A", tags=tags.split("+")))
    return cluster_of(*events)


@pytest.mark.parametrize(
    ("residents", "constraint", "nodes"),
    [
        ("", "in,node,m", ""),
        ("", "in,rack,rs", ""),
        ("n0:m", "in,node,m", "n0"),
        ("n0:rs", "in,rack,rs", "n0 n1"),
        ("n0:m", "notin,node,m", "n1 n2 n3"),
        ("n0:rs", "notin,rack,rs", "n2 n3"),
        ("n0:a n1:b", "notin,node,a,b", "n2 n3"),
        ("n0:a n1:b n2:a n2:b", "in,node,a,b", "n2"),
        ("n0:m n2:rs n2:spark n3:rs", "or(in,node,m:and(in,node,rs:in,node,spark))", "n0 n2"),
        ("n0:m n1:s n1:s n1:s n1:s n2:m", "and(notin,node,m:cardinality,node,s,0,3)", "n3"),
        (THREE_APPS, "notin,node,all/t", "n3"),
        (THREE_APPS, "cardinality,node,all/t,0,2", "n0 n2 n3"),
        (THREE_APPS, "cardinality,node,all/t,3,2147483647", "n1"),
        (THREE_APPS, "notin,node,not-self/t", "n2 n3"),
        (THREE_APPS, "in,node,not-self/t", "n0 n1"),
        (THREE_APPS, "in,node,self/t", "n0 n2"),
        (THREE_APPS, "in,node,app-tag/prod/t", "n1"),
        (THREE_APPS, "cardinality,rack,all/t,5,5", "n0 n1"),
        ("n0:B/m n2:B/m", "notin,node,app-id/B/m", "n1 n3"),
        ("n0:B/m", "notin,node,m", ALL),
        ("n0:m", "notin,node,M", ALL),
        # Counts are never summed: the smallest meets min, and the largest max.
        ("n0:a n0:b n1:a n1:a n2:a+b n2:a+b n2:a", "cardinality,node,a,b,0,1", "n0 n3"),
        ("n0:a n0:b n1:a n1:a n2:a+b n2:a+b n2:a", "cardinality,node,a,b,2,3", "n2"),
    ],
)
def test_a_question_and_a_request_see_the_same_nodes(residents, constraint, nodes):
    cluster = two_racks(residents)
    assert allowed(cluster, constraint) == open_to(cluster, request("r", constraint=constraint)) == nodes


@pytest.mark.parametrize(
    ("residents", "app", "constraint", "waived_by"),
    [
        ("", "A", "in,node,foo", "self always"),
        ("", "A", "cardinality,rack,all/foo,2,3", "self always"),
        ("", "A", "in,node,app-id/A/foo", "self always"),
        ("", "C", "in,node,app-tag/prod/foo", "self always"),
        ("n0:B/foo", "A", "in,node,foo", "self always"),
        ("", "A", "in,node,app-tag/prod/foo", "always"),
        ("", "A", "in,node,app-id/B/foo", "always"),
        ("n0:foo", "A", "in,node,not-self/foo", "always"),
        ("", "A", "in,node,bar", "always"),
        ("", "A", "in,node,foo,bar", "always"),
        ("n0:foo", "A", "cardinality,node,foo,2,3", ""),
    ],
)
def test_the_first_allocation(residents, app, constraint, waived_by):
    for mode in ("self", "strict", "always"):
        nodes = allowed(two_racks(residents, first_allocation=mode), constraint, app, tags=["foo"])
        assert nodes == (ALL if mode in waived_by else ""), mode


def test_the_waiver_returns_when_the_last_carrier_goes():
    cluster = cluster_of(node("n0", 1), node("n1", 1), running("old", "n0", tags=["foo"]))
    assert said(cluster.send(request("r", tags=["foo"], constraint="in,node,foo"))) == ["r waiting no_fit"]
    assert said(cluster.send(node("n0", 0), fact("released", "old"))) == ["r placed n1"]


def test_a_residents_constraint_does_not_bind_a_newcomer():
    cluster = two_racks()
    cluster.send(running("bar", "n0", tags=["bar"], constraint="notin,node,foo"))
    assert open_to(cluster, request("r", tags=["foo"])) == ALL


def test_own_app_and_global_constraints_all_apply_for_every_tag():
    cluster = two_racks("n0:p n1:q n2:r", constraints="x(1),notin,node,p:z(1),in,node,nothing")
    cluster.send({"type": "app.submitted", "app": "A", "constraints": "y=1,notin,node,q"})
    assert allowed(cluster, tags=["x"]) == "n1 n2 n3"
    assert allowed(cluster, tags=["y"]) == "n0 n2 n3"
    assert allowed(cluster, "notin,node,all/q", "B", tags=["y"]) == "n0 n2 n3"
    assert allowed(cluster, app="B", tags=["y"]) == ALL
    assert open_to(cluster, request("r", tags=["x", "y"], constraint="notin,node,r")) == "n3"


def test_a_new_global_spec_lets_a_waiting_request_in():
    cluster = cluster_of(yunikorn(constraints="x(1),in,node,y"), node("n"), request("r", tags=["x"]))
    assert said(cluster.send(yunikorn())) == ["r placed n"]


@pytest.mark.parametrize(
    ("constraint", "nodes"),
    [
        ("java=8", "a"),
        ("java=11,17,8", "a b"),
        ("java!=8", "b c"),
        ("java!=8,11", "c"),
        ("rm.yarn.io/java=11", "b"),
        ("nm.yarn.io/java=8", "c"),
        ("ssd=true", "a"),
        ("unheard-of=1", ""),
        ("unheard-of!=1", "a b c"),
        ("yarn_node_partition/=x", "c"),
        ("yarn_node_partition/!=x", "a b"),
    ],
)
def test_node_attributes(constraint, nodes):
    cluster = cluster_of(
        node("a", attributes={"rm.yarn.io/java": 8, "ssd": True}),
        node("b", attributes={"java": "11"}),
        node("c", attributes={"nm.yarn.io/java": "8"}, partition="x"),
    )
    assert allowed(cluster, constraint) == nodes


def test_a_bare_attribute_spec_binds_every_request_of_the_app():
    cluster = cluster_of(node("a"), node("b", attributes={"java": "8"}))
    assert open_to(cluster, request("r", constraints="java=8")) == "b"


def test_nodes_without_a_rack_share_one_and_counts_follow_a_node_that_moves():
    cluster = cluster_of(node("a"), node("b"), node("c", rack="r"), running("old", "a", tags=["t"]))
    assert allowed(cluster, "in,rack,t") == "a b"
    cluster.send(node("a", rack="r"))
    assert allowed(cluster, "in,rack,t") == "a c"
    cluster.send({"type": "node.removed", "node": "a"})
    assert allowed(cluster, "notin,rack,t") == "b c"


def test_a_question_checks_room_and_partition_only_if_given_and_holds_nothing():
    cluster = cluster_of(node("a", 1), node("b", 2), node("x", 2, partition="x"), running("old", "a"))
    assert allowed(cluster) == "a b x"
    assert allowed(cluster, resources={"cpu": 2}) == allowed(cluster, resources={"cpu": 2}) == "b x"
    assert allowed(cluster, partition="") == "a b"
    question = {"type": "placement.asked", "id": "q", "app": "new", "resources": {"cpu": 1}, "partition": ""}
    (answer,) = cluster.send(question | {"nodes": ["x", "a", "gone"]})
    assert (answer["allowed"], answer["blocked"]) == ([], {"partition": 1, "insufficient:cpu": 1, "unknown_node": 1})


def test_a_question_about_a_running_allocation_does_not_count_it():
    cluster = cluster_of(node("a"), running("q", "a", tags=["t"]))
    assert allowed(cluster, "notin,node,t", tags=["t"]) == "a"


def batch(foo_rule, foos, bar_rule=None):
    bar = request("bar", tags=["bar"], constraint=bar_rule)
    return [bar, *(request(f"foo{index}", tags=["foo"], constraint=foo_rule) for index in range(foos))]


def test_mutual_anti_affinity_is_certain_only_in_a_gang():
    nodes = [yunikorn(node_order="pack"), *(node(f"n{index}") for index in range(5))]
    members = batch("notin,node,foo", 4, "notin,node,foo")
    assert len(set(placed(cluster_of(*nodes).send(*gang(*members))).values())) == 5
    singly = placed(cluster_of(*nodes).send(*members))
    assert singly["bar"] == singly["foo0"] and len(set(singly.values())) == 4


def test_a_request_does_not_count_itself_towards_max():
    decisions = two_racks(node_order="pack").send(*batch("cardinality,node,foo,0,3", 8)[1:])
    assert Counter(placed(decisions).values()) == {"n0": 4, "n1": 4}


@pytest.mark.parametrize("order", [1, -1], ids=["anchor first", "anchor last"])
def test_affinity_follows_a_hold(order):
    assert list(placed(two_racks().send(*batch("in,node,bar", 4)[::order])).values()) == ["n0"] * 5
