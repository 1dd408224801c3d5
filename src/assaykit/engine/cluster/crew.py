"""The workers of one run: a Ray actor for each CPU, with the user's code loaded."""

import asyncio
import contextlib
import pickle
import time
from collections.abc import Callable, Mapping
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from assaykit.core.errors import AssayError
from assaykit.core.version import VERSION
from assaykit.engine.cluster.link import Link, new_actor
from assaykit.engine.cluster.luggage import remove
from assaykit.engine.cluster.pickling import Recipe
from assaykit.engine.cluster.worker import Shipment

START_S = 30  # for the first worker
_STRAGGLERS_S = 10  # for the others after it; their CPUs may belong to another job
_LEAVE_S = 2
_PIECE = 90_000  # Ray passes an argument of over 100 KiB through its object store, which spills to disk
_SWEEP_S = 10  # Ray has to start a process for it


class Cluster:
    def __init__(
        self,
        shipment: Shipment,
        archive: pickle.PickleBuffer,
        recipes: Mapping[int, Recipe],
        scrub: Callable[[str], str],
    ) -> None:
        """The shipment holds keys, and the archive none. `recipes` name its objects, so that no call carries them."""
        self.links: list[Link] = []
        self.recipes = recipes
        self._name = shipment.name
        self._shipment = pickle.dumps(shipment)
        self._archive = ray.put(archive)
        self._scrub = scrub
        self._actors: list[Any] = []
        self._nodes: dict[Any, str] = {}  # of the actors that were sent the files

    def __len__(self) -> int:
        return len(self.links)

    def start(self, most: int) -> None:
        """Raises `AssayError` unless every worker that got a CPU can run the user's code."""
        if not (cpus := int(ray.cluster_resources().get("CPU", 0))):
            raise AssayError("the cluster has no CPUs; add a node with `ray start --address`")
        actors = {(actor := self._new_actor(1)).greet.remote(): actor for _ in range(max(1, min(cpus, most)))}
        if not ray.wait(list(actors), timeout=START_S)[0]:
            raise AssayError(f"no worker started within {START_S} s; `ray status` shows what holds the cluster's CPUs")
        ready, late = ray.wait(list(actors), num_returns=len(actors), timeout=_STRAGGLERS_S)
        for greeting in late:
            ray.kill(actors[greeting])
        try:
            for fault in ray.get([self._load(actors[greeting], *ray.get(greeting)) for greeting in ready]):
                self._refuse(fault)
        except ray.exceptions.RayError as error:
            raise AssayError(self._scrub(f"a worker ended as it started: {error}")) from None
        self.links = [Link(actors[greeting], self.recipes) for greeting in ready]

    async def another(self, cpus: int) -> Link:
        """One more worker, whenever Ray has room for it. Raises `AssayError` if it cannot run the user's code."""
        while True:
            actor = self._new_actor(cpus)
            try:
                self._refuse(await self._load(actor, *await actor.greet.remote()))
                return Link(actor, self.recipes)
            except ray.exceptions.RayError:  # it was put on a node that is not yet known to be dead
                ray.kill(actor)
                await asyncio.sleep(1)

    def close(self) -> None:
        """Remove the user's files from the workers' machines, and give back their CPUs."""
        del self._archive  # while still connected, so that Ray deletes any copy that it has spilled
        deadline, nodes = time.monotonic() + _LEAVE_S, set(self._nodes.values())
        for leaving, node in {actor.do.remote("leave", self._name): at for actor, at in self._nodes.items()}.items():
            with contextlib.suppress(ray.exceptions.RayError):
                ray.get(leaving, timeout=max(0, deadline - time.monotonic()))
                nodes.discard(node)
        for actor in self._actors:
            ray.kill(actor)
        if nodes:  # whose workers were all lost
            sweep = ray.remote(num_cpus=0, max_retries=0)(remove)
            places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes]
            sweeps = [sweep.options(scheduling_strategy=place).remote(self._name) for place in places]
            ray.wait(sweeps, num_returns=len(sweeps), timeout=_SWEEP_S)

    def _load(self, actor: Any, version: str | None, address: str, node: str) -> Any:
        if version != VERSION:
            has = f"assaykit {version}" if version else "no assaykit"
            raise AssayError(f"the worker on {address} has {has}; install assaykit {VERSION} on every node")
        self._nodes[actor] = node
        starts = range(0, len(self._shipment), _PIECE)
        received = [actor.do.remote("receive", at, self._shipment[at : at + _PIECE]) for at in starts]
        return actor.do.remote("load", self._archive, *received)

    def _new_actor(self, cpus: int) -> Any:
        self._actors.append(actor := new_actor(cpus))
        return actor

    def _refuse(self, fault: str | None) -> None:
        if fault:
            raise AssayError(self._scrub(f"a worker cannot load what the run needs: {fault}"))
