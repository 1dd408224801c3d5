"""Finds what a user means by the one or two things that they ask to compare."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from assaykit.core.comparison import Comparison
from assaykit.core.errors import AssayError
from assaykit.reports.report import Report
from assaykit.sdk.comparisons.comparing import Party, compared, file_side, rule_of, stored_side
from assaykit.sdk.comparisons.gating import baseline_side
from assaykit.sdk.project import Project
from assaykit.stats.compare import Rule
from assaykit.store.store import Reopened

Given = Report | str | os.PathLike[str]  # a run at hand, a reference to one, or a baseline file


def comparison_of(
    given: Sequence[Given], threshold: float | None, significant: bool, include_edited: bool, config: str | None
) -> Comparison:
    project = Project(config)
    a, b = both([_side(project, each) for each in given], project)
    return between(a, b, rule_of(project, threshold, significant)._replace(include_edited=include_edited))


def both(sides: Sequence[Party], project: Project) -> Sequence[Party]:
    return sides if len(sides) == 2 else _implied_by(sides[0], project)


def between(a: Party, b: Party, rule: Rule) -> Comparison:
    return replace(compared(a, b, rule)[0], notes=tuple(_doubts(a, b)))


def _side(project: Project, given: Given) -> Party:
    if isinstance(given, Report):
        return stored_side(given.source, given.run.id)
    if not isinstance(given, str) or given.endswith(".json") or os.path.isfile(given):  # noqa: PTH113
        return file_side(Path(given))
    with project.existing_store() as store:
        return stored_side(store, given)._replace(source=Reopened(store))


def _implied_by(side: Party, project: Project) -> Sequence[Party]:
    """Its two variants, or else its baselines and itself."""
    if side.source and len(side.variants) == 2:
        return [stored_side(side.source, reference) for reference in side.variants]
    baselines = baseline_side(project, None, side.sheets)
    if not baselines.sheets:
        example = f", as in `{' '.join(side.variants[:2])}`" if side.variants else ""
        raise AssayError(
            f"{side.label} has no baseline; set one with `akit baseline set RUN`, or name both sides{example}"
        )
    return baselines, side


def _doubts(a: Party, b: Party) -> Iterator[str]:
    """Two slips that make a comparison pass."""
    if same := [name for name, sheet in b.sheets.items() if sheet == a.sheets.get(name)]:
        yield f"Both sides of {', '.join(same)} are the same run, so no regression can show there."
    elif _started(b) and _started(b) < _started(a):
        yield f"The second side, {b.label}, is the older. To look for a regression since then, name it first."


def _started(side: Party) -> float:
    """0 for a file."""
    runs = {sheet.run_id for sheet in side.sheets.values()}
    return min((side.source.run(run_id).started_at for run_id in runs), default=0) if side.source else 0
