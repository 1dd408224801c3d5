"""OpenAI Chat Completions, as spoken by OpenAI, Azure, Mistral and the compatible services."""

import re
from collections.abc import Sequence
from typing import Any

from assaykit.core.conversation import Message, Request, Usage
from assaykit.core.model import Model
from assaykit.targets.endings import STOPS, is_fault
from assaykit.targets.wire.base import BrokeOff, Json, Vectors, Wire, given, is_strict
from assaykit.targets.wire.draft import Draft, count, usage

_MOST_TEXTS = 2048


class OpenAiWire(Wire):
    """What OpenAI's two protocols share: Azure's addresses and keys, and embeddings."""

    def headers(self) -> dict[str, str]:
        model = self.model
        is_azure_key = model.provider == "azure-openai" and "_AD_TOKEN" not in model.key_source
        return {"api-key": model.api_key} if is_azure_key else super().headers()

    def route(self, path: str) -> str:
        model = self.model
        if model.provider != "azure-openai":
            return self.at(path)
        if model.api_version is None or path == "/responses":
            return self.at(f"/openai/v1{path}")
        from urllib.parse import quote

        return self.at(
            f"/openai/deployments/{quote(self.name, safe='')}{path}", f"api-version={quote(model.api_version)}"
        )

    @property
    def name(self) -> str:
        return self.model.deployment or self.model.name

    def embedding_calls(self, texts: Sequence[str]) -> list[tuple[str, Json]]:
        batches = (texts[start : start + _MOST_TEXTS] for start in range(0, len(texts), _MOST_TEXTS))
        return [(self.route("/embeddings"), {"model": self.name, "input": batch}) for batch in batches]

    def read_vectors(self, document: Json) -> tuple[Vectors, int | None]:
        rows = sorted(document["data"], key=lambda row: row.get("index", 0))
        return [row["embedding"] for row in rows], count(document, "usage", "prompt_tokens")


class Chat(OpenAiWire):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._is_official = model.endpoint.startswith("https://api.openai.com/")
        is_mistral = model.provider == "mistral"
        # Many compatible servers silently ignore the newer name; those that insist on it say so.
        self._limit_key = "max_completion_tokens" if self._is_official else "max_tokens"
        self._seed_key = "random_seed" if is_mistral else "seed"
        self._asks_for_usage = not is_mistral  # which sends it unasked, and refuses the question

    def url(self, stream: bool) -> str:
        return self.route("/chat/completions")

    def body(self, request: Request) -> Json:
        messages = [each if _is_plain(each) else _message(each) for each in request.messages]
        body: Json = {"model": self.name, "messages": messages}
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.max_tokens is not None:
            body[self._limit_key] = request.max_tokens
        if request.seed is not None:
            body[self._seed_key] = request.seed
        if request.top_p is not None or request.stop or request.reasoning_effort:
            body |= given(top_p=request.top_p, stop=request.stop, reasoning_effort=request.reasoning_effort)
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if choice := request.tool_choice:
            named = {"type": "function", "function": {"name": choice}}
            body["tool_choice"] = choice if choice in ("auto", "none", "required") else named
        if request.schema and (schema := self.schema(request)):
            described = {"name": "reply", "schema": schema, "strict": is_strict(schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        if request.stream:
            body |= given(stream=True, stream_options={"include_usage": True} if self._asks_for_usage else None)
        return body

    def successor(self, request: Request, complaint: str = "") -> Wire | None:
        reasons_with_tools = request.tools and request.reasoning_effort not in (None, "none") and self._is_official
        if not (request.continues or reasons_with_tools or "/v1/responses" in complaint):
            return None
        from assaykit.targets.wire.responses import Responses

        return Responses(self.model)

    def adapt(self, request: Request, sent: Json, complaint: str) -> bool:
        if "max_tokens" in sent and "max_completion_tokens" in complaint:
            self._limit_key = "max_completion_tokens"
        elif "stream_options" in sent and re.search("stream_options|include_usage", complaint):
            self._asks_for_usage = False
        else:
            return super().adapt(request, sent, complaint)
        return self.body(request) != sent

    def read(self, document: Json, draft: Draft) -> None:
        choice = document["choices"][0]
        self._read_choice(choice, choice.get("message") or {}, draft)
        draft.usage = self._usage(document.get("usage"))

    def read_event(self, name: str, event: Json, draft: Draft) -> None:
        for choice in (event.get("choices") or ())[:1]:
            self._read_choice(choice, choice.get("delta") or {}, draft)
        draft.usage = self._usage(event.get("usage")) or draft.usage

    def read_done(self, draft: Draft) -> None:
        # Some servers give no finish reason. This ends the reply without vouching for an empty one.
        draft.closed, draft.stop = True, draft.stop or "tool_calls"

    def _read_choice(self, choice: Json, message: Json, draft: Draft) -> None:
        if finish := choice.get("finish_reason"):
            # An unknown reason ends the reply, but only a known one can vouch for an empty answer.
            draft.stop = STOPS.get(finish := finish.lower(), "tool_calls")
        if (finish and finish not in STOPS and is_fault(finish)) or choice.get("error"):
            raise BrokeOff(choice.get("error") or finish)
        if reasoning := message.get("reasoning_content") or message.get("reasoning"):
            draft.think(reasoning)
        content = message.get("content")
        if type(content) is list:
            for part in content:
                if part.get("type") == "thinking":
                    draft.think("".join(piece.get("text", "") for piece in part.get("thinking") or ()))
                else:
                    draft.say(part.get("text"))
        else:
            draft.say(content)
        if message.get("refusal") and not content:
            draft.refused = True
            draft.say(message["refusal"])
        for call in message.get("tool_calls") or ():
            # Some services give every call the index 0, so a new id also starts a new call.
            draft.scratch = ids = draft.scratch or {}
            index, function = call.get("index", object()), call.get("function") or {}
            ids[index] = call.get("id") or ids.get(index)
            draft.call((index, ids[index]), call.get("id"), function.get("name"), function.get("arguments"))

    def _usage(self, counts: Any) -> Usage | None:
        read, written = count(counts, "prompt_tokens"), count(counts, "completion_tokens")
        if not read or written is None:
            return None
        if "prompt_tokens_details" not in counts and "completion_tokens_details" not in counts:
            return Usage(read, written)
        reasoning = count(counts, "completion_tokens_details", "reasoning_tokens") or 0
        if reasoning and count(counts, "total_tokens") == read + written + reasoning:  # as xAI counts: apart
            written += reasoning
        details = counts.get("prompt_tokens_details")
        return usage(read, written, count(details, "cached_tokens"), count(details, "cache_write_tokens"), reasoning)


def _is_plain(message: Message) -> bool:
    """Whether the message encodes as it is."""
    return not (message.images or message.tool_calls or message.sealed)


def _message(message: Message) -> Json:
    content: Any = message.content or None
    if message.images:
        content = [{"type": "text", "text": content}] if content else []
        content += [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in message.tool_calls
    ]
    return given(role=message.role, content=content, tool_calls=calls, tool_call_id=message.tool_call_id)
