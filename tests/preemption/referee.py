"""Plays a site's events to an engine, follows its decisions, and holds each one about preemption against the oracle."""

from collections import Counter
from itertools import count

from tests.preemption.oracle import Question
from tests.support.cluster import Cluster

PATIENT = {"hold_timeout": "100h", "eviction_timeout": "100h"}


class Referee:
    def __init__(self, site, exact=True, judging=True, **options):
        """Unless `exact`, a plan need only be lawful, effective and without waste."""
        self.site, self.exact, self.judging = site, exact, judging
        self.cluster = Cluster(**{"checked": False} | options)
        self.jobs, self.open, self.seen, self.spared = {}, {}, Counter(), set()
        self.stalls, self._orders = Counter(), count(1)
        self.send(*site.events())
        assert self.cluster.decisions[0]["outcome"] == "applied", self.cluster.decisions[0]

    def send(self, *events):
        for decision in self.cluster.send(*events):
            assert decision["type"] != "dead_letter", decision
            if follow := getattr(self, "_" + decision["type"].replace(".", "_"), None):
                follow(decision)

    def advance(self, seconds):
        self.send({"type": "tick", "time": self.cluster.engine.clock_ms + seconds * 1000})

    def add(self, *jobs):
        for job in jobs:
            self.jobs[job.id], job.order = job, next(self._orders)
            self.send(job.event())

    def bind(self, job):
        job.state, job.order = "bound", next(self._orders)
        self.send({"type": "allocation.bound", "id": job.id, "node": job.node})

    def release(self, job):
        del self.jobs[job.id]
        self.send({"type": "allocation.released", "id": job.id})

    def refuse(self, victim):
        self.send({"type": "advice.declined", "id": victim.id, "node": victim.node})

    def victims(self):
        names = [victim["id"] for decision in self.open.values() for victim in decision["victims"]]
        return [self.jobs[name] for name in names if name in self.jobs]

    def question(self, askers):
        leaving = set(self.victims())
        promised = {self.jobs[name]: node for one in self.open.values() for name, node in one["nodes"].items()}
        future = {job: job.node for job in self.jobs.values() if job.node and job not in leaving} | promised
        future = {job: node for job, node in future.items() if job not in askers}
        return Question(self.site, future, askers, list(promised), self.spared)

    def check_that_no_plan_is_missed(self):
        busy = {*self.victims(), *(self.jobs[name] for one in self.open.values() for name in one["for"])}
        units = {}
        for job in self.jobs.values():
            if job.state in ("waiting", "reserved") and job not in busy and self.stalls[job.id] < 2:
                units.setdefault(job.gang or job, []).append(job)
        for askers in units.values():
            if not askers[0].gang or len(askers) == askers[0].gang[1]:
                assert (best := self.question(askers).best()) is None, (askers, "could evict", best)

    def _placement_verdict(self, verdict):
        job = self.jobs[verdict["id"]]
        if verdict["outcome"] == "placed":
            job.state, job.node = "held", verdict["node"]
        elif verdict["outcome"] == "revoked":
            job.state, job.node = "waiting", None

    def _preemption_decision(self, decision):
        if self.judging:
            self._judge(decision)
        self.seen["plan"] += 1
        self.seen["gang plan"] += len(decision["for"]) > 1
        self.seen[decision["reason"]] += 1
        self.open[decision["seq"]] = decision

    def _judge(self, decision):
        question = self.question([self.jobs[name] for name in decision["for"]])
        victims = {self.jobs[victim["id"]] for victim in decision["victims"]}
        assert victims <= question.future.keys(), ("already leaving", decision)
        assert question.lawful(victims), ("unlawful", decision)
        assert question.works(victims, decision["nodes"]), ("useless", decision)
        assert not question.wasteful(victims, None if self.exact else decision["nodes"]), ("wasteful", decision)
        for victim in decision["victims"]:
            job = self.jobs[victim["id"]]
            action = "evict" if job.state == "bound" else "unreserve"
            assert (victim["node"], victim["action"], victim["borrowed"]) == (job.node, action, question.borrowed(job))
        if self.exact:
            assert victims == (best := question.best()), ("not the best", decision, best)

    def _preemption_declined(self, declined):
        self.seen[declined["reason"]] += 1
        if not self.judging:
            return
        question = self.question([self.jobs[name] for name in declined["for"]])
        if self.exact:
            assert not question.fits_as_it_is(), ("it fits", declined)
            assert (best := question.best()) is None, ("there is a plan", declined, best)
        reason = "no_victims" if declined["reason"] == "search_budget" and not self.exact else declined["reason"]
        assert reason == question.why_not(), (declined, question.why_not())

    def _preemption_ended(self, ended):
        self.seen[ended["outcome"]] += 1
        decision = self.open.pop(ended["decision"])
        if ended["outcome"] == "stalled":
            self.spared |= {self.jobs.get(victim["id"]) for victim in decision["victims"]}
            self.stalls.update(decision["for"])
