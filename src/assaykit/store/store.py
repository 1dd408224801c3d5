"""Runs, trials and saved replies."""

import contextlib
import inspect
import itertools
import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct, field
from msgspec.json import Decoder, decode

from assaykit.core.conversation import Reply
from assaykit.core.errors import AssayError, StoreError, StoreLocked
from assaykit.core.generated import Generated
from assaykit.core.json import as_json
from assaykit.core.results import CaseInfo, Mark, Outcome, Status, Trial, Verdict
from assaykit.core.run import Progress, Run, Setup
from assaykit.core.trace import Trace
from assaykit.store.browsing import Browsing
from assaykit.store.database import TRIALS_AT_ONCE, Database, Row, chunks, slots
from assaykit.store.decisions import Decisions
from assaykit.store.history import TALLY
from assaykit.store.skills import Skills
from assaykit.store.upkeep import Upkeep
from assaykit.store.vaults import Vaults

if TYPE_CHECKING:
    from assaykit.core.load import Load

_OUTCOME = "seq, suite, case_id, variant, status, score, cost_usd, latency_ms"
_TRIAL = "seq, suite, case_id, variant, repeat, status, score, cost_usd, info, trace, verdicts, error, redacted, digest"
_TRIAL_FIELDS = "status score cost_usd latency_ms error redacted info trace verdicts digest"
# Only an error may be replaced, so writing a batch twice changes nothing.
_REPLACE_ERRORS = (
    f"(run_id, seq) do update set {', '.join(f'{name} = excluded.{name}' for name in _TRIAL_FIELDS.split())} "
    "where trials.status = 'error'"
)
_ADD_UP = (
    f"insert into suites select run_id, suite, project, started_at, {TALLY} from trials join runs on id = run_id "
    "where run_id = ? group by run_id, suite, project, started_at on conflict (run_id, suite) do update set "
    + ", ".join(f"{name} = excluded.{name}" for name in ("passed", "failed", "errors", "skipped", "cost_usd"))
)
_OUTCOMES_AT_ONCE = 5000


class Batch(Struct, omit_defaults=True):
    """All that a run has to save since its last write."""

    progress: Progress
    trials: list[Trial] = field(default_factory=list)
    journal: list[tuple[int, str, Reply]] = field(default_factory=list)
    cache: list[tuple[str, Reply]] = field(default_factory=list)
    load: str | None = None  # a load test's measures so far, as JSON


class Store(Browsing, Decisions, Upkeep, Skills, Vaults):
    """One connection, for one thread at a time. Any number of processes may share a store."""

    def __init__(self, database: Database, folder: Path, project: str | None = None) -> None:
        """`folder` takes the results that the database cannot."""
        self._db = database
        self.folder = folder
        self.project = project
        self.name = database.name
        self.patience_s = database.patience_s
        self.is_remote = database.is_remote
        self._no_cache_until = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def another(self) -> "Store":
        """A second connection, which may be made after this one is closed."""
        return Store(self._db.another(), self.folder, self.project)

    def create(self, run: Run, generated: Generated | None = None) -> str:
        """Add a run, and return the token that its writer must show."""
        owner = os.urandom(8).hex()
        row = (run.id, run.project, run.name, run.kind, run.started_at, as_json(run.setup), as_json(run.progress))
        suites = [(run.id, suite, run.project, run.started_at, 0, 0, 0, 0, 0.0) for suite in run.setup.planned]

        def work() -> None:
            query = "insert into runs values (?, ?, ?, ?, ?, ?, ?, ?, clock(), ?) on conflict do nothing"
            self._db.execute(query, *row, owner, run.setup.parent)
            self._db.insert("suites", suites)
            self._db.insert("generated_suites", [(run.id, as_json(generated))] if generated else [])

        self._db.transact(work)
        return owner

    def generated(self, run_id: str) -> Generated | None:
        rows = self._db.read("select suites from generated_suites where run_id = ?", run_id)
        with self._db.explained():
            return decode(rows[0][0], type=Generated) if rows else None

    def load(self, run_id: str) -> "Load | None":
        from assaykit.core.load import Load

        rows = self._db.read("select measures from loads where run_id = ?", run_id)
        with self._db.explained():
            return decode(rows[0][0], type=Load) if rows else None

    def claim(self, run_id: str, setup: Setup) -> str:
        """Become the run's only writer. If it had one a moment ago, wait to see whether that one lives."""
        previous, beat_at, silent_s = self._writer(run_id)
        deadline = time.monotonic() + (self._db.stale_after_s - max(silent_s, 0) if previous else 0)
        while time.monotonic() < deadline and self._writer(run_id)[:2] == (previous, beat_at):
            time.sleep(0.05)
        owner = os.urandom(8).hex()
        query = "update runs set owner = ?, beat_at = clock(), setup = ? where id = ? and (beat_at = ? or owner = ?)"
        if not self._db.transact(lambda: self._db.execute(query, owner, as_json(setup), run_id, beat_at, owner)):
            raise AssayError(f"run {run_id} is under way in another process; wait for it or stop it")
        return owner

    def write(self, run_id: str, owner: str, batches: Sequence[Batch], patience_s: float | None = None) -> None:
        """Save all of `batches` or none. Progress that is not `running` gives up the run."""

        def work() -> None:
            is_last, progress = batches[-1].progress.status != "running", as_json(batches[-1].progress)
            # A run that has no writer and this very progress was given up by this write, whose reply was lost.
            query = (
                "update runs set progress = ?, beat_at = clock(), owner = ? "
                "where id = ? and (owner = ? or owner is null and progress = ?)"
            )
            if not self._db.execute(query, progress, None if is_last else owner, run_id, owner, progress):
                raise StoreError(
                    f"run {run_id} was taken over or deleted by another process; `akit history` shows how it stands"
                )
            self._add(run_id, batches)
            if is_last:
                self._db.execute(_ADD_UP, run_id)

        self._db.transact(work, patience_s)
        self._written = run_id

    @contextlib.contextmanager
    def concluding(self, run_id: str) -> Iterator[None]:
        """Keeps a finished run alive to others, for as long as it takes to hold it to its baselines."""
        done = threading.Event()

        def beat() -> None:
            query = "update runs set beat_at = clock() where id = ? and owner is null"
            while not done.wait(self._db.stale_after_s / 4):
                with contextlib.suppress(StoreError), self.another() as other:
                    other._db.transact(lambda: other._db.execute(query, run_id), 0)

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def outcomes(self, run_id: str) -> Iterator[Outcome]:
        yield from self._paged(_OUTCOME, run_id, _OUTCOMES_AT_ONCE)

    def marks(self, run_id: str) -> Iterator[Mark]:
        yield from self._paged(f"{_OUTCOME}, digest", run_id, _OUTCOMES_AT_ONCE)

    def trials(self, run_id: str, statuses: Sequence[Status] = ()) -> Iterator[Trial]:
        """In the plan's order, a few in memory at a time."""
        yield from self._decoded(self._paged(_TRIAL, run_id, TRIALS_AT_ONCE, statuses))

    def trials_without_texts(self, run_id: str) -> Iterator[Trial]:
        yield from self._decoded(self._paged(_TRIAL.replace("trace, verdicts", "'{}', '[]'"), run_id, TRIALS_AT_ONCE))

    def trials_at(self, run_id: str, seqs: Iterable[int]) -> dict[int, Trial]:
        query = f"select {_TRIAL} from trials where run_id = ? and seq between ? and ? and seq in "
        rows = (
            row
            for some in chunks(sorted(set(seqs)))  # without the range, PostgreSQL may read all of a new run
            for row in self._db.read(query + slots(some), run_id, some[0], some[-1], *some)
        )
        return {trial.seq: trial for trial in self._decoded(rows)}

    def journal(self, run_id: str) -> dict[int, dict[str, Reply]]:
        """The replies that unfinished trials already have, by trial and call."""
        found: dict[int, dict[str, Reply]] = {}
        with self._db.explained():
            for seq, key, reply in self._db.read("select seq, key, reply from journal where run_id = ?", run_id):
                found.setdefault(seq, {})[key] = decode(reply, type=Reply)
        return found

    def cached(self, key: str) -> Reply | None:
        """While the store is away, the call is made rather than held up."""
        if time.monotonic() < self._no_cache_until:
            return None
        try:
            rows = self._db.read("select reply from cache where key = ?", key, patience_s=0)
        except StoreLocked:
            self._no_cache_until = time.monotonic() + self._db.stale_after_s
            return None
        with self._db.explained():
            return decode(rows[0][0], type=Reply) if rows else None

    def _add(self, run_id: str, batches: Sequence[Batch]) -> None:
        trials: dict[int, Trial] = {}  # a statement may change a row only once
        for trial in (trial for batch in batches for trial in batch.trials):
            if trials.setdefault(trial.seq, trial).status == "error":
                trials[trial.seq] = trial
        journal = [(run_id, seq, key, as_json(reply)) for batch in batches for seq, key, reply in batch.journal]
        self._db.insert("journal", journal)
        loads = [(run_id, batch.load) for batch in batches if batch.load]
        self._db.insert("loads", loads[-1:], "(run_id) do update set measures = excluded.measures")
        self._db.insert("trials", [_row(run_id, trial) for trial in trials.values()], _REPLACE_ERRORS)
        # In the order of their keys, so that two writers cannot each wait for the other.
        self._db.insert("cache", sorted((key, as_json(reply)) for batch in batches for key, reply in batch.cache))
        if trials:
            waiting = self._db.fetch("select distinct seq from journal where run_id = ?", run_id)
            for done in chunks([seq for (seq,) in waiting if seq in trials]):
                self._db.execute(f"delete from journal where run_id = ? and seq in {slots(done)}", run_id, *done)

    def _paged(self, columns: str, run_id: str, size: int, statuses: Sequence[Status] = ()) -> Iterator[Row]:
        among = f"and status in {slots(statuses)}" if statuses else ""
        query = f"select {columns} from trials where run_id = ? {among}"
        return itertools.chain.from_iterable(self._db.pages(query, [run_id, *statuses], size))

    def _decoded(self, rows: Iterable[Row]) -> Iterator[Trial]:
        info, trace, verdicts = (Decoder(kind) for kind in (CaseInfo, Trace, tuple[Verdict, ...]))
        with self._db.explained():
            for row in rows:
                texts = info.decode(row[8]), trace.decode(row[9]), verdicts.decode(row[10])
                yield Trial(*row[:8], *texts, *row[11:])  # type: ignore[call-arg]

    def _writer(self, run_id: str) -> Row:
        if rows := self._db.read("select owner, beat_at, clock() - beat_at from runs where id = ?", run_id):
            return rows[0]
        raise self._no_run(run_id)


class Reopened:
    """Has a store's methods, but holds it open only for the length of each."""

    def __init__(self, store: Store) -> None:
        self._open = store.another

    def __getattr__(self, name: str) -> Any:
        method = getattr(Store, name)

        def call(*arguments: Any, **options: Any) -> Any:
            with self._open() as store:
                return method(store, *arguments, **options)

        def stream(*arguments: Any, **options: Any) -> Iterator[Any]:
            with self._open() as store:
                yield from method(store, *arguments, **options)

        return stream if inspect.isgeneratorfunction(method) else call


def _row(run_id: str, trial: Trial) -> Row:
    return (
        run_id,
        trial.seq,
        trial.suite,
        trial.case,
        trial.variant,
        trial.repeat,
        trial.status,
        trial.score,
        trial.cost_usd,
        trial.latency_ms,
        trial.error,
        trial.redacted,
        as_json(trial.info),
        as_json(trial.trace),
        as_json(trial.verdicts),
        trial.digest,
    )
