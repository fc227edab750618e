"""What a recording says happened: its configs, and when each request was bound and ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.facts.pods import resource_version
from schemas.events import (
    AllocationPlaced,
    AllocationReleased,
    AllocationRequested,
    AppFinished,
    ConfigChanged,
    Event,
    WatchEvent,
)
from schemas.kubernetes import QUEUES_KEY, SETTINGS_PREFIX, ConfigMap, Pod

_ID_REUSE_MS = 3_600_000
"""The engine forgets a released id after this long, and a request with that id is then a new one."""


@dataclass(slots=True)
class Run:
    """One life of an id: first as recorded, then as simulated."""

    id: str
    app: str | None = None
    request: Event | None = None
    """The first event that shows it without a binding."""
    bound_ms: int | None = None
    ended_ms: int | None = None
    length_ms: int | None = None
    is_known: bool = False
    started_ms: int | None = None
    is_over: bool = False

    @property
    def is_on_time(self) -> bool:
        return self.started_ms is not None and self.started_ms == self.bound_ms

    def end(self, clock_ms: int) -> None:
        if self.ended_ms is None:
            self.ended_ms = clock_ms
            self.length_ms = None if self.bound_ms is None else clock_ms - self.bound_ms


def find_runs(events: Sequence[Event]) -> list[Run | None]:
    """The run that each event is about."""
    runs: dict[str, Run] = {}
    by_app: dict[str, list[Run]] = {}
    found: list[Run | None] = []
    clock_ms = 0
    for event in events:
        clock_ms = max(clock_ms, event.time or 0)
        if isinstance(event, AppFinished):
            for ended in by_app.pop(event.app, ()):
                ended.end(clock_ms)
        id_, app, is_bound = subject_of(event)
        if id_ is None:
            found.append(None)
            continue
        run = runs.get(id_)
        if run is None or (run.ended_ms is not None and clock_ms - run.ended_ms >= _ID_REUSE_MS):
            run = runs[id_] = Run(id_)
        found.append(run)
        if app and not run.app:
            run.app = app
            by_app.setdefault(app, []).append(run)
        if is_end(event):
            run.end(clock_ms)
        elif run.ended_ms is None and is_bound:
            run.bound_ms = clock_ms if run.bound_ms is None else run.bound_ms
        elif run.ended_ms is None and not (isinstance(event, AllocationPlaced) and event.resources is None):
            run.request = run.request or event
    return found


def is_end(event: Event) -> bool:
    if isinstance(event, WatchEvent) and isinstance(event.object, Pod):
        return event.type == "DELETED" or event.object.finished
    return isinstance(event, AllocationReleased)


def subject_of(event: Event) -> tuple[str | None, str | None, bool]:
    """The id and app that the event names, and whether it shows the id bound."""
    match event:
        case WatchEvent(object=Pod() as pod):
            return pod.id, None, bool(pod.spec and pod.spec.node_name)
        case AllocationRequested() | AllocationPlaced():
            return event.id, event.app, event.type == "allocation.bound"
        case AllocationReleased():
            return event.id, None, False
    return None, None, False


def as_config(event: Event) -> ConfigChanged | None:
    """The config that the event carries, by itself or in the scheduler's ConfigMap."""
    if isinstance(event, ConfigChanged):
        return event
    if not (isinstance(event, WatchEvent) and isinstance(source := event.object, ConfigMap)):
        return None
    if event.type == "DELETED" or not source.is_scheduler_config:
        return None
    data = source.data or {}
    return ConfigChanged.model_construct(
        type="config.changed",
        cluster=event.cluster,
        time=event.time,
        format="yunikorn",
        content=data.get(QUEUES_KEY, ""),
        version=resource_version(source.metadata) or None,
        settings={key.removeprefix(SETTINGS_PREFIX): value for key, value in data.items() if key != QUEUES_KEY},
    )
