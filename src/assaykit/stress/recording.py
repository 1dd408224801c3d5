"""Saves a load test as it goes: its measures, and the few trials that it keeps."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from assaykit.core.json import as_json
from assaykit.core.load import Load
from assaykit.core.plan import Plan
from assaykit.core.run import Progress, Run, no_counts
from assaykit.engine.recorder import Destination, Recorder, Update
from assaykit.store.store import Batch
from assaykit.targets.fleet import Fleet

_SAVE_EVERY_S = 5.0  # writing the histograms holds up the requests in flight for a moment


class LoadRecorder(Recorder):
    def __init__(
        self, run: Run, plan: Plan, fleet: Fleet, to: Destination, tell: Callable[[Update], None], load: Load
    ) -> None:
        self.counts = no_counts()  # of all measured requests
        self.is_whole = False
        self._load = load
        self._due = 0.0
        super().__init__(run, plan, fleet, to, (), tell)

    def _batch(self, final: bool) -> Batch:
        batch = super()._batch(final)
        if final or time.monotonic() >= self._due:
            batch.load, self._due = as_json(self._load), time.monotonic() + _SAVE_EVERY_S
        return batch

    def _is_complete(self) -> bool:
        return self.is_whole

    def _progress(self, final: bool) -> Progress:
        return replace(super()._progress(final), counts=self.counts)
