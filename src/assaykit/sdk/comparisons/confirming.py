"""Tells a case that broke from one that is flaky, by running it again."""

from msgspec.structs import replace

from assaykit.core.comparison import Change, Comparison, Confirmation
from assaykit.core.run import Run
from assaykit.core.settings import Options
from assaykit.core.sheet import Standing
from assaykit.core.text import counted
from assaykit.reports.report import Source
from assaykit.reports.units import dollars
from assaykit.stats.sheets import sheets_of

_FLIPS = ("worse", "better")


def options_for(run: Run, comparison: Comparison) -> Options:
    """The reruns get what is left of the budget, and nothing from the cache."""
    options, columns = run.setup.options, run.setup.columns
    flips = [change for change in comparison.changes if change.kind in _FLIPS]
    return replace(
        options,
        only=tuple((flip.suite, columns[flip.suite][flip.variant or ""], flip.case) for flip in flips),
        repeat=options.confirm,
        cache=False,
        budget_usd=None if options.budget_usd is None else max(0.0, options.budget_usd - run.progress.spend.known_usd),
    )


def labelled(comparison: Comparison, store: Source, run_id: str) -> tuple[Comparison, str]:
    """`comparison` with what the reruns show, and a note on them."""
    reruns = store.run(run_id)
    sheets, times = sheets_of(reruns, store.marks(run_id)), reruns.setup.options.repeat or 1

    def label(change: Change) -> Change:
        column = sheets[change.suite].columns.get(change.variant or "") if change.suite in sheets else None
        again = column.cases.get(change.case) if column else None
        return replace(change, confirmed=_confirmation(change, again or Standing(None), times))

    changes = tuple(label(change) if change.kind in _FLIPS else change for change in comparison.changes)
    cost, stop = reruns.progress.spend.cost_usd, reruns.progress.stop_reason
    note = f"{counted(sum(reruns.progress.counts.values()), 'rerun')} of the changed cases, as run {run_id}, "
    note += "had an unknown cost" if cost is None else f"cost a further {dollars(cost)}"
    return replace(comparison, changes=changes), note + (f"; they stopped early: {stop}" if stop else "")


def _confirmation(change: Change, again: Standing, times: int) -> Confirmation:
    assert change.after
    passed, failed = again.passed + change.after.passed, again.failed + change.after.failed
    if passed and failed:
        return "flaky"
    return "unknown" if again.graded < times else "broken" if failed else "fixed"
