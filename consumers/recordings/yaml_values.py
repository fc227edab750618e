"""One piece of YAML as a JSON value, built from the C parser's events so that depth and aliases stay bounded.

Only what JSON would spell the same way stops being text: `no`, `on`, `010`, `1.10` and timestamps stay as written,
and the field that they are given to decides what they mean.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from consumers.recordings.records import TOO_DEEP, TOO_LARGE, Fault
from schemas.limits import MAX_EVENT_BYTES, MAX_NESTING

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,29}|(-?[0-9]{1,15}\.[0-9]{0,14}[1-9])")
_CORE = "tag:yaml.org,2002:"
_TYPED_TAGS = {_CORE + name for name in ("int", "float", "bool", "null")}
_KNOWN_TAGS = {None, "!", *_TYPED_TAGS, *(_CORE + name for name in ("str", "timestamp", "map", "seq", "merge"))}
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class YamlFaultError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Built(NamedTuple):
    value: Any
    size: int
    """About the bytes of its JSON, with aliases expanded."""
    depth: int


def parse_yaml(text: bytes, first_line: int, anchors: dict[str, Built]) -> Any:
    """`anchors` is shared by the pieces of one document."""
    try:
        events = yaml.parse(text, Loader=_Loader)
        builder = _Builder(events, first_line, anchors)
        documents = [builder.build(event, 0).value for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # Newer libyaml looks ahead, and meets its own limit first.
            raise YamlFaultError(TOO_DEEP) from None
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise _invalid(f"{error.problem} {error.context or ''}".strip(), line) from None
    except yaml.YAMLError as error:
        problem = getattr(error, "reason", "cannot be read")
        raise _invalid(problem, first_line + text.count(b"\n", 0, getattr(error, "position", 0))) from None
    if len(documents) > 1:
        raise _invalid("a `---` must start its own line", first_line)
    return documents[0] if documents else None


def _invalid(problem: str, line: int) -> YamlFaultError:
    return YamlFaultError(Fault("invalid_yaml", f"not valid YAML: {problem} at line {line}"))


class _Builder:
    def __init__(self, events: Iterator[Any], first_line: int, anchors: dict[str, Built]) -> None:
        self._events = events
        self._first_line = first_line
        self._anchors = anchors

    def build(self, event: Any, level: int) -> Built:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fault(f"the alias *{str(event.anchor)[:80]} has no finished anchor", event)
            return self._anchors[event.anchor]
        if event.tag not in _KNOWN_TAGS:
            raise self._fault(f"the tag {event.tag[:80]} is not read", event)
        if isinstance(event, yaml.ScalarEvent):
            is_plain = (event.tag is None and not event.style) or event.tag in _TYPED_TAGS
            built = Built(_plain(event.value) if is_plain else event.value, len(event.value) + 1, 0)
        else:
            built = self._collection(isinstance(event, yaml.MappingStartEvent), level + 1)
        if event.anchor:
            self._anchors[event.anchor] = built
        return built

    def _collection(self, is_mapping: bool, level: int) -> Built:
        # An item of a list stands two levels down; its own limit is checked on decoding.
        if level > MAX_NESTING + 2:
            raise YamlFaultError(TOO_DEEP)
        items: list[Any] = []
        members: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        size = depth = 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            key = self._key(event, members) if is_mapping else ""
            child = self.build(next(self._events) if is_mapping else event, level)
            size, depth = size + len(key) + child.size + 1, max(depth, child.depth)
            if size > MAX_EVENT_BYTES or level + depth > MAX_NESTING + 2:
                raise YamlFaultError(TOO_LARGE if size > MAX_EVENT_BYTES else TOO_DEEP)
            if not is_mapping:
                items.append(child.value)
            elif key == "<<" and not getattr(event, "style", None):
                for source in child.value if isinstance(child.value, list) else [child.value]:
                    if not isinstance(source, dict):
                        raise self._fault("`<<` must be given mappings", event)
                    for name, value in source.items():
                        merged.setdefault(name, value)
            else:
                members[key] = child.value
        return Built(merged | members if is_mapping else items, size + 1, depth + 1)

    def _key(self, event: Any, members: dict[str, Any]) -> str:
        if isinstance(event, yaml.CollectionStartEvent):
            raise self._fault("a key must be text", event)
        key = self.build(event, 0).value
        key = event.value if isinstance(event, yaml.ScalarEvent) else key
        if not isinstance(key, str):
            raise self._fault("a key must be text", event)
        if key in members:
            raise self._fault(f"the key {key[:80]!r} is given twice (is a `---` missing?)", event)
        return key

    def _fault(self, problem: str, event: Any) -> YamlFaultError:
        return _invalid(problem, self._first_line + event.start_mark.line)


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number and not number[1]:
        return int(text)
    return float(text) if number and repr(float(text)) == text else text
