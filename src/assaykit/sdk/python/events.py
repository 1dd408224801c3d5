"""Watches a run for Python: keeps its unmasked results, and tells users' handlers of them."""

import asyncio
import inspect
import time
import warnings
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self, get_args

from assaykit.core.results import Status, Trial
from assaykit.core.run import Run
from assaykit.core.text import did_you_mean
from assaykit.engine.attempt import Attempt
from assaykit.engine.keeping import Keeper
from assaykit.sdk.python.scenario_result import ScenarioResult
from assaykit.sdk.python.vetting import AssayWarning

EventName = Literal["case_start", "case_complete", "progress"]
Handlers = list[tuple[str, Callable[[Any], Any]]]


class CaseStart(NamedTuple):
    run_id: str
    suite: str
    case: str
    variant: str
    repeat: int


class RunProgress(NamedTuple):
    run_id: str
    done: int
    total: int
    counts: dict[Status, int]
    cost_usd: float | None


class Observable:
    def __init__(self) -> None:
        self._handlers: Handlers = []

    def on(self, event: EventName, handler: Callable[[Any], Any]) -> Self:
        """Call `handler`, which may be async, with each `CaseStart`, `ScenarioResult` or `RunProgress` of a run."""
        if event not in get_args(EventName):
            raise ValueError(f"there is no event `{event}`; {did_you_mean(event, get_args(EventName))}")
        self._handlers.append((event, handler))
        return self


class Observer:
    def __init__(self, run: Run, keeper: Keeper, handlers: Handlers, keeps_results: bool) -> None:
        self.results: dict[int, ScenarioResult] = {}
        self.open: dict[int, tuple[Attempt, float]] = {}
        self._run = run
        self._keeper = keeper
        self._handlers = handlers
        self._keeps_results = keeps_results
        self._counts = dict(run.progress.counts)
        self._pending: set[asyncio.Future[Any]] = set()

    def started(self, attempt: Attempt) -> None:
        self.open[attempt.seq] = attempt, time.monotonic()
        if self._handlers:
            cast = attempt.cast
            self._tell("case_start", CaseStart(self._run.id, cast.suite, attempt.case.id, cast.variant, attempt.repeat))

    def finished(self, attempt: Attempt, trial: Trial) -> None:
        _, began = self.open.pop(attempt.seq)
        if not (self._keeps_results or self._handlers):
            return
        result = ScenarioResult(trial, attempt.case, time.monotonic() - began, (self._keeper, attempt.cast.redaction))
        if self._keeps_results:
            self.results[trial.seq] = result
        if self._handlers:
            counts, cost = self._counts, attempt.fleet.meter.spend.cost_usd
            counts[trial.status] += 1
            counts["error"] -= attempt.is_redone
            self._tell("case_complete", result)
            self._tell(
                "progress", RunProgress(self._run.id, sum(counts.values()), self._run.planned, dict(counts), cost)
            )

    async def settle(self) -> None:
        await asyncio.gather(*self._pending)

    def _tell(self, event: EventName, value: Any) -> None:
        """A handler that breaks must not cost the run."""
        for wanted, handler in self._handlers:
            try:
                if wanted == event and inspect.isawaitable(result := handler(value)):
                    self._pending.add(task := asyncio.ensure_future(_awaited(result, event)))
                    task.add_done_callback(self._pending.discard)
            except Exception as error:
                _warn(event, error)


async def _awaited(result: Any, event: str) -> None:
    try:
        await result
    except Exception as error:
        _warn(event, error)


def _warn(event: str, error: Exception) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("default")  # never an error
        warnings.warn(f"a `{event}` handler raised {error!r}", AssayWarning, stacklevel=1)
