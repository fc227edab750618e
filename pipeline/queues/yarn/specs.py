"""A queue's spec from its keys: its own if it is configured, and its parent's templates too if it is dynamic."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from pipeline.queues.model import ANY, Acl, Amount, AppLimit, Capacity, Creation, QueuePolicy, QueueSpec
from pipeline.queues.yarn.keys import LABELS, LEGACY_TEMPLATE, V2, Scopes

MOST_QUEUES = 1000
UNLIMITED = 2**31 - 1
ACL_WORDS = ("acl_submit_applications", "acl_administer_queue")
_ONE_WEIGHT: Capacity = {ANY: Amount("weight", Fraction(1))}
_EVERYONE = Acl(everyone=True)

Keys = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class SpecMaker:
    scopes: Scopes
    defaults: Keys
    """The cluster-wide keys that stand in for a queue's own."""
    max_apps: int
    queue_max_apps: int | None
    acls_enabled: bool

    def own_keys(self, path: str) -> Keys:
        return self.scopes.get((path, ""), {})

    def max_depth(self, path: str) -> int:
        word = f"{V2}maximum-queue-depth"
        return int(self.own_keys(path).get(word, self.defaults.get(word, 2)))

    def make(self, stated: Keys, parent: QueueSpec | None, is_parent: bool) -> QueueSpec:
        """Without children, and without leave to create any."""
        keys = {**self.defaults, **stated}
        above = parent or QueueSpec()
        partitions = keys.get(LABELS, above.partitions) if parent else above.partitions
        inherited_partition = above.policy.default_partition if partitions >= above.partitions else ""
        disabled = keys.get("disable_preemption", above.policy.preemption_disabled)
        guaranteed = by_label(stated, "capacity")
        factor = None if is_parent or keys.get("user-limit-factor", -1) == -1 else keys["user-limit-factor"]
        weights = {word[14:-7]: weight for word, weight in stated.items() if word.startswith("user-settings.")}
        running_apps = keys.get("max-parallel-apps", UNLIMITED)
        return QueueSpec(
            is_parent=is_parent,
            stopped=keys.get("state", above.stopped),
            acls=self._acls(stated, is_root=parent is None),
            guaranteed=guaranteed,
            maximum=by_label(stated, "maximum-capacity") if parent else {},
            running_apps=running_apps if 0 <= running_apps < UNLIMITED else None,
            app_limit=None if is_parent else self._app_limit(keys, guaranteed, factor),
            user_factor=factor,
            user_weights=(weights, *above.user_weights) if weights else above.user_weights,
            partitions=partitions,
            policy=QueuePolicy(
                preemption_disabled=disabled,
                priority_preemption_disabled=keys.get(
                    "intra-queue-preemption.disable_preemption", above.policy.priority_preemption_disabled
                ),
                default_partition=keys.get("default-node-label-expression", inherited_partition),
            ),
        )

    def dynamic(self, parent: QueueSpec, path: str, is_parent: bool) -> QueueSpec:
        parent_path = path.rpartition(".")[0]
        if parent.creation.managed and not is_parent:
            leaf = self.make(self.scopes.get((parent_path, LEGACY_TEMPLATE), {}), parent, False)
            return replace(leaf, app_limit=None, rationed="weight" not in kinds(leaf))
        keys: dict[str, Any] = {"capacity": _ONE_WEIGHT, "user-limit-factor": -1}
        keys |= {f"{LABELS}.{label}.capacity": _ONE_WEIGHT for label in parent.guaranteed if label}
        segments = parent_path.split(".")
        stars = range(max(0, min(len(segments) - 1, self.max_depth(parent_path))), -1, -1)
        patterns = [".".join(segments[: len(segments) - count] + [ANY] * count) for count in stars]
        for template in ("template", "parent-template" if is_parent else "leaf-template"):
            for pattern in patterns:
                keys |= self.scopes.get((pattern, f"{V2}{template}."), {})
        keys |= self.own_keys(path)
        spec = self.make(keys, parent, is_parent)
        if not is_parent:
            return spec
        return replace(spec, creation=Creation(enabled=True, max_queues=keys.get(f"{V2}max-queues", MOST_QUEUES)))

    def _acls(self, stated: Keys, is_root: bool) -> tuple[Acl, ...]:
        if is_root:
            return tuple(stated.get(word, _EVERYONE) if self.acls_enabled else _EVERYONE for word in ACL_WORDS)
        return tuple(stated[word] for word in ACL_WORDS if word in stated)

    def _app_limit(self, keys: Keys, guaranteed: Mapping[str, Capacity], factor: Fraction | None) -> AppLimit:
        base = self.max_apps if self.queue_max_apps is None else min(self.queue_max_apps, self.max_apps)
        stated = keys.get("maximum-applications", -1)
        if stated < 0:
            is_absolute = any(kind == "absolute" for kind, _ in guaranteed.get("", {}).values())
            stated = None if self.queue_max_apps is None or is_absolute else base
        user_part = None if factor is None else factor * keys.get("minimum-user-limit-percent", 100) / 100
        return AppLimit(stated, base, user_part)


def by_label(keys: Keys, word: str) -> dict[str, Capacity]:
    capacities = {"": keys[word]} if word in keys else {}
    for key, capacity in keys.items():
        if key.startswith(f"{LABELS}.") and key.endswith(f".{word}"):
            capacities[key.split(".")[1]] = capacity
    return capacities


def kinds(spec: QueueSpec) -> set[str]:
    """The forms of capacity that a queue uses. 0 percent is none, and so goes with any other."""
    amounts = (amount for capacity in spec.guaranteed.values() for amount in capacity.values())
    return {kind for kind, value in amounts if value or kind != "percent"}
