"""Runs a feed into a bus, and starts it afresh whenever the bus has failed."""

from collections.abc import Sequence

from consumers.bus.interface import Bus, BusError, Refused
from consumers.bus.layout import ensure_topics, partition_of
from consumers.feeds.api_server import ApiServer
from consumers.feeds.kubernetes import Backoff, KubernetesFeed
from consumers.feeds.records import Record
from consumers.service.logs import log

_RECORDS_A_SEND = 2000


async def feed_forever(
    server: ApiServer, bus: Bus, cluster: str, config_namespace: str, partitions: int | None = None
) -> None:
    partitions = await ensure_topics(bus, partitions)
    partition, key = partition_of(cluster, partitions), cluster.encode()

    async def publish(records: Sequence[Record]) -> None:
        for start in range(0, len(records), _RECORDS_A_SEND):
            some = records[start : start + _RECORDS_A_SEND]
            await bus.send({(some[0].topic, partition): [(key, record.value, []) for record in some]})

    feed = KubernetesFeed(server, cluster, config_namespace, publish)
    backoff = Backoff()
    while True:
        try:
            await feed.run()
        except Refused:
            raise
        except BusError as error:
            # Nobody knows which records were stored, and a new listing makes that not matter.
            log.warning("publishing failed; will list again", fault=str(error))
            await _wait_for_bus(bus, partitions, backoff)


async def _wait_for_bus(bus: Bus, partitions: int, backoff: Backoff) -> None:
    """So that the API server is not asked for one listing after another meanwhile."""
    while True:
        await backoff.wait()
        try:
            await ensure_topics(bus, partitions)
        except Refused:
            raise
        except BusError as error:
            log.warning("waiting for the broker", fault=str(error))
        else:
            return
