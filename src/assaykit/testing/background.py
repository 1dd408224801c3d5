"""The one run behind all the collected cases. It goes on in the background while pytest reports them."""

import asyncio
import contextlib
import threading
from collections import defaultdict
from concurrent.futures import Future
from typing import Literal, NamedTuple

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.interface import addressing
from assaykit.core.results import Status, Trial
from assaykit.core.run import Run
from assaykit.core.settings import Options
from assaykit.engine.attempt import Attempt
from assaykit.engine.recorder import Update
from assaykit.reports.report import Report, clipped, reasons
from assaykit.reports.style import one_line, printable
from assaykit.sdk.opening import resolved
from assaykit.sdk.project import Project
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied
from assaykit.store.store import Reopened, Store
from assaykit.testing.explaining import of_trials

Key = tuple[str, str, str]  # a suite, a column of its matrix, and a case
_LONGEST_HEADLINE = 300


class Wanted(NamedTuple):
    """A case that pytest has selected."""

    key: Key
    path: str
    node_id: str
    may_fail: bool  # marked xfail


class CaseOutcome(NamedTuple):
    status: Status | Literal["cancelled"]  # which is a case that pytest stopped before
    text: str = ""
    seconds: float = 0.0


class BackgroundRun:
    """Any thread may call its methods."""

    def __init__(self, project: Project, options: Options, most_failures: int | None) -> None:
        self.session: Session | None = None
        self.report: Report | None = None
        self.fault: str | None = None  # why it could not start, or could not be saved
        self._project = project
        self._options = options
        self._most_failures = most_failures
        self._lock = threading.RLock()
        self._is_stopped = False
        self._wanted: dict[Key, Wanted] = {}
        self._outcomes: dict[Key, Future[CaseOutcome]] = {}
        self._trials: dict[Key, list[Trial]] = {}  # of the cases that have no outcome yet
        self._keys: dict[int, Key] = {}
        self._failed: set[str] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None

    def start(self, cases: list[Wanted]) -> None:
        """Only the first call counts."""
        with self._lock:
            if self._wanted or not cases:
                return
            self._wanted = {case.key: case for case in cases}
            self._outcomes = {key: Future() for key in self._wanted}
            self._trials = {key: [] for key in self._wanted}
            if not self._is_stopped:
                self._begin()
            if not self._thread:
                self._settle_the_rest()

    def outcome(self, key: Key) -> Future[CaseOutcome]:
        if key not in self._outcomes:
            (missing := Future[CaseOutcome]()).set_result(CaseOutcome("error", "the workers collected different cases"))
            return missing
        return self._outcomes[key]

    def wait_for(self, key: Key) -> CaseOutcome:
        return self.outcome(key).result()

    def note_failure(self, node_id: str) -> None:
        self._failed.add(node_id)
        if self._most_failures and len(self._failed) >= self._most_failures:
            self.stop()

    def stop(self) -> None:
        """Start no further call."""
        with self._lock:
            self._is_stopped = True
            if self._loop and self.session:
                with contextlib.suppress(RuntimeError):  # the run is over, and its loop closed
                    self._loop.call_soon_threadsafe(self.session.interrupt)

    def close(self) -> None:
        """Returns once what has finished is saved."""
        self.stop()
        if self._thread:
            self._thread.join()

    def started(self, attempt: Attempt) -> None:
        self._keys[attempt.seq] = attempt.cast.suite, attempt.cast.column, attempt.case.id

    def finished(self, attempt: Attempt, trial: Trial) -> None:
        """pytest reports in order, so it would learn of a failure only after every slower case before it."""
        case = self._wanted[self._keys[attempt.seq]]
        if trial.status in ("fail", "error") and not case.may_fail:
            self.note_failure(case.node_id)
        if self._is_stopped and self.session:  # now, before this trial's place is given to the next
            self.session.interrupt()

    @addressing("pytest")
    def _begin(self) -> None:
        paths = tuple(dict.fromkeys(case.path for case in self._wanted.values()))
        options = replace(self._options, paths=paths, only=tuple(self._wanted))
        try:
            with contextlib.ExitStack() as on_failure:
                options = resolved(options, Supplied(), self._project)
                session = on_failure.enter_context(Session(self._project, options, Supplied()))
                session.connect()
                on_failure.pop_all()
        except Exception as error:
            self.fault = _described(error)
            return
        self.session, self._loop = session, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, args=(session, self._loop), name="assaykit", daemon=True)
        self._thread.start()

    def _run(self, session: Session, loop: asyncio.AbstractEventLoop) -> None:
        try:
            with session, asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(session.execute(lambda update: self._take(update, session.run), self))
                assert isinstance(session.store, Store)
                self.report = Report(Reopened(session.store), session.run.id)  # it is read after the session ends
                session.exporter.write(self.report)
        except Exception as error:
            self.fault = _described(error)
        finally:
            self._settle_the_rest()

    def _take(self, update: Update, run: Run) -> None:
        for trial in update.trials:
            trials = self._trials[key := self._keys[trial.seq]]
            trials.append(trial)
            # The last case waits for the run to end, so that no other test begins beside it.
            if len(trials) == (self._options.repeat or 1) and len(self._trials) > 1:
                self._outcomes[key].set_result(_outcome_of(self._trials.pop(key), run))

    def _settle_the_rest(self) -> None:
        reason = self.fault or (self.report and self.report.run.progress.stop_reason)
        unfinished = CaseOutcome("error", f"did not finish: {reason or 'it is no longer in its file'}")
        if self._is_stopped and not self.fault:
            unfinished = CaseOutcome("cancelled")
        for key, trials in self._trials.items():
            is_decided = len(trials) == (self._options.repeat or 1) or any(
                trial.status in ("fail", "error") for trial in trials
            )
            self._outcomes[key].set_result(
                _outcome_of(trials, self.session.run) if self.session and is_decided else unfinished
            )


def _outcome_of(trials: list[Trial], run: Run) -> CaseOutcome:
    """Of the repeats of one case."""
    by_status = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.seq):
        by_status[trial.status].append(trial)
    order: tuple[Status, ...] = ("error", "fail", "pass", "skip")
    status = next(status for status in order if by_status[status])
    seconds = sum(turn.reply.latency_ms or 0 for trial in trials for turn in trial.trace.turns if turn.reply) / 1000
    if status == "pass":
        return CaseOutcome(status, "", seconds)
    share = f"{len(by_status[status])} of {len(trials)} repeats: " if len(trials) > 1 else ""
    headline = share + one_line(clipped("; ".join(reasons(by_status[status][0])), _LONGEST_HEADLINE))
    return CaseOutcome(status, of_trials(headline, run, by_status["error"] + by_status["fail"]), seconds)


def _described(error: Exception) -> str:
    return printable(str(error) if isinstance(error, AssayError) else f"assaykit broke: {error!r}")
