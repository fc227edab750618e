"""YAML documents, sequences and Kubernetes lists.

The text is cut by its lines into documents and items, and each is parsed alone. So a huge list is streamed, and a
mistake costs only its own piece.
"""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from consumers.recordings.cursor import Cursor
from consumers.recordings.lists import KubernetesList, is_list, read_whole
from consumers.recordings.records import HELD_BYTES, TOO_LARGE, Entry, Fault, Records
from consumers.recordings.yaml_values import Built, YamlFaultError, parse_yaml

_MARKER = re.compile(r"(?:---|\.\.\.)(?=\s|$)")
_FILLER = re.compile(r"[ \t\r]*(?:#|\n|$)|%(?:YAML|TAG)")
_DASH = re.compile(r"( *)-(?=\s|$)")
_ITEMS = re.compile(r"items:[ \t\r]*(?:#|\n|$)")
_FIRST_KEY = "apiVersion:"
_BOM = "\xef\xbb\xbf"


class YamlReader:
    def __init__(self, chunks: Iterator[bytes], records: Records) -> None:
        self._cursor = Cursor(chunks, keep=HELD_BYTES)
        self._records = records
        self._anchors: dict[str, Built] = {}

    def __iter__(self) -> Iterator[Entry]:
        cursor = self._cursor
        while ahead := self._next_content():
            if _MARKER.match(ahead):
                self._anchors.clear()
                cursor.take(cursor.position + 3)
            elif dash := _DASH.match(ahead):
                yield from self._read_items(len(dash[1]), None)
            else:
                yield from self._read_document()
        if cursor.damage:
            yield False, self._records.bad(Fault("damaged_file", cursor.damage), b"", cursor.line)

    def _read_document(self) -> Iterator[Entry]:
        cursor, line = self._cursor, self._cursor.line
        opens_object = cursor.line_ahead().startswith(_FIRST_KEY)
        text = self._gather(until_items=True, opens_object=opens_object)
        if _ITEMS.match(cursor.line_ahead()):
            cursor.skip_line()
            text += cursor.skipped()
            wrapper, dash = self._wrapper(text), _DASH.match(self._next_content())
            if dash and is_list(wrapper):
                items = KubernetesList(wrapper, self._records)
                yield from self._read_items(len(dash[1]), items)
                line, text = cursor.line, self._gather(opens_object=opens_object)
                after_items = self._parse(text, line) if text else {}
                yield from items.close(after_items if isinstance(after_items, dict) else {})
                if not isinstance(after_items, dict | None) or "items" in (after_items or {}):
                    stray = Fault("invalid_yaml", "not valid YAML: this is neither an item nor the end of the list")
                    yield True, self._records.bad(after_items if isinstance(after_items, Fault) else stray, text, line)
                return
            text += self._gather(opens_object=opens_object)
        value = self._parse(text, line)
        if isinstance(value, Fault):
            yield False, self._records.bad(value, text, line)
        elif value is not None:
            for item in value if isinstance(value, list) else [value]:
                yield from read_whole(to_json(item), line, self._records)

    def _read_items(self, indentation: int, items: KubernetesList | None) -> Iterator[Entry]:
        cursor, decode = self._cursor, items.add if items else self._records.decode
        deeper = (" " * (indentation + 1), " " * indentation + "\t")
        while (dash := _DASH.match(self._next_content())) and len(dash[1]) == indentation:
            line = cursor.line
            cursor.skip_line()
            while (ahead := self._line_ahead()) and (_FILLER.match(ahead) or ahead.startswith(deeper)):
                cursor.skip_line()
            text = cursor.skipped()
            value = self._parse(text, line)
            if isinstance(value, Fault):
                yield items is not None, self._records.bad(value, text, line)
            else:
                yield from decode(to_json(value[0]), line)

    def _gather(self, *, opens_object: bool, until_items: bool = False) -> bytes:
        """The lines up to the document's end, which is also where `cat` put a second object right behind the first."""
        cursor, is_first = self._cursor, until_items
        while (ahead := self._line_ahead()) and not _MARKER.match(ahead):
            if (until_items and _ITEMS.match(ahead)) or (
                opens_object and not is_first and ahead.startswith(_FIRST_KEY)
            ):
                break
            cursor.skip_line()
            is_first = False
        return cursor.skipped()

    def _parse(self, text: bytes, line: int) -> Any:
        """The value, or a `Fault`."""
        cursor = self._cursor
        if cursor.damage and not cursor.line_ahead():
            # YAML that is cut off is still valid, so the last piece cannot be trusted.
            fault, cursor.damage = Fault("damaged_file", cursor.damage), None
            return fault
        if len(text) >= HELD_BYTES:
            return TOO_LARGE
        try:
            return parse_yaml(text, line, self._anchors)
        except YamlFaultError as error:
            return error.fault

    def _wrapper(self, text: bytes) -> dict[str, Any]:
        try:
            value = parse_yaml(text, 1, self._anchors)
        except YamlFaultError:
            return {}
        return value if isinstance(value, dict) else {}

    def _next_content(self) -> str:
        while (ahead := self._line_ahead()) and _FILLER.match(ahead):
            self._cursor.skip_line()
        self._cursor.skipped()
        return ahead

    def _line_ahead(self) -> str:
        if (ahead := self._cursor.line_ahead()).startswith(_BOM):
            self._cursor.take(self._cursor.position + len(_BOM))
            return self._cursor.line_ahead()
        return ahead
