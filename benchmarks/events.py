"""One-line builders for the events that workloads are made of."""

from typing import Any

Event = dict[str, Any]
START_MS = 1_767_225_600_000


def guaranteed(name: str, **amounts: int) -> Event:
    return {"name": name, "resources": {"guaranteed": amounts}}


def config_of(*leaves: Event) -> Event:
    partition = {"name": "default", "queues": [{"name": "root", "submitacl": "*", "queues": list(leaves)}]}
    return {"type": "config.changed", "format": "yunikorn", "content": {"partitions": [partition]}, "time": START_MS}


def node(name: str, resources: Event, **more: Any) -> Event:
    return {"type": "node.updated", "node": name, "resources": resources, **more}


def request(name: str, app: str, queue: str, resources: Event) -> Event:
    return {"type": "allocation.requested", "id": name, "app": app, "queue": queue, "resources": resources}
