"""What a plugin needs in order to add a provider or attacks. A check is added by `Check.register`."""

import os
from pathlib import Path

from assaykit.core.conversation import Delta, Message, Reply, Request, Target, ToolCall, Usage
from assaykit.core.errors import CallError, RateLimited, Transient, Unusable
from assaykit.core.model import Model
from assaykit.targets.plugged import add_provider

__all__ = [
    "CallError",
    "Delta",
    "Message",
    "Model",
    "RateLimited",
    "Reply",
    "Request",
    "Target",
    "ToolCall",
    "Transient",
    "Unusable",
    "Usage",
    "add_attacks",
    "add_provider",
]


def add_attacks(file: str | os.PathLike[str]) -> None:
    """Adds a YAML file's `goals` and `techniques` to every red-team scan. It is read when a scan needs it."""
    from assaykit.scan.redteam.catalogue import ADDED, catalogue

    ADDED[Path(file).resolve()] = None
    catalogue.cache_clear()
