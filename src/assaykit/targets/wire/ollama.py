"""Ollama's own protocol, which unlike its OpenAI one can be told not to cut a long prompt."""

from collections.abc import Sequence

from assaykit.core.conversation import Message, Request
from assaykit.core.errors import Unsupported
from assaykit.targets.framing import Lines
from assaykit.targets.wire.base import (
    BrokeOff,
    Json,
    Vectors,
    Wire,
    arguments_of,
    given,
    require_inline,
    stop_of,
    tool_name,
)
from assaykit.targets.wire.draft import Draft, count, usage


class Ollama(Wire):
    framing = Lines

    def url(self, stream: bool) -> str:
        return self.at("/api/chat")

    def body(self, request: Request) -> Json:
        if request.tool_choice not in (None, "auto", "none"):
            raise Unsupported("Ollama cannot be made to call a tool; leave the tool choice out")
        tools = () if request.tool_choice == "none" else request.tools
        return given(
            model=self.model.name,
            messages=[_message(message, request.messages) for message in request.messages],
            tools=[{"type": "function", "function": tool} for tool in tools],
            format=self.schema(request),
            think=False if request.reasoning_effort == "none" else request.reasoning_effort,
            options=given(
                temperature=request.temperature,
                top_p=request.top_p,
                num_predict=request.max_tokens,
                seed=request.seed,
                stop=request.stop,
                num_ctx=self.model.context_tokens,
            ),
            stream=request.stream,
            truncate=False,  # by default, the start of a prompt that does not fit is silently dropped
            shift=False,
        )

    def read(self, document: Json, draft: Draft) -> None:
        self.read_event("", document, draft)
        if not draft.stop:
            raise BrokeOff("the reply is not done")

    def read_event(self, name: str, event: Json, draft: Draft) -> None:
        message = event.get("message") or {}
        draft.think(message.get("thinking"))
        draft.say(message.get("content"))
        for call in message.get("tool_calls") or ():
            draft.call(None, call.get("id"), call["function"]["name"], call["function"].get("arguments"))
        if event.get("done"):
            draft.stop = stop_of(event.get("done_reason") or "stop")
            draft.usage = usage(count(event, "prompt_eval_count"), count(event, "eval_count"))

    def embedding_calls(self, texts: Sequence[str]) -> list[tuple[str, Json]]:
        return [(self.at("/api/embed"), {"model": self.model.name, "input": texts, "truncate": False})]

    def read_vectors(self, document: Json) -> tuple[Vectors, int | None]:
        return document["embeddings"], count(document, "prompt_eval_count")


def _message(message: Message, messages: Sequence[Message]) -> Json:
    return given(
        role=message.role,
        content=message.content,
        images=[require_inline(url, "Ollama")[1] for url in message.images],
        tool_calls=[{"function": {"name": call.name, "arguments": arguments_of(call)}} for call in message.tool_calls],
        tool_name=tool_name(message, messages) if message.role == "tool" else None,
    )
