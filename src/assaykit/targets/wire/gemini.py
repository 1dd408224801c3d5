"""Google's Gemini API: generateContent."""

import functools
import mimetypes
import re
from collections.abc import Sequence
from urllib.parse import quote

from assaykit.core.conversation import Message, Request
from assaykit.targets.wire.base import (
    Json,
    Vectors,
    Wire,
    arguments_of,
    given,
    inline_image,
    stop_of,
    system_text,
    tool_name,
    turns,
    unsealed,
)
from assaykit.targets.wire.draft import INVENTED_ID, Draft, count, usage

_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_MOST_TEXTS = 100


class Gemini(Wire):
    def headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.model.api_key}

    def url(self, stream: bool) -> str:
        return self._method("streamGenerateContent", "alt=sse") if stream else self._method("generateContent")

    def body(self, request: Request) -> Json:
        system, schema, choice = system_text(request.messages), self.schema(request), request.tool_choice
        functions = [
            given(name=tool.name, description=tool.description, parametersJsonSchema=tool.parameters)
            for tool in request.tools
        ]
        calling = choice and given(
            mode=_MODES.get(choice, "ANY"), allowedFunctionNames=[] if choice in _MODES else [choice]
        )
        return given(
            contents=turns(request.messages, "model", "parts", functools.partial(_parts, request.messages)),
            systemInstruction=system and {"role": "user", "parts": [{"text": system}]},
            tools=functions and [{"functionDeclarations": functions}],
            toolConfig=given(functionCallingConfig=calling),
            generationConfig=given(
                temperature=request.temperature,
                topP=request.top_p,
                maxOutputTokens=request.max_tokens,
                stopSequences=request.stop,
                seed=request.seed,
                responseMimeType=schema and "application/json",
                responseJsonSchema=schema,
                thinkingConfig=request.reasoning_effort and {"thinkingLevel": request.reasoning_effort.upper()},
            ),
        )

    def read(self, document: Json, draft: Draft) -> None:
        if "candidates" not in document and "promptFeedback" not in document:
            raise KeyError("candidates")
        self.read_event("", document, draft)

    def read_event(self, name: str, event: Json, draft: Draft) -> None:
        if (event.get("promptFeedback") or {}).get("blockReason"):
            draft.stop = "filtered"
        for candidate in (event.get("candidates") or ())[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                if call := part.get("functionCall"):
                    draft.call(None, call.get("id"), call["name"], call.get("args"))
                    draft.sealed = draft.sealed or {"gemini": []}
                    draft.sealed["gemini"].append(given(thoughtSignature=part.get("thoughtSignature")))
                else:
                    (draft.think if part.get("thought") else draft.say)(part.get("text"))
            if reason := candidate.get("finishReason"):
                draft.stop = stop_of(reason)
        if counts := event.get("usageMetadata"):
            thoughts = count(counts, "thoughtsTokenCount") or 0
            written = (count(counts, "candidatesTokenCount") or 0) + thoughts
            draft.usage = usage(
                count(counts, "promptTokenCount"), written, count(counts, "cachedContentTokenCount"), 0, thoughts
            )

    def embedding_calls(self, texts: Sequence[str]) -> list[tuple[str, Json]]:
        requests = [{"model": self._resource, "content": {"role": "user", "parts": [{"text": text}]}} for text in texts]
        batches = (requests[start : start + _MOST_TEXTS] for start in range(0, len(texts), _MOST_TEXTS))
        return [(self._method("batchEmbedContents"), {"requests": batch}) for batch in batches]

    def read_vectors(self, document: Json) -> tuple[Vectors, int | None]:
        return [row["values"] for row in document["embeddings"]], count(document, "usageMetadata", "promptTokenCount")

    @property
    def _resource(self) -> str:
        return self.model.name if "/" in self.model.name else f"models/{self.model.name}"

    def _method(self, method: str, query: str = "") -> str:
        version = self.model.api_version or ("v1beta" if re.search("-latest$|-preview", self.model.name) else "v1")
        has_version = re.search(r"/v\d\w*/?$", self.model.endpoint)
        return self.at(f"{'' if has_version else '/' + version}/{quote(self._resource)}:{method}", query)


def _parts(messages: Sequence[Message], message: Message) -> list[Json]:
    if message.role == "tool":
        result = given(id=_own_id(message.tool_call_id), name=tool_name(message, messages))
        return [{"functionResponse": result | {"response": {"output": message.content}}}]
    parts: list[Json] = [{"text": message.content}] if message.content else []
    for url in message.images:
        if image := inline_image(url):
            parts.append({"inlineData": {"mimeType": image[0], "data": image[1]}})
        else:
            parts.append({"fileData": given(fileUri=url, mimeType=mimetypes.guess_type(url)[0])})
    signatures = unsealed(message, "gemini")
    for index, call in enumerate(message.tool_calls):
        function = given(id=_own_id(call.id), name=call.name) | {"args": arguments_of(call)}
        parts.append({"functionCall": function} | (signatures[index] if index < len(signatures) else {}))
    return parts


def _own_id(call_id: str | None) -> str | None:
    return None if re.fullmatch(rf"{INVENTED_ID}\d{{1,3}}", call_id or "") else call_id
