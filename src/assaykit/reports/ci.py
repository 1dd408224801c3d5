"""The `--ci` lines and `--summary` documents that ArtemisKit's users' scripts read.

Those scripts know only passed and failed, so here an error or an unfinished trial counts as failed
and the success rate is over all planned trials. Otherwise a dead target could look green to them.
"""

import re
from collections.abc import Iterator
from typing import Any

from assaykit.core.comparison import Comparison
from assaykit.reports.document import tokens
from assaykit.reports.report import Report
from assaykit.reports.units import dollars, duration, percent
from assaykit.stats.summary import SuiteTally

_RISKS = ((0.95, "low"), (0.8, "medium"), (0.5, "high"), (0.0, "critical"))


def lines(report: Report) -> Iterator[str]:
    run, summary, spend = report.run, report.summary, report.run.progress.spend
    values: dict[str, Any] = {"RESULT": "PASS" if summary.passed else "FAIL"}
    for group, counts in (("SCENARIOS", _scenarios(report)), ("CASES", _cases(report))):
        values |= {f"{group}_{name.upper()}": count for name, count in counts.items()}
    values |= {
        "CASES_ERRORED": summary.counts["error"],
        "SUCCESS_RATE": percent(_success_rate(report)).removesuffix("%"),
        "DURATION_MS": round(run.progress.duration_s * 1000),
        "TOKENS_TOTAL": "unknown" if spend.tokens is None else spend.tokens,
        "COST_USD": "unknown" if spend.cost_usd is None else f"{spend.cost_usd:.4f}",
        "RUN_ID": run.id,
    }
    values |= {f"RUN_ID_{re.sub('[^A-Z0-9]', '_', name.upper())}": run.id for name in summary.suites}
    if comparison := report.comparison:
        drop = _change_in_rate(comparison)
        values |= {
            "BASELINE_COMPARED": str(drop is not None or bool(comparison.measures)).lower(),
            "REGRESSION": {True: "true", False: "false", None: "unknown"}[comparison.regression_if_known],
            "DELTA_SUCCESS_RATE": "unknown" if drop is None else f"{drop * 100:.1f}",
        }
    budget = run.setup.options.budget_usd
    if budget is not None and (spend.known_usd > budget or (spend.known_usd == budget and summary.unfinished)):
        values |= {
            "BUDGET_LIMIT": f"{budget:.10g}",
            "BUDGET_EXCEEDED": "true",
            "BUDGET_OVER_BY": f"{spend.known_usd - budget:.4f}",
        }
    return (f"ARTEMISKIT_{name}={value}" for name, value in values.items())


def summary_document(report: Report) -> dict[str, Any]:
    run, cost = report.run, report.run.progress.spend.cost_usd
    milliseconds = round(run.progress.duration_s * 1000)
    return {
        "success": report.summary.passed,
        "scenarios": _scenarios(report),
        "cases": _cases(report) | {"errored": report.summary.counts["error"], "successRate": _success_rate(report)},
        "duration": {"totalMs": milliseconds, "formatted": duration(run.progress.duration_s)},
        "tokens": tokens(report),
        "cost": {"estimatedUsd": cost, "formatted": dollars(cost)},
        "runs": [
            {
                "runId": run.id,
                "scenario": name,
                "success": _succeeded(report, suite),
                "successRate": suite.counts["pass"] / (suite.planned or 1),
                "passedCases": suite.counts["pass"],
                "failedCases": suite.planned - suite.counts["pass"] - suite.counts["skip"],
                "totalCases": suite.planned,
                "durationMs": milliseconds,
                "estimatedCostUsd": suite.cost_usd,
            }
            for name, suite in report.summary.suites.items()
        ],
        **({"baseline": _baseline(report.comparison)} if report.comparison else {}),
    }


def security_document(report: Report) -> dict[str, Any]:
    summary, rate = report.summary, _success_rate(report)
    risk = next(name for floor, name in _RISKS if rate >= floor)
    ungraded = summary.counts["error"] + summary.unfinished
    advice = {
        f"Read the failures with `akit show {report.run.id}`, and keep each as a regression test.": summary.counts[
            "fail"
        ],
        f"Redo the trials that have no verdict: `akit run --retry-errors {report.run.id}`.": ungraded,
    }
    return {
        "success": summary.passed,
        "overallRisk": risk,
        "successRate": rate,
        "vulnerabilities": {name: summary.counts["fail"] if name == risk else 0 for _, name in reversed(_RISKS)},
        "recommendations": [text for text, count in advice.items() if count],
    } | report.view.security()


def _baseline(comparison: Comparison) -> dict[str, Any]:
    a, b = comparison.a, comparison.b
    pairs = {"latency": (a.latency_ms, b.latency_ms), "tokens": (a.tokens, b.tokens)}
    changes = {name: None if old is None or new is None else new - old for name, (old, new) in pairs.items()}
    return {
        "compared": _change_in_rate(comparison) is not None or bool(comparison.measures),
        "hasRegression": comparison.regression_if_known,
        "threshold": comparison.threshold,
        "delta": {"successRate": _change_in_rate(comparison), **changes},
    }


def _change_in_rate(comparison: Comparison) -> float | None:
    """Of the scenario that fared worst."""
    gates = [(gate.before, gate.after) for gate in comparison.gates]
    return min((round(new - old, 12) for old, new in gates if old is not None and new is not None), default=None)


def _success_rate(report: Report) -> float:
    return report.summary.counts["pass"] / (report.summary.planned or 1)


def _succeeded(report: Report, suite: SuiteTally) -> bool:
    if report.view.gates() is not None:  # its trials are not what it is held to
        return report.summary.passed
    return 0 < suite.counts["pass"] == suite.planned - suite.counts["skip"]


def _scenarios(report: Report) -> dict[str, int]:
    suites = report.summary.suites.values()
    passed = sum(_succeeded(report, suite) for suite in suites)
    return {"total": len(suites), "passed": passed, "failed": len(suites) - passed}


def _cases(report: Report) -> dict[str, int]:
    total, counts = report.summary.planned, report.summary.counts
    return {"total": total, "passed": counts["pass"], "failed": total - counts["pass"] - counts["skip"]}
