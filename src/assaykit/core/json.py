"""Reads and writes JSON that holds what a model or a provider wrote."""

import re
from typing import Any, Final, TypeVar

import msgspec

from assaykit.core.text import map_text, well_formed

T = TypeVar("T")
NOT_JSON: Final = object()
MAX_DEPTH = 100  # whatever masks, stores or shows a value recurses into it
_ANY = msgspec.json.Decoder()


def decode_json(decoder: msgspec.json.Decoder[T], data: bytes | str) -> T:
    """Like `decoder.decode`, but half a character, which providers do send, becomes U+FFFD."""
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        text = data if isinstance(data, str) else str(data, "utf-8", "replace")
        escapes = r"(?is)\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)|\\."
        return decoder.decode(re.sub(escapes, lambda escape: "\ufffd" if escape[1] else escape[0], text))


def as_json(value: Any) -> str:
    """Half a character becomes U+FFFD here too."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return msgspec.json.encode(map_text(value, well_formed)).decode()


def parse_json(text: str) -> Any:
    """The value that `text` holds, or `NOT_JSON`, as for one that nests too deeply."""
    try:
        value = decode_json(_ANY, text)
    except (msgspec.DecodeError, RecursionError):
        return NOT_JSON
    return NOT_JSON if may_be_too_deep(text) and is_too_deep(value) else value


def not_json(text: str) -> str:
    """What to say of a text that `parse_json` refused."""
    return f"not JSON of at most {MAX_DEPTH} levels" if may_be_too_deep(text) else "not JSON"


def may_be_too_deep(text: str) -> bool:
    return len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH


def is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for holder in level
            for item in (holder.values() if isinstance(holder, dict) else holder)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return False
    return True
