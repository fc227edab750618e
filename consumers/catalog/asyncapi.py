"""The service's topics as an AsyncAPI 3.0 document. `send` and `receive` are as schedbus sees them."""

import json
from importlib.metadata import version

from consumers.catalog.json_schema import DEFINITIONS, Schema, definitions, title_of
from consumers.catalog.messages import MESSAGES, OBJECTS, object_topic
from schemas.topics import INPUTS, JOURNAL, OUTPUTS

_SCHEMAS = "#/components/schemas/"
_KEY = {"kafka": {"key": {"type": "string", "description": "The cluster's name, partitioned by Java's murmur2."}}}
_HEADERS = {
    "type": "object",
    "properties": {
        "schedbus-format": {"type": "string", "description": "The version of the stored format."},
        "schedbus-epoch": {"type": "string", "description": "Changes only if the journal, and `seq`, start anew."},
    },
}
_DESCRIPTION = (
    "Events are facts and decisions are advice. Read the output topics with `isolation.level=read_committed`: each "
    "decision then appears exactly once, and in the `decisions` topic a cluster's `seq` has no gaps."
)


def asyncapi(prefix: str) -> Schema:
    carried: dict[str, list[str]] = {topic: [] for topic in (*INPUTS, *OUTPUTS, JOURNAL)}
    messages = {}
    for message in MESSAGES:
        title = title_of(message)
        messages[title] = _message(message.type, title) | ({"headers": _HEADERS} if message.kind == "decision" else {})
        for topic in {*message.topics, *[JOURNAL] * (message.kind == "event")}:
            carried[topic].append(title)
    for model in OBJECTS:
        messages[model.__name__] = _message(model.__name__, model.__name__)
        carried[object_topic(model)].append(model.__name__)
    channels = {
        topic: {
            "address": f"{prefix}.{topic}",
            "messages": {title: {"$ref": f"#/components/messages/{title}"} for title in titles},
        }
        for topic, titles in carried.items()
    }
    actions = {topic: "receive" if topic in INPUTS else "send" for topic in carried}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "schedbus", "version": version("schedbus"), "description": _DESCRIPTION},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": {
            f"{action}-{topic}": {"action": action, "channel": {"$ref": f"#/channels/{topic}"}}
            for topic, action in actions.items()
        },
        "components": {
            "messages": messages,
            "schemas": json.loads(json.dumps(definitions()).replace(DEFINITIONS, _SCHEMAS)),
        },
    }


def _message(name: str, title: str) -> Schema:
    summary = definitions()[title].get("description", f"A bare {title}, which counts as MODIFIED.")
    return {"name": name, "summary": summary, "payload": {"$ref": _SCHEMAS + title}, "bindings": _KEY}
