"""Messages as callers write them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

import msgspec

from assaykit.sdk.calls.errors import UnsupportedOperationError, bad_input
from assaykit.sdk.calls.outputs import ChatMessage, Role


class ContentPartParam(TypedDict, total=False):
    type: Required[Literal["text", "input_text", "output_text", "image_url", "input_image"]]
    text: str
    image_url: str | dict[str, str]


class ToolCallFunctionParam(TypedDict):
    name: str
    arguments: dict[str, Any] | str


class ToolCallParam(TypedDict):
    id: str
    type: Literal["function"]
    function: ToolCallFunctionParam


class ChatMessageParam(TypedDict, total=False):
    role: Required[Role]
    content: str | Sequence[ContentPartParam] | None
    images: list[str]
    tool_calls: list[ToolCallParam]
    tool_call_id: str
    refusal: str


AnyMessage = ChatMessageParam | ChatMessage
_KEYS = frozenset(ChatMessage.__struct_fields__)
_EXAMPLE = '{"role": "user", "content": "Hello"}'


def read_messages(given: Iterable[AnyMessage]) -> list[ChatMessage]:
    if isinstance(given, str | dict) or not (messages := list(map(read_message, given or ()))):
        raise bad_input(f"`messages` must be a list of one or more messages, such as [{_EXAMPLE}]")
    return messages


def read_message(given: ChatMessage | Mapping[str, Any]) -> ChatMessage:
    if isinstance(given, ChatMessage):
        return given
    if not isinstance(given, dict):
        raise bad_input(f"a message must be a dict such as {_EXAMPLE}, not {type(given).__name__}")
    if isinstance(given.get("content"), list | tuple):
        given = given | _joined(given["content"], given.get("images") or ())
    try:
        message = msgspec.convert(given, ChatMessage)
    except msgspec.ValidationError as error:
        raise bad_input(f"a message is not valid: {error}. One looks like {_EXAMPLE}") from None
    if message.content is None and not (message.tool_calls or message.refusal or message.images):
        raise bad_input(f"a `{message.role}` message has no `content`. One looks like {_EXAMPLE}")
    if message.role == "tool" and message.tool_call_id is None:
        raise bad_input("a `tool` message needs the `tool_call_id` of the call that it answers")
    if not _KEYS.issuperset(given):
        # A tool's name is known from the call that it answers.
        _warn_of_unsent(given, *_KEYS, *(["name"] if message.role == "tool" else []))
    return message


def _joined(parts: Iterable[Any], images: Iterable[str]) -> dict[str, Any]:
    texts, urls = [], list(images)
    for part in parts:
        match part:
            case {"type": "text" | "input_text" | "output_text", "text": str(text)} | {"refusal": str(text)}:
                texts.append(text)
            case {"type": "image_url" | "input_image", "image_url": str(url)}:
                urls.append(url)
            case {"type": "image_url", "image_url": {"url": str(url)} as image}:
                urls.append(url)
                _warn_of_unsent(image, "url")
            case _:
                raise UnsupportedOperationError(
                    None,
                    'a part of a message must be {"type": "text", "text": …} '
                    'or {"type": "image_url", "image_url": {"url": …}}',
                )
        _warn_of_unsent(part, "type", "text", "refusal", "image_url")
    return {"content": "\n".join(texts), "images": urls or None}


def _warn_of_unsent(given: Mapping[str, Any], *sent: str) -> None:
    for key, value in given.items():
        if key not in sent and value and (key, value) != ("detail", "auto"):
            warnings.warn(f"`{key}` in a message cannot be sent, so it was left out", stacklevel=2)
