"""The config file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from assaykit.core.settings import ProviderConfig, Redaction, Section
from assaykit.core.text import did_you_mean, near_miss
from assaykit.detect.patterns import finder
from assaykit.files.conform import conform
from assaykit.files.document import Document
from assaykit.files.environment import Environment
from assaykit.files.issues import Address
from assaykit.targets.providers import KNOWN, is_known

CONFIG_NAMES = ("assaykit.yaml", "assaykit.yml", "artemis.config.yaml", "artemis.config.yml", "artemis.yaml")
# Falling back from these would call another model or host, so an unset variable stays, for a run to refuse.
_NEVER_DEFAULTED = ("provider", "model", "defaultModel", "judge", "baseUrl", "apiKey")
Dollars = Annotated[float, Meta(ge=0, le=1e6, description="US dollars for a million tokens.")]


class Storage(Section, frozen=True):
    type: Literal["local", "postgres", "supabase"] | None = None  # without one, `url` decides
    base_path: str | None = None
    url: str | None = None
    anon_key: str | None = None
    bucket: str | None = None


class Output(Section, frozen=True):
    format: Literal["json", "html", "both"] = "json"
    dir: str = "./artemis-output"


class Ci(Section, frozen=True):
    fail_on_regression: bool = True
    regression_threshold: Annotated[float, Meta(ge=0, le=1)] = 0.05
    baseline_strategy: Literal["latest", "tagged", "specific"] = "latest"
    baseline_run_id: str | None = None
    baseline_file: str | None = None


class Pricing(Section, frozen=True, kw_only=True):
    input: Dollars | None = None
    output: Dollars | None = None
    cached_input: Dollars | None = None
    call: Dollars | None = None

    @property
    def is_whole(self) -> bool:
        if (self.input, self.output, self.cached_input) == (None, None, None):
            return self.call is not None
        return self.input is not None and self.output is not None


class Config(Section, frozen=True):
    """Settings for every run in a project."""

    project: str | None = None
    provider: str | None = None
    model: str | None = None
    judge: str | None = None
    scenarios_dir: str = "./scenarios"
    providers: dict[str, ProviderConfig | None] = field(default_factory=dict)
    pricing: dict[str, Pricing] = field(default_factory=dict)
    redaction: Redaction | None = None
    storage: Storage | None = None
    output: Output | None = None
    ci: Ci | None = None


def find_config(start: Path) -> Path | None:
    """The nearest config file in `start` or above it."""
    return next(
        (file for folder in (start, *start.parents) for name in CONFIG_NAMES if (file := folder / name).is_file()), None
    )


def is_config_name(path: Path) -> bool:
    return path.name in CONFIG_NAMES or path.name.endswith((".config.yaml", ".config.yml"))


def read_config(document: Document, environment: Environment) -> Config | None:
    """None if the document has errors."""
    config = conform(document, expanded(document.data or {}, environment), Config)
    if config:
        check_provider(document, config.provider, ("provider",))
        check_redaction(document, config.redaction, ("redaction",))
        for name, price in config.pricing.items():
            if not price.is_whole:
                needs = "`input` and `output`, in dollars for a million tokens, or `call`, for each call, or all three"
                document.report(("pricing", name), f"the price of `{name}` needs {needs}", "schema-required")
        for name in config.providers:
            if not is_known(name) and (guess := near_miss(name, KNOWN)):
                document.report(
                    ("providers", name), f"unknown provider `{name}`; did you mean `{guess}`?", "schema-choice"
                )
    return None if document.errors else config


def expanded(settings: Any, environment: Environment, key: Any = None) -> Any:
    """`settings` with `${VAR}` expanded. One that comes to nothing is left out, as if it were not there."""
    if isinstance(settings, list):
        return [expanded(item, environment) for item in settings]
    if isinstance(settings, dict):
        found = {key: expanded(value, environment, key) for key, value in settings.items()}
        return {key: value for key, value in found.items() if value != "" or settings[key] == ""}
    return environment.expand(settings, keep_unset=key in _NEVER_DEFAULTED) if isinstance(settings, str) else settings


def check_provider(document: Document, name: str | None, address: Address) -> None:
    if name and "${" not in name and not is_known(name.lower()):
        document.report(address, f"unknown provider `{name}`; {did_you_mean(name, KNOWN)}", "schema-choice")


def check_redaction(document: Document, redaction: Redaction | None, address: Address) -> None:
    for index, pattern in enumerate((redaction and redaction.patterns) or ()):
        try:
            finder(pattern)
        except ValueError as error:
            document.report((*address, "patterns", index), str(error), "invalid-pattern")
