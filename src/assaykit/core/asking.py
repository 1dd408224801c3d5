"""Asks a judge or a simulated user for a JSON object, reads it leniently, and asks again if it cannot be read."""

import contextlib
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from assaykit.core.conversation import Message, Request, Target
from assaykit.core.errors import CallError
from assaykit.core.fences import MARK, fenced_in, sealed
from assaykit.core.json import NOT_JSON, is_too_deep, may_be_too_deep, parse_json
from assaykit.core.values import as_text

T = TypeVar("T")
_ROOMY_TOKENS = 2048
_MOST_OBJECTS = 2000
_OPENING = re.compile(r'\{(?=\s*")')
_TRAILING_COMMA = re.compile(r",(?=\s*[}\]])")
_ESCAPE = re.compile(r"\\+(?:u([\da-fA-F]{4})|[bfnrt]?)")
_REASON = re.compile(r"[\W0]*+".join("reason"))  # with anything between its letters that `_bare` could drop
_LENIENT = json.JSONDecoder(strict=False)


class Unreadable(CallError):
    """`raw` holds the replies that came."""

    def __init__(self, message: str, raw: tuple[str, ...]) -> None:
        super().__init__(message)
        self.raw = raw


async def ask(
    model: Target,
    who: str,
    messages: Sequence[Message],
    schema: dict[str, Any],
    read: Callable[[str, str], T],
    retries: int = 1,
) -> T:
    """`read` takes a reply and the prompt's fenced text, and raises ValueError in words that a model can act on."""
    material = "\n".join(fenced_in(messages))
    request = first = Request(sealed(messages), schema=schema, schema_is_optional=True)
    raw: tuple[str, ...] = ()
    while True:
        try:
            reply = await model(request)
        except CallError as error:
            raise Unreadable(f"{who} failed: {error}", raw) from None
        if reply.stop == "filtered":
            raise Unreadable(f"{who} was blocked by its provider's content filter", raw)
        raw += (reply.text or reply.reasoning or "",)
        try:
            if reply.stop == "length":
                request = replace(request, max_tokens=max(_ROOMY_TOKENS, 2 * reply.usage.output if reply.usage else 0))
                raise ValueError("it was truncated")
            return read(reply.text or "", material)
        except ValueError as fault:
            if len(raw) > retries:
                times = {1: "", 2: ", twice"}.get(len(raw), f", {len(raw)} times")
                raise Unreadable(f"{who}'s reply could not be read{times}: {fault}", raw) from None
            # The count makes each request a new one, which no cache answers with the same reply.
            reminder = f"Your reply number {len(raw)} could not be used: {fault}. Reply with the JSON object alone."
            request = replace(request, messages=followed_by(first.messages, reminder))


def instructed(opening: str, messages: Sequence[Message], ending: str) -> list[Message]:
    """One system message, with any of the user's own in its middle, and then the others."""
    own = [message.content for message in messages if message.role == "system"]
    system = Message("system", "\n\n".join([opening, *own, ending]))
    return [system, *(message for message in messages if message.role != "system")]


def followed_by(messages: Sequence[Message], text: str) -> tuple[Message, ...]:
    """Some providers refuse two user messages in a row."""
    if messages and messages[-1].role == "user":
        return (*messages[:-1], Message("user", f"{messages[-1].content}\n\n{text}"))
    return (*messages, Message("user", text))


@functools.cache
def prompt_beside(module_file: str, name: str) -> str:
    text = Path(module_file).with_name("prompts").joinpath(f"{name}.txt").read_text("utf-8")
    return text.strip().replace("FENCE", MARK)


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def repaired(text: str) -> str:
    """Mend the slips that models make in JSON: invisible characters, stray backslashes, trailing commas."""
    if not text.isascii():
        text = re.sub("[\u200b-\u200d\u2060\ufeff]", "", text)
    if "\\" in text:
        text = re.sub(r'(\\["\\/bfnrt]|\\u[\da-fA-F]{4})|\\', lambda escape: escape[1] or "\\\\", text)
    return _TRAILING_COMMA.sub("", text)


def objects_in(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each outermost JSON object in `text`, with its source and its keys in lower case."""
    end = 0
    for opening in itertools.islice(_OPENING.finditer(text), _MOST_OBJECTS):
        if (start := opening.start()) >= end:
            with contextlib.suppress(ValueError, RecursionError):
                found, end = _LENIENT.raw_decode(text, start)
                if not (may_be_too_deep(source := text[start:end]) and is_too_deep(found)):
                    yield source, lower_keys(found)


def objects_written(reply: str) -> list[dict[str, Any]]:
    """Repairs drop invisible characters, which some scripts need, so sound JSON is left alone."""
    return [found for _, found in objects_in(repaired(reply) if parse_json(reply) is NOT_JSON else reply)]


def lower_keys(found: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in found.items()}


def is_copied(found: Mapping[str, Any], material: str) -> bool:
    """Whether `material` holds each of the object's entries, however they are quoted or escaped there."""
    if "reason" in found and not _may_give_reason(material):  # as nearly always, which spares rewriting all of it
        return False
    held = _bare_material(material)
    return all(_bare(f"{key}:{as_text(value)}") in held for key, value in found.items())


def truth_of(value: Any, key: str) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false"):
        raise ValueError(f'its "{key}" is neither true nor false')
    return word == "true"


def _unescaped(text: str) -> str:
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "", text)
    return text.lower()


def _bare(text: str) -> str:
    return re.sub(r"\.0+(?!\d)|[^\w.]+|\.(?!\d)", "", _unescaped(text))


@functools.lru_cache(maxsize=1)
def _may_give_reason(material: str) -> bool:
    return _REASON.search(_unescaped(material)) is not None


_bare_material = functools.lru_cache(maxsize=1)(_bare)  # each object in a reply is held to the same
