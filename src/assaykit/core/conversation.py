"""What goes to a target, and what comes back."""

from typing import Any, Literal, Protocol

from msgspec import Struct

Stop = Literal["done", "tool_calls", "length", "refusal", "filtered"]


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Frozen data. Defaults are left out of storage, so changing one takes a store migration."""


class Tool(Record, frozen=True, forbid_unknown_fields=True):
    """A function that the model may ask to call."""

    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class ToolCall(Record, frozen=True):
    id: str
    name: str
    arguments: str  # JSON text, as the model wrote it, so it may not parse


class Message(Record, frozen=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    images: tuple[str, ...] = ()  # `data:` or http(s) URLs
    tool_calls: tuple[ToolCall, ...] = ()  # that an assistant made
    tool_call_id: str | None = None  # that a tool answers
    sealed: Any = None  # a reply's `sealed`, going back to its provider


class Delta(Record, frozen=True):
    """A piece of a streamed reply."""

    text: str = ""
    reasoning: str = ""


class File(Record, frozen=True):
    """One that a command finds in its folder."""

    path: str
    content: bytes
    of_variant: bool = False  # so it is under test, and no part of the case


class Request(Record, frozen=True):
    """One call. A field that is None is not sent."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    schema: dict[str, Any] | None = None  # asks for structured output, where the provider has it
    top_p: float | None = None
    stop: tuple[str, ...] = ()
    tool_choice: str | None = None  # auto, none, required, or the name of the tool to call
    reasoning_effort: str | None = None
    extra: dict[str, Any] | None = None  # added to the provider's request body as it is
    continues: str | None = None  # an earlier reply's `conversation`, which the server remembers
    stream: bool = False
    schema_is_optional: bool = (
        False  # the prompt asks for the same shape, so a server that refuses `schema` can do without
    )
    listener: Any = None  # called with each `Delta` of a stream. A request that has one is never stored
    files: tuple[File, ...] | None = None  # with these, even none, a command runs in a clean folder


class Step(Record, frozen=True):
    """Something that an agent did on the way to its reply."""

    kind: Literal["tool", "agent", "text"]  # text: what it said beside its tool calls, as the `output`
    name: str
    input: str
    output: str | None = None
    error: str | None = None
    depth: int = 0  # how many sub-agents down it happened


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
    steps: tuple[Step, ...] = ()
    conversation: str | None = None  # the server's id for this reply or its conversation
    sealed: Any = None  # signed reasoning, which the provider wants back beside the results of its tool calls
    first_token_ms: float | None = None  # of a stream, counting reasoning
    first_answer_ms: float | None = None
    metadata: dict[str, Any] | None = None  # that an application gave beside its answer, such as retrieved `context`
    last_token_ms: float | None = None
    thought_aloud: bool = False  # `reasoning` came in the text, where whoever is shown the reply may read it

    def as_message(self) -> Message:
        """This reply as the next request must hold it."""
        return Message("assistant", self.text or "", tool_calls=self.tool_calls, sealed=self.sealed)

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
