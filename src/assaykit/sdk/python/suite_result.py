"""The result of a whole run."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from assaykit.core.results import Status
from assaykit.core.run import STRESS, no_counts
from assaykit.reports import notebook, terminal
from assaykit.reports.report import Report, counts_of
from assaykit.reports.style import Style
from assaykit.sdk.exports import html_of, write_file
from assaykit.sdk.project import Project
from assaykit.sdk.python.comparison import ComparisonResult
from assaykit.sdk.python.results import CheckStatus, Result, stream_of
from assaykit.sdk.python.scenario_result import ScenarioResult
from assaykit.stats.summary import Tally
from assaykit.store.store import Reopened


@dataclass(frozen=True)
class GroupStats:
    name: str | None
    passed: int
    failed: int
    errored: int
    skipped: int

    @classmethod
    def of(cls, name: str | None, counts: dict[Status, int]) -> "GroupStats":
        return cls(name, counts["pass"], counts["fail"], counts["error"], counts["skip"])

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.errored + self.skipped

    @property
    def non_skipped(self) -> int:
        return self.total - self.skipped

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.non_skipped if self.non_skipped else None

    @property
    def tally(self) -> Tally:
        return Tally({"pass": self.passed, "fail": self.failed, "error": self.errored, "skip": self.skipped})


class SuiteResult(Result):
    """It has `passed` just when `akit run` would exit with 0."""

    def __init__(self, report: Report, results: Callable[[], Iterable[ScenarioResult]] | None = None) -> None:
        self.report = report
        self.suite: Any = None  # what was run
        self._results = results or (lambda: map(ScenarioResult, report.trials()))

    @property
    def run_id(self) -> str:
        return self.report.run.id

    @property
    def status(self) -> CheckStatus:  # type: ignore[override]
        if self.report.summary.passed:
            return CheckStatus.PASS
        if self.errored_count:
            return CheckStatus.ERROR
        return CheckStatus.FAIL if self.report.summary.graded else CheckStatus.SKIP

    @property
    def objections(self) -> list[str]:
        """Every reason why the run does not pass."""
        return self.report.summary.objections

    @functools.cached_property
    def results(self) -> list[ScenarioResult]:
        """One for each scenario, in order; with variants or repeats, one for each of those."""
        return list(self._results())

    @property
    def failures_and_errors(self) -> list[ScenarioResult]:
        controls = self.report.run.setup.controls
        return [each for each in self.results if each.errored or (each.failed and each.variant not in controls)]

    @property
    def passed_count(self) -> int:
        return self.report.summary.counts["pass"]

    @property
    def failed_count(self) -> int:
        return self.report.summary.counts["fail"]

    @property
    def errored_count(self) -> int:
        """With those that never finished."""
        return self.report.summary.counts["error"] + self.report.summary.unfinished

    @property
    def skipped_count(self) -> int:
        return self.report.summary.counts["skip"]

    @property
    def pass_rate(self) -> float | None:
        """Of all that were not skipped. Reports show errors beside their rate; a bare number must count them."""
        return GroupStats(None, self.passed_count, self.failed_count, self.errored_count, self.skipped_count).pass_rate

    @property
    def interval(self) -> tuple[float, float] | None:
        """At 95%, for the pass rate of the trials that were graded."""
        return self.report.summary.interval

    @property
    def cost_usd(self) -> float | None:
        return self.report.run.progress.spend.cost_usd

    @property
    def duration_ms(self) -> int:
        return round(self.report.run.progress.duration_s * 1000)

    @property
    def variants(self) -> dict[str, GroupStats]:
        return {name: GroupStats.of(name, tally.counts) for name, tally in self.report.summary.variants.items()}

    @property
    def comparison(self) -> ComparisonResult | None:
        """With its baselines, if it was held to any."""
        return ComparisonResult(self.report.comparison) if self.report.comparison else None

    def group_by(self, key: str) -> "GroupedSuiteResult":
        """By the values of `key:value` tags. Results with no such tag are under None."""
        if self.report.run.kind == STRESS:
            raise TypeError("a load test keeps only some of its trials; run it with `tags` to measure one group")
        groups: dict[str | None, dict[Status, int]] = {}
        for result in self.results:
            values = [value for name, _, value in (tag.partition(":") for tag in result.tags) if name == key]
            for value in dict.fromkeys(values) or [None]:
                groups.setdefault(value, no_counts())[result.status.value] += 1
        return GroupedSuiteResult(self, key, {name: GroupStats.of(name, counts) for name, counts in groups.items()})

    def to_junit_xml(self, path: str | os.PathLike[str] | None = None) -> str:
        from assaykit.reports import junit

        xml = "".join(junit.render(self.report, with_traces=True))
        if path is not None:
            write_file(Path(path), [xml])
        return xml

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write the HTML report, one file that works offline."""
        return write_file(Path(path), html_of(self.report))

    def print_report(self, console: Any = None, group_by: str | None = None) -> None:
        Result.print_report(self if group_by is None else self.group_by(group_by), stream_of(console))

    def lines(self, style: Style) -> Iterator[str]:
        yield from terminal.heading(self.report.run, style)
        yield from terminal.render(self.report, style)

    def __repr__(self) -> str:
        return f"<SuiteResult {self.report.run.name!r} {self.status}: {counts_of(self.report.summary)}>"

    def _repr_html_(self) -> str:
        return notebook.run(self.report)

    def _data(self) -> dict[str, Any]:
        counts = "passed_count", "failed_count", "errored_count", "skipped_count"
        data = self._attributes("run_id", *counts, "pass_rate", "objections", "cost_usd", "duration_ms")
        return data | {"results": [result.model_dump() for result in self.results]}


@dataclass(frozen=True)
class GroupedSuiteResult(Result):
    suite_result: SuiteResult
    key: str
    groups: dict[str | None, GroupStats]

    @property
    def status(self) -> CheckStatus:  # type: ignore[override]
        return self.suite_result.status

    def lines(self, style: Style) -> Iterator[str]:
        yield from self.suite_result.lines(style)
        yield ""
        yield from terminal.tallies(f"By {self.key}", self._tallies(), style)

    def _repr_html_(self) -> str:
        return notebook.tallies(f"By {self.key}", self._tallies())

    def _data(self) -> dict[str, Any]:
        groups = {name: asdict(stats) | {"pass_rate": stats.pass_rate} for name, stats in self.groups.items()}
        return {"key": self.key, "groups": groups, "suite_result": self.suite_result.model_dump()}

    def _tallies(self) -> dict[str, Tally]:
        return {"(none)" if name is None else name: stats.tally for name, stats in self.groups.items()}


def open_run(reference: str = "latest", config: str | None = None) -> SuiteResult:
    """A stored run, by its id, a prefix of that, or `latest`."""
    with Project(config).existing_store() as store:
        return SuiteResult(Report(Reopened(store), reference))
