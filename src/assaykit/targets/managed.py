"""Time-outs, retries, rate limits and pricing, written once for every target."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from assaykit.core.conversation import Delta, Reply, Request, Target
from assaykit.core.errors import (
    CallError,
    RateLimited,
    TimedOut,
    Transient,
    Unanswered,
    Unreachable,
    Unsupported,
    Unusable,
)
from assaykit.core.model import Model, cost_of, flat_cost
from assaykit.core.watchdog import Deadline, Watchdog
from assaykit.targets.meter import Meter
from assaykit.targets.pacer import backoff
from assaykit.targets.throttle import CEILING, Throttle

PATIENCE_S = 120  # a per-minute limit has lifted by then; anything longer is better resumed later
MOST_UNREACHABLE = 25  # calls in a row, each with its retries


class Cap(Protocol):
    """Admits each attempt, as a semaphore does."""

    async def acquire(self) -> bool: ...

    def release(self) -> None: ...


class Managed:
    def __init__(
        self,
        model: Model,
        target: Target,
        throttle: Throttle,
        meter: Meter,
        cap: Cap | None = None,
        patient: bool = True,
    ) -> None:
        """A `patient` target waits out rate limits; any other counts a 429 as one of its retries."""
        self._patient = patient
        self.model = model
        self.throttle = throttle
        self._label = model.label
        self._target = target
        self._meter = meter
        self._cap = cap
        self._fee = flat_cost(model.price) if model.app else None  # of each call that reaches the user's own system
        self._unreachable = 0
        self._watchdog = Watchdog()

    @property
    def notes(self) -> list[str]:
        """What the target had to leave out of its requests."""
        return [f"{self._label} {note}" for note in getattr(self._target, "notes", ())]

    def under(self, cap: Cap) -> "Managed":
        """This target paced by `cap` alone, so that calls which wait for it take no place from others."""
        return Managed(self.model, self._target, Throttle(CEILING), self._meter, cap, self._patient)

    def bare(self, cap: Cap | None) -> "Managed":
        return Bare(self.model, self._target, self.throttle, self._meter, cap)

    async def __call__(
        self,
        request: Request,
        timeout_s: float | None = None,
        retries: int | None = None,
        delay: Callable[[int], float] = backoff,
    ) -> Reply:
        """`delay` gives the seconds to wait after so many failures, when the provider gave no hint."""
        throttle, meter = self.throttle, self._meter
        timeout_s = timeout_s or self.model.timeout_s
        retries = self.model.retries if retries is None else retries
        failures, lost_usd = 0, 0.0
        heard: list[Delta] = []
        if request.listener:
            request = replace(request, listener=_noting(request.listener, heard))
        while True:
            level = await throttle.enter()
            capped = flying = False
            try:
                capped = self._cap is not None and await self._cap.acquire()
                meter.admit()
                meter.in_flight += 1
                flying, sent_at = True, time.monotonic()
                with Deadline(self._watchdog, sent_at + timeout_s):
                    reply = await self._target(request)
                latency_s = time.monotonic() - sent_at
                throttle.answered(level, sent_at, latency_s, timeout_s)
                reply = self._charged(reply, latency_s)
                return replace(reply, cost_usd=(reply.cost_usd or 0) + lost_usd) if lost_usd else reply
            except RateLimited as error:
                if self._patient:
                    wait = self._wait_for_room(level, error)
                else:
                    failures += 1
                    error.cost_usd = lost_usd
                    wait = self._wait_to_retry(error, failures, retries, delay)
                    # The throttle never hears of a final 429, whose hint might hold later calls for hours.
                    throttle.refused(level, error.retry_after)
            except (Transient, TimeoutError) as error:
                failures += 1
                fault = error if isinstance(error, Transient) else self._timed_out(sent_at, timeout_s)
                fault.cost_usd = lost_usd = lost_usd + self._lost(fault)
                # A listener cannot take back what it has heard, so a stream that has begun is not sent again.
                wait = self._wait_to_retry(fault, failures, 0 if heard else retries, delay)
            except CallError as error:
                error.cost_usd = lost_usd + self._lost(error)
                raise
            except asyncio.CancelledError as error:
                if flying:
                    self._lost(error)
                raise
            finally:
                meter.in_flight -= flying
                if self._cap and capped:
                    self._cap.release()
                throttle.leave()
            await asyncio.sleep(wait)

    def _charged(self, reply: Reply, latency_s: float) -> Reply:
        price = self.model.price
        self._unreachable = 0
        if reply.usage and price:
            cost: float | None = cost_of(reply.usage, price)
        else:
            cost = flat_cost(price) if reply.cost_usd is None else reply.cost_usd
        reply = replace(reply, latency_ms=round(latency_s * 100_000) / 100, cost_usd=cost)
        self._meter.charge(self._label, reply)
        return reply

    def _lost(self, error: BaseException) -> float:
        """Count a call that gave no reply, and give what it is known to cost."""
        if self._fee is None:
            self._meter.spend.unanswered_calls += isinstance(error, Unanswered | TimeoutError | asyncio.CancelledError)
        elif not isinstance(error, Unreachable | RateLimited | Unsupported):
            self._meter.spend.add(Reply(None, cost_usd=self._fee))
            return self._fee
        return 0.0

    def _timed_out(self, sent_at: float, timeout_s: float) -> Transient:
        self.throttle.timed_out(sent_at)
        return TimedOut(f"no reply within {timeout_s:g} s; raise the timeout if it needs longer")

    def _wait_for_room(self, level: int, error: RateLimited) -> float:
        wait = self.throttle.refused(level, error.retry_after)
        now = time.monotonic()
        if now + wait - (self.throttle.pacer.refused_since or now) > PATIENCE_S:
            raise Unusable(f"{self._label} stays rate-limited for over {PATIENCE_S} s. {error}", 429) from None
        return wait

    def _wait_to_retry(self, error: Transient, failures: int, retries: int, delay: Callable[[int], float]) -> float:
        """Raises `error` if it is final."""
        if failures <= retries and (error.retry_after or 0) <= PATIENCE_S:
            return error.retry_after or delay(failures)
        self._unreachable += isinstance(error, Unreachable)
        raise (Unusable(str(error)) if self._unreachable > MOST_UNREACHABLE else error) from None


class Bare(Managed):
    """For load tests: each call is sent at once and only once. A wait for `cap` is part of its latency."""

    async def __call__(self, request: Request, timeout_s: float | None = None, *_: object, **__: object) -> Reply:
        meter, timeout_s, sent_at = self._meter, timeout_s or self.model.timeout_s, time.monotonic()
        meter.admit()
        try:
            with Deadline(self._watchdog, sent_at + timeout_s):
                reply = await (self._capped(self._cap, request) if self._cap else self._target(request))
        except (CallError, TimeoutError, asyncio.CancelledError) as error:
            self._lost(error)
            if isinstance(error, TimeoutError):
                raise TimedOut(f"no reply within {timeout_s:g} s; raise the timeout if it needs longer") from None
            raise
        return self._charged(reply, time.monotonic() - sent_at)

    async def _capped(self, cap: Cap, request: Request) -> Reply:
        await cap.acquire()
        try:
            return await self._target(request)
        finally:
            cap.release()


def _noting(listener: Callable[[Delta], object], heard: list[Delta]) -> Callable[[Delta], None]:
    def listen(delta: Delta) -> None:
        heard.append(delta)
        listener(delta)

    return listen
