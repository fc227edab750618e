"""`/healthz`, `/readyz` and `/metrics`. Threads serve them, and ask the event loop, so a stuck loop shows as 503."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from consumers.service.metrics import Metrics
from consumers.service.monitor import Monitor

_LOOP_ANSWERS_WITHIN_S = 10


@contextmanager
def serving(monitor: Monitor, host: str, port: int) -> Iterator[int]:
    """Gives the port, which the system chooses if `port` is 0. Raises OSError if it cannot listen."""
    with _Server(monitor, host, port) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, monitor: Monitor, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.loop = asyncio.get_running_loop()
        self._monitor = monitor
        self._metrics = Metrics(monitor)

    async def answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        if path == "/metrics":
            return HTTPStatus.OK, self._metrics.render()
        if path == "/readyz" and (reasons := self._monitor.not_ready):
            return HTTPStatus.SERVICE_UNAVAILABLE, "".join(f"{reason}\n" for reason in reasons).encode()
        if path in ("/healthz", "/readyz"):
            return HTTPStatus.OK, b"ok\n"
        return HTTPStatus.NOT_FOUND, b"try /healthz, /readyz or /metrics\n"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is not worth a traceback in the log."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        answer = asyncio.run_coroutine_threadsafe(self.server.answer(self.path.partition("?")[0]), self.server.loop)
        try:
            status, body = answer.result(_LOOP_ANSWERS_WITHIN_S)
        except TimeoutError:
            status, body = HTTPStatus.SERVICE_UNAVAILABLE, b"the event loop does not answer\n"
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Probes come every few seconds."""
