"""A call's parameters, and the request that they make."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Required, Self, TypedDict

import msgspec
from msgspec import Meta, Struct

from assaykit.core.conversation import Message, Request, Tool
from assaykit.sdk.calls.errors import UnsupportedOperationError, bad_input
from assaykit.sdk.calls.shapes import output_shape

# These would otherwise go into the request's body, credentials included.
_CONNECTION_SETTINGS = ("api_key", "base_url", "api_base", "headers", "extra_headers")


class FunctionDefParam(TypedDict, total=False):
    name: Required[str]
    description: str
    parameters: dict[str, Any]
    strict: bool


class ToolDefParam(TypedDict):
    type: Literal["function"]
    function: FunctionDefParam


class GenerationParams(Struct, frozen=True, kw_only=True):
    """A parameter that is None is not sent."""

    temperature: float | None = None
    max_tokens: Annotated[int, Meta(gt=0)] | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: str | Sequence[str] | None = None
    reasoning_effort: str | None = None
    tools: Sequence[Any] | None = None
    tool_choice: str | dict[str, Any] | None = None
    response_format: Any = None
    timeout: Annotated[float, Meta(gt=0)] | None = None  # seconds, for each attempt
    max_retries: Annotated[int, Meta(ge=0)] | None = None
    extra_body: dict[str, Any] | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Keywords that are not fields go into `extra_body`."""
        try:
            params = msgspec.convert(keywords, cls)
        except msgspec.ValidationError as error:
            raise bad_input(f"a parameter is not valid: {error}") from None
        if unknown := {name: value for name, value in keywords.items() if name not in cls.__struct_fields__}:
            return msgspec.structs.replace(params, extra_body=(params.extra_body or {}) | unknown)
        return params

    def merge(self, overrides: Self | None) -> Self:
        if overrides is None:
            return self
        given = {name: value for name, value in msgspec.structs.asdict(overrides).items() if value is not None}
        if self.extra_body and overrides.extra_body:
            given["extra_body"] = self.extra_body | overrides.extra_body
        return msgspec.structs.replace(self, **given)

    def request(self, messages: Iterable[Message], continues: str | None = None) -> Request:
        schema, extra = None, _checked(self.extra_body) if self.extra_body else None
        match self.response_format:
            case None | {"type": "text"}:
                pass
            case {"type": "json_schema", "json_schema": {"schema": dict(given)}} | {"schema": dict(given)}:
                schema = given
            case dict():
                extra = _checked({"response_format": self.response_format}) | (extra or {})
            case output_type:
                schema = output_shape(output_type).closed_schema
        return Request(
            tuple(messages),
            tools=tuple(map(_tool, self.tools)) if self.tools else (),
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            seed=self.seed,
            schema=schema,
            top_p=self.top_p,
            stop=(self.stop,) if isinstance(self.stop, str) else tuple(self.stop or ()),
            tool_choice=_tool_choice(self.tool_choice),
            reasoning_effort=self.reasoning_effort,
            extra=extra,
            continues=continues,
        )


def _checked(extra: dict[str, Any]) -> dict[str, Any]:
    if setting := next((name for name in _CONNECTION_SETTINGS if name in extra), None):
        raise bad_input(f"`{setting}` is not a parameter of a call; give api_key, base_url or headers to llm.configure")
    if extra.get("n") not in (None, 1):
        raise UnsupportedOperationError(None, "a call gives one choice; make `n` calls, or use a workflow's run_many")
    if "stream" in extra:
        raise bad_input("only llm.acompletion and llm.aresponse take `stream`")
    try:
        return dict(msgspec.to_builtins(extra))
    except TypeError as error:
        raise bad_input(f"the parameters {', '.join(extra)} must be JSON data: {error}") from None


def _tool(given: Any) -> Tool:
    if isinstance(definition := getattr(given, "definition", None), Tool):
        return definition
    if isinstance(given, dict) and given.get("type", "function") == "function":
        given = given.get("function") or {key: value for key, value in given.items() if key != "type"}
    try:
        return msgspec.convert(given, Tool)
    except msgspec.ValidationError as error:
        form = '{"type": "function", "function": {"name": …, "parameters": …}}'
        raise bad_input(f"a tool must be {form}, or a function under @agents.tool: {error}") from None


def _tool_choice(given: str | dict[str, Any] | None) -> str | None:
    if not isinstance(given, dict):
        return given
    match given:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    raise bad_input("`tool_choice` must be auto, none, required or the name of a tool")
