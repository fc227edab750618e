"""Which nodes a request could use if they were empty: cordons, partitions, taints and node affinity."""

from typing import NamedTuple

import numpy as np

from pipeline.constraints.ask import NodeRules, NodeTerm, Taint, Toleration
from pipeline.constraints.facets import CLOSED, NODE, PARTITION, SHARED, TAINTS, Column, Facets, Mask
from pipeline.constraints.selectors import Requirement


class Eligible(NamedTuple):
    schedulable: Mask
    in_partition: Mask
    tolerated: Mask
    selected: Mask
    usable: Mask
    """All of the above."""
    own: Mask
    """The usable nodes of the request's own partition."""
    borrowable: tuple[tuple[str, Mask], ...]
    """The usable nodes of each partition that it may borrow."""

    def checks(self) -> tuple[tuple[str, Mask], ...]:
        """By the names and in the order of `blocked`."""
        return (
            ("unschedulable", self.schedulable),
            ("partition", self.in_partition),
            ("taint", self.tolerated),
            ("node_affinity", self.selected),
        )


def eligible_nodes(facets: Facets, rules: NodeRules, partition: str | None) -> Eligible:
    """A partition of None stands for any."""
    result: Eligible | None = facets.results.get((rules, partition))
    if result is None:
        result = _eligible_nodes(facets, rules, partition)
        facets.remember((rules, partition), result)
    return result


def _eligible_nodes(facets: Facets, rules: NodeRules, partition: str | None) -> Eligible:
    def tolerates(taints: tuple[Taint, ...] | None) -> bool:
        return all(any(_tolerates(toleration, taint) for toleration in rules.tolerations) for taint in taints or ())

    schedulable = facets.column(CLOSED).where(tolerates)
    tolerated = facets.column(TAINTS).where(tolerates)
    selected = _term_mask(facets, NodeTerm(rules.selector, ()))
    if rules.affinity is not None:
        # An empty term matches no node in Kubernetes.
        terms = [_term_mask(facets, term) for term in rules.affinity if term.labels or term.fields]
        selected &= np.any(terms, axis=0) if terms else False
    passing = schedulable & tolerated & selected
    in_partition = facets.live if partition is None else facets.column(PARTITION).among([partition])
    own = passing & in_partition
    borrowable = []
    if partition == "":
        shared = facets.column(SHARED)
        in_partition = in_partition | shared.among(shared.numbers)
        for name in sorted(map(str, shared.numbers)):
            if (nodes := passing & shared.among([name])).any():
                borrowable.append((name, nodes))
    return Eligible(schedulable, in_partition, tolerated, selected, passing & in_partition, own, tuple(borrowable))


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    if toleration.operator in ("Gt", "Lt"):
        return Requirement(taint.key, toleration.operator, (toleration.value,)).accepts(taint.value)
    return toleration.operator == "Exists" or (toleration.operator == "Equal" and toleration.value == taint.value)


def _term_mask(facets: Facets, term: NodeTerm) -> Mask:
    mask = facets.live.copy()
    for requirement in term.labels:
        mask &= _requirement_mask(facets.column(requirement.key), requirement)
    for requirement in term.fields:
        mask &= _requirement_mask(facets.column(NODE), requirement) if requirement.key == "metadata.name" else False
    return mask


def _requirement_mask(column: Column, requirement: Requirement) -> Mask:
    if requirement.operator in ("In", "NotIn"):
        listed = column.among(requirement.values)
        return listed if requirement.operator == "In" else ~listed
    if requirement.operator in ("Exists", "DoesNotExist"):
        present: Mask = column.ids != 0
        return present if requirement.operator == "Exists" else ~present
    return column.where(requirement.accepts)
