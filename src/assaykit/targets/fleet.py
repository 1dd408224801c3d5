"""The targets of one run, with one throttle for each endpoint and one meter for all."""

import asyncio
import copy
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from assaykit.core.model import Model
from assaykit.targets.managed import Cap, Managed
from assaykit.targets.meter import Meter
from assaykit.targets.providers import PROVIDERS, connect
from assaykit.targets.throttle import Throttle

if TYPE_CHECKING:
    from assaykit.targets.apps.places import Places


class Fleet:
    def __init__(self, models: Iterable[Model], concurrency: int | None, meter: Meter, workers: int = 1) -> None:
        """`workers` is how many processes make the calls, each with its own copy of users' code and local models."""
        self.meter = meter
        self._workers = workers
        self.remarks: dict[str, None] = {}  # for the run's notes
        self.targets: dict[Model, Managed] = {}
        distinct = list(dict.fromkeys(models))
        # Those that cannot be relied on to read files through a tool. Others join when they refuse one.
        self.toolless = {model for model in distinct if model.protocol == "local"}
        shared_cap = asyncio.Semaphore(concurrency) if concurrency and len(distinct) > 1 else None
        throttles: dict[tuple[str, str], Throttle] = {}
        self._places: dict[object, Places] = {}
        for model in distinct:
            if model.app:
                self.targets[model] = self._of_app(model, concurrency, shared_cap, throttles)
                continue
            # Providers set their limits for each model.
            cap = (PROVIDERS[model.provider].most_calls or 0) * workers or concurrency
            throttle = throttles.setdefault((model.base_url, model.name), Throttle(cap))
            self.targets[model] = self._managed(model, throttle, shared_cap)

    def _managed(self, model: Model, throttle: Throttle, cap: Cap | None) -> Managed:
        return Managed(model, model.app or connect(model), throttle, self.meter, cap)

    def _of_app(
        self,
        model: Model,
        concurrency: int | None,
        cap: asyncio.Semaphore | None,
        throttles: dict[tuple[str, str], Throttle],
    ) -> Managed:
        from assaykit.targets.apps.places import Places

        limit = min(filter(None, (model.most_calls, concurrency)), default=None)
        if model.provider != "http":
            # Two functions may share state, so all code with no limit of its own waits in one line.
            line = (model.label, limit) if model.most_calls else None
            limit = limit or self._workers
            places = cap = self._places.setdefault(line, Places(limit, cap))
            model.app.on_abandoned = places.abandoned
        throttle = throttles.setdefault((model.base_url, f"{model.label} {limit}"), Throttle(limit))
        return self._managed(model, throttle, cap)

    def bared(self) -> "Fleet":
        """The same targets with no retry and no limit, but for one that a target itself declares."""
        bare = copy.copy(self)
        bare.targets = {
            model: target.bare(self._own_limit(model) if model.app and model.most_calls else None)
            for model, target in self.targets.items()
        }
        return bare

    def _own_limit(self, model: Model) -> asyncio.Semaphore:
        return self._places.get((model.label, model.most_calls)) or asyncio.Semaphore(model.most_calls or 1)

    @property
    def pause_left_s(self) -> float:
        return max(target.throttle.pacer.paused_until for target in self.targets.values()) - time.monotonic()

    @property
    def notes(self) -> list[str]:
        return [*self.remarks, *(note for target in self.targets.values() for note in target.notes)]
