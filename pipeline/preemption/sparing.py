"""Nothing is wasted: takes out of a plan every victim that it works without."""

from pipeline.placement.fit import first_broken
from pipeline.placement.gang_search import GangSearch
from pipeline.preemption.overdrafts import Position, Short
from pipeline.state.records import RESERVED, Allocation, Gang
from pipeline.state.world import World

_MOVED_TOGETHER = 16


def standing_members(gang: Gang) -> list[Allocation]:
    members = [member for member in gang.members.values() if member.node is not None and not member.leaving]
    return sorted(members, key=lambda member: member.order)


def sparable_units(victims: list[Allocation]) -> list[list[Allocation]]:
    """Each victim by itself, but a gang that falls as a whole."""
    units: dict[object, list[Allocation]] = {}
    fallen: dict[Gang, bool] = {}
    chosen = set(victims)
    for victim in victims:
        if (gang := victim.gang) is not None and gang not in fallen:
            fallen[gang] = gang.size > 1 and chosen.issuperset(standing_members(gang))
        units.setdefault(gang if gang is not None and fallen[gang] else victim, []).append(victim)
    return list(units.values())


def at_their_nodes(allocations: list[Allocation]) -> list[Position]:
    return [(one, one.node) for one in allocations if one.node is not None]


def without(world: World, positions: list[Position], unit: list[Allocation], short: Short) -> list[Position] | None:
    """Where the requests go if this unit stays, or None if they need it gone. The whole plan must be charged."""
    ledger = world.ledger
    nodes = {victim.node for victim in unit}
    few = len(positions) <= _MOVED_TOGETHER
    near = [position for position in positions if few or position[1] in nodes]
    with ledger.trying(at_their_nodes(unit), 1, True):
        if not any(short(near)):
            # One request of each app shows whether a limit is broken.
            others = list({(one.app, one.ask): (one, node) for one, node in positions}.values())
            marked = any(ledger.marks_of(victim) for victim in unit)
            if not any(short(others)) and not (marked and first_broken(world, positions, True)):
                return positions
        if not near or near[0][0].state is RESERVED:
            return None
        with ledger.trying(near, -1, True):
            moved = GangSearch(world, [one for one, _ in near], future=True, may_borrow=False).run(limited=True)
            if not moved:
                return None
            rearranged = list((dict(positions) | dict(moved)).items())
            with ledger.trying(moved, 1, True):
                return None if any(short(rearranged)) or first_broken(world, rearranged, True) else rearranged


def trim(
    world: World, positions: list[Position], victims: list[Allocation], short: Short
) -> tuple[list[Position], list[Allocation]]:
    """`victims` are in order of preference, so the last is the first to be spared. Nothing may be charged."""
    ledger, needed = world.ledger, dict.fromkeys(victims)

    def charge(some: list[Position], sign: int) -> None:
        for allocation, node in some:
            ledger.charge(allocation, node, sign, True)

    charge(positions, 1)
    charge(at_their_nodes(victims), -1)
    for unit in reversed(sparable_units(victims)):
        if (rearranged := without(world, positions, unit, short)) is not None:
            charge(at_their_nodes(unit), 1)
            if rearranged is not positions:
                charge(positions, -1)
                charge(positions := rearranged, 1)
            for victim in unit:
                del needed[victim]
    charge(at_their_nodes(list(needed)), 1)
    charge(positions, -1)
    return positions, list(needed)
