"""A model behind HTTP. Sending, streaming and failing are written here once, for every protocol."""

import asyncio
from typing import Any

import msgspec

from assaykit.core.conversation import Reply, Request, Usage
from assaykit.core.errors import CallError, CallFault, Transient, Unanswered, Unusable
from assaykit.core.json import decode_json
from assaykit.targets.failures import Filtered, Rejected, described, of_provider
from assaykit.targets.framing import Event
from assaykit.targets.transport import MAX_VECTOR_BYTES, Client, ConnectionFault, Response, joined
from assaykit.targets.wire.base import BrokeOff, Json, Wire
from assaykit.targets.wire.draft import Draft, StreamedDraft

_DOCUMENT = msgspec.json.Decoder(Json)
_LINGER_S = 0.25  # reading to the end lets the connection be used again
_LONG_REQUEST = 8000  # bytes; a shorter one fits any context
_MISSHAPEN = (msgspec.DecodeError, RecursionError, LookupError, TypeError, AttributeError)


class _Connection:
    def __init__(self, wire: Wire) -> None:
        model = wire.model
        self._wire = wire
        self._has_answered = False
        headers = {"content-type": "application/json", **wire.headers(), **dict(model.headers)}
        self._client = Client(model.endpoint, headers, model.ca_file)
        self._client.check_url(model.base_url)

    @property
    def notes(self) -> list[str]:
        return self._wire.notes

    def _failure(self, response: Response, content: Any, error: Exception | None = None) -> CallFault:
        """`error` is what reading a successful response raised."""
        if isinstance(error, BrokeOff):
            content = msgspec.json.encode({"error": error.args[0]})
        text = str(content, "utf-8", "replace")
        if error and not isinstance(error, BrokeOff):
            return Unanswered(f"the reply is not in the provider's format. {described(response.status, text)}")
        return of_provider(self._wire.model, response, text, self._has_answered)


class RemoteModel(_Connection):
    def __init__(self, wire: Wire) -> None:
        super().__init__(wire)
        self._urls = wire.url(stream=False), wire.url(stream=True)

    async def __call__(self, request: Request) -> Reply:
        if request.continues or request.tools:
            self._succeed(request)
        wire, url = self._wire, self._urls[request.stream]
        body = wire.body(request)
        content = msgspec.json.encode(_merged(body, request.extra) if request.extra else body)
        headers = wire.headers_for(request, url, content)
        try:
            if request.stream:
                reply = await self._streamed(wire, request, url, content, headers)
            else:
                reply = self._whole(wire, *await self._client.send("POST", url, content, headers), Draft())
            if len(content) > _LONG_REQUEST and reply.usage and _seems_cut(request, reply.usage):
                wire.note("counted far fewer tokens than some prompts hold, so it may cut them; raise its context size")
            return reply
        except Filtered:
            return Reply(None, "filtered", cost_usd=0.0)
        except (Rejected, Unusable) as error:
            complaint = str(error)
            if not (
                wire is not self._wire or self._succeed(request, complaint) or wire.adapt(request, body, complaint)
            ):
                raise
        return await self(request)

    def _succeed(self, request: Request, complaint: str = "") -> bool:
        if successor := self._wire.successor(request, complaint):
            successor.notes = self._wire.notes
            self._wire, self._urls = successor, (successor.url(stream=False), successor.url(stream=True))
        return successor is not None

    def _whole(self, wire: Wire, response: Response, content: Any, draft: Draft) -> Reply:
        if response.status >= 300:
            raise self._failure(response, content)
        try:
            wire.read(_parsed(content), draft)
        except (BrokeOff, *_MISSHAPEN) as error:
            raise self._failure(response, content, error) from None
        self._has_answered = True
        return draft.reply()

    async def _streamed(self, wire: Wire, request: Request, url: str, body: bytes, headers: Any) -> Reply:
        draft, framing = StreamedDraft(request.listener), type(wire).framing()
        async with self._client.stream("POST", url, body, headers) as (response, chunks):
            # A server that does not stream may answer all the same.
            if response.status >= 300 or (response.get_header("content-type") or "").startswith("application/json"):
                reply = self._whole(wire, response, await joined(chunks), draft)
                return msgspec.structs.replace(reply, last_token_ms=None)  # its tokens had no gaps to time

            def read(events: list[Event]) -> None:
                for name, data in events:
                    try:
                        if name == "error":
                            raise BrokeOff(data.decode(errors="replace"))
                        if data == b"[DONE]":
                            wire.read_done(draft)
                        else:
                            wire.read_event(name, _parsed(data), draft)
                    except (BrokeOff, *_MISSHAPEN) as error:
                        raise self._failure(response, data, error) from None

            # Once the reply is whole, a connection that lingers or breaks must not cost it.
            is_whole = False
            try:
                async with asyncio.timeout(None) as linger:
                    async for chunk in chunks:
                        read(framing.feed(chunk))
                        if not is_whole and (is_whole := bool(draft.stop and (draft.usage or draft.closed))):
                            linger.reschedule(asyncio.get_running_loop().time() + _LINGER_S)
                read(framing.end())
            except (TimeoutError, ConnectionFault):
                if not is_whole:
                    raise
        if draft.stop is None:
            raise Unanswered("the stream ended before the reply did")
        self._has_answered = True
        return draft.reply()


class RemoteEmbedder(_Connection):
    """Its reply has a vector for each message."""

    async def __call__(self, request: Request) -> Reply:
        vectors: list[tuple[float, ...]] = []
        counts = []
        try:
            for url, body in self._wire.embedding_calls([message.content for message in request.messages]):
                found, tokens = await self._embed(request, url, msgspec.json.encode(_merged(body, request.extra or {})))
                vectors += found
                counts.append(tokens or 0)
        except (CallError, Unusable) as error:
            if not isinstance(error, Transient):
                self._wire.note("refused some texts; the reasons of `similarity` checks say what followed")
            raise
        if len(vectors) != len(request.messages):
            raise CallError(f"the embedding model gave {len(vectors)} vectors for {len(request.messages)} texts")
        return Reply(None, vectors=tuple(vectors), usage=Usage(sum(counts), 0) if all(counts) else None)

    async def _embed(self, request: Request, url: str, body: bytes) -> tuple[list[tuple[float, ...]], int | None]:
        headers = self._wire.headers_for(request, url, body)
        response, content = await self._client.send("POST", url, body, headers, MAX_VECTOR_BYTES)
        if response.status >= 300:
            raise self._failure(response, content)
        try:
            vectors, tokens = self._wire.read_vectors(_parsed(content))
            self._has_answered = True
            return msgspec.convert(vectors, list[tuple[float, ...]]), tokens
        except (BrokeOff, *_MISSHAPEN) as error:
            raise self._failure(response, content, error) from None


def _seems_cut(request: Request, usage: Usage) -> bool:
    """Some local servers drop what does not fit, and say nothing. A word takes a token or more."""
    return 2 * usage.input < sum(len(message.content.split()) for message in request.messages)


def _parsed(content: Any) -> Json:
    document = decode_json(_DOCUMENT, content)
    if document.get("error") or document.get("type") == "error" or document.get("object") == "error":
        raise BrokeOff(document.get("error") or document)
    return document


def _merged(body: Json, extra: Json) -> Json:
    """Mappings merge, so that an extra option keeps the others beside it."""
    both = {key for key in body.keys() & extra.keys() if isinstance(body[key], dict) and isinstance(extra[key], dict)}
    return body | extra | {key: _merged(body[key], extra[key]) for key in both}
