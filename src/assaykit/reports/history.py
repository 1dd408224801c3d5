"""Stored runs as a table, or as data."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from assaykit.core.run import RunEntry
from assaykit.reports.style import Style
from assaykit.reports.terminal import columns
from assaykit.reports.units import dollars, percent, timestamp

Baselines = Mapping[str, Sequence[str]]
_RESULTS = {True: "passed", False: "failed", None: ""}


def table(
    runs: Sequence[RunEntry],
    baselines: Baselines,
    style: Style,
    show_cost: bool = False,
    passed: Mapping[str, bool] | None = None,
) -> Iterator[str]:
    words = {
        "Run": [run.id for run in runs],
        "Started": [f"{datetime.fromtimestamp(run.started_at):%Y-%m-%d %H:%M}" for run in runs],
        "Project": [run.project for run in runs] if len({run.project for run in runs}) > 1 else [],
        "Scenario": [run.name for run in runs],
        "Result": [_RESULTS[passed.get(run.id)] for run in runs] if passed else [],
        "Notes": [_notes(run, baselines) for run in runs],
    }
    figures = {
        "Pass rate": [percent(run.pass_rate) for run in runs],
        "Errors": [f"{run.counts['error']:,}" for run in runs],
        "Passed": [f"{run.counts['pass']:,}" for run in runs],
        "Failed": [f"{run.counts['fail']:,}" for run in runs],
        "Cost": [dollars(run.cost_usd) for run in runs] if show_cost else [],
    }
    shown = {title: [title, *cells] for title, cells in (words | figures).items() if any(cells)}
    yield from columns(list(zip(*shown.values(), strict=True)), style, left=len(shown.keys() & words.keys()))
    if show_cost:
        costs = [run.cost_usd for run in runs if run.cost_usd is not None]
        unknown = len(runs) - len(costs)
        yield f"\nTotal: {dollars(sum(costs))}" + (f", without {unknown:,} whose cost is unknown" if unknown else "")


def documents(runs: Sequence[RunEntry], baselines: Baselines, passed: Mapping[str, bool]) -> list[dict[str, Any]]:
    return [
        msgspec.structs.asdict(run)
        | {
            "started_at": timestamp(run.started_at),
            "passed": passed.get(run.id),
            "pass_rate": run.pass_rate,
            "baseline_of": baselines.get(run.id, []),
        }
        for run in runs
    ]


def _notes(run: RunEntry, baselines: Baselines) -> str:
    notes = {
        "baseline": run.id in baselines,
        run.kind: run.kind != "eval",
        run.status: run.status != "complete",
        "failed the gate": run.gate and run.gate.objections,
    }
    return ", ".join(note for note, applies in notes.items() if applies)
