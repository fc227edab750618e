"""YARN's grammar, with the cases of Hadoop's parser tests and the inputs that it misreads."""

import random
import re

import pytest

from schemas.constraints import UNBOUNDED, Attribute, Cardinality, ConstraintError, parse_expression, parse_spec
from tests.placement.builders import cluster_of, request, yunikorn


def shown(expression):
    if isinstance(expression, Attribute):
        return f"{expression.key} {'is' if expression.equal else 'is not'} {'|'.join(expression.values)}"
    if isinstance(expression, Cardinality):
        tags = " ".join("/".join(filter(None, target)).removeprefix("self/") for target in expression.targets)
        most = "" if expression.maximum == UNBOUNDED else expression.maximum
        return f"{expression.scope}[{expression.minimum},{most}] {tags}"
    return f"{'AND' if expression.needs_all else 'OR'}({', '.join(map(shown, expression.children))})"


HBASE = "zk: node[0,0] zk; hbase: rack[1,] zk; spark: node[1,3] hbase"
SPECS = {
    "foo(3)": "",
    "foo(3),notin,node,foo:bar(2),in,node,foo": "foo: node[0,0] foo; bar: node[1,] foo",
    "x(1),NOTIN, NODE, foo, bar, exp": "x: node[0,0] foo bar exp",
    "x(1),cardinality,RACK,foo,bar,moo,0,1": "x: rack[0,1] foo bar moo",
    "foo(1000),and(notin,node,bar:or(in,node,foo:in,node,moo)):bar(200),notin,node,foo": (
        "foo: AND(node[0,0] bar, OR(node[1,] foo, node[1,] moo)); bar: node[0,0] foo"
    ),
    "foo(2),notin,node,not-self/bar,all/moo": "foo: node[0,0] not-self/bar all/moo",
    "xyz(1),rm.yarn.io/foo!=abc:zxy(1),rm.yarn.io/bar=true": (
        "xyz: rm.yarn.io/foo is not abc; zxy: rm.yarn.io/bar is true"
    ),
    "java=1.7,1.8": ": java is 1.7|1.8",
    "zk(3),NOTIN,NODE,zk:hbase(5),IN,RACK,zk:spark(7),CARDINALITY,NODE,hbase,1,3": HBASE,
    ":a(0),in,node,B::a(-1),in,rack,b:c(+2):": "a: node[1,] B; a: rack[1,] b",
    "java==8": ": java is 8",
    "java=8,11": ": java is 8|11",
    "x(1),cardinality,node,7,8,0,1": "x: node[0,1] 7 8",
    # YARN refuses or misreads the rest.
    "X=1, notin,node, A, B": "X: node[0,0] A B",
    "zk=3,NOTIN,NODE,zk:hbase=5,IN,RACK,zk:spark=7,CARDINALITY,NODE,hbase,1,3": HBASE,
    "zk=3:hb=1,or(java=8:in,node,zk):web(2),java!=8": "hb: OR(java is 8, node[1,] zk); web: java is not 8",
    "zk=3,java=8": "zk: java is 8",
    "foo(2),notin,node,app-tag/prod/moo,app-id/app_1/moo": "foo: node[0,0] app-tag/prod/moo app-id/app_1/moo",
    "foo(3),And(in,node,a:in,node,ALL/b)": "foo: AND(node[1,] a, node[1,] all/b)",
    " foo ( 3 ) , and ( java = 8 :\n\tin , node , all / a ) ": "foo: AND(java is 8, node[1,] all/a)",
}

# The caret marks the position that the error must give.
BAD_SPECS = {
    "foo(3^": "expected ')'",
    "foo^),bar": "a count after the source tag",
    "foobar^": "a count after the source tag",
    "^),java=1.7,1.8": "expected a source tag",
    "foo(^x)": "whole number",
    "foo(^2147483648)": "whole number",
    "foo(3),cardinality,^NOWHERE,foo,0,1": "node or rack",
    "foo(3),cardinality,node,^0,1": "needs a tag",
    "foo(2),notin,node,^bar/moo": "unknown namespace 'bar'",
    "rm.yarn.io/foo=true^:xyz(1),notin,node,xyz": "must stand alone",
    "x(1),rm.yarn.io/foo=true,rm.yarn.io/bar^=true": "expected the end",
    "foo(3),^": "found the end",
    "foo(3),in^": "expected ','",
    "foo(3),and(^)": "expected in, notin",
    "zk=3,^notinn,node,zk": "expected in, notin",
    "a(1),in,node,b^;c(1)": "the separator is ':'",
    "and(^java=8:python!=2)": "the count must be",
}
BAD_EXPRESSIONS = {
    "in,node^": "expected ','",
    "in,node,^,a": "expected a tag",
    "in,node, ^,a": "expected a tag",
    "cardinality,node,a,^3,1": "min 3 is above max 1",
    "cardinality,node,a,^-1,1": "whole number",
    "cardinality,node,a,0,^many": "whole number",
    "notin,node,a,^1,2": "takes no min and max",
    "^android(in,node,a)": "expected in, notin",
    "and(in,node,a)^b": "expected the end",
    "and(in,node,a^": "expected ')'",
    "a=b^=c": "expected the end",
    "java=^": "expected an attribute value",
    "java^>=8": "only with = or !=",
    "in,node,^app-id/tag": "app-id/<name>/<tag>",
    "in,node,^all/x/tag": "unknown namespace",
    "in,node,^all/": "a tag is missing",
    "in,node,a,^notin,node,b": "joined as and(a:b)",
    "zk=3,^notin,node,zk": "belongs in a spec",
    "in,node,a^:in,node,b": "expected the end",
}


@pytest.mark.parametrize(("text", "meaning"), SPECS.items())
def test_a_spec_is_read(text, meaning):
    assert "; ".join(f"{tag}: {shown(expression)}" for tag, expression in parse_spec(text)) == meaning
    assert cluster_of().send({"type": "app.submitted", "app": "A", "constraints": text})[0]["outcome"] == "accepted"


@pytest.mark.parametrize(
    ("field", "marked", "problem"),
    [("constraints", *case) for case in BAD_SPECS.items()]
    + [("constraint", *case) for case in BAD_EXPRESSIONS.items()],
)
def test_a_mistake_is_a_dead_letter_with_its_position(field, marked, problem):
    (letter,) = cluster_of().send(request("r", **{field: marked.replace("^", "")}))
    assert letter["type"] == "dead_letter" and field in letter["message"] and problem in letter["message"]
    assert re.findall(r"at position (\d+)", letter["message"]) == [str(marked.index("^") + 1)]


def test_a_mistake_in_the_global_spec_refuses_the_config():
    (refusal,) = cluster_of().send(yunikorn(constraints="zk(1),in,host,zk"))
    assert refusal["outcome"] == "refused" and "position 10" in refusal["errors"][0]


@pytest.mark.parametrize(
    ("largest", "too_large", "limit"),
    [
        ("or(" * 31 + "a=b" + ")" * 31, "or(" * 32 + "a=b" + ")" * 32, "depth 32"),
        ("a=" + "b" * (2**16 - 2), "a=" + "é" * 2**15, "64 KiB"),
    ],
    ids=["depth", "length"],
)
def test_the_limits_are_named(largest, too_large, limit):
    cluster = cluster_of(request("r", constraint=largest))
    assert limit in cluster.send(request("s", constraint=too_large))[0]["message"]


def test_mangled_text_is_read_or_refused_with_a_position_inside_it():
    rng, outcomes = random.Random(1), set()
    pieces = [re.findall(r"\w+|.", text.replace("^", "")) for text in (*SPECS, *BAD_EXPRESSIONS)]
    for _ in range(5000):
        tokens, at = list(rng.choice(pieces)), rng.randrange(12)
        tokens[at : at + rng.randrange(3)] = rng.sample(rng.choice(pieces), rng.randrange(3))
        for parse in (parse_spec, parse_expression):
            try:
                outcomes.add((parse, bool(parse("".join(tokens)))))
            except ConstraintError as error:
                assert 1 <= int(str(error).rsplit(" ", 1)[1]) <= len("".join(tokens)) + 1
    assert outcomes >= {(parse_spec, True), (parse_expression, True)}
