"""How many allocations on each node carry each mark.

A mark is anything that a rule counts: a tag in a namespace, a host port, being matched by a selector, or having an
anti-affinity term. `ahead` holds how the counts will differ once the open preemptions are through.
"""

from collections.abc import Container, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.constraints.ask import Ask, PodTerm
from pipeline.constraints.selectors import Label, MatchIndex, PodIdentity, PodMatch, anchors

Mark = tuple[Any, ...]
_SELECTORS_KEPT = 1024
_ROWS_WORTH_AN_ARRAY = 128


def tag_mark(app: str | None, tag: str) -> Mark:
    """An app of None stands for all apps."""
    return ("tag", app, tag)


def app_tag_mark(app_tag: str, tag: str) -> Mark:
    return ("app-tag", app_tag, tag)


def port_mark(protocol: str, port: int, address: str | None) -> Mark:
    """An address of None stands for all of them."""
    return ("port", protocol, port, address)


def match_mark(matches: tuple[PodMatch, ...]) -> Mark:
    return ("match", matches)


def repels_mark(term: PodTerm) -> Mark:
    return ("repels", term)


class Tally:
    """The carriers of one mark, by their node's row."""

    __slots__ = ("_array", "ahead", "now", "total")

    def __init__(self) -> None:
        self.now: dict[int, int] = {}
        self.ahead: dict[int, int] = {}
        self.total = 0
        self._array: NDArray[np.int64] | None = None

    def add(self, row: int, change: int, future: bool) -> None:
        if future:
            add_count(self.ahead, row, change)
            return
        add_count(self.now, row, change)
        self.total += change
        if self._array is not None:
            if row < len(self._array):
                self._array[row] += change
            else:
                self._array = None

    def per_node(self, size: int, future: bool) -> NDArray[np.int64]:
        """A widespread mark's array is kept up to date once it has been read, so it must not be changed or kept."""
        array = self._array
        if array is None or len(array) != size:
            array = _as_array(self.now, size)
            self._array = array if len(self.now) >= _ROWS_WORTH_AN_ARRAY else None
        return array + _as_array(self.ahead, size) if future and self.ahead else array


def _as_array(counts: dict[int, int], size: int) -> NDArray[np.int64]:
    array = np.zeros(size, np.int64)
    array[np.fromiter(counts, np.intp, len(counts))] = np.fromiter(counts.values(), np.int64, len(counts))
    return array


def add_count(counts: dict[Any, int], key: Hashable, change: int) -> None:
    """Keeps zeros out, so that an empty dict means none."""
    if count := counts.get(key, 0) + change:
        counts[key] = count
    else:
        counts.pop(key, None)


class Census:
    def __init__(self) -> None:
        self.tallies: dict[Mark, Tally] = {}
        self.repellers: MatchIndex[PodTerm] = MatchIndex()
        self._selectors: MatchIndex[Mark] = MatchIndex()
        self._pods_by_label: dict[Label | None, set[PodIdentity]] = {}
        self._unindexed: set[PodIdentity] = set()
        """Pods are indexed by label only once a new selector needs it, which many never see."""
        self._selector_limit = _SELECTORS_KEPT

    def marks_of(self, ask: Ask, app: str, app_tags: tuple[str, ...]) -> list[Mark]:
        marks: list[Mark] = []
        for tag in ask.tags:
            marks += (tag_mark(app, tag), tag_mark(None, tag))
            for app_tag in app_tags:
                marks.append(app_tag_mark(app_tag, tag))
        if (pod := ask.pod) is not None:
            marks.append(("pod", pod.identity))
            if self._selectors.entries:
                marks += self._selectors.matching(pod.identity)
            for term in pod.anti_affinity:
                marks.append(repels_mark(term))
            for protocol, port, address in pod.ports:
                marks += (port_mark(protocol, port, address), port_mark(protocol, port, None))
        return marks

    def add(self, marks: Iterable[Mark], row: int, change: int, future: bool) -> None:
        for mark in marks:
            tally = self.tallies.get(mark) or self._open(mark)
            tally.add(row, change, future)
            if not tally.now and not tally.ahead and mark[0] != "match":
                self._close(mark)

    def watch(self, mark: Mark) -> None:
        """Starts counting the pods that a selector matches."""
        if mark in self.tallies:
            return
        self._index_pods()
        matches = mark[1]
        tally = self.tallies[mark] = Tally()
        self._selectors.add(mark, matches)
        for anchor in anchors(matches):
            for pod in self._pods_by_label.get(anchor, ()):
                if all(match.matches(pod) for match in matches):
                    counted = self.tallies["pod", pod]
                    for counts, future in ((counted.now, False), (counted.ahead, True)):
                        for row, count in counts.items():
                            tally.add(row, count, future)

    @property
    def crowded(self) -> bool:
        return len(self._selectors.entries) > self._selector_limit

    def forget_selectors(self, keep: Container[Mark]) -> None:
        for mark in [mark for mark in self._selectors.entries if mark not in keep]:
            self._selectors.remove(mark)
            del self.tallies[mark]
        self._selector_limit = 2 * len(self._selectors.entries) + _SELECTORS_KEPT

    def _index_pods(self) -> None:
        for pod in self._unindexed:
            for label in (None, *pod.labels):
                self._pods_by_label.setdefault(label, set()).add(pod)
        self._unindexed.clear()

    def _open(self, mark: Mark) -> Tally:
        if mark[0] == "pod":
            self._unindexed.add(mark[1])
        elif mark[0] == "repels":
            self.repellers.add(mark[1], (mark[1].match,))
        tally = self.tallies[mark] = Tally()
        return tally

    def _close(self, mark: Mark) -> None:
        del self.tallies[mark]
        if mark[0] == "pod" and mark[1] in self._unindexed:
            self._unindexed.remove(mark[1])
        elif mark[0] == "pod":
            for label in (None, *mark[1].labels):
                pods = self._pods_by_label[label]
                pods.remove(mark[1])
                if not pods:
                    del self._pods_by_label[label]
        elif mark[0] == "repels":
            self.repellers.remove(mark[1])
