"""Checks that call the user's own Python function."""

import copy
import functools
import inspect
import numbers
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec import field
from msgspec.structs import replace

from assaykit.checks.fields import about
from assaykit.checks.selecting import ANSWER, text_at
from assaykit.core.check import Check, Context, Need, Threshold
from assaykit.core.results import Verdict
from assaykit.core.text import map_text
from assaykit.core.trace import Trace
from assaykit.core.usercode import REFERENCE, Raised, call_user_code
from assaykit.core.values import name_of, plain
from assaykit.core.variables import Variables

if TYPE_CHECKING:
    Function = Callable[[Any], Any] | str
else:
    Function = Any  # msgspec has no type for a function


class Custom(Check, frozen=True, kw_only=True, tag="custom"):
    """The function named by `evaluator`, as `module:function`, accepts the answer."""

    evaluator: Annotated[str, about("The function, as module:function.")]
    config: Annotated[dict[str, Any], about("What its parameter `config` gets.")] = field(default_factory=dict)
    threshold: Threshold = 1.0

    def fill(self, variables: Variables) -> Self:
        return replace(self, config=map_text(self.config, variables.fill))

    def validate(self) -> str | None:
        _require_reference("evaluator", self.evaluator)
        return None

    def needs(self) -> tuple[Need, ...]:
        return (Need("function", self.evaluator),)

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        function = context.function(self.needs()[0])
        arguments = bind(function, context.view(trace), copy.deepcopy(self.config))
        if arguments.arguments.keys() - {"trace", "config"}:
            text_at(trace, context, ANSWER)  # None must not reach it as an empty answer
        call = functools.partial(function, *arguments.args, **arguments.kwargs)
        try:
            return self._read(await call_user_code(call, (), context.timeout_s, self.evaluator))
        except Raised as raised:
            if not isinstance(raised.error, AssertionError):
                return self.error(str(raised).partition("\nTraceback")[0])
            return self.verdict(False, str(raised.error) or f"an assertion in {self.evaluator} failed")

    def _read(self, result: Any) -> Verdict:
        if hasattr(result, "as_verdict"):
            return replace(result.as_verdict(), check=self.label)  # type: ignore[no-any-return]
        if hasattr(result, "item"):  # a NumPy scalar
            result = result.item()
        if not isinstance(result, Mapping):
            result = {"passed" if isinstance(result, bool) else "score": result}
        passed, score = result.get("passed"), result.get("score")
        passed = passed.item() if hasattr(passed, "item") else passed
        reason = str(result.get("reason") or f"{self.evaluator} returned {passed if score is None else score}")
        scored = isinstance(score, numbers.Real) and 0 <= float(score) <= 1
        if not set(result) - {"passed", "score", "reason"}:
            if isinstance(passed, bool) and (scored or score is None):
                return self.verdict(passed, reason, None if score is None else float(score))
            if passed is None and scored:
                return self.scored(float(result["score"]), self.threshold, reason)
        return self.error(
            f"{self.evaluator} must return True, False, a score from 0 to 1, "
            f"or a dict of `passed`, `score` and `reason`; it gave {result!r}"
        )


class FnCheck(Check, frozen=True, kw_only=True, tag="fn"):
    """`fn`, given the trace, returns True or a passing `CheckResult`."""

    fn: Annotated[Function, about("A function, sync or async; in a file, module:function.")]
    success_message: Annotated[str, about("The reason, when it returns True.")] | None = None
    failure_message: Annotated[str, about("The reason, when it returns False.")] | None = None
    details: Annotated[dict[str, Any], about("Kept with the verdict.")] = field(default_factory=dict)

    def validate(self) -> str | None:
        if not callable(self.fn):
            _require_reference("fn", str(self.fn))
            return None
        try:
            inspect.signature(self.fn).bind(None)
        except TypeError as error:
            raise ValueError(f"`fn` must take one argument, the trace: {error}") from None
        except ValueError:  # written in C, with no signature to read
            pass
        return None

    def needs(self) -> tuple[Need, ...]:
        return (Need("function", self.fn),) if isinstance(self.fn, str) else ()

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        function = context.function(self.needs()[0]) if isinstance(self.fn, str) else self.fn
        verdict = await self.verdict_of(function, (context.view(trace),), context)
        passed = verdict.status == "pass"
        if verdict.reason != f"{name_of(function)} returned {passed}":  # it gave a reason of its own
            return verdict
        reason = (self.success_message if passed else self.failure_message) or verdict.reason
        return replace(verdict, reason=reason, details=plain(self.details) if self.details else None)


def is_users(check: Check) -> bool:
    """Whether it is of the user's own class, or calls a function that it holds."""
    return (isinstance(check, FnCheck) and callable(check.fn)) or not type(check).__module__.startswith("assaykit.")


def from_fn(
    fn: Callable[[Any], Any],
    *,
    name: str | None = None,
    description: str | None = None,
    success_message: str | None = None,
    failure_message: str | None = None,
    details: dict[str, Any] | None = None,
    weight: float = 1.0,
) -> FnCheck:
    """A check made from a function of the trace. It also works as a decorator."""
    return FnCheck(
        fn=fn,
        name=name,
        description=description,
        success_message=success_message,
        failure_message=failure_message,
        details=details or {},
        weight=weight,
    )


def _require_reference(key: str, reference: str) -> None:
    if not re.fullmatch(REFERENCE, reference):
        raise ValueError(f"write `{key}` as module:function, such as my_checks:is_polite, not `{reference}`")


def bind(function: Callable[..., Any], trace: Trace, config: dict[str, Any]) -> inspect.BoundArguments:
    """`trace` and `config` go by name, and the first other parameter gets the answer. May raise TypeError."""
    signature = inspect.signature(function)
    arguments = signature.bind_partial()
    named = {"trace": trace, "config": config}
    unnamed = [trace.output]
    for name, parameter in signature.parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if name in named:
            arguments.arguments[name] = named[name]
        elif unnamed:
            arguments.arguments[name] = unnamed.pop()
        elif parameter.default is parameter.empty:
            raise TypeError(f"nothing is passed as `{name}`; an evaluator takes the answer, `config` and `trace`")
    return arguments
