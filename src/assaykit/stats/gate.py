"""The regression rule: a suite's pass rate may not drop by more than a threshold."""

from collections import Counter
from collections.abc import Callable, Iterable
from fractions import Fraction
from math import comb

from assaykit.core.comparison import SuiteGate
from assaykit.core.sheet import Standing
from assaykit.core.text import counted
from assaykit.stats.paired import paired_effect
from assaykit.stats.pairing import Group

DEFAULT_THRESHOLD = 0.05


def gate_of(group: Group, threshold: float, significant: bool) -> SuiteGate:
    """Edited cases count here, and so do added ones, but added passes cannot make up for a drop in the others.

    Removed cases do not count, so a run of some tags can be held to a whole baseline.
    """
    both = [(a, b) for _, a, b, _ in group.pairs if a and b and a.graded and b.graded]
    if not both:
        return SuiteGate(group.suite, group.variant, None, None, False, "no case was graded on both sides")
    before = _rate(a for a, _ in both)
    in_common = _rate(b for _, b in both)
    after = min(in_common, _rate(group.after.cases.values()))
    # In fractions, since 1 - 0.95 is a hair over 0.05 in floating point.
    drop, most = before - after, Fraction(str(threshold))
    regression = drop > most
    fell = f"fell by {_points(drop, most)}" + (", counting cases with no earlier verdict" if after < in_common else "")
    reason = f"{fell}, {'beyond' if regression else 'within'} the threshold of {threshold * 100:g}"
    if drop <= 0:
        reason = f"rose by {_points(-drop, most)}" if drop else "did not change"
    if significant:
        same_repeats = all(a.tries == b.tries for a, b in both)
        effect = paired_effect(Counter((a.rate, b.rate) for a, b in both), same_repeats=same_repeats)
        if not effect.can_be_significant:
            reason += f"; with {counted(len(both), 'case')} no change can be significant, so the threshold decides"
        elif regression and in_common - after > most:
            reason += "; those cannot be paired, so the threshold decides"
        elif regression:
            regression = effect.evidence == "worse"
            reason += f", {'and that is' if regression else 'but that is not'} significant (p = {effect.p_value:.2g})"
            if not regression:
                least = f"under {min(effect.detectable * 100, 99):.2g} points" if effect.detectable else "of any size"
                reason += f"; with so few cases, a drop {least} can be missed"
    return SuiteGate(group.suite, group.variant, float(before), float(after), regression, reason)


def known_failures(
    groups: Iterable[Group], has_grown: Callable[[str, str, float, float], bool], threshold: float
) -> int:
    """B's failed trials in cases that failed in A too, unless a case was edited or now clearly fails more, or worse."""
    return sum(
        after.failed
        for group in groups
        for case, before, after, kind in group.pairs
        if before and after and before.failed and after.failed and kind != "edited"
        if kind != "worse" or _chance_of_so_many_failures(before, after) > 0.05
        if not has_grown(group.suite, case, before.score_sum / before.graded, threshold)
    )


def _chance_of_so_many_failures(before: Standing, after: Standing) -> float:
    """Fisher's exact test, on one side."""
    failed, passed = before.failed + after.failed, before.passed + after.passed
    ways = sum(
        comb(failed, count) * comb(passed, after.graded - count) for count in range(after.failed, after.graded + 1)
    )
    return ways / comb(failed + passed, after.graded)


def _rate(standings: Iterable[Standing]) -> Fraction:
    """Each case weighs the same, however many of its repeats were graded."""
    cases = Counter((each.passed, each.graded) for each in standings if each.graded)
    return sum((Fraction(*fared) * count for fared, count in cases.items()), Fraction()) / cases.total()


def _points(change: Fraction, threshold: Fraction) -> str:
    """With enough digits to tell it from the threshold, and from nothing."""
    for digits in range(1, 10):
        shown = round(change * 100, digits)
        if shown and (shown != threshold * 100 or change == threshold):
            break
    return f"{float(shown):.{digits}f} points"
