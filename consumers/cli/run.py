"""`schedbus run`: the service."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from consumers.cli.bus_errors import bus_errors
from consumers.cli.connection_flags import with_connection
from consumers.cli.terminal import DONE_WITH_FAULTS, fail

if TYPE_CHECKING:
    from consumers.bus.connection import Connection


def _option(metavar: str, text: str, default: object) -> Any:
    """Left as None if not given, so that the variable or the default applies."""
    return typer.Option(metavar=metavar, help=f"{text}  [default: {default}]", show_default=False)


@with_connection
def run(
    connection: "Connection",
    clock: Annotated[str | None, _option("wall|event", "Time is the present, or the events' own.", "wall")] = None,
    partitions: Annotated[int | None, _option("N", "For topics that have to be created.", 1)] = None,
    until_idle: Annotated[bool | None, typer.Option("--until-idle", help="Exit once all input is decided.")] = None,
    max_lag: Annotated[str | None, _option("DURATION", "Give no advice when further behind.", "10s")] = None,
    snapshot_events: Annotated[int | None, _option("N", "Snapshot a shard after this many events.", 200_000)] = None,
    snapshot_interval: Annotated[str | None, _option("DURATION", "Or after this long, if it had any.", "1h")] = None,
    retention: Annotated[str | None, _option("DURATION", "Keep at least this much journal.", "7d")] = None,
    session_timeout: Annotated[str | None, _option("DURATION", "Replace a silent process after this.", "10s")] = None,
    accept_lost_input: Annotated[
        bool | None, typer.Option("--accept-lost-input", help="Go on, with dead letters, if unread input has expired.")
    ] = None,
    http_host: Annotated[str | None, _option("HOST", "For /healthz, /readyz and /metrics.", "127.0.0.1")] = None,
    http_port: Annotated[int | None, _option("PORT", "0 takes any free port.", "9464 if it is free")] = None,
    log_level: Annotated[str | None, _option("LEVEL", "debug, info, warning or error.", "info")] = None,
) -> None:
    """Decide the events on the input topics, each exactly once. Every flag has a SCHEDBUS_* variable."""
    flags = {name: value for name, value in locals().items() if value is not None and name != "connection"}

    import asyncio

    from pydantic import ValidationError

    from consumers.bus.kafka import connect
    from consumers.service.logs import log_to_stderr
    from consumers.service.process import Settings, run_process

    try:
        settings = Settings(**flags)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        name, fault = str(first["loc"][0]), first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        fail(f"--{name.replace('_', '-')} (or SCHEDBUS_{name.upper()}): {fault}")

    async def saw_faults() -> bool:
        async with connect(connection) as bus:
            return (await run_process(bus, settings)).saw_faults

    log_to_stderr(settings.log_level)
    with bus_errors():
        if asyncio.run(saw_faults()) and settings.until_idle:
            raise typer.Exit(DONE_WITH_FAULTS)
