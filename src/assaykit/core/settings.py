"""Settings that users write, in a config file, a scenario file or on the command line."""

from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta, Struct

from assaykit.core.conversation import Record

Milliseconds = Annotated[float, Meta(gt=0, le=86_400_000, description="In milliseconds.")]
Seconds = Annotated[float, Meta(gt=0, le=604_800, description="In seconds.")]
Retries = Annotated[int, Meta(ge=0, le=100)]
APP_PROVIDERS = ("langchain", "deepagents")  # ArtemisKit's names for what is a `target` here


class Section(
    Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False
):
    """A mapping in a user's file."""

    def over(self, weaker: Self | None) -> Self:
        """These settings, with the gaps filled from `weaker`."""
        if weaker is None:
            return self
        given = {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}
        return msgspec.structs.replace(weaker, **given)


class Redaction(Section, frozen=True):
    """Masks text in stored results, after grading."""

    enabled: bool | None = None
    patterns: tuple[str, ...] | None = None
    redact_prompts: bool | None = None
    redact_responses: bool | None = None
    redact_metadata: bool | None = None
    replacement: str | None = None


class ProviderConfig(Section, frozen=True):
    """How to reach a provider."""

    api_key: str | None = None
    base_url: str | None = None
    default_model: str | None = None
    model: str | None = None
    timeout: Milliseconds | None = None
    max_retries: Retries | None = None
    organization: str | None = None
    headers: dict[str, str] | None = None
    ca_file: str | None = None
    protocol: Literal["chat", "responses"] | None = None
    region: str | None = None
    context_tokens: Annotated[int, Meta(ge=1)] | None = None
    resource_name: str | None = None
    deployment_name: str | None = None
    api_version: str | None = None
    embedding_deployment_name: str | None = None
    model_family: str | None = None
    underlying_provider: str | None = None
    name: str | None = None
    runnable_type: str | None = None
    capture_traces: bool | None = None
    capture_messages: bool | None = None


class TargetBlock(Section, frozen=True):
    """Your own system to test: exactly one of `function`, `url` and `command`."""

    function: str | None = None
    url: str | None = None
    command: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    name: str | None = None
    reply: str | None = None
    context: str | None = None
    input: Any = None
    method: Literal["GET", "POST", "PUT", "PATCH"] | None = None
    headers: dict[str, str] | None = None
    body: Any = None
    stream: Literal["sse", "ndjson", "text"] | None = None
    event: str | None = None
    done: str | None = None
    conversation: str | None = None
    ca_file: str | None = None
    ignore: tuple[Literal["system", "history", "tools", "images"], ...] = ()
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    timeout: Milliseconds | None = None
    retries: Retries | None = None


class StressBlock(Section, frozen=True):
    """The load that `akit stress` sends."""

    iterations: Annotated[int, Meta(ge=1, le=10**9, description="How many requests.")] | None = None
    duration: Seconds | None = None
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    rate: Annotated[float, Meta(ge=0.001, le=10**6, description="Requests a second.")] | None = None
    arrival: Literal["constant", "poisson"] | None = None
    stages: Annotated[tuple[str, ...], Meta(min_length=1, max_length=100)] | None = None
    find_capacity: bool | None = None
    ramp_up: bool | Annotated[float, Meta(ge=0, le=604_800, description="In seconds.")] | None = None
    ramp_up_steps: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    warm_up: Annotated[float, Meta(ge=0, le=604_800, description="In seconds.")] | None = None
    timeout: Milliseconds | None = None
    slo: tuple[str, ...] | None = None
    sample: Annotated[int, Meta(ge=1, le=10_000)] | None = None


class ThresholdsBlock(Section, frozen=True, rename=None):
    """Objectives, as ArtemisKit's examples write them."""

    p50_latency_ms: Milliseconds | None = None
    p95_latency_ms: Milliseconds | None = None
    p99_latency_ms: Milliseconds | None = None
    error_rate: Annotated[float, Meta(ge=0, lt=1, description="0.01 is 1%.")] | None = None
    min_throughput_rps: Annotated[float, Meta(ge=0, le=10**6)] | None = None


def cluster_in(setting: str | None) -> str | None:
    """The address that a `cluster` setting names. `off` is for resuming a cluster's run without one."""
    return None if setting == "off" else setting


class Options(Record, frozen=True):
    """What was asked of one run. It is stored, so that resuming needs only the run's id."""

    paths: tuple[str, ...] = ()
    config: str | None = None
    provider: str | None = None
    model: str | None = None
    models: tuple[str, ...] = ()  # several, in place of `model`
    target: str | None = None
    judge: str | None = None
    tags: tuple[str, ...] = ()
    only: tuple[tuple[str, str, str], ...] = ()  # these cases alone, each by its suite, its column and its id
    repeat: int | None = None
    concurrency: int | None = None
    parallel: int | None = None
    timeout_ms: float | None = None
    retries: int | None = None
    budget_usd: float | None = None
    min_pass_rate: float | None = None
    cache: bool = False
    stop_on_failure: bool = False
    stream: bool = False
    redact: bool = False
    redact_patterns: tuple[str, ...] = ()
    output: str | None = None
    output_format: str = "json"  # of `output`, unless the config names one
    exports: tuple[str, ...] = ()
    export_output: str | None = None
    rescores: str | None = None  # the run whose traces it grades, in place of calling a target
    baseline: bool = False
    baseline_file: str | None = None
    threshold: float | None = None
    significant: bool = False
    only_regressions: bool = False
    confirm: int | None = None
    cluster: str | None = None  # the address of a Ray cluster whose workers make the calls
    guard: str | None = None  # a policy, as JSON; each variant then runs again behind that guard

    @property
    def asks_for_baseline(self) -> bool:
        return bool(self.baseline or self.baseline_file or self.significant or self.only_regressions or self.confirm)
