"""A load test on a cluster: each worker sends its share, and the driver adds up their ticks."""

import asyncio
import functools
import itertools
from collections.abc import AsyncGenerator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from assaykit.core.errors import Halt, Interrupted, OverBudget
from assaykit.core.load import Load, Shape, Stage
from assaykit.core.plan import Part, Plan
from assaykit.core.run import Spend
from assaykit.engine.cluster.crew import Cluster
from assaykit.engine.cluster.link import Lost
from assaykit.stress.generator import Generator, Share, Tick
from assaykit.stress.shots import MOST_IN_MEMORY
from assaykit.stress.tally import Kept
from assaykit.targets.fleet import Fleet
from assaykit.targets.meter import Meter


class _News(NamedTuple):
    tick: Tick
    casts: list[int]  # of the trials that it kept, since a cast does not travel back
    spend: Spend  # so far
    halt: str | None
    is_spent: bool


class Spread:
    def __init__(self, cluster: Cluster, plan: Plan, load: Load, meter: Meter) -> None:
        self._cluster = cluster
        self._plan = _listed(plan)
        self._load = load
        self._meter = meter
        load.workers = len(cluster)

    async def play(self, stages: Sequence[Stage], at_s: float, numbered: int) -> AsyncGenerator[Tick, None]:
        meter, casts = self._meter, self._plan.casts
        left_usd = None if meter.budget_usd is None else meter.budget_usd - meter.spend.known_usd
        work = functools.partial(_send, self._plan, self._load.shape, stages, at_s, numbered, left_usd)
        in_flight: dict[int, int] = {}
        spent: dict[int, Spend] = {}
        async for index, news in self._cluster.spread(work):
            if isinstance(news, Lost):
                self._load.lost_workers += 1
                in_flight[index] = 0
                continue
            self._charge(news.spend, spent.get(index) or Spend())
            in_flight[index], spent[index] = news.tick.in_flight, news.spend
            if news.halt:
                over = f"the budget of ${meter.budget_usd or 0:.10g} is spent"
                meter.stop(OverBudget(over) if news.is_spent else Halt(news.halt))
            # Each worker keeps to its share of the budget by itself, and waits for the replies that it has paid for.
            if meter.halt and not isinstance(meter.halt, OverBudget):
                self._cluster.stop()
            kept = [_with_cast(each, casts[at]) for each, at in zip(news.tick.kept, news.casts, strict=True)]
            yield news.tick._replace(kept=kept, in_flight=sum(in_flight.values()))

    def _charge(self, now: Spend, before: Spend) -> None:
        whole = self._meter.spend
        for name in Spend.__struct_fields__:
            setattr(whole, name, getattr(whole, name) + getattr(now, name) - getattr(before, name))


async def _send(
    plan: Plan,
    shape: Shape,
    stages: Sequence[Stage],
    at_s: float,
    numbered: int,
    left_usd: float | None,
    index: int,
    count: int,
    stop: asyncio.Event,
) -> AsyncGenerator[Any, None]:
    """On a worker."""
    senders = min(count, max(stage.concurrency for stage in stages))
    meter, casts = Meter(Spend(), left_usd and left_usd / senders), plan.casts
    fleet = Fleet((cast.model for cast in casts), None, meter).bared()
    async for tick in Generator(plan, shape, fleet, Share(index, count), numbered).play(stages, at_s):
        if stop.is_set():
            meter.stop(Interrupted("interrupted"))
        kept = [_with_cast(each, None) for each in tick.kept]
        halt = None if isinstance(meter.halt, Interrupted | None) else str(meter.halt)
        is_spent = isinstance(meter.halt, OverBudget) and meter.spend.cost_usd is not None
        yield _News(
            tick._replace(kept=kept), [casts.index(each.sent.cast) for each in tick.kept], meter.spend, halt, is_spent
        )


def _with_cast(kept: Kept, cast: Any) -> Kept:
    return kept._replace(sent=kept.sent._replace(cast=cast))


def _listed(plan: Plan) -> Plan:
    """With its first cases in memory, because a dataset's are read from a file of the driver's."""
    parts, size = [], 0
    for part in plan.parts:
        if cases := list(itertools.islice(part.cases, MOST_IN_MEMORY - size)):
            parts.append(Part(size, cases, part.cast))
            size += len(cases)
    return replace(plan, parts=parts, secrets=frozenset())
