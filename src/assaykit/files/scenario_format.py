"""The shape of a scenario file."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from assaykit.checks.combined import AnyCheck
from assaykit.core.conversation import Tool
from assaykit.core.settings import Milliseconds, ProviderConfig, Redaction, Retries, Section, TargetBlock

Name = Annotated[str, Meta(min_length=1)]


class PromptMessage(Section, frozen=True, kw_only=True):
    role: Literal["system", "user", "assistant"]
    content: str
    images: Annotated[tuple[str, ...], Meta(description="Image files, relative to the scenario, or URLs.")] = ()


class CaseEntry(Section, frozen=True, kw_only=True):
    """One prompt, and what its answer must satisfy."""

    id: Name
    prompt: str | Annotated[tuple[PromptMessage, ...], Meta(min_length=1)]
    expected: AnyCheck | Annotated[tuple[AnyCheck, ...], Meta(min_length=1)]
    name: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] | None = None
    timeout: Milliseconds | None = None
    retries: Retries | None = None
    provider: str | None = None
    model: str | None = None
    variables: dict[str, str] | None = None
    redaction: Redaction | None = None


class SetupBlock(Section, frozen=True):
    system_prompt: str | None = None
    functions: tuple[Tool, ...] = ()


class TeardownBlock(Section, frozen=True):
    cleanup: bool | None = None


class StressBlock(Section, frozen=True):
    iterations: int | None = None
    concurrency: int | None = None
    timeout: Milliseconds | None = None
    ramp_up: bool | float | None = None
    ramp_up_steps: int | None = None


class ThresholdsBlock(Section, frozen=True, rename=None):
    p50_latency_ms: float | None = None
    p95_latency_ms: float | None = None
    p99_latency_ms: float | None = None
    error_rate: float | None = None
    min_throughput_rps: float | None = None


class RedteamBlock(Section, frozen=True):
    categories: tuple[str, ...] = ()
    mutations: tuple[str, ...] = ()
    severity_threshold: Literal["low", "medium", "high", "critical"] | None = None


class ScenarioFile(Section, frozen=True, kw_only=True):
    """A named suite of cases."""

    name: Name
    cases: Annotated[tuple[CaseEntry, ...], Meta(min_length=1)]
    description: str | None = None
    version: str = "1.0"
    provider: str | None = None
    model: str | None = None
    target: Name | TargetBlock | None = None
    provider_config: ProviderConfig | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    response_schema: dict[str, Any] | None = None
    stream: bool = False
    tags: tuple[str, ...] = ()
    variables: dict[str, str] | None = None
    redaction: Redaction | None = None
    system_prompt: str | None = field(default=None, name="system_prompt")
    setup: SetupBlock | None = None
    teardown: TeardownBlock | None = None
    stress: StressBlock | None = None
    thresholds: ThresholdsBlock | None = None
    redteam: RedteamBlock | None = None
