"""Checks made of other checks."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta
from msgspec.structs import replace

from assaykit.checks.fields import Many, Part
from assaykit.checks.grading import doubt_in, grade
from assaykit.core.check import Check, Context, Need, Threshold
from assaykit.core.results import Status, Verdict, all_of, mean_score
from assaykit.core.trace import Trace
from assaykit.core.variables import Variables

Parts = Annotated[Many[Part], Meta(min_length=1, description="The checks that it is made of.")]


class Composite(Check, frozen=True, kw_only=True):
    """`parts_key` names the field that holds its parts: a list of them, or for `Not` the one."""

    parts_key: ClassVar[str] = "checks"

    @property
    def parts(self) -> tuple[Check, ...]:
        return tuple(getattr(self, self.parts_key))

    def with_parts(self, parts: Iterable[Check]) -> Self:
        changes: dict[str, Any] = {self.parts_key: tuple(parts)}
        return replace(self, **changes)

    def part_address(self, index: int) -> tuple[str | int, ...]:
        """Where a file has this part, below the check itself."""
        return self.parts_key, index

    def fill(self, variables: Variables) -> Self:
        return self.with_parts(part.fill(variables) for part in self.parts)

    def needs(self) -> tuple[Need, ...]:
        return tuple(need for part in self.parts for need in part.needs())

    async def _until(self, decisive: tuple[Status, ...], trace: Trace, context: Context) -> tuple[Verdict, ...]:
        """Grades the parts in order, so that a cheap one can spare the call that a later one would make."""
        verdicts: list[Verdict] = []
        for part in self.parts:
            verdicts += await grade((part,), trace, context)
            if verdicts[-1].status in decisive:
                break
        spared = self.parts[len(verdicts) :]
        return *verdicts, *(Verdict(part.label, "skip", None, "not run: an earlier check decided") for part in spared)

    def _of_all(self, parts: tuple[Verdict, ...]) -> Verdict:
        return Verdict(self.label, *all_of(parts), f"{_tally(parts)}; all are needed", parts)

    def _of_any(self, parts: tuple[Verdict, ...]) -> Verdict:
        status, score = all_of(parts)
        if any(part.status == "pass" for part in parts):
            status = "pass"
        if status in ("pass", "fail"):
            score = max(part.score or 0.0 for part in parts)
        return Verdict(self.label, status, score, f"{_tally(parts)}; one is needed", parts)


class Combined(Composite, frozen=True, kw_only=True, tag="combined"):
    """All of `expectations` pass (`and`), or one does (`or`). Every one is run."""

    operator: Annotated[Literal["and", "or"], Meta(description="Whether all must pass, or one.")]
    expectations: Parts

    parts_key: ClassVar[str] = "expectations"

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        parts = await grade(self.expectations, trace, context)
        return self._of_all(parts) if self.operator == "and" else self._of_any(parts)


class AllOf(Composite, frozen=True, kw_only=True, tag="all_of"):
    """All of `checks` pass. It stops at the first that does not."""

    checks: Parts

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        return self._of_all(await self._until(("fail", "error"), trace, context))


class AnyOf(Composite, frozen=True, kw_only=True, tag="any_of"):
    """One of `checks` passes. It stops at the first that does."""

    checks: Parts

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        return self._of_any(await self._until(("pass",), trace, context))


class Not(Composite, frozen=True, kw_only=True, tag="not"):
    """`check` fails. An error stays an error, and a skip a skip."""

    check: Annotated[Part, Meta(description="The check that must fail.")]

    parts_key: ClassVar[str] = "check"

    @property
    def parts(self) -> tuple[Check, ...]:
        return (self.check,)

    def with_parts(self, parts: Iterable[Check]) -> Self:
        (check,) = parts
        return replace(self, check=check)

    def part_address(self, index: int) -> tuple[str | int, ...]:
        return (self.parts_key,)

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        (part,) = await grade(self.parts, trace, context)
        if part.status in ("error", "skip"):
            return Verdict(self.label, part.status, None, part.reason, (part,))
        if doubt := doubt_in(part):
            return Verdict(self.label, "error", None, doubt, (part,))
        outcome = "failed, as it must" if part.status == "fail" else "passed, and must not"
        return replace(self.verdict(part.status == "fail", f"{part.check} {outcome}: {part.reason}"), parts=(part,))


class Weighted(Composite, frozen=True, kw_only=True, tag="weighted"):
    """The mean score of `checks`, each counted by its `weight`, reaches `threshold`."""

    checks: Parts
    threshold: Threshold

    def validate(self) -> str | None:
        if not any(check.weight for check in self.checks):
            raise ValueError("every `weight` is 0, so there is no mean to take; raise one")
        return None if self.threshold else "every score reaches a threshold of 0"

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        parts = await grade(self.checks, trace, context)
        if broken := next((part for part in parts if part.status == "error"), None):
            return Verdict(self.label, "error", None, f"{broken.check} gave no score: {broken.reason}", parts)
        if (score := mean_score(parts)) is None:
            return Verdict(self.label, "skip", None, "every check that counts was skipped", parts)
        return replace(self.scored(score, self.threshold, f"{_tally(parts)}; weighted mean"), parts=parts)


def leaves(checks: Iterable[Check]) -> Iterator[Check]:
    """The checks that read the trace themselves."""
    for check in checks:
        yield from leaves(check.parts) if isinstance(check, Composite) else [check]


def forbidding(checks: Iterable[Check]) -> Iterator[Check]:
    """The leaves that pass where their text is absent, as a `{{placeholder}}` that was left unfilled always is."""
    for check in checks:
        if isinstance(check, Composite):
            yield from (leaves if isinstance(check, Not) else forbidding)(check.parts)
        elif getattr(check, "forbids", False):
            yield check


def _tally(parts: Sequence[Verdict]) -> str:
    return f"{sum(part.status == 'pass' for part in parts)} of {len(parts)} passed"
