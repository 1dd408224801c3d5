"""How often a generator may call, and how it tries again. The target applies both."""

import asyncio
import random
import sys
import time
from dataclasses import dataclass
from typing import Self

from assaykit.sdk.calls.loops import PerLoop


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    """Delays are in seconds and double each time. A provider's own Retry-After takes their place."""

    max_attempts: int = 3
    base_delay: float = 1.0
    max_delay: float | None = None

    def __post_init__(self) -> None:
        if self.max_attempts < 1:
            raise ValueError("max_attempts counts the first attempt too, so it is at least 1")
        if self.base_delay < 0 or (self.max_delay or 0) < 0:
            raise ValueError("base_delay and max_delay are seconds, so they are at least 0")

    def delay(self, failures: int) -> float:
        seconds = self.base_delay * 2.0 ** min(failures - 1, 30) * random.uniform(1, 1.25)
        return seconds if self.max_delay is None else min(seconds, self.max_delay)


class MinIntervalRateLimiter:
    """Starts requests at least `min_interval` seconds apart, retries included. Generators may share one."""

    def __init__(self, min_interval: float, max_concurrent: int | None = None) -> None:
        if min_interval < 0 or (max_concurrent is not None and max_concurrent < 1):
            raise ValueError("min_interval is at least 0 seconds, and max_concurrent at least 1")
        self.min_interval = min_interval
        self.max_concurrent = max_concurrent
        self._next_at = 0.0
        self._places = PerLoop(lambda: asyncio.Semaphore(max_concurrent or sys.maxsize))
        self._queue = PerLoop(asyncio.Lock)

    @classmethod
    def from_rpm(cls, rpm: float, max_concurrent: int | None = None) -> Self:
        if rpm <= 0:
            raise ValueError("rpm is requests a minute, so it is above 0")
        return cls(60 / rpm, max_concurrent)

    async def acquire(self) -> bool:
        await self._places.get().acquire()
        try:
            # Times are not booked ahead, so a batch that is cancelled leaves no gap behind.
            async with self._queue.get():
                while (wait := self._next_at - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                self._next_at = time.monotonic() + self.min_interval
        except asyncio.CancelledError:
            self.release()
            raise
        return True

    def release(self) -> None:
        self._places.get().release()
