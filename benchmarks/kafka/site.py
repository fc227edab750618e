"""One set of topics on the broker, and the `schedbus` processes that work on it."""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from consumers.bus.connection import Connection
from consumers.bus.kafka import KafkaBus, connect
from consumers.bus.scanning import settled_ends
from consumers.service.journal import last_transaction
from schemas.topics import JOURNAL

PATIENCE_S = 600


class NotMeasured(Exception):
    """The run went wrong, so its time would mean nothing."""


class Replayed(NamedTuple):
    seconds: float
    decisions: int


def replayed(path: Path) -> Replayed:
    """The time of `schedbus replay` with every decision written, less that for an empty file."""
    output, empty, seconds = path.with_suffix(".out"), path.with_name("empty"), []
    empty.touch()
    for events in (empty, path):
        with output.open("wb") as lines:
            started = time.perf_counter()
            _run("replay", events, stdout=lines)
            seconds.append(time.perf_counter() - started)
    return Replayed(seconds[1] - seconds[0], output.read_bytes().count(b"\n"))


class Service:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process = process
        self._log = log

    def checked_log(self) -> list[dict[str, Any]]:
        if self._process.poll():
            raise NotMeasured(f"schedbus run failed:\n{self._log.read_text()[-2000:]}")
        entries = [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]
        if trouble := [entry for entry in entries if entry["event"].startswith(("shard interrupted", "shard given"))]:
            raise NotMeasured(f"the service was disturbed: {trouble[0]}")
        return entries

    def logged(self, event: str) -> list[dict[str, Any]]:
        """Each entry gains `at`, its time in seconds since 1970."""
        wanted = (entry for entry in self.checked_log() if entry["event"] == event)
        return [entry | {"at": datetime.fromisoformat(entry["time"]).timestamp()} for entry in wanted]

    def wait_for(self, event: str) -> dict[str, Any]:
        deadline = time.monotonic() + PATIENCE_S
        while not (entries := self.logged(event)):
            if time.monotonic() > deadline:
                raise NotMeasured(f"the service did not log {event!r} within {PATIENCE_S} s")
            time.sleep(0.2)
        return entries[0]


class Site:
    def __init__(self, bootstrap: str, folder: Path, partitions: int = 1) -> None:
        self.bootstrap = bootstrap
        self.prefix = f"bench-{uuid.uuid4().hex[:8]}"
        self._folder = folder
        self._partitions = partitions
        self._flags = ["--bootstrap", bootstrap, "--prefix", self.prefix, "--partitions", str(partitions)]

    def bus(self) -> AbstractAsyncContextManager[KafkaBus]:
        return connect(Connection(bootstrap=self.bootstrap, prefix=self.prefix, connect_timeout=60))

    def publish(self, *paths: Path) -> None:
        _run("publish", *paths, *self._flags)

    @contextmanager
    def service(self, *flags: str) -> Iterator[Service]:
        log = self._folder / f"{uuid.uuid4().hex}.log"
        with log.open("wb") as lines:
            process = _start("run", *self._flags, "--http-port", "0", *flags, stderr=lines)
        try:
            yield (service := Service(process, log))
            service.checked_log()
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()

    def last_commit(self) -> float:
        """When the journal's last transaction was sent, in seconds since 1970."""

        async def timestamps() -> list[int]:
            found = []
            async with self.bus() as bus:
                for partition in range(self._partitions):
                    end = (await settled_ends(bus, partition, [JOURNAL]))[JOURNAL]
                    if last := await last_transaction(bus, partition, 0, end):
                        found.append(last.records[-1].timestamp)
            return found

        return max(asyncio.run(timestamps())) / 1000


def _start(*arguments: str | Path, stdout: IO[bytes] | None = None, stderr: Any) -> subprocess.Popen[bytes]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SCHEDBUS_")}
    command = [sys.executable, "-m", "consumers", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=stdout, stderr=stderr)


def _run(*arguments: str | Path, stdout: IO[bytes] | None = None) -> None:
    with _start(*arguments, stdout=stdout, stderr=subprocess.PIPE) as process:
        _, said = process.communicate()
    if process.returncode:
        raise NotMeasured(f"schedbus {arguments[0]} failed:\n{said.decode()[-2000:]}")
