"""Decides which model each name means, how to reach it, and where every value came from."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from assaykit.core.errors import AssayError
from assaykit.core.model import Model, Price, Rates
from assaykit.core.run import Setting
from assaykit.core.settings import ProviderConfig
from assaykit.core.text import did_you_mean
from assaykit.detect.masking import names_a_secret
from assaykit.files.environment import REFERENCE
from assaykit.sdk.project import Project, user_cache_folder
from assaykit.targets.prices import price_of
from assaykit.targets.providers import DEFAULT_PROVIDER, DEFAULT_RETRIES, KNOWN, PROVIDERS, split_model

_SHORTEST_SECRET = 8  # keyless servers are given words such as "unused", which must not be masked in replies


class Choice(NamedTuple):
    """What one level of settings says about the model."""

    provider: str | None
    model: str | None
    source: str

    def parsed(self) -> "Choice":
        """Beside a provider the model's name is taken whole; alone, it may start with a provider."""
        if self.provider:
            provider = self.provider if "${" in self.provider else self.provider.lower()
            return Choice(provider, self.model and self.model.removeprefix(f"{provider}:"), self.source)
        return Choice(*split_model(self.model), self.source) if self.model else self


class Overrides(NamedTuple):
    """A scenario's `providerConfig`, which holds only for the provider that it was written for."""

    provider: str | None
    config: ProviderConfig | None
    source: str


class Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.settings: dict[Setting, None] = {}
        self.secrets: set[str] = set()
        self.config_choice = Choice(project.config.provider, project.config.model, project.config_source)

    def provider_of(self, choices: Sequence[Choice]) -> tuple[str, str]:
        """The provider that the strongest choice names, and that choice's source."""
        named = ((choice.provider, choice.source) for choice in map(Choice.parsed, choices) if choice.provider)
        return next(named, (DEFAULT_PROVIDER, "default"))

    def resolve(self, choices: Sequence[Choice], overrides: Overrides, role: str, scope: str) -> Model:
        """`choices` come strongest first."""
        provider, provider_source = self.provider_of(choices)
        _refuse_unset(provider, "the provider", provider_source)
        if provider not in PROVIDERS:
            raise AssayError(_unavailable(provider, provider_source))
        preset, embeds = PROVIDERS[provider], role == "embedder"
        configs = [(self._project.config.providers.get(provider), self._project.config_source)]
        if overrides.provider == provider:
            configs.insert(0, (overrides.config, overrides.source))

        # A model that was named together with its provider, as in local:x, means nothing to another one.
        usable = [c.parsed() for c in choices if c.provider or c.parsed().provider in (None, provider)]
        names = [(choice.model, choice.source) for choice in usable]
        if not embeds:
            names += [(config.default_model or config.model, source) for config, source in configs if config]
        names.append((preset.embedding_model if embeds else preset.chat_model, "default"))
        name, name_source = next(((name, source) for name, source in names if name is not None), ("", ""))
        if not name.strip():
            raise AssayError(f"the model's name from {name_source} is empty")
        _refuse_unset(name, "the model", name_source)
        self.record(f"{role}.provider", provider, provider_source, scope)
        self.record(f"{role}.model", name, name_source, scope)
        return self._connected(provider, name, embeds, [(config, source) for config, source in configs if config])

    def _connected(self, provider: str, name: str, embeds: bool, configs: list[tuple[ProviderConfig, str]]) -> Model:
        preset = PROVIDERS[provider]

        def pick(field: str, *variables: str | None, default: Any = None) -> tuple[Any, str]:
            given = [(getattr(config, field), source) for config, source in configs]
            given += [(os.environ.get(each), self._project.environment.source(each)) for each in variables if each]
            absent = (None, "", *(f"${{{each}}}" for each in variables))
            value, source = next((found for found in given if found[0] not in absent), (default, "default"))
            _refuse_unset(value, f"a setting of `{provider}`", source)
            return value, source

        key, key_source = pick("api_key", preset.key_variable, default="")
        if preset.key_variable and not key.strip():
            raise AssayError(
                f"{provider}:{name} needs an API key: set {preset.key_variable} in the environment or in .env "
                "(to any word, for a server that needs none). To use no key at all, run a model on this machine: "
                f"-m local:{PROVIDERS['local'].chat_model}"
            )
        url, url_source = pick("base_url", preset.url_variable, default=preset.base_url)
        if preset.base_url and not re.match(r"(?i)https?://[^/]", url.strip()):
            raise AssayError(f"the base URL from {url_source} must start with http:// or https://")
        headers = dict(pick("headers", default={})[0])
        if organization := pick("organization", *preset.organization_variables)[0]:
            headers["openai-organization"] = organization
        timeout_ms, timeout_source = pick("timeout", default=preset.timeout_s * 1000)
        retries, retries_source = pick("max_retries", default=DEFAULT_RETRIES)
        ca_file = pick("ca_file")[0]
        model = Model(
            provider=provider,
            name=name,
            embeds=embeds,
            base_url=url.strip() if preset.base_url else "",
            api_key=key.strip(),
            key_source=key_source,
            headers=tuple((header.lower(), value) for header, value in headers.items()),
            ca_file=ca_file and str(self._project.root / ca_file),
            timeout_s=timeout_ms / 1000,
            retries=retries,
            price=self._price(provider, name),
        )
        self.secrets |= {secret for secret in _credentials(model) if len(secret) >= _SHORTEST_SECRET}
        if preset.key_variable:
            self.record("baseUrl", model.endpoint, url_source, provider)
            self.record("apiKey", None, key_source, provider)
        self.record("timeout", timeout_ms, timeout_source, provider)
        self.record("maxRetries", retries, retries_source, provider)
        return model

    def _price(self, provider: str, name: str) -> Price | None:
        listed = self._project.config.pricing
        if own := listed.get(f"{provider}:{name}") or listed.get(name):
            return (
                Rates(own.input, own.output, own.input if own.cached_input is None else own.cached_input, own.input),
            )
        return (Rates(0, 0, 0, 0),) if PROVIDERS[provider].free else price_of(provider, name, user_cache_folder())

    def record(self, name: str, value: str | float | None, source: str, scope: str) -> None:
        self.settings[Setting(name, value, source, scope)] = None


def _refuse_unset(value: Any, what: str, source: str) -> None:
    if isinstance(value, str) and (unset := REFERENCE.search(value)):
        raise AssayError(
            f"{what} in {source} needs {unset[1]}; set it, or give a default as in ${{{unset[1]}:-default}}"
        )


def _credentials(model: Model) -> list[str]:
    in_headers = [value.split()[-1] for name, value in model.headers if value.strip() and names_a_secret(name)]
    in_url = re.findall(r"://(?:[^/:@]*:)?([^/]*)@", model.base_url)
    in_query = [value for name, value in re.findall(r"[?&]([^=&]+)=([^&]+)", model.base_url) if names_a_secret(name)]
    return [model.api_key, *in_headers, *in_url, *in_query]


def _unavailable(provider: str, source: str) -> str:
    if provider not in KNOWN:
        return f"unknown provider `{provider}` (from {source}); {did_you_mean(provider, PROVIDERS)}"
    return (
        f"the provider `{provider}` (from {source}) is not available in this version. Use -p openai, which reaches "
        "any OpenAI-compatible server through OPENAI_BASE_URL, or -m local:MODEL"
    )
