"""A cluster as plain data, and the events that describe it. Nothing here or in the oracle uses the engine's code."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple


@dataclass
class Queue:
    """Amounts are for YuniKorn; percentages, by partition, are for YARN."""

    guaranteed: dict = field(default_factory=dict)
    most: dict = field(default_factory=dict)
    most_per_user: dict = field(default_factory=dict)
    running_apps: int = 0
    percent: dict = field(default_factory=dict)
    most_percent: int = 100
    user_factor: int = 0
    policy: str = "default"
    priority_fence: bool = False
    offset: int = 0


class Node(NamedTuple):
    size: dict
    rack: str = "r"
    partition: str = ""
    exclusive: bool = True


class Rule(NamedTuple):
    scope: str
    tag: str
    least: int
    most: int


@dataclass(eq=False)
class Job:
    id: str
    app: str
    leaf: str
    size: dict
    node: str | None = None
    state: str = "waiting"
    partition: str = ""
    priority: int = 0
    preemptible: bool = True
    originator: bool = False
    may_preempt: bool = True
    tag: str | None = None
    rule: Rule | None = None
    gang: tuple | None = None
    user: str = "ann"
    order: int = 0

    def event(self):
        event = {"type": "allocation.requested" if self.state == "waiting" else f"allocation.{self.state}"}
        event |= {"id": self.id, "app": self.app, "queue": self.leaf, "user": self.user, "resources": self.size}
        event |= {name: getattr(self, name) for name in ("partition", "priority", "preemptible", "originator")}
        optional = {
            "node": self.node,
            "tags": self.tag and [self.tag],
            "constraint": self.rule and "cardinality,{},all/{},{},{}".format(*self.rule),
            "gang": self.gang and {"id": self.gang[0], "size": self.gang[1]},
        }
        return event | {name: value for name, value in optional.items() if value} | {"may_preempt": self.may_preempt}


def lineage(path):
    """From the queue up to, but without, root."""
    parts = path.split(".")
    return [".".join(parts[:end]) for end in range(len(parts), 1, -1)]


@dataclass
class Site:
    dialect: str
    queues: dict
    nodes: dict
    settings: dict = field(default_factory=dict)

    def children(self, path):
        return [one for one in self.queues if one.rpartition(".")[0] == path]

    def leaves(self):
        return [path for path in self.queues if not self.children(path)]

    def pool(self, partition):
        return partition if self.dialect == "yarn" else ""

    def guarantee(self, path, pool):
        if self.dialect == "yunikorn":
            return self.queues[path].guaranteed
        amounts = self._part(pool, [self.queues[one].percent.get(pool, 0) for one in lineage(path)])
        return amounts if any(amounts.values()) else {}

    def maximum(self, path, pool):
        if self.dialect == "yunikorn":
            return self.queues[path].most
        if pool or self.queues[path].most_percent == 100:
            return {}
        return self._part(pool, [self.queues[one].most_percent for one in lineage(path)])

    def user_maximum(self, path, pool):
        queue = self.queues[path]
        if self.dialect == "yunikorn" or not (queue.user_factor and self.guarantee(path, pool)):
            return queue.most_per_user
        percents = [100 * queue.user_factor, *(self.queues[one].percent.get(pool, 0) for one in lineage(path))]
        return {name: max(amount, 1) for name, amount in self._part(pool, percents).items()}

    def _part(self, pool, percents):
        share, total = Fraction(1), {}
        for percent in percents:
            share *= Fraction(percent, 100)
        for node in self.nodes.values():
            for name, amount in node.size.items() if node.partition == pool else ():
                total[name] = total.get(name, 0) + amount
        return {name: int(amount * share) for name, amount in total.items() if amount}

    def events(self):
        nodes = [
            {"type": "node.updated", "node": name, "resources": size, "rack": rack, "partition": pool, "exclusive": own}
            for name, (size, rack, pool, own) in self.nodes.items()
        ]
        return [self.config(), *nodes]

    def config(self):
        content = self._yarn() if self.dialect == "yarn" else self._yunikorn()
        return {"type": "config.changed", "format": self.dialect, "content": content, "settings": self.settings}

    def _yarn(self):
        labels = sorted({node.partition for node in self.nodes.values()} - {""})
        keys = {f"root.accessible-node-labels.{label}.capacity": 100 for label in labels}
        for path in ("root", *self.queues):
            if children := self.children(path):
                keys[f"{path}.queues"] = ",".join(child.rpartition(".")[2] for child in children)
        for path, queue in self.queues.items():
            keys[f"{path}.capacity"] = queue.percent.get("", 0)
            keys[f"{path}.maximum-capacity"] = queue.most_percent
            for label in labels:
                keys[f"{path}.accessible-node-labels.{label}.capacity"] = queue.percent.get(label, 0)
            if queue.user_factor:
                keys[f"{path}.user-limit-factor"] = queue.user_factor
            if queue.policy == "disabled":
                keys[f"{path}.disable_preemption"] = "true"
        return {key: str(value) for key, value in keys.items()}

    def _yunikorn(self):
        root = {"name": "root", "submitacl": "*", "queues": [self._branch(path) for path in self.children("root")]}
        return {"partitions": [{"name": "default", "queues": [root], "preemption": {"quotapreemptionenabled": True}}]}

    def _branch(self, path):
        queue = self.queues[path]
        return {
            "name": path.rpartition(".")[2],
            "resources": {"guaranteed": queue.guaranteed, "max": queue.most},
            "maxapplications": queue.running_apps,
            "limits": [{"users": ["*"], "maxresources": queue.most_per_user}] if queue.most_per_user else [],
            "properties": {
                "preemption.policy": queue.policy,
                "priority.policy": "fence" if queue.priority_fence else "default",
                "priority.offset": str(queue.offset),
            },
            "queues": [self._branch(child) for child in self.children(path)],
        }
