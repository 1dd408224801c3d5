"""JSON over HTTP, and what each failure means for a run."""

import math
import re
import time
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import BuilderError, ConnectError, DetailedPyreqwestError
from pyreqwest.response import Response

from assaykit.core.errors import AssayError, CallError, RateLimited, Transient, Unanswered, Unreachable, Unusable
from assaykit.core.json import decode_json, parse_json
from assaykit.core.model import Model
from assaykit.core.version import VERSION

T = TypeVar("T")
_LONGEST_MESSAGE = 1000
_SPENT_QUOTA = r'insufficient_quota|credit_balance_exhausted|spend_limit|billing_hard_limit|"quotaId":\s*"[^"]*PerDay'
_UNKNOWN_MODEL = (
    r"(?i)model_not_found|DeploymentNotFound|(invalid|unknown|not a valid) model|model \S+ (does not exist|not found)"
)
_FILTERED = r'"(content_filter|content_policy_violation|invalid_prompt)"|"flagged_input"'


class Filtered(CallError):
    """The provider's content filter refused the request."""


class Rejected(CallError):
    """The server will not take this request as it is."""


class Endpoint:
    """One URL of one model. Proxy variables and SSL_CERT_FILE are honoured by the client."""

    def __init__(self, model: Model, path: str, headers: dict[str, str]) -> None:
        self._model = model
        base, mark, query = model.base_url.partition("?")
        self._url = base.rstrip("/") + path + mark + query
        self._has_answered = False
        headers = {"content-type": "application/json", **headers, **dict(model.headers)}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable() and re.fullmatch(r"[\w.-]+", name, re.ASCII)):
                raise AssayError(f"the `{name}` header for {model.label} holds a line break or a non-ASCII character")
        try:
            # A redirect would carry prompts to a host that nobody configured.
            builder = ClientBuilder().user_agent(f"assaykit/{VERSION}").default_headers(headers).follow_redirects(False)
            if model.ca_file:
                for certificate in re.findall(
                    rb"(?s)-----BEGIN CERT.+?-----END CERTIFICATE-----", _read(model.ca_file)
                ):
                    builder = builder.add_root_certificate_pem(certificate)
            self._client = builder.build()
            self._client.post(self._url).build()
        except (BuilderError, ValueError) as error:
            raise AssayError(f"cannot set up a connection to {model.endpoint}: {_cause(error)}") from None

    async def post(self, body: Any, decoder: msgspec.json.Decoder[T]) -> T:
        try:
            response = await self._client.post(self._url).body_bytes(msgspec.json.encode(body)).build().send()
            content: Any = await response.bytes()
        except ConnectError as error:
            cause = _cause(error)
            if "certificate" in cause.lower():
                raise Unusable(
                    f"{self._model.endpoint} is not trusted ({cause}); set `caFile` or SSL_CERT_FILE"
                ) from None
            raise Unreachable(f"cannot connect to {self._model.endpoint}: {cause}") from None
        except DetailedPyreqwestError as error:
            raise Unanswered(f"the connection to {self._model.endpoint} broke: {_cause(error)}") from None
        status = response.status
        if status < 300:
            try:
                document = decode_json(decoder, content)
            except (msgspec.DecodeError, RecursionError):
                pass
            else:
                self._has_answered = True
                return document
        raise self._failure(response, str(content, "utf-8", "replace"))

    def _failure(self, response: Response, body: str) -> Exception:
        model, status = self._model, response.status
        said = f"HTTP {status}: {_message(body)}"
        if status == 401:
            return Unusable(f"{model.endpoint} refused the API key from {model.key_source}. {said}")
        if status == 402 or re.search(_SPENT_QUOTA, body):
            return Unusable(f"the quota for {model.label} is spent. {said}")
        if re.search(_FILTERED, body):
            return Filtered(said)
        if 400 <= status < 500 and status != 429 and re.search(_UNKNOWN_MODEL, body):
            return Unusable(f"{model.endpoint} does not know the model `{model.name}`. {said}")
        if 300 <= status < 400:
            return Unusable(f"{model.endpoint} redirects elsewhere (HTTP {status}); set the base URL to where it leads")
        if status in (403, 404, 405, 407) and not self._has_answered:
            return Unusable(
                f"{model.endpoint} will not serve `{model.name}`; check the model, key and base URL. {said}"
            )
        if status < 300:
            return Unanswered(f"the reply is not in the provider's format. {said}")
        advice = response.get_header("x-should-retry")
        if advice == "false" or "Request too large" in body:
            return CallError(said)
        if status == 429:
            return RateLimited(said, status, _retry_after(response, body))
        if advice == "true" or status in (408, 409) or status >= 500:
            return Transient(said, status, _retry_after(response, body))
        return Rejected(said)


def _read(ca_file: str) -> bytes:
    try:
        content = Path(ca_file).read_bytes()
    except OSError as error:
        raise AssayError(f"cannot read `caFile` {ca_file}: {error.strerror}") from None
    if b"-----BEGIN CERT" not in content:
        raise AssayError(f"`caFile` {ca_file} holds no certificate; it must be in PEM format")
    return content


def _cause(error: Exception) -> str:
    """The innermost cause. The outer ones repeat the URL, which may hold a credential."""
    causes = error.details.get("causes") if isinstance(error, DetailedPyreqwestError) else None
    return causes[-1]["message"] if causes else str(error.args[0])


def _message(body: str) -> str:
    found = parse_json(body)
    if isinstance(found, list) and found:
        found = found[0]
    for key in ("error", "detail", "message"):
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    message = " ".join((found if isinstance(found, str) else body).split())
    # Cut between words, so that half a credential cannot slip past the scrubber.
    return message[:_LONGEST_MESSAGE].rpartition(" ")[0] + " …" if len(message) > _LONGEST_MESSAGE else message


def _retry_after(response: Response, body: str) -> float | None:
    """Seconds to wait, by the most exact hint that the reply holds."""
    delay = re.search(r'"retryDelay":\s*"([\d.]+)s"', body)
    header = response.get_header("retry-after")
    for hint, unit in ((response.get_header("retry-after-ms"), 0.001), (header, 1), (delay and delay[1], 1)):
        try:
            if hint and 0 < float(hint) < math.inf:
                return float(hint) * unit
        except ValueError:
            continue
    if header:
        from email.utils import mktime_tz, parsedate_tz

        if (date := parsedate_tz(header)) and (wait := mktime_tz(date) - time.time()) > 0:
            return wait
    return None
