"""Calls users' functions so that nothing they do, from blocking to `exit()`, can hold up or end a run."""

import asyncio
import contextvars
import functools
import inspect
import time
import traceback
import weakref
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from assaykit.core.errors import CallError
from assaykit.core.threads import in_thread
from assaykit.core.watchdog import Deadline, Watchdog

# On a cluster, what makes each call on a worker instead.
ELSEWHERE = contextvars.ContextVar[Callable[..., Awaitable[Any]] | None]("elsewhere", default=None)
_WATCHDOGS = weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Watchdog]()
_PLUMBING = (str(Path(__file__).parent.parent), str(Path(asyncio.__file__).parent))
REFERENCE = r"(?:[\w./-]+|.+\.py):[\w.]+"  # module:function. A file's path may hold a drive or a space


class Raised(CallError):
    """The user's code raised `error`."""

    def __init__(self, error: BaseException, who: str) -> None:
        super().__init__(described(error, who))
        self.error = error


async def call_user_code(
    function: Callable[..., Any], arguments: tuple[Any, ...], timeout_s: float, who: str, awaited: bool | None = None
) -> Any:
    """A plain function runs on another thread. Raises `CallError`, which names the code as `who`."""
    if elsewhere := ELSEWHERE.get():
        return await elsewhere(function, arguments, timeout_s, who, awaited)
    loop = asyncio.get_running_loop()
    deadline = Deadline(_WATCHDOGS.get(loop) or _WATCHDOGS.setdefault(loop, Watchdog()), time.monotonic() + timeout_s)
    try:
        with deadline:
            if is_async(function) if awaited is None else awaited:
                result = await function(*arguments)
            else:
                result = await in_thread(functools.partial(function, *arguments))
            return await result if type(result) is not str and inspect.isawaitable(result) else result
    except BaseException as error:  # such as exit() or pytest.fail()
        task = asyncio.current_task()
        if (isinstance(error, KeyboardInterrupt) and is_async(function)) or task is None or task.cancelling():
            raise
        if deadline.expired:
            raise CallError(
                f"{who} did not return within {timeout_s:g} s; raise the timeout if it needs longer"
            ) from None
        raise Raised(error, who) from None


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Without `**keywords`. A built-in with no signature is taken to have one."""
    try:
        return [each for each in inspect.signature(function).parameters.values() if each.kind != each.VAR_KEYWORD]
    except ValueError:
        return [inspect.Parameter("prompt", inspect.Parameter.POSITIONAL_ONLY)]


def described(error: BaseException, who: str) -> str:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PLUMBING)]
    summary = "".join(traceback.format_exception_only(error)).strip()
    # The first line must be enough, because summaries clip the rest.
    place = "".join(f" ({Path(frame.filename).name}:{frame.lineno})" for frame in report.stack[-1:])
    return f"{who} raised {summary}{place}\n{''.join(report.format())}".rstrip()
