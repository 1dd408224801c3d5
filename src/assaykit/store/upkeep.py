"""Deleting runs, and copying them from another store. A run goes whole or not at all, with its reruns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec.json import decode

from assaykit.core.errors import AssayError
from assaykit.core.run import CONFIRM, Progress
from assaykit.store.database import TRIALS_AT_ONCE, Database, Row

Copied = Literal["copied", "updated", "present", "differs", "under way"]
# With `trials`, the tables that hold a part of a run.
_PARTS = ("suites", "journal", "comparisons", "generated_suites", "loads")
_FAMILY = f"id in (select ? union all select id from runs where parent = ? and kind = '{CONFIRM}')"
# `beat_at` is of one database's clock. A copy has 0 there, until something writes to it.
_RUN = "id, project, name, kind, started_at, setup, progress, owner, 0, parent"


class Upkeep:
    _db: Database

    def under_way(self) -> set[str]:
        """The runs that have a writer, or may have one that is still waiting for the store; and their parents."""
        return self._under_way(self._db.read)

    def delete(self, run_id: str, even_a_baseline: bool = False) -> None:
        """Labels stay, since they belong to no run."""

        def work() -> None:
            self._db.execute(f"update runs set kind = kind where {_FAMILY}", run_id, run_id)  # locks them
            if run_id in self._under_way(self._db.fetch):
                raise AssayError(f"run {run_id} is under way, so it was not deleted; wait for it to end")
            if self._db.execute("delete from baselines where run_id = ?", run_id) and not even_a_baseline:
                raise AssayError(f"run {run_id} is a baseline, so it was not deleted; choose another baseline first")
            self._erase(run_id)

        self._db.transact(work)

    def reclaim(self) -> None:
        self._db.reclaim()

    def copy_from(self, source: "Upkeep", run_id: str) -> Copied:
        """A run that is already here is replaced only if it is an untouched copy, and the original has gone on."""
        family = f"select {_RUN} from runs where {_FAMILY} order by started_at"
        runs = source._db.read(family, run_id, run_id)
        if run_id in source.under_way():
            return "under way"

        def work() -> Copied:
            # Inserting first makes a second process that copies the same run wait for this one.
            is_new = self._db.insert("runs", runs[:1])
            if not is_new:
                self._db.execute(f"update runs set kind = kind where {_FAMILY}", run_id, run_id)
                here = self._db.fetch(family, run_id, run_id)
                if here == runs:
                    return "present"
                touched = self._db.fetch(f"select 1 from runs where {_FAMILY} and beat_at != 0", run_id, run_id)
                if touched or _extent(here) >= _extent(runs):
                    return "differs"
                self._erase(run_id)
            self._db.insert("runs", runs)
            for table, rows in (part for run in runs for part in source._parts(run[0])):
                self._db.insert(table, rows)
            if not runs or source._db.read(family, run_id, run_id) != runs:
                raise AssayError(f"run {run_id} changed while it was being copied; copy it again")
            return "copied" if is_new else "updated"

        return self._db.transact(work)

    def _parts(self, run_id: str) -> Iterator[tuple[str, Sequence[Row]]]:
        for table in _PARTS:
            yield table, self._db.read(f"select * from {table} where run_id = ?", run_id)
        for page in self._db.pages("select * from trials where run_id = ?", [run_id], TRIALS_AT_ONCE, seq_at=1):
            yield "trials", page

    def _erase(self, run_id: str) -> None:
        for (each,) in self._db.fetch(f"select id from runs where {_FAMILY}", run_id, run_id):
            for table in (*_PARTS, "trials"):
                self._db.execute(f"delete from {table} where run_id = ?", each)
            self._db.execute("delete from runs where id = ?", each)

    def _under_way(self, read: Callable[..., list[Row]]) -> set[str]:
        query = "select id, parent from runs where owner is not null and clock() - beat_at < ?"
        return {each for row in read(query, self._db.patience_s + self._db.stale_after_s) for each in row if each}


def _extent(family: list[Row]) -> tuple[float, int, bool]:
    """How far a run has come."""
    progress = [decode(row[6], type=Progress) for row in family]
    return sum(each.duration_s for each in progress), len(family), any(each.gate for each in progress)
