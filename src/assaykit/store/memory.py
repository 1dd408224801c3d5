"""Holds one run in memory, for a caller that wants nothing written."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.json import decode
from msgspec.structs import replace

from assaykit.core.comparison import Comparison, Gate
from assaykit.core.conversation import Reply
from assaykit.core.results import Mark, Outcome, Status, Trial
from assaykit.core.run import Run, RunEntry
from assaykit.store.store import Batch

if TYPE_CHECKING:
    from assaykit.core.load import Load


class MemoryStore:
    patience_s = 0.0

    def __init__(self, run: Run, trials: Sequence[Trial] = (), comparison: Comparison | None = None) -> None:
        self._comparison = comparison
        self._run = run
        self._trials = list(trials)
        self._load: str | None = None

    def write(self, run_id: str, owner: str, batches: Sequence[Batch], patience_s: float = 0) -> None:
        self._trials += [trial for batch in batches for trial in batch.trials]
        self._run = replace(self._run, progress=batches[-1].progress)
        self._load = batches[-1].load or self._load

    def run(self, reference: str) -> Run:
        return self._run

    def outcomes(self, run_id: str) -> Iterator[Outcome]:
        return (
            (t.seq, t.suite, t.case, t.variant, t.status, t.score, t.cost_usd, t.latency_ms)
            for t in self.trials(run_id)
        )

    def trials(self, run_id: str, statuses: Sequence[Status] = ()) -> Iterator[Trial]:
        self._trials.sort(key=lambda trial: trial.seq)
        return (trial for trial in self._trials if not statuses or trial.status in statuses)

    trials_without_texts = trials

    def marks(self, run_id: str) -> Iterator[Mark]:
        return ((*outcome, t.digest) for outcome, t in zip(self.outcomes(run_id), self.trials(run_id), strict=True))

    def trials_at(self, run_id: str, seqs: Iterable[int]) -> dict[int, Trial]:
        wanted = set(seqs)
        return {trial.seq: trial for trial in self._trials if trial.seq in wanted}

    def runs(self, *_: object, **__: object) -> list[RunEntry]:
        return []

    trend = runs

    def conclude(self, run_id: str, gate: Gate, comparison: Comparison | None) -> None:
        self._run = replace(self._run, progress=replace(self._run.progress, gate=gate))
        self._comparison = comparison

    def comparison(self, run_id: str) -> Comparison | None:
        return self._comparison

    def load(self, run_id: str) -> "Load | None":
        from assaykit.core.load import Load

        return decode(self._load, type=Load) if self._load else None

    def journal(self, run_id: str) -> dict[int, dict[str, Reply]]:
        return {}
