"""Listing and watching, as raw JSON. Each failure is sorted into: list again, try again later, or give up."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

import aiohttp
from kubernetes_asyncio.client import ApiClient, CoreV1Api
from pydantic_core import from_json

from consumers.feeds.credentials import CannotFeed, Credentials
from schemas.kubernetes import CONFIG_MAP_NAME

PAGE_SIZE = 500
WATCH_SECONDS = 60
"""The server ends each watch after this long, so a silence much longer means a dead connection."""
REFUSAL_PATIENCE_S = 60
"""For a request that was allowed before: a server that has just restarted refuses until it has read its roles."""
_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=WATCH_SECONDS + 30)


class Expired(Exception):
    """The server cannot go on from our resource version or page, so only a new listing helps."""


class Unavailable(Exception):
    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


@dataclass(frozen=True)
class Resource:
    kind: str
    plural: str
    namespace: str | None = None

    def __str__(self) -> str:
        return f"{self.plural} ({CONFIG_MAP_NAME} in namespace {self.namespace})" if self.namespace else self.plural


class ApiServer:
    def __init__(self, client: ApiClient, credentials: Credentials) -> None:
        self.address = credentials.configuration.host
        self._api = CoreV1Api(client)
        self._credentials = credentials
        self._has_answered = False
        self._refused_since: dict[tuple[str, Resource], float | None] = {}
        """An entry for each request that has ever been allowed."""

    async def pages(self, resource: Resource) -> AsyncIterator[tuple[list[Any], str]]:
        """The objects of one consistent listing, each page with the resource version to watch from."""
        position: dict[str, str] = {}
        while True:
            async with self._request("list", resource, limit=PAGE_SIZE, **position) as response:
                page = _parse(await response.read())
                if "items" not in page:
                    raise ValueError("the answer is not a list")
            metadata = page.get("metadata") or {}
            yield page["items"] or [], metadata.get("resourceVersion", "")
            if not metadata.get("continue"):
                return
            position = {"_continue": metadata["continue"]}

    async def changes(self, resource: Resource, version: str) -> AsyncIterator[list[dict[str, Any]]]:
        """Watch events, as many at a time as have arrived, until the server ends the watch."""
        query = {"resource_version": version, "allow_watch_bookmarks": True, "timeout_seconds": WATCH_SECONDS}
        async with self._request("watch", resource, watch=True, **query) as response:
            unfinished = b""
            async for chunk in response.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                changes = [_parse(line) for line in lines if line.strip()]
                if good := list(takewhile(lambda change: change["type"] != "ERROR", changes)):
                    yield good
                if len(good) < len(changes):
                    raise _watch_failure(changes[len(good)]["object"])

    @asynccontextmanager
    async def _request(self, verb: str, resource: Resource, **query: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with await self._call(resource)(_preload_content=False, _request_timeout=_TIMEOUT, **query) as answer:
                self._has_answered = True
                if answer.status != 200:
                    raise await self._failure(verb, resource, answer)
                self._refused_since[verb, resource] = None
                yield answer
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = str(error) or "no answer in time"
            if not self._has_answered:
                raise CannotFeed(f"cannot reach the Kubernetes API server at {self.address}: {cause}") from None
            raise Unavailable(cause) from None

    def _call(self, resource: Resource) -> Callable[..., Awaitable[Any]]:
        if resource.namespace:
            # The selector also lets a role grant this one ConfigMap by name.
            selector = f"metadata.name={CONFIG_MAP_NAME}"
            return partial(self._api.list_namespaced_config_map, resource.namespace, field_selector=selector)
        return self._api.list_pod_for_all_namespaces if resource.kind == "Pod" else self._api.list_node

    async def _failure(self, verb: str, resource: Resource, answer: aiohttp.ClientResponse) -> Exception:
        body = await answer.read()
        try:
            said = f"{answer.status} {str(_parse(body).get('message') or answer.reason)[:400]}"
        except ValueError:
            said = f"{answer.status} {answer.reason}"
        if answer.status == 410 or b"ResourceVersionTooLarge" in body:
            return Expired(said)
        if answer.status in (408, 429) or answer.status >= 500:
            retry_after = answer.headers.get("Retry-After", "")
            return Unavailable(said, int(retry_after) if retry_after.isdecimal() else 0)
        trouble = {401: "the credentials were not accepted to", 403: "no permission to"}.get(answer.status, "cannot")
        message = f"{trouble} {verb} {resource} at {self.address}: {said}"
        if (verb, resource) not in self._refused_since:
            return CannotFeed(message)
        since = self._refused_since[verb, resource] = self._refused_since[verb, resource] or time.monotonic()
        if time.monotonic() - since >= REFUSAL_PATIENCE_S:
            return CannotFeed(message)
        if answer.status == 401:
            await self._credentials.load()
        return Unavailable(message)


@asynccontextmanager
async def open_api_server(credentials: Credentials) -> AsyncIterator[ApiServer]:
    await credentials.load()
    try:
        client = ApiClient(credentials.configuration)
    except OSError as error:
        raise CannotFeed(f"cannot use the certificates for {credentials.configuration.host}: {error}") from None
    async with client:
        yield ApiServer(client, credentials)


def _watch_failure(status: dict[str, Any]) -> Exception:
    if status.get("code") == 429:
        return Unavailable("429 too many requests", (status.get("details") or {}).get("retryAfterSeconds", 0))
    return Expired(status.get("message"))


def _parse(raw: bytes) -> dict[str, Any]:
    value = from_json(raw)
    if not isinstance(value, dict):
        raise ValueError("the answer is not a JSON object")
    return value
