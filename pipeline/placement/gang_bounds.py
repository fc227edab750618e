"""What the gang search can tell without searching: who is alike, how many could fit, and which nodes are twins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.constraints.census import Mark
from pipeline.constraints.facets import MISSING, NODE, PARTITION, Mask
from pipeline.constraints.reading import Watch
from pipeline.constraints.tag_rules import watches_of
from pipeline.placement.fit import Fit
from pipeline.state.records import Allocation
from pipeline.state.world import World


@dataclass(slots=True, eq=False)
class Kind:
    """Members that are interchangeable."""

    members: list[Allocation]
    fit: Fit
    watches: list[Watch]
    marks: Sequence[Mark]
    allowed: Mask
    """The nodes that have not been ruled out for the members still to be placed."""


def kinds_of(world: World, members: list[Allocation], future: bool) -> list[Kind]:
    alike: dict[object, list[Allocation]] = {}
    for member in members:
        alike.setdefault((member.ask, member.app, member.avoid), []).append(member)
    # All the fits come first: each may start the counting of a mark that another kind carries.
    fits = [Fit(world, group[0], future) for group in alike.values()]
    return [
        Kind(
            group,
            fit,
            watches_of(fit.rules, world.ledger.census),
            world.ledger.marks_of(group[0]),
            world.nodes.facets.live.copy(),
        )
        for group, fit in zip(alike.values(), fits, strict=True)
    ]


def capacity(kind: Kind) -> int:
    """No more members of this kind than this can be added."""
    fit, most = kind.fit, len(kind.members)
    nodes = fit.world.nodes
    slots = np.where(fit.survey() & kind.allowed, most, 0)
    for resource, amount in fit.allocation.size:
        slots = np.minimum(slots, np.maximum(_room(fit, resource), 0) // amount)
    bound = int(slots.sum())
    for watch in kind.watches:
        if watch.ceiling is not None and watch.mark is not None and watch.mark in kind.marks:
            ids = nodes.facets.column(watch.topology).ids
            counts = np.zeros_like(slots) + fit.reading(None).count(watch.mark, watch.topology)
            per_domain = np.bincount(ids, slots)
            ceilings = np.zeros_like(per_domain)
            ceilings[ids] = np.maximum(watch.ceiling + 1 - counts, 0)
            ceilings[MISSING] = per_domain[MISSING]
            bound = min(bound, int(np.minimum(per_domain, ceilings).sum()))
    return bound


def enough_in_total(kinds: list[Kind]) -> bool:
    usable = np.any([kind.fit.survey() for kind in kinds], axis=0)
    asked: dict[str, int] = {}
    for kind in kinds:
        for resource, amount in kind.fit.allocation.size:
            asked[resource] = asked.get(resource, 0) + amount * len(kind.members)
    rooms = {resource: np.maximum(_room(kinds[0].fit, resource)[usable], 0) for resource in asked}
    return all(sum(rooms[resource].tolist()) >= amount for resource, amount in asked.items())


def twins(kinds: list[Kind]) -> NDArray[np.intp]:
    """A number for each row, equal for nodes that no member can tell apart. No member may be charged."""
    world = kinds[0].fit.world
    facets = world.nodes.facets
    if any(kind.fit.concerned for kind in kinds):
        return np.arange(facets.size)
    columns = [facets.live, facets.column(PARTITION).ids]
    for kind in kinds:
        fit = kind.fit
        columns += (fit.eligible.usable, fit.eligible.selected, fit.eligible.tolerated, fit.not_avoided())
        columns += (_room(fit, resource) for resource, _ in fit.allocation.size)
        for watch in kind.watches:
            ids = facets.column(watch.topology).ids
            if watch.mark is None:
                columns.append(ids)
                continue
            columns.append(fit.reading(None).per_node(watch.mark))
            if watch.topology != NODE:
                alone = (np.bincount(ids)[ids] == 1) & (ids != MISSING)
                columns.append(np.where(alone, -1, ids))
    return np.unique(np.array(columns, np.int64), axis=1, return_inverse=True)[1].reshape(-1)


def _room(fit: Fit, resource: str) -> NDArray[np.int64]:
    nodes = fit.world.nodes
    return np.minimum(nodes.room(resource, fit.future), nodes.room(resource, True))
