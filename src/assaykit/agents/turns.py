"""The turns of one run: the model answers, calls tools, or is asked to mend its output."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Protocol

import msgspec

from assaykit.agents.chat import Chat
from assaykit.agents.tools import Tool, as_error
from assaykit.core.errors import AssayError
from assaykit.core.text import counted
from assaykit.sdk.calls.outputs import ChatMessage, CompletionResponse, ToolCall
from assaykit.sdk.calls.params import GenerationParams
from assaykit.sdk.calls.shapes import output_shape

DEFAULT_MAX_STEPS = 20


class Completer(Protocol):
    @property
    def params(self) -> GenerationParams: ...

    async def complete(self, messages: Sequence[ChatMessage], params: GenerationParams, /) -> CompletionResponse: ...


class ModelRefusalError(AssayError):
    """The model declined to give the output that was asked for."""


class StepType(StrEnum):
    COMPLETION = "completion"
    TOOL_RESULT = "tool_result"
    CORRECTION = "correction"  # the model is told why its output did not fit


@dataclass(frozen=True)
class WorkflowStep:
    index: int
    step_type: StepType
    message: ChatMessage
    chat: Chat[Any]  # with the messages up to this one


class Turns:
    def __init__(
        self, generator: Completer, tools: Mapping[str, Tool], output_retries: int | None, max_steps: int | None
    ) -> None:
        if max_steps is not None and max_steps < 1:
            raise ValueError("max_steps counts calls to the model, so it is at least 1")
        self._generator = generator
        self._tools = {tool.name: tool for tool in generator.params.tools or () if isinstance(tool, Tool)} | dict(tools)
        self._output_retries = output_retries
        self._max_steps = max_steps or DEFAULT_MAX_STEPS
        self._steps = self._tool_rounds = self._corrections = 0

    async def take(self, chat: Chat[Any]) -> AsyncGenerator[WorkflowStep, None]:
        described = [tool for tool in self._generator.params.tools or () if not isinstance(tool, Tool)]
        params = GenerationParams(tools=[*described, *self._tools.values()], response_format=chat.output_model)
        while True:
            choice = (await self._generator.complete(chat.messages, params)).choices[0]
            chat.finish_reason = choice.finish_reason
            yield self._added(chat, StepType.COMPLETION, choice.message)
            if calls := choice.message.tool_calls:
                self._admit_tool_round(chat)
                for call in calls:  # in turn, as they share the context
                    yield self._added(chat, StepType.TOOL_RESULT, await self._result(call, chat))
                if self._generator.params.tool_choice not in (None, "none"):  # forced each time, it could never answer
                    params = msgspec.structs.replace(params, tool_choice="auto")
            elif correction := self._correction(chat):
                yield self._added(chat, StepType.CORRECTION, correction)
            else:
                return

    def _added(self, chat: Chat[Any], kind: StepType, message: ChatMessage) -> WorkflowStep:
        chat.messages.append(message)
        self._steps += 1
        return WorkflowStep(self._steps - 1, kind, message, replace(chat, messages=list(chat.messages)))

    def _admit_tool_round(self, chat: Chat[Any]) -> None:
        self._tool_rounds += 1
        if chat.finish_reason == "length":
            raise AssayError("the model's tool calls were cut off at the token limit; raise max_tokens")
        if self._tool_rounds >= self._max_steps:
            steps = counted(self._max_steps, "step")
            raise AssayError(f"the model was still calling tools after {steps}; raise max_steps if it needs more")

    async def _result(self, call: ToolCall, chat: Chat[Any]) -> ChatMessage:
        if tool := self._tools.get(call.function.name):
            result = await tool.run(call.function.arguments, chat.context)
        else:
            result = as_error(
                f"there is no tool `{call.function.name}`; the tools are: {', '.join(self._tools) or 'none'}"
            )
        return ChatMessage(role="tool", content=result, tool_call_id=call.id)

    def _correction(self, chat: Chat[Any]) -> ChatMessage | None:
        """What to tell the model if its output does not fit. Raises if there is no use in telling it."""
        if chat.output_model is None or self._output_retries is None:
            return None
        shape, name = output_shape(chat.output_model), chat.output_model.__name__
        if chat.finish_reason == "refusal":
            raise ModelRefusalError(f"the model refused to give a {name}: {chat.last.text}")
        if chat.finish_reason == "length":
            raise AssayError(f"the {name} was cut off at the token limit; raise max_tokens")
        try:
            shape.read(chat.last.content or "")
        except ValueError as fault:
            self._corrections += 1
            if self._corrections > self._output_retries:
                attempts = counted(self._corrections, "attempt")
                raise AssayError(f"the reply is not a valid {name} after {attempts}: {fault}") from fault
            return ChatMessage(role="user", content=f"That reply cannot be used: {fault}\n{shape.instruction}")
        return None
