"""The demo's events. The words here tell only what happens to a cluster; what is decided comes from the service."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from schemas.times import format_time, parse_time

Json = dict[str, Any]

_START_MS = parse_time("2026-01-05T09:00:00Z")
_HOUR_MS = 3_600_000
_YUNIKORN = "yunikorn.apache.org/"


class Step(NamedTuple):
    text: str
    events: list[Json]
    after_s: int = 1


class Chapter(NamedTuple):
    """Each has a cluster of its own. What `setting` causes is counted but not shown."""

    title: str
    cluster: str
    setting: Step
    steps: list[Step]


def stamped_events(chapter: Chapter) -> Iterator[tuple[Step, Json]]:
    """No two have the same time, so that merging the topics gives this order back."""
    time_ms = _START_MS + _HOUR_MS * CHAPTERS.index(chapter)
    for step in (chapter.setting, *chapter.steps):
        time_ms += 1000 * step.after_s
        for index, event in enumerate(step.events):
            yield step, event | {"cluster": chapter.cluster, "time": format_time(time_ms + index)}


def _node(name: str, **fields: Any) -> Json:
    return {"type": "node.updated", "node": name, "resources": {"cpu": 8, "memory": "8Gi"}, **fields}


def _allocation(state: str, name: str, app: str, memory: str = "1Gi", **fields: Any) -> Json:
    return {"type": f"allocation.{state}", "id": name, "app": app, "resources": {"memory": memory}, **fields}


def _question(name: str, constraint: str, *tags: str) -> Json:
    return {"type": "placement.asked", "id": name, "app": "store", "constraint": constraint, "tags": list(tags)}


def _flagged_pod(name: str, **metadata: Any) -> Json:
    groups = [{"name": "workers", "minMember": 2, "minResource": {"cpu": "2"}}]
    annotations = {
        f"internal.{_YUNIKORN}placeholder": "true",
        f"{_YUNIKORN}task-group-name": "workers",
        f"{_YUNIKORN}task-groups": json.dumps(groups),
    }
    metadata |= {"name": name, "uid": name, "namespace": "ml", "labels": {"applicationId": "train"}}
    spec = {"schedulerName": "yunikorn", "containers": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]}
    return {
        "type": "ADDED",
        "object": {"kind": "Pod", "metadata": metadata | {"annotations": annotations}, "spec": spec},
    }


def _user_queues(*, rule_creates: bool, parent_allows: bool) -> Json:
    own_queue = {"policy": "user", "parentQueue": "root.users", "create": rule_creates, "fallbackResult": "skip"}
    rules = [{"type": "user", "matches": "*", **rule} for rule in (own_queue, {"policy": "defaultQueue"})]
    content = {
        "root.queues": "default,users",
        "root.default.capacity": "1w",
        "root.users.capacity": "3w",
        "root.users.queues": "ops",
        "root.users.ops.capacity": "1w",
        "root.users.auto-queue-creation-v2.enabled": str(parent_allows).lower(),
        "mapping-rule-format": "json",
        "mapping-rule-json": json.dumps({"rules": rules}),
    }
    return {"type": "config.changed", "format": "yarn", "content": content}


def _halves_of_gpu() -> Json:
    content = {"root.queues": "batch,prod", "root.accessible-node-labels.gpu.capacity": "100"}
    for queue in ("root.batch", "root.prod"):
        content[f"{queue}.capacity"] = content[f"{queue}.accessible-node-labels.gpu.capacity"] = "50"
        content[f"{queue}.accessible-node-labels"] = "gpu"
    return {"type": "config.changed", "format": "yarn", "content": content}


_OWNED_BY_DRIVER = [{"kind": "Pod", "name": "driver", "uid": "driver", "controller": False}]
_TAGS = {"n1": ["db"], "n2": ["db", "web"], "n3": ["db", "web", "web", "web"]}
_BATCH = {"queue": "root.batch", "partition": "gpu"}

CHAPTERS = [
    Chapter(
        "A pod fakes the placeholder flag (YUNIKORN-3461)",
        "gangs",
        Step("Two empty nodes.", [_node("n1"), _node("n2")]),
        [
            Step("A driver that defines a gang of two claims to be a placeholder.", [_flagged_pod("driver")]),
            Step(
                "Two pods that it owns make the same claim.",
                [_flagged_pod(name, ownerReferences=_OWNED_BY_DRIVER) for name in ("spot-1", "spot-2")],
            ),
        ],
    ),
    Chapter(
        "One constraint counts several tags (YARN-8195)",
        "tags",
        Step(
            "n1 runs db; n2 runs db and web; n3 runs db and three of web.",
            [
                *map(_node, _TAGS),
                *(
                    _allocation("bound", f"{node}-{index}", "store", node=node, tags=[tag])
                    for node, tags in _TAGS.items()
                    for index, tag in enumerate(tags)
                ),
            ],
        ),
        [
            Step(
                "cache needs 1 to 2 each of db and web on its node.",
                [_question("cache", "cardinality,node,db,web,1,2")],
            )
        ],
    ),
    Chapter(
        "The first of its kind has nobody to sit beside (YARN-7682)",
        "affinity",
        Step("Two empty nodes.", [_node("n1"), _node("n2")]),
        [
            Step(
                "zk-1 is tagged zk and client is not. Both need a node that runs zk.",
                [_question("zk-1", "in,node,zk", "zk"), _question("client", "in,node,zk")],
            )
        ],
    ),
    Chapter(
        "The config changes under an app (YARN-10506)",
        "queues",
        Step(
            "Rule 1 creates a queue for each user under root.users (weight 3w). Rule 2 is the default queue.",
            [_user_queues(rule_creates=True, parent_allows=True), _node("n1")],
        ),
        [
            Step("ann submits etl, which asks for room.", [_allocation("requested", "etl-1", "etl", user="ann")]),
            Step(
                "Before it starts, root.users stops allowing new queues.",
                [_user_queues(rule_creates=True, parent_allows=False)],
            ),
            Step("bo submits report.", [{"type": "app.submitted", "app": "report", "user": "bo"}]),
        ],
    ),
    Chapter(
        "A reservation loses its partition, and a victim stays (YARN-8743)",
        "preemption",
        Step(
            "batch and prod are each guaranteed half of partition gpu's 8Gi. batch-1, 2 and 3 run with 2Gi each.",
            [
                _halves_of_gpu(),
                _node("g1", partition="gpu", exclusive=False),
                *(_allocation("bound", f"batch-{n}", "crunch", "2Gi", node="g1", **_BATCH) for n in (1, 2, 3)),
            ],
        ),
        [
            Step(
                "batch-4 asks for the last 2Gi of gpu, and is reserved by an event that names no partition.",
                [
                    _allocation("requested", "batch-4", "crunch", "2Gi", **_BATCH),
                    {"type": "allocation.reserved", "id": "batch-4", "node": "g1", "partition": ""},
                    {"type": "allocation.bound", "id": "batch-4", "node": "g1"},
                ],
            ),
            Step(
                "batch-4 is bound, and prod asks for 2Gi.",
                [_allocation("requested", "prod-1", "serve", "2Gi", queue="root.prod", partition="gpu")],
            ),
            Step("30 s pass.", [{"type": "tick"}], after_s=30),
            Step("Two minutes pass, and nothing has left the node.", [{"type": "tick"}], after_s=120),
            Step("batch-3 ends.", [{"type": "allocation.released", "id": "batch-3"}]),
        ],
    ),
]
