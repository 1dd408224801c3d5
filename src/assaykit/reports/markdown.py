"""A run or a comparison as Markdown for a pull request, in which users' and models' text stays text."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from assaykit.core.comparison import Change, Comparison
from assaykit.reports.comparison import course_of, findings, headline, measure_rows, title_of
from assaykit.reports.report import Report, cell_of, clipped, counts_of, prompt_of, reasons, reply_of, variant_rows
from assaykit.reports.style import one_line, printable
from assaykit.reports.units import percent

MOST_BYTES = 60_000  # GitHub takes a comment of up to 65,536 characters
_MOST_CHARACTERS = 2000
_MOST_ROWS = 50
_MOST_DIFFS = 10


def render(report: Report) -> Iterator[str]:
    return _fitted(_run(report), f"`akit report {report.run.id}`")


def render_comparison(comparison: Comparison) -> Iterator[str]:
    word = "passed" if comparison.passed else "regression" if comparison.regression else "failed"
    title = f"# {inline(comparison.a.label)} → {inline(comparison.b.label)}: {word}\n\n"
    objections = "".join(f"- **{_sentence(text)}**\n" for text in comparison.objections)
    return _fitted(itertools.chain([title, objections + "\n" * bool(objections)], _compared(comparison)), "`--html`")


def inline(text: str) -> str:
    """Escapes markup, and what would become a link or a mention."""
    return re.sub(r"[\\`*\[\]<>|&~#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", one_line(text))


def block(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def _fitted(parts: Iterable[str], whole: str) -> Iterator[str]:
    """Each part is whole in itself, and the most important come first."""
    room = MOST_BYTES
    for part in parts:
        if (room := room - len(part.encode())) < 0:
            yield f"\n\n*The rest is left out, to fit a comment. {whole} has it all.*\n"
            return
        yield part


def _run(report: Report) -> Iterator[str]:
    run, summary = report.run, report.summary
    yield f"# {inline(run.name)}: {'passed' if summary.passed else 'failed'}\n\n"
    facts = [
        f"**{counts_of(summary)}**",
        *([_sentence(str(figure)) for figure in report.view.figures()] or [f"Pass rate: {report.pass_rate}"]),
        *map(_sentence, [*summary.objections, *report.excuses]),
        *([f"Stopped: {inline(run.progress.stop_reason)}"] if run.progress.stop_reason else []),
        *(f"{info.role.capitalize()}: {inline(info.model)}" for info in run.setup.models),
        *map(inline, report.notes),
        inline(report.usage),
        f"Run `{run.id}`, started {report.started}",
    ]
    yield from (f"- {fact}\n" for fact in facts)
    if comparison := report.comparison:
        yield "\n## Against the baseline\n\n"
        yield from _compared(comparison, "###")
    yield from report.view.markdown()
    yield from () if report.view.shows_variants else _tallies(report)
    if summary.counts["fail"] or summary.counts["error"]:
        yield "\n## Failures and errors\n"
    for trial in report.counted_trials(["fail", "error"]):
        texts = {"Prompt": prompt_of(trial), "Reply": reply_of(trial), "Reason": "\n".join(reasons(trial))}
        body = "".join(
            f"{label}:\n\n{block(clipped(text, _MOST_CHARACTERS))}\n\n" for label, text in texts.items() if text
        )
        yield f"\n### {trial.status.upper()}: {inline(trial.suite)} / {inline(report.title(trial))}\n"
        yield folded("The conversation and the reason", body)
    if 0 < summary.counts["pass"] <= _MOST_ROWS and not summary.cases:
        passed = report.counted_trials(["pass"])
        passes = ((trial.suite, report.title(trial), f"{trial.score or 0:.2f}") for trial in passed)
        yield from table("## Passes", ("Scenario", "Case", "Score"), passes)


def _tallies(report: Report) -> Iterator[str]:
    summary = report.summary
    suites = ((name, percent(suite.pass_rate), counts_of(suite)) for name, suite in summary.suites.items())
    yield from table("## Scenarios", ("Scenario", "Pass rate", "Trials"), suites)
    if summary.variants:
        header, *rows = variant_rows(report)
        yield from table("## Variants", header, rows)
        cells = ((*key, *map(cell_of, map(found.get, summary.variants))) for key, found in summary.differences.items())
        yield from table("## Where they differ", ("Scenario", "Case", *summary.variants), cells)
    else:
        cases = sorted(summary.cases, key=lambda case: case.counts["pass"] == case.total)
        repeats = ((c.suite, c.case, percent(c.pass_rate), counts_of(c), "flaky" if c.flaky else "") for c in cases)
        yield from table("## Cases", ("Scenario", "Case", "Pass rate", "Trials", "Note"), repeats)


def _compared(comparison: Comparison, level: str = "##") -> Iterator[str]:
    yield f"**{inline(headline(comparison))}**\n\n"
    yield from (f"- {inline(finding)}\n" for finding in findings(comparison))
    gates = (
        (
            gate.title,
            percent(gate.before),
            percent(gate.after),
            ("REGRESSION: " if gate.regression else "") + gate.reason,
        )
        for gate in sorted(comparison.gates, key=lambda gate: not gate.regression)
    )
    yield from table(f"{level} The gate", ("Scenario", "Before", "After", "Pass rate"), gates)
    header, *measures = measure_rows(comparison)
    yield from table(f"{level} The gate", header, measures)
    changes = ((change.kind, title_of(change), course_of(change)) for change in comparison.changes)
    yield from table(f"{level} Cases that changed", ("Change", "Case", "Result"), changes)
    settings = (
        (each.name, each.scope or "all", *(clipped(value or "(not set)", 200) for value in (each.before, each.after)))
        for each in comparison.settings
    )
    yield from table(f"{level} Settings that changed", ("Setting", "Scenario", "Before", "After"), settings)
    for change in itertools.islice((each for each in comparison.changes if each.kind == "worse"), _MOST_DIFFS):
        yield f"\n**{inline(title_of(change))}**\n" + folded("What changed in the reply", _diff(change))


def _diff(change: Change) -> str:
    lines = [
        f"{sign} {line}"
        for sign, showing in (("-", change.before), ("+", change.after))
        if showing and showing.output is not None
        for line in printable(clipped(showing.output, _MOST_CHARACTERS)).split("\n")
    ]
    reason = change.after and change.after.reason
    blocks = [block("\n".join(lines), "diff"), *([block(clipped(reason, _MOST_CHARACTERS))] if reason else [])]
    return "".join(f"{each}\n\n" for each in blocks)


def folded(summary: str, body: str) -> str:
    return f"\n<details><summary>{summary}</summary>\n\n{body}</details>\n"


def _sentence(text: str) -> str:
    return inline(text[0].upper() + text[1:])


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    rest = iter(rows)
    if shown := list(itertools.islice(rest, _MOST_ROWS)):
        yield f"\n{title}\n\n| {' | '.join(map(inline, header))} |\n|{'---|' * len(header)}\n"
        yield from (f"| {' | '.join(map(inline, row))} |\n" for row in shown)
        yield from [f"\nAnd {more:,} more.\n"] if (more := sum(1 for _ in rest)) else []
