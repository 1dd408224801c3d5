"""A skill's results in plain words and tables, for every rendering to share. Scores are shown from 0 to 100."""

from collections.abc import Iterator
from typing import NamedTuple

from assaykit.core.comparison import Effect
from assaykit.core.text import counted
from assaykit.reports.units import dollars, milliseconds, p_value, percent, span
from assaykit.stats.lift import OWN, AssertionResult, CaseResult, Fate, SkillResult
from assaykit.stats.paired import FEWEST_CASES

Row = tuple[str, ...]


class Group(NamedTuple):
    """Assertions that fared alike."""

    fate: Fate | None  # None for those that were skipped
    title: str
    baseline: str | None
    assertions: list[AssertionResult]

    @property
    def tone(self) -> str:
        return {"fixed": "pass", "broke": "fail", "failed": "fail"}.get(self.fate or "", "skip")

    def course(self, result: AssertionResult) -> str:
        """With repeats, such as "1/3 → 3/3"."""
        counts = [result.counts[name] for name in (self.baseline, OWN) if name in result.counts]
        is_repeated = any(count.graded > 1 for count in counts)
        return " → ".join(f"{count.passed}/{count.graded}" for count in counts) if is_repeated else ""

    def evidence(self, result: AssertionResult) -> str:
        return result.skipped or result.counts[OWN].evidence


def points(score: float | None) -> str:
    return "no score" if score is None else percent(score).removesuffix("%")


def signed(change: float | None) -> str:
    return "unknown" if change is None else f"{change * 100:+.1f}" if round(change * 100, 1) else "0.0"


def range_of(effect: Effect) -> str:
    return f"95% interval {signed(effect.interval[0])} to {signed(effect.interval[1])}"


def lift_line(baseline: str, effect: Effect | None) -> str:
    if effect is None:
        return f"Lift over {baseline}: unknown, since no case was scored in both"
    scores = f"{points(effect.before)} → {points(effect.after)} on {counted(effect.cases, 'case')}"
    return f"Lift over {baseline}: {signed(effect.delta)} points ({scores}; {range_of(effect)})"


def conclusion(effect: Effect) -> str:
    chance = p_value(effect.p_value)
    if effect.evidence != "inconclusive":
        return f"The skill does {effect.evidence}, by more than chance would explain ({chance})."
    if not effect.can_be_significant:
        return f"Inconclusive: with fewer than {FEWEST_CASES} cases, no lift can be told from chance. Add cases."
    return f"Inconclusive: a difference of this size could be chance ({chance}). More cases would narrow it."


def groups(result: SkillResult) -> Iterator[Group]:
    for baseline in result.lifts or [None]:
        titles: dict[Fate, str] = {
            "broke": f"Broken, against {baseline}",
            "fixed": f"Fixed, against {baseline}",
            "failed": f"Failed, with no score of {baseline} to compare" if baseline else "Failed",
            "fails_in_both": f"Fail in both {baseline} and {OWN}, so they measure nothing",
            "varies_in_both": f"Pass as often in {baseline} as in {OWN}",
            "passes_in_both": f"Pass in both {baseline} and {OWN}, so they measure nothing",
        }
        for fate, title in titles.items():
            if found := result.assertions_that(fate, baseline):
                yield Group(fate, title, baseline, found)
    if skipped := [each for each in result.assertions if each.skipped]:
        yield Group(None, "Skipped, so in no score", None, skipped)


def variant_rows(result: SkillResult) -> list[Row]:
    """Each table has its header first."""
    return [
        ("Variant", "Version", "Score", "Cases scored", "Errors", "Tokens", "Median", "Cost of answers"),
        *(
            (
                each.name,
                each.version or "-",
                points(each.score),
                f"{each.cases:,}",
                f"{each.errors:,}",
                "unknown" if each.tokens is None else f"{each.tokens:,}",
                milliseconds(each.latency_ms),
                dollars(each.cost_usd),
            )
            for each in result.variants.values()
        ),
    ]


def case_rows(result: SkillResult) -> list[Row]:
    baselines = list(result.lifts)[:1]
    rows = [
        (
            title_of(case),
            *(cell_of(case, name) for name in result.variants),
            *("-" if (change := case.change(name)) is None else signed(change) for name in baselines),
        )
        for case in result.cases
    ]
    return [("Case", *result.variants, *["Lift"] * len(baselines)), *rows]


def trigger_rows(result: SkillResult) -> list[Row]:
    return [
        ("Variant", "Precision", "95% interval", "Recall", "95% interval", "Right", "Missed", "Unwanted", "Errors"),
        *(
            (
                each.variant,
                percent(each.precision),
                span(each.precision_interval),
                percent(each.recall),
                span(each.recall_interval),
                *(f"{count:,}" for count in (each.right, each.missed, each.unwanted, each.errors)),
            )
            for each in result.triggers.values()
        ),
    ]


def title_of(case: CaseResult) -> str:
    return f"{case.id} {case.name}" if case.name and case.name != case.id else case.id


def cell_of(case: CaseResult, variant: str) -> str:
    if variant not in case.scores:
        return "unfinished"
    return "error" if case.scores[variant] is None and case.errors[variant] else points(case.scores[variant])
