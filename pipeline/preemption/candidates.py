"""The lawful victims for one plan, and the nodes on which evicting them could make enough room."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.constraints.facets import Mask
from pipeline.constraints.reading import Watch
from pipeline.placement.fit import Fit
from pipeline.preemption.law import ANY_PRIORITY, Law, Terms
from pipeline.preemption.ranking import WEIGHTS, Candidate, Cost
from pipeline.state.accounts import Account
from pipeline.state.records import Allocation, Node
from pipeline.state.victim_table import victim_kind
from pipeline.state.world import World

_SHORTLIST = 48
_ROUNDING = 1e-9
"""Bounds are worked out in floats, and lean this far towards keeping a node."""
_ROUGH_WEIGHTS = np.array(WEIGHTS, np.float64)


class Prospect(NamedTuple):
    node: Node
    bound: Cost
    """No plan that only makes room on this node costs less."""


class Candidates:
    def __init__(self, world: World, law: Law) -> None:
        self.world, self.law = world, law
        self.truncated = False
        """Some list was cut, so a search that fails proves nothing."""
        self._table = world.ledger.victims
        self._table.catch_up()
        self._known: dict[Allocation, Candidate] = {}
        self._on_node: dict[Node, list[Candidate]] = {}
        self._under: dict[tuple[Account, str], list[int]] = {}
        self._leaves: dict[Account, Terms] = {}
        self._lawful = self._find_lawful()
        self._slots = np.flatnonzero(self._lawful)

    def __len__(self) -> int:
        return len(self._slots)

    def get(self, allocation: Allocation) -> Candidate | None:
        if allocation.slot < 0 or not self._lawful[allocation.slot]:
            return None
        if allocation not in self._known:
            self._known[allocation] = Candidate(
                victim_kind(allocation), allocation.priority, -allocation.order, allocation, dict(allocation.size)
            )
        return self._known[allocation]

    def on_node(self, node: Node) -> list[Candidate]:
        if node not in self._on_node:
            self._on_node[node] = sorted(filter(None, map(self.get, node.residents.values())))
        return self._on_node[node]

    def under(self, account: Account, resource: str, amount: int, skipped: set[Allocation]) -> list[Candidate]:
        """The most preferred of those charged to the account: enough to cover the amount twice over."""
        found: list[Candidate] = []
        wanted = 2 * amount
        for slot in self._ranked_under(account, resource, amount):
            if wanted <= 0 and len(found) >= _SHORTLIST:
                self.truncated = True
                break
            allocation = self._table.by_slot[slot]
            charged = account in allocation.app.accounts[account.key.pool]
            if charged and allocation not in skipped and (candidate := self.get(allocation)):
                found.append(candidate)
                wanted -= candidate.size[resource]
        return found

    def blocking(self, watches: list[Watch], node: Node, widely: bool) -> list[Candidate]:
        """Those whose going could mend a rule that is broken on this node."""
        nodes, ledger = self.world.nodes, self.world.ledger
        found: dict[Allocation, Candidate] = {}
        for watch in watches:
            if watch.mark is None or not watch.wants_fewer or (tally := ledger.census.tallies.get(watch.mark)) is None:
                continue
            rows = set(tally.now)
            if not (watch.anywhere and widely):
                rows.intersection_update(nodes.facets.column(watch.topology).domain(node.row))
            self.truncated |= len(rows) > _SHORTLIST
            for other in sorted(map(nodes.at, rows), key=lambda one: (one is not node, one.name))[:_SHORTLIST]:
                found |= {
                    one.allocation: one for one in self.on_node(other) if watch.mark in ledger.marks_of(one.allocation)
                }
        return sorted(found.values())

    def prospects(self, fit: Fit, among: Mask) -> Iterator[Prospect]:
        """The nodes that could take the request, the most promising first."""
        nodes, columns, slots = self.world.nodes, self._table.columns, self._slots
        rows = columns.fixed["row"][slots]
        usable = among & fit.eligible.own & fit.not_avoided() & fit.holds(None)
        counts = np.zeros(nodes.facets.size, np.int64)
        for resource, amount in fit.allocation.size:
            short = float(amount) - nodes.room(resource, True).astype(np.float64)
            lacking = usable & (nodes.room(resource, True) < amount)
            if lacking.any():
                sizes = columns.amount(resource)[slots]
                largest = self._per_node(np.maximum, rows, sizes, 0)
                short = np.where(lacking, np.maximum(short - amount * _ROUNDING, 0.5), 0) * (1 - _ROUNDING)
                usable &= np.bincount(rows, sizes, nodes.facets.size) >= short
                counts = np.maximum(
                    counts, np.ceil(np.where(usable, short, 0) / np.maximum(largest, 1)).astype(np.int64)
                )
        ranked = np.array(nodes.ranked_rows())
        ranked = ranked[usable[ranked]]
        if not len(ranked):
            return
        kinds = self._per_node(np.minimum, rows, columns.fixed["kind"][slots], len(WEIGHTS) - 1)[ranked]
        priorities = self._per_node(np.minimum, rows, columns.fixed["priority"][slots], ANY_PRIORITY)[ranked]
        ages = -self._per_node(np.maximum, rows, columns.fixed["order"][slots], 0)[ranked]
        counts = counts[ranked]
        for at in np.lexsort((ages, priorities, kinds, counts * _ROUGH_WEIGHTS[kinds])):
            bound = Cost(int(counts[at]) * WEIGHTS[kinds[at]], int(priorities[at]), (int(ages[at]),))
            yield Prospect(nodes.at(ranked[at]), bound)

    def _per_node(
        self, combine: np.ufunc, rows: NDArray[np.int64], values: NDArray[np.int64], start: int
    ) -> NDArray[np.int64]:
        result = np.full(self.world.nodes.facets.size, start, np.int64)
        combine.at(result, rows, values)
        return result

    def _find_lawful(self) -> Mask:
        columns, accounts = self._table.columns, self.world.accounts.by_number
        numbers = columns.fixed["account"]
        # The extra last entry is what free slots, whose number is -1, look up.
        present = np.zeros(len(accounts) + 1, np.bool_)
        present[numbers] = True
        ceilings = np.full(len(present), -ANY_PRIORITY)
        for number in np.flatnonzero(present[:-1]).tolist():
            if (account := accounts[number]) is not None and (terms := self.law.terms(account)) is not None:
                self._leaves[account] = terms
                ceilings[number] = terms.max_priority
        lawful: Mask = columns.fixed["priority"] <= ceilings[numbers]
        if own := [app.number for app in self.law.apps if app.placed]:
            lawful &= ~np.isin(columns.fixed["app"], own)
        return lawful if self.law.is_yarn else lawful & self._affordable(numbers, len(present))

    def _affordable(self, numbers: NDArray[np.int64], length: int) -> Mask | bool:
        """Leaves out what would, all by itself, take its nearest guaranteed queue below the guarantee."""
        columns = self._table.columns
        excesses = {leaf.number: terms.guards[0].excess for leaf, terms in self._leaves.items() if terms.guards}
        largest = {name: int(columns.amount(name).max()) for name in set().union(*excesses.values())}
        tight = {n: excess for n, excess in excesses.items() if all(excess[name] < largest[name] for name in excess)}
        if not tight:
            return True
        loose = np.ones(length, np.bool_)
        loose[list(tight)] = False
        affordable = loose[numbers]
        for name in largest:
            allowance = np.full(length, -1)
            allowance[list(tight)] = [excess.get(name, -1) for excess in tight.values()]
            affordable |= columns.amount(name) <= allowance[numbers]
        return affordable

    def _ranked_under(self, account: Account, resource: str, amount: int) -> list[int]:
        if (account, resource) not in self._under:
            columns, pool = self._table.columns, account.key.pool
            leaves = [one.number for one in self._leaves if one.key.pool == pool and account.queue in one.queue.lineage]
            sizes = columns.amount(resource)
            slots = self._slots[np.isin(columns.fixed["account"][self._slots], leaves) & (sizes[self._slots] > 0)]
            order, priority, kind = (columns.fixed[name][slots] for name in ("order", "priority", "kind"))
            covers = np.minimum(sizes[slots], min(amount, ANY_PRIORITY))
            self._under[account, resource] = slots[np.lexsort((-order, priority, -covers, kind))].tolist()
        return self._under[account, resource]
