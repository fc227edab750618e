"""From what the API server sent to what is published: only the fields that the engine reads, so never `env`."""

from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from consumers.service.logs import log
from schemas.decoding import decode_event
from schemas.events import BadRecord, Sync, SyncKind, encode_event
from schemas.topics import input_topic

_TOPICS = {"Pod": "pods", "Node": "nodes", "ConfigMap": "config"}


class Record(NamedTuple):
    topic: str
    value: bytes
    readable: bool = True


def change_record(cluster: str, change: str, kind: str, item: dict[str, Any]) -> Record:
    stamp = {"type": change, "cluster": cluster}
    # The items of a list have no kind.
    event = decode_event(to_json(stamp | {"object": item | {"kind": kind}}))
    if not isinstance(event, BadRecord):
        return Record(input_topic(event), encode_event(event))
    metadata = item.get("metadata") or {}
    names = {key: metadata[key] for key in ("name", "namespace", "uid", "resourceVersion") if key in metadata}
    identity = to_json(stamp | {"object": {"kind": kind, "metadata": names}})
    if change == "DELETED":  # Its room must be given back, whatever else is wrong with it.
        return Record(_TOPICS[kind], identity)
    log.warning("unreadable object; sent as a dead letter", kind=kind, fault=event.message, **names)
    letter = event.model_copy(update={"cluster": cluster, "raw": identity.decode()})
    return Record(_TOPICS[kind], encode_event(letter), readable=False)


def sync_record(
    cluster: str, edge: Literal["sync.started", "sync.finished"], kind: SyncKind, count: int | None = None
) -> Record:
    return Record(kind, encode_event(Sync(type=edge, cluster=cluster, kind=kind, count=count)))
