import json


def node_event(name, **fields):
    return {"type": "node.updated", "node": name, "resources": {"cpu": 2}, **fields}


def request(name, **fields):
    return {"type": "allocation.requested", "id": name, "app": "app", "resources": {"cpu": 1}, **fields}


def pod(name, created=None, **spec):
    metadata = {"name": name, **({"creationTimestamp": created} if created else {})}
    container = {"name": "main", "resources": {"requests": {"cpu": "1"}}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container], **spec}}


def node(name):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"allocatable": {"cpu": "2"}}}


def without_kind(item):
    return {key: value for key, value in item.items() if key not in ("kind", "apiVersion")}


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def names(events):
    """What each event is about; for a bad record, `!` and its line."""
    return [_name(event) for event in events]


def _name(event):
    if event.type == "bad_record":
        return f"!{event.source.line}"
    if hasattr(event, "object"):
        return event.object.metadata.name
    return getattr(event, "id", None) or getattr(event, "node", event.type)
