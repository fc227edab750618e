"""A replay in which a watcher of its own looks at each cluster around every event."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from pipeline.analysis.replay import Replay, ReplayError
from pipeline.engine import Engine
from schemas.decisions import ConfigVerdict, DeadLetter, Decision
from schemas.events import ConfigChanged, Event
from schemas.times import format_time

FIRST_REAL_TIME_MS = 10**11
"""In 1973. No cluster has made this many decisions, and none was recorded before."""


class Watcher:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def before(self, event: Event) -> None:
        """The engine is about to be given this event."""

    def after(self, event: Event, decisions: list[Decision]) -> None:
        """The engine has decided it."""

    def first_dates(self, event: Event) -> bool:
        """Whether the clock is about to leap from its start in 1970, which is no time that anything has waited."""
        return not self.engine.clock_ms and (event.time or 0) >= FIRST_REAL_TIME_MS


W = TypeVar("W", bound=Watcher)


class Until(NamedTuple):
    """A replay goes up to the last event at this time, or to the event that writes this `seq`."""

    time_ms: int | None = None
    seq: int | None = None

    def excludes(self, engine: Engine, event: Event) -> bool:
        if self.seq is not None:
            return engine.seq >= self.seq
        return self.time_ms is not None and max(engine.clock_ms, event.time or 0) > self.time_ms


@dataclass(frozen=True, slots=True)
class Options:
    config: ConfigChanged | None = None
    simulate: bool = False
    advance_ms: int | None = None
    until: Until | None = None


class WatchedReplay(Replay, Generic[W]):
    reconfigures_snapshots = True

    def __init__(self, watch: Callable[[Engine], W], options: Options) -> None:
        super().__init__(config=options.config, simulate=options.simulate, advance_ms=options.advance_ms)
        self.dead_letters = self.refused_configs = 0
        self.trimmed: dict[str, int] = {}
        """How many events came before each snapshot."""
        self._watch = watch
        self._until = options.until
        self._watchers: dict[str, W] = {}

    def restore(self, cluster: str, parts: Iterable[bytes]) -> None:
        super().restore(cluster, parts)
        engine, until = self.engines[cluster], self._until
        self.trimmed[cluster] = engine.position
        if until and (engine.clock_ms > until.time_ms if until.time_ms is not None else engine.seq > (until.seq or 0)):
            start = f"seq {engine.seq}, at {format_time(engine.clock_ms)}"
            raise ReplayError(f"cluster {cluster}: the journal is trimmed, and starts only after {start}")

    def watchers(self) -> dict[str, W]:
        """By cluster, sorted. A snapshot that no event follows has one too."""
        return {cluster: self._watcher(cluster) for cluster in sorted(self.engines)}

    def apply(self, engine: Engine, cluster: str, event: Event) -> list[Decision]:
        if self._until and (cluster in self.stopped or self._until.excludes(engine, event)):
            self.stopped.add(cluster)
            return []
        watcher = self._watcher(cluster)
        watcher.before(event)
        decisions = super().apply(engine, cluster, event)
        for decision in decisions:
            self.dead_letters += type(decision) is DeadLetter
            self.refused_configs += type(decision) is ConfigVerdict and decision.outcome == "refused"
        watcher.after(event, decisions)
        return decisions

    def _watcher(self, cluster: str) -> W:
        if cluster not in self._watchers:
            self._watchers[cluster] = self._watch(self.engines[cluster])
        return self._watchers[cluster]
