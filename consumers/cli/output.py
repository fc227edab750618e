"""An answer on standard output. Users' text stays text there, in lines and in JSON alike."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from consumers.cli.terminal import fail, printable

if TYPE_CHECKING:
    from pydantic import BaseModel


def show(lines: Iterable[str]) -> None:
    if sys.stdout is None:
        fail("standard output is closed")
    sys.stdout.writelines(f"{printable(line)}\n" for line in lines)


def show_json(answer: "BaseModel") -> None:
    """In ASCII, since JSON would let C1 controls through, which some terminals act on."""
    show([json.dumps(answer.model_dump(exclude_none=True), separators=(",", ":"))])
