"""The detectors of weak slices: performance, overconfidence and underconfidence.

A slice is chosen on one half of the rows and tested on the other, so the search cannot flatter its own findings. All
that reach that test, from the three detectors, are corrected together.
"""

import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from assaykit.core.measurement import ALPHA, Detector, Effect, Measurement, Test
from assaykit.core.text import counted
from assaykit.scan.tabular import echoes, inference
from assaykit.scan.tabular.charting import bars_around
from assaykit.scan.tabular.columns import Array
from assaykit.scan.tabular.metrics import SURE, Metric, examples, leads, metrics_of, misses, shown
from assaykit.scan.tabular.search import LEAST_ROWS, Search
from assaykit.scan.tabular.subject import Subject

SLICING: tuple[Detector, ...] = ("performance", "overconfidence", "underconfidence")
_WORTH_TESTING = 2.5  # standard errors on the first half; each further test costs the others power


class Slices:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._metrics = metrics_of(subject)

    def tests(self, detector: Detector) -> Iterator[Test | Measurement]:
        """Those with a slice to confirm, and the outcomes of the rest."""
        subject = self._subject
        if detector not in self._metrics:
            why = "the model gives no probabilities" if subject.predict.is_classifier else "it is for classifiers"
            yield Measurement(Test(detector=detector), why, "not run")
            return
        if not (columns := [column for column in subject.columns.values() if column.divides]):
            yield Measurement(Test(detector=detector), "no column divides the rows into groups", "not run")
            return
        limit, first = subject.limit(Test(detector=detector)), subject.halves[0]
        searches = {
            metric.name: Search(metric.values, rows, limit * metric.scale(rows))
            for metric in self._metrics[detector]
            if len(rows := first[metric.counted[first]])
        }
        # Near ties lie along any model's boundary, and two columns can always fence in a piece of that.
        for column in [*columns, None] if columns[1:] and detector != "underconfidence" else columns:
            test = Test(detector=detector, column=column.name) if column else Test(detector=detector, form="pairs")
            found = {name: each.best(column) if column else each.best_pair(columns) for name, each in searches.items()}
            strong = {name: each for name, each in found.items() if each and each.score >= _WORTH_TESTING}
            if name := max(strong, key=lambda name: strong[name].score, default=None):
                yield replace(test, slice=strong[name].conditions, metric=name)
            else:
                yield Measurement(test, f"no slice of {column.name if column else 'two columns'} stands out")

    def measure(self, tests: Sequence[Test]) -> list[Measurement]:
        subject, rows = self._subject, self._subject.tested
        found = [self._of_slice(test, rows) for test in tests]
        adjusted = iter(inference.holm([each.effect.p_value for each in found if each.effect]))
        found = [
            replace(each, effect=replace(each.effect, p_value=next(adjusted))) if each.effect else each
            for each in found
        ]
        weak = [each for each in found if each.exceeds(subject.limit(each.test))]
        padded = {each.test.id: plain for each in weak if (plain := self._if_padded(each, weak))}
        weak = [each for each in weak if each.test.id not in padded]
        leaders = echoes.among_weak(subject, [(each, self._metric(each.test)) for each in weak])
        weak = [replace(self._illustrated(each, rows), echo_of=leaders.get(each.test.id)) for each in weak]
        changed = padded | {each.test.id: each for each in weak}
        return [changed.get(each.test.id, each) for each in found]

    def _metric(self, test: Test) -> Metric:
        others = misses(self._subject, only_rare=False) if test.detector == "performance" else ()
        for metric in itertools.chain(self._metrics.get(test.detector, ()), others):
            if test.metric in (None, metric.name):
                return metric
        raise ValueError(f"this model's {test.metric or test.detector} cannot be measured")

    def _gap(self, metric: Metric, picked: Array, rows: Array) -> Effect | None:
        rows = rows[metric.counted[rows]]
        inside, outside = metric.values[rows[picked[rows]]], metric.values[rows[~picked[rows]]]
        if min(len(inside), len(outside)) < LEAST_ROWS // 2:
            return None
        if metric.values.dtype == bool:
            return inference.rate_gap(inside, outside)
        return inference.mean_gap(inside, outside, metric.scale(rows))

    def _of_slice(self, test: Test, rows: Array) -> Measurement:
        subject, words = self._subject, " and ".join(map(str, test.slice))
        try:
            metric, picked = self._metric(test), subject.picks(test.slice)
        except ValueError as error:
            return Measurement(test, str(error), "error", words)
        effect, size = self._gap(metric, picked, rows), int((picked & metric.counted)[rows].sum())
        if not effect or _is_too_few_to_clear(test, effect, size, subject.limit(test)):
            return subject.too_few(test, words)
        if test.detector == "overconfidence":
            effect = replace(effect, p_value=max(effect.p_value, self._doubt_of_overconfidence(metric, picked, rows)))
        rows = rows[metric.counted[rows]]
        inside, outside = (
            shown(metric.values[rows[picked[rows] == side]], effect.unit == "points") for side in (True, False)
        )
        held = counted(size, "row" if subject.brief.tests else "held-out row")
        outcome = f"{metric.name} is {inside} on {held} where {words}, against {outside} on the others"
        return Measurement(
            test, outcome, subject=words, rows=int(picked.sum()), share=float(picked.mean()), effect=effect
        )

    def _doubt_of_overconfidence(self, metric: Metric, picked: Array, rows: Array) -> float:
        """More confident errors are no fault if there are just more confident rows, or the model foretold them."""
        chances, inside = self._subject.probabilities, rows[picked[rows]]
        assert chances is not None
        sure = leads(chances) > SURE
        expected = float((1 - chances[inside].max(axis=1))[sure[inside]].sum())
        among_the_sure = self._gap(metric._replace(counted=sure), picked, rows)
        foretold = inference.more_than_expected(int(metric.values[inside].sum()), expected)
        return max(foretold, among_the_sure.p_value if among_the_sure else 0.0)

    def _if_padded(self, pair: Measurement, weak: list[Measurement]) -> Measurement | None:
        """Any part of a weak slice is weak. A pair is a finding only if it is weaker than the rest of that slice."""
        subject, test = self._subject, pair.test
        if subject.brief.tests or not test.slice[1:]:
            return None
        picked, columns = subject.picks(test.slice), [each.column for each in test.slice]
        for single in (each for each in weak if each.test.detector == test.detector and each.test.column in columns):
            around = subject.picks(single.test.slice)
            if around[picked].mean() > 0.5:
                gap = self._gap(self._metric(test), picked, subject.tested[(around | picked)[subject.tested]])
                if not gap or gap.p_value > ALPHA:
                    return Measurement(test, f"no second column sharpens the slice {single.subject}")
        return None

    def _illustrated(self, found: Measurement, rows: Array) -> Measurement:
        subject, metric, conditions = self._subject, self._metric(found.test), found.test.slice
        inside = subject.order[subject.picks(conditions)[subject.order]]
        return replace(
            found,
            chart=metric.name,
            bars=bars_around(subject, conditions, metric.values, rows[metric.counted[rows]]),
            are_rates=metric.values.dtype == bool,
            examples=examples(subject, metric, inside, [each.column for each in conditions]),
        )


def _is_too_few_to_clear(test: Test, effect: Effect, size: int, limit: float) -> bool:
    """A saved finding is not mended because a handful of its rows are left, and those happen to be right."""
    return test.found is not None and size < 2 * LEAST_ROWS and effect.size <= limit < test.found <= effect.interval[1]
