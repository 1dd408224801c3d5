"""Masks and saves results as they arrive, on a thread of its own so that no call waits for the disk."""

import asyncio
import copy
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from assaykit.core.errors import Halt, Interrupted, StoreError, StoreLocked
from assaykit.core.plan import Plan
from assaykit.core.results import Trial
from assaykit.core.run import Progress, Run, RunStatus, no_counts
from assaykit.engine.attempt import Attempt, journal_key
from assaykit.engine.keeping import Keeper
from assaykit.store.memory import MemoryStore
from assaykit.store.rescue import Rescue
from assaykit.store.store import Batch, Store
from assaykit.targets.fleet import Fleet

SAVE_EVERY_S = 0.2
_LARGE_BATCH = 500  # saved at once, so that little is left to do when the run ends
MOST_UNSAVED = 4000  # finished trials; past this the run waits for the disk, so that memory stays flat


class Update(NamedTuple):
    """What has been saved, told several times a second from the recorder's thread."""

    progress: Progress
    trials: list[Trial]
    rate_limit_wait_s: float
    waits_for_store: bool


class Destination(NamedTuple):
    store: Store | MemoryStore
    owner: str
    rescue: Rescue


class Recorder:
    def __init__(
        self,
        run: Run,
        plan: Plan,
        fleet: Fleet,
        to: Destination,
        redone: Collection[int],
        tell: Callable[[Update], None],
    ) -> None:
        self._run = run
        self._plan = plan
        self._fleet = fleet
        self._to = to
        self._redone = redone  # stored errors, which the new trials replace
        self._tell = tell
        self._keeper = Keeper(plan.secrets)
        self._counts = dict(run.progress.counts)
        self._aside = copy.deepcopy(run.progress.aside)
        self._open: dict[int, Attempt] = {}
        self._finished: deque[tuple[Attempt, Trial]] = deque()
        self._unsaved: list[Batch] = []
        self._rescued_in: Path | None = None
        self._failing_since: float | None = None
        self._failure: BaseException | None = None
        self._began = time.monotonic()
        self._closing = False
        self._wake = threading.Event()
        self._loop = asyncio.get_running_loop()
        self._thread = threading.Thread(target=self._keep_saving, daemon=True)
        self._thread.start()

    def started(self, attempt: Attempt) -> None:
        self._open[attempt.seq] = attempt

    def finished(self, attempt: Attempt, trial: Trial) -> None:
        self._finished.append((attempt, trial))
        del self._open[attempt.seq]
        if len(self._finished) == _LARGE_BATCH:
            self._wake.set()

    @property
    def is_behind(self) -> bool:
        return len(self._finished) >= MOST_UNSAVED

    async def catch_up(self) -> None:
        self._wake.set()
        while self.is_behind and self._thread.is_alive():
            await asyncio.sleep(0.001)

    async def close(self) -> None:
        """Save the rest and the run's ending. Raises `StoreError`, saying where the results are, if that fails."""
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._save(self._batch(final=True))
        task = asyncio.current_task()
        while self._unsaved and self._worth_waiting() and not (task and task.cancelling()):
            await asyncio.sleep(SAVE_EVERY_S)  # which lets an interrupt in
            self._save(None)
        if self._unsaved:
            held = sum(len(batch.trials) for batch in self._unsaved)
            where = (
                f"are safe in {self._rescued_in}" if self._rescued_in else "found no room elsewhere and will be redone"
            )
            raise StoreError(f"{self._failure}. Results that it could not take ({held}) {where}")
        if self._failure and not isinstance(self._failure, StoreError):
            raise self._failure

    def _keep_saving(self) -> None:
        try:
            while not self._closing:
                self._wake.wait(SAVE_EVERY_S)
                self._wake.clear()
                if self._closing:
                    return
                self._save(self._batch(final=False))
                if self._unsaved and not self._worth_waiting():
                    self._halt(str(self._failure))
        except Exception as error:  # nothing more would be saved, so nothing more may be spent
            self._failure = error
            self._halt(f"assaykit broke: {error!r}")

    def _halt(self, reason: str) -> None:
        self._loop.call_soon_threadsafe(self._fleet.meter.stop, Halt(reason))

    def _worth_waiting(self) -> bool:
        waited = time.monotonic() - (self._failing_since or 0)
        hurried = isinstance(self._fleet.meter.halt, Interrupted)
        return isinstance(self._failure, StoreLocked) and waited < self._to.store.patience_s and not hurried

    def _save(self, batch: Batch | None) -> None:
        store, owner, rescue = self._to
        self._unsaved += [batch] if batch else []
        progress = self._unsaved[-1].progress
        try:
            store.write(self._run.id, owner, self._unsaved, patience_s=0)
        except StoreError as error:
            self._failure = error
            self._failing_since = self._failing_since or time.monotonic()
            if batch and (batch.trials or batch.journal or batch.load):
                self._rescued_in = rescue.keep(batch)
        else:
            if self._failing_since:
                rescue.discard()
            self._unsaved, self._failing_since = [], None
        waits = bool(self._unsaved) and self._worth_waiting()
        self._tell(Update(progress, batch.trials if batch else [], self._fleet.pause_left_s, waits))

    def _batch(self, final: bool) -> Batch:
        unfinished = list(self._open.values())
        finished = [self._finished.popleft() for _ in range(len(self._finished))]
        trials = self._keeper.trials([(trial, attempt.cast.redaction) for attempt, trial in finished])
        for trial in trials:
            self._counts[trial.status] += 1
            self._counts["error"] -= trial.seq in self._redone
            if self._run.setup.sets_aside(trial.variant, trial.status):
                self._aside.setdefault(trial.suite, no_counts())[trial.status] += 1

        journal = []
        for attempt in unfinished:
            calls = attempt.calls[attempt.journaled :]
            attempt.journaled += len(calls)
            journal += [
                (attempt.seq, journal_key(model, request), reply)
                for model, request, reply in calls
                if self._keeper.may_replay(reply, attempt.cast.redaction)
            ]
        cache = [
            (attempt.cache_key(model, request), reply)
            for attempt, trial in (finished if self._plan.cache else ())
            for model, request, reply in attempt.calls
            if trial.status != "error" or (not trial.error and any(reply is turn.reply for turn in trial.trace.turns))
            if not model.app and self._keeper.may_replay(reply, attempt.cast.redaction)
        ]
        return Batch(self._progress(final), trials, journal, cache)

    def _is_complete(self) -> bool:
        return sum(self._counts.values()) == self._run.planned and not (self._fleet.meter.halt and self._redone)

    def _progress(self, final: bool) -> Progress:
        before, meter = self._run.progress, self._fleet.meter
        status: RunStatus = "running"
        reason = None
        if final and self._is_complete():
            status = "complete"
        elif final:
            status = "interrupted" if isinstance(meter.halt, Interrupted | None) else "stopped"
            reason = self._keeper.text(str(meter.halt or "interrupted"), [cast.redaction for cast in self._plan.casts])
        duration_s = before.duration_s + time.monotonic() - self._began
        notes = tuple(dict.fromkeys([*before.notes, *self._fleet.notes]))
        aside = copy.deepcopy(self._aside)
        return Progress(status, dict(self._counts), copy.copy(meter.spend), duration_s, reason, notes, aside=aside)
