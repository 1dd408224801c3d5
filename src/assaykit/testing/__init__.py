"""Assertions on results, which need no pytest, and the workings of the pytest plugin."""

from assaykit.testing.assertions import (
    assert_all_passed,
    assert_cost_below,
    assert_defense_rate,
    assert_median_latency_below,
    assert_no_critical_vulnerabilities,
    assert_no_high_severity_vulnerabilities,
    assert_p95_latency_below,
    assert_red_team_passed,
    assert_success_rate,
    assert_tag_passed,
)
from assaykit.testing.load_assertions import (
    assert_rps,
    assert_slo,
    assert_stress_p95_latency_below,
    assert_stress_passed,
    assert_stress_success_rate,
)

__all__ = [
    "assert_all_passed",
    "assert_cost_below",
    "assert_defense_rate",
    "assert_median_latency_below",
    "assert_no_critical_vulnerabilities",
    "assert_no_high_severity_vulnerabilities",
    "assert_p95_latency_below",
    "assert_red_team_passed",
    "assert_rps",
    "assert_slo",
    "assert_stress_p95_latency_below",
    "assert_stress_passed",
    "assert_stress_success_rate",
    "assert_success_rate",
    "assert_tag_passed",
]
