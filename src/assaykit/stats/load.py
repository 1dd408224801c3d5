"""What a load test's measures add up to, and whether it passes."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

from assaykit.core.histogram import Histogram
from assaykit.core.interface import way_to_set
from assaykit.core.load import NOT_SENT, OUT_OF_FILES, Load, Measures, Step
from assaykit.core.objectives import RATES, SHARES, Objective
from assaykit.core.text import counted

MOST_DRIFT = 0.02  # seconds of latency gained in a second, which is also how far the rate is over the capacity
_MOST_BUSY = 0.8  # of one core
_LEAST_LAG_MS = 2.0  # timers are no finer
_NO_FILES = "the generator ran out of open files, so the load was not sent; raise `ulimit -n`, or lower the concurrency"
_UNKNOWN = {
    "ttft": "no reply was streamed",
    "ttfa": "no reply was streamed",
    "itl": "it needs streamed replies with token counts",
    "tps": "replies gave no token counts",
    "wrong": "no reply was checked",
    "goodput": "no reply was checked",
}


class Outcome(NamedTuple):
    """Of an objective, in the stage that decides it."""

    objective: Objective
    value: float | None
    step: Step

    @property
    def met(self) -> bool:
        return self.value is not None and self.objective.holds(self.value)

    @property
    def is_rough(self) -> bool:
        """Whether it is a percentile that the sample cannot support."""
        of, timings = self.objective.of, getattr(self.step.measures, self.objective.measure, None)
        return isinstance(of, float) and isinstance(timings, Histogram) and not timings.supports(of)

    @property
    def shown(self) -> str:
        return "~" * (self.is_rough and self.value is not None) + shown(self.objective.measure, self.value)


class Reading:
    def __init__(self, load: Load, was_cut_short: bool = False) -> None:
        self.load = load
        self.was_cut_short = was_cut_short

    @functools.cached_property
    def proof(self) -> Step | None:
        """The long probe at the capacity, if one was found."""
        last = self.load.steps[-1] if self.load.steps and not (self.was_cut_short or self.load.lost_workers) else None
        return last if last and last.stage.role == "proof" and not self.faults_of(last) else None

    @functools.cached_property
    def steps(self) -> list[Step]:
        """Those that the figures are of. Of a search, that is where it ended."""
        begun = (step for step in self.load.steps if step.measures.began_s is not None)
        steps = [step for step in begun if step.stage.role != "warm-up"]
        return steps[-1:] if self.load.shape.finds_capacity else steps

    @functools.cached_property
    def whole(self) -> Measures:
        return Measures.of(step.measures for step in self.steps)

    def value(self, measure: str, of: float | str | None = None, measures: Measures | None = None) -> float | None:
        found = measures or self.whole
        if measure == "errors":
            return found.failed / found.requests if found.requests else None
        if measure == "wrong":
            return _wrong_share(found)
        if measure in RATES:
            count = _count(measure, found)
            return count / found.seconds if count is not None and found.seconds else None
        timings: Histogram = getattr(found, measure)
        if not (timings.count and found.answered):
            return None
        return timings.percentile(of) if isinstance(of, float | int) else timings.most if of == "max" else timings.mean

    @functools.cached_property
    def outcomes(self) -> list[Outcome]:
        """A limit holds in every stage, so that a light one cannot carry a heavy one. A throughput needs just one."""
        found = []
        for objective in self.load.shape.objectives if self.steps else ():
            each = [self._outcome(objective, step) for step in self.steps]
            unknown = -math.inf if objective.measure in RATES else math.inf
            if each := [outcome for outcome in each if outcome.value is not None or not objective.is_default]:
                found.append(max(each, key=lambda outcome: unknown if outcome.value is None else outcome.value))
        return found

    def faults_of(self, probe: Step) -> list[str]:
        """Why a probe's rate is over the capacity."""
        limits = [each for each in self.load.shape.objectives if each.measure not in RATES]
        outcomes = (self._outcome(each, probe) for each in limits)
        found = [f"{each.objective.name} {each.shown}" for each in outcomes if each.value is not None and not each.met]
        return found or ["the queue grows"] * is_queueing(probe) or ["no reply"] * (not probe.measures.answered)

    def doubts(self) -> Iterator[str]:
        """Why its figures cannot be relied on, whatever the objectives."""
        whole, load = self.whole, self.load
        if load.lost_workers:
            yield f"it lost {load.lost_workers} of {counted(load.workers, 'worker')}, and their part of the load"
        if not whole.answered:
            yield "every request failed" if whole.requests else "no request was measured"
        elif load.shape.finds_capacity and not self.proof:
            yield "no rate was found to meet the objectives"
        if broken := whole.counts["error"] - whole.failed - whole.ungraded:
            yield f"the checks broke on {counted(broken, 'answer')}"
        if broken := whole.judged["error"]:
            sample = counted(sum(whole.judged.values()), "answer")
            scaled = f" drawn at random, so {whole.ungraded:,} count as errors" * (whole.ungraded > broken)
            yield f"the judge broke on {broken:,} of {sample}{scaled}"
        if whole.unjudged:
            yield f"{counted(whole.unjudged, 'answer')} never came before a judge"
        if OUT_OF_FILES in whole.errors:
            yield _NO_FILES

    def objections(self) -> Iterator[str]:
        yield from self.doubts()
        for outcome in self.outcomes if self.whole.answered else ():
            objective, where = outcome.objective, f" at {outcome.step.stage.level}" * (len(self.steps) > 1)
            if outcome.value is None:
                why = _UNKNOWN.get(objective.measure) if outcome.step.measures.answered else None
                if outcome.step.measures.ungraded and objective.measure in ("wrong", "goodput"):
                    why = "the judge broke"
                yield f"the objective {objective} could not be measured{where}: {why or 'no request was answered'}"
            elif not outcome.met:
                remedy = f"; that is the default, and {way_to_set('slo')} sets another" * objective.is_default
                yield f"the objective {objective} was missed{where}: it is {outcome.shown}{remedy}"
        if any(not each.is_default for each in self.load.shape.objectives):
            yield from self.unreached()

    def notes(self) -> Iterator[str]:
        load = self.load
        probes = [step for step in load.steps if step.stage.role != "warm-up"]
        if lagging := [step for step in probes if is_lagging(step)]:
            step = lagging[-1]
            late = max(step.measures.lag.percentile(90) or 0, step.measures.wait.percentile(90) or 0)
            yield (
                f"the generator, not the server, was the limit at {step.stage.level}: it ran "
                f"{shown('latency', late)} late (p90), and that is in the timings"
            )
        if any(OUT_OF_FILES in step.measures.errors for step in probes) and OUT_OF_FILES not in self.whole.errors:
            yield f"in some probes {_NO_FILES}"
        for step in self.steps:
            if step.measures.queued:
                yield (
                    f"at {step.stage.level}, requests had to wait for one of {step.stage.concurrency:,} places, "
                    f"and that is in the timings; {way_to_set('concurrency')} sets how many there are"
                )
            if is_queueing(step) and not is_lagging(step):
                gain = shown("latency", drift_of(step.measures)[0] * 1000)
                yield f"the queue grows at {step.stage.level}: latency rose by {gain} each second"
        if all(each.is_default for each in load.shape.objectives):
            yield from self.unreached()
        if unsent := self.whole.errors.get(NOT_SENT):
            yield f"{counted(unsent, 'request')} fell so far behind the schedule that time ran out, and count as errors"
        judged = self.whole.judged
        if judged["pass"] + judged["fail"]:
            sample = counted(sum(judged.values()), "answer")
            yield (
                f"judged checks ran on a random {sample}, and {judged['fail']:,} failed; "
                "passes, failures and goodput are estimated from that"
            )

    def unreached(self) -> Iterator[str]:
        """How the target got less load than was asked for."""
        for step in self.steps if self.whole.answered and not self.was_cut_short else ():
            stage, found = step.stage, step.measures
            if not found.requests:
                yield f"no request was sent at {stage.level}"
            elif stage.rate is None and found.clients < stage.concurrency:
                yield f"only {found.clients:,} of {counted(stage.concurrency, 'client')} had started when it ended"
            if found.held:
                yield f"{counted(found.held, 'request')} had to wait for your own checks to catch up at {stage.level}"

    def _outcome(self, objective: Objective, step: Step) -> Outcome:
        return Outcome(objective, self.value(objective.measure, objective.of, step.measures), step)


def _wrong_share(found: Measures) -> float | None:
    """Until a judge has seen them, as in a search's probes, it is of the faults that other checks found."""
    passed, failed = found.counts["pass"], found.counts["fail"]
    if found.unjudged:
        return failed / (passed + failed + found.unjudged) if failed else None
    return failed / (passed + failed) if passed + failed else None


def _count(measure: str, found: Measures) -> int | None:
    if measure == "rps":
        return found.answered
    if measure == "tps":
        return None if found.uncounted else found.output_tokens
    if found.unjudged or (found.ungraded and not found.judged["pass"] + found.judged["fail"]):
        return None
    return None if found.answered and _wrong_share(found) is None else found.good


def drift_of(measures: Measures) -> tuple[float, float]:
    """By how many seconds latency rose in each second, and the standard error of that."""
    count, x, y, xx, xy, yy = measures.drift
    if count < 4 or (spread := xx - x * x / count) <= 1e-9:
        return 0.0, 0.0
    slope = (xy - x * y / count) / spread
    return slope, math.sqrt(max(0.0, yy - y * y / count - slope**2 * spread) / (count - 2) / spread)


def is_queueing(step: Step) -> bool:
    slope, error = drift_of(step.measures)
    return step.stage.rate is not None and not step.stage.ramp_s and slope - 2 * error > MOST_DRIFT


def is_lagging(step: Step) -> bool:
    if NOT_SENT in step.measures.errors and not step.measures.queued:  # there was room for them, but no time
        return True
    if step.measures.cpu_s > _MOST_BUSY * step.measures.watched_s > 0.1:
        return True
    lag, latency = step.measures.lag.percentile(90), step.measures.latency.percentile(50)
    first = step.measures.ttft.percentile(50) or latency
    return bool(lag and first and lag > _LEAST_LAG_MS and lag > min(first / 10, 50))


def shown(measure: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    if measure in SHARES:
        if 0.9995 <= value < 1:
            return ">99.9%"
        return f"{value * 100:.3g}%" if value >= 1e-6 or not value else "<0.0001%"
    if measure in RATES or measure == "capacity":
        return f"{value:,.0f}/s" if value >= 100 else f"{value:.3g}/s"
    return f"{value / 1000:,.2f} s" if value >= 1000 else f"{value:.1f} ms" if value >= 10 else f"{value:.2f} ms"
