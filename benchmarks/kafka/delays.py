"""A producer at a steady rate, and a reader that times each request until its committed verdict."""

import asyncio
import gc
import json
import time
from collections.abc import Iterable

from aiokafka import AIOKafkaConsumer, TopicPartition

from benchmarks.events import Event
from benchmarks.kafka.site import PATIENCE_S, NotMeasured, Site
from consumers.bus.interface import Bus
from schemas.topics import DECISIONS

_SETTLE_S = 2
"""For the service to be done with its takeover."""


def measure_delays(site: Site, events: Iterable[Event], per_second: int) -> list[float]:
    """In milliseconds, from when a request was due, so that a producer that is held up hides no delay."""
    values, places = [], {}
    for place, event in enumerate(events):
        values.append(json.dumps(event).encode())
        if event["type"] == "allocation.requested":
            places[event["id"]] = place
    gc.freeze()
    try:
        return asyncio.run(asyncio.wait_for(_measure(site, values, places, per_second), PATIENCE_S))
    except TimeoutError:
        raise NotMeasured(f"some requests had no verdict after {PATIENCE_S} s") from None


async def _measure(site: Site, values: list[bytes], places: dict[str, int], per_second: int) -> list[float]:
    decisions = TopicPartition(f"{site.prefix}.{DECISIONS}", 0)
    reader = AIOKafkaConsumer(bootstrap_servers=site.bootstrap, isolation_level="read_committed")
    reader.assign([decisions])
    delays, unanswered = [], dict(places)
    async with reader, site.bus() as bus, asyncio.TaskGroup() as tasks:
        await reader.seek_to_end()
        await bus.send({})  # Connects the producer.
        await asyncio.sleep(_SETTLE_S)
        start = time.monotonic()
        tasks.create_task(_produce(bus, values, start, per_second))
        while unanswered:
            records, now = (await reader.getmany(timeout_ms=1000)).get(decisions, ()), time.monotonic()
            for record in records:
                decision = json.loads(record.value)
                if decision["type"] == "placement.verdict" and decision["id"] in unanswered:
                    due = start + unanswered.pop(decision["id"]) / per_second
                    delays.append(1000 * (now - due))
    return delays


async def _produce(bus: Bus, values: list[bytes], start: float, per_second: int) -> None:
    """As a producer with `linger.ms=5`, which is Kafka's default."""
    sent = 0
    while sent < len(values):
        pause = asyncio.sleep(0.005)
        due = int((time.monotonic() - start) * per_second) + 1
        await asyncio.gather(bus.send({("allocations", 0): [(b"default", one, []) for one in values[sent:due]]}), pause)
        sent = due
