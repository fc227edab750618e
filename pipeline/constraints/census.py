"""How many allocations on each node carry each mark.

A mark is anything that a rule counts: a tag in a namespace, a host port, being matched by a selector, or having an
anti-affinity term. `ahead` holds how the counts will differ once the open preemptions are through.
"""

from collections.abc import Container, Hashable, Iterable
from typing import Any

from pipeline.constraints.ask import Ask, PodTerm
from pipeline.constraints.selectors import Label, MatchIndex, PodIdentity, PodMatch, anchors

Mark = tuple[Any, ...]
_SELECTORS_KEPT = 1024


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
    __slots__ = ("ahead", "now")

    def __init__(self) -> None:
        self.now: dict[int, int] = {}
        self.ahead: dict[int, int] = {}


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
        self._selector_limit = _SELECTORS_KEPT

    def marks_of(self, ask: Ask, app: str, app_tags: tuple[str, ...]) -> list[Mark]:
        marks: list[Mark] = []
        for tag in ask.tags:
            marks += (tag_mark(app, tag), tag_mark(None, tag))
            marks += (app_tag_mark(app_tag, tag) for app_tag in app_tags)
        if (pod := ask.pod) is not None:
            marks.append(("pod", pod.identity))
            marks += self._selectors.matching(pod.identity)
            marks += map(repels_mark, pod.anti_affinity)
            for protocol, port, address in pod.ports:
                marks += (port_mark(protocol, port, address), port_mark(protocol, port, None))
        return marks

    def add(self, marks: Iterable[Mark], row: int, change: int, future: bool) -> None:
        for mark in marks:
            tally = self.tallies.get(mark) or self._open(mark)
            add_count(tally.ahead if future else tally.now, row, change)
            if not tally.now and not tally.ahead and mark[0] != "match":
                self._close(mark)

    def watch(self, mark: Mark) -> None:
        """Starts counting the pods that a selector matches."""
        if mark in self.tallies:
            return
        matches = mark[1]
        tally = self.tallies[mark] = Tally()
        self._selectors.add(mark, matches)
        for anchor in anchors(matches):
            for pod in self._pods_by_label.get(anchor, ()):
                if all(match.matches(pod) for match in matches):
                    counted = self.tallies["pod", pod]
                    for counts, into in ((counted.now, tally.now), (counted.ahead, tally.ahead)):
                        for row, count in counts.items():
                            add_count(into, row, count)

    @property
    def crowded(self) -> bool:
        return len(self._selectors.entries) > self._selector_limit

    def forget_selectors(self, keep: Container[Mark]) -> None:
        for mark in [mark for mark in self._selectors.entries if mark not in keep]:
            self._selectors.remove(mark)
            del self.tallies[mark]
        self._selector_limit = 2 * len(self._selectors.entries) + _SELECTORS_KEPT

    def _open(self, mark: Mark) -> Tally:
        if mark[0] == "pod":
            for label in (None, *mark[1].labels):
                self._pods_by_label.setdefault(label, set()).add(mark[1])
        elif mark[0] == "repels":
            self.repellers.add(mark[1], (mark[1].match,))
        tally = self.tallies[mark] = Tally()
        return tally

    def _close(self, mark: Mark) -> None:
        del self.tallies[mark]
        if mark[0] == "pod":
            for label in (None, *mark[1].labels):
                pods = self._pods_by_label[label]
                pods.remove(mark[1])
                if not pods:
                    del self._pods_by_label[label]
        elif mark[0] == "repels":
            self.repellers.remove(mark[1])
