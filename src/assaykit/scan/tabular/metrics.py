"""What each row's prediction is held to."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from assaykit.core.measurement import Detector, amount
from assaykit.scan.tabular.columns import Array
from assaykit.scan.tabular.subject import EXAMPLES, Subject

SURE = 0.5  # by which the predicted class leads the next
_TIED = 0.95  # of the first class's probability, which the second has
_RARE = 0.2  # of the rows that a class would have if all were alike


class Metric(NamedTuple):
    name: str
    values: Array  # for each row; higher is worse
    counted: Array  # the rows that it is defined for
    badness: Array  # which rows make the best examples

    def scale(self, rows: Array) -> float:
        """What a gap on these rows is given as a share of."""
        return 1.0 if self.values.dtype == bool else float(self.values[rows].mean())


def metrics_of(subject: Subject) -> dict[Detector, list[Metric]]:
    error, chances = error_of(subject), subject.probabilities
    found: dict[Detector, list[Metric]] = {"performance": [error, *misses(subject, only_rare=True)]}
    if chances is not None and chances.shape[1] > 1:
        lead, (second, top) = leads(chances), np.sort(chances, axis=1)[:, -2:].T
        every = error.counted
        found["overconfidence"] = [Metric("rate of confident errors", subject.errors & (lead > SURE), every, lead)]
        found["underconfidence"] = [Metric("rate of near ties", second > _TIED * top, every, second / top)]
    return found


def error_of(subject: Subject) -> Metric:
    name = "error rate" if subject.predict.is_classifier else "mean absolute error"
    return Metric(name, subject.errors, np.ones(subject.size, bool), subject.errors * 1.0)


def misses(subject: Subject, only_rare: bool) -> Iterator[Metric]:
    """The error rate hardly moves when a model misses every row of a rare class."""
    counts = np.bincount(subject.truth) if subject.predict.is_classifier else np.zeros(0)
    for code in (present := np.flatnonzero(counts)):
        if not only_rare or counts[code] < _RARE * subject.size / len(present):
            name = f"miss rate for {subject.predict.text(code)}"
            yield Metric(name, subject.errors, subject.truth == code, subject.errors * 1.0)


def leads(chances: Array) -> Array:
    """By how much the likeliest class leads the next."""
    return np.diff(np.sort(chances, axis=1)[:, -2:])[:, 0]


def examples(subject: Subject, metric: Metric, rows: Array, columns: Sequence[str]) -> tuple[dict[str, str], ...]:
    """The worst of `rows`."""
    text, found = subject.predict.text, []
    rows = rows[metric.counted[rows] & (metric.values[rows] > 0)]
    for row in rows[np.argsort(-metric.badness[rows], kind="stable")[:EXAMPLES]]:
        last = {"actual": text(subject.truth[row]), "predicted": text(subject.predicted[row])}
        if subject.probabilities is not None:
            last["confidence"] = f"{subject.probabilities[row].max():.1%}"
        found.append(subject.example(row, columns, last))
    return tuple(found)


def shown(values: Array, are_rates: bool) -> str:
    return f"{values.mean():.1%}" if are_rates else amount(values.mean())
