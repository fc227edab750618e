"""Which of two plans is better, and how good a partial plan could still become.

In order: fewest opted out, fewest originators, fewest evictions that are not borrowed, fewest evictions, fewest
reservations dropped, lowest top priority, most recently bound. The five counts are packed into one `weight`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipeline.state.records import Allocation, Node
from pipeline.state.victim_table import KIND_BITS

_DIGIT_BITS = 24
WEIGHTS = [sum((kind >> bit & 1) << _DIGIT_BITS * bit for bit in range(KIND_BITS)) for kind in range(1 << KIND_BITS)]


class Candidate(NamedTuple):
    """Sorts by preference."""

    kind: int
    priority: int
    age: int
    """Lower is more recently bound."""
    allocation: Allocation
    size: dict[str, int]


class Cost(NamedTuple):
    weight: int
    top_priority: int
    ages: tuple[int, ...]


class Plan(NamedTuple):
    positions: list[tuple[Allocation, Node]]
    victims: list[Candidate]
    cost: Cost


class Shortfall(NamedTuple):
    node: Node | None
    """None for a queue's or user's limit."""
    resource: str
    amount: int
    helpers: list[Candidate]


def cost_of(victims: Sequence[Candidate]) -> Cost:
    return Cost(
        sum(WEIGHTS[victim.kind] for victim in victims),
        max((victim.priority for victim in victims), default=0),
        tuple(sorted(victim.age for victim in victims)),
    )


def outranks(one: Candidate, other: Candidate) -> bool:
    """Is every plan better with the one than with the other?"""
    if one.kind != other.kind:
        return one.kind < other.kind
    return one.priority <= other.priority and one.age < other.age


def fewest_to_cover(sizes: Iterable[int], amount: int) -> int | None:
    count = 0
    for size in sorted(sizes, reverse=True):
        if amount <= 0:
            break
        amount, count = amount - size, count + 1
    return count if amount <= 0 else None


def may_beat(best: Plan | None, chosen: list[Candidate], shortfalls: list[Shortfall]) -> bool:
    """False only if no way of covering the shortfalls gives a better plan."""
    by_node: dict[Node | None, int] = {}
    for shortfall in shortfalls:
        if (weight := _least_weight(shortfall)) is None:
            return False
        by_node[shortfall.node] = max(weight, by_node.get(shortfall.node, 0))
    if best is None:
        return True
    # Different nodes need different victims, while a limit may be met by any of those.
    to_add = max(by_node.pop(None, 0), sum(by_node.values()))
    weight = sum(WEIGHTS[victim.kind] for victim in chosen) + to_add
    if weight != best.cost.weight:
        return weight < best.cost.weight
    count = len(best.victims) - len(chosen)
    helpers = {one.age: one for shortfall in shortfalls for one in shortfall.helpers if WEIGHTS[one.kind] <= to_add}
    lowest = sorted(one.priority for one in helpers.values())[:count]
    top = max([*lowest, *(victim.priority for victim in chosen)], default=0)
    if len(lowest) < count or top != best.cost.top_priority:
        return len(lowest) == count and top < best.cost.top_priority
    newest = sorted(age for age, one in helpers.items() if one.priority <= top)[:count]
    return tuple(sorted([*newest, *(victim.age for victim in chosen)])) < best.cost.ages


def _least_weight(shortfall: Shortfall) -> int | None:
    _, resource, amount, helpers = shortfall
    count = fewest_to_cover([one.size[resource] for one in helpers], amount)
    if count is None:
        return None
    kinds = sorted(one.kind for one in helpers)
    cheapest = sum(WEIGHTS[kind] for kind in kinds[:count])
    if kinds[0] == kinds[-1]:
        return cheapest
    unavoidable = 0
    for bit in range(KIND_BITS):
        rest = amount - sum(one.size[resource] for one in helpers if not one.kind >> bit & 1)
        needed = fewest_to_cover([one.size[resource] for one in helpers if one.kind >> bit & 1], rest)
        unavoidable += (needed or 0) << _DIGIT_BITS * bit
    return max(cheapest, unavoidable)
