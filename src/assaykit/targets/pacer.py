"""Finds how many calls a second an endpoint takes, from its 429s.

A stray 429 holds back only its own call. A cluster of them, or a long hint, pauses every call for as
long as the provider asks. What the endpoint accepted between two pauses is its rate, so calls are
then spaced to match, and the pace creeps up until the next pause.
"""

import math
import random

_CLUSTER = 5  # 429s, less a fraction for each reply among them
_LONG_HINT_S = 5
_CREEP = 0.0001  # the nth reply since a pause quickens the pace by n times this
_MOST_SLOWING = 0.6  # for one pause: too quick a pace costs a refusal, too slow a one costs time
_CATCH_UP_S = 0.01  # timers fire late, and the calls that fell due meanwhile may go together


def backoff(failures: int) -> float:
    """Seconds to wait after `failures` in a row, when the provider gave no hint."""
    return min(8.0, 0.5 * 2.0 ** min(failures - 1, 10)) * random.uniform(0.75, 1.0)


class Pacer:
    """Times are `time.monotonic()` readings."""

    def __init__(self) -> None:
        self.next_at = 0.0  # no call may start before this
        self.paused_until = 0.0
        self.refused_since: float | None = None  # with no reply in between
        self._paused = self._has_answered = False
        self._barren_pauses = 0
        self._rate = math.inf
        self._last_found = self._best_found = 0.0
        self._confirmed = False  # the limit is well enough known that a single 429 means it
        self._pressure = 0.0
        self._relief = 0.2  # of pressure, for each reply
        self._stretch_began: float | None = None
        self._accepted = self._answered = 0  # in this stretch

    @property
    def is_pacing(self) -> bool:
        return self._rate < math.inf

    def started(self, now: float) -> None:
        if self._paused:
            self._resume(now)
        self._stretch_began = self._stretch_began or now
        self._accepted += 1
        if self._rate < math.inf:
            self.next_at = max(self.next_at, now - _CATCH_UP_S) + 1 / self._rate

    def answered(self) -> None:
        self.refused_since, self._barren_pauses, self._has_answered = None, 0, True
        if self._pressure:
            self._pressure = max(0.0, self._pressure - self._relief)
        if self._rate < math.inf:
            self._answered += 1
            self._rate *= 1 + min(0.05, _CREEP * self._answered)

    def refused(self, now: float, retry_after: float | None) -> float:
        """How long the refused call must wait."""
        wait = self.refused_alone(now, retry_after)
        self._pressure += 1
        if self._pressure >= _CLUSTER or self._confirmed or self._barren_pauses or wait >= _LONG_HINT_S:
            if retry_after or not self._paused:
                self.paused_until = self.next_at = max(self.paused_until, now + wait)
            if not self._has_answered:  # an opening burst is too short to measure
                self._stretch_began = None
            self._paused = True
        return wait

    def refused_alone(self, now: float, retry_after: float | None) -> float:
        """Like `refused`, for a 429 that says nothing about the other calls."""
        self.refused_since = self.refused_since or now
        self._accepted -= 1
        return retry_after or backoff(1 + self._barren_pauses)

    def forget_rate(self) -> None:
        """The 429s have turned out not to be about calls a second."""
        self._rate, self._confirmed, self._stretch_began = math.inf, False, None
        self._last_found = self._best_found = 0.0

    def _resume(self, now: float) -> None:
        self.next_at = now
        if self._accepted <= 0:  # nothing got through: try one call before the rest
            self._barren_pauses += 1
            self.next_at += 0.25
        elif self._stretch_began:
            self._learn(self._accepted / max(now - self._stretch_began, 0.001))
        self._paused, self._pressure = False, 0.0
        self._stretch_began, self._accepted, self._answered = now, 0, 0

    def _learn(self, found: float) -> None:
        if self._rate == math.inf:  # the first stretch includes the slow start and any burst allowance
            self._rate = 1.5 * found
        elif found < self._best_found / 2.5:  # slowing down has not helped: these 429s come at any pace
            self.forget_rate()
            self._relief = 0.8
        else:
            steady = math.isclose(found, self._last_found, rel_tol=0.15)
            self._confirmed = steady or found < _MOST_SLOWING * self._rate
            self._last_found, self._best_found = found, max(self._best_found, found)
            self._rate = max(found, _MOST_SLOWING * self._rate)
            self._relief = 0.2 if steady else self._relief
