"""Capacities, labels, states and ACLs. The numbered cases restate Hadoop's docs and tests."""

import pytest

from tests.queues.builders import (
    GB,
    app,
    cluster,
    compile_yarn,
    gigabytes,
    guarantee,
    landing,
    limit,
    refusal,
    submit,
    yarn,
)

AB = "root.queues=a,b root.a.capacity=50 root.b.capacity=50"
ABSOLUTE = "root.queues=a,b root.a.capacity=[memory=6144,vcores=6] root.b.capacity=[memory=2Gi,vcores=2,gpu=1]"
CALCULATOR = "resource-calculator=org.apache.hadoop.yarn.util.resource.{}ResourceCalculator"
L = "accessible-node-labels"


def test_case_40_weights():
    three = "root.queues=a,b,c root.a.capacity=3w root.b.capacity=2w root.c.capacity=5w"
    assert gigabytes(cluster(yarn(three), memory=100 * GB), "root.a", "root.b", "root.c") == [30, 20, 50]
    tree = cluster(yarn(three, "root.queues=a,b,c,d root.d.capacity=10w"), memory=100 * GB)
    assert gigabytes(tree, "root.a", "root.b", "root.c", "root.d") == [15, 10, 25, 50]


def test_case_41_mixed_vectors():
    config = yarn(
        """legacy-queue-mode.enabled=false root.queues=default,t1,t2 root.default.capacity=[memory=1w,vcores=1w]
        root.t1.capacity=[memory=16384,vcores=16] root.t2.capacity=[memory=75%,vcores=75%] root.t1.queues=x,y,z
        root.t1.x.capacity=[memory=50%,vcores=50%] root.t1.y.capacity=1w root.t1.z.capacity=[memory=12288,vcores=12]"""
    )
    tree = cluster(config, memory=32 * GB, cpu=32_000)
    for path, size in {"default": 4, "t1": 16, "t2": 12, "t1.x": 2, "t1.y": 2, "t1.z": 12}.items():
        assert guarantee(tree, f"root.{path}") == {"memory": size * GB, "cpu": size * 1000}


def test_case_42_weights_by_label():
    tree = cluster(
        yarn(
            f"""root.queues=a,b root.a.queues=a1 root.b.queues=b1,b2 root.a.capacity=1w root.a.maximum-capacity=10
            root.b.capacity=9w root.a.a1.capacity=100w root.b.b1.capacity=50w root.b.b2.capacity=50w
            root.b.b1.maximum-capacity=50 root.a.{L}=x,y root.b.{L}=y,z root.a.{L}.x.capacity=100w
            root.a.{L}.y.capacity=50w root.a.a1.{L}.x.capacity=100w root.a.a1.{L}.y.capacity=100w
            root.b.{L}.y.capacity=50w root.b.{L}.z.capacity=100w root.b.b2.{L}.y.capacity=100w
            root.b.b2.{L}.z.capacity=100w root.{L}.x.capacity=100w""",
            {f"root.b.b1.{L}": " "},
        ),
        memory=100 * GB,
    )
    for label in "xyz":
        tree.resize(label, [("memory", 100 * GB)])
    leaves = ("root.a.a1", "root.b.b1", "root.b.b2")
    shares = {label: gigabytes(tree, *leaves, pool=label) for label in ("", "x", "y", "z")}
    assert shares == {"": [10, 45, 45], "x": [100, 0, 0], "y": [50, 0, 50], "z": [0, 0, 100]}
    assert limit(tree, "root.b.b1") == ({"memory": 50 * GB}, None)
    assert [tree.may_use(tree.get(leaf), "y") for leaf in leaves] == [True, False, True]
    assert all(tree.may_use(tree.get(leaf), "") for leaf in leaves)


def test_case_43_stopping_cascades():
    nested = "root.queues=q1 root.q1.capacity=100 root.q1.queues=q2,q3 root.q1.q2.capacity=50 root.q1.q3.capacity=50"
    tree = cluster(yarn(nested, "root.q1.q2.state=stopped"))
    assert [landing(tree, name) for name in ("q2", "q3")] == ["queue_stopped", "root.q1.q3"]
    tree.reconfigure(yarn(nested, "root.q1.state=STOPPED"))
    assert landing(tree, "q3") == "queue_stopped"
    assert "below a STOPPED" in refusal(compile_yarn(nested, "root.q1.state=STOPPED root.q1.q3.state=RUNNING"))


def test_cases_44_and_45_a_busy_queue_can_be_dropped_or_given_children():
    tree = cluster(yarn(AB))
    a, b = submit(tree, "a", started=True), submit(tree, "b", started=True)
    tree.reconfigure(yarn("root.queues=a root.a.capacity=100 root.a.queues=x root.a.x.capacity=100"))
    assert (tree.get("root.a"), tree.get("root.b")) == (a, b)
    assert [landing(tree, path) for path in ("root.a", "root.b", "x")] == ["not_a_leaf", "queue_draining", "root.a.x"]


def test_shares_are_exact_and_rounded_down_once():
    thirds = "root.queues=a,b root.a.capacity=1w root.b.capacity=2w root.a.queues=x,y"
    tree = cluster(yarn(thirds, "root.a.x.capacity=90 root.a.y.capacity=10"), memory=2**62 + 1, gpu=10, pods=110)
    assert guarantee(tree, "root.a.x") == {"memory": (2**62 + 1) * 3 // 10, "gpu": 3}
    assert guarantee(cluster(yarn(AB, "root.a.capacity=29 root.b.capacity=71"), gpu=100), "root.a") == {"gpu": 29}


def test_guarantees_follow_nodes():
    tree = cluster(yarn(AB), memory=8 * GB)
    epoch = tree.epoch
    tree.resize("", [("cpu", 4000)])
    assert (guarantee(tree, "root.a"), tree.epoch > epoch) == ({"memory": 4 * GB, "cpu": 2000}, True)
    tree.resize("", [("cpu", -4000), ("memory", -8 * GB)])
    assert guarantee(tree, "root.a") == {}


def test_the_default_calculator_sees_only_memory():
    tree = cluster(yarn(AB, CALCULATOR.format("Default"), "root.a.maximum-capacity=75"), memory=8 * GB, cpu=8000)
    assert (guarantee(tree, "root.a"), limit(tree, "root.a")) == ({"memory": 4 * GB}, ({"memory": 6 * GB}, None))


def test_a_capacity_of_0_is_no_guarantee_and_still_takes_apps():
    tree = cluster(yarn(AB, "root.a.capacity=100 root.b.capacity=0"))
    submit(tree, "b")
    assert (guarantee(tree, "root.b"), landing(tree, "b")) == ({}, "root.b")


def test_absolute_amounts_shrink_to_fit_the_partition():
    tree = cluster(yarn(ABSOLUTE), memory=4 * GB, cpu=100_000, gpu=4)
    assert guarantee(tree, "root.a") == {"memory": 3 * GB, "cpu": 6000}
    assert guarantee(tree, "root.b") == {"memory": GB, "cpu": 2000, "gpu": 1}


@pytest.mark.parametrize("vector", ["[vcores=2]", "[memory=0,vcores=2]", "[memory=50%,vcores=1w]"])
def test_a_vector_that_counts_as_unset_is_warned_of(vector):
    compiled = compile_yarn(AB, f"root.a.capacity=100 root.b.capacity={vector}")
    assert (guarantee(cluster(compiled.config), "root.b"), "counts as unset" in compiled.warnings[0]) == ({}, True)


def test_a_maximum_is_a_part_of_the_parents_maximum():
    nested = "root.a.queues=x root.a.x.capacity=100 root.a.maximum-capacity=60 root.a.x.maximum-capacity=50"
    tree = cluster(yarn(AB, nested, "root.b.maximum-capacity=-1"), memory=100 * GB)
    assert [limit(tree, path) for path in ("root", "root.b", "root.a.x")] == [None, None, ({"memory": 30 * GB}, None)]


def test_the_user_limit_factor_applies_only_where_it_is_stated():
    tree = cluster(yarn(AB, "root.a.user-limit-factor=1.5 root.user-settings.b.o.weight=0.5"), memory=8 * GB)
    assert tree.owners(tree.get("root.b"), app()) == ()
    assert tree.owners(tree.get("root.a"), app()) == ((tree.get("root.a"), "user:ann"),)
    assert [limit(tree, "root.a", f"user:{user}")[0] for user in ("ann", "b.o")] == [{"memory": n * GB} for n in (6, 3)]


def test_parallel_apps_of_queues_and_users():
    stated = "max-parallel-apps=9 root.a.max-parallel-apps=0x2 user.max-parallel-apps=3 user.b.o.max-parallel-apps=1"
    tree = cluster(yarn(AB, stated))
    assert [limit(tree, path)[1] for path in ("root", "root.a", "root.b")] == [9, 2, 9]
    assert [limit(tree, "root", f"user:{user}")[1] for user in ("ann", "b.o")] == [3, 1]


@pytest.mark.parametrize(
    ("stated", "fault"),
    [
        ("root.queues=,", "root needs children"),
        ("root.a.capacity=40", "add up to 90, not 100"),
        ("root.a.capacity=50.06", "add up to 100.06"),
        ("root.a.capacity=0 root.b.capacity=0", "add up to 0"),
        ("root.a.capacity=50%", "root.a.capacity: '50%' is not a capacity"),
        ("root.a.capacity=101", "from 0 to 100"),
        ("root.a.capacity=NaN", "is not a capacity"),
        ("root.a.capacity=1W", "is not a capacity"),
        ("root.a.capacity=10001w root.b.capacity=1w", "from 0 to 10000"),
        ("root.a.capacity=0w", "one form of capacity"),
        ("root.b.capacity=[memory=1]", "one form of capacity"),
        (f"root.a.{L}.x.capacity=1w", "one form of capacity"),
        ("root.a.queues=x root.a.x.capacity=[memory=1]", "absolute both or neither"),
        (f"{ABSOLUTE} root.a.queues=x root.a.x.capacity=100", "absolute both or neither"),
        (f"{ABSOLUTE} root.a.queues=x root.a.x.capacity=[memory=7Gi]", "below the sum of its children's in memory"),
        (f"{ABSOLUTE} root.a.maximum-capacity=[memory=1Gi]", "below the queue's capacity"),
        (f"{ABSOLUTE} {CALCULATOR.format('Dominant')} root.a.maximum-capacity=[memory=9Gi,vcores=1]", "in vcores"),
        ("root.a.capacity=100 root.b.capacity=0 root.b.queues=x root.b.x.capacity=100", "its own is 0"),
        (f"root.{L}.x.capacity=100 root.a.{L}.x.capacity=60", "for the label x add up to 60"),
        (f"root.a.{L}=x root.a.queues=q root.a.q.capacity=100 root.a.q.{L}=*", "the parent has no access to *"),
        (f"root.a.{L}=x root.a.default-node-label-expression=y", "no access to 'y'"),
        ("root.a.state=DRAINING", "not RUNNING or STOPPED"),
        ("root.ordering-policy=fair", "is not a class name or one of utilization"),
        ("root.a.maximum-applications=many", "not a 32-bit integer"),
        ("root.queues=a,b,c.d", "has a dot"),
    ],
)
def test_refused(stated, fault):
    assert fault in refusal(compile_yarn(AB, stated))


@pytest.mark.parametrize(
    "stated",
    [
        "root.a.capacity=50.04 root.capacity=7",
        "root.a.capacity=1w root.b.capacity=0",
        "root.a.capacity=1w root.b.capacity=-1w root.a.queues=x",
        "root.a.queues=x root.a.allow-zero-capacity-sum=true",
        "root.a.capacity=1w legacy-queue-mode.enabled=false",
        "root.a.maximum-capacity=10",
        "root.gone.capacity=junk root.a.disable_preemption=junk",
        "root.queues=a,b,capacity root.capacity.capacity=0",
    ],
)
def test_accepted(stated):
    assert compile_yarn(AB, stated).errors == []


@pytest.mark.parametrize(
    ("acl", "admitted"),
    [("ann", True), ("ops", False), (" ops", True), ("bo, ", False), ("bo x, ops", True), (" ", False), (" *", True)],
)
@pytest.mark.parametrize("key", ["root.a.acl_submit_applications", "root.acl_administer_queue"])
def test_acls(key, acl, admitted):
    closed = {"root.acl_submit_applications": " ", "root.acl_administer_queue": " ", key: acl}
    assert landing(cluster(yarn(AB, closed)), "a", groups=["ops"]) == ("root.a" if admitted else "access_denied")
    assert landing(cluster(yarn(AB, closed, "yarn.acl.enable=false")), "a") == "root.a"


def test_an_acl_that_root_overrides_is_warned_of():
    compiled = compile_yarn(AB, {"root.acl_submit_applications": " "})
    assert "keeps nobody out" in compiled.warnings[0]
    assert landing(cluster(compiled.config), "a") == "root.a"


def test_policies_are_inherited():
    nested = f"root.a.queues=x,y root.a.x.capacity=100 root.a.{L}=g,h root.a.default-node-label-expression=g"
    tree = cluster(yarn(AB, nested, f"root.a.disable_preemption=TRUE root.a.y.disable_preemption=false root.a.y.{L}=h"))
    policies = [tree.get(path).policy for path in ("root.a.x", "root.a.y", "root.b")]
    assert [(p.preemption_disabled, p.default_partition) for p in policies] == [(True, "g"), (False, ""), (False, "")]


def test_preemption_is_on_unless_turned_off():
    assert (yarn(AB).preemption_enabled, yarn(AB).priority_preemption) == (True, None)
    assert not yarn(AB, "yarn.resourcemanager.scheduler.monitor.enable=false").preemption_enabled
    lead = "yarn.resourcemanager.monitor.capacity.preemption."
    compiled = compile_yarn(AB, f"{lead}intra-queue-preemption.enabled=true {lead}max_ignored_over_capacity=0.1")
    assert (compiled.config.priority_preemption, compiled.ignored) == (True, [f"{lead}max_ignored_over_capacity"])
