"""Reads an application's streamed reply. Part of an answer is never taken for the whole."""

import codecs
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.core.conversation import Delta, Reply, Stop
from assaykit.core.errors import CallError, Transient, Unanswered
from assaykit.core.json import NOT_JSON, not_json, parse_json
from assaykit.core.settings import TargetBlock
from assaykit.targets.apps.reading import (
    Steps,
    at,
    contents,
    ending_in,
    is_page,
    kinds_of,
    refuse_error,
    steps_of,
    text_reply,
)
from assaykit.targets.apps.template import as_text
from assaykit.targets.failures import described
from assaykit.targets.framing import Lines, ServerSentEvents

MAX_CHARACTERS = 16 * 2**20
_USUAL_ENDINGS = ("done", "end", "message_stop", "response.completed")
_IDLE_EVENTS = ("ping", "heartbeat", "keepalive")


class Stream:
    def __init__(
        self,
        block: TargetBlock,
        path: Steps | None,
        id_path: Steps | None,
        listener: Callable[[Delta], object] | None,
        began: float,
    ) -> None:
        self.conversation: Any = None
        self.context: list[Any] | None = None
        self._passages: set[bytes] = set()
        self._block = block
        self._context_path = steps_of(block.context) if block.context else None
        self._path = path
        self._id_path = id_path
        self._listener = listener
        self._began = began
        self._done_path = steps_of(block.done or "done")
        self._pieces: list[str] = []
        self._size = 0
        self._stop: Stop = "done"
        self._first_token_ms: float | None = None

    async def read(self, chunks: AsyncIterator[bytes]) -> Reply:
        await (self._read_text(chunks) if self._block.stream == "text" else self._read_events(chunks))
        if not self._pieces and self._stop == "done":
            raise CallError(
                f"the stream held nothing at `{self._block.reply}`" if self._path else "the stream was empty"
            )
        return replace(text_reply("".join(self._pieces)), stop=self._stop, first_token_ms=self._first_token_ms)

    async def _read_text(self, chunks: AsyncIterator[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        async for chunk in chunks:
            self._add(decoder.decode(chunk))
        if decoder.decode(b"", final=True):
            raise Unanswered("the stream was cut short, in mid-character")
        whole = "".join(self._pieces)
        refuse_error(parse_json(whole))
        if is_page(whole) or whole.startswith(("data:", "event:")):
            raise CallError(f"the reply is a web page or a stream of events, not plain text. {described(200, whole)}")

    async def _read_events(self, chunks: AsyncIterator[bytes]) -> None:
        is_sse = self._block.stream == "sse"
        framing = ServerSentEvents() if is_sse else Lines()
        async for chunk in chunks:
            if any(self._ends_with(*event) for event in framing.feed(chunk)):
                return
        unterminated = framing.end()
        if any(self._ends_with(*event) for event in unterminated):
            return
        if self._block.done != "close":
            remedy = "if it was whole, set `done` to what marks its end, or to `close` if nothing does"
            raise Unanswered(f"the stream was cut short before its end marker; {remedy}")
        if is_sse and unterminated:
            raise Unanswered("the stream was cut short, in mid-event")

    def _ends_with(self, name: str, data: bytes) -> bool:
        """Take in one event, and say whether it is the last."""
        text, done = data.decode(errors="replace"), self._block.done
        if name == "error":
            raise Transient(f"the target reported an error. {described(200, text)}")
        if text.strip() in ("[DONE]", done):
            return True
        document = parse_json(text)
        refuse_error(document)
        self._stop = ending_in(document) or self._stop
        if self._id_path and (found := at(document, self._id_path)) is not None:
            self.conversation = found
        if self._context_path is not None and (found := at(document, self._context_path)) is not None:
            self._add_context(found if isinstance(found, list) else [found])
        endings = (done,) if done else _USUAL_ENDINGS
        # An event that is named as the end may repeat the whole answer.
        if any(kind in endings for kind in (name, *kinds_of(document))):
            if not self._pieces and self._path:
                self._add(as_text(at(document, self._path)))
            return True
        if (name or "message") == self._block.event or not (self._block.event or name in _IDLE_EVENTS):
            self._add(self._piece(name, text, document))
        return isinstance(document, dict) and bool(at(document, self._done_path))

    def _piece(self, name: str, text: str, document: Any) -> str:
        if self._path is None and isinstance(document, dict):
            raise CallError(f"set `reply` to the path of the text in each event; {contents(document)}")
        if self._path is None and self._block.stream == "sse":
            return text
        if document is NOT_JSON:
            if name not in ("", "message", self._block.event):
                return ""
            raise Unanswered(f"an event in the stream is {not_json(text)}")
        return as_text(at(document, self._path or ()))

    def _add_context(self, passages: list[Any]) -> None:
        """Some servers send each passage once, and some repeat them all in every event."""
        keys = [msgspec.json.encode(passage, order="sorted") for passage in passages]
        self.context = self.context or []
        self.context += [passage for key, passage in zip(keys, passages, strict=True) if key not in self._passages]
        self._passages.update(keys)

    def _add(self, piece: str) -> None:
        if not piece:
            return
        if not self._pieces:
            self._first_token_ms = round((time.monotonic() - self._began) * 1000, 2)
        self._pieces.append(piece)
        self._size += len(piece)
        if self._size > MAX_CHARACTERS:
            raise CallError(f"the stream is over the limit of {MAX_CHARACTERS:,} characters")
        if self._listener:
            self._listener(Delta(piece))
