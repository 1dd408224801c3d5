"""A steady pool: the moment a trial ends, the next one starts."""

import asyncio
import itertools
import operator
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from typing import Protocol

from assaykit.core.errors import Halt, OverBudget, StoreError
from assaykit.core.plan import Part, Plan
from assaykit.core.results import Trial
from assaykit.engine.attempt import Attempt, Sources
from assaykit.engine.recorder import Recorder

GRACE_S = 1.5  # for calls in flight, which are paid for, when the run is told to stop
_LONGEST_HOLD_S = 0.02  # trials that never wait, such as recorded ones, must not shut out Ctrl-C


class Watcher(Protocol):
    """Told of each trial on the event loop, before anything is masked."""

    def started(self, attempt: Attempt, /) -> None: ...

    def finished(self, attempt: Attempt, trial: Trial, /) -> None: ...


class _Lane:
    """Trials that wait on the same endpoint. A slow endpoint holds up only its own lane."""

    def __init__(self, attempts: Iterator[Attempt], width: Callable[[], int]) -> None:
        self.attempts = attempts
        self.width = width
        self.workers = 0


class Pool:
    def __init__(
        self, plan: Plan, done: Collection[int], sources: Sources, recorder: Recorder, watcher: Watcher | None
    ) -> None:
        self._plan = plan
        self._done = done
        self._sources = sources
        self._meter = sources.fleet.meter
        # A cluster's fleet keeps each trial on one worker, and redoes it if that is lost.
        self._run: Callable[[Attempt], Awaitable[Trial]] = getattr(sources.fleet, "run", operator.methodcaller("run"))
        self._recorder = recorder
        self._watchers: list[Watcher] = [recorder, watcher] if watcher else [recorder]
        self._yield_at = 0.0
        self._workers: set[asyncio.Task[None]] = set()
        self._idle = asyncio.Event()
        self._crash: BaseException | None = None

    async def run(self) -> None:
        """Returns when every trial is recorded, or soon after the meter is stopped."""
        for lane in self._lanes():
            self._staff(lane)
        try:
            if self._workers:
                await self._idle_or_halted()
            await self._drain()
        finally:
            for worker in self._workers:
                worker.cancel()
            await asyncio.gather(*self._workers, return_exceptions=True)
        if self._crash:
            raise self._crash

    async def _idle_or_halted(self) -> None:
        waits = [asyncio.create_task(event.wait()) for event in (self._idle, self._meter.halted)]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()

    async def _drain(self) -> None:
        """Let calls in flight land: all of them if the budget stopped the run, else those that do so soon."""
        deadline = time.monotonic() + GRACE_S
        while self._workers and self._meter.in_flight:
            if isinstance(self._meter.halt, OverBudget):
                deadline = time.monotonic() + GRACE_S
            elif time.monotonic() >= deadline:
                return
            await asyncio.sleep(0.01)

    def _lanes(self) -> list[_Lane]:
        plan, targets = self._plan, self._sources.fleet.targets
        if concurrency := plan.concurrency:
            return [_Lane(self._attempts(plan.parts), lambda: concurrency)]
        throttle_of = {cast: targets[cast.model].throttle for cast in plan.casts}

        def lane(throttle: object) -> _Lane:
            casts = {cast for cast, own in throttle_of.items() if own is throttle}
            used = {targets[model].throttle for cast in casts for model in cast.models}
            parts = [part for part in plan.parts if part.cast in casts]
            return _Lane(self._attempts(parts), lambda: sum([int(each.limit) for each in used]))

        return [lane(throttle) for throttle in dict.fromkeys(throttle_of.values())]

    def _attempts(self, parts: Iterable[Part]) -> Iterator[Attempt]:
        if self._plan.parallel == 1:
            return self._in_order(parts)
        suites = itertools.groupby(parts, key=lambda part: part.cast.suite)
        return _taking_turns([self._in_order(list(group)) for _, group in suites], self._plan.parallel)

    def _in_order(self, parts: Iterable[Part]) -> Iterator[Attempt]:
        sources = self._sources
        return (sources.attempt(*trial, sources) for trial in self._plan.trials(parts) if trial[0] not in self._done)

    def _staff(self, lane: _Lane) -> None:
        while lane.workers < lane.width() and (attempt := next(lane.attempts, None)):
            lane.workers += 1
            worker = asyncio.create_task(self._work(lane, attempt))
            self._workers.add(worker)
            worker.add_done_callback(self._retire)

    async def _work(self, lane: _Lane, attempt: Attempt | None) -> None:
        try:
            while attempt:
                for watcher in self._watchers:
                    watcher.started(attempt)
                trial = await self._run(attempt)
                for watcher in self._watchers:
                    watcher.finished(attempt, trial)
                if trial.status == "fail" and self._plan.stop_on_failure:
                    self._meter.stop(Halt("it was told to stop at the first failure"))
                if self._recorder.is_behind:
                    await self._recorder.catch_up()
                elif not attempt.calls and (now := time.monotonic()) > self._yield_at:
                    self._yield_at = now + _LONGEST_HOLD_S
                    await asyncio.sleep(0)
                spare = lane.width() - lane.workers
                attempt = None if spare < 0 or self._meter.halt else next(lane.attempts, None)
                if attempt and spare > 0:
                    self._staff(lane)
        except Halt as halt:
            self._meter.stop(halt)
        except StoreError as error:
            self._meter.stop(Halt(str(error)))
        except Exception as error:  # a fault of ours: save what there is, then let it show
            self._crash = error
            self._meter.stop(Halt(f"assaykit broke: {error!r}"))
        finally:
            lane.workers -= 1

    def _retire(self, worker: asyncio.Task[None]) -> None:
        self._workers.discard(worker)
        if not self._workers:
            self._idle.set()


def _taking_turns(groups: list[Iterator[Attempt]], at_once: int) -> Iterator[Attempt]:
    waiting = iter(groups)
    active = deque(itertools.islice(waiting, at_once))
    while active:
        group = active.popleft()
        if (attempt := next(group, None)) is None:
            active.extend(itertools.islice(waiting, 1))
        else:
            yield attempt
            active.append(group)
