"""The members that the gang search has placed so far, and whether the latest has crowded out an earlier one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pipeline.constraints.census import Mark
from pipeline.constraints.facets import MISSING, Facet
from pipeline.placement.gang_bounds import Kind
from pipeline.placement.gang_company import Company
from pipeline.state.records import Allocation, Node
from pipeline.state.world import World

Domain = tuple[Mark, Facet, int]


class Seat(NamedTuple):
    kind: Kind
    member: Allocation
    node: Node


class Seating:
    def __init__(self, world: World, company: Company, future: bool) -> None:
        self._world, self._company, self._future = world, company, future
        self.seats: list[Seat] = []
        self.used = np.zeros(world.nodes.facets.size, np.int64)
        """How many members each row has."""
        self._witnesses: dict[Domain, Seat] = {}
        """The first member in a domain to shun a mark stands witness there for all who do."""

    def positions(self) -> list[tuple[Allocation, Node]]:
        return [(member, node) for _, member, node in self.seats]

    def push(self, seat: Seat) -> None:
        self.seats.append(seat)
        self._count(seat, 1)
        for domain in self._shunned_by(seat):
            self._witnesses.setdefault(domain, seat)

    def pop(self) -> None:
        seat = self.seats.pop()
        self._count(seat, -1)
        for domain in self._shunned_by(seat):
            if self._witnesses.get(domain) is seat:
                del self._witnesses[domain]

    def others_hold(self, thorough: bool) -> bool:
        """Whether the earlier members' rules can still be met. Unless `thorough`, only the witnesses are asked."""
        for kind, member, node in self.seats[:-1] if thorough else self._witnesses_of(self.seats[-1]):
            if kind.watches:
                with self._world.ledger.trying([(member, node)], -1, self._future):
                    if not kind.fit.holds(node.row):
                        kind.dead_ends += 1
                        return False
        return True

    def _count(self, seat: Seat, sign: int) -> None:
        kind, member, node = seat
        self._world.ledger.charge(member, node, sign, self._future)
        for mark in kind.marks:
            self._company.to_come[mark] -= sign
        self.used[node.row] += sign
        kind.placed += sign

    def _shunned_by(self, seat: Seat) -> Iterator[Domain]:
        for watch in seat.kind.watches:
            if watch.wants_fewer and watch.mark in self._company.shunned:
                domain = self._domain(watch.mark, watch.topology, seat.node)
                if domain[2] != MISSING:
                    yield domain

    def _witnesses_of(self, seat: Seat) -> Iterator[Seat]:
        for mark in seat.kind.marks:
            for topology in self._company.shunned.get(mark, ()):
                witness = self._witnesses.get(self._domain(mark, topology, seat.node))
                if witness is not None and witness.kind is not seat.kind:
                    yield witness

    def _domain(self, mark: Mark, topology: Facet, node: Node) -> Domain:
        return mark, topology, int(self._world.nodes.facets.column(topology).ids[node.row])
