"""How stale a shard's state is: the age of the last look at the input's ends that the shard has since reached.

Records' timestamps cannot tell that, since producers set them as they like.
"""

import asyncio
import math

from consumers.bus.interface import Bus, Offsets
from consumers.service.merge import Merge
from schemas.topics import INPUTS

_LOOK_EVERY_S = 1


class Freshness:
    def __init__(self, bus: Bus, partition: int, merge: Merge, max_lag_s: float) -> None:
        self._bus = bus
        self._partition = partition
        self._merge = merge
        self._max_lag_s = max_lag_s
        self._now = asyncio.get_running_loop().time
        self._looked_at = self._fresh_at = -math.inf
        self._ends: Offsets = {}

    @property
    def behind(self) -> bool:
        return self._now() - self._fresh_at > self._max_lag_s

    async def update(self) -> None:
        if self._reached() and self._now() - self._looked_at >= _LOOK_EVERY_S:
            await self.at_end()

    async def at_end(self) -> bool:
        """Takes a new look. True if everything that is there has been taken."""
        looked_at = self._now()
        self._ends = await self._bus.ends(self._partition, INPUTS)
        self._looked_at = looked_at
        self._merge.note_ends(self._ends)
        return self._reached()

    def _reached(self) -> bool:
        offsets = self._merge.next_offsets
        reached = all(offsets[topic] >= end for topic, end in self._ends.items())
        if reached:
            self._fresh_at = self._looked_at
        return reached
