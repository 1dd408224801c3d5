"""HTTP. This is the only module that knows the client library."""

import atexit
import contextlib
import functools
import re
import sys
import threading
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import BuilderError, ConnectError, DetailedPyreqwestError
from pyreqwest.request import RequestBody, StreamRequest
from pyreqwest.response import Response as Response

from assaykit.core.errors import AssayError, CallError, Unanswered, Unreachable, Unusable, remedy_for
from assaykit.core.version import VERSION

MAX_REPLY_BYTES = 64 * 2**20  # each of these is counted after decompression
MAX_STREAM_BYTES = 256 * 2**20  # an event for each token takes far more room than the token
MAX_VECTOR_BYTES = 512 * 2**20
ConnectionFault = DetailedPyreqwestError  # as reading a chunk raises it, before `stream` explains it


class Client:
    """Raises only for failures of the connection; a status is the caller's to judge.

    Proxy variables and SSL_CERT_FILE are honoured. `place` names the server in messages, so it holds no credential.
    """

    def __init__(self, place: str, headers: Mapping[str, str], ca_file: str | None = None) -> None:
        self._place = place
        # Most calls differ only in their bodies, and a copy of a request is quicker than building one.
        self._blank = functools.lru_cache(1)(lambda *where: self._client.request(*where).build_streamed())
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable() and re.fullmatch(r"[\w.-]+", name, re.ASCII)):
                raise AssayError(
                    f"the `{name}` header for {place} holds a line break or a non-ASCII character; copy it again"
                )
        try:
            # A redirect would carry prompts to a host that nobody configured.
            builder = ClientBuilder().user_agent(f"assaykit/{VERSION}").default_headers(headers).follow_redirects(False)
            for certificate in _certificates(ca_file) if ca_file else ():
                builder = builder.add_root_certificate_pem(certificate)
            self._client = builder.build()
        except ValueError as error:
            raise AssayError(f"cannot set up a connection to {place}: {_cause(error)}") from None

    def check_url(self, url: str) -> None:
        try:
            self._client.post(url).build()
        except ValueError as error:
            raise AssayError(f"{self._place} is not a usable URL: {_cause(error)}") from None

    async def send(
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, str] | None, most: int = MAX_REPLY_BYTES
    ) -> tuple[Response, bytes]:
        """The response and its whole body."""
        try:
            # The library's own way to read a whole body has no limit. One that was read to its end has nothing
            # left to close, so this spares each call the last step of `async with`.
            if headers or body is None:
                request = self._request(method, url, body, headers).build_streamed()
            else:
                request = StreamRequest.from_request_and_body(self._blank(method, url), RequestBody.from_bytes(body))
            response = await request.__aenter__()
            reader, parts, size = response.body_reader, [], 0
            try:
                while (part := await reader.read_chunk()) is not None:
                    if (size := size + len(part)) > most:
                        raise _too_large("reply", most)
                    parts.append(part)
            except BaseException:
                await request.__aexit__(None, None, None)
                raise
            return response, b"".join(parts)
        except (DetailedPyreqwestError, ValueError) as error:
            raise self._failure(error) from None

    @contextlib.asynccontextmanager
    async def stream(
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[tuple[Response, AsyncIterator[bytes]]]:
        """The response, and its body in chunks as they arrive."""
        try:
            # Without a limit of zero the library holds chunks back, which would falsify the time to first token.
            request = self._request(method, url, body, headers).streamed_read_buffer_limit(0)
            async with request.build_streamed() as response:
                yield response, _chunks(response)
        except DetailedPyreqwestError as error:
            raise self._failure(error) from None

    def _request(self, method: str, url: str, body: bytes | None, headers: Mapping[str, str] | None) -> Any:
        request = self._client.request(method, url)
        if headers:
            request = request.headers(headers)
        return request if body is None else request.body_bytes(body)

    def _failure(self, error: Exception) -> Exception:
        cause = _cause(error)
        if isinstance(error, BuilderError) or not isinstance(error, DetailedPyreqwestError):
            return CallError(f"cannot make the request to {self._place}: {cause}")
        if not isinstance(error, ConnectError) or "closed before" in cause:  # the server had the request by then
            return Unanswered(f"the connection to {self._place} broke: {cause}")
        if "certificate" in cause.lower():
            return Unusable(f"{self._place} is not trusted ({cause}); set `caFile` or SSL_CERT_FILE")
        return Unreachable(f"cannot connect to {self._place}: {cause}; check the URL, and that its server is up")


@atexit.register
def _let_the_runtime_leave_python() -> None:
    """The library's own thread delivers each reply, and aborts the process if Python ends while it is doing so."""
    deadline = time.monotonic() + 1
    while sys._current_frames().keys() - {each.ident for each in threading.enumerate()} and time.monotonic() < deadline:
        time.sleep(0.001)


async def _chunks(response: Response) -> AsyncIterator[bytes]:
    reader, size = response.body_reader, 0
    while (chunk := await reader.read_chunk()) is not None:
        if (size := size + len(chunk)) > MAX_STREAM_BYTES:
            raise _too_large("stream", MAX_STREAM_BYTES)
        yield bytes(chunk)


async def joined(chunks: AsyncIterator[bytes]) -> bytes:
    """A reply that came whole, though a stream was asked for."""
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise _too_large("reply", MAX_REPLY_BYTES)
    return bytes(content)


def _too_large(what: str, most: int) -> CallError:
    return CallError(f"the {what} is over the limit of {most >> 20} MiB, so the call was ended")


def _certificates(ca_file: str) -> list[bytes]:
    try:
        found = re.findall(rb"(?s)-----BEGIN CERT.+?-----END CERTIFICATE-----", Path(ca_file).read_bytes())
    except OSError as error:
        raise AssayError(f"cannot read `caFile` {ca_file}: {error.strerror}; {remedy_for(error)}") from None
    if not found:
        raise AssayError(f"`caFile` {ca_file} holds no certificate; it must be in PEM format")
    return found


def _cause(error: Exception) -> str:
    """The innermost cause. The outer ones repeat the URL, which may hold a credential."""
    causes = error.details.get("causes") if isinstance(error, DetailedPyreqwestError) else None
    return causes[-1]["message"] if causes else str(error.args[0])
