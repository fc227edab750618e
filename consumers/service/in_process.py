"""The whole service on the in-process bus. It imports neither aiokafka nor Prometheus.

    decisions = asyncio.run(decide_in_process(events))

To act between rounds, keep a `MemoryBus` and call `publish`, `run_until_idle` and `read_decisions` yourself.
"""

from collections.abc import Iterable

from consumers.bus.interface import Bus
from consumers.bus.memory import MemoryBus
from consumers.service.export import decision_lines
from consumers.service.options import Options
from consumers.service.publisher import publish
from consumers.service.shard import Context
from consumers.service.supervisor import serve
from schemas.decisions import Decision, decode_decision
from schemas.events import Event


async def decide_in_process(events: Iterable[Event]) -> list[Decision]:
    bus = MemoryBus()
    await publish(bus, events)
    await run_until_idle(bus)
    return await read_decisions(bus)


async def run_until_idle(bus: Bus) -> None:
    """As `schedbus run --clock event --until-idle`."""
    await serve(Context(bus, Options(clock="event", until_idle=True)))


async def read_decisions(bus: Bus) -> list[Decision]:
    """All that were ever committed."""
    return [decode_decision(line) async for lines in decision_lines(bus) for line in lines]
