"""Finds how many calls an endpoint takes at once.

The limit doubles each round trip until the endpoint pushes back, then grows slowly. A 429 pauses
every call for as long as the provider asks and trims the limit; so does latency that rises with load.
"""

import asyncio
import math
import random
import time
from collections import deque

START = 8
CEILING = 256
_CUT = 0.8
_SLOWDOWN = 2.5  # times the unloaded latency, at which calls are taken to be queueing
_LEAST_SAMPLES = 16
_NOISE_S = 0.05  # added to each latency, so that jitter on a very fast server does not count


def backoff(failures: int) -> float:
    """Seconds to wait after `failures` in a row, when the provider gave no hint."""
    return min(8.0, 0.5 * 2.0 ** min(failures - 1, 10)) * random.uniform(0.75, 1.0)


class Throttle:
    def __init__(self, cap: int | None) -> None:
        """With a `cap`, start there and yield to 429s alone."""
        self._ceiling = cap or CEILING
        self._follows_latency = cap is None
        self.limit = float(cap or START)
        self._quick_until = math.inf  # below this the limit grows by one for each reply
        self._active = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._round = 0  # rises with each cut; calls sent before a cut say nothing about the new limit
        self._resume_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._cuts_in_a_row = 0
        self._refused_since: float | None = None
        self._log_latencies: list[float] = []
        self._unloaded_s = math.inf
        self._slowed_s: float | None = None

    @property
    def pause_left_s(self) -> float:
        return max(0.0, self._resume_at - time.monotonic())

    @property
    def refused_for_s(self) -> float:
        """How long the endpoint has answered with nothing but 429s."""
        return 0.0 if self._refused_since is None else time.monotonic() - self._refused_since

    async def enter(self) -> int:
        """Wait for a place, which `leave` gives back. The result identifies the call to the other methods."""
        if self._timer is None and not self._waiting and self._active < int(self.limit):
            self._active += 1
            return self._round
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise
        return self._round

    def leave(self) -> None:
        self._active -= 1
        if self._waiting:
            self._admit()

    def answered(self, round_: int, latency_s: float) -> None:
        self._refused_since = None
        if round_ == self._round:
            self._cuts_in_a_row = 0
            if self._follows_latency:
                self._watch(latency_s)
        # A limit that is not in use has not been tested, and must not grow.
        if self.limit < self._ceiling and 2 * (self._active + len(self._waiting)) >= int(self.limit):
            step = 1.0 if self.limit < self._quick_until else max(0.5 / self.limit, 0.05)
            self.limit = min(self._ceiling, self.limit + step)

    def refused(self, round_: int, retry_after: float | None) -> None:
        self._refused_since = self._refused_since or time.monotonic()
        if round_ == self._round:
            self._cut(min(self.limit, self._active) * _CUT)
        wait = retry_after or backoff(max(1, self._cuts_in_a_row))
        if wait > self.pause_left_s:
            self._resume_at = time.monotonic() + wait
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(wait, self._resume)

    def timed_out(self, round_: int) -> None:
        if self._follows_latency and round_ == self._round:
            self._cut(self.limit / 2)

    def _cut(self, limit: float) -> None:
        self.limit = max(1.0, limit)
        if not self._cuts_in_a_row:  # once an outage ends, climb straight back to here
            self._quick_until = self.limit
        self._cuts_in_a_row += 1
        self._round += 1
        self._log_latencies.clear()

    def _watch(self, latency_s: float) -> None:
        """Compare each window's geometric mean, which one long reply hardly moves, with the best so far."""
        self._log_latencies.append(math.log(latency_s + _NOISE_S))
        if len(self._log_latencies) < max(_LEAST_SAMPLES, self.limit / 2):
            return
        typical = math.exp(sum(self._log_latencies) / len(self._log_latencies))
        self._log_latencies.clear()
        slowed, self._slowed_s = self._slowed_s, None
        if slowed and typical > 0.8 * slowed:
            # Halving the load did not help, so the prompts got harder and the endpoint is not the cause.
            self._unloaded_s, self._quick_until = typical, max(self._quick_until, 2 * self.limit)
        elif typical > _SLOWDOWN * self._unloaded_s:
            self._slowed_s = typical
            self._cut(min(self.limit / 2, self.limit * 1.5 * self._unloaded_s / typical) if slowed else self.limit / 2)
        else:
            self._unloaded_s = min(self._unloaded_s, typical)

    def _resume(self) -> None:
        self._timer = None
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._timer is None and self._active < int(self.limit):
            if not (turn := self._waiting.popleft()).cancelled():
                self._active += 1
                turn.set_result(None)
