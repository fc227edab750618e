"""Finds nodes for all the members of a gang at once, or shows that there are none.

It is a depth-first search whose first descent is ordinary placement. Rules are read with slack for the members still
to come, so mutual affinity can start, and are checked strictly at the end. While a member lacks company, only ways of
giving it some are tried. A node that fails for one member is ruled out for its equals, and so are the node's twins.
A large search that gets stuck starts again with the members close together, and then far apart; a small one, which
must be exact, with those first that it got stuck on.
"""

from collections.abc import Generator, Iterator
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.constraints.facets import NODE, Facet, Mask
from pipeline.constraints.reading import NO_SLACK, Reading, Slack, Watch
from pipeline.placement.fit import first_broken
from pipeline.placement.gang_bounds import Kind, capacities, capacity, kinds_of, twins
from pipeline.placement.gang_company import Company, upset_mates
from pipeline.placement.gang_seating import Seat, Seating
from pipeline.state.records import Allocation, Node
from pipeline.state.world import World

EXACT_NODES = EXACT_MEMBERS = 6
_ORDINARY, _CLOSE, _APART = range(3)
_DESCENTS = ((_ORDINARY, 300), (_CLOSE, 1200), (_APART, 300))
"""Each one's manner of choosing nodes, and how often it may backtrack."""
_EXACT_DESCENTS = ((_ORDINARY, 50),) * 4 + ((_ORDINARY, inf),)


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
        self._seating = Seating(world, self._company, future)
        self._twins: NDArray[np.intp] | None = None
        self._turns: list[tuple[Kind, int]] = []
        self._limited = False
        self._manner = _ORDINARY
        self._backtracks_left: float = 0
        for kind in self.kinds:
            kind.fit.slack = Slack(self._company.to_come, {})

    def run(self, limited: bool) -> list[tuple[Allocation, Node]]:
        """Empty if it found no assignment; `cut_short` then says whether there might be one."""
        placed = self._own_nodes_first(limited)
        if not placed or self.future or not (mates := upset_mates(self.world, placed)):
            return placed
        # The rest of a gang that is partly in place meets the others' constraints too, if there is a way.
        with self.world.ledger.trying(mates, -1, False):
            whole = GangSearch(self.world, [member for member, _ in mates + placed], False, self.may_borrow)
            return [seat for seat in whole._own_nodes_first(limited) if seat[0].node is None] or placed

    def _own_nodes_first(self, limited: bool) -> list[tuple[Allocation, Node]]:
        self._limited = limited
        placed = self._search(borrowing=False)
        if placed or not self.may_borrow or not any(kind.fit.eligible.borrowable for kind in self.kinds):
            return placed
        return self._search(borrowing=True)

    def _search(self, borrowing: bool) -> list[tuple[Allocation, Node]]:
        self.cut_short = False
        for kind in self.kinds:
            kind.allowed = kind.fit.eligible.usable if borrowing else kind.fit.eligible.own
            if (pinned := kind.members[0].node) is not None:
                kind.allowed = self._around(pinned, NODE)
        room = capacities(self.kinds)
        if room is None:
            return []
        self._turns = self._company.turns(room)
        for manner, backtracks in _EXACT_DESCENTS if self._exact else _DESCENTS:
            self.cut_short, self._manner, self._backtracks_left = False, manner, backtracks
            if (placed := self._descend()) or not self.cut_short:
                return placed
            if self._exact:
                self._turns.sort(key=lambda turn: -turn[0].dead_ends)
        return []

    def _descend(self) -> list[tuple[Allocation, Node]]:
        stack = [self._options(0, None, False)]
        try:
            while stack:
                if (step := next(stack[-1], None)) is None:
                    stack.pop()
                elif len(self._seating.seats) < len(self._turns):
                    stack.append(self._options(*step))
                elif first_broken(self.world, placed := self._seating.positions(), self.future) is None:
                    return placed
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
                stuck = True
                while not self.cut_short and (choice := self._choose(kind, near)) is not None:
                    seat, hopeful = Seat(kind, kind.members[kind.placed], choice[0]), choice[1]
                    self._seating.push(seat)
                    try:
                        if self._seating.others_hold(thorough=self._exact):
                            stuck = False
                            yield turn, Lonely(seat, lonely) if hopeful else lonely, not kind.left
                    finally:
                        self._seating.pop()
                    self._spend(1)
                    if self.cut_short:
                        return
                    self._rule_out(kind, seat.node)
                    if kind.left > 1 and capacity(kind) < kind.left:
                        return
                kind.dead_ends += stuck
                self._spend(near is not None)
                if self.cut_short:
                    return
        finally:
            for kind, allowed in before.items():
                kind.allowed = allowed

    def _spend(self, backtracks: int) -> None:
        self._backtracks_left -= backtracks
        self.cut_short = self._backtracks_left < 0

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
                for among in self._favourites(allowed):
                    if (node := fit.choose(self._limited, among, self.may_borrow)) is not None:
                        return node, hopeful
            return None
        finally:
            fit.slack = slack
            self._company.to_come.update(kind.marks)

    def _favourites(self, allowed: Mask) -> Iterator[Mask]:
        seats, used = self._seating.seats, self._seating.used
        if self._manner == _APART and seats:
            yield from (allowed & (used <= most) for most in (0, 1, 2, 4))
        elif self._manner == _CLOSE and seats:
            yield allowed & (used > 0)
            for topology in dict.fromkeys(one for some in self._company.shunned.values() for one in some):
                if topology != NODE:
                    yield allowed & self._around(seats[-1].node, topology)
        yield allowed

    def _around(self, node: Node, topology: Facet) -> Mask:
        ids = self.world.nodes.facets.column(topology).ids
        around: Mask = ids == ids[node.row]
        return around

    def _rule_out(self, kind: Kind, node: Node) -> None:
        if self._twins is None:
            with self.world.ledger.trying(self._seating.positions(), -1, self.future):
                self._twins = twins(self.kinds)
        used = self._seating.used
        failed = (self._twins == self._twins[node.row]) & (used == 0) & (used[node.row] == 0)
        failed[node.row] = True
        kind.allowed = kind.allowed & ~failed
