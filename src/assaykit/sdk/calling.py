"""Models by name for Python callers, with the same targets that a run uses."""

import asyncio
import os
import weakref
from typing import Any

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.run import Spend
from assaykit.core.settings import ProviderConfig
from assaykit.sdk.models import Choice, Overrides, Resolver
from assaykit.sdk.project import Project
from assaykit.targets.managed import Managed
from assaykit.targets.meter import Meter
from assaykit.targets.providers import connect, known_name
from assaykit.targets.throttle import CEILING, Throttle

_FROM_ENVIRONMENT = "os.environ/"


class Directory:
    """Named sets of provider settings, and the targets made from them. No config file or `.env` is read."""

    def __init__(self) -> None:
        self._aliases: dict[str, tuple[str, dict[str, Any]]] = {}
        # A target's waiters belong to one event loop, and a program may run several in turn.
        self._targets: weakref.WeakKeyDictionary[Any, dict[Any, Managed]] = weakref.WeakKeyDictionary()

    def configure(self, name: str, provider: str, settings: dict[str, Any]) -> None:
        """`settings` are `ProviderConfig`'s fields. A value such as "os.environ/VAR" is read at the first call."""
        ProviderConfig(**settings)
        self._aliases[name] = known_name(provider), settings
        self._targets.clear()

    def target(self, name: str, embeds: bool = False, responses: bool = False) -> Managed:
        """Raises `AssayError` if `name` cannot be called. Here a 429 uses up a retry, like any passing fault."""
        targets = self._targets.setdefault(asyncio.get_running_loop(), {})
        if (key := (name, embeds, responses)) not in targets:
            choice, config = self._meaning(name)
            if responses:
                config = replace(config, protocol="responses")
            resolver = Resolver(Project(bare=True))
            overrides = Overrides(resolver.provider_of([choice])[0], config, "configure()")
            model = resolver.resolve([choice], overrides, "embedder" if embeds else "target", "")
            targets[key] = Managed(model, connect(model), Throttle(CEILING), Meter(Spend(), None), patient=False)
        return targets[key]

    def _meaning(self, name: str) -> tuple[Choice, ProviderConfig]:
        for alias, (provider, settings) in self._aliases.items():
            if name.startswith((f"{alias}/", f"{alias}:")):
                return Choice(provider, name[len(alias) + 1 :], "the call"), _config(settings)
        choice = Choice(None, name, "the call")
        if "openai" in self._aliases and choice.parsed().provider is None:  # a bare name is OpenAI's
            return self._meaning(f"openai/{name}")
        return choice, ProviderConfig()


def _config(settings: dict[str, Any]) -> ProviderConfig:
    def value(given: Any) -> Any:
        if not (isinstance(given, str) and given.startswith(_FROM_ENVIRONMENT)):
            return given
        if not (found := os.environ.get(variable := given.removeprefix(_FROM_ENVIRONMENT))):
            raise AssayError(f"configure() names the environment variable {variable}, which is not set")
        return found

    return ProviderConfig(**{name: value(given) for name, given in settings.items()})


shared = Directory()  # what `llm.configure` changes, and what `llm` and `agents` call through
