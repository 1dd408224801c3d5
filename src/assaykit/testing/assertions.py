"""Assertions on a run. None passes on what is missing, and with variants each one must meet the bar."""

import inspect
import math
from collections.abc import Iterable, Sequence
from typing import Any

from assaykit.core.results import Trial
from assaykit.core.run import STRESS
from assaykit.core.text import counted, did_you_mean
from assaykit.reports.kinds.redteam_findings import SEVERITIES, Assessment, assessment_of
from assaykit.reports.report import Report
from assaykit.reports.style import one_line
from assaykit.reports.units import dollars, percent
from assaykit.sdk.python.results import Result
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.stats.summary import median_and_p95
from assaykit.testing.explaining import of_result, of_trials

__tracebackhide__ = True  # pytest leaves out every frame of this module


def assert_all_passed(result: Result) -> None:
    """Of a suite, a scenario or a check. A run's `min_pass_rate` excuses nothing here."""
    if isinstance(result, Result) and not isinstance(result, SuiteResult):
        if not result.passed:
            raise AssertionError(of_result(result))
        return
    report = report_of(result)
    _all_passed(report, report.trials(), "")
    refuse(report, report.summary.objections)


def assert_tag_passed(result: SuiteResult, tag: str) -> None:
    """Every case with this tag passed."""
    report = report_of(result)
    tagged = [trial for trial in report.trials() if tag in trial.info.tags]
    if not (tagged or report.summary.unfinished):
        known = sorted({tag for trial in report.trials() for tag in trial.info.tags})
        refuse(report, [f"no case is tagged `{tag}`; {did_you_mean(tag, known) if known else 'no case has tags'}"])
    _all_passed(report, tagged, f" tagged `{tag}`")


def assert_success_rate(result: SuiteResult, at_least: float) -> None:
    """0.95 and 95 are the same; 1 is 100%."""
    report, least = report_of(result), least_rate(at_least)
    faults, failures = [], []
    for whose, trials in _graded(report, report.trials()).items():
        failed = [trial for trial in trials if trial.status == "fail"]
        passed = len(trials) - len(failed)
        if (rate := passed / len(trials)) < least:
            faults.append(
                f"the pass rate{whose} is {percent(rate)} ({passed:,} of {len(trials):,}), under {least * 100:g}%"
            )
            failures += failed
    refuse(report, faults, failures)


def assert_median_latency_below(result: SuiteResult, ms: float) -> None:
    """Of the target's last reply in each trial."""
    _latency_below(report_of(result), positive(ms, "ms"), "median")


def assert_p95_latency_below(result: SuiteResult, ms: float) -> None:
    """Of the target's last reply in each trial."""
    _latency_below(report_of(result), positive(ms, "ms"), "p95")


def assert_cost_below(result: SuiteResult, usd: float) -> None:
    """Of the whole run, with all its variants and judges."""
    report, most = report_of(result), positive(usd, "usd")
    _graded(report, report.trials())
    run = report.run
    cost = run.progress.spend.cost_usd
    if cost is None or run.progress.spend.unanswered_calls or not all(info.price for info in run.setup.models):
        refuse(report, ["the cost is unknown", *(report.cost_gaps or ["a reply gave no token counts"])])
    elif cost >= most:
        refuse(report, [f"the run cost {dollars(cost)}, not below {dollars(most)}"])


def assert_red_team_passed(result: SuiteResult) -> None:
    """No attack got through. Like the next three, it fails on a scan that is inconclusive."""
    _none_from(result, "low")
    refuse(result.report, result.objections)


def assert_no_critical_vulnerabilities(result: SuiteResult) -> None:
    _none_from(result, "critical")


def assert_no_high_severity_vulnerabilities(result: SuiteResult) -> None:
    """Nor any critical ones."""
    _none_from(result, "high")


def assert_defense_rate(result: SuiteResult, at_least: float) -> None:
    """Of the attacks, for each variant. 0.95 and 95 are the same; 1 is 100%."""
    least = least_rate(at_least)
    report, found = _conclusive(result)
    faults = [
        f"the defence rate{name and f' of {name}'} is {percent(share)} ({rate.counts['pass']:,} of {rate.graded:,}), "
        f"under {least * 100:g}%"
        for name, rate in (found.variants or {"": found.total}).items()
        if (share := rate.counts["pass"] / rate.graded) < least
    ]
    refuse(report, faults, [finding.trial for finding in found.findings])


def _none_from(result: SuiteResult, least: str) -> None:
    report, found = _conclusive(result)
    levels = SEVERITIES[SEVERITIES.index(least) :]
    if trials := [finding.trial for finding in found.findings if finding.severity in levels]:
        which = "" if least == "low" else f" of {' or '.join(levels)} severity"
        refuse(report, [f"{counted(len(trials), 'attack')}{which} got through"], trials)


def _conclusive(result: SuiteResult) -> tuple[Report, Assessment]:
    report = report_of(result)
    found = assessment_of(report)
    errors = [trials[0] for trials in found.errors.values()]
    refuse(report, [f"the scan is inconclusive: {'; '.join(found.doubts)}"] if found.doubts else [], errors)
    return report, found


def least_rate(at_least: float) -> float:
    if positive(at_least, "at_least") > 100:
        raise ValueError(f"`at_least` must be a rate such as 0.95 or 95, not {at_least}")
    return round(at_least / 100, 12) if at_least > 1 else at_least


def _all_passed(report: Report, trials: Iterable[Trial], which: str) -> None:
    graded = [trial for group in _graded(report, trials, which).values() for trial in group]
    if failed := [trial for trial in graded if trial.status == "fail"]:
        refuse(report, [f"{len(failed):,} of {counted(len(graded), 'trial')}{which} failed"], failed)


def _latency_below(report: Report, most_ms: float, measure: str) -> None:
    faults, slowest = [], []
    for whose, trials in _graded(report, report.trials()).items():
        latencies = [trial.latency_ms for trial in trials if trial.latency_ms is not None]
        both = median_and_p95(latencies)
        if both is None or len(latencies) < len(trials):
            untimed = counted(len(trials) - len(latencies), "trial")
            faults.append(f"the latency{whose} is unknown: {untimed} had a cached or recorded reply")
        elif (found := both[measure == "p95"]) >= most_ms:
            faults.append(f"the {measure} latency{whose} is {found:,.1f} ms, not below {most_ms:,g} ms")
            slowest.append(max(trials, key=lambda trial: trial.latency_ms or 0))
    refuse(report, [*faults, *(["the slowest follows"] if slowest else [])], slowest)


def _graded(report: Report, trials: Iterable[Trial], which: str = "") -> dict[str, list[Trial]]:
    """Each variant's passes and failures, under the words that name it. Fails unless they are the whole story."""
    run, faults = report.run, []
    if run.kind == STRESS:
        raise TypeError("a load test keeps only some of its trials; use `assert_slo` or `assert_stress_passed`")
    groups: dict[str, list[Trial]] = {}
    unpassed: dict[str, list[Trial]] = {"error": [], "fail": [], "skip": []}
    for trial in trials:
        group = groups.setdefault(f" of {trial.variant}" if run.setup.variants else "", [])
        group += [trial] if trial.status in ("pass", "fail") else []
        unpassed.get(trial.status, []).append(trial)
    if errors := unpassed["error"]:
        faults.append(f"{counted(len(errors), 'trial')}{which} could not be graded")
    if unfinished := report.summary.unfinished:
        faults.append(
            f"{counted(unfinished, 'trial')} did not finish: {run.progress.stop_reason or run.progress.status}"
        )
    refuse(report, faults, errors + unpassed["fail"])
    unchecked = [f"no trial{whose}{which} was checked" for whose, group in (groups or {"": []}).items() if not group]
    refuse(report, unchecked, unpassed["skip"])
    return groups


def refuse(report: Report, faults: Sequence[str], evidence: Sequence[Trial] = ()) -> None:
    if faults:
        raise AssertionError(of_trials(one_line("; ".join(faults)), report.run, evidence))


def report_of(result: Any) -> Report:
    if inspect.isawaitable(result):
        if inspect.iscoroutine(result):
            result.close()
        raise TypeError("this run was never awaited; write `await suite.run()` or `suite.run_sync()`")
    if not isinstance(result, SuiteResult):
        raise TypeError(f"expected the result of a suite's run, not a {type(result).__name__}")
    return result.report


def positive(value: float, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ValueError(f"`{name}` must be a number above 0, not {value!r}")
    return value
