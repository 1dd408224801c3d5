"""Runs users' code so that nothing it does, from blocking to `exit()`, can hold up or end the run."""

import asyncio
import contextlib
import contextvars
import functools
import queue
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from assaykit.core.conversation import Reply, Request
from assaykit.core.dialogue import Crash
from assaykit.core.errors import CallFault
from assaykit.targets.apps.app import App
from assaykit.targets.apps.reading import storable

T = TypeVar("T")
Parts = list[Future[Any]]  # a call, and the threads that it has started
_PARTS: contextvars.ContextVar[Parts] = contextvars.ContextVar("parts")
_PLUMBING = tuple(str(Path(file).parent) for file in (__file__, asyncio.__file__))


class Hosted(App):
    """An application that runs in this process."""

    # An object made by the caller may be tied to the caller's event loop; code loaded by name gets its own.
    own_loop = False
    on_abandoned: Callable[[Parts, float], None] | None = None

    async def __call__(self, request: Request, /) -> Reply:
        try:
            return storable(await super().__call__(request))
        except CallFault:
            raise
        except Exception as error:  # reading a result may run its code too
            raise Crash(_described(error), Reply(None)) from None

    async def host(self, work: Callable[[], Awaitable[T]], passes: tuple[type[CallFault], ...] = ()) -> T:
        """Whatever `work` raises becomes a `Crash`, except the kinds in `passes`."""
        outcome: Future[tuple[Any, BaseException | None]] = Future()
        parts: Parts = [outcome]

        async def guarded() -> None:
            if outcome.set_running_or_notify_cancel():
                _PARTS.set(parts)
                try:
                    outcome.set_result((await work(), None))
                except BaseException as error:
                    outcome.set_result((None, error))

        began = time.monotonic()
        task = asyncio.run_coroutine_threadsafe(guarded(), _loop() if self.own_loop else asyncio.get_running_loop())
        result: T
        try:
            result, error = await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            outcome.cancel()
            task.cancel()
            if self.on_abandoned:
                self.on_abandoned(parts, time.monotonic() - began)
            raise
        if error is None:
            return result
        raise error if isinstance(error, passes) else Crash(_described(error), Reply(None))


async def in_thread(work: Callable[[], T]) -> T:
    future: Future[T] = _threads().submit(contextvars.copy_context().run, work)
    try:
        return await asyncio.wrap_future(future)
    except TimeoutError:  # asyncio hands on a copy, without the traceback
        return future.result()


def _described(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PLUMBING)]
    summary = "".join(traceback.format_exception_only(error)).strip()
    # The first line must be enough, because summaries clip the rest.
    place = "".join(f" ({Path(frame.filename).name}:{frame.lineno})" for frame in report.stack[-1:])
    return f"the target raised {summary}{place}\n{''.join(report.format())}".rstrip()


class _Threads(ThreadPoolExecutor):
    """Daemons, so that one that hangs does not hold up the exit.

    The last one to finish is used next, so code that runs one call at a time keeps its thread and what is tied to it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._idle: list[queue.SimpleQueue[Any]] = []

    def submit(self, function: Callable[..., T], /, *arguments: Any, **named: Any) -> Future[T]:
        future: Future[T] = Future()
        _PARTS.get([]).append(future)
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        inbox.put((future, functools.partial(function, *arguments, **named)))
        return future

    def _serve(self, inbox: queue.SimpleQueue[Any]) -> None:
        while True:
            future, work = inbox.get()
            settle = _performed(future, work) if future.set_running_or_notify_cancel() else None
            self._idle.append(inbox)
            if settle:
                settle()


def _performed(future: Future[T], work: Callable[[], T]) -> Callable[[], None]:
    try:
        try:
            return functools.partial(future.set_result, work())
        except (StopIteration, GeneratorExit) as error:  # which a coroutine cannot be handed
            raise RuntimeError(repr(error)) from error
    except BaseException as error:
        return functools.partial(future.set_exception, error)


_threads = functools.cache(_Threads)


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for all calls, because users' async clients stay tied to the loop that first used them."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_threads())

    def serve() -> None:
        while True:
            with contextlib.suppress(SystemExit, KeyboardInterrupt):  # from a task, whose waiter gets it as well
                loop.run_forever()

    threading.Thread(target=serve, daemon=True).start()
    return loop
