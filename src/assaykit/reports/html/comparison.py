"""A comparison: as a report of its own, and as a section of a run's."""

import itertools
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from assaykit.core.comparison import Comparison
from assaykit.reports import comparison as wording
from assaykit.reports.diff import word_diff
from assaykit.reports.html.page import Section, fragment, page, section

MOST_CHANGES = 200  # of each kind


def render_comparison(comparison: Comparison) -> Iterator[str]:
    title = f"{'Passed' if comparison.passed else 'Failed'}: {comparison.a.label} → {comparison.b.label}"
    return page(title, *parts_of(comparison))


def parts_of(comparison: Comparison) -> tuple[Markup, list[Section]]:
    """Its verdict, and its sections."""
    context = _context(comparison)
    parts = {"Evidence": "evidence", "Gate": "gate", "Cases": "cases", "Settings": "settings"}
    if comparison.measures is not None:
        parts = {"Gate": "measures", "Settings": "settings"}
    sections = [section(title, f"comparison/{name}.html", **context) for title, name in parts.items()]
    return fragment("comparison/verdict.html", **context), sections


def against_baseline(comparison: Comparison) -> Section:
    return section("Baseline", "comparison/baseline.html", **_context(comparison))


def _context(comparison: Comparison) -> dict[str, Any]:
    kinds = itertools.groupby(comparison.changes, key=lambda change: change.kind)
    return {
        "comparison": comparison,
        "changes": {kind: list(itertools.islice(changes, MOST_CHANGES)) for kind, changes in kinds},
        "wording": wording,
        "word_diff": word_diff,
    }
