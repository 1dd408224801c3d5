"""Reading JSON that a model or a provider wrote."""

import re
from typing import Any, Final, TypeVar

import msgspec

T = TypeVar("T")
NOT_JSON: Final = object()
_ANY = msgspec.json.Decoder()


def decode_json(decoder: msgspec.json.Decoder[T], data: bytes | str) -> T:
    """Like `decoder.decode`, but half a character, which providers do send, becomes U+FFFD."""
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        text = data if isinstance(data, str) else str(data, "utf-8", "replace")
        escapes = r"(?is)\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)|\\."
        return decoder.decode(re.sub(escapes, lambda escape: "\ufffd" if escape[1] else escape[0], text))


def parse_json(text: str) -> Any:
    """The value that `text` holds, or `NOT_JSON`."""
    try:
        return decode_json(_ANY, text)
    except (msgspec.DecodeError, RecursionError):
        return NOT_JSON
