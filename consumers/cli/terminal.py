"""What commands say on standard error, and how they end. Users' text stays text: no markup, no control characters."""

import os
import sys
import traceback
from typing import NoReturn

import typer

DONE_WITH_FAULTS = 1
"""The exit status after dead letters, a refused config or a difference."""
COULD_NOT_RUN = 2


def printable(text: str) -> str:
    """One line, with whatever a terminal would act on spelled out. For rich, wrap it in `rich.text.Text`."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def say(line: str) -> None:
    if sys.stderr is not None:  # None when it was closed; print would then mix the line into the decisions.
        print(printable(line), file=sys.stderr, flush=True)


def report(message: str) -> None:
    if os.environ.get("SCHEDBUS_TRACEBACK") and sys.exception():
        for line in traceback.format_exc().splitlines():
            say(line)
    say(f"schedbus: {message}")


def fail(message: str) -> NoReturn:
    """Ends the command with one line that names the cause."""
    report(message)
    raise typer.Exit(COULD_NOT_RUN)
