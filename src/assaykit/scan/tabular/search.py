"""Looks for the slice of a column in which some value is highest. It sees only the rows that it is given."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from assaykit.core.measurement import Condition
from assaykit.scan.tabular.columns import Array, Bins, Column

LEAST_ROWS = 10  # on each side of a slice, in each half of the data
_LEAST_SHARE = 0.005
_PRICE_OF_A_BOUND = 0.3  # in standard errors, so that a range has two ends only if it needs them
_PRICE_OF_A_COLUMN = 1.0
_STANDS_ALONE = 3.0
_MOST_CATEGORIES = 8
_SEEDS = 3
_MOST_CROSSED = 200  # groups
_ROWS_CROSSED = 20_000


class Candidate(NamedTuple):
    score: float  # standard errors by which it is above the other rows
    conditions: tuple[Condition, ...]


class Search:
    def __init__(self, values: Array, rows: Array, least_gap: float) -> None:
        """`least_gap` is how far a slice's mean must be above that of the other rows."""
        self._rows, self._least_gap = rows, least_gap
        self._values = values.astype(float) - values[rows].mean()
        self._spread = float(self._values[rows].std())

    def best(self, column: Column, within: Array | None = None, any_gap: bool = False) -> Candidate | None:
        rows = self._rows if within is None else self._rows[within[self._rows]]
        found = self._candidates(column, rows, 0 if any_gap else self._least_gap) if self._spread else ()
        return max((each for each in found if each.score > 0), key=lambda each: each.score, default=None)

    def best_pair(self, columns: Sequence[Column]) -> Candidate | None:
        """Narrows each of the best slices by a second column. A pair must beat every slice of one column in it."""
        singles = {column: found for column in columns if (found := self.best(column, any_gap=True))}
        ranked = sorted(columns, key=lambda column: -singles[column].score if column in singles else 0)
        seeds = [(first, singles[first].conditions[0]) for first in ranked[:_SEEDS] if first in singles]
        pairs = []
        for first, seed in [*seeds, *self._crossed(ranked)]:
            within = first.picks(seed)
            narrowed = {other: found for other in columns if other is not first and (found := self.best(other, within))}
            if not narrowed:
                continue
            second = max(narrowed, key=lambda column: narrowed[column].score)
            (condition,) = narrowed[second].conditions
            refitted = self.best(first, second.picks(condition))
            alone = max((singles[column].score for column in (first, second) if column in singles), default=0)
            if refitted and refitted.score > max(alone + _PRICE_OF_A_COLUMN, alone * 1.05):
                pairs.append(Candidate(refitted.score, (*refitted.conditions, condition)))
        return max(pairs, key=lambda each: each.score, default=None)

    def _crossed(self, columns: Sequence[Column]) -> Iterator[tuple[Column, Condition]]:
        """One side of the worst crossing of two columns' coarse groups, which neither column may show alone."""
        every = ((column, condition) for column in columns for condition in _coarse(column))
        if not self._spread or not (groups := list(itertools.islice(every, _MOST_CROSSED))):
            return
        rows = self._rows[:: len(self._rows) // _ROWS_CROSSED + 1]
        members = np.array([column.picks(condition)[rows] for column, condition in groups], np.float32)
        values = (self._values[rows] / self._spread).astype(np.float32)
        counts, sums = members @ members.T, (members * values) @ members.T
        owners = np.array([columns.index(column) for column, _ in groups])
        scores = np.where((counts >= LEAST_ROWS) & (owners != owners[:, None]), sums / np.sqrt(counts.clip(1)), 0)
        yield groups[scores.max(axis=1).argmax()]

    def _candidates(self, column: Column, rows: Array, least_gap: float) -> Iterator[Candidate]:
        values = self._values[rows]
        for bins in column.bins:
            codes = bins.codes[rows]
            counts, sums = (np.bincount(codes, each, bins.size + 1) for each in (None, values))
            yield Candidate(
                self._scores(counts[-1:], sums[-1:], least_gap)[0], (Condition(column=column.name, missing=True),)
            )
            if bins.names[1:]:
                yield self._among(column, bins, counts[:-2], sums[:-2], least_gap)
            elif bins.edges:
                yield self._range(column, bins, counts[:-1], sums[:-1], least_gap)
        if column.kind == "text" and column.words[0]:
            (words, matrix), codes = column.words, column.distinct[0][rows]
            labels = matrix.shape[0]
            counts, sums = (np.bincount(codes % labels, each, labels) @ matrix for each in (None, values))
            scores = self._scores(counts, sums, least_gap)
            word = max((words[at] for at in np.flatnonzero(scores == scores.max())), key=len)  # says the most
            yield Candidate(scores.max(), (Condition(column=column.name, contains=word),))

    def _among(self, column: Column, bins: Bins, counts: Array, sums: Array, least_gap: float) -> Candidate:
        """The best category, with those others that would have been found without it."""
        scores = self._scores(counts, sums, least_gap)
        order = np.argsort(-scores, kind="stable")[:_MOST_CATEGORIES]
        order = order[: max(1, int((scores[order] >= _STANDS_ALONE).sum()))]
        together = self._scores(counts[order].cumsum(), sums[order].cumsum(), least_gap)
        names = tuple(bins.names[at] for at in sorted(order[: together.argmax() + 1]))
        return Candidate(together.max(), (Condition(column=column.name, of=bins.of, among=names),))

    def _range(self, column: Column, bins: Bins, counts: Array, sums: Array, least_gap: float) -> Candidate:
        starts, ends = _spans(bins.size)
        counts, sums = (np.concatenate([[0], each.cumsum()]) for each in (counts, sums))
        scores = self._scores(counts[ends] - counts[starts], sums[ends] - sums[starts], least_gap)
        scores -= _PRICE_OF_A_BOUND * ((starts > 0) & (ends < bins.size))
        at, edges = scores.argmax(), (None, *bins.edges, None)
        condition = Condition(column=column.name, of=bins.of, at_least=edges[starts[at]], below=edges[ends[at]])
        return Candidate(scores[at], (condition,))

    def _scores(self, counts: Array, sums: Array, least_gap: float) -> Array:
        size = len(self._rows)
        fits = np.minimum(counts, size - counts) >= max(LEAST_ROWS, _LEAST_SHARE * size)
        weights = np.where(fits, counts * (size - counts) / size, 1)
        return np.where(fits & (sums / weights > least_gap), sums / np.sqrt(weights) / self._spread, 0.0)


def _coarse(column: Column) -> Iterator[Condition]:
    """Its commonest categories or weekdays, or its two halves."""
    for bins in column.bins[:1]:
        whole = Condition(column=column.name, of=bins.of)
        counts = np.bincount(bins.codes, minlength=bins.size + 1)
        if bins.names:
            common = np.argsort(-counts[:-2], kind="stable")[:_MOST_CATEGORIES]
            yield from (replace(whole, among=(bins.names[at],)) for at in common)
        elif bins.edges:
            middle = bins.edges[np.abs(counts[:-2].cumsum() - counts[:-1].sum() / 2).argmin()]
            yield from (replace(whole, below=middle), replace(whole, at_least=middle))


@functools.cache
def _spans(size: int) -> tuple[Array, Array]:
    """The start and the end of every run of bins but the whole."""
    starts, ends = np.triu_indices(size + 1, 1)
    partial = ends - starts < size
    return starts[partial], ends[partial]
