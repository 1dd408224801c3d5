"""The workers of one run: a Ray actor for each CPU, with the user's code loaded.

`Cluster.spread` runs one async generator function on each, for work that is not a plan's trials:

    async def work(index, count, stop):              # cloudpickled; `stop` is an asyncio.Event
        target = bare(cast.model)                    # from cluster.worker: no retries, limits or time-out
        while not stop.is_set():
            yield await target(request)

    with open_cluster(project, plan, address) as cluster:        # from sdk.clustering; blocks until all are ready
        len(cluster)                                             # how many workers there are
        async for index, item in cluster.spread(work):           # as they come; `cluster.stop()` sets each `stop`
            if isinstance(item, Lost): ...                       # that worker has gone, and nothing is run again

`work` may close over the plan's casts, models and cases. On a worker they hold that worker's own targets, checks and
`cast.functions`. A dataset's `Series` reads a file of the driver's, so send a list of its cases.
"""

import asyncio
import contextlib
import pickle
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import ray

from assaykit.core.errors import AssayError
from assaykit.core.version import VERSION
from assaykit.engine.cluster import worker
from assaykit.engine.cluster.link import Link, Lost, new_actor
from assaykit.engine.cluster.pickling import Recipe
from assaykit.engine.cluster.worker import Shipment, Work

START_S = 30  # for the first worker
_STRAGGLERS_S = 10  # for the others after it; their CPUs may belong to another job
_LEAVE_S = 2


class Cluster:
    def __init__(self, shipment: Shipment, recipes: Mapping[int, Recipe], scrub: Callable[[str], str]) -> None:
        """`recipes` name the shipment's objects, so that a call need not carry them."""
        self.links: list[Link] = []
        self._shipment = ray.put(shipment)
        self._recipes = recipes
        self._scrub = scrub
        self._actors: list[Any] = []

    def __len__(self) -> int:
        return len(self.links)

    def start(self, most: int | None) -> None:
        """Raises `AssayError` unless every worker that got a CPU can run the user's code."""
        if not (cpus := int(ray.cluster_resources().get("CPU", 0))):
            raise AssayError("the cluster has no CPUs; add a node with `ray start --address`")
        actors = {(actor := self._new_actor(1)).version.remote(): actor for _ in range(min(cpus, most or cpus))}
        if not ray.wait(list(actors), timeout=START_S)[0]:
            raise AssayError(f"no worker started within {START_S} s; `ray status` shows what holds the cluster's CPUs")
        ready, late = ray.wait(list(actors), num_returns=len(actors), timeout=_STRAGGLERS_S)
        for greeting in late:
            ray.kill(actors[greeting])
        try:
            for greeting in ready:
                if fault := _version_fault(ray.get(greeting)):
                    raise AssayError(f"the worker on {ray.get(actors[greeting].node.remote())} {fault}")
            for fault in ray.get([actors[greeting].do.remote("load", self._shipment) for greeting in ready]):
                self._refuse(fault)
        except ray.exceptions.RayError as error:
            raise AssayError(self._scrub(f"a worker ended as it started: {error}")) from None
        self.links = [Link(actors[greeting], self._recipes) for greeting in ready]

    async def another(self, cpus: int) -> Link:
        """One more worker, whenever Ray has room for it. Raises `AssayError` if it cannot run the user's code."""
        while True:
            actor = self._new_actor(cpus)
            try:
                if fault := _version_fault(await actor.version.remote()):
                    raise AssayError(f"the worker on {await actor.node.remote()} {fault}")
                self._refuse(await actor.do.remote("load", self._shipment))
                return Link(actor, self._recipes)
            except ray.exceptions.RayError:  # it was put on a node that is not yet known to be dead
                ray.kill(actor)
                await asyncio.sleep(1)

    async def spread(self, work: Work) -> AsyncIterator[tuple[int, Any]]:
        """What each worker yields, with its index, until all have ended. One that is lost gives a `Lost` as its last.

        If `work` raises, so does this: a `CallError` or a `Halt` as it is, and anything else as a `CallError`.
        """
        items: asyncio.Queue[tuple[int, Any] | asyncio.Task[None]] = asyncio.Queue()

        async def read(index: int, link: Link) -> None:
            try:
                place = await link.call(worker.begin, work, index, len(self))
                while (item := await link.call(worker.yielded, place)) is not None:
                    items.put_nowait((index, pickle.loads(item)))
            except Lost as lost:
                items.put_nowait((index, lost))

        readers = {asyncio.create_task(read(*each)) for each in enumerate(self.links)}
        for reader in readers:
            reader.add_done_callback(items.put_nowait)
        try:
            while readers:
                if isinstance(item := await items.get(), asyncio.Task):
                    readers.remove(item)
                    item.result()
                else:
                    yield item
        finally:
            for reader in readers:
                reader.cancel()
            await asyncio.gather(*readers, return_exceptions=True)

    def stop(self) -> None:
        """Set the `stop` of each worker's work, for good. What it yields after that still arrives."""
        for link in self.links:
            link.actor.do.remote("stop")

    def close(self) -> None:
        """Remove the user's files from the workers' machines, and give back their CPUs."""
        deadline = time.monotonic() + _LEAVE_S
        for leaving in [actor.do.remote("leave") for actor in self._actors]:
            with contextlib.suppress(ray.exceptions.RayError):
                ray.get(leaving, timeout=max(0, deadline - time.monotonic()))
        for actor in self._actors:
            ray.kill(actor)

    def _new_actor(self, cpus: int) -> Any:
        self._actors.append(actor := new_actor(cpus))
        return actor

    def _refuse(self, fault: str | None) -> None:
        if fault:
            raise AssayError(self._scrub(f"a worker cannot load what the run needs: {fault}"))


def _version_fault(version: str | None) -> str | None:
    if version == VERSION:
        return None
    return f"has {f'assaykit {version}' if version else 'no assaykit'}; install assaykit {VERSION} on every node"
