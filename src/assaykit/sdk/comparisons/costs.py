"""Where the money of one side of a comparison went."""

from collections.abc import Iterator

from msgspec import Struct

from assaykit.core.results import Trial
from assaykit.core.run import STRESS
from assaykit.core.sheet import Sheet
from assaykit.reports.report import Source
from assaykit.sdk.comparisons.comparing import Party


class Costs(Struct):
    """Over all of the side's trials, paired or not. None is unknown."""

    trials: int = 0
    total_usd: float | None = 0.0
    target_usd: float | None = 0.0
    other_usd: float | None = 0.0  # judges, simulated users, and conversations that were played again
    input_tokens: float | None = 0  # the target's
    output_tokens: float | None = 0


def costs_of(side: Party) -> Costs | None:
    """None for a baseline file, which holds no trials."""
    if not side.source:
        return None
    costs = Costs()
    for run_id in {sheet.run_id for sheet in side.sheets.values()}:
        run = side.source.run(run_id)
        if run.kind == STRESS:  # too few of its trials are stored to split the total
            return Costs(run.planned, run.progress.spend.cost_usd, None, None, None, None)
        is_rescored = run.setup.options.rescores  # so its replies were paid for elsewhere
        sheets = {suite: sheet for suite, sheet in side.sheets.items() if sheet.run_id == run_id}
        columns = {column for sheet in sheets.values() for column in _columns(side.source, sheet)}
        for trial in side.source.trials(run_id):
            if (trial.suite, trial.variant) in columns:
                _add(costs, trial, paid_for_replies=not is_rescored)
    if costs.total_usd is None or costs.target_usd is None:
        costs.other_usd = None
    else:
        costs.other_usd = max(0.0, round(costs.total_usd - costs.target_usd, 9))
    return costs


def _columns(source: Source, sheet: Sheet) -> Iterator[tuple[str, str]]:
    """The suite and variant that each column has in the store; a baseline may know it by other names."""
    for column in sheet.columns.values():
        seqs = (seq for each in column.cases.values() for seq in (each.passing, each.failing, each.erring))
        if (first := next((seq for seq in seqs if seq is not None), None)) is not None:
            trial = source.trials_at(sheet.run_id, [first])[first]
            yield trial.suite, trial.variant


def _add(costs: Costs, trial: Trial, paid_for_replies: bool) -> None:
    costs.trials += 1
    costs.total_usd = _sum(costs.total_usd, trial.cost_usd)
    for turn in trial.trace.turns if paid_for_replies else ():
        if (reply := turn.reply) and not reply.cached:
            costs.target_usd = _sum(costs.target_usd, reply.cost_usd)
            costs.input_tokens = _sum(costs.input_tokens, reply.usage.input if reply.usage else None)
            costs.output_tokens = _sum(costs.output_tokens, reply.usage.output if reply.usage else None)


def _sum(total: float | None, more: float | None) -> float | None:
    return None if total is None or more is None else total + more
