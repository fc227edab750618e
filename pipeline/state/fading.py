"""Memory that is bounded in time and in size."""

from collections import OrderedDict
from typing import Generic, TypeVar

Value = TypeVar("Value")

KEPT_MS = 3_600_000
KEPT_ENTRIES = 200_000


class Fading(Generic[Value]):
    """Entries that are forgotten after an hour, or oldest first when there are too many."""

    def __init__(self) -> None:
        self.entries: OrderedDict[str, tuple[int, Value]] = OrderedDict()

    def put(self, key: str, now_ms: int, value: Value) -> None:
        self.entries.pop(key, None)
        self.entries[key] = (now_ms, value)

    def get(self, key: str) -> Value | None:
        entry = self.entries.get(key)
        return None if entry is None else entry[1]

    def pop(self, key: str) -> Value | None:
        entry = self.entries.pop(key, None)
        return None if entry is None else entry[1]

    def next_ms(self, otherwise_ms: int) -> int:
        return next(iter(self.entries.values()))[0] + KEPT_MS if self.entries else otherwise_ms

    def expire(self, now_ms: int) -> list[str]:
        expired = []
        while len(self.entries) > KEPT_ENTRIES or self.next_ms(now_ms + 1) <= now_ms:
            expired.append(self.entries.popitem(last=False)[0])
        return expired
