"""The table of providers, and the target that each one's models get."""

import importlib
from pathlib import Path

import msgspec
import yaml_rs

from assaykit.core.conversation import Record, Target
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


PROVIDERS = msgspec.convert(
    yaml_rs.loads(Path(__file__).with_suffix(".yaml").read_text("utf-8"), parse_datetime=False), dict[str, Provider]
)
DEFAULT_PROVIDER = "openai"
DEFAULT_RETRIES = 2
ROUTER = "vercel-ai"  # ArtemisKit's name for "whichever provider the model or `underlyingProvider` names"
FRAMEWORKS = ("langchain", "deepagents")  # which name no model, but the kind of a user's own target
_ALIASES = {alias: name for name, provider in PROVIDERS.items() for alias in provider.aliases}
KNOWN = (*PROVIDERS, *_ALIASES, ROUTER, *FRAMEWORKS)


def known_name(provider: str) -> str:
    return _ALIASES.get(provider.lower(), provider.lower())


def split_model(text: str) -> tuple[str | None, str]:
    """`provider:model` or `provider/model` as its two parts. Any other name is a model's, whole."""
    for separator in ":/":
        provider, found, name = text.partition(separator)
        if found and provider in KNOWN:
            return known_name(provider), name
    return None, text


def connect(model: Model) -> Target:
    """The bare target for `model`. For a local model this loads the weights."""
    if model.protocol == "local":
        from assaykit.targets.local import LocalModel

        return LocalModel(model.name)
    from assaykit.targets.remote import RemoteEmbedder, RemoteModel

    wire = getattr(importlib.import_module(f"assaykit.targets.wire.{model.protocol}"), model.protocol.capitalize())(
        model
    )
    return RemoteEmbedder(wire) if model.embeds else RemoteModel(wire)
