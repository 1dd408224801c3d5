"""What was made of runs: baselines, comparisons and labels."""

from collections.abc import Iterable

from msgspec.json import decode
from msgspec.structs import astuple, replace

from assaykit.core.comparison import Baseline, Comparison, Gate
from assaykit.core.errors import AssayError
from assaykit.core.json import as_json
from assaykit.core.labels import Label
from assaykit.core.run import Progress
from assaykit.store.database import Database, chunks, slots

_REPLACE_BASELINE = "(project, suite) do update set " + ", ".join(
    f"{name} = excluded.{name}" for name in ("run_id", "set_at", "tag", "variant")
)
_DRAW = (
    "case when substr(excluded.draw, 1, length(labels.draw)) = labels.draw then excluded.draw "
    "else coalesce(labels.draw, excluded.draw) end"
)
_MERGE_LABEL = f"(trace, criterion) do update set draw = {_DRAW}, " + ", ".join(
    f"{name} = case when excluded.labelled_at >= labels.labelled_at then excluded.{name} else labels.{name} end"
    for name in ("passed", "labelled_at", "labelled_by", "note")
)


class Decisions:
    _db: Database

    def baselines(self, project: str | None) -> list[Baseline]:
        """Of one project, or of all."""
        rows = self._db.read("select * from baselines where project = coalesce(?, project)", project)
        return [Baseline(*row) for row in sorted(rows)]

    def set_baseline(self, baseline: Baseline) -> None:
        def work() -> None:
            self._hold(baseline.run_id)
            self._db.insert("baselines", [astuple(baseline)], _REPLACE_BASELINE)

        self._db.transact(work)

    def remove_baseline(self, project: str, suite: str) -> bool:
        """Whether there was one."""
        query = "delete from baselines where project = ? and suite = ?"
        return bool(self._db.transact(lambda: self._db.execute(query, project, suite)))

    def conclude(self, run_id: str, gate: Gate, comparison: Comparison | None) -> None:
        """Record what a run's baselines made of it."""

        def work() -> None:
            progress = replace(decode(self._hold(run_id), type=Progress), gate=gate)
            self._db.execute("update runs set progress = ? where id = ?", as_json(progress), run_id)
            self._db.execute("delete from comparisons where run_id = ?", run_id)
            self._db.insert("comparisons", [(run_id, as_json(comparison))] if comparison else [])

        self._db.transact(work)

    def comparison(self, run_id: str) -> Comparison | None:
        rows = self._db.read("select comparison from comparisons where run_id = ?", run_id)
        with self._db.explained():
            return decode(rows[0][0], type=Comparison) if rows else None

    def put_labels(self, labels: Iterable[Label]) -> None:
        """One for each trace and criterion: a newer label replaces the verdict, and may only add to its `draw`."""
        merged: dict[tuple[str, str], Label] = {}
        for label in sorted(labels, key=lambda label: label.labelled_at):
            earlier = merged.get((label.trace, label.criterion), label)
            merged[label.trace, label.criterion] = replace(label, draw=earlier.draw or label.draw)
        # In the order of their keys, so that two writers cannot each wait for the other.
        rows = [(*key, int(merged[key].passed), *astuple(merged[key])[3:]) for key in sorted(merged)]
        self._db.transact(lambda: self._db.insert("labels", rows, _MERGE_LABEL))

    def has_labels(self) -> bool:
        return bool(self._db.read("select 1 from labels limit 1"))

    def labels(self, traces: Iterable[str] | None = None) -> list[Label]:
        """All of them, or those of these traces."""
        rows = self._db.read("select * from labels") if traces is None else []
        for some in chunks(list(set(traces or ()))):
            rows += self._db.read(f"select * from labels where trace in {slots(some)}", *some)
        return [Label(trace, criterion, bool(passed), *rest) for trace, criterion, passed, *rest in sorted(rows)]

    def _hold(self, run_id: str) -> str:
        """Keep others from changing or deleting a run until the transaction ends. Returns its progress."""
        if not self._db.execute("update runs set kind = kind where id = ?", run_id):
            raise AssayError(f"there is no run `{run_id}` in {self._db.name}; `akit history` lists the runs")
        return str(self._db.fetch("select progress from runs where id = ?", run_id)[0][0])
