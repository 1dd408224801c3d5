"""Running many things at once, with none left running afterwards."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


@contextlib.asynccontextmanager
async def running(work: Iterable[Coroutine[Any, Any, T]]) -> AsyncIterator[list[asyncio.Task[T]]]:
    """Unlike a task group, it leaves exceptions unwrapped and cancels what is unfinished on any way out."""
    tasks: list[asyncio.Task[T]] = []
    try:
        tasks.extend(map(asyncio.create_task, work))
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
