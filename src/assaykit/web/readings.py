"""What `memo.py` works out from whole runs. A worker imports this, so it must not load FastAPI, which is slow."""

from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from assaykit.core.comparison import Baseline
from assaykit.core.errors import AssayError
from assaykit.core.json import as_json
from assaykit.reports.comparison import document
from assaykit.reports.html import Section
from assaykit.reports.html.comparison import parts_of
from assaykit.reports.html.run import overview, verdict_card, word_for
from assaykit.reports.kinds import Figure
from assaykit.reports.report import Report
from assaykit.reports.units import percent
from assaykit.sdk.comparisons.baselines import set_baselines
from assaykit.sdk.comparisons.comparing import rule_of, stored_side
from assaykit.sdk.comparisons.costs import Costs, costs_of
from assaykit.sdk.comparisons.sides import between, both
from assaykit.sdk.exports import export
from assaykit.sdk.labels.labelling import Item, Population
from assaykit.sdk.project import Project
from assaykit.store.store import Store


class Headline(NamedTuple):
    passed: bool
    word: str
    objections: list[str]
    figure: Figure


class Compared(NamedTuple):
    verdict: Markup
    sections: list[Section]
    costs: list[tuple[str, Costs | None]]
    document: str


def headline(store: Store, run_id: str) -> Headline:
    try:
        report = Report(store, run_id)
    except AssayError as error:  # one run that cannot be read must not take the whole list with it
        return Headline(False, "Unreadable", [str(error)], Figure("Pass rate", "unknown", ""))
    figure = next(iter(report.view.figures()), Figure("Pass rate", percent(report.summary.pass_rate), ""))
    return Headline(report.summary.passed, word_for(report), report.summary.objections, figure)


def overview_parts(store: Store, run_id: str) -> tuple[Markup, list[Section], list[Section]]:
    report = Report(store, run_id)
    return verdict_card(report), list(report.view.sections()), overview(report)


def exported(store: Store, run_id: str, kind: str, folder: Path) -> Path:
    return export(Report(store, run_id), kind, folder)


def compared(store: Store, config: str | None, references: tuple[str, ...], include_edited: bool) -> Compared:
    project = Project(config)
    a, b = both([stored_side(store, reference) for reference in references], project)
    comparison = between(a, b, rule_of(project, None, False)._replace(include_edited=include_edited))
    costs = [(side.label, costs_of(side)) for side in (a, b)]
    return Compared(*parts_of(comparison), costs, as_json(document(comparison) | {"costs": [c for _, c in costs]}))


def set_as_baseline(
    store: Store, config: str | None, reference: str, suite: str | None, tag: str | None
) -> list[Baseline]:
    return set_baselines(store, Project(config), reference, suite, tag)


def drawn(store: Store, run_id: str, size: int) -> list[Item]:
    return Population(store, run_id).draw(size)
