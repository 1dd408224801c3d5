"""Sends the load. It decides only when each case starts; the engine's `Attempt` does the rest."""

import asyncio
import contextlib
import itertools
import math
import random
import time
from collections.abc import AsyncGenerator, Coroutine, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from assaykit.core.errors import CallFault, Halt, OverBudget
from assaykit.core.load import NOT_SENT, TICK_S, Measures, Shape, Stage
from assaykit.core.plan import Plan
from assaykit.core.results import Trial
from assaykit.engine.attempt import Sources
from assaykit.engine.pool import GRACE_S
from assaykit.stress.shots import UNREACHABLE, Round, Shot, completed, kind_of, rounds_of
from assaykit.stress.tally import Kept, Tally
from assaykit.targets.fleet import Fleet

_PULSE_S = 0.01
_EARLY_S = 0.0005  # a timer would overshoot so short a wait
_OVERTIME_S = 1.0  # after a stage's end, for arrivals that are behind their schedule
_MOST_UNCHECKED = 5000  # replies that wait for users' checks; past this the load waits too, so that memory stays flat
_MOST_UNREACHABLE = 1000  # with no reply at all


class Share(NamedTuple):
    """One generator's part of the load."""

    place: int = 0
    of: int = 1

    def part(self, whole: int) -> int:
        return len(range(self.place, whole, self.of))

    def requests(self, whole: int, clients: int) -> int:
        """They are dealt to the clients in turn, so each generator's go by how many of those it has."""
        return whole // clients * self.part(clients) + self.part(whole % clients)


class Tick(NamedTuple):
    """What one generator has seen since its last tick."""

    at_s: float
    measures: list[Measures]  # one for each stage
    in_flight: int
    kept: list[Kept]  # the sample comes with the last tick
    numbered: int  # above the `seq` of all its trials


@dataclass(slots=True)
class _Client:
    """It goes on from one stage to the next, so that no more are in flight than the stage asks for."""

    task: asyncio.Task[None] | None = None
    was_answered: bool = False


class Generator:
    def __init__(self, plan: Plan, shape: Shape, fleet: Fleet, share: Share, sent: int = 0) -> None:
        """`sent` is how many requests the test has made before."""
        self._shape = shape
        self._share = share
        self._meter = fleet.meter
        self._hosts_target = any(not cast.model.base_url.startswith("http") for cast in plan.casts)
        self._streams = any(cast.stream for cast in plan.casts)
        self._sources = Sources(fleet, None, {}, {}, Shot)
        self._rounds = rounds_of(plan)
        self._size = plan.size
        self._sent = sent
        self._taken = 0  # of the rounds
        self._go_to(sent + share.place * plan.size // share.of)
        self._seq = sent + share.place
        self._tasks: set[asyncio.Task[None]] = set()
        self._clients: list[_Client] = []
        self._places: dict[int, asyncio.Semaphore] = {}  # for arrivals, whose stages overlap
        self._checking = asyncio.Semaphore(_MOST_UNCHECKED)
        self._in_flight = 0
        self._unreachable: int | None = 0
        self._crash: BaseException | None = None
        self._current: Tally | None = None

    async def play(self, stages: Sequence[Stage], at_s: float) -> AsyncGenerator[Tick, None]:
        """One stage follows another with no pause. `at_s` is how long the test has gone on."""
        origin = time.monotonic() - at_s
        tallies = [Tally(self._shape, stage, place, origin, self._streams) for place, stage in enumerate(stages)]
        self._start(self._send(stages, tallies))
        try:
            tick, give_up_at = int(at_s / TICK_S), math.inf
            while self._tasks and (now := time.monotonic()) < give_up_at:
                await self._pulse(now)
                if self._meter.halt and not isinstance(self._meter.halt, OverBudget):  # those in flight are paid for
                    give_up_at = min(give_up_at, now + GRACE_S)
                if (reached := int((time.monotonic() - origin) / TICK_S)) > tick:
                    tick = reached
                    yield self._tick((tick - 0.5) * TICK_S, tallies, is_last=False)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        yield self._tick(time.monotonic() - origin, tallies, is_last=True)
        if self._crash:
            raise self._crash

    def _go_to(self, position: int) -> None:
        for _ in range((position - self._taken) % self._size):
            next(self._rounds)
        self._taken = position

    async def _pulse(self, began: float) -> None:
        """Wait a moment, and note how well this process kept up in it."""
        cpu_s = time.process_time()
        await asyncio.sleep(_PULSE_S)
        if tally := self._current:
            took_s = time.monotonic() - began
            tally.timings["lag"].append(max(0.0, took_s - _PULSE_S) * 1000)
            if not self._hosts_target:
                tally.measures.cpu_s += time.process_time() - cpu_s
                tally.measures.watched_s += took_s

    def _tick(self, at_s: float, tallies: list[Tally], is_last: bool) -> Tick:
        kept = [each for tally in tallies for each in tally.take_kept(is_last)]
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
                if stage.requests and (share := self._share).of > 1:  # each starts where the one before it will end
                    before = (Share(place, share.of) for place in range(share.place))
                    self._go_to(self._sent + sum(each.requests(stage.requests, stage.concurrency) for each in before))
                await (self._keep_busy if stage.rate is None else self._keep_time)(stage, tally, time.monotonic())

    async def _keep_busy(self, stage: Stage, tally: Tally, began: float) -> None:
        """Each client sends its next request when it has the last one's reply."""
        share, meter = self._share, self._meter
        end = began + (stage.seconds or math.inf)
        total = left = math.inf if stage.requests is None else share.requests(stage.requests, stage.concurrency)
        sent = 0

        async def serve(client: _Client, before: asyncio.Task[None] | None) -> None:
            nonlocal left, sent
            is_new = True
            if before and not before.done():  # it still waits for a reply in the last stage
                await asyncio.wait([before])
                # If the others have sent all the requests by now, it was part of their load, unless it was stuck.
                tally.measures.clients += left <= 0 and client.was_answered
            while left > 0 and (now := time.monotonic()) < end and not meter.halt:
                tally.measures.clients += is_new
                left, sent = left - 1, sent + 1
                client.was_answered = await self._fire(tally, now, now)
                if is_new:  # a reply may come without any wait, before the other clients have begun
                    is_new = False
                    await asyncio.sleep(0)

        def is_on() -> bool:
            return left > 0 and time.monotonic() < end and not meter.halt

        def ramped() -> float:
            by_count = sent * share.of / stage.ramp_requests if stage.ramp_requests else 0
            return max(by_count, (time.monotonic() - began) / stage.ramp_s) if stage.ramp_s else 1

        tally.lasted(began, began)
        numbers = range(share.place, stage.concurrency, share.of)
        self._clients += [_Client() for _ in numbers[len(self._clients) :]]
        steps = stage.ramp_steps or stage.concurrency
        for number, client in zip(numbers, self._clients, strict=False):
            # A ramp that requests end goes by this generator's own, so its first client cannot wait for it.
            waits = not (stage.ramp_requests and number == share.place)
            while waits and is_on() and number * steps // stage.concurrency > ramped() * (steps - 1):
                await asyncio.sleep(0.002)
            client.task = self._start(serve(client, client.task))
        while total and is_on():
            await asyncio.sleep(min(_PULSE_S, end - time.monotonic()))

    async def _keep_time(self, stage: Stage, tally: Tally, began: float) -> None:
        """Requests start on their schedule, however the earlier ones fare."""
        assert stage.rate
        share, meter = self._share, self._meter
        places = self._places.setdefault(stage.concurrency, asyncio.Semaphore(share.part(stage.concurrency)))
        end = began + (stage.seconds or math.inf)

        async def request(due: float) -> None:
            try:
                now = time.monotonic()
                tally.timings["wait"].append(max(0.0, now - due) * 1000)
                await self._fire(tally, min(due, now), now)
            finally:
                places.release()

        due = began
        tally.lasted(began, began)
        for sent, after_s in enumerate(arrivals(stage, share, self._shape.poisson)):
            due = began + after_s
            if due - time.monotonic() > _EARLY_S:
                await self._until(due)
            if sent % 32 == 0:  # a generator that is behind must still read replies
                await asyncio.sleep(0)
            if meter.halt:
                return
            tally.measures.queued += places.locked()
            if not await _acquired(places, end + _OVERTIME_S):
                missed = max(1, round((end - due) * stage.rate * share.part(stage.concurrency) / stage.concurrency))
                left = share.requests(stage.requests, stage.concurrency) - sent if stage.requests else missed
                tally.count_errors(NOT_SENT, min(missed, left))
                return
            self._start(request(due))
        if stage.requests is None:
            await self._until(end)
            tally.lasted(began, min(end, time.monotonic()))
        else:  # the last arrival has its interval too, or two requests at 1/s would make 2/s
            tally.lasted(began, min(end, due + 1 / stage.rate))

    async def _until(self, moment: float) -> None:
        while (wait_s := moment - time.monotonic()) > _EARLY_S and not self._meter.halt:
            await asyncio.sleep(min(wait_s, TICK_S))

    async def _fire(self, tally: Tally, due: float, now: float) -> bool:
        """Whether it was answered."""
        sent, seq = next(self._rounds), self._seq
        self._seq += self._share.of
        self._taken += 1
        if sent.soon:
            tally.measures.held += self._checking.locked()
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
            return False
        self._unreachable = None
        if sent.soon:
            self._start(self._check(tally, trial, sent, shot, (due, now, ended)))
        else:
            tally.answered(trial, sent, due, now, ended)
        return True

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


async def _acquired(places: asyncio.Semaphore, deadline: float) -> bool:
    if (left_s := deadline - time.monotonic()) <= 0:
        return False
    if left_s == math.inf or not places.locked():
        return await places.acquire()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(left_s):
            return await places.acquire()
    return False


def arrivals(stage: Stage, share: Share, poisson: bool) -> Iterator[float]:
    """Seconds from the stage's start. In a ramp, the rate rises evenly from nothing."""
    assert stage.rate
    if not (own := range(share.place, stage.concurrency, share.of)):
        return
    numbers: Iterator[float]  # how many of the whole stage's arrivals come before each
    if poisson:
        numbers = itertools.accumulate(map(random.expovariate, itertools.repeat(len(own) / stage.concurrency)))
    else:
        numbers = (first + each for first in itertools.count(0, stage.concurrency) for each in own)
    in_ramp = stage.rate * stage.ramp_s / 2
    for number in itertools.islice(numbers, stage.requests and share.requests(stage.requests, stage.concurrency)):
        if number < in_ramp:
            after_s = stage.ramp_s * math.sqrt(number / in_ramp)
        else:
            after_s = stage.ramp_s + (number - in_ramp) / stage.rate
        if after_s >= (stage.seconds or math.inf):
            return
        yield after_s
