"""The detectors of weak slices: performance, overconfidence and underconfidence.

A slice is chosen on one half of the rows and tested on the other, so the search cannot flatter its own findings. All
that reach that test, from the three detectors, are corrected together.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from assaykit.core.measurement import ALPHA, Detector, Effect, Measurement, Test
from assaykit.core.text import counted
from assaykit.scan.tabular import inference
from assaykit.scan.tabular.charting import bars_around
from assaykit.scan.tabular.columns import Array
from assaykit.scan.tabular.search import LEAST_ROWS, Search
from assaykit.scan.tabular.subject import EXAMPLES, Subject

SLICING: tuple[Detector, ...] = ("performance", "overconfidence", "underconfidence")
_WORTH_TESTING = 2.5  # standard errors on the first half; each further test costs the others power
_SURE = 0.5  # by which the predicted class leads the next
_TIED = 0.95  # of the first class's probability, which the second has
_RARE = 0.1


class Metric(NamedTuple):
    name: str
    values: Array  # for each row; higher is worse
    counted: Array  # the rows that it is defined for
    badness: Array  # which rows make the best examples


class Slices:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._metrics = _metrics_of(subject)

    def tests(self, detector: Detector) -> Iterator[Test | Measurement]:
        """Those with a slice to confirm, and the outcomes of the rest."""
        subject = self._subject
        if detector not in self._metrics:
            why = "the model gives no probabilities" if subject.predict.is_classifier else "it is for classifiers"
            yield Measurement(Test(detector=detector), why, "not run")
            return
        if detector == "performance":
            yield Test(detector=detector, form="overall")
        if not (columns := [column for column in subject.columns.values() if column.bins]):
            yield Measurement(Test(detector=detector), "no column divides the rows into groups", "not run")
            return
        limit, first = subject.brief.limit(Test(detector=detector), subject.predict.is_classifier), subject.halves[0]
        searches = {
            metric.name: Search(metric.values, rows, limit * _scale(metric.values[rows]))
            for metric in self._metrics[detector]
            if len(rows := first[metric.counted[first]])
        }
        for column in [*columns, None] if columns[1:] else columns:
            test = Test(detector=detector, column=column.name) if column else Test(detector=detector, form="pairs")
            found = {name: each.best(column) if column else each.best_pair(columns) for name, each in searches.items()}
            strong = {name: each for name, each in found.items() if each and each.score >= _WORTH_TESTING}
            if name := max(strong, key=lambda name: strong[name].score, default=None):
                yield replace(test, slice=strong[name].conditions, metric=name)
            else:
                yield Measurement(test, f"no slice of {column.name if column else 'two columns'} stands out")

    def measure(self, tests: Sequence[Test]) -> list[Measurement]:
        """A saved slice was not chosen on this run's rows, so all of them count."""
        subject = self._subject
        rows = np.arange(subject.size) if subject.brief.tests else subject.halves[1]
        found = [self._overall(test) if test.form == "overall" else self._of_slice(test, rows) for test in tests]
        adjusted = iter(inference.holm([each.effect.p_value for each in found if each.effect]))
        found = [
            replace(each, effect=replace(each.effect, p_value=next(adjusted))) if each.effect else each
            for each in found
        ]
        weak = [each for each in found if each.test.slice and each.exceeds(self._limit(each.test))]
        illustrated = {each.test.id: self._illustrated(each, rows) for each in self._with_echoes(weak)}
        return [illustrated.get(each.test.id, each) for each in found]

    def _limit(self, test: Test) -> float:
        return self._subject.brief.limit(test, self._subject.predict.is_classifier)

    def _metric(self, test: Test) -> Metric:
        for metric in self._metrics.get(test.detector, ()):
            if test.metric in (None, metric.name):
                return metric
        if test.detector == "performance" and self._subject.predict.is_classifier:
            for metric in _misses(self._subject, most=1):
                if test.metric == metric.name:
                    return metric
        raise ValueError(f"this model's {test.metric or test.detector} cannot be measured")

    def _gap(self, metric: Metric, picked: Array, rows: Array) -> Effect | None:
        rows = rows[metric.counted[rows]]
        inside, outside = metric.values[rows[picked[rows]]], metric.values[rows[~picked[rows]]]
        if min(len(inside), len(outside)) < LEAST_ROWS // 2:
            return None
        if metric.values.dtype == bool:
            return inference.rate_gap(inside, outside)
        return inference.mean_gap(inside, outside, _scale(metric.values[rows]))

    def _of_slice(self, test: Test, rows: Array) -> Measurement:
        subject, words = self._subject, " and ".join(map(str, test.slice))
        try:
            metric, picked = self._metric(test), subject.picks(test.slice)
        except ValueError as error:
            return Measurement(test, str(error), "error", words)
        if not (effect := self._gap(metric, picked, rows)):
            state = "error" if subject.brief.tests else "measured"
            return Measurement(test, f"too few rows are in or outside {words} to test it", state, words)  # type: ignore[arg-type]
        if test.detector == "overconfidence":
            effect = replace(effect, p_value=max(effect.p_value, self._doubt_of_overconfidence(metric, picked, rows)))
        rows = rows[metric.counted[rows]]
        inside, outside = (_shown(metric.values[rows[picked[rows] == side]]) for side in (True, False))
        held = counted(int(picked[rows].sum()), "row" if subject.brief.tests else "held-out row")
        outcome = f"{metric.name} is {inside} on {held} where {words}, against {outside} on the others"
        return Measurement(test, outcome, subject=words, rows=int(picked.sum()), effect=effect)

    def _doubt_of_overconfidence(self, metric: Metric, picked: Array, rows: Array) -> float:
        """More confident errors are no fault if there are just more confident rows, or the model foretold them."""
        chances, inside = self._subject.probabilities, rows[picked[rows]]
        assert chances is not None
        sure = _leads(self._subject) > _SURE
        expected = float((1 - chances[inside].max(axis=1))[sure[inside]].sum())
        among_the_sure = self._gap(metric._replace(counted=sure), picked, rows)
        foretold = inference.more_than_expected(int(metric.values[inside].sum()), expected)
        return max(foretold, among_the_sure.p_value if among_the_sure else 0.0)

    def _overall(self, test: Test) -> Measurement:
        """A model that is bad everywhere has no weak slice. Classes in the wrong order, or the wrong unit, do that."""
        subject, metric = self._subject, self._metrics["performance"][0]
        guesses: Array
        if subject.predict.is_classifier:
            shares = np.bincount(subject.predicted, minlength=len(subject.predict.classes)) / subject.size
            guesses, guess = 1 - shares[subject.truth], "its own predictions in random order"
        else:
            guesses, guess = np.abs(subject.truth - np.median(subject.truth)), "always predicting the median"
        effect = inference.paired_gap(
            metric.values - guesses, 1.0 if subject.predict.is_classifier else _scale(guesses)
        )
        effect = replace(effect, unit="points") if subject.predict.is_classifier else effect
        theirs = f"{guesses.mean():.1%}" if subject.predict.is_classifier else _shown(guesses)
        outcome = f"{metric.name} is {_shown(metric.values)}, against {theirs} for {guess}"
        found = Measurement(test, outcome, subject="all rows", rows=subject.size, effect=effect)
        if not found.exceeds(self._limit(test)):
            return found
        bars = inference.bar("the model", metric.values, marked=True), inference.bar(guess, guesses)
        examples = self._examples(metric, subject.order, [])
        return replace(found, chart=metric.name, bars=bars, are_rates=metric.values.dtype == bool, examples=examples)

    def _with_echoes(self, weak: list[Measurement]) -> Iterator[Measurement]:
        """One fault shows in every column that goes with the faulty one. The sharpest slice leads."""
        subject, everything = self._subject, np.arange(self._subject.size)
        picks = {each.test.id: subject.picks(each.test.slice) for each in weak}

        def sharpness(each: Measurement) -> float:
            metric = self._metric(each.test)
            return float(np.corrcoef(metric.values[metric.counted], picks[each.test.id][metric.counted])[0, 1])

        leaders: list[Measurement] = []
        for each in sorted(weak, key=sharpness, reverse=True):
            own = picks[each.test.id]
            rivals = [leader for leader in leaders if leader.test.detector == each.test.detector]
            rest = everything[~np.logical_or.reduce([own & False, *(picks[rival.test.id] for rival in rivals)])]
            left = self._gap(self._metric(each.test), own, rest)
            if not rivals or (left and left.size > self._limit(each.test) and left.p_value <= ALPHA / len(weak)):
                leaders.append(each)
                yield each
            else:
                yield replace(each, echo_of=max(rivals, key=lambda rival: (own & picks[rival.test.id]).sum()).test.id)

    def _illustrated(self, found: Measurement, rows: Array) -> Measurement:
        subject, metric, conditions = self._subject, self._metric(found.test), found.test.slice
        inside = subject.order[subject.picks(conditions)[subject.order]]
        return replace(
            found,
            chart=metric.name,
            bars=bars_around(subject, conditions, metric.values, rows[metric.counted[rows]]),
            are_rates=metric.values.dtype == bool,
            examples=self._examples(metric, inside, [each.column for each in conditions]),
        )

    def _examples(self, metric: Metric, rows: Array, columns: list[str]) -> tuple[dict[str, str], ...]:
        subject, text = self._subject, self._subject.predict.text
        rows = rows[metric.counted[rows] & (metric.values[rows] > 0)]
        examples = []
        for row in rows[np.argsort(-metric.badness[rows], kind="stable")[:EXAMPLES]]:
            last = {"actual": text(subject.truth[row]), "predicted": text(subject.predicted[row])}
            if subject.probabilities is not None:
                last["confidence"] = f"{subject.probabilities[row].max():.1%}"
            examples.append(subject.example(row, columns, last))
        return tuple(examples)


def _metrics_of(subject: Subject) -> dict[Detector, list[Metric]]:
    every, chances = np.ones(subject.size, bool), subject.probabilities
    if not subject.predict.is_classifier:
        errors = np.abs(subject.predicted - subject.truth)
        errors[errors < 1e-6 * subject.truth.std()] = 0  # rounding is no weakness
        return {"performance": [Metric("mean absolute error", errors, every, errors)]}
    wrong = subject.predicted != subject.truth
    found: dict[Detector, list[Metric]] = {
        "performance": [Metric("error rate", wrong, every, wrong * 1.0), *_misses(subject, _RARE)]
    }
    if chances is not None and chances.shape[1] > 1:
        leads, (second, top) = _leads(subject), np.sort(chances, axis=1)[:, -2:].T
        found["overconfidence"] = [Metric("rate of confident errors", wrong & (leads > _SURE), every, leads)]
        found["underconfidence"] = [Metric("rate of near ties", second > _TIED * top, every, second / top)]
    return found


def _misses(subject: Subject, most: float) -> Iterator[Metric]:
    """The error rate hardly moves when a model misses every row of a rare class."""
    shares = np.bincount(subject.truth) / subject.size
    for code in np.flatnonzero((shares > 0) & (shares < most)) if len(shares) == 2 else ():
        missed = subject.predicted != code
        yield Metric(f"miss rate for {subject.predict.text(code)}", missed, subject.truth == code, missed * 1.0)


def _leads(subject: Subject) -> Array:
    """By how much the likeliest class leads the next."""
    assert subject.probabilities is not None
    return np.diff(np.sort(subject.probabilities, axis=1)[:, -2:])[:, 0]


def _scale(values: Array) -> float:
    return 1.0 if values.dtype == bool else float(values.mean())


def _shown(values: Array) -> str:
    return f"{values.mean():.1%}" if values.dtype == bool else f"{float(f'{values.mean():.4g}'):,.12g}"
