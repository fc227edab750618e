"""`schedbus replay`: files of events in, decisions out."""

import gc
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from consumers.cli.terminal import DONE_WITH_FAULTS, fail, say

if TYPE_CHECKING:
    from pipeline.analysis.simulate import Step
    from schemas.decisions import Decision
    from schemas.events import ConfigChanged

_FAULTS_SHOWN = 3
_LOOKS_LIKE_SECONDS = range(1_000_000_000, 4_000_000_000)
_DECISIONS_A_WRITE = 512
_GC_THRESHOLDS = (50_000, 20, 100)  # The state grows and holds few cycles, so frequent collections only cost time.


def replay(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Events, objects or configs; - is stdin.")],
    advance: Annotated[str | None, typer.Option(metavar="DURATION", help="End with a tick this much later.")] = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use this config from the start and for each recorded one.")
    ] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Play a scheduler that follows all advice.")] = False,
    cluster: Annotated[str, typer.Option(metavar="NAME", help="The cluster of events that name none.")] = "default",
) -> None:
    """Decide the events in files, and write the decisions as JSON lines."""
    from consumers.recordings.progress import progress_bar
    from consumers.recordings.reading import RecordingError, read_events
    from pipeline.analysis.replay import Replay, ReplayError
    from schemas.limits import MAX_NAME_LENGTH
    from schemas.times import parse_duration

    try:
        advance_ms = None if advance is None else parse_duration(advance)
    except ValueError as error:
        fail(f"--advance: {error}")
    if not 0 < len(cluster) <= MAX_NAME_LENGTH or not cluster.isprintable():
        fail(f"--cluster: a name must have 1 to {MAX_NAME_LENGTH} printable characters")
    if sys.stdout is None:
        fail("standard output is closed")
    gc.freeze()
    gc.set_threshold(*_GC_THRESHOLDS)
    output = _Output()
    try:
        run = Replay(config=None if config is None else _read_config(config), simulate=simulate, advance_ms=advance_ms)
        # On one terminal, the bar and the decisions would overwrite each other.
        with progress_bar(files, shown=not sys.stdout.isatty()) as show_progress:

            def before_waiting(count: int) -> None:
                show_progress(count)
                output.flush()

            output.write(
                run.steps(read_events(files, cluster=cluster, on_read=before_waiting, on_snapshot=run.restore))
            )
    except (RecordingError, ReplayError) as error:
        fail(str(error))
    finally:
        output.flush()
    for line in output.summary(len(run.engines)):
        say(line)
    gc.freeze()  # Or Python walks the whole state once more on its way out.
    if output.fault_count:
        raise typer.Exit(DONE_WITH_FAULTS)


def _read_config(path: str) -> "ConfigChanged":
    from consumers.recordings.config_files import read_config_file

    try:
        return read_config_file(Path(path))
    except (OSError, ValueError) as error:
        fail(f"--config: {error}")


class _Output:
    """Writes decisions in batches, and counts them for the summary."""

    def __init__(self) -> None:
        self.fault_count = 0
        self._faults: list[str] = []
        self._event_count = 0
        self._doubtful_time: int | None = None
        self._counts: Counter[tuple[str, str | None]] = Counter()
        self._lines: list[bytes] = []

    def write(self, steps: Iterable["Step"]) -> None:
        from schemas.decisions import encode_decision

        lines, counts = self._lines, self._counts
        for event, decisions in steps:
            self._event_count += 1
            if event.time and event.time in _LOOKS_LIKE_SECONDS:
                self._doubtful_time = event.time
            for decision in decisions:
                lines.append(encode_decision(decision))
                outcome = decision.__dict__.get("outcome")
                counts[decision.type, outcome] += 1
                if outcome == "refused" or decision.type == "dead_letter":
                    self._note_fault(decision)
            if len(lines) > _DECISIONS_A_WRITE:
                self.flush()

    def flush(self) -> None:
        if self._lines:
            text = memoryview(b"\n".join([*self._lines, b""]))
            self._lines.clear()
            while text:  # Under `python -u` the stream is raw, and may take only a part.
                text = text[sys.stdout.buffer.write(text) :]
            sys.stdout.buffer.flush()

    def summary(self, cluster_count: int) -> Iterator[str]:
        clusters = f" in {cluster_count:,} clusters" if cluster_count > 1 else ""
        yield f"{_counted(self._event_count, 'event')}{clusters}, {_counted(self._counts.total(), 'decision')}"
        by_type: dict[str, list[str]] = {}
        for (type_, outcome), count in sorted(self._counts.items()):
            by_type.setdefault(type_, []).append(f"{count:,} {outcome or ''}".rstrip())
        for type_, counts in by_type.items():
            yield f"  {type_:<22}{', '.join(counts)}"
        if self._doubtful_time:
            yield f"time {self._doubtful_time} was read as milliseconds, early in 1970: are the times in seconds?"
        yield from self._faults
        if self.fault_count > len(self._faults):
            yield f"and {self.fault_count - len(self._faults):,} more on standard output"

    def _note_fault(self, decision: "Decision") -> None:
        self.fault_count += 1
        if len(self._faults) == _FAULTS_SHOWN:
            return
        if decision.type == "config.verdict":
            self._faults.append(f"config {decision.version} refused: {'; '.join(decision.errors or ())[:300]}")
        elif decision.type == "dead_letter":
            source = decision.source
            place = f"{source.file}:{source.line}" if source.file else f"{source.topic} offset {source.offset}"
            self._faults.append(f"{place}: {decision.message[:300]}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
