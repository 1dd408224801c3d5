"""Models by name for Python callers, with the same targets that a run uses."""

import os
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.run import Spend
from assaykit.core.settings import ProviderConfig
from assaykit.core.text import did_you_mean
from assaykit.detect.masking import Scrubber
from assaykit.sdk.calls.loops import PerLoop
from assaykit.sdk.planning.models import Choice, Overrides, Resolver
from assaykit.sdk.project import Project
from assaykit.targets.managed import Managed
from assaykit.targets.meter import Meter
from assaykit.targets.providers import DEFAULT_PROVIDER, PROVIDERS, connect, known_name
from assaykit.targets.throttle import CEILING, Throttle

_FROM_ENVIRONMENT = "os.environ/"


class MissingKey(AssayError):
    """Neither `configure` nor the environment gives the provider's key."""


class Directory:
    """Named sets of provider settings, and the targets made from them. No config file or `.env` is read."""

    def __init__(self) -> None:
        self._aliases: dict[str, tuple[str, ProviderConfig]] = {}
        self.secrets: set[str] = set()
        self._targets: PerLoop[dict[tuple[str, bool, bool], Managed]] = PerLoop(dict)

    def configure(self, name: str, provider: str, settings: dict[str, Any]) -> None:
        """`settings` are `ProviderConfig`'s fields. A value such as "os.environ/VAR" is read at the first call."""
        if known_name(provider) not in PROVIDERS:
            raise AssayError(f"unknown provider `{provider}`; {did_you_mean(provider, PROVIDERS)}")
        spelling = {field.name: field.encode_name for field in msgspec.structs.fields(ProviderConfig)}
        if unknown := next((setting for setting in settings if setting not in spelling), None):
            raise AssayError(f"configure() has no setting `{unknown}`; {did_you_mean(unknown, spelling)}")
        try:
            config = msgspec.convert({spelling[setting]: value for setting, value in settings.items()}, ProviderConfig)
        except msgspec.ValidationError as error:
            raise AssayError(f"a setting given to configure() is not valid: {error}") from None
        self._aliases[name] = known_name(provider), config
        self._targets = PerLoop(dict)

    def target(self, name: str, embeds: bool = False, responses: bool = False) -> Managed:
        """Raises `AssayError` if `name` cannot be called. Here a 429 uses up a retry, like any passing fault.

        With `responses`, a provider that has a protocol of its own keeps to that.
        """
        targets = self._targets.get()
        if (key := (name, embeds, responses)) not in targets:
            targets[key] = self._connected(*key)
        return targets[key]

    def provider_of(self, name: str) -> str:
        return self._meaning(name)[0].parsed().provider or DEFAULT_PROVIDER

    def configured(self, choices: list[Choice]) -> tuple[list[Choice], Overrides] | None:
        """How a run reaches the strongest of `choices`, if `configure` has had a say in that."""
        strongest = next((choice for choice in choices if choice.model or choice.provider), Choice(None, None, ""))
        name = f"{strongest.provider}:{strongest.model or ''}" if strongest.provider else strongest.model or ""
        choice, config = self._meaning(name)
        if config == ProviderConfig():
            return None
        choice = Choice(choice.provider, choice.model or None, strongest.source)
        return [choice], Overrides(choice.provider, _with_variables(config), "llm.configure()")

    def scrubbed(self, text: str) -> str:
        """`text` without the credentials of any target made here."""
        return Scrubber(self.secrets)(text)

    def _connected(self, name: str, embeds: bool, responses: bool) -> Managed:
        (choice, config), provider = self._meaning(name), self.provider_of(name)
        preset, resolver = PROVIDERS.get(provider), Resolver(Project(bare=True))
        if responses and preset and preset.protocol == "chat":
            config = replace(config, protocol="responses")
        overrides = Overrides(provider, _with_variables(config), "configure()")
        if preset and preset.needs_key and not resolver.settings_of(provider, overrides).key().value:
            raise MissingKey(f"{name} needs an API key: set {preset.keys[0]}, or give api_key to llm.configure")
        model = resolver.resolve([choice], overrides, "embedder" if embeds else "target", "")
        self.secrets |= resolver.secrets
        throttle = Throttle(PROVIDERS[model.provider].most_calls or CEILING)
        return Managed(model, connect(model), throttle, Meter(Spend(), None), patient=False)

    def _meaning(self, name: str) -> tuple[Choice, ProviderConfig]:
        for alias, (provider, config) in self._aliases.items():
            if name.startswith((f"{alias}/", f"{alias}:")):
                return Choice(provider, name[len(alias) + 1 :], "the call"), config
        choice = Choice(None, name, "the call")
        # A provider's settings hold under each of its names, and a bare model is the default provider's.
        named = choice.parsed().provider or DEFAULT_PROVIDER
        for alias, (provider, config) in self._aliases.items():
            if known_name(alias) == named:
                return Choice(provider, choice.parsed().model, "the call"), config
        return choice, ProviderConfig()


def _with_variables(config: ProviderConfig) -> ProviderConfig:
    def value(setting: str, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: value(setting, each) for name, each in given.items()}
        if not (isinstance(given, str) and given.startswith(_FROM_ENVIRONMENT)):
            return given
        if not (found := os.environ.get(variable := given.removeprefix(_FROM_ENVIRONMENT))):
            kind = MissingKey if setting == "api_key" else AssayError
            raise kind(
                f"configure() takes `{setting}` from the environment variable {variable}, which is not set; "
                "set it first"
            )
        return found

    return ProviderConfig(**{name: value(name, given) for name, given in msgspec.structs.asdict(config).items()})


shared = Directory()  # what `llm.configure` changes, and what `llm` and `agents` call through
