"""When a request that cannot be placed next comes before the preemption planner.

A claim is on a timer, due, asleep until something relevant changes, or has an open preemption.
"""

from pipeline.state.records import Allocation, Claim, Gang
from pipeline.state.timers import Timer, TimerKey
from pipeline.state.world import World

UNTIL_ANY_CHANGE, UNTIL_GUARANTEES_CHANGE, UNTIL_CONFIG = "*", "=", ""
"""What a claim sleeps on, unless it is the path of a queue whose use must fall."""


def all_claims(world: World) -> list[Claim]:
    own = [allocation.claim for allocation in world.allocations.values() if allocation.claim]
    return own + [gang.claim for gang in world.gangs.values() if gang.claim]


def members_of(claim: Claim) -> list[Allocation]:
    subject = claim.subject
    return list(subject.ready.values()) if isinstance(subject, Gang) else [subject]


def timer_of(subject: Allocation | Gang) -> TimerKey:
    if isinstance(subject, Gang):
        return (Timer.GANG_CLAIM, subject.key.id, "placeholders" if subject.key.of_placeholders else "")
    return (Timer.CLAIM, subject.id)


def delay_ms(world: World, allocation: Allocation) -> int:
    queue = allocation.app.queue
    own = queue.policy.preemption_delay_ms if queue else None
    return world.settings.preemption_delay_ms if own is None else own


def arm(world: World, subject: Allocation | Gang) -> None:
    claim = subject.claim
    if claim is None:
        claim = subject.claim = Claim(subject, world.now_ms if isinstance(subject, Gang) else subject.arrived_ms)
    if claim.preemption is not None or claim.sleep is not None:
        return
    wait_ms = max(0 if member.required_node else delay_ms(world, member) for member in members_of(claim))
    due_ms = max(claim.since_ms + wait_ms, claim.retry_ms, claim.backoff_ms)
    if due_ms <= world.now_ms:
        world.due_claims[claim] = None
    else:
        world.timers.set(timer_of(subject), due_ms)


def disarm(world: World, claim: Claim) -> None:
    world.timers.cancel(timer_of(claim.subject))
    world.due_claims.pop(claim, None)
    if claim.sleep is not None:
        sleepers = world.sleepers[claim.sleep]
        del sleepers[claim]
        if not sleepers:
            del world.sleepers[claim.sleep]
        claim.sleep = None


def put_to_sleep(world: World, claim: Claim, until: str) -> None:
    claim.sleep = until
    world.sleepers.setdefault(until, {})[claim] = None


def rouse(world: World, change: str) -> None:
    for claim in world.sleepers.pop(change, ()):
        claim.sleep = None
        arm(world, claim.subject)


def awaits_a_falling_gang(request: Allocation) -> bool:
    """Its preemption has begun to take a gang apart. Placing it now would cancel that, and leave the rest stranded."""
    preemption = request.beneficiary_of
    gangs = {victim.gang for victim in preemption.victims.values()} if preemption else ()
    return any(
        gang.done + sum(member.node_name is not None for member in gang.members.values()) < gang.size
        for gang in gangs
        if gang is not None
    )
