"""Finds nodes for all the members of a gang at once, or shows that there are none.

It is a depth-first search whose first descent is ordinary placement. Rules are read with slack for the members still
to come, so mutual affinity can start, and are checked strictly at the end. A node that fails for one member is ruled
out for its equals, and so are the node's twins.
"""

from collections import Counter
from collections.abc import Generator

import numpy as np
from numpy.typing import NDArray

from pipeline.constraints.census import Mark
from pipeline.constraints.facets import MISSING, Facet
from pipeline.constraints.reading import NO_SLACK, Slack
from pipeline.placement.fit import first_broken
from pipeline.placement.gang_bounds import Kind, capacity, enough_in_total, kinds_of, twins
from pipeline.state.records import Allocation, Node
from pipeline.state.world import World

EXACT_NODES = EXACT_MEMBERS = 6
_BACKTRACKS = 1500


class GangSearch:
    def __init__(self, world: World, members: list[Allocation], future: bool, may_borrow: bool = True) -> None:
        self.world, self.future, self.may_borrow = world, future, may_borrow
        self.kinds = kinds_of(world, members, future)
        self.cut_short = False
        self._exact = len(world.nodes.by_name) <= EXACT_NODES and len(members) <= EXACT_MEMBERS
        self._to_come: Counter[Mark] = Counter()
        self._placed: list[tuple[Allocation, Node]] = []
        self._witnesses: dict[tuple[Kind, Facet, int], tuple[Allocation, Node]] = {}
        self._twins: NDArray[np.intp] | None = None
        self._backtracks = 0
        for kind in self.kinds:
            self._to_come.update(dict.fromkeys(kind.marks, len(kind.members)))
            kind.fit.slack = Slack(self._to_come, {})

    def run(self, limited: bool) -> list[tuple[Allocation, Node]]:
        """Empty if it found no assignment; `cut_short` then says whether there might be one."""
        self.cut_short, self._backtracks = False, 0
        room = {kind: capacity(kind) for kind in self.kinds}
        if any(room[kind] < len(kind.members) for kind in self.kinds) or not enough_in_total(self.kinds):
            return []
        # The tightest go first, except that those who need company follow those who give it.
        kinds = sorted(self.kinds, key=lambda kind: (any(one.wants_more for one in kind.watches), room[kind]))
        turns = [(kind, index) for kind in kinds for index in range(len(kind.members))]
        stack = [self._options(*turns[0], limited)]
        try:
            while stack:
                if next(stack[-1], None) is None:
                    stack.pop()
                elif len(stack) < len(turns):
                    stack.append(self._options(*turns[len(stack)], limited))
                elif first_broken(self.world, self._placed, self.future) is None:
                    return list(self._placed)
                else:
                    self._backtracks += len(turns) // 8
            return []
        finally:
            for options in reversed(stack):
                options.close()

    def _options(self, kind: Kind, index: int, limited: bool) -> Generator[Node, None, None]:
        """Yields with the member charged to each node that is worth trying."""
        member, allowed = kind.members[index], kind.allowed
        self._to_come.subtract(kind.marks)
        try:
            while not self.cut_short and (node := self._choose(kind, limited)) is not None:
                witnessed = self._place(kind, member, node)
                try:
                    if self._neighbours_hold(kind, node):
                        yield node
                finally:
                    self._unplace(witnessed)
                self._backtracks += 1
                self.cut_short |= not self._exact and self._backtracks > _BACKTRACKS
                if self.cut_short:
                    return
                self._rule_out(kind, node)
                if not self._exact and self._capacity_with(kind) < len(kind.members) - index:
                    return
        finally:
            self._to_come.update(kind.marks)
            kind.allowed = allowed

    def _choose(self, kind: Kind, limited: bool) -> Node | None:
        """A node on which the rules hold already is better than one on which they might."""
        fit, slack = kind.fit, kind.fit.slack
        fit.slack = NO_SLACK
        node = fit.choose(limited, kind.allowed, self.may_borrow)
        fit.slack = slack
        if node is None and any(watch.wants_more for watch in kind.watches):
            return fit.choose(limited, kind.allowed, self.may_borrow)
        return node

    def _capacity_with(self, kind: Kind) -> int:
        """The member whose turn it is counts as one still to come."""
        self._to_come.update(kind.marks)
        count = capacity(kind)
        self._to_come.subtract(kind.marks)
        return count

    def _place(self, kind: Kind, member: Allocation, node: Node) -> list[tuple[Kind, Facet, int]]:
        self.world.ledger.charge(member, node, 1, self.future)
        self._placed.append((member, node))
        domains = {(kind, watch.topology, self._domain(watch.topology, node)) for watch in kind.watches if watch.mark}
        witnessed = [domain for domain in domains if domain not in self._witnesses]
        self._witnesses.update(dict.fromkeys(witnessed, (member, node)))
        return witnessed

    def _unplace(self, witnessed: list[tuple[Kind, Facet, int]]) -> None:
        self.world.ledger.charge(*self._placed.pop(), -1, self.future)
        for domain in witnessed:
            del self._witnesses[domain]

    def _neighbours_hold(self, newcomer: Kind, node: Node) -> bool:
        """One member of each other kind in the newcomer's domains stands witness for its equals there."""
        for kind in self.kinds:
            for watch in kind.watches if kind is not newcomer else ():
                if watch.wants_fewer and watch.mark in newcomer.marks:
                    domain = self._domain(watch.topology, node)
                    witness = self._witnesses.get((kind, watch.topology, domain))
                    if witness is not None and domain != MISSING:
                        with self.world.ledger.trying([witness], -1, self.future):
                            if not kind.fit.holds(witness[1].row):
                                return False
        return True

    def _domain(self, topology: Facet, node: Node) -> int:
        return int(self.world.nodes.facets.column(topology).ids[node.row])

    def _rule_out(self, kind: Kind, node: Node) -> None:
        if self._twins is None:
            with self.world.ledger.trying(self._placed, -1, self.future):
                self._twins = twins(self.kinds)
        used = [other.row for _, other in self._placed]
        failed = (self._twins == self._twins[node.row]) & (node.row not in used)
        failed[used] = False
        failed[node.row] = True
        kind.allowed = kind.allowed & ~failed
