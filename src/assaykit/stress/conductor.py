"""Carries out a load test: its stages or its search, and then the judging of its sample."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable, Sequence

from assaykit.core.errors import Halt, Unusable
from assaykit.core.load import Load, Measures, Moment, Stage, Step
from assaykit.core.results import Trial
from assaykit.core.run import no_counts
from assaykit.engine.attempt import Attempt, Sources
from assaykit.engine.pool import GRACE_S
from assaykit.stats.load import Reading
from assaykit.stress.capacity import next_probe
from assaykit.stress.generator import Tick
from assaykit.stress.recording import LoadRecorder
from assaykit.stress.shots import as_stored, completed, ungraded
from assaykit.stress.tally import Keeping, Kept
from assaykit.targets.fleet import Fleet

# Sends some stages, given how long the test has gone on and how many trials it has numbered.
Play = Callable[[Sequence[Stage], float, int], AsyncGenerator[Tick, None]]


class Conductor:
    def __init__(self, load: Load, fleet: Fleet, recorder: LoadRecorder, play: Play) -> None:
        self._load = load
        self._meter = fleet.meter
        self._sources = Sources(fleet, None, {}, {}, Attempt)
        self._recorder = recorder
        self._play = play
        self._latest: list[tuple[Measures, Keeping]] = []  # of a search, only the last probe's figures count
        self._began: float | None = None
        self._numbered = 0

    async def run(self) -> None:
        load, shape = self._load, self._load.shape
        try:
            if fixed := shape.stages[:-1] if shape.finds_capacity else shape.stages:
                await self._send(fixed)
            while shape.finds_capacity and not (self._meter.halt or load.lost_workers) and (probe := next_probe(load)):
                await self._send([probe])
        finally:
            await self._judge()
        self._recorder.is_whole = not self._meter.halt

    async def _send(self, stages: Sequence[Stage]) -> None:
        load, steps = self._load, list(map(Step, stages))
        load.steps += steps
        self._latest = [(step.measures, Keeping(load.shape.sample)) for step in steps]
        at_s = 0.0 if self._began is None else time.monotonic() - self._began
        self._began = self._began or time.monotonic()
        async with contextlib.aclosing(self._play(stages, at_s, self._numbered)) as ticks:
            async for tick in ticks:
                for step, measures in zip(steps, tick.measures, strict=True):
                    step.measures.add(measures)
                load.note(tick.at_s, _moment_of(tick))
                self._numbered = max(self._numbered, tick.numbered)
                self._count()
                for kept in tick.kept:
                    self._latest[kept.stage][1].add(kept)
                for _, keeping in self._latest:
                    for kept in keeping.take_failures():
                        self._keep(kept, self._attempt(kept))

    def _count(self) -> None:
        counted = [step.measures.counts for step in Reading(self._load).steps]
        self._recorder.counts = {status: sum(each[status] for each in counted) for status in no_counts()}

    async def _judge(self) -> None:
        """However this ends, every trial of the samples is kept."""
        left = {kept.trial.seq: kept for _, keeping in self._latest for kept in keeping.take_sample()}

        async def judge(kept: Kept) -> None:
            attempt = self._attempt(kept)
            try:
                trial = await completed(kept.trial, kept.sent, kept.sent.sampled, attempt)
            except Halt as halt:
                self._meter.stop(halt)
                return
            conclude(trial, attempt)

        def conclude(trial: Trial, attempt: Attempt) -> None:
            kept = left.pop(trial.seq)
            self._latest[kept.stage][0].judged[trial.status] += 1
            self._keep(kept._replace(trial=trial), attempt)

        waiting, task = [kept for kept in left.values() if kept.sent.sampled], asyncio.current_task()
        try:
            if waiting and not (self._meter.halt or (task and task.cancelling())):
                await self._until_halted([asyncio.create_task(judge(kept)) for kept in waiting])
                if isinstance(halt := self._meter.halt, Unusable):  # no resuming will come to grade the rest
                    for kept in [kept for kept in waiting if kept.trial.seq in left]:
                        conclude(ungraded(kept.trial, kept.sent, str(halt)), self._attempt(kept))
        finally:
            for kept in left.values():
                self._keep(kept, self._attempt(kept))
            for measures, _ in self._latest:
                measures.settle()
            self._count()

    async def _until_halted(self, tasks: list[asyncio.Task[None]]) -> None:
        try:
            while not (self._meter.halt or all(task.done() for task in tasks)):
                await asyncio.wait(tasks, timeout=0.1)
            await asyncio.wait(tasks, timeout=GRACE_S)
        finally:
            for task in tasks:
                task.cancel()
            endings = await asyncio.gather(*tasks, return_exceptions=True)
        if crash := next((each for each in endings if isinstance(each, Exception)), None):
            raise crash

    def _attempt(self, kept: Kept) -> Attempt:
        return Attempt(kept.trial.seq, kept.sent.case, kept.sent.cast, kept.trial.repeat, self._sources)

    def _keep(self, kept: Kept, attempt: Attempt) -> None:
        self._recorder.started(attempt)
        self._recorder.finished(attempt, as_stored(kept.trial, kept.sent, attempt))


def _moment_of(tick: Tick) -> Moment:
    whole = Measures.of(tick.measures)
    return Moment(whole.answered, whole.failed, whole.counts["fail"], tick.in_flight, whole.latency, whole.ttft)
