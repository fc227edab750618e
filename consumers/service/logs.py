"""The service's log: JSON lines from structlog, sent through `logging` so that a host program decides where they go."""

import logging
import sys

import structlog
from structlog.typing import EventDict

_logger = logging.getLogger("schedbus")


def _headline_first(_: object, level: str, fields: EventDict) -> EventDict:
    return {"time": fields["time"], "level": level, "event": fields["event"], **fields}


log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    _logger,
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
        _headline_first,
        structlog.processors.JSONRenderer(),
    ],
)


def log_to_stderr(level: str) -> None:
    _logger.addHandler(logging.StreamHandler(sys.stderr))
    _logger.setLevel(level.upper())
    _logger.propagate = False
