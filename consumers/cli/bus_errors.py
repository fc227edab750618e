"""What the commands that use the topics have in common: their faults end in one line and status 2."""

from collections.abc import Iterator
from contextlib import contextmanager

from consumers.cli.terminal import fail


@contextmanager
def bus_errors() -> Iterator[None]:
    from consumers.bus.interface import BusError
    from consumers.bus.kafka_calls import silence_client
    from consumers.bus.layout import WrongTopics
    from consumers.service.errors import CannotContinue

    silence_client()
    try:
        yield
    except (BusError, WrongTopics, CannotContinue) as error:
        fail(str(error))
