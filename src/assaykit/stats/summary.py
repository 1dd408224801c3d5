"""What a run's trials add up to, and whether the run passes."""

import itertools
from array import array
from collections import Counter
from collections.abc import Collection, Iterable

from msgspec import Struct, field

from assaykit.core.results import Outcome, Status
from assaykit.core.run import Run, no_counts
from assaykit.core.text import counted
from assaykit.stats.intervals import pass_rate_interval

MOST_DIFFERENCES = 30
CaseKey = tuple[str, str]  # its suite's name and its id


class Tally(Struct, gc=False):
    counts: dict[Status, int] = field(default_factory=no_counts)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def graded(self) -> int:
        return self.counts["pass"] + self.counts["fail"]

    @property
    def pass_rate(self) -> float | None:
        return self.counts["pass"] / self.graded if self.graded else None


class SuiteTally(Tally, kw_only=True):
    planned: int
    cost_usd: float | None = 0.0


class CaseTally(Tally, kw_only=True):
    suite: str
    case: str
    variant: str

    @property
    def flaky(self) -> bool:
        return self.counts["pass"] > 0 and self.counts["fail"] > 0


class VariantTally(Tally, kw_only=True):
    cost_usd: float | None = 0.0
    score_sum: float = 0.0
    interval: tuple[float, float] | None = None
    latency_ms: tuple[float, float] | None = None

    @property
    def mean_score(self) -> float | None:
        return self.score_sum / self.graded if self.graded else None


class Summary(Tally, kw_only=True):
    suites: dict[str, SuiteTally]
    cases: list[CaseTally]  # only when cases were repeated
    unfinished: int
    aside: Tally = field(default_factory=Tally)  # the trials of control variants, which are in no other total
    stored: Tally | None = None  # if not every trial is
    interval: tuple[float, float] | None = None
    latency_ms: tuple[float, float] | None = None  # median and 95th percentile of the target's calls
    objections: list[str] = field(default_factory=list)
    variants: dict[str, VariantTally] = field(default_factory=dict)  # only when there are several
    differing: int = 0  # cases on which they do not fare alike
    differences: dict[CaseKey, dict[str, Tally]] = field(default_factory=dict)  # the first of those

    @property
    def passed(self) -> bool:
        return not self.objections

    @property
    def planned(self) -> int:
        return self.total + self.unfinished

    @property
    def listed(self) -> Tally:
        """Every finished trial, as a list of them shows it."""
        return self.stored or Tally(
            {status: count + self.aside.counts[status] for status, count in self.counts.items()}
        )


def summarize(run: Run, outcomes: Iterable[Outcome]) -> Summary:
    suites = {name: SuiteTally(planned=planned) for name, planned in run.setup.planned.items()}
    cases: dict[int, CaseTally] = {}
    latencies = array("d")
    matrix = _Matrix(run.setup.variants) if run.setup.variants else None
    repeat, controls, aside = run.setup.options.repeat or 1, run.setup.controls, Tally()
    for outcome in outcomes:
        seq, suite_name, case, variant, status, _, cost_usd, latency_ms = outcome
        suite = suites[suite_name]
        if controls and run.setup.sets_aside(variant, status):
            aside.counts[status] += 1
            suite.planned -= 1
        else:
            suite.counts[status] += 1
        suite.cost_usd = None if cost_usd is None or suite.cost_usd is None else suite.cost_usd + cost_usd
        if latency_ms is not None:
            latencies.append(latency_ms)
        if repeat > 1:
            cases.setdefault(seq // repeat, CaseTally(suite=suite_name, case=case, variant=variant)).counts[status] += 1
        if matrix:
            matrix.add(outcome)

    counts = {status: sum(suite.counts[status] for suite in suites.values()) for status in no_counts()}
    unfinished = run.planned - aside.total - sum(counts.values())
    summary = Summary(counts, suites=suites, cases=list(cases.values()), unfinished=unfinished, aside=aside)
    summary.interval = _interval(summary, summary.cases)
    summary.latency_ms = median_and_p95(latencies)
    if matrix:
        matrix.finish(summary, controls)
    summary.cases = [case for case in summary.cases if case.variant not in controls]
    summary.objections = _objections(run, summary)
    return summary


class _Matrix:
    """Sets variants side by side."""

    def __init__(self, names: Iterable[str]) -> None:
        self._variants = {name: VariantTally() for name in names}
        self._latencies = {name: array("d") for name in self._variants}
        self._offsets = {name: index * 4 for index, name in enumerate(self._variants)}
        self._statuses = {status: index for index, status in enumerate(no_counts())}
        # For each case, how often each variant got each status: four numbers a variant, in one small array.
        self._cells: dict[CaseKey, array[int]] = {}
        self._empty = array("I", [0]) * (4 * len(self._variants))

    def add(self, outcome: Outcome) -> None:
        _, suite, case, name, status, score, cost_usd, latency_ms = outcome
        if not (variant := self._variants.get(name)):  # of another file in the run, which has no variants
            return
        variant.counts[status] += 1
        variant.score_sum += score or 0.0
        variant.cost_usd = None if cost_usd is None or variant.cost_usd is None else variant.cost_usd + cost_usd
        if latency_ms is not None:
            self._latencies[name].append(latency_ms)
        if (cells := self._cells.get((suite, case))) is None:
            cells = self._cells[suite, case] = self._empty[:]
        cells[self._offsets[name] + self._statuses[status]] += 1

    def finish(self, summary: Summary, controls: Collection[str]) -> None:
        for name, variant in self._variants.items():
            variant.interval = _interval(variant, [case for case in summary.cases if case.variant == name])
            variant.latency_ms = median_and_p95(self._latencies[name])
        summary.variants = self._variants
        if summary.graded:  # a case's trials on several variants are no more independent than its repeats
            own = [at for name, at in self._offsets.items() if name not in controls]
            graded = (
                (sum(cells[at] for at in own), sum(cells[at] + cells[at + 1] for at in own))
                for cells in self._cells.values()
            )
            whole = sum(variant.total for variant in self._variants.values()) == summary.listed.total
            summary.interval = (
                pass_rate_interval(Counter(pair for pair in graded if pair[1])) if whole else summary.interval
            )
        differing = [key for key, cells in self._cells.items() if len(set(self._split(cells).values())) > 1]
        summary.differing = len(differing)
        for key in itertools.islice(differing, MOST_DIFFERENCES):
            found = self._split(self._cells[key]).items()
            summary.differences[key] = {name: Tally(dict(zip(no_counts(), each, strict=True))) for name, each in found}

    def _split(self, cells: "array[int]") -> dict[str, tuple[int, ...]]:
        return {name: own for name, at in self._offsets.items() if any(own := tuple(cells[at : at + 4]))}


def _interval(tally: Tally, repeated: list[CaseTally]) -> tuple[float, float] | None:
    if not tally.graded:
        return None
    cases = Counter((case.counts["pass"], case.graded) for case in repeated if case.graded)
    return pass_rate_interval(cases or {(1, 1): tally.counts["pass"], (0, 1): tally.counts["fail"]})


def median_and_p95(latencies: Iterable[float]) -> tuple[float, float] | None:
    ordered = sorted(latencies)
    return (ordered[len(ordered) // 2], ordered[int(len(ordered) * 0.95)]) if ordered else None


def _objections(run: Run, summary: Summary) -> list[str]:
    """Every reason why the run does not pass. Failures can be excused, and nothing else."""
    options, counts = run.setup.options, summary.counts
    found = []
    gate, least, failed = run.progress.gate, options.min_pass_rate, counts["fail"]
    if gate and options.only_regressions:
        if new := failed - gate.known_failures:
            found.append(f"{counted(new, 'failure')} {'is' if new == 1 else 'are'} new since the baseline")
    elif least is None and failed:
        found.append(f"{counted(failed, 'trial')} failed")
    if least is not None:
        # A good variant must not carry a bad one.
        tallies = {"": Tally(counts)} | {
            f" of {name}": tally for name, tally in summary.variants.items() if name not in run.setup.controls
        }
        found += [
            f"the pass rate{whose} is under {least * 100:g}%"
            for whose, tally in tallies.items()
            if tally.pass_rate is not None and tally.pass_rate < least
        ]
    if counts["error"]:
        found.append(f"{counted(counts['error'], 'trial')} could not be graded")
    if summary.unfinished:
        found.append(f"{counted(summary.unfinished, 'trial')} did not finish")
    elif not summary.graded:
        found.append("nothing was checked")
    return found + beyond_the_trials(run, is_whole=not summary.unfinished)


def beyond_the_trials(run: Run, is_whole: bool) -> list[str]:
    """The objections of a run's baselines and of its budget."""
    options, spend, gate = run.setup.options, run.progress.spend, run.progress.gate
    found: list[str] = []
    if gate:
        found += gate.objections
    elif run.setup.is_gated and is_whole:
        found.append("it was not compared with its baseline; resume it")
    if options.budget_usd is not None:
        if round(spend.known_usd, 12) > options.budget_usd:
            found.append(f"the budget of ${options.budget_usd:.10g} was exceeded")
        elif spend.cost_usd is None:
            found.append("the cost is unknown, so the budget may have been exceeded")
    return found
