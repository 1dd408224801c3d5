"""The providers that plugins add."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from assaykit.core.conversation import Reply, Request, Target
from assaykit.core.errors import AssayError, CallError, CallFault, Halt
from assaykit.core.model import Model
from assaykit.core.text import did_you_mean
from assaykit.targets.providers import KNOWN, OWN_TARGETS, PLUGGED, PROVIDERS, Provider

_PROTOCOLS = ("chat", "responses", "anthropic", "gemini", "ollama")
_APPS = ("function", "http", "https", "command")  # under which users' own systems are stored


def add_provider(name: str, target: Callable[[Model], Target] | None = None, **settings: Any) -> None:
    """Makes `NAME:model` mean a compatible service, or else whatever `target(model)` returns.

    `settings` are those of an entry in `providers.yaml`, such as `url`, `keys` and `chat_model`.
    """
    try:
        preset = msgspec.convert({"needs_key": bool(settings.get("keys"))} | settings, Provider)
    except msgspec.ValidationError as error:
        raise AssayError(f"a setting of the provider `{name}` is not valid: {error}") from None
    if preset.protocol not in _PROTOCOLS:
        raise AssayError(f"`{name}` has no protocol `{preset.protocol}`; {did_you_mean(preset.protocol, _PROTOCOLS)}")
    if preset.needs_key and not preset.keys:
        raise AssayError(f"`{name}` needs a key, so `keys` must name its environment variable")
    if target:
        preset = msgspec.structs.replace(preset, protocol=PLUGGED)
    for each in (name, *preset.aliases):
        if not re.fullmatch(r"[a-z][a-z0-9_-]+", each):
            raise AssayError(f"`{each}` is no name for a provider; use a lower-case word, as in acme or acme-eu")
        if each in KNOWN or each in _APPS:
            raise AssayError(f"the provider name `{each}` is taken; choose another")
    PROVIDERS[name] = preset
    KNOWN.update(dict.fromkeys((name, *preset.aliases), name))
    if target:
        OWN_TARGETS[name] = lambda model: Plugged(target, model)


class Plugged:
    """Holds a plugin's target to the contract, so that a fault in it is one trial's error."""

    def __init__(self, make: Callable[[Model], Target], model: Model) -> None:
        self._label = model.label
        try:
            self._target = make(model)
        except Exception as error:
            raise AssayError(f"the plugin cannot start {model.label}: {type(error).__name__}: {error}") from None

    async def __call__(self, request: Request) -> Reply:
        try:
            reply = await self._target(request)
        except (CallFault, Halt, TimeoutError):
            raise
        except Exception as error:
            raise CallError(f"{self._label} raised {type(error).__name__}: {error}") from None
        if not isinstance(reply, Reply):
            raise CallError(f"{self._label} must return a Reply; it gave {reply!r:.200}")
        try:  # a field of the wrong type would be stored, and then could not be read
            return msgspec.convert(msgspec.to_builtins(reply), Reply)
        except (TypeError, ValueError) as error:
            raise CallError(f"{self._label} returned a Reply that is not valid: {error}") from None
