"""The live queues, by path and by short name, with the sums over siblings that keep a guarantee cheap."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator
from fractions import Fraction

from pipeline.queues.model import ROOT, AmountKind, QueueConfig, QueuePolicy, QueueSpec


class Queue:
    """One object for as long as its path exists. After a config changes it may hold both apps and children."""

    __slots__ = (
        "apps",
        "arrival",
        "arrivals",
        "children",
        "claims",
        "draining",
        "dynamic",
        "lineage",
        "name",
        "parent",
        "path",
        "policy",
        "spec",
        "started",
        "unproven",
        "unproven_children",
        "users",
    )

    def __init__(self, name: str, parent: Queue | None) -> None:
        self.name = name
        self.path: str = f"{parent.path}.{name}" if parent else name
        self.parent = parent
        self.lineage: tuple[Queue, ...] = (self, *parent.lineage) if parent else (self,)
        self.spec: QueueSpec
        self.policy: QueuePolicy
        self.dynamic = False
        self.draining = False
        self.apps = 0  # Here and below, as is `started`.
        self.started = 0
        self.users: dict[str, int] = {}
        self.unproven = False  # Dynamic, nothing started, and not yet checked against the newest config.
        self.unproven_children = 0
        self.children: dict[str, Queue] = {}
        self.claims: dict[tuple[str, str, AmountKind], Fraction] = {}  # The children's, by pool and resource.
        self.arrival = 0
        self.arrivals: list[int] = []  # Of the rationed children.

    def __repr__(self) -> str:
        return f"Queue({self.path!r})"

    def rank(self, child: Queue) -> int:
        return bisect_left(self.arrivals, child.arrival)

    def set_unproven(self, unproven: bool) -> None:
        if self.parent:
            self.parent.unproven_children += unproven - self.unproven
        self.unproven = unproven


class Directory:
    def __init__(self, config: QueueConfig, earlier: Directory | None = None) -> None:
        """Holds the configured queues, reusing the objects of an earlier directory."""
        self.config = config
        self.by_path: dict[str, Queue] = {}
        self._by_name: dict[str, dict[str, Queue]] = {}
        self._arrivals = 0
        self.root = self._plant(ROOT, None, config.root, earlier.by_path if earlier else {})

    def named(self, name: str) -> Iterator[Queue]:
        """The queues that YARN's short name may mean. A draining queue has given up its name."""
        return iter((self.root,) if name == ROOT else self._by_name.get(name, {}).values())

    def add(self, queue: Queue, spec: QueueSpec, *, dynamic: bool = False, draining: bool = False) -> Queue:
        queue.spec, queue.policy, queue.dynamic, queue.draining = spec, spec.policy, dynamic, draining
        queue.children, queue.claims, queue.arrivals = {}, {}, []
        queue.unproven, queue.unproven_children = False, 0
        self._arrivals = queue.arrival = self._arrivals + 1
        self.by_path[queue.path] = queue
        if queue.parent:
            queue.parent.children[queue.name] = queue
            if not draining:
                self._by_name.setdefault(queue.name, {})[queue.path] = queue
                self._claim(queue.parent, queue, 1)
        return queue

    def remove(self, queue: Queue) -> None:
        assert queue.parent is not None
        queue.set_unproven(False)
        del self.by_path[queue.path], queue.parent.children[queue.name]
        if not queue.draining:
            del self._by_name[queue.name][queue.path]
            if not self._by_name[queue.name]:
                del self._by_name[queue.name]
            self._claim(queue.parent, queue, -1)

    def _plant(self, name: str, parent: Queue | None, spec: QueueSpec, earlier: dict[str, Queue]) -> Queue:
        path = f"{parent.path}.{name}" if parent else name
        queue = self.add(earlier.get(path) or Queue(name, parent), spec)
        for child_name, child in spec.children.items():
            self._plant(child_name, queue, child, earlier)
        return queue

    def _claim(self, parent: Queue, child: Queue, sign: int) -> None:
        if child.spec.rationed and sign > 0:
            insort(parent.arrivals, child.arrival)
        elif child.spec.rationed:
            del parent.arrivals[parent.rank(child)]
        elif self.config.dialect == "yarn":
            for pool, capacity in child.spec.guaranteed.items():
                for resource, (kind, value) in capacity.items():
                    key = (pool, resource, kind)
                    parent.claims[key] = parent.claims.get(key, 0) + sign * value
