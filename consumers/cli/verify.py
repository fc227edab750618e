"""`schedbus verify`: do the output topics hold what the journal gives?"""

from itertools import takewhile
from typing import TYPE_CHECKING

import typer

from consumers.cli.bus_errors import bus_errors
from consumers.cli.connection_flags import with_connection
from consumers.cli.terminal import DONE_WITH_FAULTS, printable

if TYPE_CHECKING:
    from consumers.bus.connection import Connection

_BYTES_SHOWN = 1000


@with_connection
def verify(connection: "Connection") -> None:
    """Replay the journal and compare it with the output topics. Exit 1 at the first difference."""
    import asyncio

    from consumers.bus.kafka import connect
    from consumers.service import verification

    async def compare() -> verification.Tally:
        async with connect(connection) as bus:
            return await verification.verify(bus)

    try:
        with bus_errors():
            tally = asyncio.run(compare())
    except verification.Difference as difference:
        print(printable(str(difference)))
        same = sum(takewhile(bool, map(int.__eq__, difference.expected or b"", difference.found or b"")))
        for name, line in (("journal", difference.expected), ("topic", difference.found)):
            print(f"  {name + ':':<9}{'nothing' if line is None else _around(line, same)}")
        raise typer.Exit(DONE_WITH_FAULTS) from None
    print(f"no difference: {tally.events:,} journalled events give the {tally.decisions:,} committed decisions")
    if tally.expired:
        print(f"not compared: {tally.expired:,} records that have expired from the output topics")
    if tally.earlier_release:
        print(f"not compared: {tally.earlier_release:,} events that were decided before the engine changed")


def _around(line: bytes, position: int) -> str:
    start = max(0, position - _BYTES_SHOWN // 2) if len(line) > _BYTES_SHOWN else 0
    text = printable(line[start : start + _BYTES_SHOWN].decode(errors="replace"))
    return f"{'...' * (start > 0)}{text}{'...' * (len(line) > start + _BYTES_SHOWN)}"
