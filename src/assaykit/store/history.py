"""Finding and listing runs."""

from typing import Any

from msgspec.json import decode
from msgspec.structs import replace

from assaykit.core.errors import AssayError, NotFound
from assaykit.core.results import Status
from assaykit.core.run import CONFIRM, STRESS, Progress, Run, RunEntry, Setup, no_counts
from assaykit.store.database import Database, Row

_HEAD = "id, runs.project, name, kind, runs.started_at, progress, clock() - beat_at"
WHOLE = f"setup, {_HEAD}"
# The figures of the `suites` table, from a run's trials.
TALLY = (
    "".join(f"count(*) filter (where status = '{status}'), " for status in no_counts())
    + "case when count(cost_usd) = count(*) then coalesce(sum(cost_usd), 0) end"
)


class History:
    _db: Database
    project: str | None  # whose runs `latest` is among, in a store that projects share
    _written: str | None = None  # the run that this connection last saved

    def run(self, reference: str) -> Run:
        """The run with this id or unique prefix, or the `latest`."""
        return self._run(self._find(WHOLE, reference))

    def entry(self, reference: str) -> RunEntry:
        return self._entry(self._find(_HEAD, reference))

    def suites(self) -> dict[str, list[str]]:
        """The suites that each project has run."""
        found: dict[str, list[str]] = {}
        for project, suite in sorted(self._db.read("select distinct project, suite from suites")):
            found.setdefault(project, []).append(suite)
        return found

    def runs(
        self, project: str | None = None, suite: str | None = None, limit: int = 20, before: float | None = None
    ) -> list[RunEntry]:
        """Newest first, of those that started `before` this time. The figures are of whole runs."""
        return [self._entry(row) for row in self._newest(_HEAD, project, suite, limit, before)]

    def trend(
        self, project: str | None, suite: str, limit: int = 30, before: float | None = None, settled: bool = False
    ) -> list[RunEntry]:
        """As `runs`, but with the figures of this suite alone. `settled` leaves out those that have a writer."""
        columns = f"{_HEAD}, owner, passed, failed, errors, skipped, cost_usd"
        found = []
        for row in self._newest(columns, project, suite, limit, before):
            entry, (owner, *figures) = self._entry(row[:7]), row[7:]
            if owner and settled:
                continue
            if entry.kind == STRESS:
                found.append(entry)
                continue
            if owner:  # it is under way or was killed, so it has not been added up
                figures[:] = self._db.read(
                    f"select {TALLY} from trials where run_id = ? and suite = ?", entry.id, suite
                )[0]
            aside = self._progress(*row[5:7]).aside.get(suite, no_counts())
            counts = _without(dict(zip(no_counts(), figures[:4], strict=True)), aside)
            found.append(replace(entry, name=suite, counts=counts, cost_usd=figures[4]))
        return found

    def _newest(
        self, columns: str, project: str | None, suite: str | None, limit: int, before: float | None
    ) -> list[Row]:
        table, source = ("runs", "runs") if suite is None else ("suites", "suites join runs on id = run_id")
        given = {"kind != ?": CONFIRM, f"{table}.project = ?": project, "suite = ?": suite}
        tests: dict[str, Any] = given | {f"{table}.started_at < ?": before}
        tests = {test: value for test, value in tests.items() if value is not None}
        query = f"select {columns} from {source} where {' and '.join(tests)} order by {table}.started_at desc limit ?"
        return self._db.read(query, *tests.values(), limit)

    def _find(self, columns: str, reference: str) -> Row:
        query = f"select {columns}, id from runs where "
        if reference == "latest":
            rows = self._newest(f"{columns}, id", self.project, None, 1, None)
        elif not (rows := self._db.read(query + "id = ?", reference)) and reference:
            starting = "id in (select id from runs where substr(id, 1, length(?)) = ? limit 5)"
            rows = self._db.read(query + starting, reference, reference)
        if not rows:
            raise self._no_run(reference)
        if len(rows) > 1:
            raise AssayError(
                f"`{reference}` starts several runs' ids: {', '.join(row[-1] for row in rows)}; give more of it"
            )
        return rows[0][:-1]

    def _no_run(self, reference: str) -> AssayError:
        whose = f" of the project `{self.project}`" if reference == "latest" and self.project else ""
        return NotFound(f"there is no run `{reference}`{whose} in {self._db.name}; `akit history` lists the runs")

    def _run(self, row: Row) -> Run:
        setup, run_id, project, name, kind, started_at, *state = row
        with self._db.explained():
            setup, progress = decode(setup, type=Setup), self._progress(*state)
        # A run has no verdict until it is held to its baselines. Only the store that does so sees it complete sooner.
        awaits_gate = progress.status == "complete" and setup.is_gated and not progress.gate
        if awaits_gate and state[1] <= self._db.stale_after_s and run_id != self._written:
            progress = replace(progress, status="running")
        return Run(run_id, project, name, kind, started_at, setup, progress)

    def _entry(self, row: Row) -> RunEntry:
        run_id, project, name, kind, started_at, *state = row
        with self._db.explained():
            now = self._progress(*state)
        return RunEntry(
            run_id,
            project,
            name,
            kind,
            started_at,
            now.status,
            now.counted,
            now.spend.cost_usd,
            now.duration_s,
            now.gate,
        )

    def _progress(self, encoded: str, silent_s: float) -> Progress:
        progress = decode(encoded, type=Progress)
        is_dead = progress.status == "running" and silent_s > self._db.stale_after_s
        return replace(progress, status="interrupted") if is_dead else progress


def _without(counts: dict[Status, int], aside: dict[Status, int]) -> dict[Status, int]:
    return {status: count - aside[status] for status, count in counts.items()}
