"""What `report` shows. Totals count everything; each list of single cases keeps its latest."""

from pipeline.analysis.usage_history import Series
from schemas.decisions import (
    ConfigVerdict,
    Fields,
    PlaceholderFlag,
    PreemptionDecision,
)
from schemas.events import Source

MOST_CASES = 2000


class WaitTotals(Fields):
    reason: str
    queue: str | None = None
    requests: int
    waiting: int
    """Of them, how many still wait for this reason."""
    median_ms: int
    p95_ms: int
    longest_ms: int
    total_ms: int


class LongWait(Fields):
    id: str
    pod: str | None = None
    queue: str | None = None
    waited_ms: dict[str, int]
    waiting: bool


class Waits(Fields):
    requests: int
    by_reason: list[WaitTotals]
    by_queue: list[WaitTotals]
    longest: list[LongWait]


class Preemption(Fields):
    decision: PreemptionDecision
    outcome: str = "open"
    reason: str | None = None


class Loss(Fields):
    """What one queue was told to give up for another."""

    queue: str
    to: str | None = None
    """Left out for a lowered quota, and for a gang of several queues."""
    reason: str
    victims: int = 0
    gone: int = 0
    resources: dict[str, int]


class Preemptions(Fields):
    outcomes: dict[str, int]
    declined: dict[str, int]
    losses: list[Loss]
    latest: list[Preemption]


class Flags(Fields):
    claimed: int
    corrected: int
    by_reason: dict[str, int]
    latest: list[PlaceholderFlag]


class Race(Fields):
    time: str
    seq: int
    config_version: int
    kind: str
    subject: str
    reason: str | None = None
    queue: str | None = None


class ConfigChange(Fields):
    verdict: ConfigVerdict
    races: int


class Configs(Fields):
    outcomes: dict[str, int]
    races: int
    latest: list[ConfigChange]
    latest_races: list[Race]


class Disagreement(Fields):
    time: str
    kind: str
    subject: str
    queue: str | None = None
    advised: str | None = None
    """The node that was advised, or the reason that was given for waiting or rejecting."""
    node: str | None = None


class Disagreements(Fields):
    holds: int
    followed: int
    by_kind: dict[str, int]
    latest: list[Disagreement]


class BadInput(Fields):
    time: str
    reason: str
    source: Source
    message: str


class ClusterReport(Fields):
    cluster: str
    start: str
    end: str
    trimmed: bool
    events: int
    decisions: int
    nodes: int
    states: dict[str, int]
    """How many requests are in each state at the end."""
    interval_ms: int
    usage: list[Series]
    waits: Waits
    preemptions: Preemptions
    flags: Flags
    configs: Configs
    disagreements: Disagreements
    dead_letters: int
    latest_dead_letters: list[BadInput]


class Report(Fields):
    sources: list[str]
    config: str | None = None
    """The file whose config was used in place of the recorded ones."""
    simulated: bool
    clusters: list[ClusterReport]
