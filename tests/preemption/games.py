"""What is played on a random site. Each returns its referee, who has judged every decision on the way."""

from tests.preemption.model import Job
from tests.preemption.random_sites import Dice
from tests.preemption.referee import Referee


def small_game(seed, residents=9, largest_gang=4, nodes=(1, 4), node_size=(3, 6), **options):
    """Requests arrive while earlier decisions are open, and victims and bystanders go."""
    dice = Dice(seed, nodes, node_size)
    referee = Referee(dice.site, **options)
    referee.add(*dice.residents(residents))
    for _ in range(3):
        referee.add(*dice.askers(largest_gang))
        referee.advance(30)
        bystanders = [job for job in referee.jobs.values() if job.state == "bound" and not job.gang]
        if (some := dice.choice(([], [], referee.victims(), bystanders[:1]))) and dice.random() < 0.8:
            for job in some:
                referee.release(job)
        if referee.victims() and dice.random() < 0.2:
            referee.refuse(dice.choice(referee.victims()))
    # One decision can open the way for another, which is then tried a delay later.
    plans = None
    while plans != (plans := referee.seen["plan"]):
        referee.advance(30)
    if referee.judging:
        referee.check_that_no_plan_is_missed()
    return referee


def large_game(seed, nodes=(10, 30), **options):
    dice = Dice(seed, nodes, node_size=(8, 16))
    referee = Referee(dice.site, exact=False, **options)
    referee.add(*dice.residents(10_000))
    for _ in range(6):
        for _ in range(dice.randint(1, 3)):
            referee.add(*dice.askers(dice.choice((4, 20))))
        referee.advance(30)
        for job in referee.victims() if dice.random() < 0.4 else ():
            referee.release(job)
    return referee


def closed_loop(seed, dialect, by_priority, rounds=60, without=()):
    """Whatever is placed is bound, and every victim is submitted again at once. Fails unless that comes to rest."""
    dice = Dice(seed, (1, 5), dialect=dialect, without=("reservations", *without))
    dice.site.settings["priority_preemption"] = by_priority
    dice.on |= {"priorities"} if by_priority else set()
    referee = Referee(dice.site, judging=False)
    referee.add(*dice.residents(30))
    for _ in range(5):
        referee.add(*dice.askers(3))
    for _ in range(rounds):
        referee.advance(30)
        if not referee.open and not any(job.state == "held" for job in referee.jobs.values()):
            return referee
        for victim in (victims := referee.victims()):
            referee.release(victim)
        for victim in victims:
            fresh = {"id": f"j{next(dice.names)}", "state": "waiting", "node": None}
            referee.add(Job(**vars(victim) | fresh))
        for job in list(referee.jobs.values()):
            if job.state == "held":
                referee.bind(job)
    raise AssertionError(f"still evicting after {rounds} rounds")
