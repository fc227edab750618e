"""Sending whole record batches, which is several times cheaper than a record at a time, and transactions."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from aiokafka.errors import MessageSizeTooLargeError, RecordListTooLargeError
from aiokafka.producer import sender
from aiokafka.producer.message_accumulator import BatchBuilder

from consumers.bus.interface import BusError, Message, Offsets, Refused
from consumers.bus.kafka_calls import calling, stop
from schemas.topics import JOURNAL, SNAPSHOTS

_BATCH_BYTES = 900_000
"""Within a broker's default limit, in case the topics were made by hand."""
_PLAIN, _GZIP, _ZSTD = 0, 1, 4
_SEQUENCE_LIMIT = 2**30
"""aiokafka wraps its sequence numbers wrongly at 2**31 records."""

# A transaction cannot begin until the last one's markers are written, which takes a few milliseconds. aiokafka has no
# setting for how soon it asks again, and its 20 ms would be most of a decision's delay.
sender.BACKOFF_OVERRIDE = 0.002


class Batches:
    """Sends through any producer, and remembers which topics take only smaller batches."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._batch_bytes: dict[str, int] = {}

    async def send(
        self, producer: Any, messages: Mapping[tuple[str, int], Sequence[Message]], *, transactional: bool
    ) -> list[int]:
        """Returns the last offsets. Every batch's outcome is awaited: aiokafka would commit in spite of a failure."""
        sending = (self._send(producer, *place, batch, transactional) for place, batch in messages.items())
        outcomes = await asyncio.gather(*sending, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return [outcome for outcome in outcomes if isinstance(outcome, int)]

    async def _send(
        self, producer: Any, topic: str, partition: int, messages: Sequence[Message], transactional: bool
    ) -> int:
        last_offset = -1
        for batch in self._build(topic, messages, transactional):
            count, size = batch.record_count(), batch.size()
            try:
                stored = await (await producer.send_batch(batch, f"{self._prefix}.{topic}", partition=partition))
            except (MessageSizeTooLargeError, RecordListTooLargeError) as error:
                fault = f"{self._prefix}.{topic} rejected {size} bytes at once; raise its max.message.bytes"
                if count == 1:
                    raise Refused(fault) from error
                self._batch_bytes[topic] = size // 4
                raise BusError(fault) from error
            last_offset = stored.offset + count - 1
        return last_offset

    def _build(self, topic: str, messages: Sequence[Message], transactional: bool) -> Iterator[Any]:
        limit = self._batch_bytes.get(topic, _BATCH_BYTES)
        now_ms = time.time_ns() // 1_000_000
        batch = None
        for key, value, headers in messages:
            if batch is not None:
                if batch.append(timestamp=now_ms, key=key, value=value, headers=headers) is not None:
                    continue
                yield batch
            # Other people's clients read the other topics, and gzip is the one codec that they all have.
            codec = _ZSTD if topic in (JOURNAL, SNAPSHOTS) else _GZIP if len(value) > limit else _PLAIN
            batch = BatchBuilder(limit, codec, is_transactional=transactional)
            batch.append(timestamp=now_ms, key=key, value=value, headers=headers)
        if batch is not None:
            yield batch


class KafkaWriter:
    def __init__(self, producer: Any, batches: Batches, partition: int) -> None:
        self._producer = producer
        self._batches = batches
        self._partition = partition
        self._written = 0

    async def commit(self, messages: Mapping[str, Sequence[Message]]) -> Offsets:
        self._written += max(map(len, messages.values()))
        if self._written > _SEQUENCE_LIMIT:
            raise BusError("the producer has used up its sequence numbers")
        placed = {(topic, self._partition): batch for topic, batch in messages.items()}
        async with calling("commit"):
            await self._producer.begin_transaction()
            last_offsets = await self._batches.send(self._producer, placed, transactional=True)
            try:
                await self._producer.commit_transaction()
            except AssertionError as error:  # How aiokafka says that its sender has just failed.
                raise BusError("could not commit: the producer has failed") from error
        return dict(zip(messages, last_offsets, strict=True))

    async def close(self) -> None:
        await stop(self._producer)
