"""AWS Bedrock's Converse protocol."""

from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from assaykit.core.conversation import Message, Request
from assaykit.core.errors import Unsupported
from assaykit.core.model import Model
from assaykit.targets.framing import AwsEventStream
from assaykit.targets.signing import Signer
from assaykit.targets.wire.base import (
    BrokeOff,
    Json,
    Vectors,
    Wire,
    arguments_of,
    given,
    parameters_of,
    require_inline,
    stop_of,
    system_text,
    turns,
    unsealed,
)
from assaykit.targets.wire.draft import Draft, count, usage

_MOST_COHERE_TEXTS = 96


class Bedrock(Wire):
    framing = AwsEventStream

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._signer = None if model.api_key else Signer(str(model.region))

    def headers_for(self, request: Request, url: str, body: bytes) -> dict[str, str] | None:
        return self._signer.headers(url, body) if self._signer else None

    def url(self, stream: bool) -> str:
        return self._action("converse-stream" if stream else "converse")

    def body(self, request: Request) -> Json:
        self.without_seed(request)
        system, schema, choice = system_text(request.messages), self.schema(request), request.tool_choice
        if choice == "none":
            raise Unsupported("Bedrock cannot be told to call no tool; leave the tools out")
        specs = [
            given(
                name=tool.name,
                description=tool.description,
                inputSchema={"json": parameters_of(tool)},
                strict=tool.strict,
            )
            for tool in request.tools
        ]
        choices: dict[str | None, Json | None] = {None: None, "auto": {"auto": {}}, "required": {"any": {}}}
        structure = schema and {"jsonSchema": {"name": "reply", "schema": msgspec.json.encode(schema).decode()}}
        return given(
            system=system and [{"text": system}],
            messages=turns(request.messages, "assistant", "content", _blocks),
            inferenceConfig=given(
                maxTokens=request.max_tokens,
                temperature=request.temperature,
                topP=request.top_p,
                stopSequences=request.stop,
            ),
            toolConfig=given(
                tools=[{"toolSpec": spec} for spec in specs], toolChoice=choices.get(choice, {"tool": {"name": choice}})
            ),
            outputConfig=given(
                textFormat=structure and {"type": "json_schema", "structure": structure},
                effort=request.reasoning_effort,
            ),
        )

    def read(self, document: Json, draft: Draft) -> None:
        for index, block in enumerate(document["output"]["message"]["content"]):
            draft.say(block.get("text"))
            if call := block.get("toolUse"):
                draft.call(None, call["toolUseId"], call["name"], call.get("input"))
            if reasoning := block.get("reasoningContent"):
                _think(index, reasoning.get("reasoningText") or reasoning, draft)
        _finish(document, draft)

    def read_event(self, name: str, event: Json, draft: Draft) -> None:
        index = event.get("contentBlockIndex", 0)
        if name.lower().endswith("exception"):
            raise BrokeOff(f"{name}: {event.get('message')}")
        if call := event.get("start", {}).get("toolUse"):
            draft.call(index, call["toolUseId"], call["name"])
        if delta := event.get("delta"):
            draft.say(delta.get("text"))
            if "toolUse" in delta:
                draft.call(index, arguments=delta["toolUse"]["input"])
            if "reasoningContent" in delta:
                _think(index, delta["reasoningContent"], draft)
        _finish(event, draft)

    def embedding_calls(self, texts: Sequence[str]) -> list[tuple[str, Json]]:
        url = self._action("invoke")
        if "titan-embed" in self.model.name:
            return [(url, {"inputText": text}) for text in texts]
        if "cohere.embed" in self.model.name:
            batches = (texts[start : start + _MOST_COHERE_TEXTS] for start in range(0, len(texts), _MOST_COHERE_TEXTS))
            return [(url, {"texts": batch, "input_type": "search_document", "truncate": "NONE"}) for batch in batches]
        raise Unsupported("on Bedrock, only Titan's and Cohere's embedding models can be called")

    def read_vectors(self, document: Json) -> tuple[Vectors, int | None]:
        vectors = document.get("embeddings") or [document["embedding"]]
        return vectors["float"] if isinstance(vectors, dict) else vectors, count(document, "inputTextTokenCount")

    def _action(self, action: str) -> str:
        return self.at(f"/model/{quote(self.model.name, safe='')}/{action}")


def _think(index: int, piece: Json, draft: Draft) -> None:
    """Reasoning must go back with its signature, beside the results of the tool calls that followed it."""
    draft.think(piece.get("text"))
    draft.scratch = blocks = draft.scratch or {}
    block = blocks.setdefault(index, {})
    for key in piece.keys() & {"text", "signature", "redactedContent"}:
        block[key] = block.get(key, "") + piece[key]
    signed = [each if "redactedContent" in each else {"reasoningText": each} for each in blocks.values()]
    draft.sealed = {"bedrock": [{"reasoningContent": each} for each in signed]}


def _finish(document: Json, draft: Draft) -> None:
    if reason := document.get("stopReason"):
        draft.stop = stop_of(reason)
    if (fresh := count(counts := document.get("usage"), "inputTokens")) is not None:
        cached, written = count(counts, "cacheReadInputTokens") or 0, count(counts, "cacheWriteInputTokens") or 0
        draft.usage = usage(fresh + cached + written, count(counts, "outputTokens"), cached, written)


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"toolResult": {"toolUseId": message.tool_call_id, "content": [{"text": message.content}]}}]
    blocks = unsealed(message, "bedrock") + ([{"text": message.content}] if message.content else [])
    for media_type, data in (require_inline(url, "Bedrock") for url in message.images):
        blocks.append({"image": {"format": media_type.removeprefix("image/"), "source": {"bytes": data}}})
    return blocks + [
        {"toolUse": {"toolUseId": call.id, "name": call.name, "input": arguments_of(call)}}
        for call in message.tool_calls
    ]
