"""`compare`, for Python."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from assaykit.core.comparison import Comparison, Evidence, Interval
from assaykit.reports import changes, notebook
from assaykit.reports.comparison import findings, headline
from assaykit.reports.style import Style
from assaykit.sdk.python.results import CheckStatus, Result

if TYPE_CHECKING:
    from assaykit.sdk.python.suite_result import SuiteResult


class ComparisonResult(Result):
    """It has `passed` just when `akit compare` would exit with 0. `details` holds all the rest."""

    def __init__(self, details: Comparison) -> None:
        self.details = details

    @property
    def status(self) -> CheckStatus:  # type: ignore[override]
        return CheckStatus.PASS if self.details.passed else CheckStatus.FAIL if self.regression else CheckStatus.ERROR

    @property
    def regression(self) -> bool:
        return self.details.regression

    @property
    def delta(self) -> float | None:
        """Of the pass rate, as B - A."""
        return self.details.pass_rate.delta if self.details.pass_rate else None

    @property
    def interval(self) -> Interval | None:
        return self.details.pass_rate.interval if self.details.pass_rate else None

    @property
    def p_value(self) -> float | None:
        return self.details.pass_rate.p_value if self.details.pass_rate else None

    @property
    def evidence(self) -> Evidence:
        return self.details.pass_rate.evidence if self.details.pass_rate else "inconclusive"

    @property
    def worse(self) -> list[str]:
        return list(dict.fromkeys(change.case for change in self.details.changes if change.kind == "worse"))

    @property
    def better(self) -> list[str]:
        return list(dict.fromkeys(change.case for change in self.details.changes if change.kind == "better"))

    def lines(self, style: Style) -> Iterable[str]:
        return changes.in_full(self.details, style)

    def __repr__(self) -> str:
        return f"<ComparisonResult {self.status}: {headline(self.details)}>"

    def _repr_html_(self) -> str:
        return notebook.statement(
            self.status, headline(self.details), [*findings(self.details), *self.details.objections]
        )


def compare(
    a: "SuiteResult | str | os.PathLike[str]",
    b: "SuiteResult | str | None" = None,
    *,
    threshold: float | None = None,
    significant: bool = False,
    include_edited: bool = False,
    config: str | None = None,
) -> ComparisonResult:
    """Each side is a result, a run's id, "RUN@VARIANT" or a baseline file.

    With one run, its two variants are compared, or else the run with its baselines.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError("`threshold` must be a number from 0 to 1")
    from assaykit.sdk.comparisons.sides import comparison_of

    given = [each if isinstance(each, str | os.PathLike) else each.report for each in (a, b) if each is not None]
    return ComparisonResult(comparison_of(given, threshold, significant, include_edited, config))
