"""What goes to a target, what comes back, and the record of both."""

from typing import Any, Literal, Protocol

from msgspec import Struct

Stop = Literal["done", "tool_calls", "length", "refusal", "filtered"]


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Frozen data. Defaults are left out of storage, so changing one takes a store migration."""


class Message(Record, frozen=True, forbid_unknown_fields=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Tool(Record, frozen=True, forbid_unknown_fields=True):
    """A function that the model may ask to call."""

    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class ToolCall(Record, frozen=True):
    id: str
    name: str
    arguments: str  # JSON text, as the model wrote it


class Request(Record, frozen=True):
    """One call. A field that is None is not sent."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    schema: dict[str, Any] | None = None  # asks for structured output, where the provider has it


class Usage(Record, frozen=True):
    """Token counts. `input` includes `cached` and `cache_write`; `output` includes `reasoning`."""

    input: int
    output: int
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0


class Reply(Record, frozen=True):
    text: str | None  # None when the model gave no answer at all, which differs from an empty one
    stop: Stop = "done"
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    vectors: tuple[tuple[float, ...], ...] = ()  # from an embedding model: one for each message
    usage: Usage | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None
    cached: bool = False

    @property
    def why_unanswered(self) -> str | None:
        """Why there is nothing to grade, if that is so."""
        if self.stop == "filtered":
            return "blocked by the provider's content filter"
        if self.text and not self.text.isspace():
            return None
        if self.stop == "length":
            return "truncated before answering: the token limit was reached; start a new run with a higher maxTokens"
        if self.tool_calls or self.vectors:
            return None
        if self.reasoning:
            return "the reply holds reasoning but no answer"
        return "the reply holds no content" if self.text is None else None


class Target(Protocol):
    """Anything that answers a conversation. It raises `CallError` or `Halt` when it cannot."""

    async def __call__(self, request: Request, /) -> Reply: ...


class Turn(Record, frozen=True):
    """The messages added to a conversation, and the reply to them."""

    messages: tuple[Message, ...]
    reply: Reply | None = None


class Trace(Record, frozen=True):
    """The record of one conversation."""

    turns: tuple[Turn, ...]

    @property
    def messages(self) -> tuple[Message, ...]:
        """What was sent in the last turn."""
        return self.turns[-1].messages

    @property
    def reply(self) -> Reply | None:
        return self.turns[-1].reply

    @property
    def output(self) -> str:
        """The answer that checks grade. Reasoning is no part of it."""
        reply = self.turns[-1].reply
        return (reply.text or "") if reply else ""

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(call for turn in self.turns if turn.reply for call in turn.reply.tool_calls)
