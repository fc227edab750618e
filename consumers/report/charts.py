"""A queue's use against its guarantee, as the paths of one small SVG chart."""

from collections.abc import Iterable
from typing import NamedTuple

from markupsafe import Markup

from pipeline.analysis.report_data import ClusterReport
from pipeline.analysis.usage_history import Series
from schemas.times import parse_time

WIDTH, HEIGHT = 480, 120
MOST_CHARTS = 600
_LAST_STEP = 12
"""Pixels for the state at the end, which has lasted no time."""
_MOST_CONFIG_MARKS = 40


class Chart(NamedTuple):
    series: Series
    top: int
    peak: int
    used: Markup
    """An area. Where there is a guarantee, `within` covers the part of it that is not over."""
    within: Markup
    guaranteed: Markup
    max: Markup


class Charts:
    def __init__(self, cluster: ClusterReport) -> None:
        self._start_ms, self._end_ms = parse_time(cluster.start), parse_time(cluster.end)
        shown = _in_order([series for series in cluster.usage if _is_telling(series)])
        self.count = len(shown)
        self.charts = [self._chart(series) for series in shown[:MOST_CHARTS]]
        applied = [parse_time(one.verdict.time) for one in cluster.configs.latest if one.verdict.outcome == "applied"]
        marks = sorted({self._x(time_ms) for time_ms in applied if time_ms > self._start_ms})
        self.config_marks = Markup("".join(f"M{x} 0V{HEIGHT}" for x in marks if len(marks) <= _MOST_CONFIG_MARKS))

    def _x(self, time_ms: int) -> int:
        return (WIDTH - _LAST_STEP) * max(0, time_ms - self._start_ms) // max(1, self._end_ms - self._start_ms)

    def _chart(self, series: Series) -> Chart:
        times, used, guaranteed, most = zip(*series.points, strict=True)
        top = max(1, *used, *filter(None, guaranteed))
        # A maximum that is far away would flatten the rest.
        top = max([top, *(value for value in most if value and value <= 2 * top)])
        steps = list(zip(map(self._x, times), [*map(self._x, times[1:]), WIDTH], strict=True))

        def y(value: int) -> int:
            return HEIGHT - (HEIGHT - 2) * value // top

        def area(values: Iterable[int]) -> str:
            edge = "".join(f"V{y(value)}H{right}" for (_, right), value in zip(steps, values, strict=True))
            return f"M{steps[0][0]} {HEIGHT}{edge}V{HEIGHT}Z"

        def line(values: Iterable[int | None]) -> str:
            path, is_drawing = [], False
            for (left, right), value in zip(steps, values, strict=True):
                if value is not None and value <= top:
                    path.append(f"V{y(value)}H{right}" if is_drawing else f"M{left} {y(value)}H{right}")
                is_drawing = value is not None and value <= top
            return "".join(path)

        within = (use if bound is None else min(use, bound) for use, bound in zip(used, guaranteed, strict=True))
        paths = map(Markup, (area(used), area(within), line(guaranteed), line(most)))  # Only numbers and letters.
        return Chart(series, top, max(used), *paths)


def _is_guaranteed(series: Series) -> bool:
    return any(guaranteed for _, _, guaranteed, _ in series.points)


def _is_telling(series: Series) -> bool:
    """Every pod uses `pods`, which matters only where a queue is held to a number of them."""
    is_limited = series.queue != "root" and any(most is not None for *_, most in series.points)
    is_used = any(used for _, used, _, _ in series.points)
    return _is_guaranteed(series) or (is_used and (series.resource != "pods" or is_limited))


def _in_order(all_series: list[Series]) -> list[Series]:
    """The resources that guarantees are stated in come first, and in each the largest queues. Root comes last."""
    stated = {series.resource for series in all_series if _is_guaranteed(series)}

    def place(series: Series) -> tuple[bool, str, str, bool, int]:
        size = max(max(used, guaranteed or 0) for _, used, guaranteed, _ in series.points)
        return series.resource not in stated, series.partition, series.resource, series.queue == "root", -size

    return sorted(all_series, key=place)
