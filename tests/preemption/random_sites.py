"""Random sites that are nearly full, and requests that want some of them."""

from collections import Counter
from itertools import pairwise
from random import Random

from tests.preemption.model import Job, Node, Queue, Rule, Site
from tests.preemption.referee import PATIENT

SHAPES = (
    ("a", "b"),
    ("p", "p.a", "p.b"),
    ("a", "b", "c"),
    ("p", "p.a", "p.b", "c"),
    ("p", "p.a", "p.b", "q", "q.c", "q.d"),
    ("p", "p.q", "p.q.a", "p.q.b", "p.c", "d"),
)


class Dice(Random):
    """Each seed turns on only some features, or few of its requests would ever have a plan."""

    def __init__(self, seed, nodes=(1, 6), node_size=(3, 6), dialect=None, without=()):
        super().__init__(seed)
        features = ("gpu", "limits", "policies", "priorities", "kinds", "gangs", "tags", "partitions", "reservations")
        self.on = {name for name in features if self.random() < 0.4} - set(without)
        self.names = iter(range(10**9))
        dialect = dialect or self.choice(("yarn", "yunikorn"))
        queues = {f"root.{path}": Queue() for path in self.choice(SHAPES)}
        settings = PATIENT | {"priority_preemption": self.chance("priorities", 0.6)}
        self.site = Site(dialect, queues, {}, settings)
        shared = self.random() < 0.6
        for index in range(self.randint(*nodes)):
            size = {"memory": self.randint(*node_size)} | ({"gpu": self.randint(1, 4)} if "gpu" in self.on else {})
            labelled = index > 0 and self.chance("partitions", 0.5)
            partition = ("x", not shared) if labelled else ()
            self.site.nodes[f"n{index}"] = Node(size, f"r{self.randint(0, 1)}", *partition)
        whole = sum((Counter(node.size) for node in self.site.nodes.values()), Counter())
        self._divide("root", whole, whole)

    def chance(self, feature, odds):
        return feature in self.on and self.random() < odds

    def _divide(self, parent, guaranteed, most):
        children = self.site.children(parent)
        percents = {pool: self._percents(len(children)) for pool in ("", "x")}
        for index, path in enumerate(children):
            queue = self.site.queues[path]
            queue.percent = {pool: percents[pool][index] for pool in percents}
            if parent != "root":
                above = self.site.queues[parent].percent
                queue.percent = {pool: percent if above[pool] else 0 for pool, percent in queue.percent.items()}
            share = {name: amount * percents[""][index] // 100 for name, amount in guaranteed.items()}
            if self.chance("policies", 0.15):
                queue.policy = "disabled" if not self.site.children(path) else "default"
            if self.site.dialect == "yarn":
                self._limit_as_yarn(queue, not self.site.children(path))
            else:
                self._set_as_yunikorn(queue, share, most, not self.site.children(path))
            self._divide(path, share, {**most, **queue.most})

    def _percents(self, count):
        cuts = [0, *sorted(self.randint(0, 10) for _ in range(count - 1)), 10]
        return [10 * (high - low) for low, high in pairwise(cuts)]

    def _limit_as_yarn(self, queue, is_leaf):
        if self.chance("limits", 0.5):
            queue.most_percent = self.randint(max(queue.percent[""], 30), 100)
        if is_leaf and self.chance("limits", 0.3):
            queue.user_factor = 1

    def _set_as_yunikorn(self, queue, share, most, is_leaf):
        if self.random() < 0.75:
            queue.guaranteed = {name: amount for name, amount in share.items() if amount and self.random() < 0.85}
        if self.chance("limits", 0.5):
            queue.most = {name: self.randint(max(share[name], 1), most[name]) for name in most if self.random() < 0.8}
        if is_leaf and self.chance("limits", 0.3):
            queue.most_per_user = {"memory": self.randint(1, queue.most.get("memory", most["memory"]))}
        if is_leaf and self.chance("limits", 0.2):
            queue.running_apps = self.randint(1, 3)
        if self.chance("policies", 0.15):
            queue.policy = "fence"
        queue.priority_fence = self.chance("policies", 0.2)
        queue.offset = self.randint(-2, 2) if self.chance("policies", 0.4) else 0

    def job(self, leaf, largest=3, **fields):
        size = {"memory": self.randint(1, largest)} | ({"gpu": self.randint(1, 2)} if self.chance("gpu", 0.5) else {})
        number = self.randint(0, 2)
        return Job(
            f"j{next(self.names)}",
            f"{leaf}-{number}",
            leaf,
            size,
            user=("ann", "bob")[number % 2],
            priority=self.randint(0, 2) if "priorities" in self.on else 0,
            preemptible=not self.chance("kinds", 0.25),
            originator=self.chance("kinds", 0.25),
            tag=self.choice("st") if self.chance("tags", 0.6) else None,
            **fields,
        )

    def residents(self, most):
        """Most are in one leaf, which is then above its guarantee."""
        leaves, jobs = self.site.leaves(), []
        self.greedy = min(self.sample(leaves, 2), key=lambda leaf: self.site.guarantee(leaf, "").get("memory", 0))
        for name, node in self.site.nodes.items():
            free = Counter(node.size)
            for _ in range(2 * node.size["memory"]):
                leaf = self.greedy if self.random() < 0.6 else self.choice(leaves)
                job = self.job(leaf, node=name, state="reserved" if self.chance("reservations", 0.2) else "bound")
                job.partition = node.partition if node.exclusive or self.random() < 0.5 else ""
                if all(free[resource] >= amount for resource, amount in job.size.items()):
                    free.subtract(job.size)
                    jobs.append(job)
        self.shuffle(jobs)
        loose = [job for job in jobs[:most] if job.state == "bound"]
        while len(loose) > 1 and self.chance("gangs", 0.8):
            members = [loose.pop() for _ in range(self.randint(2, min(4, len(loose))))]
            gang = (f"g{next(self.names)}", len(members) - self.choice((0, 0, 1)))
            for member in members:
                member.gang = gang
        return jobs[:most]

    def askers(self, largest_gang):
        leaves = [leaf for leaf in self.site.leaves() if leaf != self.greedy or self.random() < 0.4]
        leaf = max(self.choices(leaves, k=2), key=lambda leaf: self.site.guarantee(leaf, "").get("memory", 0))
        size = self.randint(2, largest_gang) if largest_gang > 1 and self.random() < 0.4 else 1
        jobs = [self._asker(leaf, 2 if size > 1 else 4)]
        while len(jobs) < size:
            if self.random() < 0.5:
                jobs.append(Job(**vars(jobs[-1]) | {"id": f"j{next(self.names)}"}))
            else:
                jobs.append(self._asker(self.choice(leaves) if self.random() < 0.15 else leaf, 2))
        for job in jobs if size > 1 else ():
            job.gang = (f"gang-{jobs[0].id}", size)
        if size == 1 and self.chance("reservations", 0.4):
            own = [name for name, node in self.site.nodes.items() if node.partition == jobs[0].partition]
            jobs[0].state, jobs[0].node = "reserved", self.choice(own)
        return jobs

    def _asker(self, leaf, largest):
        job = self.job(leaf, largest, may_preempt=self.random() < 0.98)
        job.priority += self.chance("priorities", 0.6)
        job.partition = self.choice(list(self.site.nodes.values())).partition
        if self.chance("tags", 0.7):
            bounds = self.choice(((0, 0), (0, 0), (0, 1), (1, 99), (1, 99), (1, 1), (2, 3)))
            job.rule = Rule(self.choice(("node", "node", "rack")), self.choice("st"), *bounds)
        return job
