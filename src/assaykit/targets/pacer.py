"""Finds how many calls a second an endpoint takes, from its 429s.

A stray 429 holds back only its own call. A cluster of them, or a long hint, pauses every call for as
long as the provider asks. What the endpoint accepted between two pauses is its rate, so calls are
then spaced to match, and the pace creeps up until the next pause.

Some endpoints refuse a share of their calls at any pace. Such 429s show themselves by dying down unheeded,
or by going on at a far lower rate, and a cluster must then stand out from them.
"""

import math
import random

_CLUSTER = 5  # 429s, less the relief for each call accepted among them
_RELIEF = 0.2
_LEAST_CALLS = 40  # from which a share of strays can be told
_FEW_STRAYS, _MOST_STRAYS = 0.02, 0.3
_LONG_HINT_S = 5
_LONG_STRETCH = 20  # calls, which strays would have cut short
_CREEP = 0.0001  # the nth reply since a pause quickens the pace by n times this
_BOLD_CREEP = 0.005  # while the pace is only a guess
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
        self._creep = _CREEP
        self._last_found = self._best_found = 0.0
        self._confirmed = False  # the limit is well enough known that a single 429 means it
        self._pressure = 0.0
        self._strays = 0.0  # the share of calls that are refused at any pace
        self._stretch_began: float | None = None
        self._accepted = self._answered = self._refused = 0  # in this stretch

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
            if not (self._pressure or self._paused or self.is_pacing) and self._accepted >= _LEAST_CALLS:
                self._expect_strays(self._refused / (self._accepted + self._refused))
        if self._rate < math.inf:
            self._answered += 1
            self._rate *= 1 + min(0.05, self._creep * self._answered)

    def refused(self, now: float, retry_after: float | None, in_flight: int) -> float:
        """How long the refused call must wait."""
        wait = self.refused_alone(now, retry_after)
        self._pressure += 1
        self._refused += 1
        if self._is_cluster(in_flight) or self._confirmed or self._barren_pauses or wait >= _LONG_HINT_S:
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

    @property
    def _relief(self) -> float:
        return _RELIEF + 3 * self._strays

    def _is_cluster(self, in_flight: int) -> bool:
        if self.is_pacing:  # a limit has been met before, so less is enough
            return self._pressure >= _CLUSTER * (0.5 + 5 * self._strays)
        # Refusals come at once and replies late, so the calls in flight are owed their relief.
        return self._pressure >= _CLUSTER + self._relief * min(in_flight, self._accepted)

    def _expect_strays(self, share: float) -> None:
        self._strays = min(_MOST_STRAYS, max(self._strays, share))

    def _resume(self, now: float) -> None:
        self.next_at = now
        if self._accepted <= 0:  # nothing got through: try one call before the rest
            self._barren_pauses += 1
            self.next_at += 0.25
        elif self._stretch_began:
            self._learn(self._accepted / max(now - self._stretch_began, 0.001))
        elif not self.is_pacing:  # many limits allow a second's worth of calls at once
            self._rate, self._creep = float(self._accepted), _BOLD_CREEP
        self._paused, self._pressure = False, 0.0
        self._stretch_began, self._accepted, self._answered, self._refused = now, 0, 0, 0

    def _learn(self, found: float) -> None:
        self._creep = _CREEP
        if self._rate == math.inf:  # the first stretch includes the slow start and any burst allowance
            self._rate = 1.5 * found
        elif found < self._best_found / 2.5:  # slowing down has not helped: these 429s come at any pace
            self.forget_rate()
            self._expect_strays(self._strays + 0.1)
        else:
            is_known = self._accepted >= _LONG_STRETCH or math.isclose(found, self._last_found, rel_tol=0.15)
            self._confirmed = self._strays < _FEW_STRAYS and (is_known or found < _MOST_SLOWING * self._rate)
            self._last_found, self._best_found = found, max(self._best_found, found)
            self._rate = max(found, _MOST_SLOWING * self._rate)
