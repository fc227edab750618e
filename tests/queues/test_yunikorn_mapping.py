"""YuniKorn's placement rules. The numbered cases restate the tests of its placement package."""

import pytest

from pipeline.queues.compiler import compile_config, default_config
from pipeline.queues.tree import QueueTree
from tests.queues.builders import accepted, app, compile_yunikorn, landing, queue, refusal, submit, yunikorn

PROVIDED = {"name": "provided", "create": True}
NAMESPACE = {"name": "tag", "value": "namespace", "create": True}
USER = {"name": "user", "create": True}


def fixed(value, **more):
    return {"name": "fixed", "value": value, **more}


def case_26(*children):
    return yunikorn(
        queue("testparent", *children, submitacl="*", parent=True),
        queue("fixed", parent=True, submitacl="other-user "),
        root={},
        rules=[{"name": "user", "parent": fixed("testparent")}, PROVIDED, NAMESPACE],
    )


@pytest.mark.parametrize(
    ("user", "named", "namespace", "expected"),
    [
        ("testchild", None, None, "root.testparent.testchild"),
        ("other-user", None, None, "no_such_queue"),
        ("other-user", "root.fixed.leaf", None, "root.fixed.leaf"),
        ("unknown-user", "root.fixed.other", None, "access_denied"),
        ("other-user", None, "root.fixed.leaf", "root.fixed.leaf"),
        ("unknown-user", None, "root.fixed.leaf", "access_denied"),
        ("other-user", "root.fixed", None, "not_a_leaf"),
    ],
)
def test_cases_26_and_27a(user, named, namespace, expected):
    assert landing(QueueTree(case_26(queue("testchild"))), named, user, namespace=namespace) == expected


def test_case_27b_a_draining_queue_takes_no_app():
    tree = QueueTree(case_26(queue("testchild")))
    submit(tree, user="testchild", started=True)
    tree.reconfigure(case_26())
    assert landing(tree, "root.testparent.testchild", "other-user") == "queue_draining"


@pytest.mark.parametrize("has_default", [False, True])
@pytest.mark.parametrize(
    ("user", "named", "namespace", "expected"),
    [
        ("any-user", "root.provided", None, "root.provided"),
        ("any-user", "provided", None, "root.provided"),
        ("any-user", "unknown", None, None),
        ("any-user", "root.parent", None, None),
        ("deny-user", "root.acldeny", None, None),
        ("any-user", "unknown", "namespace", "root.namespace"),
        ("deny-user", "unknown", "namespace", None),
    ],
)
def test_cases_28_to_30_root_default_is_the_only_last_resort(has_default, user, named, namespace, expected):
    leaves = [queue("provided", submitacl="*"), queue("acldeny", submitacl=" "), queue("parent", parent=True)]
    leaves += [queue("default", submitacl="*")] * has_default
    config = yunikorn(*leaves, root={"submitacl": "any-user"}, rules=[{"name": "provided"}, NAMESPACE])
    path = QueueTree(config).route(app(named, user, namespace=namespace)).path
    assert path == (expected or ("root.default" if has_default else None))


@pytest.mark.parametrize(
    ("rule", "submission", "expected"),
    [
        (USER, app(user="test.user@gmail.com"), "root.test_dot_user@gmail_dot_com"),
        (USER, app(user="invalid!us>er"), "invalid_name"),
        (USER, app(user="\u212a"), "invalid_name"),
        (USER, app(user="root.leaf"), "root.root_dot_leaf"),
        ({**USER, "filter": {"type": "deny"}}, app(), "filtered_out"),
        (NAMESPACE, app(namespace="test!queue"), "invalid_name"),
        (NAMESPACE, app(), "no_value"),
        ({**NAMESPACE, "name": "TAG", "value": "NameSpace"}, app(namespace="ML"), "root.ml"),
        ({**USER, "parent": fixed("new")}, app(), "parent_no_such_queue"),
        ({**USER, "parent": fixed("new.deep", create=True)}, app(), "root.new.deep.ann"),
        ({**USER, "parent": {"name": "provided"}}, app("leaf"), "parent_is_leaf"),
        ({**USER, "parent": NAMESPACE}, app(), "parent_no_value"),
        ({**USER, "parent": fixed("root")}, app(), "root.root.ann"),
        ({**PROVIDED, "parent": USER}, app("a.b"), "root.ann.a_dot_b"),
        ({**PROVIDED, "parent": USER}, app("root.A.b"), "root.a.b"),
        (PROVIDED, app("root" + ".x" * 33), "too_deep"),
    ],
)
def test_case_31_a_rule_that_cannot_place_passes_to_the_next(rule, submission, expected):
    route = QueueTree(yunikorn(queue("leaf"), rules=[rule, fixed("leaf")])).route(submission)
    if expected.startswith("root."):
        assert route.path == expected
    else:
        assert (route.path, route.trace[0].outcome) == ("root.leaf", expected)


@pytest.mark.parametrize(
    ("chosen", "groups", "runs"),
    [
        ({"users": ["ann"]}, [], True),
        ({"users": ["an"]}, [], False),
        ({"users": ["n+"]}, [], True),
        ({"users": ["^n"]}, [], False),
        ({"users": ["a.*", "bo"]}, [], False),
        ({"users": ["bo"], "groups": ["x", "ops"]}, ["dev", "ops"], True),
        ({"groups": ["ann"]}, [], True),
        ({"groups": ["ann"]}, ["dev"], False),
        ({"type": "deny", "groups": ["^d"]}, ["dev"], False),
        ({"type": "deny", "users": ["bo"]}, [], True),
        ({"type": "Deny", "users": ["bo"]}, [], False),
    ],
)
def test_filters(chosen, groups, runs):
    tree = QueueTree(yunikorn(rules=[{**USER, "filter": chosen}]))
    assert landing(tree, groups=groups) == ("root.ann" if runs else "no_rule_matched")


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    tree = QueueTree(yunikorn(rules=[{**USER, "filter": {"users": ["^(a+)+$"]}}]))
    assert landing(tree, user="a" * 1000 + "!") == "no_rule_matched"


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ({"name": "group"}, "is not one of provided"),
        ({"name": "tag"}, "needs a value"),
        (fixed("a!b", create=True), "not a valid queue path"),
        (fixed("root.leaf", parent=USER), "cannot have a parent"),
        (fixed("gone"), "root.gone does not exist"),
        (fixed("leaf.x", create=True), "runs through the leaf"),
        (fixed("top"), "is a parent"),
        ({**USER, "parent": fixed("leaf")}, "is a leaf"),
        ({**USER, "filter": {"type": "maybe"}}, "is not allow or deny"),
        ({**USER, "filter": {"users": ["a b"]}}, "neither a valid name nor a pattern"),
        ({**USER, "filter": {"users": ["(a"]}}, "not a valid pattern"),
    ],
)
def test_refused_rules(rule, fault):
    assert fault in refusal(compile_yunikorn(queue("leaf"), queue("top", parent=True), rules=[rule]))


@pytest.mark.parametrize(
    "rule", [{"name": "tag", "value": "team"}, {**USER, "parent": fixed("new")}, {**USER, "filter": {"type": "deny"}}]
)
def test_a_rule_that_can_never_place_is_warned_of(rule):
    assert "can never place" in compile_yunikorn(rules=[rule]).warnings[0]


def test_before_any_config():
    tree = QueueTree(default_config())
    assert [landing(tree, "x", namespace="ml"), landing(tree, namespace="ml"), landing(tree)] == [
        *("root.x", "root.ml", "root.default")
    ]


@pytest.mark.parametrize("content", ["", "# nothing\n", "---\n", {}])
def test_an_empty_file_is_yunikorns_default(content):
    tree = QueueTree(accepted(compile_config("yunikorn", content)))
    assert [landing(tree, "x", namespace="ml"), landing(tree, "x")] == ["root.ml", "no_rule_matched"]
