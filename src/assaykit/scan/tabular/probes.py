"""The detectors that ask the model again: about changed rows, about the same rows, and about each row alone."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from assaykit.core.measurement import Bar, Detector, Measurement, Test
from assaykit.core.text import counted
from assaykit.scan.tabular import edits
from assaykit.scan.tabular.columns import Array, Column
from assaykit.scan.tabular.inference import bar, share_over
from assaykit.scan.tabular.predicting import ModelFault, Predictions
from assaykit.scan.tabular.subject import EXAMPLES, Subject, cell_text

LEAST_CHANGED = 20
_SAMPLE = 1000
_ALONE = 100
_SMALL_BATCH = 10
_LOOKED_AT = 20_000  # rows, for those that a change applies to
_MOVED = 0.1  # standard deviations of a regressor's predictions
_ROUNDING = 1e-4  # of a probability or of that deviation: batches of other sizes are summed in another order
_MOST_BARS = 8
_NOTHING_TO_CHANGE = {
    "robustness": "the model takes no text, and no number that a change of 1% would alter",
    "ethical": f"no feature has {LEAST_CHANGED} rows with a word for gender, religion or nationality",
}


class Probes:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._spread = float(subject.predicted.std() or np.abs(subject.predicted).max())
        self._baselines: dict[bytes, Predictions] = {}
        self._changes: dict[str, tuple[str, Array, list[Any]]] = {}

    def tests(self, detector: Detector) -> Iterator[Test | Measurement]:
        whole = Test(detector=detector)
        if detector not in _NOTHING_TO_CHANGE:
            yield whole
            return
        tests = [
            replace(whole, column=column.name, form=form)
            for column in self._subject.features
            for form in _forms(detector, column)
        ]
        yield from (tests := [test for test in tests if len(self._change(test)[1]) >= LEAST_CHANGED])
        if not tests:
            yield Measurement(whole, _NOTHING_TO_CHANGE[detector], "not run")

    def measure(self, test: Test) -> Measurement:
        """Raises `ModelFault`, or ValueError for a saved test that this data or model does not suit."""
        subject = self._subject
        if test.detector == "stochasticity":
            rows, before, after = self._twice
            return self._compared(test, "the same rows again", rows, before, after, self._differ(before, after))
        noise = self._differ(*self._twice[1:]) if test.detector == "leakage" else self._moved(*self._twice[1:])
        if noise.mean() > subject.limit(test) / 5:
            why = "the model answers differently each time, which would pass for this fault; give it a fixed seed"
            # Unless that is reported as a finding of its own, it must still keep the run from passing.
            return Measurement(test, why, "not run" if self._reports_noise else "error")
        if test.detector == "leakage":
            return self._leakage(test)
        words, rows, values = self._change(test)
        if len(rows) < LEAST_CHANGED:
            raise ValueError(f"the change applies to {counted(len(rows), 'row')}, and {LEAST_CHANGED} are needed")
        column = subject.columns[str(test.column)]
        if (key := rows.tobytes()) not in self._baselines:  # as the same batch, in case its rows affect each other
            self._baselines[key] = subject.predict(subject.inputs.iloc[rows])
        before, after = self._baselines[key], subject.predict(subject.with_values(rows, column, values))
        return self._compared(test, f"{column.name} {words}", rows, before, after, self._moved(before, after), values)

    @functools.cached_property
    def _reports_noise(self) -> bool:
        test = Test(detector="stochasticity")
        return test.detector in self._subject.brief.detectors and self.measure(test).exceeds(self._subject.limit(test))

    @functools.cached_property
    def _twice(self) -> tuple[Array, Predictions, Predictions]:
        rows = self._subject.order[:_SAMPLE]
        first, second = (self._subject.predict(self._subject.inputs.iloc[rows], in_full=True) for _ in range(2))
        return rows, first, second

    def _leakage(self, test: Test) -> Measurement:
        subject = self._subject
        rows = subject.order[:_ALONE]
        before = Predictions(
            subject.predicted[rows], None if subject.probabilities is None else subject.probabilities[rows]
        )
        try:
            words, after = "each row alone", self._in_batches(rows, len(rows))
        except ModelFault:  # as when it divides by the batch's standard deviation
            words, after = "rows in small batches", self._in_batches(rows, len(rows) // _SMALL_BATCH)
            if not self._differ(before, after).any():
                raise
        return self._compared(test, words, rows, before, after, self._differ(before, after))

    def _in_batches(self, rows: Array, count: int) -> Predictions:
        subject = self._subject
        answers = [subject.predict(subject.inputs.iloc[batch], in_full=True) for batch in np.array_split(rows, count)]
        values, chances = zip(*answers, strict=True)
        return Predictions(np.concatenate(values), None if chances[0] is None else np.concatenate(chances))

    def _change(self, test: Test) -> tuple[str, Array, list[Any]]:
        """It in words, the rows that it alters, and their new values."""
        if test.id not in self._changes:
            subject, form = self._subject, str(test.form)
            column = subject.columns[str(test.column)]
            if column not in subject.features:
                raise ValueError(f"the model does not take `{column.name}`; if that is the fix, remove this test")
            if form not in _forms(test.detector, column):
                raise ValueError(f"`{column.name}` is a {column.kind} column, which has no change `{form}`")
            change = _of_numbers if column.kind == "number" else _of_text
            self._changes[test.id] = change(column, form, subject.order[:_LOOKED_AT], subject.random())
        return self._changes[test.id]

    def _moved(self, before: Predictions, after: Predictions) -> Array:
        tolerance = 0 if self._subject.predict.is_classifier else _MOVED * self._spread
        return np.asarray(np.abs(after.values - before.values) > tolerance)

    def _differ(self, before: Predictions, after: Predictions) -> Array:
        if not self._subject.predict.is_classifier:
            return ~np.isclose(after.values, before.values, rtol=1e-6, atol=_ROUNDING * self._spread)
        differ: Array = after.values != before.values
        if before.probabilities is None or after.probabilities is None:
            return differ
        return np.asarray(differ | (np.abs(after.probabilities - before.probabilities).max(axis=1) > _ROUNDING))

    def _compared(
        self,
        test: Test,
        words: str,
        rows: Array,
        before: Predictions,
        after: Predictions,
        changed: Array,
        values: Sequence[Any] = (),
    ) -> Measurement:
        subject, limit = self._subject, self._subject.limit(test)
        outcome = f"{changed.sum():,} of {counted(len(rows), 'prediction')} change, given {words}"
        found = Measurement(test, outcome, subject=words, rows=len(rows), effect=share_over(changed, limit))
        if not found.exceeds(limit):
            return found
        # Redaction would not know an address or a card number once it is misspelt, unpunctuated or spelled out.
        shows_values = bool(values) and not (
            subject.brief.is_private and subject.columns[str(test.column)].kind == "text"
        )
        examples = []
        for at in np.flatnonzero(changed)[:EXAMPLES]:
            last = {"changed to": cell_text(values[at])} if shows_values else {}
            last |= {"predicted": self._answer(before, at), "then": self._answer(after, at)}
            examples.append(subject.example(rows[at], [test.column] if test.column else [], last, context=not values))
        bars = (bar("all rows tried", changed, marked=True), *self._by_prediction(before.values, changed))
        return replace(found, chart="share of predictions that change", bars=bars, examples=tuple(examples))

    def _answer(self, answers: Predictions, at: int) -> str:
        text = self._subject.predict.text(answers.values[at])
        return text if answers.probabilities is None else f"{text} ({answers.probabilities[at].max():.2%})"

    def _by_prediction(self, predicted: Array, changed: Array) -> Iterator[Bar]:
        if self._subject.predict.is_classifier:
            for code in pd.Series(predicted).value_counts().index[:_MOST_BARS]:
                yield bar(f"first predicted as {self._subject.predict.text(code)}", changed[predicted == code])
        else:
            thirds = np.array_split(np.argsort(predicted, kind="stable"), 3)
            for name, rows in zip(("lowest", "middle", "highest"), thirds, strict=True):
                yield bar(f"{name} third of predictions", changed[rows])


def _forms(detector: Detector, column: Column) -> list[str]:
    if detector == "ethical":
        return list(edits.SWAPS) if column.kind in ("text", "category") else []
    if column.kind == "number":
        return list(edits.OF_NUMBERS) if column.series.dtype.kind in "iuf" and not column.has_few_values else []
    return list(edits.OF_TEXT) if column.kind == "text" else []


def _of_numbers(column: Column, form: str, rows: Array, random: edits.Random) -> tuple[str, Array, list[Any]]:
    """Whole numbers stay whole, and none leaves the column's range, outside which a model may rightly refuse it."""
    assert column.numbers is not None
    rows = rows[np.isfinite(column.numbers[rows])]
    old, edit = column.numbers[rows], edits.OF_NUMBERS[form]
    if not len(old):
        return edit.words, rows, []
    low, high = np.quantile(old, [0.05, 0.95])
    deviation = (high - low) / 3.29  # as of a normal curve, which a stand-in such as 999999 does not inflate
    new = np.clip(old + edit.shift(old, deviation, random), old.min(), old.max())
    new = new if (old % 1).any() else new.round()
    altered = np.flatnonzero(new != old)[:_SAMPLE]
    values = new[altered].tolist()
    return edit.words, rows[altered], values if column.series.dtype.kind == "f" else list(map(int, values))


def _of_text(column: Column, form: str, rows: Array, random: edits.Random) -> tuple[str, Array, list[Any]]:
    if column.kind == "category":
        edit = edits.category_swap(form, column.distinct[1])
    else:
        edit = edits.OF_TEXT.get(form) or edits.word_swap(form)
    texts = (
        (row, text) for row, text in zip(rows, column.series.iloc[rows].tolist(), strict=True) if isinstance(text, str)
    )
    altered = ((row, new) for row, text in texts if (new := edit.apply(text, random)) != text)
    found = dict(itertools.islice(altered, _SAMPLE))
    return edit.words, np.array(list(found), int), list(found.values())
