"""`schedbus feed kubernetes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from consumers.cli.bus_errors import bus_errors
from consumers.cli.connection_flags import Partitions, with_connection
from consumers.cli.replay_flags import checked_cluster
from consumers.cli.terminal import fail

if TYPE_CHECKING:
    from consumers.bus.connection import Connection

feed = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Publish a live cluster's state as events.")


@feed.command()
@with_connection
def kubernetes(
    connection: "Connection",
    kubeconfig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Else $KUBECONFIG, else the pod's service account, else ~/.kube/config."),
    ] = None,
    context: Annotated[str | None, typer.Option(metavar="NAME", help="Else the kubeconfig's current one.")] = None,
    cluster: Annotated[
        str, typer.Option(metavar="NAME", envvar="SCHEDBUS_CLUSTER", help="The cluster's name in events and decisions.")
    ] = "default",
    config_namespace: Annotated[
        str,
        typer.Option(metavar="NAME", envvar="SCHEDBUS_CONFIG_NAMESPACE", help="Where yunikorn-configs is."),
    ] = "yunikorn",
    partitions: Partitions = None,
) -> None:
    """List and watch pods, nodes and the yunikorn-configs ConfigMap, until stopped."""
    import asyncio
    import signal
    from contextlib import suppress

    from consumers.bus.kafka import connect
    from consumers.feeds.api_server import open_api_server
    from consumers.feeds.credentials import CannotFeed, Credentials
    from consumers.feeds.publishing import feed_forever
    from consumers.service.logs import log_to_stderr

    checked_cluster(cluster)
    if not config_namespace:
        fail("--config-namespace must name a namespace")

    async def follow() -> None:
        async with open_api_server(Credentials(kubeconfig, context)) as server, connect(connection) as bus:
            await feed_forever(server, bus, cluster, config_namespace, partitions)

    async def until_stopped() -> None:
        task = asyncio.create_task(follow())
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    log_to_stderr("info")
    try:
        with bus_errors():
            asyncio.run(until_stopped())
    except CannotFeed as error:
        fail(str(error))
