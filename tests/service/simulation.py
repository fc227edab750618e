"""The service on the in-process bus under a clock that jumps, so that minutes of timeouts take no time."""

import asyncio
import json
import selectors
from contextlib import asynccontextmanager

from consumers.bus.layout import ensure_topics
from consumers.bus.memory import MemoryBus
from consumers.service.options import Options
from consumers.service.publisher import publish
from consumers.service.shard import Context
from consumers.service.supervisor import serve
from schemas.topics import DECISIONS, JOURNAL
from tests.service.oracle import assert_exactly_once, read_topics
from tests.service.workload import START_MS, as_events

_LONGEST_S = 3600


class _JumpingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for another"
        self.now += timeout + 1e-5  # Each turn of the loop takes a moment, so that a busy one still reaches its timers.
        assert self.now < _LONGEST_S, "it never ends"
        return []


class _JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_JumpingSelector())

    def time(self):
        return self._selector.now


def simulate(coroutine):
    loop = _JumpingLoop()
    try:
        return loop.run_until_complete(coroutine)
    finally:
        loop.close()


def simulated(test):
    """Makes an ordinary test of a coroutine function."""

    def run(*arguments, **fixtures):
        simulate(test(*arguments, **fixtures))

    run.__wrapped__, run.__name__ = test, test.__name__
    return run


def now_ms():
    return START_MS + int(asyncio.get_running_loop().time() * 1000)


def context_for(bus, **options):
    return Context(bus, Options(**{"clock": "event", **options}), now_ms=now_ms)


class Pipeline(MemoryBus):
    """The bus, with what a user does to it."""

    async def publish(self, objects, partitions=None):
        await publish(self, as_events(objects), partitions)

    async def produce(self, topic, value, key=None, partition=0, headers=()):
        """As any producer might."""
        await ensure_topics(self)
        raw = json.dumps(value).encode() if isinstance(value, dict) else value
        await self.send({(topic, partition): [(key, raw, headers)]})

    async def run(self, **options):
        context = context_for(self, until_idle=True, **options)
        await serve(context)
        return context.monitor

    @asynccontextmanager
    async def running(self, *, crash=False, wait_s=0.5, **options):
        """Gives the monitor. It ends as on SIGTERM or, with `crash`, as on SIGKILL."""
        context = context_for(self, **options)
        task = asyncio.create_task(serve(context))
        try:
            await asyncio.sleep(wait_s)
            yield context.monitor
        finally:
            context.stopping.set()
            if crash:
                task.cancel()
            await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    def values(self, topic, partition=0):
        return [json.loads(record.value) for record in self.logs[topic][partition].records]

    @property
    def journal(self):
        return self.values(JOURNAL)

    @property
    def decisions(self):
        return self.values(DECISIONS)

    def verdicts(self):
        return [(one["id"], one["outcome"]) for one in self.decisions if one["type"] == "placement.verdict"]

    def alter(self, topic, index, **changes):
        records = self.logs[topic][0].records
        records[index] = records[index]._replace(**changes)

    async def check(self):
        return assert_exactly_once(await read_topics(self))
