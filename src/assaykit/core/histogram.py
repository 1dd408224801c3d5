"""Any number of timings in bounded memory. Two histograms merge exactly, whatever the order."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Self

from msgspec import Struct, field

_SHORTEST = 0.001
_DOUBT = 0.05


class Histogram(Struct, omit_defaults=True):
    """Each bucket is `1 / fineness` wider than the last, so that is the most by which a percentile is too high."""

    fineness: int = 1000
    buckets: dict[int, int] = field(default_factory=dict)
    count: int = 0
    total: float = 0.0
    least: float = 0.0
    most: float = 0.0

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        made = cls()
        if values:
            fineness, log, ceil = made.fineness, math.log, math.ceil
            made.buckets = dict(Counter([ceil(log(v if v > _SHORTEST else _SHORTEST) * fineness) for v in values]))
            made.count, made.total, made.least, made.most = len(values), sum(values), min(values), max(values)
        return made

    def add(self, other: "Histogram") -> None:
        """`other` may be finer, by a whole factor."""
        if not other.count:
            return
        buckets, factor = self.buckets, other.fineness // self.fineness
        for bucket, count in other.buckets.items():
            bucket = -(-bucket // factor)
            buckets[bucket] = buckets.get(bucket, 0) + count
        self.least = min(self.least, other.least) if self.count else other.least
        self.most = max(self.most, other.most)
        self.count += other.count
        self.total += other.total

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None

    def percentile(self, percent: float) -> float | None:
        """By nearest rank."""
        return self._at(math.ceil(round(self.count * percent / 100, 9))) if self.count else None

    def supports(self, percent: float) -> bool:
        """Whether even the largest timing is sure, at 95%, to lie above the true percentile."""
        return (percent / 100) ** self.count <= _DOUBT

    def interval(self, percent: float) -> tuple[float, float] | None:
        """At about 95%, from the order statistics, if the timings are independent."""
        if not self.supports(percent):
            return None
        share = percent / 100
        middle, reach = self.count * share, 1.96 * math.sqrt(self.count * share * (1 - share))
        return self._at(math.floor(middle - reach)), self._at(math.ceil(middle + reach) + 1)

    def weighted(self) -> list[tuple[float, int]]:
        """Each timing that it tells apart, in rising order, and how often it came."""
        return [(self._top(bucket), self.buckets[bucket]) for bucket in sorted(self.buckets)]

    def _at(self, rank: int) -> float:
        for bucket in sorted(self.buckets):
            if (rank := rank - self.buckets[bucket]) <= 0:
                return self._top(bucket)
        return self.most

    def _top(self, bucket: int) -> float:
        return min(math.exp(bucket / self.fineness), self.most)
