"""JSON as people save it: lines, concatenated or pretty-printed values, arrays and Kubernetes lists."""

import re
import sys
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from consumers.recordings.cursor import Cursor
from consumers.recordings.json_values import skip_broken, value_length
from consumers.recordings.lists import KubernetesList, is_list, read_whole
from consumers.recordings.records import HELD_BYTES, TOO_LARGE, Entry, Fault, Records
from schemas.decoding import decode_event
from schemas.events import BadRecord, WatchEvent

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_FLAT_MEMBER = rf"{_STRING}\s*+:\s*+(?:{_STRING}|[\w.+-]++|\{{[^{{}}]*+\}})"
_LIST_HEAD = re.compile(rf'\{{(?:\s*+{_FLAT_MEMBER}\s*+,){{0,16}}+\s*+"items"\s*+:\s*+\[')
_LIST_TAIL = re.compile(rf"((?:\s*+,\s*+{_FLAT_MEMBER})*+)[\s,]*+\}}")
_WRAPPER_BYTES = 64 * 1024
_SNAPSHOT = re.compile(r'\{\s*"type"\s*:\s*"snapshot"')
_ARRAY_OF_RECORDS = re.compile(r'\[\s*(?:\{|$)|\[(?:\s*(?:[\w.+-]+|"[^"]*")\s*,)+\s*\{')
_EMPTY_ARRAY = re.compile(r"\[\s*\]\s*$")
_NEXT_VALUE_OR_LINE = re.compile(r"[ \t\r]*,?[ \t\r]*(?:$\n?|(?=[{\[\x1e\xef]))")
_TRAILING_TEXT = Fault("invalid_json", "not valid JSON: more text follows the value on its line")
_NOT_CLOSED = Fault("invalid_json", "not valid JSON: the array or list that starts here is cut off or wrongly closed")


class JsonReader:
    def __init__(self, chunks: Iterator[bytes], records: Records) -> None:
        self._cursor = Cursor(chunks, keep=HELD_BYTES)
        self._records = records
        self._has_arrays = False

    def __iter__(self) -> Iterator[Entry]:
        cursor = self._cursor
        while True:
            yield from self._read_plain_lines()
            text, start = cursor.text, cursor.position
            if len(text) - start < _WRAPPER_BYTES and text.find("\n", start) < 0 and cursor.read_more():
                continue
            if not cursor.next_character():
                break
            yield from self._read_value()
            if cursor.line_behind() and (gap := _NEXT_VALUE_OR_LINE.match(cursor.line_ahead())):
                cursor.take(cursor.position + gap.end())
        if cursor.damage:
            yield self._bad(_NOT_CLOSED, b"", cursor.line)

    def _read_plain_lines(self) -> list[Entry]:
        """The fast path: events alone on their lines. Any other line is left, untouched, to the general one.

        All that have been read are decoded in one go, which is far kinder to the processor's caches than one by one.
        """
        cursor, entries = self._cursor, []
        text, start = cursor.text, cursor.position
        while (end := text.find("\n", start)) > start + 2 and not text.startswith('{"topic"', start):
            event = decode_event(raw := text[start:end].encode("latin-1"))
            if type(event) is not WatchEvent and (type(event) is BadRecord or b'"specversion"' in raw):
                break
            start = end + 1
            entries.append((False, event))
        cursor.position = start
        cursor.line += len(entries)
        return entries

    def _read_value(self) -> Iterable[Entry]:
        cursor = self._cursor
        line, ahead = cursor.line, cursor.line_ahead()
        if _EMPTY_ARRAY.match(ahead):
            raw = cursor.take(cursor.position + len(ahead)).rstrip()
            is_among_lines = cursor.next_character() == "{" or (line > 1 and not self._has_arrays)
            self._has_arrays = not is_among_lines
            return self._records.decode(raw, line) if is_among_lines else ()
        if _ARRAY_OF_RECORDS.match(ahead):
            self._has_arrays = True
            cursor.take(cursor.position + 1)
            return self._read_items(line, None)
        if not ahead.startswith("{"):
            skip_broken(cursor, in_array=False)
            return self._records.decode(cursor.skipped().rstrip(), line)
        length = value_length(cursor, _WRAPPER_BYTES)
        head = _LIST_HEAD.match(cursor.text, cursor.position, cursor.position + _WRAPPER_BYTES)
        if head and is_list(wrapper := _members(head[0] + "]}")):
            cursor.take(head.end())
            return self._read_list(wrapper, line)
        if length is TOO_LARGE:
            length = value_length(cursor, sys.maxsize if _SNAPSHOT.match(ahead) else HELD_BYTES)
        if isinstance(length, Fault):
            skip_broken(cursor, in_array=False)
            return [self._bad(length, cursor.skipped(), line)]
        raw = cursor.take(cursor.position + length)
        if _NEXT_VALUE_OR_LINE.match(cursor.line_ahead()):
            return read_whole(raw, line, self._records)
        # Perhaps a brace too many closed it early, so the value may lack fields.
        skip_broken(cursor, in_array=False)
        return [self._bad(_TRAILING_TEXT, raw + cursor.skipped(), line)]

    def _read_list(self, wrapper: dict[str, Any], line: int) -> Iterator[Entry]:
        cursor, items = self._cursor, KubernetesList(wrapper, self._records)
        tail = None
        is_closed = yield from self._read_items(line, items)
        while is_closed and not (tail := _LIST_TAIL.match(cursor.text, cursor.position)):
            if len(cursor.text) - cursor.position > _WRAPPER_BYTES or not cursor.read_more():
                break
        yield from items.close(_members('{"":0' + tail[1] + "}") if tail else {})
        if tail:
            cursor.take(tail.end())
        elif is_closed:
            if cursor.position < len(cursor.text):
                skip_broken(cursor, in_array=False)
            yield self._bad(_NOT_CLOSED, cursor.skipped(), line)

    def _read_items(self, start: int, items: KubernetesList | None) -> Generator[Entry, None, bool]:
        """Reads up to and with the closing bracket. False if there is none."""
        cursor, decode = self._cursor, items.add if items else self._records.decode
        is_indented, has_comma, is_whole = None, True, True
        while (character := cursor.next_character()) not in ("]", ""):
            if character == ",":
                has_comma = True
                cursor.take(cursor.position + 1)
                continue
            if is_indented is None:
                is_indented = bool(cursor.line_behind())
            elif is_indented and not has_comma and character in "{[" and not cursor.line_behind():
                break  # A new value was appended to a file that had been cut off.
            line, length, has_comma = cursor.line, value_length(cursor, HELD_BYTES), False
            if isinstance(length, Fault):
                is_whole = skip_broken(cursor, in_array=True)
                yield self._bad(length, cursor.skipped(), line, is_listed=items is not None)
            else:
                is_whole = True
                yield from decode(cursor.take(cursor.position + length), line)
        if character == "]":
            cursor.take(cursor.position + 1)
        elif is_whole:
            yield self._bad(_NOT_CLOSED, b"", start, is_listed=items is not None)
        return character == "]"

    def _bad(self, fault: Fault, raw: bytes, line: int, *, is_listed: bool = False) -> Entry:
        cursor = self._cursor
        if cursor.damage and not cursor.next_character():
            fault, cursor.damage = Fault("damaged_file", cursor.damage), None
        return is_listed, self._records.bad(fault, raw, line)


def _members(text: str) -> dict[str, Any]:
    try:
        members: dict[str, Any] = from_json(text.encode("latin-1"))
    except ValueError:
        return {}
    return members
