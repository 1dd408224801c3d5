"""Assertions on a load test. None passes on a test that was cut short, or on a figure that was not measured."""

from msgspec.structs import replace

from assaykit.core.objectives import Objective, objectives_in
from assaykit.reports.kinds.stress import KindView
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.stats.load import Reading
from assaykit.testing.assertions import least_rate, positive, refuse, report_of

__tracebackhide__ = True  # pytest leaves out every frame of this module


def assert_stress_passed(result: SuiteResult) -> None:
    """It met its own objectives, and its baseline."""
    _reading_of(result)
    refuse(result.report, result.objections, list(result.report.trials(["fail", "error"])))


def assert_slo(result: SuiteResult, objective: str, *others: str) -> None:
    """Each is written as for `--slo`. The test's own limits on errors and wrong replies hold too, unless given."""
    _meets(result, [each for text in (objective, *others) for each in objectives_in(text)])


def assert_stress_success_rate(result: SuiteResult, at_least: float) -> None:
    """So many of the requests were answered. 0.95 and 95 are the same; 1 is 100%."""
    _meets(result, [Objective("errors", "<=", round(1 - least_rate(at_least), 12))])


def assert_stress_p95_latency_below(result: SuiteResult, ms: float) -> None:
    _meets(result, [Objective("latency", "<", positive(ms, "ms"), 95.0)])


def assert_rps(result: SuiteResult, at_least: float) -> None:
    """Of answered requests."""
    _meets(result, [Objective("rps", ">=", positive(at_least, "at_least"))])


def _meets(result: SuiteResult, objectives: list[Objective]) -> None:
    reading = _reading_of(result)
    if any(each.measure == "goodput" for each in objectives) and any(each.of for each in objectives):
        raise ValueError("goodput is counted against the time limits of the test itself; give them to it as `slo`")
    shape, given = reading.load.shape, {each.name for each in objectives}
    own = [each for each in shape.objectives if each.measure in ("errors", "wrong") and each.name not in given]
    load = replace(reading.load, shape=replace(shape, objectives=(*objectives, *own)))
    ending = ["the load test did not finish"] * reading.was_cut_short
    refuse(result.report, [*ending, *Reading(load).objections()], list(result.report.trials(["error"])))


def _reading_of(result: SuiteResult) -> Reading:
    view = report_of(result).view
    if not isinstance(view, KindView):
        raise TypeError(f"run {result.run_id} is not a load test; see `assaykit.stress.LoadTest`")
    return view.reading
