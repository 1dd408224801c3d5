"""The contract between a check and the engine."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Protocol, Self

from msgspec import Meta, Struct

from assaykit.core.conversation import Record, Target, Trace
from assaykit.core.results import Verdict
from assaykit.core.variables import Variables

Threshold = Annotated[float, Meta(ge=0, le=1, description="The lowest score that passes.")]


class Need(Record, frozen=True):
    """Something that a check names, and that the run finds before its first call."""

    role: Literal["judge", "embedder", "function"]
    name: str | None = None
    provider: str | None = None
    optional: bool = False


class Context(Protocol):
    """Hands a running check what it needs."""

    def has(self, need: Need) -> bool: ...

    def target(self, need: Need) -> Target: ...

    def function(self, need: Need) -> Callable[..., Any]: ...

    @property
    def timeout_s(self) -> float: ...


class Check(
    Struct,
    frozen=True,
    kw_only=True,
    tag_field="type",
    rename="camel",
    forbid_unknown_fields=True,
    omit_defaults=True,
    gc=False,
):
    """Reads a trace and gives a verdict. A subclass's fields are its file form and its schema."""

    name: str | None = None
    description: str | None = None

    async def run(self, trace: Trace, context: Context) -> Verdict:
        raise NotImplementedError

    def fill(self, variables: Variables) -> Self:
        """This check with its placeholders filled."""
        return self

    def validate(self) -> str | None:
        """Raise ValueError if the check cannot work; return a warning if it may not do what was meant."""
        return None

    def needs(self) -> tuple[Need, ...]:
        return ()

    @property
    def label(self) -> str:
        return self.name or str(self.__struct_config__.tag)

    def verdict(self, passed: bool, reason: str, score: float | None = None) -> Verdict:
        return Verdict(self.label, "pass" if passed else "fail", float(passed) if score is None else score, reason)

    def scored(self, score: float, threshold: float, reason: str) -> Verdict:
        # 1 - 4/5 is a hair under 0.2 in floating point, and must meet a threshold of 0.2.
        score = round(score, 12)
        passed = score >= threshold
        digits = 12 if not passed and round(score, 3) >= threshold else 3
        comparison = f"{round(score, digits):.12g} {'≥' if passed else '<'} {threshold:g}"
        return self.verdict(passed, f"{reason} ({comparison})", score)

    def error(self, reason: str, raw: tuple[str, ...] = ()) -> Verdict:
        return Verdict(self.label, "error", None, reason, raw=raw)
