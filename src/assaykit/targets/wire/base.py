"""What every protocol provides, and the conversions that several share."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from assaykit.core.conversation import Message, Request, Stop, Tool, ToolCall
from assaykit.core.errors import Unsupported
from assaykit.core.json import parse_json
from assaykit.core.model import Model
from assaykit.targets.endings import STOPS
from assaykit.targets.framing import Framing, ServerSentEvents
from assaykit.targets.wire.draft import Draft

Json = dict[str, Any]
Vectors = list[list[float]]
_ABOUT_SCHEMAS = r"(?i)response.?format|json.?schema|structured|output.?(config|format)|text\.?format"


class BrokeOff(Exception):
    """The provider says, inside a successful response, that it failed. The argument is what it said."""


class Wire:
    """A document of the wrong shape may raise any lookup or type error; the caller counts it as unreadable."""

    framing: ClassVar[Callable[[], Framing]] = ServerSentEvents

    def __init__(self, model: Model) -> None:
        self.model = model
        self.notes: list[str] = []  # what had to be left out of requests
        self._takes_schemas = True

    def headers(self) -> dict[str, str]:
        """For every request."""
        return {"authorization": f"Bearer {self.model.api_key}"} if self.model.api_key else {}

    def headers_for(self, request: Request, url: str, body: bytes) -> dict[str, str] | None:
        return None

    def url(self, stream: bool) -> str:
        raise NotImplementedError

    def body(self, request: Request) -> Json:
        raise NotImplementedError

    def read(self, document: Json, draft: Draft) -> None:
        raise NotImplementedError

    def read_event(self, name: str, event: Json, draft: Draft) -> None:
        self.read(event, draft)

    def read_done(self, draft: Draft) -> None:
        """For a `[DONE]` event, which proxies add to protocols that have their own ending."""
        draft.closed = True

    def embedding_calls(self, texts: Sequence[str]) -> list[tuple[str, Json]]:
        """The URL and body of each request that `texts` take."""
        raise Unsupported(f"{self.model.provider} has no embeddings; name another provider's embedding model")

    def read_vectors(self, document: Json) -> tuple[Vectors, int | None]:
        """The vectors in order, and the tokens that they took."""
        raise NotImplementedError

    def successor(self, request: Request, complaint: str = "") -> "Wire | None":
        """Another protocol of the same provider, if this request or the server's complaint calls for it."""
        return None

    def adapt(self, request: Request, sent: Json, complaint: str) -> bool:
        """Whether the rejected request is worth sending again, now that the complaint has been taken in."""
        if not (request.schema and request.schema_is_optional and re.search(_ABOUT_SCHEMAS, complaint)):
            return False
        self._takes_schemas = False
        self.note("refused structured output, so it was asked for JSON in the prompt alone")
        return self.body(request) != sent

    def schema(self, request: Request) -> Json | None:
        return request.schema if self._takes_schemas or not request.schema_is_optional else None

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def without_seed(self, request: Request) -> None:
        if request.seed is not None:
            self.note("has no `seed`, so it was not applied")

    def at(self, path: str, query: str = "") -> str:
        """`path` under the base URL, whose own query stays at the end."""
        base, _, own = self.model.base_url.partition("?")
        query = "&".join(filter(None, [query, own]))
        return base.rstrip("/") + path + (f"?{query}" if query else "")


def stop_of(word: str) -> Stop:
    """For protocols with a fixed list of endings, where any other, such as `malformed_tool_use`, disowns the reply."""
    if word.lower() not in STOPS:
        raise BrokeOff(word)
    return STOPS[word.lower()]


def given(**fields: Any) -> Json:
    """The fields that are set."""
    return {
        name: value
        for name, value in fields.items()
        if value is not None and value != [] and value != {} and value != ()
    }


def system_text(messages: Iterable[Message]) -> str | None:
    return "\n\n".join(message.content for message in messages if message.role == "system") or None


def turns(messages: Iterable[Message], assistant: str, key: str, parts: Callable[[Message], list[Json]]) -> list[Json]:
    """The conversation as turns that alternate, with tool results in the user's."""
    found: list[Json] = []
    for message in messages:
        if message.role != "system":
            role = assistant if message.role == "assistant" else "user"
            if found and found[-1]["role"] == role:
                found[-1][key] += parts(message)
            else:
                found.append({"role": role, key: list(parts(message))})
    return found


def arguments_of(call: ToolCall) -> Json:
    """For protocols that take an object. Arguments that never were one have already been answered with an error."""
    arguments = parse_json(call.arguments)
    return arguments if isinstance(arguments, dict) else {}


def parameters_of(tool: Tool) -> Json:
    return tool.parameters or {"type": "object", "properties": {}}


def tool_name(result: Message, messages: Sequence[Message]) -> str:
    """The name of the tool that `result` answers."""
    position = next(index for index, message in enumerate(messages) if message is result)
    calls = (call for message in reversed(messages[:position]) for call in message.tool_calls)
    return next((call.name for call in calls if call.id == result.tool_call_id), "")


def unsealed(message: Message, protocol: str) -> list[Json]:
    """The signed parts that this protocol's provider gave with the message."""
    return list(message.sealed.get(protocol, ())) if isinstance(message.sealed, dict) else []


def inline_image(url: str) -> tuple[str, str] | None:
    """The media type and base64 text of a `data:` URL."""
    found = re.match(r"data:([\w/.+-]+);base64,", url)
    return (found[1], url[found.end() :]) if found else None


def require_inline(url: str, provider: str) -> tuple[str, str]:
    if not (image := inline_image(url)):
        raise Unsupported(f"{provider} cannot fetch an image from a URL; give it as a file or a data: URL")
    return image


def each_schema(schema: Any, change: Callable[[Json], Json]) -> Any:
    """A copy of a JSON Schema with `change` applied to it and to every schema in it."""
    if isinstance(schema, list):
        return [each_schema(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key in schema.keys() & {"properties", "$defs", "definitions"}:
        copy[key] = {name: each_schema(item, change) for name, item in schema[key].items()}
    for key in schema.keys() & {"items", "prefixItems", "anyOf", "allOf", "oneOf"}:
        copy[key] = each_schema(schema[key], change)
    return change(copy)


def is_strict(schema: Json) -> bool:
    """Whether OpenAI's strict mode takes the schema: every object closed, with every property required."""

    def closed(node: Json) -> Json:
        if node.get("type") != "object":
            return node
        required = node.get("required", [])
        missing = [name for name in node.get("properties", {}) if name not in required]
        return node | {"additionalProperties": False} | ({"required": [*required, *missing]} if missing else {})

    return bool(each_schema(schema, closed) == schema)
