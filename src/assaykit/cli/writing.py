"""Waits for a model to write a scan's material."""

import asyncio
import gc
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from assaykit.cli.console import complain, preparing
from assaykit.sdk.authoring import Account
from assaykit.sdk.progress import Steps

T = TypeVar("T")


def written(work: Callable[[Steps], Coroutine[Any, Any, T]], account: Account) -> T:
    gc.enable()
    try:
        with preparing("waiting for the model") as steps:
            return asyncio.run(work(steps))
    except KeyboardInterrupt:
        complain("; ".join(filter(None, ["interrupted", account.how_to_go_on])), "note")
        raise
