"""Several processes, back pressure, and stopping."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from consumers.bus.interface import Refused
from consumers.bus.layout import ensure_topics
from consumers.service import merge, outbox
from tests.service.simulation import Pipeline, simulated
from tests.service.workload import node, story

ROOT = Path(__file__).parents[2]
CLUSTERS = list("abcdefgh")


@simulated
async def test_a_shard_that_stays_through_a_rebalance_is_not_restored_again():
    bus, events = Pipeline(), story(1, CLUSTERS, 30)
    await bus.publish(events[:80], partitions=4)
    async with bus.running() as first:
        kept = bus.writers[0]
        async with bus.running() as second:
            await bus.publish(events[80:160])
            await asyncio.sleep(1)
            assert (sorted(first.shards), sorted(second.shards)) == ([0, 2], [1, 3])
        await bus.publish(events[160:])
        await asyncio.sleep(1)
        assert bus.writers[0] is kept
    assert first.events.total() + second.events.total() == len(events)
    assert second.events.total() > 0
    await bus.check()


@simulated
async def test_until_idle_waits_for_the_shards_of_a_process_that_dies():
    bus = Pipeline()
    await bus.publish(story(1, CLUSTERS, 10), partitions=2)
    silent = await bus.join(10)
    running = asyncio.create_task(bus.run())
    await asyncio.sleep(10)
    assert not running.done()
    await silent.close()
    await running
    await bus.check()


@simulated
async def test_what_is_held_in_memory_is_bounded_while_commits_are_stuck(monkeypatch):
    class Stuck(Pipeline):
        async def step(self, name):
            await asyncio.sleep(20 if name == "commit" else 0)

        async def open_reader(self, partition, offsets):
            self.reader = await super().open_reader(partition, offsets)
            return self.reader

    monkeypatch.setattr(merge, "_WINDOW_EVENTS", 200)
    monkeypatch.setattr(outbox, "_FULL_EVENTS", 200)
    bus = Stuck()
    await bus.publish([node()] * 5000)
    async with bus.running(crash=True):
        await asyncio.sleep(10)
        assert 0 < bus.reader.positions["nodes"] <= 2000


@simulated
async def test_until_idle_gives_up_on_a_broker_that_keeps_refusing():
    class Refusing(Pipeline):
        async def step(self, name):
            if name == "send":
                raise Refused("not permitted")
            await asyncio.sleep(0)

    bus = Refusing()
    await ensure_topics(bus)
    await bus.publish([node()])
    with pytest.raises(Refused):
        await bus.run()


def test_the_in_process_service_needs_neither_kafka_nor_prometheus():
    program = """
import asyncio, sys
from consumers.service.in_process import decide_in_process
from tests.service.workload import as_events, node, request
decisions = asyncio.run(decide_in_process(as_events([node(), request("r")])))
print(decisions[-1].outcome, [name for name in ("aiokafka", "prometheus_client") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT, check=True)
    assert (done.stdout, done.stderr) == ("placed []\n", "")
