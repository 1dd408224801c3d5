"""A reply being put together, from one document or from a stream of events."""

import time
from collections.abc import Callable
from typing import Any

import msgspec

from assaykit.core.conversation import Delta, Reply, Stop, ToolCall, Usage
from assaykit.targets.reasoning import InlineReasoning, split_reasoning

INVENTED_ID = "call_"  # starts the id of a tool call whose provider gave it none


class Draft:
    # Defaults stand on the class, so that a plain reply sets only what it has.
    stop: Stop | None = None  # None until the provider says that the reply has ended
    closed = False  # the stream has said that no event follows
    refused = False
    conversation: str | None = None
    sealed: Any = None
    usage: Usage | None = None
    scratch: Any = None  # what a protocol carries from one event to the next
    _text: str | None = None
    _thoughts: list[str] | None = None
    _calls: dict[Any, list[str]] | None = None  # each one's id, its name, and the pieces of its arguments

    def say(self, text: Any) -> None:
        if text is not None:
            self._text = (self._text or "") + text

    def think(self, text: Any) -> None:
        if text:
            self._thoughts = self._thoughts or []
            self._thoughts.append(str(text))

    def call(self, key: Any = None, call_id: Any = None, name: Any = None, arguments: Any = None) -> None:
        """Start a tool call, or with a known `key` add a fragment to it."""
        self._calls = self._calls or {}
        parts = self._calls.setdefault(object() if key is None else key, ["", ""])
        parts[0], parts[1] = parts[0] or str(call_id or ""), parts[1] or str(name or "")
        if arguments is not None:
            parts.append(arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode())

    @property
    def has_calls(self) -> bool:
        return bool(self._calls)

    def reply(self) -> Reply:
        stop, calls = self.stop or "done", self._tool_calls() if self._calls else ()
        text = self._text if self._text or (self.stop == "done" and not calls) else None  # empty only by choice
        answer, reasoning = split_reasoning(text, "".join(self._thoughts) if self._thoughts else "")
        if stop in ("done", "tool_calls"):
            stop = "refusal" if self.refused else "tool_calls" if calls else "done"
        sealed = self.sealed if calls else None
        reply = Reply(answer, stop, reasoning, calls, (), self.usage, conversation=self.conversation, sealed=sealed)
        return msgspec.structs.replace(reply, thought_aloud=True) if reasoning and answer is not text else reply

    def _tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(call_id or f"{INVENTED_ID}{index}", name, "".join(arguments) or "{}")
            for index, (call_id, name, *arguments) in enumerate((self._calls or {}).values())
        )


class StreamedDraft(Draft):
    """Also times the first token and tells a listener of each piece."""

    def __init__(self, listener: Callable[[Delta], None] | None) -> None:
        self._listener = listener
        self._began = time.monotonic()
        self._pieces: list[str] = []
        self._inline = InlineReasoning()
        self._first_token_ms: float | None = None
        self._first_answer_ms: float | None = None
        self._last_token_at: float | None = None

    def say(self, text: Any) -> None:
        if not isinstance(text, str | None):
            raise TypeError(text)
        if text is None:
            return
        self._pieces.append(text)
        if text and self._first_token_ms is None:  # even one that is held back as the start of a tag
            self._mark(is_answer=False)
        self._heard(self._inline.feed(text))

    def think(self, text: Any) -> None:
        super().think(text)
        self._heard(Delta(reasoning=str(text or "")))

    def call(self, key: Any = None, call_id: Any = None, name: Any = None, arguments: Any = None) -> None:
        super().call(key, call_id, name, arguments)
        self._mark(is_answer=True)

    def reply(self) -> Reply:
        self._heard(self._inline.end())
        self._text = "".join(self._pieces) if self._pieces else None
        return msgspec.structs.replace(
            super().reply(),
            first_token_ms=self._first_token_ms,
            first_answer_ms=self._first_answer_ms,
            last_token_ms=self._last_token_at and round((self._last_token_at - self._began) * 1000, 2),
        )

    def _heard(self, delta: Delta) -> None:
        if delta.text or delta.reasoning:
            self._mark(is_answer=bool(delta.text.strip()))
            if self._listener:
                self._listener(delta)

    def _mark(self, is_answer: bool) -> None:
        self._last_token_at = now = time.monotonic()
        if self._first_answer_ms is None:
            elapsed_ms = round((now - self._began) * 1000, 2)
            self._first_token_ms = elapsed_ms if self._first_token_ms is None else self._first_token_ms
            self._first_answer_ms = elapsed_ms if is_answer else None


def count(counts: Any, *path: str) -> int | None:
    """A token count, read leniently: an oddity here must not cost a paid answer."""
    for name in path:
        counts = counts.get(name) if type(counts) is dict else None
    return int(counts) if type(counts) in (int, float) and 0 <= counts < 1e12 else None


def usage(
    read: int | None,
    written: int | None,
    cached: int | None = 0,
    cache_write: int | None = 0,
    reasoning: int | None = 0,
) -> Usage | None:
    # No prompt has zero tokens: a server that says so is not counting.
    return Usage(read, written, cached or 0, cache_write or 0, reasoning or 0) if read and written is not None else None
