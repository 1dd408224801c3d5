"""Messages and replies under the attribute names that callers of chat APIs expect."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from assaykit.core import conversation
from assaykit.core.conversation import Message, Reply
from assaykit.core.json import parse_json
from assaykit.core.text import well_formed

Role = Literal["system", "developer", "user", "assistant", "tool"]
_FINISH_REASONS = {"done": "stop", "filtered": "content_filter"}


class Output(Struct, kw_only=True):
    def model_dump(self, *, exclude_none: bool = True) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, Output):
                return value.model_dump(exclude_none=exclude_none)
            return list(map(plain, value)) if isinstance(value, list) else msgspec.to_builtins(value)

        fields = msgspec.structs.asdict(self)
        return {name: plain(value) for name, value in fields.items() if value is not None or not exclude_none}

    def model_dump_json(self, *, exclude_none: bool = True) -> str:
        return msgspec.json.encode(self.model_dump(exclude_none=exclude_none)).decode()


class ToolCallFunction(Output, kw_only=True):
    name: str
    arguments: dict[str, Any] | str  # text only when the model wrote something other than a JSON object

    @property
    def arguments_json(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else msgspec.json.encode(self.arguments).decode()


class ToolCall(Output, kw_only=True):
    id: str
    type: Literal["function"] = "function"
    function: ToolCallFunction


class ChatMessage(Output, kw_only=True):
    role: Role
    content: str | None = None
    images: list[str] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    sealed: Any = None  # signed reasoning, which the provider wants back

    @property
    def text(self) -> str | None:
        return self.refusal if self.content is None else self.content

    @property
    def transcript(self) -> str:
        calls = [f"{call.function.name}({call.function.arguments_json})" for call in self.tool_calls or ()]
        return f"[{self.role}]: " + "\n".join(filter(None, [self.text, *calls]))

    def as_message(self) -> Message:
        calls = tuple(
            conversation.ToolCall(call.id, call.function.name, call.function.arguments_json)
            for call in self.tool_calls or ()
        )
        role = "system" if self.role == "developer" else self.role
        text = well_formed(self.text or "")
        return Message(role, text, tuple(self.images or ()), calls, self.tool_call_id, self.sealed)


class AssistantMessage(ChatMessage, kw_only=True):
    role: Role = "assistant"


class Usage(Output, kw_only=True):
    """`input_tokens` includes the cached ones, and `output_tokens` those of reasoning."""

    input_tokens: int
    output_tokens: int
    total_tokens: int
    cached_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens

    @property
    def completion_tokens(self) -> int:
        return self.output_tokens


class Choice(Output, kw_only=True):
    message: AssistantMessage
    finish_reason: str | None = None
    index: int = 0


class CompletionResponse(Output, kw_only=True):
    choices: list[Choice]
    model: str | None = None
    usage: Usage | None = None
    cost_usd: float | None = None


class EmbeddingData(Output, kw_only=True):
    embedding: list[float]
    index: int = 0


class EmbeddingResponse(Output, kw_only=True):
    data: list[EmbeddingData]
    model: str | None = None
    usage: Usage | None = None
    cost_usd: float | None = None


def completion_of(reply: Reply, model: str) -> CompletionResponse:
    choice = Choice(message=message_of(reply), finish_reason=finish_reason_of(reply))
    return CompletionResponse(choices=[choice], model=model, usage=usage_of(reply), cost_usd=reply.cost_usd)


def message_of(reply: Reply) -> AssistantMessage:
    refused = reply.stop == "refusal"
    return AssistantMessage(
        content=None if refused else reply.text,
        refusal=reply.text if refused else None,
        tool_calls=list(map(_tool_call, reply.tool_calls)) or None,
        reasoning=reply.reasoning,
        sealed=reply.sealed,
    )


def finish_reason_of(reply: Reply) -> str:
    if reply.tool_calls and reply.stop == "done":
        return "tool_calls"
    return _FINISH_REASONS.get(reply.stop, reply.stop)


def usage_of(reply: Reply) -> Usage | None:
    if not (usage := reply.usage):
        return None
    return Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        total_tokens=usage.input + usage.output,
        cached_tokens=usage.cached,
        reasoning_tokens=usage.reasoning,
    )


def _tool_call(call: conversation.ToolCall) -> ToolCall:
    parsed = parse_json(call.arguments)
    function = ToolCallFunction(name=call.name, arguments=parsed if isinstance(parsed, dict) else call.arguments)
    return ToolCall(id=call.id, function=function)
