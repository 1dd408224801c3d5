"""Finds how many calls an endpoint takes at once.

The limit doubles each round trip until calls start to queue at the endpoint, time out, or are
refused at the same number every time. From there it grows slowly.
"""

import asyncio
import math
import time
from collections import deque
from typing import NamedTuple

from assaykit.targets.pacer import Pacer

START = 8
CEILING = 256
_SLOWDOWN = 2.5  # times the unloaded latency, at which calls are taken to be queueing
_LEAST_SAMPLES = 16
_NOISE_S = 0.05  # added to each latency, so that jitter on a very fast server does not count
_MOST_TIMEOUTS = 3  # in a row


class _Doubt(NamedTuple):
    """A cut that rests on a single 429. If a call at its level is answered, growth goes on as before."""

    level: int
    quick_until: float


class Throttle:
    def __init__(self, cap: int | None) -> None:
        """With a `cap`, start there and yield to 429s alone."""
        self.limit = float(cap or START)
        self.pacer = Pacer()
        self._ceiling = cap or CEILING
        self._follows_latency = cap is None
        self._quick_until = math.inf  # below this the limit grows by one for each reply
        self._active = 0
        self._waiting: deque[asyncio.Future[int]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._cut_at = 0.0  # calls sent before a cut say nothing about the new limit
        self._refused_level = 0
        self._doubted: _Doubt | None = None
        self._was_misled = False  # by a stray 429, so that a single one no longer cuts the limit
        self._answered_at_level = 0  # the most calls at once since the last pause
        self._timeouts = 0
        self._roomy_at = 0.0  # when the last call that got a prompt reply was sent
        self._calm = 0  # replies since the last cut; the more there are, the bolder the growth
        self._log_latencies: list[float] = []
        self._unloaded_s = math.inf
        self._slowed_s: float | None = None

    async def enter(self) -> int:
        """Wait for a place, which `leave` gives back. The result is the call's level: how many are now active."""
        if not self._waiting and self._take_place():
            return self._active
        turn: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._active -= 1
        if self._waiting:
            self._admit()

    def answered(self, level: int, sent_at: float, latency_s: float, timeout_s: float) -> None:
        self.pacer.answered()
        self._timeouts = 0
        self._calm += 1
        if level > self._answered_at_level:
            self._answered_at_level = level
            if self._doubted and level >= self._doubted.level:
                self._quick_until, self._doubted, self._was_misled = self._doubted.quick_until, None, True
        if self._follows_latency and sent_at > self._cut_at:
            self._watch(latency_s)
        if latency_s >= timeout_s / 3:  # a limit this near the time-out has no room
            return
        self._roomy_at = max(self._roomy_at, sent_at)
        # A limit that is not in use has not been tested.
        if self.limit < self._ceiling and 2 * self._active >= int(self.limit):
            step = 1.0 if self.limit < self._quick_until else min(0.2, 0.3 / self.limit + self._calm / 50_000)
            self.limit = min(self._ceiling, self.limit + step)

    def refused(self, level: int, retry_after: float | None) -> float:
        """How long the refused call must wait."""
        now, pacer = time.monotonic(), self.pacer
        if now >= pacer.paused_until and pacer.refused_since is None:
            # A limit on calls at once refuses the first call past it, every time.
            repeated, self._refused_level = level == self._refused_level, level
            if level == self._answered_at_level + 1 > 1 and (repeated or not (pacer.is_pacing or self._was_misled)):
                pacer.forget_rate()
                self._cut(level - 1, None if repeated else _Doubt(level, self._quick_until))
                return pacer.refused_alone(now, retry_after)
        wait = pacer.refused(now, retry_after, self._active)
        if now < pacer.paused_until:
            self._answered_at_level = 0
        return wait

    def timed_out(self, sent_at: float) -> None:
        # A call that a later one has overtaken was lost, and not queueing.
        if self._follows_latency and sent_at > max(self._cut_at, self._roomy_at):
            self._timeouts += 1
            if self._timeouts >= min(_MOST_TIMEOUTS, self.limit):
                self._cut(self.limit / 2)

    def _cut(self, limit: float, doubt: _Doubt | None = None) -> None:
        self._doubted = doubt
        self.limit = self._quick_until = max(1.0, limit)
        self._cut_at, self._timeouts, self._calm = time.monotonic(), 0, 0
        self._log_latencies.clear()

    def _watch(self, latency_s: float) -> None:
        """Compare each window's geometric mean, which one long reply hardly moves, with the best so far."""
        self._log_latencies.append(math.log(latency_s + _NOISE_S))
        if len(self._log_latencies) < max(_LEAST_SAMPLES, self.limit / 2):
            return
        typical = math.exp(sum(self._log_latencies) / len(self._log_latencies))
        self._log_latencies.clear()
        slowed, self._slowed_s = self._slowed_s, None
        if slowed and typical > 0.8 * slowed and self.limit <= START:
            # Even few calls are this slow, so the prompts got harder and the endpoint is not the cause.
            self._unloaded_s, self._quick_until = typical, math.inf
        elif typical > _SLOWDOWN * self._unloaded_s:
            self._slowed_s = typical
            self._cut(self.limit * max(0.25, min(0.5, self._unloaded_s / typical)))
        else:
            self._unloaded_s = min(self._unloaded_s, typical)

    def _take_place(self) -> bool:
        if self._active >= int(self.limit) or (now := time.monotonic()) < self.pacer.next_at:
            return False
        self._active += 1
        self.pacer.started(now)
        return True

    def _admit(self) -> None:
        while self._waiting and (self._waiting[0].cancelled() or self._take_place()):
            if not (turn := self._waiting.popleft()).cancelled():
                turn.set_result(self._active)
        if self._waiting and self._timer is None and self._active < int(self.limit):
            delay = max(0.001, self.pacer.next_at - time.monotonic())
            self._timer = asyncio.get_running_loop().call_later(delay, self._wake)

    def _wake(self) -> None:
        self._timer = None
        self._admit()
