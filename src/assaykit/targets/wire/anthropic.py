"""Anthropic Messages."""

from assaykit.core.conversation import Message, Request
from assaykit.targets.wire.base import (
    Json,
    Wire,
    arguments_of,
    each_schema,
    given,
    inline_image,
    parameters_of,
    stop_of,
    system_text,
    turns,
    unsealed,
)
from assaykit.targets.wire.draft import Draft, count, usage

DEFAULT_MAX_TOKENS = 8192  # the protocol has no default
_VERSION = "2026-10-21"
_VERSION_WITH_SAMPLING = "2023-06-01"  # the current one refuses temperature and top_p
_UNSUPPORTED_KEYWORDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "maxItems"),
)


class Anthropic(Wire):
    def headers(self) -> dict[str, str]:
        return {}

    def headers_for(self, request: Request, url: str, body: bytes) -> dict[str, str]:
        if request.temperature is None and request.top_p is None and "top_k" not in (request.extra or ()):
            headers = {"anthropic-version": _VERSION, **super().headers()}
        else:
            headers = {"anthropic-version": _VERSION_WITH_SAMPLING, "x-api-key": self.model.api_key}
        return headers | dict(self.model.headers)

    def url(self, stream: bool) -> str:
        return self.at("/messages" if self.model.endpoint.rstrip("/").endswith("/v1") else "/v1/messages")

    def body(self, request: Request) -> Json:
        self.without_seed(request)
        schema, choice = self.schema(request), request.tool_choice
        choices = {None: None, "auto": {"type": "auto"}, "none": {"type": "none"}, "required": {"type": "any"}}
        return given(
            model=self.model.name,
            max_tokens=request.max_tokens or DEFAULT_MAX_TOKENS,
            system=system_text(request.messages),
            messages=[_shortest(turn) for turn in turns(request.messages, "assistant", "content", _blocks)],
            temperature=request.temperature,
            top_p=request.top_p,
            stop_sequences=request.stop,
            tools=[
                given(
                    name=tool.name, description=tool.description, input_schema=parameters_of(tool), strict=tool.strict
                )
                for tool in request.tools
            ],
            tool_choice=choices.get(choice, {"type": "tool", "name": choice}),
            thinking=request.reasoning_effort and {"type": "adaptive"},
            output_config=given(
                format=schema and {"type": "json_schema", "schema": each_schema(schema, _accepted)},
                effort=request.reasoning_effort,
            ),
            stream=request.stream or None,
        )

    def read(self, document: Json, draft: Draft) -> None:
        for block in document["content"]:
            _start(block, draft)
            if block["type"] == "tool_use":
                draft.call(None, block["id"], block["name"], block["input"])
        _finish(document.get("stop_reason"), document.get("usage"), draft)

    def read_event(self, name: str, event: Json, draft: Draft) -> None:
        kind = event.get("type")
        if kind == "message_start":
            draft.scratch = event["message"].get("usage")
        elif kind == "content_block_start":
            _start(block := event["content_block"], draft)
            if block["type"] == "tool_use":
                draft.call(event["index"], block["id"], block["name"])
        elif kind == "content_block_delta":
            delta = event["delta"]
            draft.say(delta.get("text"))
            draft.think(delta.get("thinking"))
            if "partial_json" in delta and draft.has_calls:
                draft.call(event["index"], arguments=delta["partial_json"])
            for key in delta.keys() & {"thinking", "signature"}:
                signed = draft.sealed["anthropic"][-1]
                signed[key] = signed.get(key, "") + delta[key]
        elif kind == "message_delta":
            # The closing counts are cumulative, and leave out or null what has not changed.
            counts = (draft.scratch or {}) | given(**event.get("usage") or {})
            _finish(event["delta"].get("stop_reason"), counts, draft)


def _start(block: Json, draft: Draft) -> None:
    if block["type"] == "text":
        draft.say(block["text"])
    elif block["type"] in ("thinking", "redacted_thinking"):
        draft.think(block.get("thinking"))
        draft.sealed = draft.sealed or {"anthropic": []}
        draft.sealed["anthropic"].append(block)


def _finish(reason: str | None, counts: Json | None, draft: Draft) -> None:
    draft.stop = stop_of(reason) if reason else None
    fresh = count(counts, "input_tokens")
    cached, written = count(counts, "cache_read_input_tokens") or 0, count(counts, "cache_creation_input_tokens") or 0
    thinking = count(counts, "output_tokens_details", "thinking_tokens")
    draft.usage = usage(
        None if fresh is None else fresh + cached + written, count(counts, "output_tokens"), cached, written, thinking
    )


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}]
    blocks = unsealed(message, "anthropic")
    blocks += [{"type": "text", "text": message.content}] if message.content else []
    for url in message.images:
        image = inline_image(url)
        source = {"type": "base64", "media_type": image[0], "data": image[1]} if image else {"type": "url", "url": url}
        blocks.append({"type": "image", "source": source})
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
        for call in message.tool_calls
    ]


def _shortest(turn: Json) -> Json:
    blocks = turn["content"]
    return turn | {"content": blocks[0]["text"]} if len(blocks) == 1 and blocks[0]["type"] == "text" else turn


def _accepted(schema: Json) -> Json:
    """Structured output here takes only closed objects, and no bounds."""
    schema = {key: value for key, value in schema.items() if key not in _UNSUPPORTED_KEYWORDS}
    return schema | {"additionalProperties": False} if schema.get("type") == "object" else schema
