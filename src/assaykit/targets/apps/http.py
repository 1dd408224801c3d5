"""An HTTP endpoint as a target."""

import re
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from msgspec.structs import replace

from assaykit.core.conversation import Reply, Request
from assaykit.core.errors import AssayError, CallError, CallFault, Unusable
from assaykit.core.json import NOT_JSON, not_json, parse_json
from assaykit.targets.apps.app import App, checked
from assaykit.targets.apps.block import content_type, used_names
from assaykit.targets.apps.reading import (
    at,
    contents,
    ended,
    ending_in,
    holding_context,
    is_page,
    refuse_error,
    reply_from,
    required,
    steps_of,
    text_reply,
)
from assaykit.targets.apps.streaming import Stream
from assaykit.targets.apps.template import Values, as_text, data_template, expanded, placeholders, text_template
from assaykit.targets.failures import described, of_status
from assaykit.targets.transport import Client, Response, joined

_USUAL_PATHS = ("reply", "answer", "response", "output", "text", "content", "choices.0.message.content")


class HttpTarget(App):
    kind = "http"
    how_to_take = 'put "{{NAME}}" in its `body`'

    def __init__(self, url: str, **settings: Any) -> None:
        block = checked(url=url, **settings)
        takes, body = used_names(block), block.body
        if not takes & {"prompt", "messages"}:
            takes, body = takes | {"prompt"}, {"prompt": "{{prompt}}"}
        super().__init__(block, _public(url).split("://")[-1], takes)
        self.endpoint = _public(expanded(url))
        if not re.match(r"(?i)https?://[^/]", self.endpoint):
            raise AssayError("the target's `url` must start with http:// or https://")
        # Sending a turn twice would change the conversation under test.
        self.default_retries = 0 if self.stateful else 2
        self._method = block.method or ("GET" if body is None and placeholders(url) else "POST")
        self._url = text_template(url, _url_part)
        self._url_varies = bool(placeholders(url))
        self._body = None if body is None else _encoder(data_template(body), content_type(block))
        headers = {name.lower(): value for name, value in (block.headers or {}).items()}
        self._headers = [(name, _header(value)) for name, value in headers.items() if placeholders(value)]
        fixed = {name: expanded(value).strip() for name, value in headers.items() if not placeholders(value)}
        if body is not None:
            fixed.setdefault("content-type", "application/json")
        if block.stream == "sse":
            fixed.setdefault("accept", "text/event-stream")
        self._client = Client(self.endpoint, fixed, block.ca_file)
        self._client.check_url(self._url(dict.fromkeys(takes, "x")))
        self._path = None if block.reply is None else steps_of(block.reply)
        source = block.conversation or ""
        self._id_header = source.removeprefix("header:").strip().lower() if source.startswith("header:") else None
        self._id_path = steps_of(source) if source and not self._id_header else None
        self._has_answered = self._ids_are_numbers = False

    async def answer(self, request: Request, values: Values) -> Reply:
        if self._ids_are_numbers and request.continues and request.continues.isdecimal():
            values = {**values, "conversation": int(request.continues)}
        url, body = self._url(values), self._body(values) if self._body else None
        if self._url_varies and re.search(r"^[^?]*/\.\.?(/|\?|$)", url):
            raise CallError("the text would make `.` or `..` a part of the URL's path, which would change the address")
        headers = {name: value for name, fill in self._headers if (value := fill(values))} if self._headers else None
        if self.block.stream:
            stream = Stream(self.block, self._path, self._id_path, request.listener, time.monotonic())
            async with self._client.stream(self._method, url, body, headers) as (response, chunks):
                if response.status >= 300:
                    raise self._failure(response, await joined(chunks))
                reply = await stream.read(chunks)
            reply = reply if self.context_path is None else holding_context(reply, stream.context)
            given_id = stream.conversation
        else:
            response, content = await self._client.send(self._method, url, body, headers)
            if response.status >= 300:
                raise self._failure(response, content)
            text = str(content, "utf-8-sig", "replace")
            document = parse_json(text)
            reply = self.with_context(self._read(response, text, document), document)
            reply = ended(reply, ending_in(document)) if self._path != () else reply
            given_id = self._id_path and at(document, self._id_path)
        self._has_answered = True
        return self._with_id(reply, response, given_id, request.continues) if self.block.conversation else reply

    def _read(self, response: Response, text: str, document: Any) -> Reply:
        if self._path != ():
            refuse_error(document)
        if self._path is not None and document is not NOT_JSON:
            return reply_from(required(document, self._path))
        kind = (response.get_header("content-type") or "").partition(";")[0]
        if kind in ("text/event-stream", "application/x-ndjson"):
            raise CallError(f"the reply is a stream; set `stream: {'sse' if kind.startswith('text') else 'ndjson'}`")
        if not text.strip():
            raise CallError(f"the reply is empty (HTTP {response.status})")
        if document is NOT_JSON and (self._path is not None or "json" in kind or is_page(text)):
            raise CallError(f"the reply is {not_json(text)}. {described(response.status, text)}")
        if isinstance(document, dict | list | None):
            found = [value for path in _USUAL_PATHS if isinstance(value := at(document, steps_of(path)), str)]
            if len(found) != 1:
                raise CallError(f"set `reply` to the answer's path in the JSON, or to $ for all; {contents(document)}")
            return text_reply(found[0])
        return text_reply(document if isinstance(document, str) and "json" in kind else text)

    def _with_id(self, reply: Reply, response: Response, given: Any, earlier: str | None) -> Reply:
        if self._id_header:
            given = response.get_header(self._id_header)
            if self._id_header == "set-cookie":
                pairs = [
                    *(earlier or "").split("; "),
                    *(each.partition(";")[0] for each in response.get_header_all("set-cookie")),
                ]
                given = "; ".join({pair.partition("=")[0]: pair for pair in pairs if pair}.values())
        if not (found := as_text(given) or earlier):
            raise CallError(
                f"the reply has no conversation id at `{self.block.conversation}`; set `conversation` to its path"
            )
        self._ids_are_numbers |= type(given) is int
        return replace(reply, conversation=found)

    def _failure(self, response: Response, content: Any) -> CallFault:
        body = str(content, "utf-8", "replace")
        if response.status in (401, 404, 405) and not (self._has_answered or self._url_varies):
            remedy = "check the target's `url`, `method` and `headers`"
            return Unusable(f"{self.endpoint} refused the call; {remedy}. {described(response.status, body)}")
        return of_status(self.endpoint, response, body)


def _public(url: str) -> str:
    """Without the parts that may hold a credential."""
    return re.sub(r"://[^/]*@", "://", url.partition("?")[0])


def _url_part(text: str) -> str:
    return quote(text, safe="", errors="replace")


def _header(template: str) -> Callable[[Values], str | None]:
    """None leaves the header out, while its placeholders have no value."""
    names = placeholders(template)

    def escape(text: str) -> str:
        # An id must go back as it came.
        return text if names == {"conversation"} and text.isascii() and text.isprintable() else _url_part(text)

    fill = text_template(template, escape)
    return lambda values: fill(values) if any(values[name] is not None for name in names) else None


def _encoder(fill: Callable[[Values], Any], kind: str) -> Callable[[Values], bytes]:
    if "form-urlencoded" in kind:
        return lambda values: urlencode({key: as_text(item) for key, item in fill(values).items()}).encode()
    if kind.startswith("text/"):
        return lambda values: as_text(fill(values)).encode()
    return lambda values: msgspec.json.encode(fill(values))
