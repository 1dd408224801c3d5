"""What a load test's measures add up to, and whether it passes."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

from assaykit.core.histogram import Histogram
from assaykit.core.load import NOT_SENT, Load, Measures, Step
from assaykit.core.objectives import RATES, SHARES, Objective
from assaykit.core.text import counted

MOST_DRIFT = 0.02  # seconds of latency gained in a second, which is also how far the rate is over the capacity
_LEAST_LAG_MS = 2.0  # timers are no finer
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
            wrong, checked = self._wrong(found)
            return wrong / checked if checked else None
        if measure in RATES:
            count = self._count(measure, found)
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
            worst = max(each, key=lambda outcome: unknown if outcome.value is None else outcome.value)
            found += [worst] if worst.value is not None or not objective.is_default else []
        return found

    def faults_of(self, probe: Step) -> list[str]:
        """Why a probe's rate is over the capacity."""
        limits = [each for each in self.load.shape.objectives if each.measure not in RATES]
        # Judged checks come after the search, so they have no say in it.
        outcomes = (Reading(Load(self.load.shape))._outcome(each, probe) for each in limits)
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
        if broken := whole.counts["error"] - whole.failed + load.judged["error"]:
            yield f"the checks broke on {counted(broken, 'answer')}"
        elif whole.judgeable and self._judged_wrong is None:
            yield "no answer was judged"

    def objections(self) -> Iterator[str]:
        yield from self.doubts()
        for outcome in self.outcomes if self.whole.answered else ():
            objective, where = outcome.objective, f" at {outcome.step.stage.level}" * (len(self.steps) > 1)
            if outcome.value is None:
                why = _UNKNOWN.get(objective.measure) if outcome.step.measures.answered else None
                yield f"the objective {objective} could not be measured{where}: {why or 'no request was answered'}"
            elif not outcome.met:
                remedy = "; that is the default, and --slo sets another" * objective.is_default
                yield f"the objective {objective} was missed{where}: it is {outcome.shown}{remedy}"
        if any(not each.is_default for each in self.load.shape.objectives):
            yield from self.unreached()

    def notes(self) -> Iterator[str]:
        load = self.load
        probes = [step for step in load.steps if step.stage.role != "warm-up"]
        if lagging := [step for step in probes if is_lagging(step)]:
            step = lagging[-1]
            yield (
                f"the generator, not the server, was the limit at {step.stage.level}: it ran "
                f"{shown('latency', step.measures.lag.percentile(90))} late (p90), and that is in the timings"
            )
        for step in self.steps:
            if step.measures.queued:
                yield (
                    f"at {step.stage.level}, requests had to wait for one of {step.stage.concurrency:,} places, "
                    "and that is in the timings; --concurrency sets how many there are"
                )
            if is_queueing(step) and not is_lagging(step):
                gain = shown("latency", drift_of(step.measures)[0] * 1000)
                yield f"the queue grows at {step.stage.level}: latency rose by {gain} each second"
        if all(each.is_default for each in load.shape.objectives):
            yield from self.unreached()
        if unsent := self.whole.errors.get(NOT_SENT):
            yield f"{counted(unsent, 'request')} fell so far behind the schedule that time ran out, and count as errors"
        if judged := load.judged["pass"] + load.judged["fail"]:
            yield (
                f"judged checks ran on a random {judged:,} of {counted(self.whole.judgeable, 'answer')}, "
                f"and {load.judged['fail']:,} failed; wrong replies and goodput are estimated from that"
            )

    def unreached(self) -> Iterator[str]:
        for step in self.steps if self.whole.answered and not self.was_cut_short else ():
            if step.stage.rate is None and (clients := step.measures.clients) < step.stage.concurrency:
                yield f"only {clients:,} of {counted(step.stage.concurrency, 'client')} had started when it ended"

    def _outcome(self, objective: Objective, step: Step) -> Outcome:
        return Outcome(objective, self.value(objective.measure, objective.of, step.measures), step)

    @property
    def _judged_wrong(self) -> float | None:
        judged = self.load.judged
        return judged["fail"] / graded if (graded := judged["pass"] + judged["fail"]) else None

    def _wrong(self, found: Measures) -> tuple[float, float]:
        """How many replies are wrong, and of how many that is known."""
        counts, share = found.counts, self._judged_wrong
        if share is None:
            return counts["fail"], counts["pass"] + counts["fail"]
        return counts["fail"] + found.judgeable * share, found.requests - counts["error"]

    def _count(self, measure: str, found: Measures) -> float | None:
        if measure == "rps":
            return found.answered
        if measure == "tps":
            return None if found.uncounted else found.output_tokens
        wrong, checked = self._wrong(found)
        if found.answered and (not checked or (found.judgeable and self._judged_wrong is None)):
            return None
        hopeful = found.requests - found.counts["error"] - found.counts["fail"]
        return found.good * (1 - (wrong - found.counts["fail"]) / hopeful) if hopeful else 0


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
    lag, latency = step.measures.lag.percentile(90), step.measures.latency.percentile(50)
    first = step.measures.ttft.percentile(50) or latency
    return bool(lag and first and lag > _LEAST_LAG_MS and lag > min(first / 10, 50))


def shown(measure: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    if measure in SHARES:
        return f"{value * 100:.3g}%" if value >= 1e-6 or not value else "<0.0001%"
    if measure in RATES or measure == "capacity":
        return f"{value:,.0f}/s" if value >= 100 else f"{value:.3g}/s"
    return f"{value / 1000:,.2f} s" if value >= 1000 else f"{value:.1f} ms" if value >= 10 else f"{value:.2f} ms"
