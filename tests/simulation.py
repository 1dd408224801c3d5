"""Endpoints with known limits on a virtual clock, so that minutes of load take milliseconds."""

import asyncio
import random
import selectors
import time
from unittest import mock

from assaykit.core.conversation import Reply, Request
from assaykit.core.errors import RateLimited
from assaykit.core.model import Model
from assaykit.core.run import Spend
from assaykit.targets.managed import Managed
from assaykit.targets.meter import Meter
from assaykit.targets.throttle import CEILING, Throttle


class Endpoint:
    def __init__(self, latency, spread=0.0, rate=None, window=None, at_once=None, slots=None, noise=0.0, hint=None):
        self.latency, self.spread, self.hint = latency, spread, hint
        self.rate, self.window, self.at_once, self.noise = rate, window, at_once, noise
        self.slots = asyncio.Semaphore(slots or 10**6)
        self.tokens, self.checked = rate, None
        self.served_in = {}
        self.served = self.refused = self.active = self.peak = 0

    def admits(self, now):
        if random.random() < self.noise or (self.at_once and self.active >= self.at_once):
            return False
        if self.window:
            minute = int(now / 60)
            self.served_in[minute] = self.served_in.get(minute, 0) + 1
            return self.served_in[minute] <= self.window
        if self.rate:
            self.tokens = min(self.rate, self.tokens + (now - (self.checked or now)) * self.rate)
            self.checked = now
            if self.tokens < 1:
                return False
            self.tokens -= 1
        return True

    async def __call__(self, request):
        if not self.admits(time.monotonic()):
            self.refused += 1
            await asyncio.sleep(0.002)
            raise RateLimited("429", 429, self.hint)
        self.served += 1
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            async with self.slots:
                latency = self.latency(self.served) if callable(self.latency) else self.latency
                await asyncio.sleep(latency * random.lognormvariate(0, self.spread))
        finally:
            self.active -= 1
        return Reply("hello")

    @property
    def refused_share(self):
        return self.refused / (self.refused + self.served)


def simulate(endpoint, calls, cap=None, seed=1):
    """The virtual seconds that `calls` take."""
    now = [6000.0]

    def clock():
        return now[0]

    class SkipsAhead(selectors.SelectSelector):
        def select(self, timeout=None):
            now[0] += max(timeout or 0, 1e-6)
            return []

    async def run():
        model = Model(provider="openai", name="simulated", timeout_s=60, retries=2)
        target = Managed(model, endpoint, Throttle(cap), Meter(Spend(), None))
        left = iter(range(calls))

        async def work():
            for _ in left:
                await target(Request(()))

        await asyncio.gather(*(work() for _ in range(cap or CEILING)))

    random.seed(seed)
    with (
        mock.patch("time.monotonic", clock),
        asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(SkipsAhead())) as runner,
    ):
        runner.run(run())
    return now[0] - 6000
