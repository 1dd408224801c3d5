"""The table of providers, and the target that each one's models get."""

import importlib
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
import yaml_rs

from assaykit.core.conversation import Record, Target
from assaykit.core.entry_points import load_plugins
from assaykit.core.errors import AssayError
from assaykit.core.model import Model


class Provider(Record, frozen=True, forbid_unknown_fields=True):
    protocol: str = "chat"
    aliases: tuple[str, ...] = ()
    url: str | None = None
    url_variables: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    needs_key: bool = True
    chat_model: str | None = None
    embedding_model: str | None = None
    prices: str | None = None
    timeout_s: float = 60
    most_calls: int | None = None  # at once, where that is known


class _Presets(dict[str, Provider]):
    def __missing__(self, name: str) -> Provider:
        """A worker process is handed models whose names were looked up elsewhere."""
        load_plugins()
        if name not in self:
            raise AssayError(f"the provider `{name}` comes from a plugin that is not installed here; install it")
        return self[name]


_TABLE = yaml_rs.loads(Path(__file__).with_suffix(".yaml").read_text("utf-8"), parse_datetime=False)
PROVIDERS = _Presets(msgspec.convert(_TABLE, dict[str, Provider]))
PLUGGED = "plugin"  # the protocol of a provider that has a target of its own
OWN_TARGETS: dict[str, Callable[[Model], Target]] = {}
DEFAULT_PROVIDER = "openai"
DEFAULT_RETRIES = 2
ROUTER = "vercel-ai"  # ArtemisKit's name for "whichever provider the model or `underlyingProvider` names"
FRAMEWORKS = ("langchain", "deepagents")  # which name no model, but the kind of a user's own target
KNOWN = {name: name for name in (*PROVIDERS, ROUTER, *FRAMEWORKS)}  # each spelling, and the name that it stands for
KNOWN |= {alias: name for name, provider in PROVIDERS.items() for alias in provider.aliases}


def is_known(provider: str) -> bool:
    """Raises `AssayError` if it may be a plugin's, and one cannot be loaded."""
    if provider and provider not in KNOWN:
        load_plugins()
    return provider in KNOWN


def known_name(provider: str) -> str:
    return KNOWN[provider.lower()] if is_known(provider.lower()) else provider.lower()


def split_model(text: str) -> tuple[str | None, str]:
    """`provider:model` or `provider/model` as its two parts. Any other name is a model's, whole."""
    provider, *rest = re.split("[:/]", text, maxsplit=1)
    return (KNOWN[provider], rest[0]) if rest and is_known(provider) else (None, text)


def connect(model: Model) -> Target:
    """The bare target for `model`. For a local model this loads the weights."""
    if PROVIDERS[model.provider].protocol == PLUGGED:
        return OWN_TARGETS[model.provider](model)
    if model.protocol == "local":
        from assaykit.targets.local import LocalModel

        return LocalModel(model.name)
    from assaykit.targets.remote import RemoteEmbedder, RemoteModel

    module = importlib.import_module(f"assaykit.targets.wire.{model.protocol}")
    wire = getattr(module, model.protocol.capitalize())(model)
    return RemoteEmbedder(wire) if model.embeds else RemoteModel(wire)
