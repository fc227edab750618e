"""YARN's mapping rules. The numbered cases restate Hadoop's TestCSMappingPlacementRule and TestMappingRuleCreator."""

from dataclasses import replace

import pytest

from pipeline.queues.findings import Findings
from pipeline.queues.tree import QueueTree
from pipeline.queues.yarn.forms import read_properties
from pipeline.queues.yarn.properties import Properties
from pipeline.queues.yarn.rules import read_rules
from tests.queues.builders import app, compile_yarn, custom, json_rules, keys, landing, refusal, submit, yarn

LEAVES = """default unman user.alice user.bob user.test_dot_user groups.main_dot_grp groups.sec_dot_test_dot_grp
    secondaryTests.unique secondaryTests.user ambiguous.user.charlie ambiguous.user.dave ambiguous.user.ambi
    ambiguous.group.tester ambiguous.deep.user.charlie ambiguous.deep.user.dave ambiguous.deep.user.ambi
    ambiguous.deep.group.tester disambiguous.deep.disambiuser.emily disambiguous.deep.disambiuser.disambi"""
MANAGED = "man ambiguous.managed ambiguous.deep.managed disambiguous.deep.group.developer disambiguous.deep.dman"
GROUPS = {
    "alice": ["p_alice", "unique", "user"],
    "bob": ["p_bob", "user", "developer"],
    "charlie": ["p_charlie", "user", "tester"],
    "dave": ["user"],
    "emily": ["user", "tester", "developer"],
    "test.user": ["main.grp", "sec.test.grp"],
}


def fixture_m():
    stated = keys("root.dynamic.v2.enabled=true queue-mappings-override.enable=true")
    children = {}
    for path in [*LEAVES.split(), *MANAGED.split(), "dynamic"]:
        parent = "root"
        for name in path.split("."):
            children.setdefault(parent, {})[name] = None
            parent += f".{name}"
            stated[f"{parent}.capacity"] = "1w"
    stated |= {f"root.{path}.auto-create-child-queue.enabled": "true" for path in MANAGED.split()}
    return stated | {f"{parent}.queues": ",".join(names) for parent, names in children.items()}


M = fixture_m()


def unchecked(rules):
    """As Hadoop's tests do, this skips the check of the rules on loading."""
    config, findings = yarn(M), Findings()
    parsed = read_rules(Properties(read_properties(rules, findings), findings))
    assert not findings.errors
    return QueueTree(replace(config, rules=replace(config.rules, rules=parsed)))


def legacy(text):
    return {"queue-mappings": text}


def rejecting(who, target, **more):
    return json_rules(custom(who, target, "reject", **more))


DEEP = "root.disambiguous.deep"
FALLBACKS = json_rules(custom("alice", "non-existent", "reject"), custom("charlie", "non-existent", "placeDefault"))
BAD_DEFAULT = json_rules(
    {"matches": "emily", "policy": "setDefaultQueue", "value": "root.invalid"},
    custom("emily", "non-existent", "placeDefault"),
    custom("emily", "root.default"),
)
MANAGED_RULES = legacy("u:alice:root.ambiguous.managed.%user,u:%user:root.man.%user")
UNUSABLE = legacy("u:bob:managed.%user,u:charlie:root.unman.charlie,u:dave:non-existent.%user")
SHORT = legacy("u:alice:non-existent,u:bob:root,u:charlie:man")


@pytest.mark.parametrize(
    ("case", "rules", "user", "expected"),
    [
        (1, legacy("u:alice:root.ambiguous.user.ambi"), "alice", "root.ambiguous.user.ambi"),
        (3, legacy("u:dave:disambi"), "dave", f"{DEEP}.disambiuser.disambi"),
        (4, legacy("u:%user:disambiuser.%user"), "emily", f"{DEEP}.disambiuser.emily"),
        (4, legacy("u:%user:disambiuser.%user"), "charlie", "root.default"),
        (5, MANAGED_RULES, "alice", "root.ambiguous.managed.alice"),
        (5, MANAGED_RULES, "emily", "root.man.emily"),
        (11, rejecting("charlie", "root.man.create"), "charlie", "root.man.create"),
        (11, rejecting("emily", "root.man.create", create=False), "emily", "no_such_queue"),
        (13, rejecting("alice", "root.man.%primary_group"), "alice", "root.man.p_alice"),
        (14, rejecting("bob", f"{DEEP}.group.%secondary_group.%user"), "bob", f"{DEEP}.group.developer.bob"),
        (15, rejecting("charlie", "root.man.%secondary_group"), "charlie", "no_value"),
        (15, rejecting("dave", "root.dynamic.%secondary_group.%user"), "dave", "no_value"),
        (16, rejecting("alice", "%secondary_group"), "alice", "root.secondaryTests.unique"),
        (16, rejecting("charlie", "%secondary_group"), "charlie", "no_value"),
        (16, rejecting("bob", "%secondary_group.%user"), "bob", f"{DEEP}.group.developer.bob"),
        (17, rejecting("alice", "root.secondaryTests.%secondary_group"), "alice", "root.secondaryTests.unique"),
        (17, rejecting("bob", "root.secondaryTests.%secondary_group"), "bob", "root.secondaryTests.user"),
        (18, rejecting("*", "%user"), "test.user", "root.user.test_dot_user"),
        (18, rejecting("*", "%primary_group"), "test.user", "root.groups.main_dot_grp"),
        (18, rejecting("*", "%secondary_group"), "test.user", "root.groups.sec_dot_test_dot_grp"),
    ],
)
def test_upstream_cases(case, rules, user, expected):
    assert landing(QueueTree(yarn(M, rules)), "default", user, GROUPS[user]) == expected


@pytest.mark.parametrize(
    ("case", "rules", "users", "expected"),
    [
        (2, legacy("u:bob:ambi,u:%user:disambiuser.%user"), "bob", "root.default"),
        (6, UNUSABLE, "bob charlie dave", "root.default"),
        (7, SHORT, "alice bob charlie", "root.default"),
        (8, FALLBACKS, "alice", "no_such_queue"),
        (8, FALLBACKS, "charlie dave", "root.default"),
        (9, BAD_DEFAULT, "emily", "no_such_queue"),
    ],
)
def test_upstream_cases_whose_rules_a_load_refuses(case, rules, users, expected):
    assert "is no leaf that exists or can be created" in refusal(compile_yarn(M, rules))
    assert {landing(unchecked(rules), None, user, GROUPS[user]) for user in users.split()} == {expected}


@pytest.mark.parametrize(
    ("named", "expected"),
    [("default", "root.ambiguous.group.tester"), ("root.default", "root.default"), ("root.user.bob", "root.user.bob")],
)
def test_case_12_specified(named, expected):
    rules = json_rules({"policy": "specified"}, custom("*", "root.ambiguous.group.tester"), {"policy": "reject"})
    assert landing(QueueTree(yarn(M, rules)), named, "alice") == expected


@pytest.mark.parametrize(
    ("rules", "fault"),
    [
        (legacy("u:alice:non-existent"), "no_such_queue"),
        (legacy("u:alice:%token"), "no_such_queue"),
        (legacy("u:alice:root..x"), "empty segment"),
        (legacy("u:alice:root.unman.%user"), "parent_is_leaf"),
        (legacy("x:alice:default"), "is not of the form"),
        (legacy("u:alice"), "is not of the form"),
        ({"mapping-rule-format": "JSON"}, "is not legacy or json"),
        ({"mapping-rule-format": "json", "mapping-rule-json": "not json"}, "not valid JSON"),
        ({"mapping-rule-format": "json", "mapping-rule-json-file": __file__}, "the engine reads no file"),
        (json_rules({"type": "group", "policy": "user"}), "cannot match *"),
        (json_rules({"type": None, "policy": "user"}), "type is needed"),
        (json_rules({}), "policy is needed"),
        (json_rules({"matches": "", "policy": "user"}), "matches is needed"),
        (json_rules({"policy": "custom"}), "customPlacement is needed"),
        (json_rules({"policy": "setDefaultQueue"}), "value is needed"),
        (json_rules({"policy": "user", "fallbackResult": "next"}), "is not one of skip"),
        ({"yarn.scheduler.queue-placement-rules": "app-name,app-name"}, "twice"),
    ],
)
def test_cases_10_19_and_20_refused_rules(rules, fault):
    assert fault in refusal(compile_yarn(M, rules))


def test_case_19_empty_inline_text_is_no_rules():
    assert yarn(M, {"mapping-rule-format": "json", "mapping-rule-json": ""}).rules.rules == ()


@pytest.mark.parametrize(("parent", "named"), [(None, "superuser.testuser"), ("root", "root.superuser.testuser")])
def test_case_21_no_root_is_prepended(parent, named):
    tree = unchecked(json_rules({"policy": "primaryGroupUser", "parentQueue": parent}))
    assert tree.route(app(None, "testuser", ["superuser"])).trace[0].queue == named
    assert tree.config.rules.rules[0].create


def test_case_22_defaults():
    (rule,) = yarn(M, json_rules({"policy": "defaultQueue"})).rules.rules
    assert (rule.target, rule.create, rule.fallback) == ("%default", False, "skip")


def test_without_the_override_flag_no_rule_sees_an_app_that_names_a_queue():
    tree = QueueTree(yarn(M, json_rules({"policy": "reject"}, override=False)))
    assert [landing(tree, name) for name in ("unman", "root.default", "default", None)] == [
        *("root.unman", "root.default", "rejected_by_rule", "rejected_by_rule")
    ]


def test_app_name_mappings_come_after_user_and_group_mappings():
    names = {"yarn.scheduler.queue-placement-rules.app-name": "etl:unman, %application : root.dynamic.%application"}
    tree = QueueTree(yarn(M, names, legacy("g:ops:root.user.bob")))
    assert landing(tree, name="etl", groups=["x", "ops"]) == "root.user.bob"
    assert landing(tree, name="etl") == "root.unman"
    assert landing(tree, name="a.b") == "root.dynamic.a.b"
    assert landing(tree) == "root.default"


def test_a_set_default_lasts_for_one_submission():
    rules = json_rules(
        {"type": "group", "matches": "g", "policy": "setDefaultQueue", "value": "root.user.%user"},
        {"policy": "defaultQueue"},
    )
    tree = QueueTree(yarn(M, rules))
    assert [landing(tree, user="bob", groups=groups) for groups in (["g"], [])] == ["root.user.bob", "root.default"]


def test_only_a_whole_segment_is_a_variable():
    assert landing(QueueTree(yarn(M, rejecting("*", "root.dynamic.q_%user")))) == "root.dynamic.q_%user"


def test_a_user_without_groups_gets_no_queue_named_after_the_variable():
    assert landing(QueueTree(yarn(M, legacy("u:%user:root.dynamic.%primary_group")))) == "root.default"


def test_a_dynamic_queue_makes_a_short_name_ambiguous_while_it_lives():
    tree = QueueTree(yarn(M))
    leaf = submit(tree, "root.dynamic.unman")
    assert landing(tree, "unman") == "ambiguous_queue"
    tree.leave(leaf, app(), False)
    assert landing(tree, "unman") == "root.unman"


def test_a_partial_path_is_no_lookup_key():
    assert landing(QueueTree(yarn(M)), "groups.main_dot_grp") == "no_such_queue"


def test_a_legacy_leaf_is_entered_only_through_a_rule():
    tree = QueueTree(yarn(M, legacy("u:bo:root.man.%user")))
    assert landing(tree, "root.man.bo") == "needs_mapping_rule"
    submit(tree, user="bo")
    assert landing(tree, "root.man.bo") == "needs_mapping_rule"


@pytest.mark.parametrize(
    ("stated", "reason"),
    [
        ("root.unman.state=STOPPED", "queue_stopped"),
        ("root.unman.maximum-applications=0", "queue_max_applications"),
        ("root.acl_submit_applications=bo root.acl_administer_queue=bo", "access_denied"),
    ],
)
def test_a_queue_that_turns_the_app_away_takes_no_fallback(stated, reason):
    route = QueueTree(yarn(M, stated, json_rules(custom("*", "root.unman", "placeDefault")))).route(app())
    assert (route.reason, [step.outcome for step in route.trace]) == (reason, [reason])


def test_the_trace_says_why_each_rule_did_not_place():
    rules = json_rules(custom("bo", "unman"), custom("*", "root.user.%user"), custom("*", "%user", "placeDefault"))
    trace = QueueTree(yarn(M, rules)).route(app()).trace
    assert [(step.rule, step.queue, step.outcome, step.fallback) for step in trace] == [
        ("1: user bo -> custom", None, "no_match", None),
        ("2: user * -> custom", "root.user.ann", "creation_disabled", "skip"),
        ("3: user * -> custom", "ann", "no_such_queue", "placeDefault"),
        ("default queue", "root.default", "placed", None),
    ]


def test_a_trace_is_bounded_and_ends_with_the_rule_that_decided():
    mappings = ",".join(f"u:u{index}:unman" for index in range(500))
    trace = QueueTree(yarn(M, legacy(mappings))).route(app(user="u499")).trace
    assert (len(trace), trace[-2].rule, trace[-1].rule) == (101, "400 more rules", "500: u:u499:unman")


@pytest.mark.parametrize(
    ("rules", "doubt"),
    [
        (legacy("u:%user:unman,u:bob:default"), "rule 1: u:%user:unman decides every app before it"),
        (json_rules({"policy": "specified"}, override=False), "queue-mappings-override.enable is not true"),
        (json_rules(custom("*", "root.dynamic.%user.%user.x")), "too_deep"),
        (json_rules({"policy": "user", "parentqueue": "root.user"}), "did you mean parentQueue?"),
        ({"mapping-rule-json": "{}"}, "mapping-rule-format is legacy"),
    ],
)
def test_rules_that_can_never_place_are_warned_of(rules, doubt):
    compiled = compile_yarn(M, rules)
    assert compiled.config
    assert any(doubt in warning for warning in compiled.warnings)
