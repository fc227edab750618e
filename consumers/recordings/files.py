"""The events of one file. Its format is told by its content, never by its name."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from consumers.recordings.errors import DamagedStreamError, RecordingError
from consumers.recordings.json_text import JsonReader
from consumers.recordings.records import TOO_LARGE, Entry, OnSnapshot, Records
from consumers.recordings.streams import read_chunks
from schemas.events import WatchEvent
from schemas.limits import MAX_EVENT_BYTES

_HEAD_BYTES = 64 * 1024
_SURELY_EVENTS = re.compile(rb'\s*\{\s*"(?:type|topic|apiVersion|kind)"')
_COMMENTS = re.compile(rb"(?:\s++|#[^\n]*+)*+")
_JSON_LINE = re.compile(rb'^(?:\[\s*)?\{\s*"', re.MULTILINE)
_YAML_LINE = re.compile(rb"""^ *(?:---|- |["']?[\w./-]+["']? *:(?:\s|$))""", re.MULTILINE)
_WATCH_OBJECT = re.compile(rb'"object\\?"\s*:|^object:', re.MULTILINE)
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1a\x1c\x1d\x1f]")


def read_file(
    path: str, on_read: Callable[[int], None], on_snapshot: OnSnapshot | None, *, is_alone: bool
) -> Iterator[Entry]:
    head, chunks = _read_head(read_chunks(path, on_read), may_hurry=is_alone)
    records = Records(path, on_snapshot)
    entries = iter(JsonReader(chunks, records) if _SURELY_EVENTS.match(head) else _reader(path, head, chunks, records))
    if not is_alone and not _WATCH_OBJECT.search(head):
        entries = _lone_config_map_first(entries)
    yield from entries
    records.close()


def _reader(path: str, head: bytes, chunks: Iterator[bytes], records: Records) -> Iterable[Entry]:
    # Imported here, so that plain JSON events do not wait for the YAML and XML parsers to load.
    from consumers.recordings.config_files import looks_like_config, parse_config_file
    from consumers.recordings.yaml_text import YamlReader

    if len(_BINARY.findall(head)) * 50 > len(head) and not _JSON_LINE.search(head):
        raise RecordingError(f"{path}: is binary, not JSON or YAML")
    if b"\r" in head and b"\n" not in head:
        head, chunks = head.replace(b"\r", b"\n"), (chunk.replace(b"\r", b"\n") for chunk in chunks)
    if not looks_like_config(head.decode(errors="replace")):
        return YamlReader(chunks, records) if _is_yaml(head) else JsonReader(chunks, records)
    content = b""
    try:
        for chunk in chunks:
            if len(content := content + chunk) > MAX_EVENT_BYTES:
                return [(True, records.bad(TOO_LARGE, head, 1))]
        return [(True, parse_config_file(content, Path(path)).event)]
    except DamagedStreamError as error:
        raise RecordingError(f"{path}: {error}") from None
    except ValueError as error:
        raise RecordingError(str(error)) from None


def _lone_config_map_first(entries: Iterator[Entry]) -> Iterator[Entry]:
    """A manifest of the scheduler's ConfigMap, beside other files, is a config file too."""
    first = list(islice(entries, 2))
    if len(first) == 1 and isinstance(event := first[0][1], WatchEvent) and event.object.kind == "ConfigMap":
        return iter([(True, event)])
    return chain(first, entries)


def _read_head(chunks: Iterator[bytes], *, may_hurry: bool) -> tuple[bytes, Iterator[bytes]]:
    """The same head however a pipe delivers it. With `may_hurry`, a live stream of events is not kept waiting."""
    head = b""
    try:
        for chunk in chunks:
            head += chunk
            if len(head) >= _HEAD_BYTES or (may_hurry and _SURELY_EVENTS.match(head)):
                break
    except DamagedStreamError as error:
        chunks = _raising(error)
    return head[:_HEAD_BYTES], chain([head], chunks)


def _raising(error: Exception) -> Iterator[bytes]:
    yield b""
    raise error


def _is_yaml(head: bytes) -> bool:
    start = head[comments.end() :] if (comments := _COMMENTS.match(head)) else head
    if start.startswith((b"---", b"%YAML")):
        return True
    # A first line of junk does not make JSON lines something else.
    if start.startswith((b"{", b"[")) or (_JSON_LINE.search(start) and b"\n---" not in start):
        return False
    return not start or bool(_YAML_LINE.search(start))
