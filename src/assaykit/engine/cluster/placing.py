"""Runs a plan's trials with their calls made on workers.

Trials, limits, the budget and the store stay with the driver, so they hold for the whole run as they do without a
cluster. Ray places the workers; this module only keeps a trial on one of them, and redoes it if that one is lost.
"""

import asyncio
import contextvars
import math
from collections import deque
from typing import Any

from msgspec.structs import replace

from assaykit.core.conversation import Reply, Request
from assaykit.core.errors import AssayError, Halt
from assaykit.core.model import Model
from assaykit.core.plan import Plan
from assaykit.core.results import Trial
from assaykit.core.trace import Trace, Turn
from assaykit.core.usercode import ELSEWHERE
from assaykit.engine.attempt import Attempt
from assaykit.engine.cluster import worker
from assaykit.engine.cluster.crew import Cluster
from assaykit.engine.cluster.link import Link, Lost
from assaykit.targets.apps import App
from assaykit.targets.fleet import Fleet
from assaykit.targets.managed import Cap, Managed
from assaykit.targets.meter import Meter
from assaykit.targets.throttle import Throttle

PATIENCE_S = 60  # with no worker left
_SHARED_TRIES = 2  # after these a trial gets a worker to itself, so that it is never blamed for another's crash


def is_sent(model: Model) -> bool:
    """An `agents.Generator` is not, since it keeps limits of its own."""
    return model.app is None or isinstance(model.app, App)


def runs_on_worker(model: Model) -> bool:
    """Whether the worker does the work, and does not just wait for a server."""
    return model.protocol == "local" or model.provider in ("function", "langchain", "command")


class _Seats:
    """So many places on each worker, for code that may not take more calls at once."""

    def __init__(self, share: int) -> None:
        self.share = share
        self._free: asyncio.Queue[Link] = asyncio.Queue()

    def add(self, links: list[Link]) -> None:
        for link in links * self.share:
            self._free.put_nowait(link)

    async def take(self) -> Link:
        while (link := await self._free.get()).is_lost:
            pass
        return link

    def give_back(self, link: Link) -> None:
        self._free.put_nowait(link)


class _Stay:
    """Where one try of a trial runs. Its target and its checks meet on one worker, since they may share state."""

    def __init__(self, fleet: "ClusterFleet", own: Link | None) -> None:
        self.fleet = fleet
        self.home = own
        self.is_apart = self.is_seated = own is not None

    async def link(self) -> Link:
        self.home = self.home or await self.fleet.least_busy()
        return self.home

    async def run_code(self, *call: Any) -> Any:
        return await (await self.link()).call(worker.run_code, *call)


_STAY: contextvars.ContextVar[_Stay] = contextvars.ContextVar("stay")
_SEAT: contextvars.ContextVar[Link | None] = contextvars.ContextVar("seat", default=None)  # taken for one call


class _Sent(Managed):
    def __init__(self, model: Model, throttle: Throttle, meter: Meter, cap: Cap | None, seats: _Seats | None) -> None:
        super().__init__(model, self._send, throttle, meter, cap)
        self._seats = seats
        self._notes: dict[str, None] = {}

    @property
    def notes(self) -> list[str]:
        return [f"{self._label} {note}" for note in list(self._notes)]

    async def __call__(self, *call: Any, **named: Any) -> Reply:
        """The wait for a worker, or for a seat on one, is no part of the time-out."""
        stay = _STAY.get()
        if not stay.home:
            await stay.fleet.has_workers.wait()
        if not self._seats or stay.is_seated:
            return await super().__call__(*call, **named)
        token = _SEAT.set(seat := await self._seats.take())
        stay.home = stay.home or seat
        try:
            return await super().__call__(*call, **named)
        finally:
            _SEAT.reset(token)
            self._seats.give_back(seat)

    async def _send(self, request: Request, /) -> Reply:
        stay = _STAY.get()
        stays = self.model.app or self._seats or stay.is_apart  # any worker can call a hosted model
        link = _SEAT.get() or await (stay.link() if stays else stay.fleet.least_busy())
        was_there = not link.is_lost
        try:
            answer: tuple[Reply, float, list[str]] = await link.call(worker.answer, self.model, request)
        except Lost:
            self._meter.spend.unanswered_calls += was_there
            raise
        reply, latency_s, notes = answer
        self._notes |= dict.fromkeys(notes)
        return replace(reply, latency_ms=latency_s * 1000)

    def _charged(self, reply: Reply, latency_s: float) -> Reply:
        """The way to the worker and back is no part of the target's latency."""
        return super()._charged(reply, (reply.latency_ms or 0) / 1000)


class ClusterFleet(Fleet):
    def __init__(self, plan: Plan, meter: Meter, cluster: Cluster) -> None:
        self._cluster = cluster
        self._links = deque(cluster.links)
        self._concurrency = plan.concurrency
        self._lines: dict[int, _Seats] = {}
        self._seats: dict[Model, _Seats] = {}
        self.has_workers = asyncio.Event()
        self.has_workers.set()
        self._apart = asyncio.Semaphore(len(cluster))
        self._hiring: set[asyncio.Task[None]] = set()
        for link in self._links:
            link.on_lost = self._replace
        super().__init__(plan.models, plan.concurrency, meter, len(cluster))

    async def run(self, attempt: Attempt) -> Trial:
        for _ in range(_SHARED_TRIES):
            try:
                return await self._try(attempt, None)
            except Lost:
                attempt.start_over()
        async with self._apart:
            try:
                own = await self._cluster.another(cpus=0)
            except AssayError as error:
                raise Halt(str(error)) from None
            try:
                return await self._try(attempt, own)
            except Lost:
                why = f"its worker was lost {_SHARED_TRIES + 1} times, the last with no other case on it"
                trace = Trace(tuple(attempt.turns) or (Turn(attempt.case.request.messages),))
                return attempt.trial(trace, (), f"{why}: it crashes, hangs or runs out of memory", None)
            finally:
                own.kill()

    async def least_busy(self) -> Link:
        while not self._links:
            await self.has_workers.wait()
        self._links.rotate()
        return min(self._links[0], self._links[len(self._links) // 2], key=lambda link: len(link.waiting))

    def close(self) -> None:
        for link in self._links:
            link.on_lost = lambda _: None
        for task in self._hiring:
            task.cancel()

    async def _try(self, attempt: Attempt, own: Link | None) -> Trial:
        stay, model = _Stay(self, own), attempt.cast.model
        is_conversation = attempt.case.script or (model.app and model.app.stateful)
        seats = self._seats.get(model) if is_conversation and not own else None
        if seats:
            stay.home, stay.is_seated = await seats.take(), True
        _STAY.set(stay)
        token = ELSEWHERE.set(stay.run_code)
        try:
            return await attempt.run()
        finally:
            ELSEWHERE.reset(token)
            if seats and stay.home:
                seats.give_back(stay.home)

    def _managed(self, model: Model, throttle: Throttle, cap: Cap | None) -> Managed:
        if runs_on_worker(model):
            most = min(filter(None, (model.most_calls, self._concurrency)), default=1)
            share = 1 if model.protocol == "local" else math.ceil(most / len(self._cluster))
            if share not in self._lines:
                self._lines[share] = _Seats(share)
                self._lines[share].add(self._cluster.links)
            self._seats[model] = self._lines[share]
        if not is_sent(model):
            return super()._managed(model, throttle, cap)
        return _Sent(model, throttle, self.meter, cap, self._seats.get(model))

    def _replace(self, lost: Link) -> None:
        self._links.remove(lost)
        self.remarks["a worker was lost, and the trials that were on it were done again"] = None
        if not lost.waiting:
            lost.kill()
        if not self._links:
            self.has_workers.clear()
            self._start(self._give_up_without_workers())
        self._start(self._hire())

    def _start(self, work: Any) -> None:
        self._hiring.add(task := asyncio.create_task(work))
        task.add_done_callback(self._hiring.discard)

    async def _hire(self) -> None:
        try:
            link = await self._cluster.another(cpus=1)
        except AssayError as error:
            self.meter.stop(Halt(str(error)))
            return
        link.on_lost = self._replace
        self._links.append(link)
        self.has_workers.set()
        for seats in self._lines.values():
            seats.add([link])

    async def _give_up_without_workers(self) -> None:
        try:
            await asyncio.wait_for(self.has_workers.wait(), PATIENCE_S)
        except TimeoutError:
            self.meter.stop(Halt(f"every worker was lost, and the cluster started no other within {PATIENCE_S} s"))
