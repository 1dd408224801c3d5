"""Everything that a run will do, resolved before its first call."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol

from msgspec import Struct

from assaykit.core.check import Need
from assaykit.core.conversation import Target
from assaykit.core.model import Model
from assaykit.core.settings import Redaction
from assaykit.core.suite import Case

GUARDED = " + guard"  # ends the name of a variant that has one


class Cast(Struct, frozen=True, eq=False):
    """Who takes part in a case. Cases with the same settings share one."""

    suite: str
    variant: str
    model: Model
    helpers: Mapping[Need, Model]
    functions: Mapping[Need, Callable[..., Any]]
    timeout_s: float | None  # overrides the models' own
    retries: int | None
    redaction: Redaction | None
    stream: bool
    column: str = ""  # its variant as the user named it, where its file has several
    secrets: tuple[str, ...] = ()  # its file's
    guard: Callable[[Target], Target] | None = None  # which its target is called through

    @property
    def models(self) -> list[Model]:
        return [self.model, *self.helpers.values()]


class Cases(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Case]: ...


class Part(Struct, frozen=True):
    """Cases in a row that share a cast."""

    first: int  # how many cases come before it in the plan
    cases: Cases
    cast: Cast


class Plan(Struct, frozen=True, kw_only=True):
    parts: Sequence[Part]
    repeat: int = 1
    concurrency: int | None = None  # None adapts to each endpoint
    parallel: int = 1  # how many suites take turns
    budget_usd: float | None = None
    cache: bool = False
    stop_on_failure: bool = False
    secrets: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        return sum([len(part.cases) for part in self.parts]) * self.repeat

    def trials(self, parts: Iterable[Part]) -> Iterator[tuple[int, Case, Cast, int]]:
        """Each trial of `parts`: its place in the plan, its case and cast, and which repeat it is."""
        repeats = self.repeat
        for part in parts:
            for index, case in enumerate(part.cases, part.first):
                for repeat in range(repeats):
                    yield index * repeats + repeat, case, part.cast, repeat + 1

    @property
    def casts(self) -> list[Cast]:
        return list(dict.fromkeys([part.cast for part in self.parts]))

    @property
    def models(self) -> list[Model]:
        return [model for cast in self.casts for model in cast.models]

    def examples(self) -> Iterator[Case]:
        """Its cases, but only the first of a dataset's rows, which all have the same checks."""
        for part in self.parts:
            yield from part.cases if isinstance(part.cases, list) else islice(part.cases, 1)
