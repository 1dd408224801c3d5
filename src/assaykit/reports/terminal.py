"""A run as text for people."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from assaykit.core.interface import way_to_set
from assaykit.core.results import Trial, Verdict
from assaykit.core.run import STRESS, Run
from assaykit.core.text import counted
from assaykit.reports.kinds import Detail
from assaykit.reports.report import Report, after_turn, cell_of, clipped, counts_of, exchange, reasons, variant_rows
from assaykit.reports.style import Style, one_line, printable
from assaykit.reports.units import percent
from assaykit.stats.summary import Tally

_MOST_CHARACTERS = 800
_MOST_IN_FULL = 4000
_LONGEST_SETTING = 200
_COUNTED = r"[\d,]+ trials? (failed|could not be graded)"
_WIDEST_CELL = 60
_WIDEST_TABLE = 120  # where there is no terminal to ask
_MOST_CASE_ROWS = 50
_LABEL_WIDTH = 9


def heading(run: Run, style: Style) -> Iterator[str]:
    """What is about to be called."""
    size = run.setup.facts["load"] if run.kind == STRESS else counted(run.planned, "trial")
    yield f"{style(one_line(run.name), 'bold')} · {size} · run {run.id}"
    for info in dict.fromkeys(run.setup.models):
        where = f" at {info.endpoint}" if info.endpoint else ""
        if run.setup.options.rescores and info.role in ("target", "simulator"):
            where = f", as stored in run {run.setup.options.rescores}"
        itself = f" (judging itself; {way_to_set('judge')} names another)" if info.judges_itself else ""
        yield style(f"{info.role} ".ljust(_LABEL_WIDTH), "dim") + one_line(info.model + (itself or where))


def settings(run: Run, style: Style) -> Iterator[str]:
    for setting in run.setup.settings:
        scope = f"{setting.scope}: " if setting.scope else ""
        value = (
            "(set)"
            if setting.value is None
            else f"{setting.value:g}"
            if isinstance(setting.value, float)
            else clipped(str(setting.value), _LONGEST_SETTING)
        )
        yield one_line(f"  {scope}{setting.name} = {value}") + style(one_line(f"  from {setting.source}"), "dim")
    if git := run.setup.git:
        yield one_line(
            f"  git: {git.commit or 'no commit'} on {git.branch or 'no branch'}{', with changes' if git.dirty else ''}"
        )


def render(report: Report, style: Style, detail: Detail = "failures") -> Iterator[str]:
    if (own := report.view.terminal(style, detail)) is not None:
        yield from own
        yield from _ending(report, style)
        return
    for trial in report.trials(["fail", "error"] if detail == "failures" else ()):
        yield from trial_block(report, trial, style, detail == "full")
    yield from totals(report, style, detail)


def totals(report: Report, style: Style, detail: Detail = "failures") -> Iterator[str]:
    summary = report.summary
    if summary.cases and not summary.variants:
        yield ""
        yield from _repeats(report, style, everything=detail != "failures")
    if len(summary.suites) > 1:
        yield ""
        yield from tallies("Scenarios", summary.suites, style)
    if summary.variants:
        yield from _differences(report, style)
        yield ""
        yield from columns(variant_rows(report), style)
    yield from _ending(report, style)


def _ending(report: Report, style: Style) -> Iterator[str]:
    if comparison := report.comparison:
        from assaykit.reports import changes

        yield from changes.render(comparison, style, with_texts=False)
    yield ""
    yield from _verdict(report, style)


def trial_line(trial: Trial, style: Style, title: str | None = None) -> str:
    cached = style(" (cached)", "dim") if trial.trace.reply and trial.trace.reply.cached else ""
    status = style(trial.status.upper().ljust(5), trial.status, "bold")
    suite = f"{one_line(trial.suite)} / " if trial.suite else ""
    return f"{status} {suite}{style(one_line(title or trial.case), 'bold')}{cached}"


def trial_in_full(trial: Trial, style: Style, title: str | None = None) -> Iterator[str]:
    """The whole conversation, and every verdict."""
    which_run = style(f"  on run {trial.info.runs}", "dim") if trial.info.runs > 1 else ""
    yield trial_line(trial, style, title) + which_run
    for label, text in [*exchange(trial, full=True), *([("error", trial.error)] if trial.error else [])]:
        yield from field(label, [clipped(text, _MOST_IN_FULL)], style)
    yield from verdict_lines(trial.verdicts, style, len(trial.trace.turns))


def verdict_lines(verdicts: Iterable[Verdict], style: Style, turns: int = 0, indent: str = "") -> Iterator[str]:
    for verdict in verdicts:
        texts = [f"{indent}{verdict.check}{after_turn(verdict, turns)}: {verdict.reason}"]
        texts += [f"{indent}  the judge wrote: {clipped(raw, _MOST_CHARACTERS)}" for raw in verdict.raw]
        yield from field(verdict.status, texts, style, verdict.status)
        yield from verdict_lines(verdict.parts, style, 0, indent + "  ")


def tallies(title: str, groups: Mapping[str, Tally], style: Style) -> Iterator[str]:
    return _table(title, [(name, percent(tally.pass_rate), counts_of(tally)) for name, tally in groups.items()], style)


def columns(rows: Sequence[Sequence[str]], style: Style, left: int = 1) -> Iterator[str]:
    """A table under its header, with all but the first `left` columns set to the right."""
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(_WIDEST_CELL, max(map(len, column))) for column in zip(*rows, strict=True)]
    for index, row in enumerate(rows):
        cells = [
            (str.ljust if at < left else str.rjust)(*pair) for at, pair in enumerate(zip(row, widths, strict=True))
        ]
        line = "  ".join(cells).rstrip()
        yield line if index else style(line, "bold")


def trial_block(report: Report, trial: Trial, style: Style, full: bool) -> Iterator[str]:
    """With a blank line before it."""
    setup = report.run.setup
    is_mixed = not setup.variants and len({info.model for info in setup.models if info.role == "target"}) > 1
    aside = " · ".join(filter(None, [trial.info.name, trial.variant if is_mixed else None]))
    yield ""
    yield trial_line(trial, style, report.title(trial)) + (style(f"  {one_line(aside)}", "dim") if aside else "")
    for label, texts in [*((label, [text]) for label, text in exchange(trial, full)), ("reason", reasons(trial))]:
        yield from field(label, [text if full else clipped(text, _MOST_CHARACTERS) for text in texts], style)


def field(label: str, texts: list[str], style: Style, look: str = "dim") -> Iterator[str]:
    # Every line starts with a bar, so that a reply cannot pass for a line of ours.
    width = style.width
    lines = [line for text in texts for line in _lines(text, width)]
    for shown, line in zip(itertools.chain([label], itertools.repeat("")), lines, strict=False):
        yield style(f"  {shown:<{_LABEL_WIDTH - 2}}", look) + style("│ ", "dim") + line


def _differences(report: Report, style: Style) -> Iterator[str]:
    names, found = list(report.summary.variants), report.summary.differences
    if found:
        rows = [
            [f"{suite} / {case}", *(cell_of(cells.get(name)) for name in names)]
            for (suite, case), cells in found.items()
        ]
        header = "Where they differ"
        yield ""
        if len(next(columns([[header, *names], *rows], Style(None)))) <= (style.width or _WIDEST_TABLE):
            yield from columns([[header, *names], *rows], style)
        else:
            yield from columns([[header, *(str(at + 1) for at in range(len(names)))], *rows], style)
            yield from (style(f"  {at}: {one_line(name)}", "dim") for at, name in enumerate(names, 1))
        if more := report.summary.differing - len(found):
            yield f"and {counted(more, 'more case')}"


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
    lines = [one_line(str(figure)) for figure in report.view.figures()] or [f"pass rate {report.pass_rate}"]
    lines += [style(report.usage, "dim"), *map(one_line, report.notes)]
    lines += report.excuses
    # The counts already say that trials failed or had errors.
    lines += [
        style(one_line(objection), "fail") for objection in summary.objections if not re.fullmatch(_COUNTED, objection)
    ]
    if progress.status == "stopped":
        lines.append(style(one_line(f"stopped: {progress.stop_reason}"), "fail"))
    elif progress.status != "complete":
        lines.append(style("still running" if progress.status == "running" else "interrupted", "warning"))
    yield from (" " * 8 + line for line in lines)
