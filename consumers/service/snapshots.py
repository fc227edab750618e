"""The snapshot envelope: each cluster's parts cut into chunks, then a manifest whose checksum covers them all.

A snapshot is only a short cut through the journal, so one that is incomplete or corrupt is passed over.
"""

import hashlib
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass

from pydantic import BaseModel

from consumers.bus.interface import Bus, Message, Record
from consumers.bus.scanning import scan_records
from consumers.service.journal import FORMAT, header, standard_headers
from consumers.service.logs import log
from schemas.topics import SNAPSHOTS

CHUNK_HEADER = "schedbus-chunk"
CHECKSUM_HEADER = "schedbus-checksum"
_CHUNK_BYTES = 512 * 1024
_FIRST_REACH = 32


class Manifest(BaseModel):
    format: int = FORMAT
    epoch: str
    time: int
    """When it was taken, by the wall clock, in milliseconds."""
    journal_offset: int
    """That of the last record that it includes."""
    decisions_offset: int
    """Every later decision is at or after this."""


@dataclass(frozen=True)
class Snapshot:
    manifest: Manifest
    first_offset: int
    chunks: dict[str, list[bytes]]
    """By cluster."""

    def parts(self, cluster: str) -> list[bytes]:
        return b"".join(self.chunks[cluster]).split(b"\n")[:-1]


def encode_snapshot(manifest: Manifest, parts: Mapping[str, Iterable[bytes]]) -> Iterator[Message]:
    """Each message costs one part's encoding at most, so the caller can decide events between them."""
    headers, checksum = standard_headers(manifest.epoch), hashlib.sha256()
    chunks = ((cluster.encode(), chunk) for cluster in parts for part in parts[cluster] for chunk in _cut(part))
    for index, (key, chunk) in enumerate(chunks):
        checksum.update(_framed(key, chunk))
        yield key, chunk, [*headers, (CHUNK_HEADER, b"%d" % index)]
    value = manifest.model_dump_json().encode()
    checksum.update(_framed(b"", value))
    yield None, value, [*headers, (CHECKSUM_HEADER, checksum.hexdigest().encode())]


async def oldest_first(bus: Bus, partition: int) -> AsyncGenerator[Snapshot]:
    async with aclosing(_intact(bus, partition, *await _bounds(bus, partition))) as found:
        async for snapshot in found:
            yield snapshot


async def newest_first(bus: Bus, partition: int) -> AsyncGenerator[Snapshot]:
    (start, end), reach = await _bounds(bus, partition), _FIRST_REACH
    while end > start:
        first = max(start, end - reach)
        found = [snapshot async for snapshot in _intact(bus, partition, first, end)]
        if found:
            end = found[0].first_offset
        else:
            reach *= 4
        while found:
            yield found.pop()
        if first == start:
            return


async def _bounds(bus: Bus, partition: int) -> tuple[int, int]:
    return (await bus.starts(partition, [SNAPSHOTS]))[SNAPSHOTS], (await bus.ends(partition, [SNAPSHOTS]))[SNAPSHOTS]


async def _intact(bus: Bus, partition: int, start: int, end: int) -> AsyncGenerator[Snapshot]:
    pending: list[Record] = []
    async with aclosing(scan_records(bus, partition, SNAPSHOTS, start, end)) as records:
        async for record in records:
            if header(record.headers, CHUNK_HEADER) == "0":
                pending = [record]
            elif pending:
                pending.append(record)
                if header(record.headers, CHECKSUM_HEADER) is not None:
                    try:
                        snapshot = _assemble(pending)
                    except ValueError as error:
                        log.warning("snapshot passed over", shard=partition, offset=record.offset, fault=str(error))
                    else:
                        yield snapshot
                    pending = []


def _assemble(records: list[Record]) -> Snapshot:
    checksum = hashlib.sha256()
    for record in records:
        checksum.update(_framed(record.key or b"", record.value or b""))
    if checksum.hexdigest() != header(records[-1].headers, CHECKSUM_HEADER):
        raise ValueError("its checksum does not match")
    manifest = Manifest.model_validate_json(records[-1].value or b"")
    if manifest.format != FORMAT:
        raise ValueError(f"its format {manifest.format} needs a newer schedbus")
    chunks: dict[str, list[bytes]] = {}
    for record in records[:-1]:
        chunks.setdefault((record.key or b"").decode(), []).append(record.value or b"")
    return Snapshot(manifest, records[0].offset, chunks)


def _cut(part: bytes) -> Iterator[bytes]:
    line = part + b"\n"
    return (line[start : start + _CHUNK_BYTES] for start in range(0, len(line), _CHUNK_BYTES))


def _framed(key: bytes, value: bytes) -> bytes:
    return b"%d %d %b%b" % (len(key), len(value), key, value)
