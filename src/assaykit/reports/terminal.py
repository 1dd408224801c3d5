"""A run as text for people."""

import itertools
import textwrap
from collections.abc import Iterator
from typing import Literal

from assaykit.core.results import Trial
from assaykit.core.run import Run
from assaykit.core.text import counted
from assaykit.reports.report import Report, clipped, counts_of, percent, prompt_of, reasons, reply_of, steps_of
from assaykit.reports.style import Style, one_line, printable

Detail = Literal["failures", "all", "full"]
_MOST_CHARACTERS = 800
_MOST_CASE_ROWS = 50
_LABEL_WIDTH = 9


def heading(run: Run, style: Style) -> Iterator[str]:
    """What is about to be called."""
    yield f"{style(one_line(run.name), 'bold')} · {counted(run.planned, 'trial')} · run {run.id}"
    for info in dict.fromkeys(run.setup.models):
        where = f" at {info.endpoint}" if info.endpoint else ""
        itself = " (judging itself; --judge names another)" if info.judges_itself else ""
        yield f"{style(info.role.ljust(_LABEL_WIDTH), 'dim')}{one_line(info.model + (itself or where))}"


def settings(run: Run, style: Style) -> Iterator[str]:
    for setting in run.setup.settings:
        scope = f"{setting.scope}: " if setting.scope else ""
        value = (
            "(set)"
            if setting.value is None
            else f"{setting.value:g}"
            if isinstance(setting.value, float)
            else setting.value
        )
        yield one_line(f"  {scope}{setting.name} = {value}") + style(one_line(f"  from {setting.source}"), "dim")
    if git := run.setup.git:
        yield one_line(
            f"  git: {git.commit or 'no commit'} on {git.branch or 'no branch'}{', with changes' if git.dirty else ''}"
        )


def render(report: Report, style: Style, detail: Detail = "failures") -> Iterator[str]:
    for trial in report.trials(["fail", "error"] if detail == "failures" else ()):
        yield ""
        yield from _trial(report, trial, style, detail == "full")
    summary = report.summary
    if summary.cases:
        yield ""
        yield from _repeats(report, style, everything=detail != "failures")
    if len(summary.suites) > 1:
        yield ""
        rows = [(f"{name}", percent(suite.pass_rate), counts_of(suite)) for name, suite in summary.suites.items()]
        yield from _table("Scenarios", rows, style)
    yield ""
    yield from _verdict(report, style)


def trial_line(trial: Trial, style: Style, title: str | None = None) -> str:
    cached = style(" (cached)", "dim") if trial.trace.reply and trial.trace.reply.cached else ""
    status = style(trial.status.upper().ljust(5), trial.status, "bold")
    return f"{status} {one_line(trial.suite)} / {style(one_line(title or trial.case), 'bold')}{cached}"


def _trial(report: Report, trial: Trial, style: Style, full: bool) -> Iterator[str]:
    models = {info.model for info in report.run.setup.models if info.role == "target"}
    aside = " · ".join(filter(None, [trial.info.name, trial.variant if len(models) > 1 else None]))
    yield trial_line(trial, style, report.title(trial)) + (style(f"  {one_line(aside)}", "dim") if aside else "")
    reply = trial.trace.reply
    fields = {"prompt": [prompt_of(trial, with_system=full)]}
    if reply and reply.reasoning and (full or trial.error):
        fields["thought"] = [reply.reasoning]
    fields["steps"] = steps_of(trial)
    if reply:
        fields["reply"] = [reply_of(trial) or "(nothing)"]
    fields["reason"] = reasons(trial)
    width = style.width
    for label, texts in fields.items():
        # Every line starts with a bar, so that a reply cannot pass for a line of ours.
        lines = [line for text in texts for line in _lines(text if full else clipped(text, _MOST_CHARACTERS), width)]
        for shown, line in zip(itertools.chain([label], itertools.repeat("")), lines, strict=False):
            yield style(f"  {shown:<{_LABEL_WIDTH - 2}}│ ", "dim") + line


def _lines(text: str, width: int | None) -> list[str]:
    lines = printable(text.rstrip()).split("\n")
    if width is None:
        return lines
    return [part for line in lines for part in textwrap.wrap(line, max(20, width - _LABEL_WIDTH - 3)) or [""]]


def _repeats(report: Report, style: Style, everything: bool) -> Iterator[str]:
    cases = report.summary.cases
    shown = (
        cases
        if everything or len(cases) <= _MOST_CASE_ROWS
        else [case for case in cases if case.counts["pass"] < case.total]
    )
    rows = [
        (
            f"{case.suite} / {case.case}",
            percent(case.pass_rate),
            counts_of(case) + (style("  flaky", "warning") if case.flaky else ""),
        )
        for case in shown
    ]
    yield from _table("Cases", rows, style)
    if len(shown) < len(cases):
        yield f"  {counted(len(cases) - len(shown), 'case')} passed every time"


def _table(title: str, rows: list[tuple[str, str, str]], style: Style) -> Iterator[str]:
    yield style(title, "bold")
    width = min(60, max((len(one_line(name)) for name, _, _ in rows), default=0))
    for name, rate, counts in rows:
        yield f"  {rate:>7}  {one_line(name):<{width}}  {counts}"


def _verdict(report: Report, style: Style) -> Iterator[str]:
    summary, progress = report.summary, report.run.progress
    word = "PASSED" if summary.passed else "PARTIAL" if summary.unfinished else "FAILED"
    word = style(word.ljust(7), "pass" if summary.passed else "fail", "bold")
    flaky = sum(case.flaky for case in summary.cases)
    yield f"{word} {counts_of(summary)}" + (f", {counted(flaky, 'flaky case')}" if flaky else "")
    lines = [f"pass rate {report.pass_rate}", style(report.usage, "dim"), *map(one_line, report.notes)]
    floor = report.run.setup.options.min_pass_rate
    if summary.passed and summary.counts["fail"] and floor is not None:
        lines.append(f"the failures are excused: the pass rate is at least {floor * 100:g}%")
    # The counts already say that trials failed or had errors.
    lines += [
        style(objection, "fail") for objection in summary.objections if not objection.endswith(("failed", "graded"))
    ]
    if progress.status == "stopped":
        lines.append(style(one_line(f"stopped: {progress.stop_reason}"), "fail"))
    elif progress.status != "complete":
        lines.append(style("still running" if progress.status == "running" else "interrupted", "warning"))
    yield from (" " * 8 + line for line in lines)
