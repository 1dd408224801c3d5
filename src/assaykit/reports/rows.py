"""A run as CSV, one trial to a row."""

import itertools
from collections.abc import Iterator

from assaykit.core.results import Trial
from assaykit.reports.report import Report, clipped, prompt_of, reasons, reply_of
from assaykit.reports.spreadsheet import write_csv

_MOST_CHARACTERS = 32_000  # past 32,767, Excel spills a cell into the next row, where it could start a formula
_COLUMNS = (
    *("run", "suite", "case", "name", "variant", "repeat", "status", "score", "tags", "prompt", "output", "reason"),
    *("latency_ms", "input_tokens", "output_tokens", "cost_usd"),
)


def render(report: Report) -> Iterator[str]:
    return write_csv(itertools.chain([_COLUMNS], (_row(report.run.id, trial) for trial in report.trials())))


def _row(run_id: str, trial: Trial) -> tuple[object, ...]:
    usages = [turn.reply.usage for turn in trial.trace.turns if turn.reply]
    known = [usage for usage in usages if usage] if all(usages) else []
    return (
        run_id,
        trial.suite,
        trial.case,
        trial.info.name,
        trial.variant,
        trial.repeat,
        trial.status,
        trial.score,
        ", ".join(trial.info.tags),
        *map(_fitted, (prompt_of(trial), reply_of(trial), "\n".join(reasons(trial)))),
        trial.latency_ms,
        sum(usage.input for usage in known) if known else None,
        sum(usage.output for usage in known) if known else None,
        trial.cost_usd,
    )


def _fitted(text: str) -> str:
    """Excel counts a character beyond U+FFFF as two."""
    is_halved = len(text) > _MOST_CHARACTERS // 2 and max(text) > "\uffff"
    return clipped(text, _MOST_CHARACTERS // 2 if is_halved else _MOST_CHARACTERS)
