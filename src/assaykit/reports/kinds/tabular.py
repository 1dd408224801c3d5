"""A tabular scan's findings, and its parts of each report."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from assaykit.core.measurement import DETECTORS, MEASURED, Bar, Measurement, amount
from assaykit.core.results import Trial
from assaykit.core.text import counted
from assaykit.reports.kinds import Detail, Figure, View
from assaykit.reports.report import clipped, reasons
from assaykit.reports.style import Style, one_line
from assaykit.reports.units import percent

if TYPE_CHECKING:
    from assaykit.reports.html import Section

_ADVICE = {
    "performance": "Check these rows' labels, and whether the training data has enough like them.",
    "performance-overall": "Check its threshold and the order of its classes, or that its unit is the target's.",
    "performance-classes": "Check that the training data has this class; weight it more if it is rare.",
    "overconfidence": "Do not act on its probabilities here; recalibrate it with rows like these.",
    "underconfidence": "The model can barely tell the classes apart here; look for a feature that would.",
    "robustness": "Normalize this column before the model, or train on rows that are changed in this way.",
    "ethical": "Unless this is meant and lawful, drop the attribute or train on swapped copies of the rows.",
    "spurious": "Check that this column is a real cause, known at prediction time, and no trace of the label.",
    "leakage": "Fit scaling, imputing and encoding once, on the training data, and never on the batch.",
    "stochasticity": "Fix its random seed, and turn off dropout and sampling when it predicts.",
}
_HEADER = ("Detector", "Result", "Tests", "Note")
_SHOWN = 3  # findings of each detector, and examples of each, in the terminal
_OWN_COLUMNS = ("line", "index", "changed to", "actual", "predicted", "confidence", "then")  # of an example
_BAR_WIDTH = 20
_WIDEST_LABEL = 44


class Echo(NamedTuple):
    """Another failed test, in which a finding's fault shows again."""

    detector: str
    slice: str
    case: str


class TabularFinding(NamedTuple):
    detector: str
    slice: str  # or the change, in words
    case: str  # the test's id
    columns: tuple[str, ...]
    size: int  # the rows in the slice, or that were tried
    effect: float
    interval: tuple[float, float]
    p_value: float  # of a slice, adjusted for all that were tested
    description: str
    advice: str
    examples: tuple[dict[str, str], ...]
    chart: tuple[Bar, ...]
    echoes: tuple[Echo, ...]

    def __repr__(self) -> str:
        return f"<{self.detector}: {self.description}>"


class Coverage(NamedTuple):
    detector: str
    result: str
    tests: str
    why: str


class _Shown(NamedTuple):
    finding: TabularFinding
    measured: Measurement
    trial: Trial

    @property
    def echoes(self) -> list[str]:
        own = self.finding.detector
        return [f"{each.detector}: " * (each.detector != own) + each.slice for each in self.finding.echoes]

    @property
    def effect(self) -> str:
        effect = self.measured.effect
        return f"{'Theil’s U ' * (effect is not None and effect.unit == 'number')}{effect}"

    @property
    def reach(self) -> float:
        return max(bar.interval[1] for bar in self.measured.bars) or 1.0

    def value(self, value: float) -> str:
        return percent(value) if self.measured.are_rates else amount(value)


class KindView(View):
    has_own_charts = True
    makes_calls = False

    @functools.cached_property
    def _trials(self) -> list[tuple[Trial, Measurement]]:
        own = (trial for trial in self.report.trials() if MEASURED in (trial.info.metadata or {}))
        return [(trial, msgspec.convert((trial.info.metadata or {})[MEASURED], Measurement)) for trial in own]

    @property
    def findings(self) -> list[TabularFinding]:
        return [each.finding for each in self._shown]

    @functools.cached_property
    def coverage(self) -> list[Coverage]:
        rows = []
        left_out = "the suite has no test of it" if self._facts["is_rerun"] else "it was left out"
        for detector in DETECTORS:
            trials = [trial for trial, measured in self._trials if measured.test.detector == detector]
            counts = Counter[str](trial.status for trial in trials)
            graded, results = counts["pass"] + counts["fail"], {"fail": "failed", "error": "error", "pass": "passed"}
            result = next((word for status, word in results.items() if counts[status]), "not run")
            untested = [trial for trial in trials if trial.status in ("error", "skip")]
            why = left_out if detector in self._facts["left_out"] else ""
            if untested:
                why = f"{counted(len(untested), 'test')}: " * (len(trials) > 1) + _reason(untested[0])
            rows.append(Coverage(detector, result, f"{counts['fail']:,} of {graded:,} failed" if graded else "", why))
        return rows

    def has_grown(self, suite: str, case: str, earlier_score: float, threshold: float) -> bool:
        return any(trial.case == case and measured.has_grown(earlier_score) for trial, measured in self._trials)

    def figures(self) -> list[Figure]:
        facts, shown = self._facts, percent if self._facts["metric"] == "accuracy" else amount
        low, high = map(shown, facts["interval"])
        ran = sum(bool(row.tests) for row in self.coverage)
        return [
            Figure("Findings", f"{len(self._shown):,}", f"{ran} of {len(DETECTORS)} detectors ran"),
            Figure(facts["metric"].capitalize(), shown(facts["value"]), f"95% interval {low} to {high}"),
            Figure("Rows", f"{facts['rows']:,}", f"{counted(len(facts['columns']), 'column')}, {facts['task']}"),
        ]

    def terminal(self, style: Style, detail: Detail) -> Iterator[str]:
        from assaykit.reports.terminal import columns, field, trial_block

        for trial in self.report.trials(["pass", "skip"]) if detail != "failures" else ():
            yield from trial_block(self.report, trial, style, detail == "full")
        for detector in DETECTORS:
            own = [each for each in self._shown if each.finding.detector == detector]
            for each in own[: _SHOWN if detail == "failures" else None]:
                yield ""
                yield from self._block(each, style)
            if detail == "failures" and (rest := own[_SHOWN:]):
                yield ""
                yield from field("also", [f"{detector}: {each.finding.slice}: {each.effect}" for each in rest], style)
        for reason, cases in self._errors.items():
            yield from ["", f"{style('ERROR', 'error', 'bold')} {style(one_line(_listed(cases)), 'bold')}"]
            yield from field("reason", [reason], style)
        yield ""
        rows = [row._replace(why="" if row.result == "error" else row.why) for row in self.coverage]
        yield from columns([_HEADER, *rows], style, left=4)

    def markdown(self) -> Iterator[str]:
        from assaykit.reports.markdown import table

        rows = (
            (each.finding.detector, each.finding.slice, f"{each.finding.size:,}", each.effect, _listed(each.echoes))
            for each in self._shown
        )
        yield from table("## Findings", ("Detector", "Slice or change", "Rows", "Effect", "Also shows in"), rows)
        yield from table("## Detectors", _HEADER, self.coverage)

    def document(self) -> dict[str, Any]:
        facts = {key: value for key, value in self._facts.items() if key != "left_out"}
        detectors = [{"detector": row.detector, "result": row.result, "why": row.why or None} for row in self.coverage]
        findings = [each._asdict() | {"echoes": [echo._asdict() for echo in each.echoes]} for each in self.findings]
        return {"tabular": facts | {"detectors": detectors, "findings": findings}}

    def sections(self) -> Sequence["Section"]:
        from assaykit.reports.html import section

        return [
            section("Findings", "tabular/findings.html", shown=self._shown, passed=self.report.summary.passed),
            section("Detectors", "tabular/detectors.html", rows=self.coverage, header=_HEADER),
        ]

    @property
    def _facts(self) -> dict[str, Any]:
        return self.report.run.setup.facts

    @functools.cached_property
    def _shown(self) -> list[_Shown]:
        failed = {trial.case: (measured, trial) for trial, measured in self._trials if trial.status == "fail"}
        echoes: dict[str | None, list[Echo]] = {}
        for case, (measured, _) in failed.items():
            echoes.setdefault(measured.echo_of, []).append(Echo(measured.test.detector, measured.subject, case))
        shown = [
            _Shown(_finding(trial, measured, echoes.get(case, ())), measured, trial)
            for case, (measured, trial) in failed.items()
            if measured.echo_of not in failed
        ]
        return sorted(shown, key=lambda each: (DETECTORS.index(each.finding.detector), -each.finding.effect))

    @property
    def _errors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for trial in self.report.trials(["error"]):
            found.setdefault(_reason(trial), []).append(trial.case)
        return found

    def _block(self, shown: _Shown, style: Style) -> Iterator[str]:
        from assaykit.reports.terminal import columns, field

        finding, bars = shown.finding, shown.measured.bars
        about = style(one_line(f"{counted(finding.size, 'row')} · {finding.case}"), "dim")
        yield f"{style(finding.detector.upper(), 'fail', 'bold')} {style(one_line(finding.slice), 'bold')}  {about}"
        yield from field("found", [finding.description], style)
        yield from field("effect", [shown.effect], style)
        if finding.detector != "robustness" and bars:
            top = max(bar.value for bar in bars) or 1
            drawn = [("█" if bar.marked else "░") * round(bar.value / top * _BAR_WIDTH) for bar in bars]
            rows = [
                (_cut(bar.label), shown.value(bar.value).rjust(7), each) for bar, each in zip(bars, drawn, strict=True)
            ]
            yield from field("chart", list(columns(rows, Style(None), left=3)), style)
        if examples := finding.examples[:_SHOWN]:
            names = [name for name in examples[0] if name in (*finding.columns, *_OWN_COLUMNS)]
            table = [list(map(_cut, names)), *([_cut(each[name]) for name in names] for each in examples)]
            yield from field("rows", list(columns(table, Style(None), left=len(names))), style)
        if shown.echoes:
            yield from field("echoes", [_listed(shown.echoes)], style)
        yield from field("advice", [finding.advice], style)


def _finding(trial: Trial, measured: Measurement, echoes: Sequence[Echo]) -> TabularFinding:
    test, effect = measured.test, measured.effect
    assert effect
    return TabularFinding(
        detector=test.detector,
        slice=measured.subject,
        case=trial.case,
        columns=tuple(each.column for each in test.slice) or tuple(filter(None, [test.column])),
        size=measured.rows,
        effect=effect.size,
        interval=effect.interval,
        p_value=effect.p_value,
        description=measured.outcome,
        advice=_ADVICE.get(test.id) or _ADVICE[test.detector],
        examples=measured.examples,
        chart=measured.bars,
        echoes=tuple(echoes),
    )


def _reason(trial: Trial) -> str:
    return clipped(trial.verdicts[0].reason if trial.verdicts else " ".join(reasons(trial)), 400)


def _cut(text: str) -> str:
    return text if len(text) <= _WIDEST_LABEL else text[: _WIDEST_LABEL - 1] + "…"


def _listed(names: Sequence[str]) -> str:
    return "; ".join(names[:4]) + (f"; and {len(names) - 4:,} more" if names[4:] else "")
