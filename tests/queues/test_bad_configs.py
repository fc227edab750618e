"""Configs beyond the limits are refused with the limit's name, and nothing makes compiling raise."""

from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.queues.compiler import compile_config
from tests.queues.builders import compile_yarn, compile_yunikorn, keys, queue, queues_yaml, refusal

ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
STAIRS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
INCLUDE = '<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more.xml"/></configuration>'


def pattern_rules(pattern, count=1):
    return queues_yaml(rules=[{"name": "user", "filter": {"users": [pattern]}}] * count)


def nested_queues(depth):
    return reduce(lambda below, _: queue("q", below), range(depth - 1), queue("q"))


def nested_keys(depth):
    return {"root" + ".q" * level + ".queues": "q" for level in range(depth)} | {"legacy-queue-mode.enabled": False}


CASES = {
    "entity": ("yarn", '<!DOCTYPE c [<!ENTITY a "aa">]><configuration>&a;</configuration>', "never read"),
    "external entity": ("yarn", '<!DOCTYPE c [<!ENTITY a SYSTEM "more.xml">]><configuration/>', "never read"),
    "external DTD": ("yarn", '<!DOCTYPE c SYSTEM "c.dtd"><configuration/>', "never read"),
    "include": ("yarn", INCLUDE, "never read"),
    "deep XML": ("yarn", "<configuration>" + "<a>" * 100_000, "limit of 100"),
    "deep JSON": ("yarn", '{"a":' * 100_000, "limit of 100"),
    "deep rules": ("yarn", {"mapping-rule-format": "json", "mapping-rule-json": "[" * 100_000}, "limit of 100"),
    "variables": ("yarn", {"root.queues": "${x}" * 20, "x": "y" * 2**20}, "limit of 32 MiB"),
    "many YARN queues": ("yarn", {"root.queues": ",".join(map(str, range(50_001)))}, "limit of 50,000"),
    "deep YARN queues": ("yarn", nested_keys(33), "limit of 32"),
    "huge number": ("yarn", keys("root.queues=a root.a.capacity=1e999999999"), "is not a capacity"),
    "aliases": ("yunikorn", ALIASES, "limit of 16 MiB"),
    "deep aliases": ("yunikorn", STAIRS, "limit of 100"),
    "alias loop": ("yunikorn", "partitions: &a [*a]", "no complete anchor"),
    "tag": ("yunikorn", "partitions: !include more.yaml", "nothing is included"),
    "python tag": ("yunikorn", "partitions: !!python/name:len", "is not supported"),
    "deep YAML": ("yunikorn", "[" * 100_000, "limit of 100"),
    "deep object": ("yunikorn", reduce(lambda inner, _: {"a": inner}, range(5000), {}), "limit of 100"),
    "large": ("yunikorn", "#" * (4 * 2**20 + 1), "limit of 4 MiB"),
    "many queues": ("yunikorn", queues_yaml(*[queue("q")] * 50_001), "limit of 50,000"),
    "deep queues": ("yunikorn", queues_yaml(nested_queues(33)), "limit of 32"),
    "large pattern": ("yunikorn", pattern_rules(r"(\pL{1000})" * 9), "not a valid pattern"),
    "many patterns": ("yunikorn", pattern_rules("a{1000}", 200), "instructions in all"),
    "not Unicode": ("yunikorn", "\ud800", "Unicode"),
    "control character": ("yunikorn", "a: \0", "not valid YAML"),
}


@pytest.mark.parametrize("name", CASES)
def test_refused_by_name(name):
    format, content, fault = CASES[name]
    assert fault in refusal(compile_config(format, content))


def test_the_deepest_tree_is_accepted():
    assert compile_yunikorn(nested_queues(32)).errors == compile_yarn(nested_keys(32)).errors == []


def test_what_is_said_about_a_config_is_bounded():
    compiled = compile_yarn({f"root.{index}{chr(27) * 100}.capacity": "1" for index in range(3000)})
    said = [*compiled.errors, *compiled.warnings, *compiled.ignored]
    assert len("".join(said).encode()) < 400_000
    assert all(line.isprintable() for line in said)
    assert compiled.ignored[-1].endswith("more")


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text("aw1-.,[]=*% ${}", max_size=8)
YUNIKORN_WORDS = """name queues resources max guaranteed vcore limits users groups maxapplications properties parent
    childtemplate placementrules filter value submitacl nodesortpolicy resourceweights kind data preemption.delay"""
YARN_WORDS = """queues capacity maximum-capacity state accessible-node-labels v2.enabled v2.template.capacity
    user-limit-factor accessible-node-labels.x.capacity leaf-queue-template.capacity auto-create-child-queue.enabled"""
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(YUNIKORN_WORDS.split()), inner, max_size=3)
    ),
    max_leaves=6,
)
SECTIONS = st.dictionaries(st.sampled_from(YUNIKORN_WORDS.split()), VALUES, max_size=2)
YARN_KEYS = st.builds(
    "{}.{}".format, st.sampled_from(["root", "root.a", "root.*"]), st.sampled_from(YARN_WORDS.split())
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(SECTIONS, SECTIONS, st.dictionaries(YARN_KEYS, SCALARS, max_size=4), st.text("<>{}[]:=-&*!a \n", max_size=12))
def test_any_content_gets_a_verdict(in_queue, in_partition, stated, text):
    document = {"partitions": [{"queues": [{"name": "a", **in_queue}], **in_partition}]}
    for format in ("yarn", "yunikorn"):
        for content in (document, keys("root.queues=a root.a.capacity=100", stated), text):
            compiled = compile_config(format, content)
            assert (compiled.config is None) == bool(compiled.errors)
