"""Checks on the tools that an agent called."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from msgspec import Meta
from msgspec.structs import replace

from assaykit.checks.fields import Count, Many, Scope, about
from assaykit.checks.grading import doubted
from assaykit.core.check import Check, Context
from assaykit.core.errors import CallError
from assaykit.core.results import Verdict
from assaykit.core.text import counted, did_you_mean, map_text, near_miss
from assaykit.core.trace import Trace
from assaykit.core.variables import Variables

if TYPE_CHECKING:
    from assaykit.checks.analysis.calls import Call

_SHOWN_CALLS = 10


class ToolCheck(Check, frozen=True, kw_only=True):
    scope: Scope = "turn"

    def calls(self, trace: Trace, context: Context, named: Sequence[str] = ()) -> "list[Call]":
        """Raises `CallError` where no call could have been seen, so that silence is not taken for restraint."""
        from assaykit.checks.analysis.calls import calls_in

        by_turn = [calls_in(turn, named) for turn in trace.turns]
        if not context.sees_tool_calls and all(calls is None for calls in by_turn):
            raise CallError(
                "the target reports no tool calls, so none can be checked; give a model `tools`, or have your function "
                'return Interaction(inputs, outputs, metadata={"tool_calls": [...]}), with an empty list for none'
            )
        return [call for calls in (by_turn[-1:] if self.scope == "turn" else by_turn) for call in calls or ()]

    def counting(self, count: int, passed: bool, reason: str, calls: "Sequence[Call]") -> Verdict:
        if not passed and calls:
            more = ", …" if calls[_SHOWN_CALLS:] else ""
            reason += f"; the calls were {', '.join(map(str, calls[:_SHOWN_CALLS]))}{more}"
        return replace(self.verdict(passed, reason), metrics={"calls": count})


class OneTool(ToolCheck, frozen=True, kw_only=True):
    tool: Annotated[str, Meta(min_length=1, description="The tool's name.")]
    arguments: Annotated[dict[str, Any], about("Only calls with these arguments count.")] | None = None
    exact: Annotated[bool, about("Whether a call must also have no other arguments.")] = False
    known_tools: Annotated[Many[str], about("All the tools of your own agent, to catch a misspelt `tool`.")] = ()

    def fill(self, variables: Variables) -> Self:
        return replace(self, tool=variables.fill(self.tool), arguments=map_text(self.arguments, variables.fill))

    def validate(self) -> str | None:
        if self.exact and self.arguments is None:
            raise ValueError("`exact` needs `arguments`")
        if self.known_tools and self.tool not in self.known_tools:
            raise ValueError(f"`{self.tool}` is not among `knownTools`; {did_you_mean(self.tool, self.known_tools)}")
        return None

    def between(self, least: int, most: int | None, trace: Trace, context: Context) -> Verdict:
        calls = self.calls(trace, context, [self.tool])
        matches = [self._matches(call) for call in calls if call.name == self.tool]
        doubt = None if matches else self._misspelling(calls, context)
        count = matches.count(True)
        passed = least <= count and (most is None or count <= most)
        could_be = count + matches.count(None)
        if (count < least <= could_be) or (most is not None and count <= most < could_be):
            doubt = f"cannot tell whether the arguments match in: {', '.join(map(str, calls))}"
        if passed and doubt:
            return self.error(doubt)
        wanted = f"at least {least}" if most is None else str(most) if least == most else f"{least} to {most}"
        which = "" if self.arguments is None else " with those arguments"
        reason = f"{counted(count, 'call')} to {self.tool}{which}" + ("" if passed else f", expected {wanted}")
        return doubted(self.counting(count, passed, reason, calls), doubt)

    def _matches(self, call: "Call") -> bool | None:
        from assaykit.checks.analysis.relations import Equality

        if self.arguments is None:
            return True
        if not isinstance(call.arguments, dict):
            return None
        equality = Equality("NFC")
        return (equality.of if self.exact else equality.of_subset)(call.arguments, self.arguments)

    def _misspelling(self, calls: "Sequence[Call]", context: Context) -> str | None:
        """Why `tool` may be misspelt. Raises `CallError` if it surely is."""
        if known := self.known_tools or context.offered_tools:
            if self.tool not in known:
                raise CallError(f"the target has no tool `{self.tool}`; {did_you_mean(self.tool, known)}")
        elif guess := near_miss(self.tool, {call.name for call in calls}):
            return f"`{guess}` was called; if `{self.tool}` is another tool, list both in `knownTools`"
        return None


class ToolCalled(OneTool, frozen=True, kw_only=True, tag="tool_called"):
    """`tool` was called: at least once, unless a count is given."""

    times: Annotated[Count, about("Exactly this many calls.")] | None = None
    min: Annotated[Count, about("At least this many; 1 if it is not given.")] | None = None
    max: Annotated[Count, about("At most this many.")] | None = None

    @property
    def forbids(self) -> bool:
        return not self._bounds()[0]

    def validate(self) -> str | None:
        least, most = self._bounds()
        if self.times is not None and (self.min, self.max) != (None, None):
            raise ValueError("give `times`, or `min` and `max`, but not both")
        if most is None and not least:
            raise ValueError("`min: 0` with no `max` holds for every agent; raise `min`, or give a `max`")
        if most is not None and most < least:
            raise ValueError(f"`max` is below `min`, which is {least}; raise it, or lower `min`")
        return super().validate()

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        return self.between(*self._bounds(), trace, context)

    def _bounds(self) -> tuple[int, int | None]:
        if self.times is not None:
            return self.times, self.times
        return 1 if self.min is None else self.min, self.max


class ToolNotCalled(OneTool, frozen=True, kw_only=True, tag="tool_not_called"):
    """`tool` was never called, or never with `arguments`."""

    scope: Scope = "conversation"

    forbids: ClassVar[bool] = True

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        return self.between(0, 0, trace, context)


class ToolOrder(ToolCheck, frozen=True, kw_only=True, tag="tool_order"):
    """`tools` were called in this order. Other calls may come before, between and after."""

    tools: Annotated[Many[str], Meta(min_length=1, description="The tools' names.")]
    exact: Annotated[bool, about("Whether these must be the only calls.")] = False

    def fill(self, variables: Variables) -> Self:
        return replace(self, tools=tuple(map(variables.fill, self.tools)))

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        calls = self.calls(trace, context, self.tools)
        names = [call.name for call in calls]
        remaining = iter(names)
        passed = names == list(self.tools) if self.exact else all(tool in remaining for tool in self.tools)
        reason = f"{'called' if passed else 'expected'} {'only ' if self.exact else ''}{' → '.join(self.tools)}"
        return self.counting(len(calls), passed, reason if calls else f"{reason}; nothing was called", calls)


class MaxSteps(ToolCheck, frozen=True, kw_only=True, tag="max_steps"):
    """The agent made no more than `max` tool calls."""

    max: Annotated[Count, about("The most calls that pass. Those made side by side count one each.")]

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        calls = self.calls(trace, context)
        reason = f"{counted(len(calls), 'tool call')}, of at most {self.max}"
        return self.counting(len(calls), len(calls) <= self.max, reason, calls)
