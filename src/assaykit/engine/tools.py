"""Answers a model's tool calls with canned results, until it gives an answer of its own."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec.structs import astuple, replace

from assaykit.core.conversation import Message, Reply, Step, Tool, ToolCall, Usage
from assaykit.core.dialogue import Crash
from assaykit.core.errors import CallError
from assaykit.core.json import parse_json
from assaykit.core.script import Script
from assaykit.core.values import as_text
from assaykit.engine.shelves import read


class ToolLoop:
    """One turn. `said` is the conversation, to which it adds each result."""

    def __init__(self, script: Script, tools: Sequence[Tool], said: list[Message]) -> None:
        self._script = script
        self._said = said
        self._offered = {tool.name for tool in tools}
        self._shelves = {shelf.name: shelf.files for shelf in script.shelves}
        self._unanswerable = self._offered - {result.name for result in script.tool_results} - set(self._shelves)
        self._replies: list[Reply] = []
        self._steps: list[Step] = []

    async def run(self, ask: Callable[[], Awaitable[Reply]]) -> Reply:
        """The last reply, with the steps that led to it and the tokens, time and cost of them all."""
        for _ in range(self._script.max_steps):
            try:
                reply = await ask()
            except CallError as error:
                raise self._crash(str(error)) from None
            self._replies.append(reply)
            self._steps += reply.steps
            calls = reply.tool_calls
            if not calls or reply.why_unanswered or any(call.name in self._unanswerable for call in calls):
                return self._whole(reply)
            if reply.text and not reply.text.isspace():
                self._steps.append(Step("text", "", "", reply.text))
            for call in calls:
                step = self._performed(call)
                self._steps.append(step)
                result = f"Error: {step.error}" if step.output is None else step.output
                self._said.append(Message("tool", result, tool_call_id=call.id))
        raise self._crash(
            f"no answer after {self._script.max_steps} rounds of tool calls; raise `maxSteps` if it needs more"
        )

    def _performed(self, call: ToolCall) -> Step:
        step = Step("tool", call.name, call.arguments)
        if call.name not in self._offered:
            return replace(step, error="there is no such tool")
        if not isinstance(arguments := parse_json(call.arguments or "{}"), dict):
            return replace(step, error="the arguments are not a JSON object")
        if files := self._shelves.get(call.name):
            try:
                return replace(step, output=read(files, arguments))
            except LookupError as error:
                return replace(step, error=str(error))
        for result in self._script.tool_results:
            if result.name == call.name and all(
                _same(arguments.get(key), value) for key, value in (result.when or {}).items()
            ):
                return replace(step, error=result.text) if result.is_error else replace(step, output=result.text)
        return replace(step, error="there is no result for these arguments")

    def _crash(self, message: str) -> Crash:
        return Crash(message, self._whole(Reply(None)) if self._replies else Reply(None))

    def _whole(self, last: Reply) -> Reply:
        replies = self._replies
        usages = [astuple(reply.usage) for reply in replies if reply.usage]
        # The answer's first token comes only after every round of tool calls.
        waits = [reply.latency_ms for reply in replies[:-1]]
        return replace(
            last,
            first_token_ms=_total([*waits, last.first_token_ms]),
            first_answer_ms=_total([*waits, last.first_answer_ms]),
            last_token_ms=None if waits else last.last_token_ms,  # the tokens below are of every round
            steps=tuple(self._steps),
            usage=Usage(*map(sum, zip(*usages, strict=True))) if len(usages) == len(replies) else None,
            latency_ms=_total([reply.latency_ms for reply in replies]),
            cost_usd=_total([reply.cost_usd for reply in replies]),
            cached=any(reply.cached for reply in replies),
        )


def _same(given: Any, wanted: Any) -> bool:
    """A model may write "paris" for Paris, or "7" for 7, and a real tool would take either."""
    return bool(given == wanted) or as_text(given).casefold() == as_text(wanted).casefold()


def _total(figures: list[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if len(known) == len(figures) else None
