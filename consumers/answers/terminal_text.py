"""Tables and cut lists as plain lines, with whatever a terminal would act on spelled out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from rich.cells import cell_len

from consumers.cli.terminal import printable

T = TypeVar("T")
_WIDEST_COLUMN = 64


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(_WIDEST_COLUMN, max(map(cell_len, column))) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def first(items: Sequence[T], limit: int, lines_of: Callable[[Sequence[T]], Iterable[str]]) -> Iterator[str]:
    """The lines of the first `limit` items, or of all for 0, and how many that leaves out."""
    yield from lines_of(items[: limit or None])
    if 0 < limit < len(items):
        yield left_out(len(items) - limit)


def left_out(count: int) -> str:
    return f"... {count:,} more; --limit 0 shows all"
