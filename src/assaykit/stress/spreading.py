"""A load test on a cluster: each worker sends its share, and the driver adds up their ticks."""

import asyncio
import contextvars
import copy
import functools
import itertools
import math
import pickle
from collections.abc import AsyncGenerator, Awaitable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from assaykit.core.errors import CallError, Halt, Interrupted, OverBudget
from assaykit.core.load import Load, Shape, Stage
from assaykit.core.model import Model
from assaykit.core.plan import Part, Plan
from assaykit.core.run import Spend
from assaykit.engine.cluster import worker
from assaykit.engine.cluster.crew import Cluster
from assaykit.engine.cluster.link import Link, Lost
from assaykit.engine.cluster.pickling import dumps
from assaykit.stress.generator import Generator, Share, Tick
from assaykit.stress.shots import MOST_IN_MEMORY, rounds_of
from assaykit.stress.tally import Kept
from assaykit.targets.fleet import Fleet
from assaykit.targets.managed import Cap, Managed
from assaykit.targets.meter import Meter
from assaykit.targets.throttle import Throttle

SILENCE_S = 30  # a worker ticks several times a second


class _News(NamedTuple):
    tick: Tick  # its trials have their case's id in place of their `Round`
    spend: Spend  # so far
    halt: str | None
    is_spent: bool
    notes: list[str]


@dataclass(eq=False)
class _Account:
    """What the driver knows of one worker."""

    link: Link
    share: Share
    place: int | None = None  # of its `_Sender`, among the objects that it holds
    spend: Spend = field(default_factory=Spend)
    granted_usd: float = 0.0  # its budget
    in_flight: int = 0


class Spread:
    def __init__(self, cluster: Cluster, plan: Plan, load: Load, fleet: Fleet) -> None:
        step = math.ceil(min(plan.size, load.shape.stages[-1].requests or plan.size) / MOST_IN_MEMORY)
        self._plan = _listed(plan, step)
        self._pickled = dumps(self._plan, cluster.recipes)
        self._rounds = {each.case.id: each for each in itertools.islice(rounds_of(self._plan), self._plan.size)}
        self._load = load
        self._meter = fleet.meter
        self._remarks = fleet.remarks
        self._accounts = [_Account(link, Share(index, len(cluster))) for index, link in enumerate(cluster.links)]
        self._busy: list[_Account] = []
        load.workers = len(cluster)
        if step > 1:
            self._remarks[f"the workers were sent {self._plan.size:,} of {plan.size:,} cases, evenly spaced"] = None

    async def play(self, stages: Sequence[Stage], at_s: float, numbered: int) -> AsyncGenerator[Tick, None]:
        # A step of its own, so that all start together however large the plan is.
        await asyncio.gather(
            *(self._minded(each, self._prepare(each)) for each in self._accounts if each.place is None)
        )
        self._busy = [each for each in self._accounts if each.place is not None]
        clients = max(stage.concurrency for stage in stages)
        ticks: asyncio.Queue[Tick | asyncio.Task[None]] = asyncio.Queue()

        async def follow(account: _Account) -> None:
            try:
                await self._ask(account, _begin, self._grant(account, clients), stages, at_s, numbered)
                while news := await self._ask(account, _news, self._grant(account, clients), self._must_stop):
                    ticks.put_nowait(self._taken(account, news))
            finally:
                self._busy.remove(account)
                account.granted_usd = 0.0

        tasks = {asyncio.create_task(self._minded(each, follow(each))) for each in self._busy}
        for task in tasks:
            task.add_done_callback(ticks.put_nowait)
        try:
            while tasks:
                if isinstance(item := await ticks.get(), Tick):
                    yield item
                else:
                    tasks.remove(item)
                    item.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    @property
    def _must_stop(self) -> bool:
        """Each worker keeps to its own budget, and waits for the replies that it has paid for."""
        return not isinstance(self._meter.halt, OverBudget | None)

    async def _prepare(self, account: _Account) -> None:
        account.place = await account.link.call(_prepare, self._pickled, self._load.shape, account.share)

    async def _ask(self, account: _Account, function: Any, *arguments: Any) -> Any:
        async with asyncio.timeout(SILENCE_S):
            return await account.link.call(function, account.place, *arguments)

    async def _minded(self, account: _Account, work: Awaitable[None]) -> None:
        try:
            await work
        except (Lost, TimeoutError):
            self._load.lost_workers += 1
            self._meter.spend.unanswered_calls += account.in_flight
            account.link.kill()
        except CallError as error:
            self._meter.stop(Halt(str(error)))
            account.link.kill()

    def _grant(self, account: _Account, clients: int) -> float | None:
        """Its clients' part of what is left, granted anew at each tick, so that the money goes where the load is."""
        if (budget_usd := self._meter.budget_usd) is None:
            return None
        left_usd = budget_usd - self._meter.spend.known_usd
        held_usd = sum(max(0, each.granted_usd - each.spend.known_usd) for each in self._busy if each is not account)
        part = account.share.part(clients) / sum(each.share.part(clients) for each in self._busy)
        account.granted_usd = account.spend.known_usd + min(left_usd * part, left_usd - held_usd)
        return account.granted_usd

    def _taken(self, account: _Account, news: _News) -> Tick:
        meter = self._meter
        for name, value in asdict(news.spend).items():
            setattr(meter.spend, name, getattr(meter.spend, name) + value - getattr(account.spend, name))
        account.spend, account.in_flight = news.spend, news.tick.in_flight
        self._remarks |= dict.fromkeys(news.notes)
        if news.is_spent:
            meter.stop(OverBudget(f"the budget of ${meter.budget_usd or 0:.10g} is spent"))
        elif news.halt:
            meter.stop(Halt(news.halt))
        kept = [_with_round(each, self._rounds[str(each.sent)]) for each in news.tick.kept]
        return news.tick._replace(kept=kept, in_flight=sum(each.in_flight for each in self._busy))


def _listed(plan: Plan, step: int) -> Plan:
    """With every `step`th case in memory, because a dataset's are read from a file of the driver's."""
    parts, size = [], 0
    for part in plan.parts:
        spaced = itertools.islice(part.cases, -part.first % step, None, step)
        if cases := list(itertools.islice(spaced, MOST_IN_MEMORY - size)):
            parts.append(Part(size, cases, part.cast))
            size += len(cases)
    return replace(plan, parts=parts, secrets=frozenset())


def _with_round(kept: Kept, sent: Any) -> Kept:
    return kept._replace(sent=sent)


# The rest runs on a worker.


class _WorkersFleet(Fleet):
    def __init__(self, plan: Plan, share: Share) -> None:
        self._share = share
        super().__init__((cast.model for cast in plan.casts), None, Meter(Spend(), None))

    def _managed(self, model: Model, throttle: Throttle, cap: Cap | None) -> Managed:
        return Managed(model, worker.bare(model), throttle, self.meter, cap)

    def _own_limit(self, model: Model) -> asyncio.Semaphore:
        return asyncio.Semaphore(self._share.part(model.most_calls or 1))


class _Sender:
    """It sends its load whether or not the driver is reading."""

    def __init__(self, plan: Plan, shape: Shape, share: Share) -> None:
        self.fleet = _WorkersFleet(plan, share).bared()
        self.generator = functools.partial(Generator, plan, shape, self.fleet, share)
        self.news: asyncio.Queue[_News | None] = asyncio.Queue()
        self.task: asyncio.Task[None]

    async def send(self, stages: Sequence[Stage], at_s: float, numbered: int) -> None:
        meter = self.fleet.meter
        try:
            async for tick in self.generator(numbered).play(stages, at_s):
                tick = tick._replace(kept=[_with_round(each, each.sent.case.id) for each in tick.kept])
                halt = None if isinstance(meter.halt, Interrupted | None) else str(meter.halt)
                is_spent = isinstance(meter.halt, OverBudget) and meter.spend.cost_usd is not None
                self.news.put_nowait(_News(tick, copy.copy(meter.spend), halt, is_spent, self.fleet.notes))
        finally:
            self.news.put_nowait(None)


async def _prepare(plan: bytes, shape: Shape, share: Share) -> int:
    return worker.hold(_Sender(pickle.loads(plan), shape, share))


async def _begin(place: int, budget_usd: float | None, stages: Sequence[Stage], at_s: float, numbered: int) -> None:
    sender: _Sender = worker.shipped(place)
    sender.fleet.meter.budget_usd = budget_usd
    # In this call's own context, every check's thread would be kept on its list of parts.
    sender.task = asyncio.create_task(sender.send(stages, at_s, numbered), context=contextvars.Context())


async def _news(place: int, budget_usd: float | None, must_stop: bool) -> _News | None:
    """Of the next tick, or None once the stages are over."""
    sender: _Sender = worker.shipped(place)
    sender.fleet.meter.budget_usd = budget_usd
    if must_stop:
        sender.fleet.meter.stop(Interrupted("interrupted"))
    if (news := await sender.news.get()) is None:
        await sender.task
    return news
