"""Settles the load from what was asked for, the scenario's blocks and the defaults."""

from collections.abc import Iterator

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.load import MOST_AT_ONCE, Shape, Stage, stage_in
from assaykit.core.objectives import Objective, objectives_in
from assaykit.core.settings import StressBlock, ThresholdsBlock
from assaykit.core.text import counted

CONCURRENCY = 10
DURATION_S = 30.0
RAMP_S = 5.0
FIRST_RATE = 2.0
_RAMP_SHARE = 6  # a ramp that nobody timed takes at most a sixth of the test
_DEFAULTS = (Objective("errors", "<=", 0.05, is_default=True), Objective("wrong", "<=", 0.05, is_default=True))


def settled(asked: StressBlock, written: StressBlock | None) -> StressBlock:
    """A file's settings for one kind of load, or for one kind of end, say nothing about another."""
    if written is None:
        return asked
    is_open = asked.rate or asked.find_capacity
    if asked.stages or is_open or (asked.concurrency and written.stages):
        written = replace(written, stages=None, concurrency=None, ramp_up=None, ramp_up_steps=None)
    if asked.stages or asked.find_capacity or asked.iterations or asked.duration:
        written = replace(written, iterations=None, duration=None)
    if asked.stages or (asked.rate and not asked.find_capacity):
        written = replace(written, rate=None, find_capacity=None)
    return replace(asked.over(written), slo=(*(written.slo or ()), *(asked.slo or ())))


def shape_of(block: StressBlock, thresholds: ThresholdsBlock | None, min_pass_rate: float | None) -> Shape:
    try:
        stages = [stage_in(text) for given in block.stages or () for text in given.split(",")]
        written = [each for text in block.slo or () for each in objectives_in(text)]
    except ValueError as error:
        raise AssayError(str(error)) from None
    _refuse_conflicts(block, stages)
    if min_pass_rate is not None:
        written.append(Objective("wrong", "<=", round(1 - min_pass_rate, 12)))
    objectives = {each.name: each for each in (*_of_thresholds(thresholds or ThresholdsBlock()), *written)}
    objectives |= {each.name: each for each in _DEFAULTS if each.name not in objectives}
    if block.concurrency:
        stages = [replace(stage, concurrency=block.concurrency) if stage.rate else stage for stage in stages]
    first, *rest = stages or [_stage_of(block)]
    if block.warm_up:  # which has the ramp, so that every measured request meets the full load
        warm_up = _ramped(replace(first, role="warm-up", seconds=block.warm_up, requests=None), block, bool(stages))
        stages = [warm_up, first, *rest]
    else:
        stages = [_ramped(first, block, bool(stages)), *rest]
    return Shape(
        stages=tuple(stages),
        objectives=tuple(objectives.values()),
        poisson=block.arrival == "poisson",
        finds_capacity=bool(block.find_capacity),
        sample=block.sample or 100,
    )


def described(shape: Shape) -> str:
    def of(stage: Stage) -> str:
        ends = [stage.requests and counted(stage.requests, "request"), stage.seconds and f"{stage.seconds:g} s"]
        text = f"{stage.level} for {' or '.join(filter(None, ends))}"  # type: ignore[arg-type]
        return f"a warm-up of {stage.seconds:g} s" if stage.role == "warm-up" else text

    parts = list(map(of, shape.stages))
    if shape.finds_capacity:
        parts[-1] = f"a search for the capacity, from {shape.stages[-1].level}"
    return ", then ".join(parts) + ", Poisson arrivals" * shape.poisson


def _stage_of(block: StressBlock) -> Stage:
    rate = block.rate or (FIRST_RATE if block.find_capacity else None)
    return Stage(
        concurrency=block.concurrency or (MOST_AT_ONCE if rate else min(CONCURRENCY, block.iterations or CONCURRENCY)),
        rate=rate,
        seconds=block.duration or (None if block.iterations else DURATION_S),
        requests=block.iterations,
    )


def _ramped(stage: Stage, block: StressBlock, is_staged: bool) -> Stage:
    is_usual = block.ramp_up is None and (block.ramp_up_steps or not (stage.rate or is_staged))
    if block.ramp_up is True or is_usual:
        if not stage.rate and stage.requests and stage.requests < stage.concurrency * _RAMP_SHARE:
            return stage  # it might end before the ramp did
        lasts_s = stage.seconds or (stage.requests / stage.rate if stage.requests and stage.rate else None)
        stage = replace(stage, ramp_requests=stage.requests and max(1, stage.requests // _RAMP_SHARE))
        return replace(stage, ramp_s=min(RAMP_S, (lasts_s or 1e9) / _RAMP_SHARE), ramp_steps=block.ramp_up_steps)
    if block.ramp_up and stage.seconds and block.ramp_up >= stage.seconds:
        raise AssayError(f"a ramp-up of {block.ramp_up:g} s would never end in {stage.seconds:g} s; shorten it")
    if block.ramp_up and stage.rate and stage.requests and stage.requests <= stage.rate * block.ramp_up / 2:
        requests = counted(stage.requests, "request")
        raise AssayError(f"a ramp-up of {block.ramp_up:g} s would never end in {requests}; shorten it")
    return replace(stage, ramp_s=float(block.ramp_up or 0), ramp_steps=block.ramp_up_steps)


def _refuse_conflicts(block: StressBlock, stages: list[Stage]) -> None:
    others = {"the number of requests": block.iterations, "the duration": block.duration, "the rate": block.rate}
    others |= {"the search for capacity": block.find_capacity}
    if not all(stage.rate for stage in stages):
        others |= {"the concurrency": block.concurrency}
    if stages and (flag := next((flag for flag, value in others.items() if value), None)):
        raise AssayError(f"the stages say how much load, and for how long, so leave out {flag}")
    if block.find_capacity and (block.iterations or block.ramp_up):
        raise AssayError("a search for capacity sets its own load, so leave out the number of requests and the ramp-up")
    if block.arrival == "poisson" and not (block.rate or block.find_capacity or any(each.rate for each in stages)):
        raise AssayError("Poisson arrivals need a rate; give one, in requests a second")


def _of_thresholds(block: ThresholdsBlock) -> Iterator[Objective]:
    for percent, limit in ((50.0, block.p50_latency_ms), (95.0, block.p95_latency_ms), (99.0, block.p99_latency_ms)):
        if limit:
            yield Objective("latency", "<=", limit, percent)
    if block.error_rate is not None:
        yield Objective("errors", "<=", block.error_rate)
    if block.min_throughput_rps:
        yield Objective("rps", ">=", block.min_throughput_rps)
