"""`tabular_scan`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, cast

from assaykit.core.measurement import Test
from assaykit.core.settings import Options
from assaykit.core.values import name_of
from assaykit.reports.kinds.tabular import KindView, TabularFinding
from assaykit.reports.report import Report
from assaykit.scan.tabular import require_extra
from assaykit.scan.tabular.brief import Brief
from assaykit.scan.tabular.suites import save_suite, with_suite
from assaykit.sdk.progress import Steps
from assaykit.sdk.project import Project
from assaykit.sdk.python.running import RunSettings, options_of, refuse_unknown, run_cases
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.sdk.python.sync import wait_for

Names = str | Sequence[Any]


class TabularSettings(TypedDict, total=False):
    """As in `Suite.run`."""

    config: str
    save: bool
    redact: bool | Sequence[str]
    min_pass_rate: float
    baseline: bool | str | os.PathLike[str]
    threshold: float
    only_regressions: bool


class TabularResult(SuiteResult):
    def __init__(self, report: Report, brief: Brief, tests: Sequence[Test]) -> None:
        super().__init__(report)
        self._brief, self._tests = brief, tests
        self._view = cast(KindView, report.view)

    @property
    def findings(self) -> list[TabularFinding]:
        """One for each fault. The other failed tests in which it shows are its `echoes`."""
        return self._view.findings

    @property
    def not_run(self) -> dict[str, str]:
        """The detectors that could not apply, each with its reason."""
        return {row.detector: row.why for row in self._view.coverage if row.result == "not run"}

    def save_suite(self, path: str | os.PathLike[str]) -> int:
        """Write the findings as tests for `suite=`, and return how many. With none, it writes no file."""
        return save_suite(self._brief, self._tests, Path(path))


def tabular_scan(
    model: Any,
    data: Any,
    target: Any = None,
    *,
    features: Names | None = None,
    text: Names | None = None,
    task: Literal["classification", "regression"] | None = None,
    classes: Sequence[Any] | None = None,
    only: Names = (),
    skip: Names = (),
    limits: Mapping[str, float] | None = None,
    suite: str | os.PathLike[str] | None = None,
    name: str | None = None,
    seed: int = 0,
    encoding: str | None = None,
    sheet: str | None = None,
    verbose: bool = True,
    **settings: Unpack[TabularSettings],
) -> TabularResult:
    """Find the weak spots of a fitted estimator, or of a function from a DataFrame to predictions.

    `data` is a DataFrame or a file's path, and `target` names its column of true labels or values.
    """
    require_extra()
    from assaykit.scan.tabular.scan import Scan

    refuse_unknown(settings, TabularSettings, "tabular_scan()")
    if not isinstance(target, str | int | None):
        raise TypeError("`target` is the name of a column of `data`; add the labels to it, as in X.assign(label=y)")
    options = cast(RunSettings, {**settings, "verbose": False})
    brief = Brief(
        target="" if target is None else str(target),
        name=name,
        features=None if features is None else _names(features),
        text=None if text is None else _names(text),
        task=task,
        classes=classes,
        only=_names(only),
        skip=_names(skip),
        limits=limits,
        seed=seed,
        encoding=encoding,
        sheet=sheet,
        is_private=Project(settings.get("config")).redacts(options_of(options, Options())),
    )
    brief = with_suite(brief, None if suite is None else Path(suite))
    scan = Scan(model, data, brief, Steps(verbose))
    ran = wait_for(run_cases(None, options, generated=scan.generated(name_of(model))))
    result = TabularResult(ran.report, brief, scan.findings)
    if verbose:
        result.print_report()
    return result


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))
