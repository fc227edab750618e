"""A shard's stored past: the stretch of journal that is kept, the snapshots that fit it, and trimming both."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Self

from consumers.bus.interface import Bus, BusError
from consumers.bus.scanning import scan_records
from consumers.service import snapshots
from consumers.service.errors import CannotContinue
from consumers.service.journal import EPOCH_HEADER, Transaction, header, transactions
from consumers.service.snapshots import Snapshot
from schemas.topics import JOURNAL, SNAPSHOTS


@dataclass(frozen=True)
class History:
    bus: Bus
    partition: int
    start: int
    end: int
    epoch: str | None
    """None if the journal is empty."""

    @classmethod
    async def up_to(cls, bus: Bus, partition: int, end: int) -> Self:
        start = (await bus.starts(partition, [JOURNAL]))[JOURNAL]
        async with aclosing(scan_records(bus, partition, JOURNAL, start, end)) as records:
            first = await anext(records, None)
        return cls(bus, partition, start, end, header(first.headers, EPOCH_HEADER) if first else None)

    async def bases(self) -> AsyncGenerator[Snapshot | None]:
        """What a replay can start from, best first. None is the journal's own start. Raises when none is left."""
        if self.epoch:
            async for snapshot in snapshots.newest_first(self.bus, self.partition):
                if self._fits(snapshot):
                    yield snapshot
        if self.start == 0:
            yield None
        raise await self._no_base()

    async def oldest_base(self) -> Snapshot | None:
        if self.start == 0:
            return None
        async with aclosing(snapshots.oldest_first(self.bus, self.partition)) as found:
            async for snapshot in found:
                if self._fits(snapshot):
                    return snapshot
        raise await self._no_base()

    def after(self, base: Snapshot | None) -> AsyncGenerator[Transaction]:
        return self.starting_at(base.manifest.journal_offset + 1 if base else 0)

    def starting_at(self, offset: int) -> AsyncGenerator[Transaction]:
        return transactions(self.bus, self.partition, offset, self.end)

    async def trim(self, taken_by_ms: int) -> int | None:
        """Drops what lies before the last snapshot taken by then, if there is a later one to fall back from.

        Returns when the next snapshot was taken: there is nothing more to trim until that is as old.
        """
        base = latest = next_taken_ms = None
        async with aclosing(snapshots.oldest_first(self.bus, self.partition)) as found:
            async for snapshot in found:
                if self._fits(snapshot):
                    base, latest = latest, snapshot
                    if snapshot.manifest.time > taken_by_ms:
                        next_taken_ms = snapshot.manifest.time
                        break
        if base:
            # The snapshot's last record stays, since it holds the epoch and the input's offsets.
            await self.bus.trim(self.partition, JOURNAL, base.manifest.journal_offset)
            await self.bus.trim(self.partition, SNAPSHOTS, base.first_offset)
        return next_taken_ms

    def _fits(self, snapshot: Snapshot) -> bool:
        return snapshot.manifest.epoch == self.epoch and self.start <= snapshot.manifest.journal_offset < self.end

    async def _no_base(self) -> Exception:
        if (await self.bus.starts(self.partition, [JOURNAL]))[JOURNAL] > self.start or self.start > self.end:
            return BusError("the journal was trimmed while it was being read")
        prefix = self.bus.prefix
        return CannotContinue(
            f"{prefix}.{JOURNAL}, partition {self.partition}, starts at offset {self.start}, and {prefix}.{SNAPSHOTS} "
            "has no usable snapshot of what came before. Neither topic may expire (retention.ms=-1). "
            "To start anew, delete both topics and have the producers list everything again"
        )
