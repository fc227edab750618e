"""Brings the claims that are due before the planner, and writes the decision or why there is none."""

from pipeline.placement.fit import Fit
from pipeline.placement.gang_search import GangSearch
from pipeline.placement.limits import first_excess
from pipeline.placement.order import Agenda
from pipeline.preemption.law import Law
from pipeline.preemption.life_cycle import is_enabled, open_preemption, requests_named
from pipeline.preemption.planner import Outcome, plan
from pipeline.preemption.sparing import at_their_nodes
from pipeline.state import claims
from pipeline.state.records import Allocation, Claim
from pipeline.state.world import World
from schemas.decisions import PreemptionDeclined, Usage


def plan_due_claims(world: World) -> None:
    agenda: Agenda[Claim] = Agenda(world, future=True)
    for claim in world.due_claims:
        members = claims.members_of(claim)
        agenda.push(claim, members[0], max(member.priority for member in members))
    world.due_claims.clear()
    while (due := agenda.pop()) is not None:
        _plan_claim(world, due)
        if (preemption := due.preemption) is not None:
            for allocation, node in preemption.positions() + at_their_nodes(list(preemption.victims.values())):
                agenda.touch(allocation, node.info.partition)


def _plan_claim(world: World, claim: Claim) -> None:
    requests = claims.members_of(claim)
    if world.settings.preemption == "shadow" and claim.decisions:
        claims.put_to_sleep(world, claim, claims.UNTIL_CONFIG)
        return
    with world.ledger.trying([pair for pair in at_their_nodes(requests) if not pair[0].leaving], -1, True):
        if requests[0].leaving or _fits_the_future(world, requests):
            _rest(world, claim, claims.UNTIL_ANY_CHANGE)
            return
        if claim.barred or not is_enabled(world) or not all(request.may_preempt for request in requests):
            _decline(world, claim, "not_allowed", claims.UNTIL_CONFIG)
            return
        law = Law(world, requests)
        outcome = Outcome([], None, False, 0) if law.is_hopeless else plan(world, law, requests)
    if outcome.victims is None:
        _explain(world, claim, law, outcome)
    elif not outcome.victims:
        _rest(world, claim, claims.UNTIL_ANY_CHANGE)
    else:
        by_priority = all(map(law.by_priority_alone, outcome.victims))
        reason = "required_node" if law.required else "priority" if by_priority else "guarantee"
        open_preemption(world, law, reason, claim, outcome)


def _fits_the_future(world: World, requests: list[Allocation]) -> bool:
    first = requests[0]
    if first.node is not None:
        asks = [(first, first.node.info.partition)]
        return Fit(world, first, True).passes(first.node) and first_excess(world, asks, True) is None
    if not world.ledger.leaving and not world.preemptions:
        return False  # The future is the present, in which placement has just failed.
    if len(requests) == 1:
        return Fit(world, first, True).choose() is not None
    return bool(GangSearch(world, requests, future=True).run(limited=True))


def _explain(world: World, claim: Claim, law: Law, outcome: Outcome) -> None:
    unowed = None if law.required else next((side for side in law.sides if not side.owed_by_another_leaf), None)
    if unowed is None:
        reason = "search_budget" if outcome.cut_short else "no_victims"
        _decline(world, claim, reason, claims.UNTIL_ANY_CHANGE, candidates=outcome.candidates)
        return
    until = unowed.leaf.lineage[-2:][0].path if unowed.guaranteed else claims.UNTIL_GUARANTEES_CHANGE
    if law.by_priority or unowed.owed or len(law.sides) > 1:
        until = claims.UNTIL_ANY_CHANGE
    if unowed.guaranteed:
        _decline(world, claim, "over_guarantee", until, unowed.overuse)
    else:
        _decline(world, claim, "no_guarantee", until)


def _decline(
    world: World, claim: Claim, reason: str, until: str, usage: Usage | None = None, candidates: int | None = None
) -> None:
    if not claim.declined:
        claim.declined = True
        named = requests_named(claims.members_of(claim))
        world.out.write(PreemptionDeclined, **named, reason=reason, usage=usage, candidates=candidates)
    _rest(world, claim, until)


def _rest(world: World, claim: Claim, until: str) -> None:
    claim.retry_ms = world.now_ms + claims.delay_ms(world, claims.members_of(claim)[0])
    claims.put_to_sleep(world, claim, until)
