"""95% intervals for a pass rate."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping

Z = 1.959963984540054
_T = (12.706, 4.303, 3.182, 2.776, 2.571)  # Student's t at 97.5%, for 1 to 5 degrees of freedom


def wilson(rate: float, size: float) -> tuple[float, float]:
    spread = Z**2 / size
    centre = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(rate * (1 - rate) * spread + spread**2 / 4) / (1 + spread)
    return 0.0 if rate == 0 else centre - half, 1.0 if rate == 1 else centre + half


def pass_rate_interval(cases: Mapping[tuple[int, int], int]) -> tuple[float, float]:
    """Wilson's interval over cases, given as how many had each (passes, graded trials).

    Repeats of one case are not independent, so they count for as much as the spread between cases
    shows (Korn and Graubard's effective sample size): at least one trial a case, at most all.
    """
    count = sum(cases.values())
    trials = sum(graded * alike for (_, graded), alike in cases.items())
    rate = sum(passes * alike for (passes, _), alike in cases.items()) / trials
    size = trials**2 / sum(graded**2 * alike for (_, graded), alike in cases.items())
    if trials > count > 1 and 0 < rate < 1:
        squares = sum((passes - rate * graded) ** 2 * alike for (passes, graded), alike in cases.items())
        # A few cases can look alike by chance, so allow for one more that always fails or always passes.
        squares += (trials / count) ** 2 / 4
        effective = min(trials, rate * (1 - rate) * trials**2 / squares * (count - 1) / count)
        size = max(size, effective * (Z / _student_t(count - 1)) ** 2)
    return wilson(rate, size)


class CaseRate:
    """A rate whose interval allows for the outcomes of one case being alike."""

    def __init__(self) -> None:
        self._cases: dict[Hashable, tuple[int, int]] = {}
        self.hits = self.graded = 0

    def count(self, case: Hashable, is_hit: bool) -> None:
        hits, graded = self._cases.get(case, (0, 0))
        self._cases[case] = hits + is_hit, graded + 1
        self.hits, self.graded = self.hits + is_hit, self.graded + 1

    @property
    def rate(self) -> float | None:
        return self.hits / self.graded if self.graded else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return pass_rate_interval(Counter(self._cases.values())) if self.graded else None


def _student_t(freedom: int) -> float:
    if freedom <= len(_T):
        return _T[freedom - 1]
    return Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
