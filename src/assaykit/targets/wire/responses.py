"""OpenAI Responses."""

from assaykit.core.conversation import Message, Request
from assaykit.core.errors import Unsupported
from assaykit.targets.wire.base import BrokeOff, Json, given, is_strict, parameters_of, system_text, unsealed
from assaykit.targets.wire.chat import OpenAiWire
from assaykit.targets.wire.draft import Draft, count, usage

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_THOUGHTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class Responses(OpenAiWire):
    def url(self, stream: bool) -> str:
        return self.route("/responses")

    def body(self, request: Request) -> Json:
        if request.stop:
            raise Unsupported("the Responses protocol has no stop sequences; leave them out")
        self.without_seed(request)
        schema, choice = self.schema(request), request.tool_choice
        tools = [
            # Unlike Chat Completions, this protocol takes a tool to be strict unless told.
            given(type="function", name=tool.name, description=tool.description, strict=bool(tool.strict))
            | {"parameters": parameters_of(tool)}
            for tool in request.tools
        ]
        return given(
            model=self.name,
            instructions=system_text(request.messages),
            input=[item for message in request.messages for item in _items(message)],
            store=False,  # otherwise OpenAI keeps the conversation
            previous_response_id=request.continues,
            temperature=request.temperature,
            top_p=request.top_p,
            max_output_tokens=request.max_tokens,
            reasoning=given(effort=request.reasoning_effort),
            include=["reasoning.encrypted_content"] if tools and request.reasoning_effort else None,
            tools=tools,
            tool_choice=choice
            if choice in (None, "auto", "none", "required")
            else {"type": "function", "name": choice},
            text=schema
            and {"format": {"type": "json_schema", "name": "reply", "schema": schema, "strict": is_strict(schema)}},
            stream=request.stream or None,
        )

    def read(self, document: Json, draft: Draft) -> None:
        for item in document["output"]:
            for part in (item.get("summary") or []) + (item.get("content") or []):
                if item["type"] == "reasoning":
                    draft.think(part.get("text"))
                elif item["type"] == "message":
                    draft.refused |= part["type"] == "refusal"
                    draft.say(part.get("text", part.get("refusal")))
        _finish(document, draft)

    def read_event(self, name: str, event: Json, draft: Draft) -> None:
        kind = event.get("type")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            draft.refused |= kind == "response.refusal.delta"
            draft.say(event["delta"])
        elif kind in _THOUGHTS:
            draft.think(event["delta"])
        elif kind in _ENDINGS:
            _finish(event["response"], draft)


def _finish(response: Json, draft: Draft) -> None:
    status = response.get("status") or "completed"
    if response.get("error") or status not in ("completed", "incomplete"):
        raise BrokeOff(response.get("error") or status)
    output = response.get("output") or []
    for item in output:
        if item["type"] == "function_call":
            draft.call(None, item.get("call_id"), item["name"], item.get("arguments"))
    if signed := [item for item in output if item["type"] == "reasoning" and item.get("encrypted_content")]:
        draft.sealed = {"responses": signed}
    filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
    draft.stop = "done" if status == "completed" else "filtered" if filtered else "length"
    draft.conversation = str(response["id"]) if response.get("id") else None
    counts = response.get("usage")
    draft.usage = usage(
        count(counts, "input_tokens"),
        count(counts, "output_tokens"),
        count(counts, "input_tokens_details", "cached_tokens"),
        count(counts, "input_tokens_details", "cache_write_tokens"),
        count(counts, "output_tokens_details", "reasoning_tokens"),
    )


def _items(message: Message) -> list[Json]:
    if message.role == "system":
        return []
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
    items = unsealed(message, "responses")
    if message.images:
        parts = [{"type": "input_text", "text": message.content}] if message.content else []
        parts += [{"type": "input_image", "image_url": url, "detail": "auto"} for url in message.images]
        items.append({"role": message.role, "content": parts})
    elif message.content or not message.tool_calls:
        items.append({"role": message.role, "content": message.content})
    return items + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
