"""Preemption for and of pods, whose rules are those of Kubernetes."""

import json

import pytest

from tests.preemption.stage import Stage, queue, story, victims, yunikorn

QUEUES = {"a": queue(), "b": queue(100)}


def hosts(*sizes):
    stage = Stage(yunikorn(QUEUES), {})
    for number, size in enumerate(sizes, 1):
        stage.node(f"n{number}", size, attributes={"host": f"n{number}"})
    return stage


def near(kind, role):
    term = {"labelSelector": {"matchLabels": {"role": role}}, "topologyKey": "host"}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


@pytest.mark.parametrize(
    ("resident", "asker", "expected"),
    [
        ({}, {}, ["new"]),
        ({}, near("podAntiAffinity", "old"), ["old"]),
        (near("podAntiAffinity", "asker"), {}, ["old"]),
        ({}, near("podAffinity", "new"), ["middle"]),
    ],
)
def test_a_pod_evicts_who_blocks_it_and_spares_who_it_must_sit_beside(resident, asker, expected):
    stage = hosts(3)
    for name in ("old", "middle", "new"):
        stage.pod(name, "a", 1, "n1", {"role": name}, affinity=resident if name == "old" else {})
    stage.pod("r", "b", 1, labels={"role": "asker"}, affinity=asker)
    assert victims(stage.advance(30)) == [expected]


def test_a_required_node_pod_ignores_delay_guarantees_and_policies_but_not_priority():
    stage = Stage(yunikorn({"a": queue(9, preemption_policy="disabled"), "c": queue()}), {"n1": 2})
    stage.run("equal", "a", 1, priority=5)
    stage.run("higher", "a", 1, priority=6)
    decisions = stage.pod("agent", "c", 1, daemon_on="n1", priority=5)
    assert story(decisions) == ["waiting agent no_fit", "evict equal for agent"]
    assert decisions[-1]["reason"] == "required_node"
    assert story(stage.pod("second", "c", 1, daemon_on="n1", priority=5))[1:] == ["declined second no_victims"]


def test_a_required_node_pod_evicts_on_its_node_only():
    stage = Stage(yunikorn({"a": queue(most=1)}), {"n1": 5, "n2": 5})
    stage.run("far", "a", 1, "n2")
    assert story(stage.pod("agent", "a", 1, daemon_on="n1")) == ["waiting agent queue_max", "declined agent no_victims"]


def test_the_holder_of_a_host_port_goes_though_there_is_room():
    stage, server = hosts(9), [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 80}]}]
    stage.pod("holder", "a", 0, "n1", containers=server)
    stage.pod("newer", "a", 1, "n1")
    stage.pod("r", "b", 0, containers=[server[0] | {"resources": {"requests": {"memory": 1}}}])
    assert victims(stage.advance(30)) == [["holder"]]


def test_a_victim_is_chosen_that_keeps_the_spread():
    stage, web = hosts(1, 1), {"role": "web"}
    stage.pod("other", "a", 1, "n1")
    stage.node("n2", 2, attributes={"host": "n2"})
    stage.pod("peer", "b", 1, "n2", web)
    stage.pod("newest", "a", 1, "n2")
    spread = {"maxSkew": 1, "topologyKey": "host", "whenUnsatisfiable": "DoNotSchedule"}
    stage.pod("r", "b", 1, labels=web, topologySpreadConstraints=[spread | {"labelSelector": {"matchLabels": web}}])
    assert victims(stage.advance(30)) == [["other"]]


def test_a_pod_that_opts_out_goes_last_and_one_that_never_preempts_does_not():
    stage = hosts(2)
    stage.pod("plain", "a", 1, "n1")
    stage.pod("opted", "a", 1, "n1", metadata={"annotations": {"yunikorn.apache.org/allow-preemption": "false"}})
    stage.pod("meek", "b", 1, preemptionPolicy="Never")
    stage.pod("r", "b", 1)
    assert story(stage.advance(30)) == ["declined meek not_allowed", "evict plain for r"]


def placeholders(stage, app, leaf, nodes):
    """A driver that takes no room, and a placeholder for each node named, or None for one that waits."""
    groups = [{"name": "workers", "minMember": len(nodes), "minResource": {"memory": "1"}}]
    defined = {"yunikorn.apache.org/task-groups": json.dumps(groups)}
    stage.pod(app, leaf, 0, "n1", metadata={"annotations": defined})
    flagged = {"yunikorn.apache.org/task-group-name": "workers", "internal.yunikorn.apache.org/placeholder": "true"}
    metadata = {"annotations": defined | flagged, "ownerReferences": [{"kind": "Pod", "name": app, "uid": app}]}
    for number, node in enumerate(nodes, 1):
        stage.pod(f"{app}{number}", leaf, 1, node, {"applicationId": app}, metadata)


def test_placeholders_preempt_as_one_gang_and_fall_as_one():
    stage = hosts(1, 1, 1)
    placeholders(stage, "old", "a", ["n1", "n2", "n3"])
    placeholders(stage, "new", "b", [None, None])
    assert story(stage.advance(30)) == ["evict old1 old2 old3 for new1 new2"]
