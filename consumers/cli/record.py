"""`schedbus record`: topics to standard output."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from consumers.cli.bus_errors import bus_errors
from consumers.cli.connection_flags import with_connection
from consumers.cli.terminal import fail

if TYPE_CHECKING:
    from consumers.bus.connection import Connection


class What(StrEnum):
    journal = "journal"
    inputs = "inputs"
    decisions = "decisions"


@with_connection
def record(
    connection: "Connection",
    what: Annotated[What, typer.Option(help="replay reads the first two, and writes the third.")] = What.journal,
) -> None:
    """Write topics as JSON lines, up to their present end."""
    import asyncio
    from contextlib import aclosing

    from consumers.bus.kafka import connect
    from consumers.service.export import decision_lines, input_lines, journal_lines

    if sys.stdout is None:
        fail("standard output is closed")
    source = {What.journal: journal_lines, What.inputs: input_lines, What.decisions: decision_lines}[what]

    async def copy() -> None:
        async with connect(connection) as bus, aclosing(source(bus)) as stretches:
            async for lines in stretches:
                # In a thread: a pager may not read for minutes, and the connections must stay served.
                await asyncio.to_thread(_write, lines)

    with bus_errors():
        asyncio.run(copy())


def _write(lines: list[bytes]) -> None:
    text = memoryview(b"\n".join([*lines, b""]))
    while text:  # Under `python -u` the stream is raw, and may take only a part.
        text = text[sys.stdout.buffer.write(text) :]
