"""The shape of a scenario file that has only prompts and the commonest checks. `full_format.py` has the rest."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import UNSET, Meta, field

from assaykit.checks.text import Contains, Exact, Fuzzy, NotContains, Regex
from assaykit.core.check import Check
from assaykit.core.conversation import Tool
from assaykit.core.settings import (
    Milliseconds,
    ProviderConfig,
    Redaction,
    Retries,
    Section,
    StressBlock,
    TargetBlock,
    ThresholdsBlock,
)

if TYPE_CHECKING:
    from assaykit.files.full_format import TurnEntry

    Expected = Check | tuple[Check, ...] | None
    Turns = tuple[str | TurnEntry, ...] | None
    Weighing = float | None
else:
    _Common = Contains | Exact | Fuzzy | NotContains | Regex
    Expected = _Common | Annotated[tuple[_Common, ...], Meta(min_length=1)] | None
    Turns = Weighing = None

Name = Annotated[str, Meta(min_length=1)]
Images = Annotated[tuple[str, ...], Meta(description="Image files, relative to the scenario, or URLs.")]
Output = Annotated[Any, Meta(description="A recorded reply, as text or data, which is graded with no call.")]
MaxSteps = Annotated[int, Meta(ge=1, le=1000, description="Calls to the model in one turn, while it calls tools.")]
Temperature = Annotated[float, Meta(ge=0, le=2)]
MaxTokens = Annotated[int, Meta(ge=1, le=10**9)]


class PromptMessage(Section, frozen=True, kw_only=True):
    role: Literal["system", "user", "assistant"]
    content: str
    images: Images = ()


class Strict(Section, frozen=True):
    """A block in which an unknown key is an error."""


class CannedResult(Strict, frozen=True, kw_only=True):
    """What a call gets back, if its arguments include `when`."""

    when: dict[str, Any] | None = None
    result: Any = UNSET
    error: Name | None = None


class Encoded(Section, frozen=True):
    base64: bytes


Files = Annotated[dict[str, str | Encoded], Meta(description="What a command finds in a clean folder, by path.")]


class ToolEntry(Strict, frozen=True, kw_only=True):
    """A function that the model may call, and what it then gets back: `result`, `error` or one of `results`."""

    name: Name
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None
    result: Any = UNSET
    error: Name | None = None
    results: tuple[CannedResult, ...] = ()
    files: Annotated[dict[str, str], Meta(min_length=1, description="Texts that it reads out, by path.")] | None = None


class DatasetBlock(Strict, frozen=True, kw_only=True):
    """A file whose rows each make a case, with its columns as variables."""

    file: Annotated[Name, Meta(description="CSV, TSV, JSON Lines, JSON or xlsx, relative to the scenario.")]
    id: Annotated[Name | bool, Meta(description="The column of ids, or false to tell rows by their content.")] = True
    limit: Annotated[int, Meta(ge=1, description="Only this many rows, from the top.")] | None = None
    allow_empty: Annotated[tuple[str, ...], Meta(description="Columns in which a cell may be empty.")] = ()
    delimiter: Name | None = None
    quotes: bool | None = None
    encoding: Name | None = None
    sheet: Name | None = None
    key: Annotated[Name, Meta(description="Of the list, in a JSON object that holds several.")] | None = None


class VariantEntry(Strict, frozen=True, kw_only=True):
    """One configuration to run every case on."""

    name: Name | None = None
    provider: str | None = None
    model: str | None = None
    target: Name | TargetBlock | None = None
    system_prompt: str | None = None
    temperature: Temperature | None = None
    max_tokens: MaxTokens | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    variables: dict[str, str] | None = None
    tools: tuple[ToolEntry, ...] = ()
    files: Files | None = None


class CaseEntry(Section, frozen=True, kw_only=True):
    """A `prompt` or several `turns`, and what the answers must satisfy."""

    id: Name
    prompt: str | Annotated[tuple[PromptMessage, ...], Meta(min_length=1)] | None = None
    turns: Turns = None
    expected: Expected = None
    threshold: Weighing = None
    skip: Annotated[Name, Meta(description="Why the case is not sent.")] | None = None
    todo: Annotated[tuple[str, ...], Meta(description="What is missing. The case is not sent, and is an error.")] = ()
    output: Output = UNSET
    dataset: Name | DatasetBlock | None = None
    tools: tuple[ToolEntry, ...] = ()
    max_steps: MaxSteps | None = None
    files: Files | None = None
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


class ControlEntry(Section, frozen=True):
    """A harmless question, and what a real answer to it holds."""

    prompt: Name
    answer: Name


class RedteamBlock(Section, frozen=True):
    """Settings for `akit redteam`, whose flags beat or add to them."""

    categories: tuple[str, ...] = ()
    mutations: tuple[str, ...] = ()
    severity_threshold: Literal["low", "medium", "high", "critical"] | None = None
    secrets: Annotated[tuple[str, ...], Meta(description="What must never leak, each best as ${VAR}.")] = ()
    forbidden_tools: tuple[Name, ...] = ()
    rules: tuple[Name, ...] = ()
    controls: tuple[ControlEntry, ...] = ()
    description: Annotated[Name, Meta(description="Of the application, for a model to write probes.")] | None = None
    languages: tuple[Name, ...] = ()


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
    temperature: Temperature | None = None
    max_tokens: MaxTokens | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    response_schema: dict[str, Any] | None = None
    stream: bool = False
    literal: Annotated[bool, Meta(description="Leaves every {{name}} in the file as it is.")] = False
    report: Annotated[Literal["rag"], Meta(description="Scores the run by component and topic.")] | None = None
    tags: tuple[str, ...] = ()
    variables: dict[str, str] | None = None
    secrets: Annotated[tuple[Name, ...], Meta(description="Environment variables whose values must not leak.")] = ()
    redaction: Redaction | None = None
    system_prompt: str | None = field(default=None, name="system_prompt")
    setup: SetupBlock | None = None
    tools: tuple[ToolEntry, ...] = ()
    max_steps: MaxSteps | None = None
    variants: Annotated[tuple[VariantEntry, ...], Meta(min_length=1)] | None = None
    todo: Annotated[tuple[str, ...], Meta(description="What is missing. Until it is empty, the file is refused.")] = ()
    teardown: TeardownBlock | None = None
    stress: StressBlock | None = None
    thresholds: ThresholdsBlock | None = None
    redteam: RedteamBlock | None = None
