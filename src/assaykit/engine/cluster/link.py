"""The driver's line to one worker."""

import asyncio
import contextlib
import itertools
import pickle
from collections.abc import Callable, Mapping
from typing import Any

import ray

from assaykit.core.errors import CallError, Halt
from assaykit.engine.cluster.pickling import Recipe, dumps

_CANCEL_S = 2
_MOST_CALLS = 10_000


class Lost(Halt):
    """The worker has gone. As a `Halt` it passes every check and driver on its way, so that none grades it."""


def new_actor(cpus: int) -> Any:
    """The class is local so that it is sent whole, and can report on a machine that has no assaykit."""

    class AssaykitWorker:
        async def greet(self) -> tuple[str | None, str, str]:
            """Its version of assaykit, and its node's address and id."""
            node = str(ray.util.get_node_ip_address()), ray.get_runtime_context().get_node_id()
            try:
                from assaykit.core.version import VERSION
            except ImportError:
                return None, *node
            return VERSION, *node

        async def do(self, name: str, *arguments: Any) -> Any:
            from assaykit.engine.cluster import worker

            return await getattr(worker, name)(*arguments)

    options = {"scheduling_strategy": "SPREAD", "max_concurrency": _MOST_CALLS, "enable_task_events": False}
    return ray.remote(num_cpus=cpus, **options)(AssaykitWorker).remote()  # type: ignore[call-overload]


class Link:
    """Calls made in one turn of the event loop travel together, and so do results that are ready together."""

    def __init__(self, actor: Any, recipes: Mapping[int, Recipe]) -> None:
        self.actor = actor
        self.is_lost = False
        self.on_lost: Callable[[Link], None] = lambda _: None
        self.waiting: dict[int, asyncio.Future[bytes | None]] = {}
        self._recipes = recipes
        self._numbers = itertools.count()
        self._outbox: list[tuple[int, bytes]] = []
        self._exchanges = 0

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Await `function` on the worker. Raises what it raises, or `Lost`."""
        if self.is_lost:
            raise Lost("its worker was lost")
        try:
            call = dumps((function, arguments), self._recipes)
        except Exception as error:
            raise CallError(f"the call cannot be sent to a worker: {error}") from None
        loop, number = asyncio.get_running_loop(), next(self._numbers)
        self.waiting[number] = waiter = loop.create_future()
        if not self._outbox:
            loop.call_soon(self._exchange, loop)
        self._outbox.append((number, call))
        try:
            outcome = await waiter
        except asyncio.CancelledError:
            await self._cancel(number)
            raise
        finally:
            del self.waiting[number]
            if self.is_lost and not self.waiting:
                self.kill()
        if outcome is None:
            raise Lost("its worker was lost")
        try:
            result, fault = pickle.loads(outcome)
        except Exception as error:
            raise CallError(f"the result cannot be read back from its worker: {error}") from None
        if fault:
            raise fault
        return result

    def kill(self) -> None:
        if ray.is_initialized():
            ray.kill(self.actor)

    async def _cancel(self, number: int) -> None:
        """A worker on which the call cannot be stopped takes no more, and ends when its other calls have."""
        self._outbox = [call for call in self._outbox if call[0] != number]
        with contextlib.suppress(TimeoutError, ray.exceptions.RayError):
            if await asyncio.wait_for(self.actor.do.remote("cancel", number), _CANCEL_S):
                return
        self._give_up()

    def _give_up(self) -> None:
        if not self.is_lost:
            self.is_lost = True
            self.on_lost(self)

    def _exchange(self, loop: asyncio.AbstractEventLoop) -> None:
        def deliver(outcome: Any) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._received, loop, outcome)

        if self._outbox or (not self._exchanges and not all(each.done() for each in self.waiting.values())):
            calls, self._outbox = self._outbox, []
            self._exchanges += 1
            self.actor.do.remote("exchange", calls).future().add_done_callback(deliver)

    def _received(self, loop: asyncio.AbstractEventLoop, outcome: Any) -> None:
        self._exchanges -= 1
        if outcome.exception():
            self._outbox = []
            self._give_up()
        for number, result in dict.fromkeys(self.waiting).items() if outcome.exception() else outcome.result():
            if (waiter := self.waiting.get(number)) and not waiter.done():
                waiter.set_result(result)
        loop.call_soon(self._exchange, loop)  # after those just woken have made their next calls
