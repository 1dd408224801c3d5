"""A comparison in plain words, for every rendering to share, and as a JSON document."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from assaykit.core.comparison import Change, ChangeKind, Comparison, Effect, Showing, Side
from assaykit.core.text import counted
from assaykit.reports.units import dollars, milliseconds, p_value, percent

APART: dict[ChangeKind, str] = {
    "errored": "could not be graded on one side",
    "edited": "edited",
    "added": "added",
    "removed": "removed",
}
_DETAILS = ("notes", "score", "a", "b", "threshold", "gates", "settings", "changes", "measures")


def headline(comparison: Comparison) -> str:
    a, b, effect = comparison.a.label, comparison.b.label, comparison.pass_rate
    if comparison.measures is not None:
        word = (
            "holds up against" if comparison.passed else "is worse than" if comparison.regression else "fails against"
        )
        return f"Under load, {b} {word} {a}."
    if effect is None:
        return f"No unedited case was graded in both {a} and {b}, so there is no difference to measure."
    if effect.evidence != "inconclusive":
        subject = b[0].upper() + b[1:] if b.startswith(("run ", "this ", "the ")) else b  # not a variant
        return f"{subject} is {effect.evidence} than {a}."
    if not (comparison.totals["worse"] or comparison.totals["better"]):
        return f"Inconclusive: no case passes more or less often in {b} than in {a}."
    return f"Inconclusive: the difference between {a} and {b} could be chance."


def findings(comparison: Comparison) -> list[str]:
    # A case that changed on several variants is still one case.
    totals = Counter(kind for kind, _, _ in {(each.kind, each.suite, each.case) for each in comparison.changes})
    found = []
    if effect := comparison.pass_rate:
        found += [
            f"Pass rate {percent(effect.before)} → {percent(effect.after)} over {counted(effect.cases, 'case')}: "
            f"{_points(effect.delta)} points {_certainty(effect, _points)}.",
            f"{counted(totals['worse'], 'case')} got worse and {totals['better']:,} got better.",
        ]
        if (score := comparison.score) and (score.before, score.after) != (effect.before, effect.after):
            verdict = "" if score.evidence == "inconclusive" else f", which is {score.evidence}"
            found.append(
                f"Score {score.before:.3f} → {score.after:.3f}: {score.delta:+.3f} "
                f"{_certainty(score, '{:+.3f}'.format)}{verdict}."
            )
        found += [_power(effect), _usage(comparison.a, comparison.b)]
    if apart := [f"{totals[kind]:,} {words}" for kind, words in APART.items() if totals[kind]]:
        found.append(
            f"Cases left out of these figures: {', '.join(apart)}." if effect else f"Cases: {', '.join(apart)}."
        )
    if comparison.a.unfinished:
        found.append(f"{counted(comparison.a.unfinished, 'trial')} of {comparison.a.label} did not finish.")
    return [*comparison.notes, *found]


def measure_rows(comparison: Comparison) -> list[tuple[str, str, str, str]]:
    """Of two load tests, with the header first."""
    from assaykit.stats.load import shown

    return [("Measure", "Before", "After", "Change")] + [
        (each.name, shown(each.measure, each.before), shown(each.measure, each.after), each.reason)
        for each in comparison.measures or ()
    ]


def title_of(change: Change) -> str:
    return f"{change.suite} / {change.case}" + (f" [{change.variant}]" if change.variant else "")


def course_of(change: Change) -> str:
    """Such as "pass → fail", or with repeats "5/5 → 2/5"."""
    course = " → ".join(_fared(showing) for showing in (change.before, change.after) if showing)
    return course + (f", {change.confirmed} on reruns" if change.confirmed else "")


def document(comparison: Comparison) -> dict[str, Any]:
    effect = comparison.pass_rate
    ids: dict[str, dict[str, None]] = {kind: {} for kind in comparison.totals}
    for change in comparison.changes:
        ids[change.kind][change.case] = None
    return {
        "passed": comparison.passed,
        "regression": comparison.regression_if_known,
        "objections": comparison.objections,
        "summary": " ".join([headline(comparison), *findings(comparison)]),
        "delta": effect and effect.delta,
        "interval": effect and effect.interval,
        "p_value": effect and effect.p_value,
        "evidence": effect.evidence if effect else "inconclusive",
        "detectable": effect and effect.detectable,
        "cases": effect.cases if effect else 0,
        **{kind: list(found) for kind, found in ids.items()},
        **{name: getattr(comparison, name) for name in _DETAILS},
    }


def _certainty(effect: Effect, shown: Callable[[float], str]) -> str:
    return f"(95% interval {shown(effect.interval[0])} to {shown(effect.interval[1])}, {p_value(effect.p_value)})"


def _power(effect: Effect) -> str:
    cases = counted(effect.cases, "case")
    if not effect.can_be_significant:
        return f"With {cases}, no change at all could be told from chance; add cases."
    if effect.detectable is None:
        return f"With {cases}, even a large change would often be missed; add cases."
    points = f"{min(effect.detectable * 100, 99):.2g} points"
    return f"With {cases}, the smallest change that would usually be detected is about {points}."


def _usage(a: Side, b: Side) -> str:
    costs = [dollars(side.cost_usd) for side in (a, b)]
    times = [milliseconds(side.latency_ms) for side in (a, b)]
    return (
        f"Cost of a trial {' → '.join(costs)}{_relative(a.cost_usd, b.cost_usd)}; "
        f"median latency {' → '.join(times)}{_relative(a.latency_ms, b.latency_ms)}."
    )


def _relative(before: float | None, after: float | None) -> str:
    return f" ({after / before - 1:+.0%})" if before and after is not None and abs(after / before - 1) >= 0.005 else ""


def _points(change: float) -> str:
    return f"{change * 100:+.2g}" if 0 < abs(change) < 0.001 else f"{change * 100:+.1f}" if change else "0.0"


def _fared(showing: Showing) -> str:
    graded = showing.passed + showing.failed
    if not graded:
        return "error" if showing.errors else "skip"
    words = ("pass" if showing.passed else "fail") if graded == 1 else f"{showing.passed}/{graded}"
    return words + (f" and {counted(showing.errors, 'error')}" if showing.errors else "")
