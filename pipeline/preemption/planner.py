"""The one planner: tries nodes for the requests, and has the victim search make each choice work.

On small clusters it tries every choice. On large ones it takes the nodes with the best bounds first, and stops when
no other can do better or its steps run out.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from pipeline.constraints.census import Mark
from pipeline.constraints.reading import Slack
from pipeline.placement.fit import Fit, first_broken
from pipeline.placement.gang_bounds import Kind, kinds_of
from pipeline.placement.gang_search import EXACT_MEMBERS, EXACT_NODES
from pipeline.preemption.candidates import Candidates
from pipeline.preemption.law import Law
from pipeline.preemption.overdrafts import Position, Short
from pipeline.preemption.sparing import at_their_nodes, trim
from pipeline.preemption.victim_search import VictimSearch
from pipeline.state.records import RESERVED, Allocation, Node
from pipeline.state.world import World

_EXACT_CANDIDATES = 16
_EXACT_STEPS = 2_000_000
_STEPS = 3000
_NODES_FOR_A_GANG = 12
_LARGEST_SEARCHED_GANG = 12


class Outcome(NamedTuple):
    positions: list[Position]
    victims: list[Allocation] | None
    """None if no plan was found."""
    cut_short: bool
    candidates: int


def plan(world: World, law: Law, requests: list[Allocation], short: Short | None = None) -> Outcome:
    """A reserved request must have been lifted from the future state. `short` stands in for a quota's requests."""
    candidates = Candidates(world, law)
    if not candidates:
        return Outcome([], None, False, 0)
    small = len(world.nodes.by_name) <= EXACT_NODES and len(requests) <= EXACT_MEMBERS
    exact = small and len(candidates) <= _EXACT_CANDIDATES
    search = VictimSearch(world, candidates, _EXACT_STEPS if exact else _STEPS + 8 * len(requests), exact)
    if short is not None:
        search.short = short
        search.search()
    else:
        _Arrangement(world, search, requests).explore()
    cut_short = search.cut_short or candidates.truncated
    if search.best is None:
        return Outcome([], None, cut_short, len(candidates))
    positions, victims = search.best.positions, [one.allocation for one in sorted(search.best.victims)]
    if cut_short:
        positions, victims = trim(world, positions, victims, search.short)
    with world.ledger.trying(at_their_nodes(victims), -1, True):
        if len(requests) == 1 and requests[0].state is not RESERVED:
            # Where several nodes would then do, it goes where placement would put it.
            positions = [(requests[0], Fit(world, requests[0], True).choose(may_borrow=False) or positions[0][1])]
        with world.ledger.trying(positions, 1, True):
            lawful = law.keeps_leaves_within(victims) and not search.spoils_others(victims + requests)
    return Outcome(positions, victims if lawful else None, cut_short, len(candidates))


class _Arrangement:
    def __init__(self, world: World, search: VictimSearch, requests: list[Allocation]) -> None:
        self.world, self.search, self.requests = world, search, requests
        self.kinds = sorted(kinds_of(world, requests, True), key=lambda kind: -_dominant_share(world, kind))
        self.to_come: Counter[Mark] = Counter()
        self.may_go: dict[Mark, int] = {}
        for kind in self.kinds:
            self.to_come.update(dict.fromkeys(kind.marks, len(kind.members)))
            reading = kind.fit.reading(None)
            self.may_go |= {watch.mark: reading.total(watch.mark) for watch in kind.watches if watch.mark}
            kind.fit.slack = Slack(self.to_come, self.may_go)
        if requests[0].state is RESERVED and requests[0].node is not None:
            self.kinds[0].allowed = np.arange(world.nodes.facets.size) == requests[0].node.row

    def explore(self) -> None:
        if len(self.requests) == 1:
            self.to_come.clear()
            self._try_each_node(self.kinds[0])
            return
        search = self.search
        nodes = {kind: [one.node for one in search.candidates.prospects(kind.fit, kind.allowed)] for kind in self.kinds}
        if not all(nodes.values()) or not self._enough_room(nodes):
            return
        self._fill_greedily(nodes)
        if len(self.requests) > _LARGEST_SEARCHED_GANG:
            search.cut_short = True
            return
        search.cut_short |= any(len(some) > _NODES_FOR_A_GANG for some in nodes.values())
        turns = [(kind, member, nodes[kind][:_NODES_FOR_A_GANG]) for kind in self.kinds for member in kind.members]
        self._try_all(turns, 0)

    def _try_each_node(self, kind: Kind) -> None:
        search, request = self.search, kind.members[0]
        limits = self.world.accounts.limits(request.app, self.world.tree.pool(request.partition))
        only_room = not limits and not kind.watches
        for node, bound in search.candidates.prospects(kind.fit, kind.allowed):
            best = search.best
            if best is not None and (bound > best.cost if only_room else bound.weight > best.cost.weight):
                # The order of the prospects rounds their weights, which matters only where the result must be exact.
                if search.exact:
                    continue
                break
            with search.placing(request, node):
                search.search()
            if search.steps_left < 0:
                break

    def _enough_room(self, nodes: dict[Kind, list[Node]]) -> bool:
        """Could each kind's members fit if every candidate went? A gang that cannot is not searched for."""
        for kind, usable in nodes.items():
            missing = len(kind.members)
            for node in usable:
                residents = self.search.candidates.on_node(node)
                missing -= min(
                    (
                        (node.room(name, True) + sum(one.size.get(name, 0) for one in residents)) // amount
                        for name, amount in kind.fit.allocation.size
                    ),
                    default=missing,
                )
                if missing <= 0:
                    break
            if missing > 0:
                return False
        return True

    def _try_all(self, turns: list[tuple[Kind, Allocation, list[Node]]], first: int) -> None:
        """Equal members take their nodes in order, so no arrangement is tried twice."""
        search = self.search
        (kind, member, nodes), *rest = turns
        self.to_come.subtract(kind.marks)
        for index in range(first, len(nodes)):
            if search.steps_left >= 0 and kind.fit.holds(nodes[index].row):
                with search.placing(member, nodes[index]):
                    if search.search(relaxed=bool(rest)):
                        self._try_all(rest, index if rest[0][0] is kind else 0)
        self.to_come.update(kind.marks)

    def _fill_greedily(self, nodes: dict[Kind, list[Node]]) -> None:
        search, to_come = self.search, self.to_come.copy()
        if all(self._fill_kind(kind, nodes[kind]) for kind in self.kinds) and search.cover_greedily(
            search.positions, lambda: first_broken(self.world, search.positions, True)
        ):
            search.offer()
        search.put_back_to(0)
        while search.positions:
            search.unplace()
        self.to_come.clear()
        self.to_come.update(to_come)

    def _fill_kind(self, kind: Kind, nodes: list[Node]) -> bool:
        """Uses what room there is, and otherwise the next promising node, going round until none can take more."""
        search = self.search
        fit = Fit(self.world, kind.members[0], True)
        fit.slack = Slack(self.to_come, {})
        turns = list(reversed(nodes))
        for member in kind.members:
            self.to_come.subtract(kind.marks)
            if (free := fit.choose(may_borrow=False)) is not None:
                search.place(member, free)
                continue
            while turns and not self._make_room(fit, member, turns[-1]):
                turns.pop()
                if not search.spend():
                    return False
            if not turns:
                return False
            turns.insert(0, turns.pop())
        return True

    def _make_room(self, fit: Fit, member: Allocation, node: Node) -> bool:
        def broken() -> Position | None:
            with self.world.ledger.trying([(member, node)], -1, True):
                return None if fit.holds(node.row) else (member, node)

        self.search.place(member, node)
        if self.search.cover_greedily([(member, node)], broken):
            return True
        self.search.unplace()
        return False


def _dominant_share(world: World, kind: Kind) -> float:
    total = world.tree.total(world.tree.pool(kind.fit.allocation.partition))
    return max((amount / total[name] for name, amount in kind.fit.allocation.size if total.get(name)), default=0)
