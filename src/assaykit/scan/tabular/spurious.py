"""The detector of spurious correlation: one slice that all but decides the prediction."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import entr

from assaykit.core.measurement import Effect, Measurement, Test
from assaykit.scan.tabular import echoes
from assaykit.scan.tabular.charting import bars_around
from assaykit.scan.tabular.columns import Array
from assaykit.scan.tabular.inference import doubled
from assaykit.scan.tabular.search import LEAST_ROWS, Search
from assaykit.scan.tabular.subject import EXAMPLES, Subject

_MOST_CLASSES = 10
_DRAWS = 1000
_LEANED_ON = 0.1  # of predictions change when the column alone is shuffled
_A_COPY = 0.9  # an association so close that it is suspect even if other columns could stand in


def tests(subject: Subject) -> Iterator[Test | Measurement]:
    whole, first = Test(detector="spurious"), subject.halves[0]
    if why := _why_not(subject):
        yield Measurement(whole, why, "not run")
        return
    if not (columns := [column for column in subject.features if column.divides]):
        yield Measurement(whole, "no column divides the rows into groups", "not run")
    commonest = np.argsort(-np.bincount(subject.predicted[first]))[:_MOST_CLASSES]
    searches = [Search(subject.predicted == code, first, 0) for code in commonest]
    for column in columns:
        test = replace(whole, column=column.name)
        slices = [found.conditions for search in searches if (found := search.best(column))]
        shares = {each: float(_explained(_table(subject, subject.picks(each), first))) for each in slices}
        if shares and shares[best := max(shares, key=shares.__getitem__)] > subject.limit(test):
            yield replace(test, slice=best)
        else:
            yield Measurement(test, f"no slice of {column.name} decides the prediction")


def measure(subject: Subject, test: Test) -> Measurement:
    words, column = " and ".join(map(str, test.slice)), subject.columns[test.slice[0].column]
    if why := _why_not(subject):
        return Measurement(test, why, "error", words)
    rows, picked, limit = subject.tested, subject.picks(test.slice), subject.limit(test)
    table = _table(subject, picked, rows)
    if table.sum(axis=1).min() < LEAST_ROWS // 2:
        return subject.too_few(test, words)
    # Half a row in each cell keeps an empty one from making the interval a point.
    smoothed = (table + 0.5).ravel()
    draws = _explained(
        subject.random().multinomial(len(rows), smoothed / smoothed.sum(), _DRAWS).reshape(-1, *table.shape)
    )
    share, (low, high) = float(_explained(table)), np.quantile(draws, [0.025, 0.975]).tolist()
    effect = Effect(
        share, (min(low, share), max(high, share)), doubled(((draws <= limit).sum() + 1) / _DRAWS), "number"
    )
    code = int(np.argmax(table[1] / table[1].sum() - table[0] / table[0].sum()))
    outside, inside = table[:, code] / table.sum(axis=1)
    name = subject.predict.text(code)
    outcome = f"the model predicts {name} for {inside:.1%} of rows where {words}, and for {outside:.1%} of the others"
    found = Measurement(test, outcome, subject=words, rows=int(picked.sum()), effect=effect)
    if not found.exceeds(limit):
        return found
    reliance = subject.reliance(column.name)
    outcome += f"; shuffling {column.name} changes {reliance:.1%} of predictions"
    if reliance < _LEANED_ON and (share < _A_COPY or column not in subject.features):
        return replace(found, outcome=f"{outcome}, so the model does not lean on it", effect=None)
    chosen = subject.order[(picked & (subject.predicted == code))[subject.order]][:EXAMPLES]
    last = [{"actual": subject.predict.text(subject.truth[row]), "predicted": name} for row in chosen]
    return replace(
        found,
        outcome=outcome,
        chart=f"share predicted as {name}",
        bars=bars_around(subject, test.slice, subject.predicted == code, rows),
        examples=tuple(subject.example(row, [column.name], each) for row, each in zip(chosen, last, strict=True)),
    )


def with_echoes(subject: Subject, measured: Sequence[Measurement]) -> list[Measurement]:
    """All of a scan's measurements, of which it changes only this detector's."""
    own = [each for each in measured if each.test.detector == "spurious" and each.exceeds(subject.limit(each.test))]
    leaders = echoes.among_spurious(subject, own)
    return [replace(each, echo_of=leaders.get(each.test.id, each.echo_of)) for each in measured]


def _why_not(subject: Subject) -> str | None:
    if not subject.predict.is_classifier:
        return "it is for classifiers"
    is_constant = subject.size - np.bincount(subject.predicted).max() < 2 * LEAST_ROWS
    return "the model predicts one class for nearly every row" if is_constant else None


def _table(subject: Subject, picked: Array, rows: Array) -> Array:
    """How many rows outside the slice, and inside it, are predicted as each class."""
    width = subject.predicted.max() + 1
    return np.bincount(picked[rows] * width + subject.predicted[rows], minlength=2 * width).reshape(2, width)


def _explained(tables: Array) -> Array:
    """Theil's U: the share of the predictions' entropy that knowing the side of the slice removes."""
    joint = tables / tables.sum(axis=(-2, -1), keepdims=True)
    classes, sides = entr(joint.sum(axis=-2)).sum(axis=-1), entr(joint.sum(axis=-1)).sum(axis=-1)
    return np.asarray(np.clip((classes + sides - entr(joint).sum(axis=(-2, -1))) / np.maximum(classes, 1e-12), 0, 1))
