"""How a rule reads the counts. The same rule judges one node (ints and bools) or all of them (arrays)."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pipeline.constraints.census import Census, Mark
from pipeline.constraints.facets import MISSING, NODE, Facet, Facets

PerNode = Any
"""A scalar for one node, or an array for all."""
_ROWS_SUMMED_ONE_BY_ONE = 200


class Slack(NamedTuple):
    """How far counts may yet move. A rule read with slack fails only if no such move could satisfy it."""

    more: Mapping[Mark, int]
    fewer: Mapping[Mark, int]


NO_SLACK = Slack(MappingProxyType({}), MappingProxyType({}))


class Watch(NamedTuple):
    """Something that a rule depends on, and which change of it can make the rule hold."""

    mark: Mark | None
    """None if only the facet itself is read."""
    topology: Facet
    wants_more: bool = False
    wants_fewer: bool = False
    anywhere: bool = False
    """Carriers outside the node's domain matter too."""
    ceiling: int | None = None
    """A count that the domain must not exceed, whatever else holds."""
    company: bool = False
    """It asks for carriers in the node's own domain."""


class Reading:
    __slots__ = ("census", "facets", "future", "row", "slack")

    def __init__(self, census: Census, facets: Facets, future: bool, row: int | None, slack: Slack = NO_SLACK) -> None:
        self.census, self.facets, self.future, self.row, self.slack = census, facets, future, row, slack

    def here(self, values: NDArray[Any]) -> PerNode:
        return values if self.row is None else values[self.row]

    def has(self, facet: Facet) -> PerNode:
        return self.here(self.facets.column(facet).ids) != MISSING

    def count(self, mark: Mark, topology: Facet) -> PerNode:
        """The carriers of the mark in the node's domain; 0 for a node that is in none."""
        tally = self.census.tallies.get(mark)
        if tally is None or not (tally.now or tally.ahead):
            return 0
        if self.row is not None:
            rows = [self.row] if topology == NODE else self.facets.column(topology).domain(self.row)
            if len(rows) <= _ROWS_SUMMED_ONE_BY_ONE:
                count = sum(map(tally.now.get, rows, repeat(0)))
                return count + sum(map(tally.ahead.get, rows, repeat(0))) if self.future else count
            ids = self.facets.column(topology).ids
            return int(self.per_node(mark) @ (ids == ids[self.row]))
        per_node = self.per_node(mark)
        if topology == NODE:
            return per_node
        ids = self.facets.column(topology).ids
        per_domain = np.bincount(ids, per_node).astype(np.int64)
        per_domain[MISSING] = 0
        return per_domain[ids]

    def per_node(self, mark: Mark) -> NDArray[np.int64]:
        """The array must not be changed or kept."""
        tally = self.census.tallies.get(mark)
        return tally.per_node(self.facets.size, self.future) if tally else np.zeros(self.facets.size, np.int64)

    def total(self, mark: Mark) -> int:
        tally = self.census.tallies.get(mark)
        return tally.total + (sum(tally.ahead.values()) if self.future else 0) if tally else 0

    def more(self, mark: Mark) -> int:
        return self.slack.more.get(mark, 0)

    def fewer(self, mark: Mark) -> int:
        return self.slack.fewer.get(mark, 0)


class Rule(Protocol):
    def holds(self, reading: Reading) -> PerNode: ...

    def watches(self, census: Census) -> Iterable[Watch]: ...
