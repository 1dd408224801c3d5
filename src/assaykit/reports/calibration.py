"""How a run's judges fare against labels: as data, and as text for people."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from assaykit.core.conversation import Record
from assaykit.core.text import counted
from assaykit.reports.report import clipped
from assaykit.reports.style import Style, one_line
from assaykit.reports.terminal import columns, field
from assaykit.reports.units import percent, span
from assaykit.stats.calibration import FEWEST_LABELS, Agreement, Estimate

_MOST_DISAGREEMENTS = 20
_MOST_CHARACTERS = 400


class Disagreement(Record, frozen=True, omit_defaults=False, kw_only=True):
    suite: str
    case: str
    title: str  # with its variant and repeat
    seq: int
    check: str
    judge: str
    error: Literal["false pass", "false fail"]
    reason: str  # the judge's
    output: str
    note: str | None  # the labeller's
    picked: bool  # rather than drawn


class Correction(Record, frozen=True, omit_defaults=False, kw_only=True):
    """Every count is of trials."""

    check: str | None  # the rate is the share of trials that pass this check; with None, the run's own pass rate
    trials: int
    judged_rate: float | None
    corrected: Estimate | None  # None if too few are labelled
    drawn: int
    labelled: int
    undecided: int  # skipped, or hanging on a check that never ran

    @property
    def subject(self) -> str:
        return "pass rate" if self.check is None else f"pass rate of the check `{self.check}` alone"

    @property
    def basis(self) -> str:
        interval = span(self.corrected.interval if self.corrected else None)
        return f"95% interval {interval}, from labels on {self.labelled:,} of {counted(self.trials, 'trial')}"


class Calibration(Record, frozen=True, omit_defaults=False, kw_only=True):
    run_id: str
    verdicts: int  # that judges gave
    overall: Agreement  # over the labels that were drawn at random, as are the next two
    judges: dict[str, Agreement]
    kinds: dict[str, Agreement]
    corrections: tuple[Correction, ...]  # the run's, and then one for each check that was sampled by itself
    disagreements: tuple[Disagreement, ...]
    picked: int  # labels
    drawn_elsewhere: int
    voided: int

    @property
    def corrected_pass_rate(self) -> Estimate | None:
        return self.corrections[0].corrected if self.corrections else None

    @property
    def groups(self) -> list[tuple[str, Agreement]]:
        """All verdicts, and then each judge's and each type's, where there are several."""
        split = [pair for each in (self.judges, self.kinds) if len(each) > 1 for pair in each.items()]
        return [("all", self.overall), *split]

    @property
    def notes(self) -> list[str]:
        """What a reader must know beside the figures."""
        if not self.verdicts:
            return ["it has no judged verdicts, so there is no judge to measure"]
        found = [note for correction in self.corrections for note in _caveats(correction, self.run_id)]
        if 0 < self.overall.labels < FEWEST_LABELS:
            found.append(f"with {counted(self.overall.labels, 'label')}, these figures say little about the judge")
        elif self.overall.labels and not self.overall.false_pass:
            found.append("no label is a fail, so how often the judge passes a bad answer is unknown")
        counts = {
            "picked with --case, so counted only among the disagreements": self.picked,
            "drawn from another run's traces, so left out of the correction": self.drawn_elsewhere,
            "void here, because the criterion was edited": self.voided,
        }
        return found + [f"{counted(count, 'label')} {what}" for what, count in counts.items() if count]

    def __str__(self) -> str:
        return "\n".join(render([self], Style(None)))


def document(calibrations: Sequence[Calibration]) -> dict[str, Any]:
    return {"runs": [msgspec.to_builtins(each) | {"notes": each.notes} for each in calibrations]}


def render(calibrations: Sequence[Calibration], style: Style, everything: bool = False) -> Iterator[str]:
    for at, calibration in enumerate(calibrations):
        yield from [""] * bool(at)
        yield from _run(calibration, style, everything)
    if calibrations[1:] and any(each.overall.labels for each in calibrations):
        rows = [
            (each.run_id, ", ".join(each.judges), *figures(each.overall), shown(each.corrected_pass_rate))
            for each in calibrations
        ]
        yield ""
        yield from columns([("Run", "Judge", *HEADER, "Corrected pass rate"), *rows], style, left=2)


HEADER = ("Labels", "Agreement", "Kappa", "False passes", "False fails")
LEGEND = "False passes are a share of true failures, and false fails of true passes. Intervals are 95%."


def figures(found: Agreement) -> tuple[str, ...]:
    kappa = found.kappa and f"{found.kappa.value:.2f} ({found.kappa.interval[0]:.2f} to {found.kappa.interval[1]:.2f})"
    return f"{found.labels:,}", shown(found.agreement), kappa or "-", shown(found.false_pass), shown(found.false_fail)


def shown(estimate: Estimate | None) -> str:
    """In whole percents, which is all that a few dozen labels bear out."""
    return (
        f"{estimate.value:.0%} ({estimate.interval[0] * 100:.0f} to {estimate.interval[1] * 100:.0f})"
        if estimate
        else "-"
    )


def _run(calibration: Calibration, style: Style, everything: bool) -> Iterator[str]:
    judged = f"{counted(calibration.verdicts, 'verdict')} by {', '.join(calibration.judges) or 'no judge'}"
    yield f"{style(f'Run {calibration.run_id}', 'bold')} · {one_line(judged)}"
    listed = calibration.disagreements[: None if everything else _MOST_DISAGREEMENTS]
    for each in listed:
        aside = style(one_line(f"  {each.check}" + (", picked" if each.picked else "")), "dim")
        yield ""
        yield f"{style(each.error.upper(), 'fail', 'bold')} {one_line(f'{each.suite} / {each.title}')}{aside}"
        for label, text in (("reply", each.output), ("judge", each.reason), ("note", each.note)):
            if text is not None:
                yield from field(label, [text if everything else clipped(text, _MOST_CHARACTERS)], style)
    if more := len(calibration.disagreements) - len(listed):
        yield f"and {counted(more, 'more disagreement')}; --all shows them"
    if calibration.overall.labels:
        yield ""
        yield from columns([("", *HEADER), *((name, *figures(found)) for name, found in calibration.groups)], style)
        yield style(LEGEND, "dim")
    yield ""
    for correction in calibration.corrections:
        if (found := correction.corrected) and calibration.verdicts:
            corrected = style(f"{percent(found.value)} corrected", "bold")
            judged = f"{one_line(correction.subject)}: {percent(correction.judged_rate)} as judged"
            yield f"{judged}, {corrected} ({correction.basis})"
    yield from map(one_line, calibration.notes)


def _caveats(correction: Correction, run_id: str) -> Iterator[str]:
    command = f"akit label {run_id}" + (f" --check {correction.check}" if correction.check else "")
    if not correction.corrected:
        yield (
            f"too few labels to correct the {correction.subject}: {counted(correction.labelled, 'trial')} labelled in "
            f"its random sample, and it takes {FEWEST_LABELS}. Add to them with: {command}"
        )
    elif left := correction.drawn - correction.labelled - correction.undecided:
        yield f"labelling stopped with {left:,} of {correction.drawn:,} drawn trials to go; continue with: {command}"
    if correction.undecided:
        yield (
            f"{counted(correction.undecided, 'drawn trial')} had a verdict skipped, or a check that never ran. "
            "The rest may be no random sample"
            + (", so the interval lets those go either way" if correction.corrected else "")
        )
