"""The contract between a check and the engine."""

import sys
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from assaykit.core.conversation import Record, Target
from assaykit.core.errors import AssayError
from assaykit.core.results import Verdict
from assaykit.core.subclassing import Subclassable
from assaykit.core.trace import Trace
from assaykit.core.usercode import Raised, call_user_code
from assaykit.core.values import name_of, plain
from assaykit.core.variables import Variables

Threshold = Annotated[float, Meta(ge=0, le=1, description="The lowest score that passes.")]
Weight = Annotated[float, Meta(ge=0, le=1e6, description="How much it counts in a mean of scores.")]
Role = Literal["judge", "simulator", "embedder", "function"]
Kind = TypeVar("Kind", bound="type[Check]")
REGISTERED: "dict[str, type[Check]]" = {}  # users' own checks, by the `type` that files name them with
_MODEL_FIELDS = ("judge", "generator", "embedding_model")


class Given:
    """A model that was handed over as an object. It is known by its identity, so it need not be hashable."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Given) and other.value is self.value


class Need(Record, frozen=True):
    """Something that a check or a driver names, and that the run finds before its first call."""

    role: Role
    name: str | None = None
    provider: str | None = None
    optional: bool = False
    given: Given | None = None

    @classmethod
    def of(cls, role: Role, model: Any, provider: str | None = None, optional: bool = False) -> Self:
        """`model` is a name, None for the run's own, or an object such as an `agents.Generator`."""
        if model is None or isinstance(model, str):
            return cls(role, model, provider, optional)
        return cls(role, name_of(model), given=Given(model))


class Context(Protocol):
    """Hands a running check or driver what it needs."""

    def has(self, need: Need) -> bool: ...

    def target(self, need: Need) -> Target: ...

    def name(self, need: Need) -> str: ...

    def function(self, need: Need) -> Callable[..., Any]: ...

    def view(self, trace: Trace) -> Trace:
        """`trace` as users' code and key paths get it: of the scenario's `trace_type`, with its annotations."""

    @property
    def timeout_s(self) -> float: ...

    @property
    def offered_tools(self) -> tuple[str, ...]:
        """The names of the tools that the case gives its target."""

    @property
    def sees_tool_calls(self) -> bool:
        """Whether a reply with no tool calls means that none was made."""

    @property
    def secrets(self) -> tuple[str, ...] | None:
        """The values of the scenario's `secrets`. None for a stored trace, which is known to hold none of them."""


class Check(
    Struct,
    frozen=True,
    kw_only=True,
    tag_field="type",
    rename="camel",
    forbid_unknown_fields=True,
    omit_defaults=True,
    gc=False,
    metaclass=Subclassable,
):
    """Reads a trace and gives a verdict. A subclass's fields are its keywords, its file form and its schema.

    Your own check defines `run(trace)`. The built-in ones define `grade`, which is handed the run's models.
    """

    name: str | None = None
    description: str | None = None
    weight: Weight = 1.0

    ends_conversation: ClassVar[bool] = True  # when it does not pass
    run_alone: ClassVar[Callable[["Check", Trace], Awaitable[Any]]]  # set by the SDK, which can find a judge

    def __init_subclass__(cls) -> None:
        """A subclass of a built-in check is graded by its own `run`, if it has one."""
        super().__init_subclass__()
        if cls.run is not Check.run and cls.grade.__module__.startswith("assaykit."):
            cls.grade = Check.grade  # type: ignore[method-assign]

    def __class_getitem__(cls, _: Any) -> type[Self]:
        return cls

    @staticmethod
    def register(kind: str) -> Callable[[Kind], Kind]:
        """Lets scenario files name the decorated check as `type: KIND`."""

        def registered(check: Kind) -> Kind:
            # A notebook's cell may run again, and a script may be imported under a second name.
            if (other := REGISTERED.get(kind)) and _home(other) != _home(check):
                raise AssayError(
                    f"the check `{kind}` is registered by both {other.__module__} and {check.__module__}; rename one"
                )
            REGISTERED[kind] = check
            return check

        return registered

    async def run(self, trace: Trace) -> Any:
        """The `CheckResult` for a recorded trace."""
        return await Check.run_alone(self, trace)

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        if type(self).run is Check.run:
            return self.error(f"{type(self).__name__} must define `run(self, trace)`")
        return await self.verdict_of(self.run, (context.view(trace),), context)

    async def grade_broken(self, trace: Trace, context: Context) -> Verdict | None:
        """The verdict on a conversation that broke off, if one holds whatever the rest would have been."""
        return None

    def fails_already(self, trace: Trace, context: Context) -> bool:
        """Whether no further turn could save it, so that a driver need send none."""
        return False

    async def verdict_of(self, function: Callable[..., Any], arguments: tuple[Any, ...], context: Context) -> Verdict:
        """Call a user's function, which gives a bool or a `CheckResult`, or fails an assertion."""
        try:
            result = await call_user_code(function, arguments, context.timeout_s, "the check")
        except Raised as raised:
            if not isinstance(raised.error, AssertionError):
                raise
            return self.verdict(False, str(raised.error) or "an assertion failed")
        if hasattr(result, "as_verdict"):
            return replace(result.as_verdict(), check=self.label)  # type: ignore[no-any-return]
        if type(result).__name__ in ("bool", "bool_"):  # NumPy's too
            return self.verdict(bool(result), f"{name_of(function)} returned {result}")
        return self.error(f"{name_of(function)} must return True, False or a CheckResult; it gave {result!r:.200}")

    def fill(self, variables: Variables) -> Self:
        """This check with its placeholders filled."""
        return self

    def validate(self) -> str | None:
        """Raise ValueError if the check cannot work; return a warning if it may not do what was meant."""
        return None

    def needs(self) -> tuple[Need, ...]:
        return ()

    def as_data(self) -> dict[str, Any]:
        """Its file form, where a model or a function that was given as an object is only named."""
        data: dict[str, Any] = {"type": self.kind}
        defaults = dict(zip(reversed(self.__struct_fields__), reversed(self.__struct_defaults__), strict=False))
        for name, key in zip(self.__struct_fields__, self.__struct_encode_fields__, strict=True):
            if (value := getattr(self, name)) is not defaults.get(name, self):
                data[key] = name_of(value) if name in _MODEL_FIELDS and not isinstance(value, str) else _data(value)
        return data

    @property
    def kind(self) -> str:
        for kind, check in REGISTERED.items():
            if check is type(self):
                return kind
        return str(self.__struct_config__.tag)

    @property
    def label(self) -> str:
        return self.name or self.kind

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


def _home(check: type[Check]) -> str:
    return getattr(sys.modules.get(check.__module__), "__file__", None) or check.__module__


def _data(value: Any) -> Any:
    if isinstance(value, Check):
        return value.as_data()
    return [_data(item) for item in value] if isinstance(value, list | tuple) else plain(value)
