"""YARN's constraints as rules.

Each tag of a constraint is its own rule, so every count must lie within the bounds: the smallest meets min and the
largest meets max (YARN-8195). The request never counts itself.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pipeline.constraints.census import Census, Mark, app_tag_mark, tag_mark
from pipeline.constraints.facets import NODE, PARTITION, RACK, Facet
from pipeline.constraints.reading import PerNode, Reading, Rule, Watch
from schemas.constraints import (
    EVERY_TAG,
    UNBOUNDED,
    Attribute,
    Cardinality,
    Expression,
    Group,
    Target,
    parse_expression,
    parse_spec,
)

_DEFAULT_PREFIX = "rm.yarn.io/"
_PARTITION_KEY = "yarn_node_partition/"


def attribute_key(key: str) -> str:
    return key.removeprefix(_DEFAULT_PREFIX)


@dataclass(frozen=True, slots=True)
class CountRule:
    mark: Mark
    topology: Facet
    minimum: int = 0
    maximum: int = 0
    excepting: Mark | None = None
    """Carriers of this are not counted: the request's own app, for `not-self`."""
    waivable: bool = False
    """The first allocation of the tag need not meet min (YARN-7682)."""

    def holds(self, reading: Reading) -> PerNode:
        count = reading.count(self.mark, self.topology)
        if self.excepting is not None:
            count = count - reading.count(self.excepting, self.topology)
        within = count - reading.fewer(self.mark) <= self.maximum
        if self.minimum and not (self.waivable and self._is_first(reading)):
            return within & (count + reading.more(self.mark) >= self.minimum)
        return within

    def _is_first(self, reading: Reading) -> bool:
        excepted = reading.total(self.excepting) if self.excepting is not None else 0
        return reading.total(self.mark) - excepted <= reading.fewer(self.mark)

    def watches(self, census: Census) -> Iterable[Watch]:
        capped, floored = self.maximum < UNBOUNDED, self.minimum > 0
        waivable = self.waivable and floored
        ceiling = self.maximum if capped and self.excepting is None else None
        yield Watch(self.mark, self.topology, floored, capped or waivable, waivable, ceiling, floored)
        if self.excepting is not None:
            yield Watch(self.excepting, self.topology)


@dataclass(frozen=True, slots=True)
class AttributeRule:
    facet: Facet
    equal: bool
    values: tuple[str, ...]

    def holds(self, reading: Reading) -> PerNode:
        if not reading.facets.knows(self.facet):
            return not self.equal
        listed = reading.facets.results.get(self)
        if listed is None:
            listed = reading.facets.column(self.facet).among(self.values)
            reading.facets.remember(self, listed)
        return reading.here(listed) == self.equal

    def watches(self, census: Census) -> Iterable[Watch]:
        return (Watch(None, self.facet),)


@dataclass(frozen=True, slots=True)
class EitherRule:
    choices: tuple[tuple[Rule, ...], ...]

    def holds(self, reading: Reading) -> PerNode:
        result: PerNode = False
        for rules in self.choices:
            result = result | all_hold(rules, reading)
            if result is True:
                break
        return result

    def watches(self, census: Census) -> Iterable[Watch]:
        return (watch._replace(ceiling=None) for rules in self.choices for watch in watches_of(rules, census))


def all_hold(rules: Iterable[Rule], reading: Reading) -> PerNode:
    result: PerNode = True
    for rule in rules:
        result = result & rule.holds(reading)
        if result is False:
            break
    return result


def watches_of(rules: Iterable[Rule], census: Census) -> list[Watch]:
    return [watch for rule in rules for watch in rule.watches(census)]


class Asker(NamedTuple):
    app: str
    app_tags: tuple[str, ...]
    tags: tuple[str, ...]
    first_allocation: str


@lru_cache(maxsize=4096)
def tag_rules(asker: Asker, own: str | None, *specs: str | None) -> tuple[Rule, ...]:
    """The request's own constraint, and what the specs attach to any of its tags."""
    expressions = [parse_expression(own)] if own else []
    for spec in filter(None, specs):
        expressions += [expression for tag, expression in parse_spec(spec) if tag == EVERY_TAG or tag in asker.tags]
    return _rules(asker, Group(True, tuple(expressions)))


def _rules(asker: Asker, expression: Expression) -> tuple[Rule, ...]:
    if isinstance(expression, Attribute):
        facet = PARTITION if expression.key == _PARTITION_KEY else attribute_key(expression.key)
        return (AttributeRule(facet, expression.equal, expression.values),)
    if isinstance(expression, Cardinality):
        return tuple(_count_rule(asker, expression, target) for target in expression.targets)
    children = tuple(_rules(asker, child) for child in expression.children)
    if expression.needs_all:
        return tuple(dict.fromkeys(rule for rules in children for rule in rules))
    return (EitherRule(tuple(dict.fromkeys(children))),)


def _count_rule(asker: Asker, bounds: Cardinality, target: Target) -> CountRule:
    namespace, qualifier, tag = target
    excepting = tag_mark(asker.app, tag) if namespace == "not-self" else None
    if namespace == "app-tag":
        mark, inside = app_tag_mark(qualifier, tag), qualifier in asker.app_tags
    else:
        app = {"self": asker.app, "app-id": qualifier}.get(namespace)
        mark, inside = tag_mark(app, tag), excepting is None and app in (None, asker.app)
    mode = asker.first_allocation
    waivable = mode == "always" or (mode == "self" and inside and tag in asker.tags)
    return CountRule(
        mark, NODE if bounds.scope == "node" else RACK, bounds.minimum, bounds.maximum, excepting, waivable
    )
