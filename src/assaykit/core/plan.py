"""Everything that a run will do, resolved before its first call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from assaykit.core.check import Need
from assaykit.core.model import Model
from assaykit.core.suite import Case


class Cast(Struct, frozen=True, eq=False):
    """Who takes part in a case. Cases with the same settings share one."""

    suite: str
    model: Model
    helpers: Mapping[Need, Model]
    functions: Mapping[Need, Callable[..., Any]]
    timeout_s: float | None  # overrides the models' own
    retries: int | None

    @property
    def models(self) -> list[Model]:
        return [self.model, *self.helpers.values()]


class Plan(Struct, frozen=True, kw_only=True):
    cases: Sequence[tuple[Case, Cast]]
    repeat: int = 1
    concurrency: int | None = None  # None adapts to each endpoint
    parallel: int = 1  # how many suites take turns
    budget_usd: float | None = None
    cache: bool = False
    secrets: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        return len(self.cases) * self.repeat

    @property
    def casts(self) -> list[Cast]:
        return list(dict.fromkeys([cast for _, cast in self.cases]))
