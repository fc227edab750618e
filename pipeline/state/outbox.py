"""Stamps and collects decisions. While a sync is open, advice is put aside until it ends."""

from typing import Any, NamedTuple, get_args

from schemas.decisions import ConfigVerdict, DeadLetter, Decision, Notice
from schemas.times import format_time

_NEVER_DEFERRED = (ConfigVerdict, DeadLetter, Notice)
_BY_TYPE = {kind.model_fields["type"].default: kind for kind in get_args(Decision)}


class Deferred(NamedTuple):
    type: str
    fields: dict[str, Any]


class Outbox:
    def __init__(self, cluster: str) -> None:
        self.cluster = cluster
        self.seq = 0
        self.position = 0
        self.clock_ms = 0
        self.config_version = 0
        self.deferring = False
        self.deferred: list[Deferred] = []
        self.decisions: list[Decision] = []
        self._time = (0, format_time(0))

    def write(self, kind: type[Decision], **fields: Any) -> int:
        """Returns the decision's `seq`."""
        if self.deferring and kind not in _NEVER_DEFERRED:
            self.deferred.append(Deferred(kind.model_fields["type"].default, fields))
            return 0
        if self._time[0] != self.clock_ms:
            self._time = (self.clock_ms, format_time(self.clock_ms))
        self.seq += 1
        self.decisions.append(
            kind(
                cluster=self.cluster,
                seq=self.seq,
                time=self._time[1],
                config_version=self.config_version,
                cause=self.position,
                **fields,
            )
        )
        return self.seq

    def resume(self) -> None:
        self.deferring = False
        for kind, fields in self.deferred:
            self.write(_BY_TYPE[kind], **fields)
        self.deferred = []
