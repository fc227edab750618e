"""One partition of every topic, from taking it over until it is given up.

After any fault nothing is reused: the writer and the uncommitted state are dropped, and the shard is taken over anew.
"""

import asyncio
import time
import uuid
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from consumers.bus.interface import Bus
from consumers.bus.scanning import settled_ends
from consumers.service.clusters import Clusters
from consumers.service.freshness import Freshness
from consumers.service.history import History
from consumers.service.intake import Intake
from consumers.service.journal import last_transaction
from consumers.service.logs import log
from consumers.service.merge import Merge
from consumers.service.monitor import Monitor, ShardStatus
from consumers.service.options import Options
from consumers.service.outbox import Outbox
from consumers.service.restore import Replay, committed_advice, restore
from consumers.service.snapshotter import Snapshotter
from consumers.service.takeover import check_partitions, resume_offsets
from schemas.events import BadRecord, EngineChanged
from schemas.topics import DECISIONS, INPUTS, JOURNAL

_SLICE_EVENTS = 128
_SLICE_S = 0.004
"""Between slices the event loop moves the commit along, sends heartbeats and serves the other shards."""
_WAIT_S = 0.1
_WAIT_FOR_COMMIT_S = 0.003
"""While a batch waits for its turn we go on reading, so that it takes along all that comes meanwhile."""


def wall_clock_ms() -> int:
    return time.time_ns() // 1_000_000


@dataclass
class Context:
    """What a process's shards share."""

    bus: Bus
    options: Options
    monitor: Monitor = field(default_factory=Monitor)
    now_ms: Callable[[], int] = wall_clock_ms
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    """Set it to have every shard commit, take a snapshot and end."""


class Shard:
    _merge: Merge
    _outbox: Outbox
    _clusters: Clusters
    _snapshotter: Snapshotter
    _freshness: Freshness

    def __init__(self, context: Context, partition: int, partitions: int, status: ShardStatus) -> None:
        self._context = context
        self._partition = partition
        self._partitions = partitions
        self._status = status
        self._wall_clock = context.options.clock == "wall"
        self._intake = Intake(context.bus.prefix, partition, partitions, wall_clock=self._wall_clock)

    @property
    def has_committed(self) -> bool:
        return hasattr(self, "_outbox") and self._outbox.commits > 0

    async def run(self) -> None:
        async with AsyncExitStack() as cleanup:
            await self._take_over(cleanup)
            while not self._context.stopping.is_set():
                await self._step()
            await self._snapshotter.take_now(self._clusters.engines)

    async def _take_over(self, cleanup: AsyncExitStack) -> None:
        context, partition, status = self._context, self._partition, self._status
        bus, options, loop = context.bus, context.options, asyncio.get_running_loop()
        status.phase, started = "restoring", loop.time()

        # 1. Fence. From here on the journal cannot grow, except through us or one who fences us in turn.
        writer = await bus.open_writer(partition)
        cleanup.push_async_callback(writer.close)
        ends = await settled_ends(bus, partition, [JOURNAL, DECISIONS], insist=True)

        # 2. Restore.
        history = await History.up_to(bus, partition, ends[JOURNAL])
        replay = await restore(history)
        last = await last_transaction(bus, partition, history.start, history.end)
        check_partitions(bus, last, self._partitions)
        ends[JOURNAL] = last.offset + 1 if last else 0

        # 3. Go on reading where the journal says.
        offsets, losses = await resume_offsets(bus, partition, last, accept_lost_input=options.accept_lost_input)
        reader = await bus.open_reader(partition, offsets)
        cleanup.push_async_callback(reader.close)
        merge = Merge(reader, self._intake, await bus.ends(partition, INPUTS), wall_clock=self._wall_clock)
        epoch = history.epoch or uuid.uuid4().hex
        outbox = Outbox(writer, epoch, self._partitions, ends, lambda: merge.next_offsets, context.monitor)
        cleanup.push_async_callback(outbox.abandon)
        self._merge, self._outbox = merge, outbox
        self._clusters = Clusters(bus, partition, replay.engines, outbox)
        self._freshness = Freshness(bus, partition, merge, options.max_lag)
        self._snapshotter = Snapshotter(bus, partition, outbox, options, context.now_ms, context.monitor)
        self._snapshotter.count_replayed(replay.events)
        cleanup.push_async_callback(self._snapshotter.abandon)

        # 4. Tell the output's readers what changed under them.
        await self._own_up(history, replay, losses)
        status.engines, status.restore_s = replay.engines, loop.time() - started
        log.info(
            "shard restored",
            shard=partition,
            clusters=len(replay.engines),
            from_snapshot=replay.base and replay.base.manifest.journal_offset,
            replayed=replay.events,
            seconds=round(status.restore_s, 3),
        )

    async def _own_up(self, history: History, replay: Replay, losses: list[BadRecord]) -> None:
        clusters = self._clusters
        for cluster in sorted(replay.diverged):
            log.warning("this release decides the past differently", shard=self._partition, cluster=cluster)
            advice = await committed_advice(history, replay.base, cluster)
            if self._wall_clock:
                await clusters.open_backlog(cluster, self._context.now_ms())
            seq, time_ms = replay.committed_seq[cluster], clusters.engines[cluster].clock_ms
            await clusters.decide_own(
                EngineChanged(type="engine.changed", cluster=cluster, time=time_ms, seq=seq, advice=advice)
            )
        for loss in losses:
            log.warning(loss.message, shard=self._partition)
            for cluster, engine in list(clusters.engines.items()):
                await clusters.decide_own(loss.model_copy(update={"cluster": cluster, "time": engine.clock_ms}))
        if replay.diverged or replay.crossed_releases:
            await self._snapshotter.take_now(clusters.engines)

    async def _step(self) -> None:
        merge, outbox, status = self._merge, self._outbox, self._status
        await merge.fill(self._wait_s)
        await self._freshness.update()
        behind = self._wall_clock and self._freshness.behind
        status.phase, status.stepped_at = "catching_up" if behind else "deciding", asyncio.get_running_loop().time()
        if not behind:
            await self._keep_time()
        taken = await self._decide_slice(behind)
        status.lag = merge.lag
        drained = not any(status.lag.values())
        if self._clusters.wants_snapshot:
            self._clusters.wants_snapshot = False
            await self._snapshotter.take_now(self._clusters.engines)
        await self._snapshotter.step(self._clusters.engines)
        await outbox.push(wait=outbox.is_full)
        if taken or not drained:
            status.idle = False
        elif self._wants_end and await self._freshness.at_end() and not behind:
            await outbox.flush()
            status.idle = True
        await asyncio.sleep(0)

    @property
    def _wait_s(self) -> float:
        if self._snapshotter.can_write or self._wants_end:
            return 0
        return _WAIT_FOR_COMMIT_S if self._outbox.has_batch else _WAIT_S

    @property
    def _wants_end(self) -> bool:
        return self._context.options.until_idle and not self._status.idle and not any(self._merge.lag.values())

    async def _keep_time(self) -> None:
        now_ms = self._context.now_ms() if self._wall_clock else None
        await self._clusters.close_backlogs(now_ms)
        if now_ms is not None:
            await self._clusters.tick(now_ms)

    async def _decide_slice(self, behind: bool) -> int:
        now, now_ms = asyncio.get_running_loop().time, self._context.now_ms()
        deadline, count = now() + _SLICE_S, 0
        while count < _SLICE_EVENTS and (taken := self._merge.take()):
            if self._wall_clock:
                taken.event.__dict__["time"] = now_ms
            if behind:
                await self._clusters.open_backlog(taken.cluster, now_ms)
            await self._clusters.decide(taken)
            count += 1
            if now() > deadline or self._clusters.wants_snapshot:
                break
        await self._clusters.write_out()
        return count
