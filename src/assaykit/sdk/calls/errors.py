"""The errors that a Python caller catches."""

from typing import Any

from assaykit.core.errors import AssayError, CallFault, Halt, TimedOut, Transient, Unsupported


class LLMError(AssayError):
    """`status_code` is None when no HTTP status stands for the failure."""

    def __init__(self, status_code: int | None, message: str, provider: str | None = None) -> None:
        super().__init__(status_code, message, provider)
        self.status_code = status_code
        self.message = message
        self.provider = provider

    def __str__(self) -> str:
        return self.message


class AuthenticationError(LLMError):
    """The key is missing or refused."""


class RateLimitError(LLMError):
    """The rate limit outlasted the retries, or the quota is spent."""


class ServerError(LLMError):
    """The provider failed, could not be reached, or broke off its reply."""


class LLMTimeoutError(LLMError):
    """No reply came in time."""


class BadRequestError(LLMError):
    """The call is wrong as it stands, and would fail again."""


class UnsupportedOperationError(LLMError):
    """Something in the call cannot be sent to this provider."""


class ProviderNotAvailableError(LLMError):
    """The provider is unknown, or its settings are wrong."""


class NoAnswerError(LLMError):
    """The reply was filtered, cut off before any answer, or void. `response` holds what did come, with its usage."""

    response: Any = None


def bad_input(message: str) -> BadRequestError:
    return BadRequestError(None, message)


def kind_of(fault: CallFault) -> type[LLMError]:
    status = fault.status or 0
    if isinstance(fault, TimedOut) or status == 408:
        return LLMTimeoutError
    if isinstance(fault, Unsupported):
        return UnsupportedOperationError
    if status in (401, 403):
        return AuthenticationError
    if status == 429:
        return RateLimitError
    if isinstance(fault, Transient) or status >= 500 or (isinstance(fault, Halt) and not status):
        return ServerError
    return BadRequestError if status >= 400 else LLMError
