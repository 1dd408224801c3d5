"""Sends the load. It decides only when each case starts; the engine's `Attempt` does the rest."""

import asyncio
import math
import random
import time
from collections.abc import AsyncGenerator, Coroutine, Iterator, Sequence
from typing import Any, NamedTuple

from assaykit.core.errors import CallFault, Halt, OverBudget
from assaykit.core.load import NOT_SENT, TICK_S, Measures, Shape, Stage
from assaykit.core.plan import Plan
from assaykit.core.results import Trial
from assaykit.engine.attempt import Sources
from assaykit.engine.pool import GRACE_S
from assaykit.stress.shots import UNREACHABLE, Round, Shot, completed, kind_of, rounds_of
from assaykit.stress.tally import Keeping, Kept, Tally
from assaykit.targets.fleet import Fleet

_PULSE_S = 0.01
_OVERTIME_S = 1.0  # after a stage's end, for arrivals that are behind their schedule
_MOST_UNCHECKED = 5000  # replies that wait for users' checks; past this the load waits too, so that memory stays flat
_MOST_UNREACHABLE = 1000  # with no reply at all


class Share(NamedTuple):
    """One generator's part of the load."""

    place: int = 0
    of: int = 1

    def part(self, whole: int) -> int:
        return len(range(self.place, whole, self.of))


class Tick(NamedTuple):
    """What one generator has seen since its last tick."""

    at_s: float
    measures: list[Measures]  # one for each stage
    in_flight: int
    kept: list[Kept]  # the sample comes with the last tick
    numbered: int  # above the `seq` of all its trials


class Generator:
    def __init__(self, plan: Plan, shape: Shape, fleet: Fleet, share: Share, sent: int = 0) -> None:
        """`sent` is how many requests the test has made before."""
        self._shape = shape
        self._share = share
        self._meter = fleet.meter
        self._streams = any(cast.stream for cast in plan.casts)
        self._sources = Sources(fleet, None, {}, {}, Shot)
        self._rounds = rounds_of(plan)
        self._size = plan.size
        for _ in range((sent + share.place * plan.size // share.of) % plan.size):
            next(self._rounds)
        self._seq = sent + share.place
        self._keeping = Keeping(shape.sample)
        self._tasks: set[asyncio.Task[None]] = set()
        self._clients: list[asyncio.Task[None]] = []
        self._checking = asyncio.Semaphore(_MOST_UNCHECKED)
        self._in_flight = 0
        self._unreachable: int | None = 0
        self._crash: BaseException | None = None
        self._current: Tally | None = None

    async def play(self, stages: Sequence[Stage], at_s: float) -> AsyncGenerator[Tick, None]:
        """One stage follows another with no pause. `at_s` is how long the test has gone on."""
        origin = time.monotonic() - at_s
        tallies = [
            Tally(self._shape, None if stage.role == "warm-up" else self._keeping, origin, self._streams)
            for stage in stages
        ]
        self._start(self._send(stages, tallies))
        try:
            tick, give_up_at = int(at_s / TICK_S), math.inf
            while self._tasks and (now := time.monotonic()) < give_up_at:
                await asyncio.sleep(_PULSE_S)
                if self._current:
                    self._current.timings["lag"].append(max(0.0, time.monotonic() - now - _PULSE_S) * 1000)
                if self._meter.halt and not isinstance(self._meter.halt, OverBudget):  # those in flight are paid for
                    give_up_at = min(give_up_at, now + GRACE_S)
                if (reached := int((time.monotonic() - origin) / TICK_S)) > tick:
                    tick = reached
                    yield self._tick((tick - 0.5) * TICK_S, tallies, [])
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        yield self._tick(time.monotonic() - origin, tallies, self._keeping.take_sample())
        if self._crash:
            raise self._crash

    def _tick(self, at_s: float, tallies: list[Tally], sample: list[Kept]) -> Tick:
        kept = self._keeping.take_failures() + sample
        return Tick(at_s, [tally.take() for tally in tallies], self._in_flight, kept, self._seq)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._retire)
        return task

    def _retire(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._crash = self._crash or (None if isinstance(error, Halt) else error)
            self._meter.stop(error if isinstance(error, Halt) else Halt(f"assaykit broke: {error!r}"))

    async def _send(self, stages: Sequence[Stage], tallies: list[Tally]) -> None:
        for stage, tally in zip(stages, tallies, strict=True):
            if not self._meter.halt:
                self._current = tally
                await (self._keep_busy if stage.rate is None else self._keep_time)(stage, tally, time.monotonic())

    async def _keep_busy(self, stage: Stage, tally: Tally, began: float) -> None:
        """Each client sends its next request when it has the last one's reply."""
        share, meter, earlier = self._share, self._meter, self._clients
        end = began + (stage.seconds or math.inf)
        total = left = math.inf if stage.requests is None else self._requests_for(stage, stage.requests)
        sent = 0

        async def client(before: list[asyncio.Task[None]]) -> None:
            nonlocal left, sent
            is_first = not before or before[0].done()
            if not is_first:  # it still waits for a reply in the last stage
                tally.measures.clients += 1
                await asyncio.wait(before)
            while left > 0 and (now := time.monotonic()) < end and not meter.halt:
                tally.measures.clients += is_first
                left, sent, is_first = left - 1, sent + 1, False
                await self._fire(tally, now, now)

        def is_on() -> bool:
            return left > 0 and time.monotonic() < end and not meter.halt

        def ramped() -> float:
            by_count = sent * share.of / stage.ramp_requests if stage.ramp_requests else 0
            return max(by_count, (time.monotonic() - began) / stage.ramp_s) if stage.ramp_s else 1

        tally.lasted(began, began)
        self._clients = []
        steps = stage.ramp_steps or stage.concurrency
        for at, number in enumerate(range(share.place, stage.concurrency, share.of)):
            while is_on() and number * steps // stage.concurrency > ramped() * (steps - 1):
                await asyncio.sleep(0.002)
            self._clients.append(self._start(client(earlier[at : at + 1])))
        while total and is_on():
            await asyncio.sleep(min(_PULSE_S, end - time.monotonic()))

    def _requests_for(self, stage: Stage, requests: int) -> int:
        """Only a generator with a client can send any."""
        share = self._share._replace(of=min(self._share.of, stage.concurrency))
        return share.part(requests) if share.place < share.of else 0

    async def _keep_time(self, stage: Stage, tally: Tally, began: float) -> None:
        """Requests start on their schedule, however the earlier ones fare."""
        assert stage.rate
        meter, places = self._meter, asyncio.Semaphore(self._share.part(stage.concurrency))
        share = self._share._replace(of=min(self._share.of, stage.concurrency))
        end = began + (stage.seconds or math.inf)

        async def request(due: float) -> None:
            try:
                now = time.monotonic()
                tally.timings["wait"].append(max(0.0, now - due) * 1000)
                await self._fire(tally, min(due, now), now)
            finally:
                places.release()

        tally.lasted(began, began)
        for sent, after_s in enumerate(arrivals(stage, share, self._shape.poisson) if share.place < share.of else ()):
            due = began + after_s
            while (wait_s := due - time.monotonic()) > 0.0005 and not meter.halt:
                await asyncio.sleep(min(wait_s, TICK_S))
            if sent % 32 == 0:  # a generator that is behind must still read replies
                await asyncio.sleep(0)
            tally.measures.queued += places.locked()
            await places.acquire()
            if meter.halt:
                return
            if time.monotonic() > end + _OVERTIME_S:
                missed = max(1, round((end - due) * stage.rate / share.of))
                tally.count_errors(
                    NOT_SENT, min(missed, share.part(stage.requests) - sent) if stage.requests else missed
                )
                return
            self._start(request(due))
        if stage.requests is None:
            while (wait_s := end - time.monotonic()) > 0 and not meter.halt:
                await asyncio.sleep(min(wait_s, TICK_S))
            tally.lasted(began, min(end, time.monotonic()))

    async def _fire(self, tally: Tally, due: float, now: float) -> None:
        sent, seq = next(self._rounds), self._seq
        self._seq += self._share.of
        if sent.soon:
            await self._checking.acquire()
            now = time.monotonic()
        shot = Shot(seq, sent.case, sent.cast, seq // self._size + 1, self._sources)
        shot.error = None
        self._in_flight += 1
        try:
            trial = await shot.run()
        except Halt as halt:
            if isinstance(halt, CallFault):  # such as a refused key, which ends the test but is a failed request too
                tally.count_errors(kind_of(halt), 1)
            raise
        finally:
            self._in_flight -= 1
        ended = time.monotonic()
        if trial.error:
            if sent.soon:
                self._checking.release()
            await self._failed(tally, trial, sent, kind_of(shot.error), due, ended)
            return
        self._unreachable = None
        if sent.soon:
            self._start(self._check(tally, trial, sent, shot, (due, now, ended)))
        else:
            tally.answered(trial, sent, due, now, ended)

    async def _failed(self, tally: Tally, trial: Trial, sent: Round, kind: str, due: float, ended: float) -> None:
        tally.failed(trial, sent, kind, due, ended)
        if kind == UNREACHABLE and self._unreachable is not None:
            self._unreachable += 1
            if self._unreachable >= _MOST_UNREACHABLE:
                raise Halt(trial.error)
        await asyncio.sleep(0)  # a request may fail without ever waiting

    async def _check(self, tally: Tally, trial: Trial, sent: Round, shot: Shot, times: tuple[float, ...]) -> None:
        try:
            tally.answered(await completed(trial, sent, sent.soon, shot), sent, *times)
        finally:
            self._checking.release()


def arrivals(stage: Stage, share: Share, poisson: bool) -> Iterator[float]:
    """Seconds from the stage's start. In a ramp, the rate rises evenly from nothing."""
    assert stage.rate
    count = 0 if stage.requests is None else share.part(stage.requests)
    in_ramp = stage.rate * stage.ramp_s / 2
    expected = random.expovariate(1 / share.of) if poisson else float(share.place)  # arrivals before this one
    while stage.requests is None or count:
        if expected < in_ramp:
            after_s = stage.ramp_s * math.sqrt(expected / in_ramp)
        else:
            after_s = stage.ramp_s + (expected - in_ramp) / stage.rate
        if after_s >= (stage.seconds or math.inf):
            return
        yield after_s
        expected += random.expovariate(1 / share.of) if poisson else share.of
        count -= 1
