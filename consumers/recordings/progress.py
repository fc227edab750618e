"""A progress bar over the bytes of the input files, on a terminal only."""

import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from consumers.recordings.streams import STANDARD_INPUT


@contextmanager
def progress_bar(paths: Sequence[str | os.PathLike[str]], *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Gives the `on_read` of `read_events`."""
    if not (shown and sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    from rich import progress
    from rich.console import Console

    sizes = [_size(os.fspath(path)) for path in paths]
    columns = (progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None if None in sizes else sum(filter(None, sizes)))
        yield lambda count: bar.advance(task, count)


def _size(path: str) -> int | None:
    """None for a pipe."""
    try:
        status = os.stat(0 if path == STANDARD_INPUT else path)
    except OSError:
        return None  # Reading it will say why.
    return status.st_size if stat.S_ISREG(status.st_mode) else None
