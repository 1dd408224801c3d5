"""Results as small pieces of HTML, which take a notebook's own colours and run no script."""

import html
import itertools
from collections.abc import Iterable, Mapping

from assaykit.core.results import Trial, Verdict
from assaykit.core.text import well_formed
from assaykit.reports.report import Report, after_turn, clipped, counts_of, exchange
from assaykit.reports.style import printable
from assaykit.reports.units import percent
from assaykit.stats.summary import Tally

_COLOURS = {"pass": "#1a7f37", "fail": "#cf222e", "error": "#9a6700", "skip": "#6e7781"}
_CELL = "text-align:left;vertical-align:top;padding:3px 12px 3px 0;white-space:pre-wrap;overflow-wrap:anywhere"
_MOST_CHARACTERS = 4000
_MOST_TRIALS = 20


def verdicts(found: Iterable[Verdict]) -> str:
    return _piece(_table(_verdict_rows(found)))


def trial(shown: Trial) -> str:
    return _piece(f"<p>{_title(shown, shown.case)}</p>{_body(shown)}")


def tallies(title: str, groups: Mapping[str, Tally]) -> str:
    rows = ((percent(tally.pass_rate), f"{_text(name)} · {counts_of(tally)}") for name, tally in groups.items())
    return _piece(f"<p><b>{_text(title)}</b></p>{_table(rows)}")


def statement(status: str, headline: str, lines: Iterable[str]) -> str:
    return _piece(f"<p>{_badge(status)} <b>{_text(headline)}</b></p><p>{'<br>'.join(map(_text, lines))}</p>")


def run(report: Report) -> str:
    summary = report.summary
    facts = [f"pass rate {report.pass_rate}", report.usage, *report.notes, *summary.objections]
    facts += [f"stopped: {reason}"] if (reason := report.run.progress.stop_reason) else []
    parts = [
        f"<p>{_badge('pass' if summary.passed else 'fail')} <b>{_text(report.run.name)}</b> {counts_of(summary)}</p>",
        f'<p style="opacity:.75">{"<br>".join(map(_text, facts))}</p>',
        tallies("Variants", summary.variants) if summary.variants else "",
    ]
    for each in itertools.islice(report.counted_trials(["fail", "error"]), _MOST_TRIALS):
        parts.append(f"<details><summary>{_title(each, report.title(each))}</summary>{_body(each)}</details>")
    if (more := summary.counts["fail"] + summary.counts["error"] - _MOST_TRIALS) > 0:
        parts.append(f"<p>and {more:,} more in <code>failures_and_errors</code></p>")
    return _piece("".join(parts))


def _title(shown: Trial, name: str) -> str:
    return f"{_badge(shown.status)} <b>{_text(name)}</b>"


def _body(shown: Trial) -> str:
    rows = [(f'<span style="opacity:.6">{label}</span>', _text(text)) for label, text in exchange(shown, full=True)]
    rows += [(_badge("error"), _text(shown.error))] if shown.error else []
    return _table([*rows, *_verdict_rows(shown.verdicts, len(shown.trace.turns))])


def _verdict_rows(found: Iterable[Verdict], turns: int = 0, indent: str = "") -> Iterable[tuple[str, str]]:
    for verdict in found:
        name = f"<b>{_text(verdict.check)}</b>{after_turn(verdict, turns)}"
        yield _badge(verdict.status), f"{indent}{name} {_text(verdict.reason)}"
        yield from _verdict_rows(verdict.parts, 0, indent + "    ")


def _table(rows: Iterable[tuple[str, str]]) -> str:
    cells = (f'<tr><td style="{_CELL};white-space:nowrap">{a}</td><td style="{_CELL}">{b}</td></tr>' for a, b in rows)
    return f'<table style="color:inherit">{"".join(cells)}</table>'


def _badge(status: str) -> str:
    look = f"background:{_COLOURS[status]};color:#fff;border-radius:4px;padding:1px 6px;font-size:85%;font-weight:600"
    return f'<span style="{look}">{status.upper()}</span>'


def _piece(content: str) -> str:
    # Without these classes, Jupyter typesets the text between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def _text(text: str) -> str:
    return html.escape(printable(well_formed(clipped(text, _MOST_CHARACTERS))))
