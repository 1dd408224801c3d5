"""The figures behind the charts. `templates/charts.html` draws them as SVG, since the policy forbids inline styles."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

_MOST_BINS = 24
_MOST_TICKS = 6


class Bin(NamedTuple):
    label: str
    size: int


class Histogram(NamedTuple):
    bins: list[Bin]
    ticks: list[tuple[float, str]]  # each with how far across it is, from 0 to 1
    total: int


def histogram(values: Sequence[float], label: Callable[[float], str], weights: Sequence[int] = ()) -> Histogram | None:
    """From zero, in round steps. The last bin takes the outliers, which would otherwise flatten the rest.

    With `weights`, the values must be in rising order.
    """
    if not values:
        return None
    ordered, weights = sorted(values), weights or [1] * len(values)
    ranks = list(itertools.accumulate(weights))
    top = ordered[bisect.bisect_left(ranks, int(ranks[-1] * 0.99))] if ranks[-1] >= 100 else ordered[-1]
    step = round_step((top or ordered[-1] or 1) / (_MOST_BINS - 1))
    last = int(top / step + 1e-9) + 1
    sizes = [0] * (last + 1)
    for value, weight in zip(ordered, weights, strict=True):
        sizes[min(int(value / step + 1e-9), last)] += weight
    edges = [label(index * step) for index in range(last + 1)]
    names = [*(f"{low} to {high}" for low, high in itertools.pairwise(edges)), f"{edges[-1]} or more"]
    every = max(1, round(round_step(step * len(sizes) / _MOST_TICKS) / step))
    ticks = [(index / len(sizes), edges[index]) for index in range(0, len(sizes), every)]
    return Histogram(list(map(Bin, names, sizes)), ticks, ranks[-1])


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on that is no smaller."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))


def time_label(milliseconds: float) -> str:
    return f"{milliseconds:g} ms" if 0 < milliseconds < 1000 else f"{milliseconds / 1000:g} s"


def cost_label(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 0.1 else f"${dollars:.12f}".rstrip("0").rstrip(".")
