"""A comparison as text for a terminal."""

import itertools
from collections.abc import Iterator

from assaykit.core.comparison import Change, Comparison, SettingChange, Showing
from assaykit.reports.comparison import course_of, findings, headline, measure_rows, title_of
from assaykit.reports.diff import word_diff
from assaykit.reports.report import clipped
from assaykit.reports.style import Style, one_line
from assaykit.reports.terminal import columns, field
from assaykit.reports.units import percent

_MOST_CASES = 10  # of each kind
_MOST_CHARACTERS = 600
_CONTEXT = 60  # characters kept on each side of a change
_LOOKS = {"worse": "fail", "better": "pass", "errored": "error"}


def render(comparison: Comparison, style: Style, everything: bool = False, with_texts: bool = True) -> Iterator[str]:
    yield from _cases(comparison, style, everything, with_texts)
    if comparison.settings:
        yield ""
        yield style("What changed in the settings", "bold")
        yield from map(_setting, comparison.settings)
    yield ""
    yield style(one_line(headline(comparison)), "bold")
    yield from (one_line(f"  {finding}") for finding in findings(comparison))
    yield ""
    if comparison.measures is not None:
        looks = [False, *(each.regression for each in comparison.measures)]
        for line, is_worse in zip(columns(measure_rows(comparison), style, left=4), looks, strict=True):
            yield style(line, "fail") if is_worse else line
        return
    yield style("The gate", "bold")
    for gate in comparison.gates:
        rates = "" if gate.before is None else f"{percent(gate.before)} → {percent(gate.after)}, "
        line = one_line(f"  {gate.title}: {rates}{gate.reason}")
        yield style(line, "fail") if gate.regression else line


def in_full(comparison: Comparison, style: Style, everything: bool = False) -> Iterator[str]:
    yield style(one_line(f"{comparison.a.label} → {comparison.b.label}"), "bold")
    yield from render(comparison, style, everything)
    yield ""
    if comparison.passed:
        yield f"{style('PASSED ', 'pass', 'bold')} no {'significant ' if comparison.significant else ''}regression"
    for at, objection in enumerate(comparison.objections):
        yield f"{' ' * 7 if at else style('FAILED ', 'fail', 'bold')} {one_line(objection)}"


def _cases(comparison: Comparison, style: Style, everything: bool, with_texts: bool) -> Iterator[str]:
    for kind, changes in itertools.groupby(comparison.changes, key=lambda change: change.kind):
        shown = list(itertools.islice(changes, None if everything else _MOST_CASES))
        label = style(kind.upper().ljust(7), _LOOKS.get(kind, "dim"), "bold")
        yield ""
        for change in shown:
            yield f"{label} {style(one_line(title_of(change)), 'bold')}  {course_of(change)}"
            if with_texts and kind in _LOOKS:
                yield from _texts(change, style)
        if more := comparison.totals[kind] - len(shown):
            yield style(f"        and {more:,} more; `akit compare` lists them with --verbose", "dim")


def _setting(setting: SettingChange) -> str:
    scope = f"{setting.scope}: " if setting.scope else ""
    before, after = ("(not set)" if value is None else value for value in (setting.before, setting.after))
    course = marked_diff(before, after) if len(before + after) > 2 * _CONTEXT else f"{before} → {after}"
    return one_line(f"  {scope}{setting.name}: {course}")


def _texts(change: Change, style: Style) -> Iterator[str]:
    before, after = (showing or Showing(0, 0, 0) for showing in (change.before, change.after))
    texts = {"prompt": change.prompt}
    if before.output is not None and after.output not in (None, before.output):
        texts["diff"] = marked_diff(before.output, after.output or "")
    else:
        texts["reply"] = after.output or before.output
    texts |= {"reason": after.reason} if after.reason else {"was": before.reason}
    for label, text in texts.items():
        if text:
            yield from field(label, [clipped(text, _MOST_CHARACTERS)], style)


def marked_diff(before: str, after: str) -> str:
    """As `git diff --word-diff` marks it, with the middle of long unchanged stretches left out."""
    marked = []
    for operation, text in word_diff(before, after):
        if operation == "same":
            marked.append(text if len(text) < 3 * _CONTEXT else f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}")
        else:
            text = clipped(text, _MOST_CHARACTERS // 3)
            marked.append(f"[-{text}-]" if operation == "removed" else f"{{+{text}+}}")
    return "".join(marked)
