"""Cases and suites: plain data, with every variable filled."""

from typing import Any

from assaykit.core.check import Check
from assaykit.core.conversation import Record, Request
from assaykit.core.settings import ProviderConfig, Redaction, TargetBlock


class Case(Record, frozen=True):
    id: str
    request: Request
    checks: tuple[Check, ...]
    name: str | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] | None = None
    provider: str | None = None
    model: str | None = None
    timeout_ms: float | None = None
    retries: int | None = None
    redaction: Redaction | None = None


class Suite(Record, frozen=True):
    name: str
    cases: tuple[Case, ...]
    file: str
    provider: str | None = None
    model: str | None = None
    provider_config: ProviderConfig | None = None
    unused_blocks: tuple[str, ...] = ()  # settings for other kinds of run
    target: TargetBlock | None = None
