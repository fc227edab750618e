"""YAML as YuniKorn reads it: every scalar stays text, and each key remembers its line.

The tree is built from the parser's events, so that depth and aliases are counted before anything is expanded.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from pipeline.queues.findings import Unreadable, quoted
from schemas.limits import MAX_EVENT_BYTES, MAX_NESTING

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = (None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq", "merge")))
_NODE_SIZE = 16
_MOST_EXPANDED = 4 * MAX_EVENT_BYTES


class LinedMap(dict[str, Any]):
    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


@dataclass(slots=True)
class _Node:
    value: Any
    size: int
    """With its aliases written out, as is `height`."""
    height: int = 0


def load_documents(text: str) -> list[Any]:
    """The documents that are not empty."""
    builder = _Builder(yaml.parse(text, Loader=_LOADER))
    try:
        return [document for document in builder.documents() if document is not None]
    except yaml.MarkedYAMLError as fault:
        line = f"line {fault.problem_mark.line + 1}: " if fault.problem_mark else ""
        if "nesting depth" in str(fault.problem):  # Newer libyaml looks ahead, and meets its own limit first.
            raise Unreadable(f"{line}nested deeper than the limit of {MAX_NESTING}") from None
        context = f" {fault.context} from line {fault.context_mark.line + 1}" if fault.context_mark else ""
        raise Unreadable(f"{line}not valid YAML: {fault.problem}{context}") from None
    except (yaml.YAMLError, UnicodeError) as fault:
        raise Unreadable(f"not valid YAML: {' '.join(str(fault).split())}") from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, _Node] = {}
        self._expanded = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._node(next(self._events), 1).value

    def _node(self, event: Any, depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", line, depth)
        if event.tag not in _TAGS:
            raise Unreadable(f"line {line}: the tag {quoted(event.tag)} is not supported, and nothing is included")
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and not event.tag and event.value in _NULLS
            node = _Node(None if is_null else event.value, _NODE_SIZE + len(event.value))
        elif depth > MAX_NESTING:
            raise Unreadable(f"line {line}: nested deeper than the limit of {MAX_NESTING}")
        else:
            node = self._collection(isinstance(event, yaml.MappingStartEvent), line, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, line: int, depth: int) -> _Node:
        node = self._anchors.get(anchor)
        if node is None:
            raise Unreadable(f"line {line}: the alias {quoted(anchor)} has no complete anchor before it")
        self._expanded += node.size
        if self._expanded > _MOST_EXPANDED:
            raise Unreadable(f"line {line}: aliases expand to more than the limit of {_MOST_EXPANDED >> 20} MiB")
        if depth + node.height - 1 > MAX_NESTING:
            raise Unreadable(f"line {line}: an alias is nested deeper than the limit of {MAX_NESTING}")
        return node

    def _collection(self, is_map: bool, line: int, depth: int) -> _Node:
        items, lines, size, height = [], [], _NODE_SIZE, 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            item = self._node(event, depth + 1)
            items.append(item.value)
            lines.append(event.start_mark.line + 1)
            size, height = size + item.size, max(height, item.height)
        return _Node(_as_map(items, lines, line) if is_map else items, size, height + 1)


def _as_map(items: list[Any], lines: list[int], first_line: int) -> LinedMap:
    found = LinedMap(first_line)
    merged: list[Any] = []
    for key, value, line in zip(items[::2], items[1::2], lines[::2], strict=True):
        if not isinstance(key, str):
            raise Unreadable(f"line {line}: a key must be text")
        if key == "<<":
            merged += value if isinstance(value, list) else [value]
        elif key in found:
            raise Unreadable(f"line {line}: the key {quoted(key)} is already given on line {found.lines[key]}")
        else:
            found[key], found.lines[key] = value, line
    for other in merged:
        if not isinstance(other, LinedMap):
            raise Unreadable(f"line {first_line}: << can only merge maps")
        for key, value in other.items():
            if key not in found:
                found[key], found.lines[key] = value, other.lines[key]
    return found
