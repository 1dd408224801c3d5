"""Cases and suites: plain data, with every variable filled."""

import hashlib
from collections.abc import Collection, Iterator
from typing import Any, Protocol, Self

from msgspec import UNSET

from assaykit.core.check import Check, Need
from assaykit.core.conversation import Message, Record, Request
from assaykit.core.script import Driver, Move, Script
from assaykit.core.settings import ProviderConfig, Redaction, StressBlock, TargetBlock, ThresholdsBlock
from assaykit.core.text import well_formed
from assaykit.core.values import identity


class Case(Record, frozen=True):
    """With a `script`, `request` holds only what opens the conversation, and `checks` are all of the script's."""

    id: str
    request: Request
    checks: tuple[Check, ...]
    name: str | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] | None = None
    provider: str | None = None
    model: str | None = None
    timeout_ms: float | None = None
    retries: int | None = None
    redaction: Redaction | None = None
    script: Script | None = None
    target: Any = None  # given in Python, for this case alone
    is_skipped: bool = False  # it is never sent, and its one check says why

    @property
    def calls_target(self) -> bool:
        return self.script is None or any(move.calls_target for move in self.script.moves)

    @property
    def digest(self) -> str:
        """Of what it asks and expects. What is under test, such as the system prompt, is no part of that."""
        asked: list[Any] = [message for message in self.request.messages if message.role != "system"]
        if script := self.script:  # a script of one message is the same case as that message alone
            for index, stage in enumerate(script.stages):
                asked += [len(script.stages[index - 1].checks)] if index else []
                for move in stage.moves:
                    asked += move.messages or [
                        Message("user", move.inputs) if type(move.inputs) is str else [move.inputs]
                    ]
            asked += [*script.tool_results, *[{"runs": script.runs}] * (script.runs > 1)]
        if self.request.files:
            asked += [file for file in self.request.files if not file.of_variant]
        return hashlib.blake2b(identity((asked, self.checks)), digest_size=8).hexdigest()

    @property
    def asked(self) -> str:
        """A digest of all that it puts into a trace, but for the system prompt. Its checks are no part of that."""
        script, moves = self.script, []
        for move in script.moves if script else [Move(self.request.messages)]:
            messages, inputs = tuple([each for each in move.messages if each.role != "system"]), move.inputs
            if type(inputs) is str:
                messages, inputs = (Message("user", well_formed(inputs)),), UNSET
            moves.append(Move(messages, inputs, move.outputs, metadata=move.metadata))
        whole = (moves, script.tool_results, script.runs) if script else (moves, (), 1)
        return hashlib.blake2b(identity(whole), digest_size=8).hexdigest()

    def needs(self) -> tuple[Need, ...]:
        needs = [need for check in self.checks for need in check.needs()]
        for move in self.script.moves if self.script else ():
            needs += move.inputs.needs() if isinstance(move.inputs, Driver) else ()
        return tuple(needs)


class Series(Protocol):
    """The cases that a dataset's rows make of one template. Each was found valid, and none is kept in memory.

    It can be iterated any number of times, also at once, and always gives the same cases.
    """

    @property
    def example(self) -> Case:
        """One of them. They all share its provider, model, limits, redaction and needs."""

    @property
    def digest(self) -> str:
        """Changes whenever one of the cases would."""

    @property
    def tags(self) -> Collection[str]:
        """Of all its cases."""

    def tagged(self, tags: Collection[str]) -> Self:
        """Only the cases that have one of `tags`."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Case]: ...


class Suite(Record, frozen=True):
    """A file with `variants` gives one suite for each, all of one name."""

    name: str
    cases: tuple[Case, ...]
    file: str
    provider: str | None = None
    model: str | None = None
    provider_config: ProviderConfig | None = None
    stress: StressBlock | None = None
    thresholds: ThresholdsBlock | None = None
    target: TargetBlock | None = None
    series: tuple[Series, ...] = ()  # which run after `cases`
    variant: "Variant | None" = None
    secrets: tuple[str, ...] = ()  # each a `Confidential`
    report: str | None = None  # the kind of run that it makes, if every suite of the run agrees

    @property
    def size(self) -> int:
        return len(self.cases) + sum(map(len, self.series))

    @property
    def examples(self) -> list[Case]:
        """Its cases, and one for each dataset."""
        return [*self.cases, *(series.example for series in self.series)]


class Variant(Record, frozen=True):
    """Its prompts and parameters are already in the suite's cases, and its own `target` is the suite's."""

    name: str
    provider: str | None = None
    model: str | None = None
    has_target: bool = False

    @property
    def says_what_to_test(self) -> bool:
        return bool(self.provider or self.model or self.has_target)
