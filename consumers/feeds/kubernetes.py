"""Keeps the input topics in step with a cluster: one listing of each resource, then a watch from where it ended.

A listing is read whole before any of it is published. A sync stops all advice, so it should be open only briefly,
and never be left open by a page that failed.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from consumers.feeds.api_server import ApiServer, Expired, Resource, Unavailable
from consumers.feeds.records import Record, change_record, sync_record
from consumers.service.logs import log

Publish = Callable[[Sequence[Record]], Awaitable[None]]
"""Takes records of one topic, and returns once the broker has them in their order."""

FIRST_WAIT_S = 0.25
LONGEST_WAIT_S = 10.0


class Backoff:
    """Waits that double while attempts keep ending soon after they start."""

    def __init__(self) -> None:
        self._wait_s = FIRST_WAIT_S
        self._attempt_started = time.monotonic()

    async def wait(self, at_least_s: float = 0) -> None:
        if time.monotonic() - self._attempt_started > LONGEST_WAIT_S:
            self._wait_s = 0
        await asyncio.sleep(max(self._wait_s, at_least_s))
        self._wait_s = min(max(2 * self._wait_s, FIRST_WAIT_S), LONGEST_WAIT_S)
        self._attempt_started = time.monotonic()


@dataclass
class _Listing:
    records: list[Record]
    version: str


class KubernetesFeed:
    def __init__(self, server: ApiServer, cluster: str, config_namespace: str, publish: Publish) -> None:
        self._server = server
        self._cluster = cluster
        self._publish = publish
        self._resources = (
            Resource("ConfigMap", "configmaps", config_namespace),
            Resource("Node", "nodes"),
            Resource("Pod", "pods"),
        )

    async def run(self) -> None:
        """Ends only by raising `CannotFeed` or whatever `publish` raises. Another call starts with a new listing."""
        versions = await self._publish_everything()
        watches = [asyncio.create_task(self._follow(*pair)) for pair in zip(self._resources, versions, strict=True)]
        try:
            await asyncio.gather(*watches)
        finally:
            for watch in watches:
                watch.cancel()
            await asyncio.gather(*watches, return_exceptions=True)

    async def _publish_everything(self) -> list[str]:
        config, nodes, pods = [await self._list(resource) for resource in self._resources]
        # The pods' sync encloses the rest, so that nothing is decided on new nodes or queues and old pods.
        for records in (pods.records[:1], config.records, nodes.records, pods.records[1:]):
            await self._publish(records)
        return [config.version, nodes.version, pods.version]

    async def _list(self, resource: Resource) -> _Listing:
        backoff = Backoff()
        while True:
            listing = _Listing([], "")
            try:
                async for items, version in self._server.pages(resource):
                    listing.records += (change_record(self._cluster, "ADDED", resource.kind, item) for item in items)
                    listing.version = version
            except (Expired, Unavailable) as error:
                log.warning("listing failed; will try again", resource=str(resource), fault=str(error))
                await backoff.wait(error.retry_after_s if isinstance(error, Unavailable) else 0)
            else:
                return self._bracketed(resource, listing)

    def _bracketed(self, resource: Resource, listing: _Listing) -> _Listing:
        count = sum(record.readable for record in listing.records)
        log.info("listed", resource=str(resource), count=count)
        if resource.kind != "ConfigMap":
            kind: Literal["pods", "nodes"] = "pods" if resource.kind == "Pod" else "nodes"
            listing.records.insert(0, sync_record(self._cluster, "sync.started", kind))
            listing.records.append(sync_record(self._cluster, "sync.finished", kind, count))
        elif not listing.records:
            log.warning(
                "no queue config found", looked_for=str(resource), hint="is it elsewhere? See --config-namespace"
            )
        return listing

    async def _follow(self, resource: Resource, version: str) -> None:
        backoff = Backoff()
        while True:
            try:
                async for changes in self._server.changes(resource, version):
                    records = [
                        change_record(self._cluster, change["type"], resource.kind, change["object"])
                        for change in changes
                        if change["type"] != "BOOKMARK"
                    ]
                    await self._publish(records)
                    version = changes[-1]["object"]["metadata"]["resourceVersion"]
                await backoff.wait()
            except Unavailable as error:
                log.warning("watch failed; will resume it", resource=str(resource), fault=str(error))
                await backoff.wait(error.retry_after_s)
            except Expired as error:
                log.info("watch expired; will list again", resource=str(resource), fault=str(error))
                await backoff.wait()
                version = await self._publish_listing(resource)

    async def _publish_listing(self, resource: Resource) -> str:
        listing = await self._list(resource)
        await self._publish(listing.records)
        return listing.version
