"""Time-outs, retries, rate limits and pricing, written once for every target."""

import asyncio
import time

from msgspec.structs import replace

from assaykit.core.conversation import Reply, Request, Target
from assaykit.core.errors import RateLimited, Transient, Unreachable, Unusable
from assaykit.core.model import Model, cost_of
from assaykit.targets.meter import Meter
from assaykit.targets.throttle import Throttle, backoff

PATIENCE_S = 120  # a per-minute limit has lifted by then; anything longer is better resumed later
MOST_UNREACHABLE = 25  # calls in a row, each with its retries


class Managed:
    def __init__(
        self, model: Model, target: Target, throttle: Throttle, meter: Meter, cap: asyncio.Semaphore | None = None
    ) -> None:
        self.model = model
        self.throttle = throttle
        self._label = model.label
        self._target = target
        self._meter = meter
        self._cap = cap
        self._unreachable = 0

    @property
    def notes(self) -> list[str]:
        """What the target had to leave out of its requests."""
        return [f"{self._label} {note}" for note in getattr(self._target, "notes", ())]

    async def __call__(self, request: Request, timeout_s: float | None = None, retries: int | None = None) -> Reply:
        failures = 0
        while True:
            try:
                return await self._attempt(request, timeout_s or self.model.timeout_s)
            except RateLimited as error:
                if self.throttle.refused_for_s + (error.retry_after or 0) > PATIENCE_S:
                    raise Unusable(f"{self._label} stays rate-limited for over {PATIENCE_S} s. {error}") from None
            except Transient as error:
                failures += 1
                if (
                    failures > (self.model.retries if retries is None else retries)
                    or (error.retry_after or 0) > PATIENCE_S
                ):
                    self._unreachable += isinstance(error, Unreachable)
                    if self._unreachable > MOST_UNREACHABLE:
                        raise Unusable(str(error)) from None
                    raise
                await asyncio.sleep(error.retry_after or backoff(failures))

    async def _attempt(self, request: Request, timeout_s: float) -> Reply:
        throttle, meter = self.throttle, self._meter
        round_ = await throttle.enter()
        capped = flying = False
        try:
            if self._cap:
                capped = await self._cap.acquire()
            meter.admit()
            flying = True
            meter.in_flight += 1
            started = time.perf_counter()
            async with asyncio.timeout(timeout_s):
                reply = await self._target(request)
            latency_s = time.perf_counter() - started
            throttle.answered(round_, latency_s)
        except RateLimited as error:
            throttle.refused(round_, error.retry_after)
            raise
        except TimeoutError:
            throttle.timed_out(round_)
            raise Transient(f"no reply within {timeout_s:g} s; raise the timeout if it needs longer") from None
        finally:
            meter.in_flight -= flying
            if self._cap and capped:
                self._cap.release()
            throttle.leave()
        price = self.model.price
        cost = cost_of(reply.usage, price) if reply.usage and price else reply.cost_usd
        reply = replace(reply, latency_ms=round(latency_s * 1000, 2), cost_usd=cost)
        self._unreachable = 0
        meter.charge(self._label, reply)
        return reply
