"""The OpenAI Chat Completions and embeddings protocols, at any base URL."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from assaykit.core.conversation import Reply, Request, Stop, ToolCall, Usage
from assaykit.core.errors import CallError, Transient, Unanswered, Unusable
from assaykit.core.model import Model
from assaykit.targets.http import Endpoint, Filtered, Rejected
from assaykit.targets.reasoning import split_reasoning

_STOPS: dict[str | None, Stop] = {
    **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
    **dict.fromkeys(("content_filter", "safety", "recitation", "prohibited_content"), "filtered"),
    "tool_calls": "tool_calls",
}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_BLOCKED = Reply(None, "filtered", cost_usd=0.0)


# Servers differ most in what is typed `Any` here, and an oddity there must not cost a paid answer.
class _Function(Struct, gc=False):
    name: str
    arguments: str | dict[str, Any] | None = None


class _ToolCall(Struct, gc=False):
    function: _Function
    id: str | None = None


class _Message(Struct, gc=False):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(Struct, gc=False):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Completion(Struct, gc=False):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: Any = None
    error: Any = None


class _Vector(Struct, gc=False):
    embedding: tuple[float, ...]
    index: int = 0


class _Vectors(Struct, gc=False):
    data: list[_Vector]
    usage: Any = None


class ChatCompletions:
    def __init__(self, model: Model) -> None:
        self._name = model.name
        self._endpoint = _endpoint(model, "/chat/completions")
        self._decoder = msgspec.json.Decoder(_Completion)
        # Many compatible servers silently ignore the newer name; those that insist on it say so.
        official = model.endpoint.startswith("https://api.openai.com/")
        self._limit_key = "max_completion_tokens" if official else "max_tokens"
        self._has_schemas = True
        self.notes: list[str] = []

    async def __call__(self, request: Request) -> Reply:
        body = self._body(request)
        try:
            return _reply(await self._endpoint.post(body, self._decoder))
        except Filtered:
            return _BLOCKED
        except Rejected as error:
            if "max_tokens" in body and "max_completion_tokens" in str(error):
                self._limit_key = "max_completion_tokens"
            elif "response_format" in body and re.search(r"(?i)response.?format|json.?schema|structured", str(error)):
                self._has_schemas = False
                self.notes = ["refused `response_format`, so it was asked for JSON in the prompt alone"]
            else:
                raise
        return await self(request)

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self._name, "messages": request.messages}
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.max_tokens is not None:
            body[self._limit_key] = request.max_tokens
        if request.seed is not None:
            body["seed"] = request.seed
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.schema and self._has_schemas:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body


class Embeddings:
    def __init__(self, model: Model) -> None:
        self._name = model.name
        self._endpoint = _endpoint(model, "/embeddings")
        self._decoder = msgspec.json.Decoder(_Vectors)
        self.notes: list[str] = []

    async def __call__(self, request: Request) -> Reply:
        body = {"model": self._name, "input": [message.content for message in request.messages]}
        try:
            found = await self._endpoint.post(body, self._decoder)
        except (CallError, Unusable) as error:
            if not isinstance(error, Transient):
                self.notes = ["refused some texts; the reasons of `similarity` checks say what followed"]
            raise
        vectors = tuple(vector.embedding for vector in sorted(found.data, key=lambda vector: vector.index))
        tokens = _count(found.usage, "prompt_tokens")
        return Reply(None, vectors=vectors, usage=Usage(tokens, 0) if tokens else None)


def _endpoint(model: Model, path: str) -> Endpoint:
    return Endpoint(model, path, {"authorization": f"Bearer {model.api_key}"})


def _reply(completion: _Completion) -> Reply:
    choice = completion.choices[0]
    finish = choice.finish_reason and choice.finish_reason.lower()
    if finish in _BROKEN_OFF or completion.error or choice.error:
        raise Unanswered(f"the provider failed in mid-reply: {completion.error or choice.error or finish}")
    message = choice.message or _Message()
    content, stop = message.content, _STOPS.get(finish, "done")
    if isinstance(content, list):
        content = (
            "".join(str(part["text"]) for part in content if part.get("type") == "text" and "text" in part) or None
        )
    if message.refusal and not content:
        content, stop = message.refusal, "refusal"
    if content == "" and finish != "stop":  # only a model that chose to stop has given an empty answer
        content = None
    thought = message.reasoning_content or message.reasoning
    text, reasoning = split_reasoning(content, str(thought) if thought else None)
    calls = tuple(map(_tool_call, message.tool_calls)) if message.tool_calls else ()
    return Reply(text, stop, reasoning, calls, (), _usage(completion.usage))


def _tool_call(call: _ToolCall) -> ToolCall:
    arguments = call.function.arguments or "{}"
    text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    return ToolCall(call.id or "", call.function.name, text)


def _usage(usage: Any) -> Usage | None:
    read, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    if not read or written is None:  # no prompt has zero tokens: a server that says so is not counting
        return None
    reading, writing = usage.get("prompt_tokens_details"), usage.get("completion_tokens_details")
    if not (reading or writing):
        return Usage(read, written)
    details = (
        _count(reading, "cached_tokens"),
        _count(reading, "cache_write_tokens"),
        _count(writing, "reasoning_tokens"),
    )
    return Usage(read, written, *(count or 0 for count in details))


def _count(counts: Any, name: str) -> int | None:
    count = counts.get(name) if isinstance(counts, dict) else None
    return int(count) if isinstance(count, int | float) and 0 <= count < 1e12 else None
