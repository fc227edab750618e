"""A shard's engines. Whatever is applied to one goes into the outbox with it, so the journal misses nothing."""

import asyncio
from typing import Literal

from consumers.bus.interface import Bus, BusError
from consumers.service.history import History
from consumers.service.intake import engine_error
from consumers.service.journal import decode_entry, encode_entry
from consumers.service.logs import log
from consumers.service.merge import Input
from consumers.service.outbox import Outbox
from consumers.service.restore import restore
from pipeline.engine import Engine
from schemas.decisions import Decision, encode_decision
from schemas.decoding import bad_record
from schemas.events import Event, Source, Sync, Tick, encode_event
from schemas.limits import MAX_EVENT_BYTES
from schemas.topics import INPUTS, JOURNAL

_REST_AFTER_RAISING_S = 30
_LONG_REPLAY_EVENTS = 2000
_SURELY_FITS_BYTES = MAX_EVENT_BYTES // 64
"""A record of this size cannot outgrow the limit in the journal's spelling."""


class Clusters:
    def __init__(self, bus: Bus, partition: int, engines: dict[str, Engine], outbox: Outbox) -> None:
        self.engines = engines
        self.wants_snapshot = False
        """An engine took long to build again, and one event that raises is seldom the last."""
        self._bus = bus
        self._partition = partition
        self._outbox = outbox
        self._topics = {topic: f"{bus.prefix}.{topic}" for topic in INPUTS}
        self._in_backlog = {name for name, engine in engines.items() if "backlog" in engine.open_brackets()}
        self._resting_until: dict[str, float] = {}
        self._unwritten: list[tuple[Input, int, list[Decision]]] = []
        """Applied, but not yet in the outbox: each with its cluster's last `seq` and its decisions."""

    async def decide(self, taken: Input) -> None:
        """`write_out` must follow before the outbox is pushed."""
        if taken.size > _SURELY_FITS_BYTES:
            await self.write_out()
            await self._decide_and_write(taken)
            return
        engine = self.engines.get(taken.cluster) or self._new_engine(taken.cluster)
        try:
            decisions = engine.apply(taken.event)
        except Exception as error:
            await self.write_out()
            await self._quarantine(taken.cluster, taken.event, error, taken)
        else:
            self._unwritten.append((taken, engine.seq, decisions))

    async def write_out(self) -> None:
        """Encoding many events in a row, and not between them, keeps the engine in the processor's caches."""
        unwritten, self._unwritten, undone = self._unwritten, [], set[str]()
        topics, partition = self._topics, self._partition
        entries = [encode_entry(one.event, topics[one.topic], partition, one.offset) for one, _, _ in unwritten]
        for (taken, seq, decisions), entry in zip(unwritten, entries, strict=True):
            if taken.cluster in undone:
                await self._decide_and_write(taken)
                continue
            try:
                decided = [(one, encode_decision(one)) for one in decisions] if decisions else ()
            except Exception as error:
                await self._quarantine(taken.cluster, taken.event, error, taken)
                undone.add(taken.cluster)
            else:
                self._outbox.add(taken.cluster, seq, taken.topic, entry, decided)

    async def decide_own(self, event: Event) -> bool:
        """An event of the service's own making. False if the engine raised on it."""
        await self.write_out()
        cluster = event.cluster or ""
        if error := self._apply(cluster, event, "", encode_event(event)):
            await self._quarantine(cluster, event, error, None)
            # We would send the same again at once, and each time costs a restore.
            self._resting_until[cluster] = asyncio.get_running_loop().time() + _REST_AFTER_RAISING_S
        return error is None

    async def open_backlog(self, cluster: str, now_ms: int) -> None:
        if cluster not in self._in_backlog:
            # At the present time it would first fire the timers that are due, on stale state.
            time_ms = self.engines[cluster].clock_ms if cluster in self.engines else now_ms
            await self.decide_own(_backlog("sync.started", cluster, time_ms))
            self._in_backlog.add(cluster)

    async def close_backlogs(self, now_ms: int | None) -> None:
        for cluster in sorted(self._in_backlog):
            finish = _backlog("sync.finished", cluster, self.engines[cluster].clock_ms if now_ms is None else now_ms)
            if not self._is_resting(cluster) and await self.decide_own(finish):
                self._in_backlog.remove(cluster)

    async def tick(self, now_ms: int) -> None:
        for cluster, engine in list(self.engines.items()):
            due_ms = engine.next_timer_ms()
            if due_ms is not None and due_ms <= now_ms and not self._is_resting(cluster):
                await self.decide_own(Tick(type="tick", cluster=cluster, time=now_ms))

    async def _decide_and_write(self, taken: Input) -> None:
        event, cluster, topic, offset = taken.event, taken.cluster, taken.topic, taken.offset
        entry = encode_entry(event, self._topics[topic], self._partition, offset)
        if len(entry) > MAX_EVENT_BYTES:
            fault = f"with its cluster, time and source, the record's {len(entry)} bytes are above the limit of 4 MiB"
            event = bad_record("too_large", fault, entry)
            event.cluster, event.time, event.source = cluster, taken.event.time, self._source(taken)
            entry = encode_entry(event, self._topics[topic], self._partition, offset)
        if error := self._apply(cluster, event, topic, entry):
            await self._quarantine(cluster, event, error, taken)

    def _apply(self, cluster: str, event: Event, topic: str, entry: bytes) -> Exception | None:
        engine = self.engines.get(cluster) or self._new_engine(cluster)
        try:
            decided = [(decision, encode_decision(decision)) for decision in engine.apply(event)]
        except Exception as error:
            return error
        self._outbox.add(cluster, engine.seq, topic, entry, decided)
        return None

    async def _quarantine(self, cluster: str, event: Event, error: Exception, taken: Input | None) -> None:
        """The engine that raised is unusable, so its state before the event is built again."""
        log.error("the engine raised", shard=self._partition, cluster=cluster, exc_info=error)
        del self.engines[cluster]
        await self._outbox.settle()
        replay = await restore(await History.up_to(self._bus, self._partition, self._outbox.ends[JOURNAL]), cluster)
        if replay.diverged:
            raise BusError(f"the journal no longer gives the state of cluster {cluster!r}")
        engine, unsent = replay.engines.get(cluster) or Engine(cluster), self._outbox.unsent_entries(cluster)
        self.wants_snapshot |= replay.events + len(unsent) > _LONG_REPLAY_EVENTS
        for entry in unsent:
            engine.apply(decode_entry(entry))
        self.engines[cluster] = engine
        bad = engine_error(event, error, self._source(taken) if taken else None)
        bad.time = engine.clock_ms
        if taken:
            topic, entry = taken.topic, encode_entry(bad, self._topics[taken.topic], self._partition, taken.offset)
        else:
            topic, entry = "", encode_event(bad)
        if again := self._apply(cluster, bad, topic, entry):
            raise again

    def _new_engine(self, cluster: str) -> Engine:
        return self.engines.setdefault(cluster, Engine(cluster))

    def _source(self, taken: Input) -> Source:
        return Source(topic=self._topics[taken.topic], partition=self._partition, offset=taken.offset)

    def _is_resting(self, cluster: str) -> bool:
        return self._resting_until.get(cluster, 0) > asyncio.get_running_loop().time()


def _backlog(edge: Literal["sync.started", "sync.finished"], cluster: str, time_ms: int) -> Sync:
    return Sync(type=edge, bracket="backlog", cluster=cluster, time=time_ms)
