"""Who is calling, in this thread or task."""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from typing import Any

Calling = tuple[str | None, Mapping[str, Any]]  # a key, and the context of conditions
_NOBODY: Calling = (None, {})
CALLING = contextvars.ContextVar("calling", default=_NOBODY)


@contextlib.contextmanager
def as_caller(calling: Calling) -> Iterator[None]:
    """Work that began with no caller named takes the one that is named where it goes on."""
    if calling is _NOBODY:
        yield
        return
    token = CALLING.set(calling)
    try:
        yield
    finally:
        CALLING.reset(token)
