"""The rules that depend on other pods, as in kube-scheduler 1.37: ports, affinity and topology spread."""

import pytest

from tests.placement.builders import HOST, apart, cluster_of, deleted, kubernetes_node, near, open_to, pod, said, term

WEB, DB = {"role": "web"}, {"role": "db"}
ALL = "a1 a2 b1 bare"
TERMINATING = {"deletionTimestamp": "1970-01-01T00:00:00Z"}
NAME = "kubernetes.io/metadata.name"


def zones(*residents):
    """Two nodes in zone a, one in zone b, and one without a zone."""
    nodes = [kubernetes_node(name, 16, {"zone": name[0]}) for name in ("a1", "a2", "b1")]
    return cluster_of(*nodes, kubernetes_node("bare", 16), *residents)


def on(node, labels, name="old", **fields):
    return pod(f"{name}-{node}", labels=labels, nodeName=node, **fields)


def listening(part="containers", restart=None, **port):
    return {part: [{"ports": [port], "restartPolicy": restart}]}


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        (listening(hostPort=80), listening(hostPort=80, protocol="TCP"), True),
        (listening(hostPort=80), listening(hostPort=81), False),
        (listening(hostPort=80), listening(hostPort=80, protocol="UDP"), False),
        (listening(hostPort=80), listening(hostPort=80, hostIP="192.0.2.1"), True),
        (listening(hostPort=80, hostIP="0.0.0.0"), listening(hostPort=80, hostIP="192.0.2.1"), True),
        (listening(hostPort=80, hostIP="192.0.2.1"), listening(hostPort=80, hostIP="192.0.2.1"), True),
        (listening(hostPort=80, hostIP="192.0.2.1"), listening(hostPort=80, hostIP="192.0.2.2"), False),
        (listening(containerPort=80, hostPort=0), listening(containerPort=80, hostPort=0), False),
        (listening(hostPort=80), listening(containerPort=80) | {"hostNetwork": True}, True),
        (listening(hostPort=80), listening("initContainers", hostPort=80), False),
        (listening(hostPort=80), listening("initContainers", "Always", hostPort=80), True),
    ],
)
def test_host_ports(one, other, clash):
    for resident, newcomer in ((one, other), (other, one)):
        cluster = cluster_of(kubernetes_node("n"), on("n", {}, schedulerName="other", **resident))
        assert open_to(cluster, pod("p", **newcomer)) == ("" if clash else "n")


@pytest.mark.parametrize(
    ("residents", "affinity", "nodes"),
    [
        ([on("a1", DB)], near(term(HOST, DB)), "a1"),
        ([on("a1", DB)], near(term("zone", DB)), "a1 a2"),
        ([on("a1", DB, metadata=TERMINATING)], near(term("zone", DB)), "a1 a2"),
        ([on("bare", DB)], near(term("zone", DB)), ""),
        ([], near(term("zone", DB)), ""),
        # The first of its kind may go wherever the key is.
        ([], near(term("zone", WEB)), "a1 a2 b1"),
        ([on("bare", WEB)], near(term("zone", WEB)), "a1 a2 b1"),
        ([on("b1", WEB)], near(term("zone", WEB)), "b1"),
        ([], near(term("zone", WEB), term("zone", DB)), ""),
        # One resident must match all the terms.
        ([on("a1", DB), on("a1", {"x": "y"}, "other")], near(term(HOST, DB), term(HOST, {"x": "y"})), ""),
        ([on("a1", DB | {"x": "y"})], near(term("zone", DB), term(HOST, {"x": "y"})), "a1"),
        ([on("a1", DB)], apart(term(HOST, DB)), "a2 b1 bare"),
        ([on("a1", DB, metadata=TERMINATING)], apart(term("zone", DB)), "b1 bare"),
        ([on("bare", DB)], apart(term("zone", DB)), ALL),
        ([on("a1", DB), on("b1", WEB)], apart(term(HOST, DB), term("zone", WEB)), "a2 bare"),
        ([on("a1", DB)], near(term("zone", DB)) | apart(term(HOST, DB)), "a2"),
        ([on("a1", {}, affinity=apart(term("zone", WEB)))], None, "b1 bare"),
        ([on("a1", {}, affinity=apart(term("zone", WEB)), namespace="far")], None, ALL),
        ([on("a1", {}, affinity=apart(term(HOST, WEB, namespaces=["ns"])), namespace="far")], None, "a2 b1 bare"),
        ([on("a1", {}, affinity=near(term(HOST, DB)))], None, ALL),
    ],
)
def test_affinity_and_anti_affinity(residents, affinity, nodes):
    assert open_to(zones(*residents), pod("p", labels=WEB, affinity=affinity)) == nodes


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("fields", "matched"),
    [
        ({"labelSelector": None}, ""),
        ({"labelSelector": {}}, "a1 a2"),
        ({"labelSelector": expression("rev", "In", "1", "3")}, "a1"),
        ({"labelSelector": expression("rev", "NotIn", "1")}, "a2"),
        ({"labelSelector": expression("extra", "Exists")}, "a2"),
        ({"labelSelector": expression("extra", "DoesNotExist")}, "a1"),
        ({"labelSelector": expression("extra", "Exists") | {"matchLabels": {"rev": "1"}}}, ""),
        ({"matchLabelKeys": ["rev", "absent"]}, "a1"),
        ({"mismatchLabelKeys": ["rev"]}, "a2"),
        ({"namespaces": ["far"]}, "b1"),
        ({"namespaces": []}, "a1 a2"),
        ({"namespaceSelector": {}}, "a1 a2 b1 bare"),
        ({"namespaceSelector": {"matchLabels": {NAME: "far"}}}, "b1"),
        ({"namespaceSelector": expression(NAME, "NotIn", "ns")}, "b1 bare"),
        ({"namespaceSelector": {"matchLabels": {NAME: "far"}}, "namespaces": ["farther"]}, "b1 bare"),
    ],
)
def test_which_pods_a_term_matches(fields, matched):
    residents = [on("a1", DB | {"rev": "1"}), on("a2", DB | {"rev": "2", "extra": ""})]
    cluster = zones(*residents, on("b1", DB, namespace="far"), on("bare", DB, namespace="farther"))
    stated = term(HOST, DB) | fields
    assert open_to(cluster, pod("p", labels={"rev": "1"}, affinity=near(stated))) == matched
    others = open_to(cluster, pod("q", labels={"rev": "1"}, affinity=apart(stated)))
    assert set(others.split()) == set(ALL.split()) - set(matched.split())


def test_a_selector_on_namespace_labels_repels_everywhere_and_attracts_only_at_home():
    cluster = zones(on("a1", DB), on("b1", DB, namespace="far"))
    stated = term(HOST, DB, namespaceSelector={"matchLabels": {"team": "t"}})
    assert open_to(cluster, pod("p", affinity=near(stated))) == "a1"
    assert open_to(cluster, pod("q", affinity=apart(stated))) == "a2 bare"


@pytest.mark.parametrize(
    ("affinity", "change"),
    [
        (near(term("zone", WEB)), on("a1", WEB)),
        (apart(term("zone", DB)), on("a1", WEB)),
        (apart(term("zone", DB)), deleted(on("a1", DB))),
        (apart(term("zone", DB)), kubernetes_node("a1", labels={"zone": "c"})),
    ],
)
def test_a_change_on_another_node_ends_a_wait(affinity, change):
    cluster = zones(on("a1", DB))
    assert said(cluster.send(pod("p", affinity=affinity, nodeSelector={HOST: "a2"}))) == ["p waiting no_fit"]
    assert said(cluster.send(change)) == ["p placed a2"]


def spread(topology="zone", skew=1, labels=WEB, **fields):
    return term(topology, labels, maxSkew=skew, whenUnsatisfiable="DoNotSchedule", **fields)


IN_ZONE_A = {"nodeSelector": {"zone": "a"}}
BOTH_ZONES = [on("a1", WEB), on("b1", WEB)]


@pytest.mark.parametrize(
    ("residents", "constraints", "spec", "nodes"),
    [
        ([], [spread()], {}, "a1 a2 b1"),
        ([on("a1", WEB)], [spread()], {}, "b1"),
        ([on("a1", WEB)], [spread(skew=2)], {}, "a1 a2 b1"),
        ([on("a1", WEB)], [spread(HOST)], {}, "a2 b1 bare"),
        ([on("a1", DB)], [spread(labels=DB)], {}, "a1 a2 b1"),
        ([on("a1", DB), on("a2", DB)], [spread(labels=DB)], {}, "b1"),
        ([on("a1", WEB, namespace="far")], [spread()], {}, "a1 a2 b1"),
        ([on("a1", WEB, metadata=TERMINATING)], [spread()], {}, "a1 a2 b1"),
        ([on("a1", WEB), on("a2", WEB)], [spread(labels={})], {}, "a1 a2 b1"),
        ([on("a1", WEB), on("a2", WEB)], [spread(labels=None)], {}, "a1 a2 b1"),
        ([on("a1", WEB | {"rev": "1"}), on("b1", WEB | {"rev": "2"})], [spread(matchLabelKeys=["rev"])], {}, "a1 a2"),
        (BOTH_ZONES, [spread(minDomains=2)], {}, "a1 a2 b1"),
        (BOTH_ZONES, [spread(minDomains=3)], {}, ""),
        (BOTH_ZONES, [spread(), spread(HOST)], {}, "a2"),
        # The node without a zone would be the emptiest, but takes no part.
        ([*BOTH_ZONES, on("a2", WEB)], [spread(skew=9), spread(HOST)], {}, "a1 a2 b1"),
        ([on("a1", WEB)], [spread()], IN_ZONE_A, "a1 a2"),
        ([on("a1", WEB)], [spread(nodeAffinityPolicy="Ignore")], IN_ZONE_A, ""),
    ],
)
def test_topology_spread(residents, constraints, spec, nodes):
    newcomer = pod("p", labels=WEB | {"rev": "2"}, topologySpreadConstraints=constraints, **spec)
    assert open_to(zones(*residents), newcomer) == nodes


@pytest.mark.parametrize(("policy", "nodes"), [(None, ""), ("Ignore", ""), ("Honor", "a1 a2")])
def test_a_tainted_zone_counts_for_spread_unless_taints_are_honoured(policy, nodes):
    tainted = kubernetes_node("b1", labels={"zone": "b"}, taints=[{"key": "t", "effect": "NoSchedule"}])
    newcomer = pod("p", labels=WEB, topologySpreadConstraints=[spread(nodeTaintsPolicy=policy)])
    assert open_to(zones(on("a1", WEB), tainted), newcomer) == nodes
