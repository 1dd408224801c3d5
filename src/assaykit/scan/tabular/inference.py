"""The statistics of a tabular scan. Intervals are at 95%, and each p-value is twice that of its one-sided test."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from assaykit.core.measurement import Bar, Effect
from assaykit.scan.tabular.columns import Array
from assaykit.stats.intervals import Z, wilson


def doubled(p_value: float) -> float:
    return min(1.0, 2 * float(p_value))


def rate_gap(inside: Array, outside: Array) -> Effect:
    """How much more often the first are true: Newcombe's interval, and Fisher's exact test."""
    hits, size, others = int(inside.sum()), len(inside), len(outside)
    ours, theirs = hits / size, float(outside.mean())
    (low, high), (their_low, their_high) = wilson(ours, size), wilson(theirs, others)
    gap = ours - theirs
    interval = gap - math.hypot(ours - low, their_high - theirs), gap + math.hypot(high - ours, theirs - their_low)
    p_value = stats.hypergeom.sf(hits - 1, size + others, hits + int(outside.sum()), size)
    return Effect(gap, interval, doubled(p_value), "points")


def mean_gap(inside: Array, outside: Array, scale: float) -> Effect:
    """How much larger the first are, as a share of `scale`.

    Errors are skewed. Welch's test is then too bold when the rest is small, and Student's when the slice is, so the
    larger standard error counts.
    """
    size, others = len(inside), len(outside)
    ours, theirs = inside.var(ddof=1), outside.var(ddof=1)
    pooled = ((size - 1) * ours + (others - 1) * theirs) / (size + others - 2) * (1 / size + 1 / others)
    error = math.sqrt(max(pooled, ours / size + theirs / others))
    return _student(float(inside.mean() - outside.mean()), error, min(size, others) - 1, scale)


def gap_within(values: Array, inside: Array, groups: Array) -> tuple[float, float]:
    """How much larger the values inside are than the others of their group, and the p-value of Mantel's test."""
    sizes, picked = np.bincount(groups), np.bincount(groups, inside)
    apart = values - (np.bincount(groups, values) / sizes)[groups]
    weights = picked * (sizes - picked) / sizes
    variance = float(weights @ (np.bincount(groups, apart**2) / (sizes - 1).clip(1)))
    if not variance:
        return 0.0, 1.0
    excess = float(apart[inside].sum())
    return excess / float(weights.sum()), doubled(stats.norm.sf(excess / math.sqrt(variance)))


def ratio_over(ours: Array, theirs: Array, least: float) -> Effect:
    """The ratio of the means of paired values, by the delta method, tested against `least`."""
    scale = float(theirs.mean())
    ratio = float(ours.mean()) / scale
    gap = _student(ratio - least, _standard_error(ours - ratio * theirs) / scale, len(ours) - 1, 1.0)
    return Effect(ratio, (max(0.0, least + gap.interval[0]), least + gap.interval[1]), gap.p_value, "share")


def go_together(ours: Array, theirs: Array) -> bool:
    """Whether they clearly rise together. Ranks suit heavy tails, and the values a target that is mostly zero."""
    tests = stats.spearmanr, stats.pearsonr
    return bool(np.ptp(ours)) and any(test(ours, theirs, alternative="greater").pvalue < 0.001 for test in tests)


def share_over(changed: Array, limit: float) -> Effect:
    """Tested against half the limit, so that a few rows of a small sample are not enough."""
    hits, size = int(changed.sum()), len(changed)
    return Effect(hits / size, wilson(hits / size, size), doubled(stats.binom.sf(hits - 1, size, limit / 2)), "share")


def more_than_expected(count: int, expected: float) -> float:
    return doubled(stats.poisson.sf(count - 1, expected))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false alarm among them is at most that of one test."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, each) for each in adjusted.tolist()]


def bar(name: str, values: Array, marked: bool = False) -> Bar:
    mean = float(values.mean())
    if values.dtype == bool:
        return Bar(name, len(values), mean, wilson(mean, len(values)), marked)
    half = Z * _standard_error(values)
    return Bar(name, len(values), mean, (max(0.0, mean - half), mean + half), marked)


def _standard_error(values: Array) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else 0.0


def _student(gap: float, error: float, freedom: int, scale: float) -> Effect:
    half, scale = float(stats.t.ppf(0.975, freedom)) * error, scale or 1.0
    p_value = stats.t.sf(gap / error, freedom) if error else float(gap <= 0)
    return Effect(gap / scale, ((gap - half) / scale, (gap + half) / scale), doubled(p_value), "relative")
