"""The journal's format: the events in the order that the engines saw them, keyed by cluster.

The last record of each transaction has a header that says where the input goes on and what was decided.
"""

import hashlib
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from consumers.bus.interface import Bus, Headers, Offsets, Record
from consumers.bus.scanning import scan, scan_records
from consumers.service.errors import CannotContinue
from schemas.decoding import decode_event
from schemas.events import BadRecord, EngineChanged, Event, encode_event
from schemas.limits import MAX_EVENT_BYTES
from schemas.topics import JOURNAL

FORMAT = 1
FORMAT_HEADER = "schedbus-format"
EPOCH_HEADER = "schedbus-epoch"
COMMIT_HEADER = "schedbus-commit"


class Decided(NamedTuple):
    """A cluster's last `seq` after a transaction, and the hash of its decisions in that transaction."""

    seq: int
    hash: str


class Commit(BaseModel):
    engine: int
    partitions: int
    next: Offsets
    """The first offset of each input topic that is not yet journalled."""
    decided: dict[str, Decided]
    """For each cluster that had an event."""


@dataclass(frozen=True)
class Transaction:
    offset: int
    """That of its last record."""
    epoch: str
    commit: Commit
    records: Sequence[Record]


def standard_headers(epoch: str) -> list[tuple[str, bytes]]:
    return [(FORMAT_HEADER, b"%d" % FORMAT), (EPOCH_HEADER, epoch.encode())]


def header(headers: Headers, name: str) -> str | None:
    for key, value in headers:
        if key == name:
            return (value or b"").decode(errors="replace")
    return None


def hash_decisions(lines: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:16]


def encode_entry(event: Event, topic: str, partition: int, offset: int) -> bytes:
    """An event with its place in the input. A bad record's `source` is its own, so there the key is `via`."""
    key = "via" if type(event) is BadRecord else "source"
    place = f',"{key}":{{"topic":"{topic}","partition":{partition},"offset":{offset}}}}}'
    return encode_event(event)[:-1] + place.encode()


def decode_entry(line: bytes) -> Event:
    if len(line) > MAX_EVENT_BYTES:  # Only a list of open advice is ever journalled above the limit.
        return EngineChanged.model_validate_json(line)
    return decode_event(line)


async def transactions(bus: Bus, partition: int, start: int, end: int) -> AsyncGenerator[Transaction]:
    records: list[Record] = []
    async with aclosing(scan(bus, partition, JOURNAL, start, end)) as stretches:
        async for stretch in stretches:
            for record in stretch:
                records.append(record)
                if len(record.headers) != 2 or not record.key:
                    yield _transaction(bus, partition, records)
                    records = []
    if records:
        raise _damaged(bus, partition, records[-1], "the transaction has no end")


async def last_transaction(bus: Bus, partition: int, start: int, end: int) -> Transaction | None:
    """Holds only its last record."""
    reach = 8
    while end > start:
        first = max(start, end - reach)
        if records := [record async for record in scan_records(bus, partition, JOURNAL, first, end)]:
            return _transaction(bus, partition, records[-1:])
        end, reach = first, min(4 * reach, 10_000)
    return None


def _transaction(bus: Bus, partition: int, records: list[Record]) -> Transaction:
    last = records[-1]
    version, epoch, commit = (header(last.headers, name) for name in (FORMAT_HEADER, EPOCH_HEADER, COMMIT_HEADER))
    if version and version != str(FORMAT):
        raise CannotContinue(f"{bus.prefix}.{JOURNAL} has format {version[:20]}, which needs a newer schedbus")
    if not (version and epoch and commit and last.key):
        raise _damaged(bus, partition, last, "it lacks a key or one of our headers")
    try:
        return Transaction(last.offset, epoch, Commit.model_validate_json(commit), records)
    except ValidationError:
        raise _damaged(bus, partition, last, f"its {COMMIT_HEADER} header cannot be read") from None


def _damaged(bus: Bus, partition: int, record: Record, fault: str) -> CannotContinue:
    where = f"{bus.prefix}.{JOURNAL}, partition {partition}, offset {record.offset}"
    return CannotContinue(f"the journal is damaged at {where}: {fault}. Only schedbus run may write to that topic")
