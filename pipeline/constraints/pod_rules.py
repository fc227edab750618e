"""The Kubernetes rules that depend on other pods: host ports, affinity, anti-affinity and topology spread."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from pipeline.constraints.ask import ANY_ADDRESS, NodeRules, PodRules, Spread
from pipeline.constraints.census import Census, Mark, match_mark, port_mark, repels_mark
from pipeline.constraints.facets import MISSING, NODE, Facets, Mask
from pipeline.constraints.node_rules import eligible_nodes
from pipeline.constraints.reading import PerNode, Reading, Rule, Watch
from pipeline.constraints.selectors import PodIdentity
from pipeline.constraints.tag_rules import CountRule, all_hold, watches_of


@dataclass(frozen=True, slots=True)
class AffinityRule:
    """A resident counts only if it matches all the terms."""

    mark: Mark
    topologies: tuple[str, ...]
    matches_itself: bool

    def holds(self, reading: Reading) -> PerNode:
        labelled: PerNode = True
        accompanied: PerNode = True
        for topology in self.topologies:
            labelled = labelled & reading.has(topology)
            accompanied = accompanied & (reading.count(self.mark, topology) + reading.more(self.mark) > 0)
        return labelled & (accompanied | (self.matches_itself and self._is_first(reading)))

    def _is_first(self, reading: Reading) -> bool:
        """Pods on nodes that have none of the keys are not seen."""
        in_a_domain = reduce(or_, (reading.facets.column(key).ids != MISSING for key in self.topologies))
        return int(reading.per_node(self.mark) @ in_a_domain) <= reading.fewer(self.mark)

    def watches(self, census: Census) -> Iterable[Watch]:
        waivable = self.matches_itself
        return (Watch(self.mark, key, True, waivable, waivable, company=True) for key in self.topologies)


@dataclass(frozen=True, slots=True)
class RepelledRule:
    """The residents' anti-affinity binds the newcomer too."""

    pod: PodIdentity

    def holds(self, reading: Reading) -> PerNode:
        return all_hold(self._rules(reading.census), reading)

    def watches(self, census: Census) -> Iterable[Watch]:
        return watches_of(self._rules(census), census)

    def _rules(self, census: Census) -> list[Rule]:
        return [CountRule(repels_mark(term), term.topology) for term in census.repellers.matching(self.pod)]


@dataclass(frozen=True, slots=True)
class SpreadRule:
    spread: Spread
    mark: Mark
    matches_itself: bool
    node_rules: NodeRules
    all_topologies: tuple[str, ...]
    """Only nodes that have the keys of all the pod's spread constraints take part."""

    def holds(self, reading: Reading) -> PerNode:
        column = reading.facets.column(self.spread.term.topology)
        if self not in reading.facets.results:
            reading.facets.remember(self, self._domains(reading.facets))
        counted, domains = reading.facets.results[self]
        counts = np.bincount(column.ids, reading.per_node(self.mark) * counted)
        lowest = counts[domains].min() + reading.more(self.mark) if len(domains) >= self.spread.min_domains else 0
        skew = counts[reading.here(column.ids)] - reading.fewer(self.mark) + self.matches_itself - lowest
        return reading.has(self.spread.term.topology) & (skew <= self.spread.max_skew)

    def _domains(self, facets: Facets) -> tuple[Mask, NDArray[np.intp]]:
        """The nodes whose pods count, and the numbers of their domains."""
        eligible = eligible_nodes(facets, self.node_rules, None)
        counted = np.all([facets.column(key).ids != MISSING for key in self.all_topologies], axis=0)
        if self.spread.honours_affinity:
            counted &= eligible.selected
        if self.spread.honours_taints:
            counted &= eligible.tolerated
        return counted, np.flatnonzero(np.bincount(facets.column(self.spread.term.topology).ids[counted]))

    def watches(self, census: Census) -> Iterable[Watch]:
        return (Watch(self.mark, self.spread.term.topology, True, True, True),)


def pod_rules(census: Census, pod: PodRules, node_rules: NodeRules) -> tuple[Rule, ...]:
    rules, selectors = _pod_rules(pod, node_rules)
    for mark in selectors:
        census.watch(mark)
    return rules


@lru_cache(maxsize=1024)
def _pod_rules(pod: PodRules, node_rules: NodeRules) -> tuple[tuple[Rule, ...], tuple[Mark, ...]]:
    rules: list[Rule] = [RepelledRule(pod.identity)]
    selectors: list[Mark] = []
    for protocol, port, address in pod.ports:
        rivals = (None,) if address == ANY_ADDRESS else (address, ANY_ADDRESS)
        rules += (CountRule(port_mark(protocol, port, rival), NODE) for rival in rivals)
    if pod.affinity:
        matches = tuple(term.match for term in pod.affinity)
        selectors.append(match_mark(matches))
        topologies = tuple(term.topology for term in pod.affinity)
        rules.append(AffinityRule(selectors[-1], topologies, all(match.matches(pod.identity) for match in matches)))
    for term in pod.anti_affinity:
        selectors.append(match_mark((term.match,)))
        rules.append(CountRule(selectors[-1], term.topology))
    topologies = tuple(spread.term.topology for spread in pod.spread)
    for spread in pod.spread:
        selectors.append(match_mark((spread.term.match,)))
        rules.append(SpreadRule(spread, selectors[-1], spread.term.match.matches(pod.identity), node_rules, topologies))
    return tuple(rules), tuple(selectors)
