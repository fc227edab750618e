"""Weights, templates and auto-creation. The numbered cases restate Hadoop's auto-creation and template tests."""

import pytest

from pipeline.queues.tree import QueueTree
from tests.queues.builders import (
    GB,
    app,
    cluster,
    compile_yarn,
    custom,
    gigabytes,
    json_rules,
    landing,
    limit,
    paths,
    refusal,
    submit,
    yarn,
)

W = """root.queues=a,b root.a.queues=a1 root.capacity=1w root.a.capacity=1w root.b.capacity=1w root.a.a1.capacity=1w
    root.v2.enabled=true root.a.v2.enabled=true root.e.v2.enabled=true"""
MANAGED = """root.queues=m,default root.m.capacity=50 root.default.capacity=50 queue-mappings=u:%user:m.%user
    root.m.auto-create-child-queue.enabled=true root.m.leaf-queue-template.capacity=40"""


def weight(queue):
    return queue.spec.guaranteed[""]["*"].value


def accepts(tree, path, user="ann"):
    """How many more apps the queue takes."""
    count = 0
    while tree.route(app(path, user)).path:
        tree.join(path, app(path, user))
        count += 1
    return count


def test_cases_23_24_and_33_weights_follow_queues_and_configs():
    tree = cluster(yarn(W))
    converted = submit(tree, "root.c-auto")
    assert gigabytes(tree, "root.c-auto") == [400]
    submit(tree, "root.d-auto")
    assert gigabytes(tree, "root.c-auto", "root.d-auto") == [300, 300]
    submit(tree, "root.a.a2-auto")
    assert gigabytes(tree, "root.a.a2-auto") == [150]
    submit(tree, "root.e-auto.e1-auto")
    tree.reconfigure(yarn(W))
    assert gigabytes(tree, "root.e-auto", "root.e-auto.e1-auto") == [240, 240]
    assert len(tree.root.children) == 5
    tree.reconfigure(yarn(W, "root.a.capacity=6w"))
    assert gigabytes(tree, "root.a") == [720]
    tree.reconfigure(yarn(W, "root.a.capacity=6w root.queues=a,b,c-auto root.c-auto.capacity=6w"))
    assert gigabytes(tree, "root.c-auto") == [480]
    tree.leave(converted, app(), False)
    assert tree.get("root.c-auto") is converted


def test_cases_25_31_and_36_two_levels_come_and_go_with_their_apps():
    tree = cluster(yarn(W))
    first, created = tree.join("root.a.a2-auto.a3-auto", app())
    assert created == ["root.a.a2-auto", "root.a.a2-auto.a3-auto"]
    assert gigabytes(tree, first.path) == [300]
    second = submit(tree, "root.a.a2-auto.a4-auto")
    assert gigabytes(tree, first.path, second.path) == [150, 150]
    tree.leave(first, app(), False)
    assert gigabytes(tree, second.path) == [300]
    tree.leave(second, app(), False)
    assert paths(tree) == ["root", "root.a", "root.a.a1", "root.b"]
    assert gigabytes(tree, "root.a.a1") == [600]


PERCENT = "root.a.capacity=50 root.b.capacity=50 root.a.a1.capacity=100"


@pytest.mark.parametrize(
    ("case", "stated", "before", "path", "expected"),
    [
        (26, "", "", "root.a.a1.a2-auto", "no_such_queue"),
        (26, "", "", "invalid.queue", "no_such_queue"),
        (26, "", "", "invalidQueue", "no_such_queue"),
        (26, "", "", "root..x", "invalid_name"),
        (27, PERCENT, "", "root.a.a2-auto", "siblings_not_weighted"),
        (27, f"{PERCENT} legacy-queue-mode.enabled=false", "", "root.a.a2-auto", "root.a.a2-auto"),
        (28, "", "", "root.a.x.y.z", "too_deep"),
        (28, "root.a.v2.maximum-queue-depth=3", "", "root.a.x.y.z", "root.a.x.y.z"),
        (28, "v2.maximum-queue-depth=3", "", "root.a.x.y.z", "root.a.x.y.z"),
        (29, "", "root.a.a-auto.a1-auto", "root.a.a-auto.a2-auto.a3-auto", "too_deep"),
        (30, "root.e.v2.max-queues=2", "root.e.q0", "root.e.q1", "root.e.q1"),
        (30, "root.e.v2.max-queues=2", "root.e.q0 root.e.q1", "root.e.q2", "too_many_queues"),
        (30, "root.a.v2.max-queues=1", "", "root.a.q", "too_many_queues"),
        (32, "", "root.a.a", "a.a", "ambiguous_queue"),
    ],
)
def test_submission_and_mapping_share_one_creation_check(case, stated, before, path, expected):
    tree = cluster(yarn(W, stated, json_rules(custom("bo", "%specified"), custom("bo", "root.b"))))
    for earlier in before.split():
        submit(tree, earlier)
    assert landing(tree, path) == expected
    assert landing(tree, path, "bo") == (path if expected == path else "root.b")


def test_case_34_a_key_on_the_dynamic_path_beats_the_template():
    template = "root.a.*.v2.template.capacity=6w user-limit-factor=1"
    tree = cluster(yarn(W, template))
    leaf = submit(tree, "root.a.a-auto.a2")
    assert (weight(leaf), tree.owners(leaf, app())) == (6, ())
    tree.reconfigure(yarn(W, template, "root.a.a-auto.a2.capacity=4w"))
    assert weight(leaf) == 4


def test_case_35_application_limits_follow_the_weights():
    assert accepts(cluster(yarn(W)), "root.a.a1") == 5000
    tree = QueueTree(yarn(W))
    submit(tree, "root.e")
    assert [accepts(tree, path) for path in ("root.a.a1", "root.b", "root.e")] == [3333, 3333, 3332]
    assert accepts(cluster(yarn(W, "global-queue-max-application=1000")), "root.e") == 1000


def test_application_limits_of_the_cluster_and_of_a_user():
    tree = cluster(yarn(W, "maximum-applications=10 root.b.maximum-applications=8 root.b.user-limit-factor=0.5"))
    assert (accepts(tree, "root.b"), landing(tree, "root.b")) == (4, "user_max_applications")
    assert (accepts(tree, "root.b", "bo"), landing(tree, "root.b", "cy")) == (4, "queue_max_applications")
    assert (accepts(tree, "root.a.a1"), landing(tree, "root.new")) == (2, "cluster_max_applications")


def test_case_37_dynamic_queues_stop_and_drain_with_their_parent():
    tree = cluster(yarn(W))
    leaf = submit(tree, "root.a.a-auto", started=True)
    tree.reconfigure(yarn(W, "root.a.state=STOPPED"))
    assert landing(tree, leaf.path) == "queue_stopped"
    tree.reconfigure(yarn(W, "root.queues=b"))
    assert (landing(tree, leaf.path), gigabytes(tree, leaf.path, "root.b")) == ("queue_draining", [0, 1200])
    tree.leave(leaf, app(), True)
    assert paths(tree) == ["root", "root.b"]


@pytest.mark.parametrize(
    ("templates", "expected"),
    [
        ("root.a.b.v2.template.capacity=6w root.a.*.v2.template.capacity=4w root.*.*.v2.template.capacity=2w", 6),
        ("root.a.*.v2.template.capacity=4w root.*.*.v2.template.capacity=2w", 4),
        ("root.*.*.v2.template.capacity=2w", 2),
        ("root.a.b.v2.template.capacity=6w root.*.*.v2.leaf-template.capacity=2w", 2),
        ("*.v2.template.capacity=6w root.*.b.v2.template.capacity=6w root.a.v2.template.capacity=6w", 1),
    ],
)
def test_case_38_template_precedence(templates, expected):
    assert weight(submit(cluster(yarn(W, templates)), "root.a.b.c")) == expected


def test_case_39_templates_for_leaves_and_parents():
    tree = cluster(yarn(W, "root.v2.template.capacity=2w root.v2.leaf-template.capacity=10w"))
    assert (weight(submit(tree, "root.p.q").parent), weight(submit(tree, "root.leaf"))) == (2, 10)


def test_a_queue_about_to_be_created_is_judged_by_its_template():
    closed = {"root.acl_submit_applications": " ", "root.acl_administer_queue": " "}
    tree = cluster(yarn(W, closed, "root.v2.template.acl_submit_applications=bo root.v2.template.maximum-capacity=25"))
    assert landing(tree, "root.new") == "access_denied"
    assert limit(tree, submit(tree, "root.new", "bo").path) == ({"memory": 300 * GB}, None)


def test_a_bad_template_is_refused_on_loading():
    assert "template.capacity: 'lots'" in refusal(compile_yarn(W, "root.v2.template.capacity=lots"))


def test_legacy_leaves_get_the_template_in_order_while_there_is_room():
    tree = cluster(yarn(MANAGED))
    first, *_ = (submit(tree, user=user) for user in "zyx")
    assert gigabytes(tree, "root.m.z", "root.m.y", "root.m.x") == [240, 240, 0]
    tree.leave(first, app(user="z"), False)
    assert gigabytes(tree, "root.m.y", "root.m.x") == [240, 240]


@pytest.mark.parametrize(
    ("key", "fault"), [("fail-on-exceeding-parent-capacity=true", "parent_full"), ("max-queues=2", "too_many_queues")]
)
def test_a_full_managed_parent_takes_the_fallback(key, fault):
    tree = cluster(yarn(MANAGED, f"root.m.auto-create-child-queue.{key}"))
    for user in "xy":
        submit(tree, user=user)
    route = tree.route(app())
    assert (route.path, route.trace[0].outcome) == ("root.default", fault)


def test_an_absolute_template_needs_an_absolute_parent():
    template = "root.m.leaf-queue-template.capacity=[memory=4096]"
    assert "is absolute, but" in refusal(compile_yarn(MANAGED, template))
    tree = cluster(yarn(MANAGED, template, "root.m.capacity=[memory=10240] root.default.capacity=[memory=1024]"))
    assert gigabytes(tree, *(submit(tree, user=user).path for user in "xyz")) == [4, 4, 0]
