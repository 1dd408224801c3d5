"""The targets of one run, with one throttle for each endpoint and one meter for all."""

import asyncio
import time
from collections.abc import Iterable

from assaykit.core.model import Model
from assaykit.targets.managed import Managed
from assaykit.targets.meter import Meter
from assaykit.targets.providers import PROVIDERS, connect
from assaykit.targets.throttle import Throttle


class Fleet:
    def __init__(self, models: Iterable[Model], concurrency: int | None, meter: Meter) -> None:
        self.meter = meter
        self.targets: dict[Model, Managed] = {}
        distinct = list(dict.fromkeys(models))
        shared_cap = asyncio.Semaphore(concurrency) if concurrency and len(distinct) > 1 else None
        throttles: dict[tuple[str, str], Throttle] = {}
        for model in distinct:
            # Providers set their limits for each model.
            cap = PROVIDERS[model.provider].most_calls or concurrency
            throttle = throttles.setdefault((model.base_url, model.name), Throttle(cap))
            self.targets[model] = Managed(model, connect(model), throttle, meter, shared_cap)

    @property
    def pause_left_s(self) -> float:
        return max(target.throttle.pacer.paused_until for target in self.targets.values()) - time.monotonic()

    @property
    def notes(self) -> list[str]:
        return [note for target in self.targets.values() for note in target.notes]
