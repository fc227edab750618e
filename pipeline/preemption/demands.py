"""Brings the claims that are due before the planner, and writes the decision or why there is none."""

from collections.abc import Hashable
from typing import NamedTuple

from pipeline.placement.fit import Fit
from pipeline.placement.gang_search import GangSearch
from pipeline.placement.order import Agenda
from pipeline.preemption.law import Law
from pipeline.preemption.life_cycle import is_enabled, open_preemption, requests_named
from pipeline.preemption.overdrafts import overdrafts
from pipeline.preemption.planner import Outcome, plan
from pipeline.preemption.sparing import at_their_nodes
from pipeline.state import claims
from pipeline.state.records import Allocation, Claim
from pipeline.state.world import World
from schemas.decisions import PreemptionDeclined, Usage


class Refusal(NamedTuple):
    reason: str | None
    """None if the request needs no eviction."""
    until: str
    usage: Usage | None = None
    candidates: int | None = None


def plan_due_claims(world: World) -> None:
    agenda: Agenda[Claim] = Agenda(world, future=True)
    for claim in world.due_claims:
        members = claims.members_of(claim)
        agenda.push(claim, members[0], max(member.priority for member in members))
    world.due_claims.clear()
    # Until a decision changes the future state, a request fares like the last of its shape and app.
    refusals: dict[Hashable, Refusal] = {}
    while (due := agenda.pop()) is not None:
        if world.settings.preemption == "shadow" and due.decisions:
            claims.put_to_sleep(world, due, claims.UNTIL_CONFIG)
        elif refusal := refusals.get(shape := _shape(due)) or _plan_claim(world, due):
            refusals[shape] = refusal
            _refuse(world, due, refusal)
        elif (preemption := due.preemption) is not None:
            refusals.clear()
            for allocation, node in preemption.positions() + at_their_nodes(list(preemption.victims.values())):
                agenda.touch(allocation, node.info.partition)


def _shape(claim: Claim) -> Hashable:
    one = claim.subject
    if isinstance(one, Allocation) and one.group is not None:
        return one.group, one.app, one.gang, one.may_preempt, claim.barred
    return claim


def _plan_claim(world: World, claim: Claim) -> Refusal | None:
    """Opens a preemption, or says why not."""
    requests = claims.members_of(claim)
    with world.ledger.trying([pair for pair in at_their_nodes(requests) if not pair[0].leaving], -1, True):
        if requests[0].leaving or _fits_the_future(world, requests):
            return Refusal(None, claims.UNTIL_ANY_CHANGE)
        if claim.barred or not is_enabled(world) or not all(request.may_preempt for request in requests):
            return Refusal("not_allowed", claims.UNTIL_CONFIG)
        law = Law(world, requests)
        outcome = plan(world, law, requests)
    if outcome.victims is None:
        return why_no_plan(law, outcome)
    if not outcome.victims:
        return Refusal(None, claims.UNTIL_ANY_CHANGE)
    by_priority = all(map(law.by_priority_alone, outcome.victims))
    reason = "required_node" if law.required else "priority" if by_priority else "guarantee"
    open_preemption(world, law, reason, claim, outcome)
    return None


def _fits_the_future(world: World, requests: list[Allocation]) -> bool:
    first = requests[0]
    if first.node is not None:
        with world.ledger.trying(position := [(first, first.node)], 1, True):
            overdrawn = any(overdrafts(world, position, True))
        return not overdrawn and Fit(world, first, True).passes(first.node)
    if not world.ledger.leaving and not world.preemptions:
        return False  # The future is the present, in which placement has just failed.
    if len(requests) == 1:
        return Fit(world, first, True).choose() is not None
    return bool(GangSearch(world, requests, future=True).run(limited=True))


def why_no_plan(law: Law, outcome: Outcome) -> Refusal:
    unowed = [side for side in law.sides if side.unowed and not law.required]
    if not unowed:
        reason = "search_budget" if outcome.cut_short else "no_victims"
        return Refusal(reason, claims.UNTIL_ANY_CHANGE, candidates=outcome.candidates)
    side = min(unowed, key=lambda side: side.unowed != "no_guarantee")
    until = side.leaf.lineage[-2:][0].path if side.guaranteed else claims.UNTIL_GUARANTEES_CHANGE
    if law.by_priority or side.owed or len(law.sides) > 1:
        until = claims.UNTIL_ANY_CHANGE
    return Refusal(side.unowed, until, side.overuse if side.unowed == "over_guarantee" else None)


def _refuse(world: World, claim: Claim, refusal: Refusal) -> None:
    reason, until, usage, candidates = refusal
    requests = claims.members_of(claim)
    if reason is not None and not claim.declined:
        claim.declined = True
        world.out.write(
            PreemptionDeclined, **requests_named(requests), reason=reason, usage=usage, candidates=candidates
        )
    claim.retry_ms = world.now_ms + claims.delay_ms(world, requests[0])
    claims.put_to_sleep(world, claim, until)
