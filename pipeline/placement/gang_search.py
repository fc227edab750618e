"""Finds nodes for all the members of a gang at once, or shows that there are none.

It is a depth-first search whose first descent is ordinary placement. Rules are read with slack for the members still
to come, so mutual affinity can start, and are checked strictly at the end. While a member lacks company, only ways of
giving it some are tried. A node that fails for one member is ruled out for its equals, and so are the node's twins.
A large search that gets stuck starts once more, keeping the members close together.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.constraints.census import Mark
from pipeline.constraints.facets import MISSING, NODE, Facet, Mask
from pipeline.constraints.reading import NO_SLACK, Reading, Slack, Watch
from pipeline.placement.fit import first_broken
from pipeline.placement.gang_bounds import Kind, capacities, capacity, kinds_of, twins
from pipeline.placement.gang_company import Company
from pipeline.state.records import Allocation, Node
from pipeline.state.world import World

EXACT_NODES = EXACT_MEMBERS = 6
_BACKTRACKS, _BACKTRACKS_WHEN_CLOSE = 300, 1200

Domain = tuple[Mark, Facet, int]


class Seat(NamedTuple):
    kind: Kind
    member: Allocation
    node: Node


class Lonely(NamedTuple):
    """A stack of the members that were placed in the hope of company."""

    seat: Seat
    below: "Lonely | None"


class GangSearch:
    def __init__(self, world: World, members: list[Allocation], future: bool, may_borrow: bool = True) -> None:
        self.world, self.future, self.may_borrow = world, future, may_borrow
        self.kinds = kinds_of(world, members, future)
        self.cut_short = False
        self._exact = len(world.nodes.by_name) <= EXACT_NODES and len(members) <= EXACT_MEMBERS
        self._company = Company(self.kinds)
        self._placed: list[tuple[Allocation, Node]] = []
        self._used = np.zeros(world.nodes.facets.size, np.int64)
        self._witnesses: dict[Domain, Seat] = {}
        self._twins: NDArray[np.intp] | None = None
        self._turns: list[tuple[Kind, int]] = []
        self._limited = self._close = False
        self._backtracks_left = 0
        for kind in self.kinds:
            kind.fit.slack = Slack(self._company.to_come, {})

    def run(self, limited: bool) -> list[tuple[Allocation, Node]]:
        """Empty if it found no assignment; `cut_short` then says whether there might be one."""
        self._limited = limited
        for kind in self.kinds:
            kind.allowed = kind.fit.eligible.own
        placed = self._search()
        if placed or not self.may_borrow or not any(kind.fit.eligible.borrowable for kind in self.kinds):
            return placed
        for kind in self.kinds:
            kind.allowed = kind.fit.eligible.usable
        return self._search()

    def _search(self) -> list[tuple[Allocation, Node]]:
        self.cut_short = False
        room = capacities(self.kinds)
        if room is None:
            return []
        self._turns = self._company.turns(room)
        placed = self._descend(False, _BACKTRACKS)
        return self._descend(True, _BACKTRACKS_WHEN_CLOSE) if self.cut_short else placed

    def _descend(self, close: bool, backtracks: int) -> list[tuple[Allocation, Node]]:
        self.cut_short, self._close, self._backtracks_left = False, close, backtracks
        stack = [self._options(0, None, False)]
        try:
            while stack:
                if (step := next(stack[-1], None)) is None:
                    stack.pop()
                elif len(self._placed) < len(self._turns):
                    stack.append(self._options(*step))
                elif first_broken(self.world, self._placed, self.future) is None:
                    return list(self._placed)
                else:
                    self._spend(len(self._turns) // 8)
            return []
        finally:
            for options in reversed(stack):
                options.close()

    def _options(
        self, turn: int, lonely: Lonely | None, recount: bool
    ) -> Generator[tuple[int, Lonely | None, bool], None, None]:
        """Yields with one more member charged, to each node that is worth trying."""
        while self._turns[turn][1] < self._turns[turn][0].placed:
            turn += 1
        lonely, wanted = self._first_lonely(lonely)
        choices = self._companions(lonely.seat.node, wanted) if lonely else [(self._turns[turn][0], None)]
        before: dict[Kind, Mask] = {}
        try:
            for kind, near in choices:
                before.setdefault(kind, kind.allowed)
                if recount and kind.left > 1 and capacity(kind) < kind.left:
                    return
                while not self.cut_short and (choice := self._choose(kind, near)) is not None:
                    seat, hopeful = Seat(kind, kind.members[kind.placed], choice[0]), choice[1]
                    witnessed = self._place(seat)
                    try:
                        if self._neighbours_hold(seat):
                            yield turn, Lonely(seat, lonely) if hopeful else lonely, not kind.left
                    finally:
                        self._unplace(kind, witnessed)
                    self._spend(1)
                    if self.cut_short:
                        return
                    self._rule_out(kind, seat.node)
                    if kind.left > 1 and capacity(kind) < kind.left:
                        return
                self._spend(near is not None)
                if self.cut_short:
                    return
        finally:
            for kind, allowed in before.items():
                kind.allowed = allowed

    def _spend(self, backtracks: int) -> None:
        self._backtracks_left -= backtracks
        self.cut_short = not self._exact and self._backtracks_left < 0

    def _first_lonely(self, lonely: Lonely | None) -> tuple[Lonely | None, list[Watch]]:
        """Drops those who have company by now. The watches are of a rule that the next one does not meet yet."""
        ledger = self.world.ledger
        while lonely is not None:
            kind, member, node = lonely.seat
            reading = Reading(ledger.census, self.world.nodes.facets, self.future, node.row)
            with ledger.trying([(member, node)], -1, self.future):
                for rule, watches in self._company.needs[kind]:
                    if not rule.holds(reading):
                        return lonely, watches
            lonely = lonely.below
        return None, []

    def _companions(self, node: Node, wanted: list[Watch]) -> Iterator[tuple[Kind, Mask | None]]:
        for watch in wanted:
            if watch.mark is not None and self._company.to_come[watch.mark]:
                near = self._around(node, watch.topology)
                yield from ((kind, near) for kind in self._company.givers[watch.mark] if kind.left)

    def _choose(self, kind: Kind, near: Mask | None) -> tuple[Node, bool] | None:
        """A node on which the rules hold already is better than one on which they might, which comes with True."""
        fit, slack = kind.fit, kind.fit.slack
        allowed = kind.allowed if near is None else kind.allowed & near
        self._company.to_come.subtract(kind.marks)
        try:
            for hopeful in (False, True) if any(watch.wants_more for watch in kind.watches) else (False,):
                fit.slack = slack if hopeful else NO_SLACK
                for among in self._closest_first(allowed):
                    if (node := fit.choose(self._limited, among, self.may_borrow)) is not None:
                        return node, hopeful
            return None
        finally:
            fit.slack = slack
            self._company.to_come.update(kind.marks)

    def _closest_first(self, allowed: Mask) -> Iterator[Mask]:
        if self._close and self._placed:
            yield allowed & (self._used > 0)
            for topology in dict.fromkeys(one for some in self._company.shunned.values() for one in some):
                if topology != NODE:
                    yield allowed & self._around(self._placed[-1][1], topology)
        yield allowed

    def _around(self, node: Node, topology: Facet) -> Mask:
        ids = self.world.nodes.facets.column(topology).ids
        around: Mask = ids == ids[node.row]
        return around

    def _place(self, seat: Seat) -> list[Domain]:
        """The first member in a domain to shun a mark stands witness there for all who do."""
        kind, member, node = seat
        self.world.ledger.charge(member, node, 1, self.future)
        self._company.to_come.subtract(kind.marks)
        self._placed.append((member, node))
        self._used[node.row] += 1
        kind.placed += 1
        witnessed = []
        for watch in kind.watches:
            if watch.wants_fewer and watch.mark in self._company.shunned:
                domain = self._domain(watch.mark, watch.topology, node)
                if domain[2] != MISSING and self._witnesses.setdefault(domain, seat) is seat:
                    witnessed.append(domain)
        return witnessed

    def _unplace(self, kind: Kind, witnessed: list[Domain]) -> None:
        member, node = self._placed.pop()
        self.world.ledger.charge(member, node, -1, self.future)
        self._company.to_come.update(kind.marks)
        self._used[node.row] -= 1
        kind.placed -= 1
        for domain in witnessed:
            self._witnesses.pop(domain, None)

    def _neighbours_hold(self, seat: Seat) -> bool:
        for mark in seat.kind.marks:
            for topology in self._company.shunned.get(mark, ()):
                witness = self._witnesses.get(self._domain(mark, topology, seat.node))
                if witness is not None and witness.kind is not seat.kind:
                    with self.world.ledger.trying([(witness.member, witness.node)], -1, self.future):
                        if not witness.kind.fit.holds(witness.node.row):
                            return False
        return True

    def _domain(self, mark: Mark, topology: Facet, node: Node) -> Domain:
        return mark, topology, int(self.world.nodes.facets.column(topology).ids[node.row])

    def _rule_out(self, kind: Kind, node: Node) -> None:
        if self._twins is None:
            with self.world.ledger.trying(self._placed, -1, self.future):
                self._twins = twins(self.kinds)
        failed = (self._twins == self._twins[node.row]) & (self._used == 0) & (self._used[node.row] == 0)
        failed[node.row] = True
        kind.allowed = kind.allowed & ~failed
