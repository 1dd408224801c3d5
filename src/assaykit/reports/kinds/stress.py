"""A load test's verdict, and its parts of each report."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from assaykit.core.load import Load, Shape
from assaykit.core.text import counted
from assaykit.reports.kinds import Detail, Figure, View
from assaykit.reports.kinds import stress_wording as wording
from assaykit.reports.style import Style
from assaykit.stats.intervals import wilson
from assaykit.stats.load import Reading, shown
from assaykit.stats.summary import SuiteTally, Summary, Tally, beyond_the_trials

if TYPE_CHECKING:
    from assaykit.reports.html import Section

_SHOWN = 3  # failures, in the terminal


class KindView(View):
    has_own_charts = True
    shows_variants = True  # it has none, and the table of scenarios would add nothing

    @functools.cached_property
    def reading(self) -> Reading:
        run = self.report.run
        load = self.report.source.load(run.id) or Load(Shape(stages=(), objectives=()))
        return Reading(load, was_cut_short=run.progress.status != "complete")

    def summary(self, usual: Summary) -> Summary:
        whole, (name,) = self.reading.whole, self.report.run.setup.planned
        suite = SuiteTally(whole.counts, planned=whole.requests, cost_usd=self.report.run.progress.spend.cost_usd)
        found = Summary(whole.counts, suites={name: suite}, cases=[], unfinished=0, stored=Tally(usual.counts))
        median, p95 = (self.reading.value("latency", percent) for percent in (50, 95))
        found.latency_ms = None if median is None or p95 is None else (median, p95)
        if found.pass_rate is not None:  # an estimate is only as sure as the sample that it comes from
            found.interval = wilson(found.pass_rate, whole.judged["pass"] + whole.judged["fail"] or found.graded)
        return found

    def objections(self, usual: list[str]) -> list[str]:
        is_whole = not self.reading.was_cut_short
        ending = [] if is_whole else ["the load test did not finish"]
        return [*ending, *self.reading.objections(), *beyond_the_trials(self.report.run, is_whole)]

    def gates(self) -> Sequence[tuple[str, str | None]]:
        objections, names = self.report.summary.objections, [str(each.objective) for each in self.reading.outcomes]
        faults = {name: next((text for text in objections if f"objective {name} " in text), None) for name in names}
        others = "; ".join(text for text in objections if text not in faults.values())
        answered = self.reading.whole.answered
        return [*(faults.items() if answered else ()), ("(the run)", others or None)]

    def notes(self) -> list[str]:
        sent = sum(step.measures.requests for step in self.reading.load.steps)
        cases = sum(self.report.run.setup.planned.values())
        unsent = [f"only the first {sent:,} of {counted(cases, 'case')} had a turn"] * (0 < sent < cases)
        return [*self.reading.notes(), *unsent]

    def figures(self) -> list[Figure]:
        reading, whole = self.reading, self.reading.whole
        tokens = reading.value("tps")
        span = f"{counted(whole.answered, 'answer')} in {whole.seconds:,.1f} s"
        found = [
            Figure(
                "Throughput", shown("rps", reading.value("rps")), span + f", {tokens or 0:,.0f} tokens/s" * bool(tokens)
            ),
            Figure("Goodput", shown("goodput", reading.value("goodput")), "right, and within the time limits"),
        ]
        if not reading.load.shape.finds_capacity:
            return found
        proof = reading.proof
        note = f"held for {proof.stage.seconds:g} s" if proof else "no rate was proven"
        return [Figure("Capacity", shown("capacity", proof.stage.rate if proof else None), note), *found[1:]]

    def terminal(self, style: Style, detail: Detail) -> Iterator[str]:
        from assaykit.reports.terminal import columns, trial_block

        trials = self.report.trials(["fail", "error"] if detail == "failures" else ())
        if detail == "failures":  # one for each case and way of failing
            trials = itertools.islice(
                {(each.status, each.error or each.case): each for each in trials}.values(), _SHOWN
            )
        for trial in trials:
            yield from trial_block(self.report, trial, style, detail == "full")
        for table in self._tables:
            yield ""
            for line in columns(table.rows, style, table.left):
                yield style(line, "fail") if " MISSED " in line else line
        yield from [style(wording.ROUGH, "dim")] * self._has_rough

    def markdown(self) -> Iterator[str]:
        from assaykit.reports.markdown import inline, table

        for (header, *rows), _ in self._tables:
            yield from table(f"## {header[0]}", header, rows)
        yield from [f"\n{inline(wording.ROUGH)}.\n"] * self._has_rough

    def document(self) -> dict[str, Any]:
        return {"counts": self.reading.whole.counts, **wording.document(self.reading)}

    def sections(self) -> Sequence["Section"]:
        from assaykit.reports.html import plots
        from assaykit.reports.html.page import section

        reading, stored = self.reading, self.report.summary.listed.total
        note = f"{wording.ROUGH}. " * self._has_rough + (
            f"These figures are of all {counted(reading.whole.requests, 'request')}. The {counted(stored, 'trial')} "
            "below are the first failures of each kind, and a sample of the rest."
        )
        found = [section("Measures", "stress/measures.html", tables=self._tables, note=note)]
        groups = {"Latency against load": plots.against_load, "Timeline": plots.timeline}
        for title, draw in (groups | {"Distributions": plots.distributions}).items():
            found += [section(title, "stress/plots.html", plots=drawn)] if (drawn := list(draw(reading))) else []
        return found

    @functools.cached_property
    def _tables(self) -> list[wording.Table]:
        return list(wording.tables(self.reading))

    @property
    def _has_rough(self) -> bool:
        return any(cell.startswith("~") for table in self._tables for row in table.rows for cell in row)
