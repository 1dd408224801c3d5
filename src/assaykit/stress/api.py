"""Load tests, for Python."""

import os
import warnings
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack, cast

import msgspec

from assaykit.core.errors import AssayError
from assaykit.core.settings import Options, StressBlock
from assaykit.reports.kinds.stress import KindView
from assaykit.reports.kinds.stress_wording import Percentiles
from assaykit.reports.report import Report
from assaykit.sdk.python.running import RunSettings, options_of, refuse_unknown, report_of, supplied_for
from assaykit.sdk.python.suite import ScenarioFiles, Suite, load
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.sdk.python.sync import wait_for
from assaykit.sdk.python.vetting import AssayWarning
from assaykit.stress.session import LoadSession


class LoadSettings(TypedDict, total=False):
    concurrency: int
    rate: float
    arrival: Literal["constant", "poisson"]
    stages: Sequence[str]
    find_capacity: bool
    requests: int
    duration: float  # in seconds, like the next two
    ramp_up: float
    warm_up: float
    ramp_up_steps: int
    slo: str | Sequence[str]
    sample: int


class LoadRunSettings(TypedDict, total=False):
    """As for a suite."""

    judge: Any
    timeout_s: float
    stream: bool
    config: str
    verbose: bool
    save: bool
    tags: Sequence[str]
    budget_usd: float
    min_pass_rate: float
    redact: bool | Sequence[str]
    baseline: bool | str | os.PathLike[str]
    threshold: float
    cluster: str


class LoadResult(SuiteResult):
    """It has `passed` just when `akit stress` would exit with 0. Its `results` are the trials that were kept."""

    def __init__(self, report: Report) -> None:
        if not isinstance(report.view, KindView):
            raise AssayError(f"run {report.run.id} is not a load test")
        super().__init__(report)
        figures = report.view.document()
        self.requests: int = figures["requests"]
        self.errors: int = figures["errors"]
        self.errors_by_kind: dict[str, int] = figures["errors_by_kind"]
        self.requests_per_second: float | None = figures["requests_per_second"]
        self.tokens_per_second: float | None = figures["tokens_per_second"]
        self.goodput: float | None = figures["goodput_per_second"]
        self.capacity: float | None = figures["capacity_per_second"]
        self.latency_ms: Percentiles | None = figures["latency_ms"]
        self.ttft_ms: Percentiles | None = figures["ttft_ms"]
        self.ttfa_ms: Percentiles | None = figures["ttfa_ms"]
        self.itl_ms: Percentiles | None = figures["itl_ms"]
        self.figures = figures  # all that `--json` has

    def _data(self) -> dict[str, Any]:
        return super()._data() | self.figures


class LoadTest:
    """`scenario` is a scenario file, or a `Suite`. The settings beat the file's `stress` block."""

    def __init__(
        self, scenario: str | os.PathLike[str] | ScenarioFiles | Suite, **settings: Unpack[LoadSettings]
    ) -> None:
        self.scenario = scenario if isinstance(scenario, ScenarioFiles | Suite) else load(scenario)
        refuse_unknown(settings, LoadSettings, "LoadTest()")
        given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
        given |= {name: [given[name]] for name in ("slo", "stages") if isinstance(given.get(name), str)}
        given["iterations"] = given.pop("requests", None)
        try:
            self._block = msgspec.convert(msgspec.to_builtins(StressBlock(**given)), StressBlock)
        except msgspec.ValidationError as error:
            raise ValueError(f"LoadTest(): {str(error).replace('$.iterations', 'requests')}") from None

    async def run(self, target: Any = None, **settings: Unpack[LoadRunSettings]) -> LoadResult:
        """`target` is a model's name, or your own function or agent."""
        refuse_unknown(settings, LoadRunSettings, "run()")
        given = cast(RunSettings, settings)
        if isinstance(self.scenario, Suite):
            suites, what, target = self.scenario.as_suites(target), Options(), None
        else:
            suites, (what, target) = None, self.scenario.selection(target)
        options = options_of(given, what)
        block = StressBlock(timeout=options.timeout_ms).over(self._block)
        supplied = supplied_for(suites, given, target)
        with LoadSession(options, block, supplied, given.get("save", True)) as session:
            for notice in session.notices:
                warnings.warn(notice, AssayWarning, stacklevel=2)
            return LoadResult(await report_of(session, given.get("verbose", True)))

    def run_sync(self, target: Any = None, **settings: Unpack[LoadRunSettings]) -> LoadResult:
        return wait_for(self.run(target, **settings))
