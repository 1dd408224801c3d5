"""What an HTTP failure means for a run: retry, one error, or stop."""

import math
import re
import time

from assaykit.core.errors import CallError, CallFault, RateLimited, Transient, Unanswered, Unusable
from assaykit.core.json import parse_json
from assaykit.core.model import Model
from assaykit.targets.transport import Response

_LONGEST_MESSAGE = 1000
_BAD_KEY = r"API_KEY_INVALID|Incorrect API key|UnrecognizedClient|ExpiredToken|InvalidSignature|authentication_error"
_SPENT_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|credit balance is too low|spend_limit|billing_hard_limit|"
    r'billing_error|ServiceQuotaExceeded|"quotaId":\s*"[^"]*PerDay|Quota exceeded[^"]*limit: 0\b'
)
_UNKNOWN_MODEL = (
    r"(?i)model_not_found|DeploymentNotFound|(invalid|unknown|not a valid) model|model identifier is invalid|"
    r'model \S+ (does not exist|not found)|"message":\s*"model: |models/\S+ is not found'
)
_FILTERED = r'"(content_filter|content_policy_violation|invalid_prompt)"|"flagged_input"'
# Some servers quote the request in an error, and a prompt may talk about keys or quotas.
_ECHOES = re.compile(r'"(?:input|prompt|content|text)":\s*"(?:\\.|[^"\\])*+"')
_THROTTLED = r"(?i)rate_limit|RESOURCE_EXHAUSTED|throttling|\"code\":\s*429"


class Filtered(CallError):
    """The provider's content filter refused the request."""


class Rejected(CallError):
    """The server will not take this request as it is."""


def of_provider(model: Model, response: Response, body: str, has_answered: bool) -> CallFault:
    """For a failing status, or for an error that arrived inside a 200."""
    status, said = response.status, described(response.status, body)
    clues = f"{response.get_header('x-amzn-errortype') or ''} {_ECHOES.sub('', body)}" if status != 422 else ""
    if status == 401 or re.search(_BAD_KEY, clues):
        key = f"the API key from {model.key_source}" if model.api_key else "the call's credentials"
        return Unusable(f"{model.endpoint} refused {key}; check or replace that. {said}", 401)
    if status == 402 or re.search(_SPENT_QUOTA, clues):
        return Unusable(f"the quota for {model.label} is spent; add to it, and resume. {said}", 429)
    if re.search(_FILTERED, clues):
        return Filtered(said, status)
    if 400 <= status < 500 and status != 429 and re.search(_UNKNOWN_MODEL, clues):
        return Unusable(f"{model.endpoint} does not know the model `{model.name}`; check its name. {said}", status)
    if status in (403, 404, 405, 407) and not has_answered:
        remedy = "check the model, key and base URL"
        return Unusable(f"{model.endpoint} will not serve `{model.name}`; {remedy}. {said}", status)
    if status < 300:
        # Having begun, the call may be billed, so unlike a 429 it uses up a retry.
        hint = retry_after(response, body)
        return Unanswered(
            f"the provider failed in mid-reply: {_message(body)}", 429 if re.search(_THROTTLED, body) else 500, hint
        )
    return of_status(model.endpoint, response, body)


def of_status(place: str, response: Response, body: str) -> CallFault:
    """What a failing status means at any server."""
    status, said = response.status, described(response.status, body)
    advice = response.get_header("x-should-retry")
    if 300 <= status < 400:
        return Unusable(f"{place} redirects elsewhere (HTTP {status}); set the URL to where it leads", status)
    if advice == "false" or "Request too large" in body:
        return CallError(said, status)
    if status == 429:
        return RateLimited(said, status, retry_after(response, body))
    if advice == "true" or status in (408, 409) or status >= 500:
        return Transient(said, status, retry_after(response, body))
    return Rejected(said, status)


def described(status: int, body: str) -> str:
    return f"HTTP {status}: {_message(body)}"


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


def retry_after(response: Response, body: str) -> float | None:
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
