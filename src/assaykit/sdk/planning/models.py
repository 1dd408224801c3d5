"""Decides which model each name means, how to reach it, and where every value came from."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.interface import way_to_set
from assaykit.core.model import Model, Price, Rates
from assaykit.core.run import Setting
from assaykit.core.settings import ProviderConfig
from assaykit.core.text import did_you_mean
from assaykit.detect.masking import secrets_sent
from assaykit.sdk.planning.endpoints import SAVED, Found, Settings, refuse_unset
from assaykit.sdk.project import Project, user_cache_folder
from assaykit.targets.prices import price_of
from assaykit.targets.providers import (
    DEFAULT_PROVIDER,
    DEFAULT_RETRIES,
    FRAMEWORKS,
    PROVIDERS,
    ROUTER,
    known_name,
    split_model,
)

_WAYS_IN = ("api_key", "base_url", "resource_name", "region", "headers", "organization")
_SHORTEST_SECRET = 8  # keyless servers are given words such as "unused", which must not be masked in replies


class Choice(NamedTuple):
    """What one level of settings says about the model."""

    provider: str | None
    model: str | None
    source: str

    def parsed(self) -> "Choice":
        """Beside a provider the model's name is taken whole; alone, it may start with a provider."""
        if self.provider:
            provider = self.provider if "${" in self.provider else known_name(self.provider)
            return Choice(provider, self.model and self.model.removeprefix(f"{self.provider}:"), self.source)
        return Choice(*split_model(self.model), self.source) if self.model else self


class Overrides(NamedTuple):
    """A scenario's `providerConfig`, which holds only for the provider that it was written for."""

    provider: str | None
    config: ProviderConfig | None
    source: str


class Resolver:
    def __init__(self, project: Project, keyless: bool = False, saved: dict[str, ProviderConfig] | None = None) -> None:
        """A `saved` provider's address and key belong together: neither is ever paired with one from elsewhere."""
        self._saved = saved or {}
        self._keyless = keyless
        self._project = project
        self.settings: dict[Setting, None] = {}
        self.secrets: set[str] = set()
        self._models: dict[tuple[object, ...], Model] = {}
        self.config_choice = Choice(project.config.provider, project.config.model, project.config_source)

    def provider_of(self, choices: Sequence[Choice]) -> tuple[str, str]:
        """The provider that the strongest choice names, and that choice's source."""
        named = ((choice.provider, choice.source) for choice in map(Choice.parsed, choices) if choice.provider)
        return next(named, (DEFAULT_PROVIDER, "default"))

    def resolve(self, choices: Sequence[Choice], overrides: Overrides, role: str, scope: str) -> Model:
        """`choices` come strongest first."""
        named, provider_source = self.provider_of(choices)
        refuse_unset(named, "the provider", provider_source)
        embeds = role == "embedder"
        # A model that was named together with its provider, as in local:x, means nothing to another one.
        usable = [c.parsed() for c in choices if c.provider or c.parsed().provider in (None, named)]
        names = [Found(choice.model, choice.source) for choice in usable if choice.model is not None]
        if not embeds:
            configs = self._configs(named, overrides)
            names += [
                Found(name, source) for config, source in configs if (name := config.default_model or config.model)
            ]
        provider = named
        if named == ROUTER:
            prefix, rest = split_model(names[0].value) if names else (None, "")
            underlying = next(
                (c.underlying_provider for c, _ in self._configs(ROUTER, overrides) if c.underlying_provider), None
            )
            provider = prefix or known_name(underlying or DEFAULT_PROVIDER)
            names = [Found(rest, names[0].source)] if prefix else names
        if provider not in PROVIDERS:
            raise AssayError(_unknown(provider, provider_source))

        settings = self.settings_of(provider, overrides, routed=named == ROUTER)
        preset, deployment = PROVIDERS[provider], settings.deployment(embeds)
        # ArtemisKit's deployment stands for the model under test, whatever that is called. Other names are deployments.
        if names and (role in ("judge", "simulator", "probe") or self._project.is_bare):
            deployment = Found(None, "")
        names += [deployment, Found(preset.embedding_model if embeds else preset.chat_model, "default")]
        name, name_source = next((found for found in names if found.value is not None), (None, ""))
        if name is None:
            raise AssayError(
                f"`{provider}` has no default {'embedding ' * embeds}model; name one, as in {provider}:MODEL"
            )
        if not name.strip():
            raise AssayError(f"the model's name from {name_source} is empty; give one such as openai:gpt-4o-mini")
        refuse_unset(name, "the model", name_source)
        self.record(f"{role}.provider", provider, provider_source, scope)
        self.record(f"{role}.model", name, name_source, scope)
        if deployment.value:
            self.record(f"{role}.deployment", *deployment, scope)
        key = provider, name, embeds, deployment.value, repr(settings.configs)
        if key not in self._models:  # a thousand files may name the same one
            self._models[key] = self._connected(settings, name, embeds, deployment.value)
        return self._models[key]

    def settings_of(self, provider: str, overrides: Overrides, routed: bool = False) -> Settings:
        configs = self._configs(provider, overrides)
        if any(source == SAVED for _, source in configs):
            return Settings(provider, configs, None)
        for config, source in self._configs(ROUTER, overrides):
            # The router's key goes only to the provider that it was written for.
            if known_name(config.underlying_provider or (provider if routed else "")) != provider:
                continue
            if not (config.underlying_provider or config.base_url or self._router_key_is_for(provider, source)):
                config = replace(config, api_key=None)
            configs.insert(0 if routed else len(configs), (config, source))
        return Settings(provider, configs, self._project.environment)

    def _router_key_is_for(self, provider: str, source: str) -> bool:
        """With no `underlyingProvider`, the model beside the key says whose it is, and a provider's own key wins."""
        beside = split_model(self._project.config.model or "")[0] if source == self._project.config_source else None
        has_own = any(os.environ.get(name) for name in PROVIDERS[provider].keys)
        return beside == provider or (beside is None and (provider == DEFAULT_PROVIDER or not has_own))

    def record(self, name: str, value: str | float | None, source: str, scope: str) -> None:
        self.settings[Setting(name, value, source, scope)] = None

    def _configs(self, provider: str, overrides: Overrides) -> list[tuple[ProviderConfig, str]]:
        project = self._project
        found = [(overrides.config, overrides.source)] if overrides.provider == provider else []
        found += [
            (config, project.config_source)
            for name, config in project.config.providers.items()
            if known_name(name) == provider
        ]
        configs = [(config, source) for config, source in found if config]
        own = overrides.config if overrides.provider == provider else None
        if provider not in self._saved or (own and (own.base_url or own.resource_name or own.api_key)):
            return configs
        rest = [(replace(config, **dict.fromkeys(_WAYS_IN)), source) for config, source in configs]
        return [*rest[: bool(own)], (self._saved[provider], SAVED), *rest[bool(own) :]]

    def _connected(self, settings: Settings, name: str, embeds: bool, deployment: str | None) -> Model:
        provider, preset = settings.provider, PROVIDERS[settings.provider]
        key = settings.key()
        if preset.needs_key and not (key.value or self._keyless):
            keyless = " (to any word, for a server that needs none)" if provider == "openai" else ""
            raise AssayError(
                f"{provider}:{name} needs an API key: set {preset.keys[0]} in the environment or in .env{keyless}. "
                f"To use no key at all, run a model on this machine: akit run -m local:{PROVIDERS['local'].chat_model}"
            )
        if not (key.value.isascii() and key.value.isprintable()):
            raise AssayError(
                f"the API key from {key.source} holds a line break or a non-ASCII character; copy it again"
            )
        url = Found("", "") if preset.protocol == "local" else settings.base_url()
        timeout = settings.pick("timeout", default=preset.timeout_s * 1000)
        retries = settings.pick("max_retries", default=DEFAULT_RETRIES)
        protocol, ca_file = settings.pick("protocol").value or preset.protocol, settings.pick("ca_file").value
        if protocol != preset.protocol and preset.protocol != "chat":
            raise AssayError(
                f"`{provider}` does not speak the `{protocol}` protocol; remove `protocol` from its settings"
            )
        model = Model(
            provider=provider,
            name=name,
            protocol=protocol,
            embeds=embeds,
            deployment=deployment,
            api_key=key.value,
            key_source=key.source,
            headers=settings.headers(),
            ca_file=ca_file and str(self._project.root / ca_file),
            context_tokens=settings.pick("context_tokens").value,
            timeout_s=timeout.value / 1000,
            retries=retries.value,
            price=self.price(provider, name),
            **settings.particulars(url.value),
        )
        sent = [model.api_key, *secrets_sent(model.base_url, model.headers)]
        self.secrets |= {secret for secret in sent if len(secret) >= _SHORTEST_SECRET}
        if url.value:
            self.record("baseUrl", model.endpoint, url.source, provider)
        if key.value:
            self.record("apiKey", None, key.source, provider)
        self.record("timeout", *timeout, provider)
        self.record("maxRetries", *retries, provider)
        return model

    def price(self, provider: str, name: str) -> Price | None:
        listed = self._project.config.pricing
        if own := listed.get(f"{provider}:{name}") or listed.get(name):
            fresh = own.input or 0
            cached = fresh if own.cached_input is None else own.cached_input
            return (Rates(fresh, own.output or 0, cached, fresh, call=own.call or 0),)
        if not (preset := PROVIDERS.get(provider)):  # the user's own system
            return None
        if preset.protocol == "local":
            return (Rates(0, 0, 0, 0),)
        return price_of(preset.prices or provider, name, user_cache_folder())


def _unknown(provider: str, source: str) -> str:
    if provider in FRAMEWORKS:
        remedy = f"name your own chain or agent, as module:attribute, with {way_to_set('target')}"
        return f"`{provider}` (from {source}) has no models; {remedy}"
    return f"unknown provider `{provider}` (from {source}); {did_you_mean(provider, PROVIDERS)}"
