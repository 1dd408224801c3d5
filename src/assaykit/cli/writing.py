"""Waits for a model to write a scan's material."""

import asyncio
import gc
from collections.abc import Coroutine
from typing import Any, TypeVar

from assaykit.cli.console import complain
from assaykit.sdk.authoring import Account

T = TypeVar("T")


def written(work: Coroutine[Any, Any, T], account: Account) -> T:
    gc.enable()
    try:
        return asyncio.run(work)
    except KeyboardInterrupt:
        complain("; ".join(filter(None, ["interrupted", account.how_to_go_on])), "note")
        raise
