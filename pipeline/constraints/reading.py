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
        books = self._books(mark)
        if not books:
            return 0
        if self.row is not None:
            rows = [self.row] if topology == NODE else self.facets.column(topology).domain(self.row)
            return sum(sum(map(counts.get, rows, repeat(0))) for counts in books)
        per_node = self.per_node(mark)
        if topology == NODE:
            return per_node
        ids = self.facets.column(topology).ids
        per_domain = np.bincount(ids, per_node).astype(np.int64)
        per_domain[MISSING] = 0
        return per_domain[ids]

    def per_node(self, mark: Mark) -> NDArray[np.int64]:
        per_node = np.zeros(self.facets.size, np.int64)
        for counts in self._books(mark):
            per_node[np.fromiter(counts, np.intp, len(counts))] += np.fromiter(counts.values(), np.int64, len(counts))
        return per_node

    def total(self, mark: Mark) -> int:
        return sum(sum(counts.values()) for counts in self._books(mark))

    def more(self, mark: Mark) -> int:
        return self.slack.more.get(mark, 0)

    def fewer(self, mark: Mark) -> int:
        return self.slack.fewer.get(mark, 0)

    def _books(self, mark: Mark) -> tuple[dict[int, int], ...]:
        tally = self.census.tallies.get(mark)
        if tally is None:
            return ()
        return (tally.now, tally.ahead) if self.future and tally.ahead else (tally.now,)


class Rule(Protocol):
    def holds(self, reading: Reading) -> PerNode: ...

    def watches(self, census: Census) -> Iterable[Watch]: ...
