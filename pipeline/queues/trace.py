"""The record of the rules that one submission went through."""

from schemas.decisions import TraceStep

PLACED = "placed"
_MOST_STEPS = 100
_LONGEST_PATH = 300


class Trace:
    """Of a very long run of rules it keeps the start and the last one, so that the verdict fits a record."""

    def __init__(self) -> None:
        self._steps: list[tuple[str, str, str | None, str | None]] = []
        self._left_out = 0

    def add(self, rule: str, outcome: str, queue: str | None = None, fallback: str | None = None) -> None:
        if len(self._steps) == _MOST_STEPS:
            self._steps.pop()
            self._left_out += 1
        self._steps.append((rule, outcome, queue[:_LONGEST_PATH] if queue else None, fallback))

    def amend(self, outcome: str) -> None:
        """The queue that the last rule chose has turned the app away."""
        rule, _, queue, fallback = self._steps.pop()
        self._steps.append((rule, outcome, queue, fallback))

    def steps(self) -> list[TraceStep]:
        steps = [
            TraceStep(rule=rule, outcome=said, queue=path, fallback=then) for rule, said, path, then in self._steps
        ]
        if self._left_out:
            steps.insert(-1, TraceStep(rule=f"{self._left_out} more rules", outcome="not_shown"))
        return steps
