"""A new config revokes no more holds than it must."""

from tests.placeholders.pods import driver, member, placeholder
from tests.queues.builders import queue
from tests.queues.test_races import request, requests, yunikorn
from tests.support.cluster import Cluster, only

NODE = {"type": "node.updated", "node": "n1", "resources": {"cpu": 8}}
GANG = {"id": "g", "size": 2}


def revoked(before, after):
    cluster = Cluster()
    assert {one[1] for one in requests(cluster.send(NODE, *before))} >= {"placed"}
    return [one["id"] for one in only(cluster.send(after), "placement.verdict", outcome="revoked")]


def at_most(cpu):
    return yunikorn(queue("default", resources={"max": {"vcore": cpu}}))


def test_a_gang_that_must_go_leaves_its_room_to_a_newer_hold():
    holds = [request("g1", "A", gang=GANG), request("g2", "A", gang=GANG), request("single", "A")]
    assert revoked([at_most(3), *holds], at_most(1)) == ["g2", "g1"]


def test_of_holds_that_now_repel_each_other_the_oldest_stays():
    holds = [request(name, "A", tags=["t"]) for name in "xyz"]
    assert revoked([at_most(3), *holds], at_most(3) | {"settings": {"constraints": "t(1),notin,node,t"}}) == ["z", "y"]


def test_a_hold_keeps_the_company_of_a_newer_one():
    holds = [request("x", "A", tags=["t"]), request("y", "A", tags=["u"])]
    assert revoked([at_most(3), *holds], at_most(3) | {"settings": {"constraints": "t(1),in,node,u"}}) == []


def test_a_hold_in_its_placeholders_room_stays():
    gang = [driver(nodeName="n1"), placeholder("p1", nodeName="n1"), placeholder("p2", nodeName="n1"), member("real")]
    assert revoked([at_most(4), *gang], at_most(3)) == []
