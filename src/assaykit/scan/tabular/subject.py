"""A model with its data, checked and predicted once, for every detector to share."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaykit.core.errors import AssayError
from assaykit.core.measurement import Condition, Measurement, Test
from assaykit.core.text import counted, did_you_mean, near_miss
from assaykit.scan.tabular.brief import Brief
from assaykit.scan.tabular.columns import Array, Column, label
from assaykit.scan.tabular.copies import copies
from assaykit.scan.tabular.predicting import Predictor, features_of

EXAMPLES = 5
_CONTEXT = 4  # columns that an example shows beside those that its finding is about
_LONGEST_CELL = 300
_SHUFFLED = 1000  # rows


class Subject:
    def __init__(self, model: Any, data: Any, brief: Brief, least_rows: int) -> None:
        wanted = list(dict.fromkeys(brief.features or features_of(model) or ()))
        frame = _frame_of(data, brief, [brief.target, *wanted])
        self._keys = {str(key): key for key in frame.columns}
        _refuse_bad_columns(frame, brief, wanted)
        labelled = frame[self._keys[brief.target]].notna().to_numpy()
        self.notes = []
        if not labelled.all():
            self.notes.append(f"left out {counted(int((~labelled).sum()), 'row')} with no `{brief.target}`")
            frame = frame[labelled]
        if len(frame) < least_rows:
            have = f"the data has {counted(len(frame), 'row')} with a `{brief.target}`"
            raise AssayError(
                f"{have}, and this scan needs at least {least_rows} to tell a fault from noise; give it more"
            )
        self.brief, self.size = brief, len(frame)
        self.columns = {
            name: Column(name, frame[key], None if brief.text is None else name in brief.text)
            for name, key in self._keys.items()
            if name != brief.target
        }
        self.features = [self.columns[name] for name in wanted or self.columns]
        self.inputs = frame[[self._keys[column.name] for column in self.features]]
        nested = [self._keys[column.name] for column in self.features if column.holds_objects]
        self.predict = Predictor(model, self.inputs, frame[self._keys[brief.target]], brief.task, brief.classes, nested)
        self.truth, (self.predicted, self.probabilities) = self.predict.truth, self.predict.baseline
        self.errors = self._errors()
        self.order = np.random.default_rng(brief.seed).permutation(self.size)
        own = self.order[~copies(list(self.columns.values()), self.truth)[self.order]]
        if len(own) < self.size:
            if len(own) < least_rows:
                raise AssayError(
                    f"only {len(own)} rows are not copies of others, and this scan needs {least_rows}; give it more"
                )
            self.notes.append(f"slices are tested without {counted(self.size - len(own), 'row')} that repeat others")
        self.halves = np.sort(own[: len(own) // 2]), np.sort(own[len(own) // 2 :])
        # A saved slice was not chosen on this run's rows, so all of them can test it.
        self.tested = np.sort(own) if brief.tests else self.halves[1]
        self._reliance: dict[str, float] = {}

    def _errors(self) -> Array:
        if self.predict.is_classifier:
            return np.asarray(self.predicted != self.truth)
        errors = np.abs(self.predicted - self.truth)
        return np.where(errors < 1e-6 * self.truth.std(), 0, errors)  # rounding is no weakness

    def limit(self, test: Test) -> float:
        return self.brief.limit(test, self.predict.is_classifier)

    def too_few(self, test: Test, words: str) -> Measurement:
        """A saved finding that cannot be tested must not pass for mended."""
        outcome = f"too few rows are in or outside {words} to test it"
        return Measurement(test, outcome, "error" if self.brief.tests else "measured", words)

    def random(self) -> np.random.Generator:
        """Each test draws afresh, so that it is the same whichever others are run."""
        return np.random.default_rng([self.brief.seed, 1])

    def picks(self, conditions: Sequence[Condition]) -> Array:
        return np.asarray(np.logical_and.reduce([self.columns[each.column].picks(each) for each in conditions]))

    def with_values(self, rows: Array, column: Column, values: Any) -> pd.DataFrame:
        """The model's inputs for `rows`, with `values` in one column, which keeps its type."""
        frame = self.inputs.iloc[rows].copy()
        frame[self._keys[column.name]] = pd.Series(values, dtype=object).astype(column.series.dtype).array
        return frame

    def reliance(self, name: str) -> float:
        """The share of predictions that change when this column alone is shuffled."""
        column, rows = self.columns[name], self.order[:_SHUFFLED]
        if column in self.features and name not in self._reliance:
            before = self.predict(self.inputs.iloc[rows]).values
            after = self.predict(self.with_values(rows, column, column.series.iloc[np.roll(rows, 1)].tolist())).values
            self._reliance[name] = float((before != after).mean())
        return self._reliance.get(name, 0.0)

    def example(self, row: int, first: Sequence[str], last: dict[str, str], context: bool = True) -> dict[str, str]:
        others = [column.name for column in self.features if column.name not in first][: _CONTEXT * context]
        cells = {name: cell_text(self.columns[name].series.iloc[row]) for name in (*first, *others)}
        place = "line" if self.inputs.index.name == "line" else "index"
        shown = {place: label(self.inputs.index[row])} | last
        # A column of the data may be named like one of ours.
        cells = {f"{name} (column)" if name in shown else name: text for name, text in cells.items()}
        return {place: shown[place]} | cells | last


def cell_text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and not value.is_integer():
        return f"{value:.6g}" if abs(float(value)) < 1e4 else f"{value:.2f}"
    text = label(value)
    if len(text) <= _LONGEST_CELL:
        return text
    # Not within a word or a run of numbers, since redaction would not know the first half of one.
    return (re.sub(r"[\d\s()+.-]*\s\S*$", "", text[:_LONGEST_CELL]) or text[:_LONGEST_CELL]) + "…"


def _frame_of(data: Any, brief: Brief, wanted: list[str]) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, str | Path):
        raise AssayError(f"the data is a {type(data).__name__}; give a pandas DataFrame, or the path of a file")
    from assaykit.scan.tabular.reading import read_frame

    return read_frame(Path(data), wanted, brief.encoding, brief.sheet)


def _refuse_bad_columns(frame: pd.DataFrame, brief: Brief, features: Sequence[str]) -> None:
    names = Counter(map(str, frame.columns))
    if twice := [name for name, count in names.items() if count > 1]:
        raise AssayError(f"the data has two columns named `{twice[0]}`; rename one")
    for role, wanted in {"target": [brief.target], "feature": features, "text": brief.text or ()}.items():
        if absent := [name for name in wanted if name not in names]:
            is_needed = role == "feature" and not near_miss(absent[0], names)
            remedy = "give data with all that the model takes" if is_needed else did_you_mean(absent[0], names)
            raise AssayError(f"the data lacks the {role} column `{absent[0]}`; {remedy}")
    if brief.target in features:
        raise AssayError(
            f"the model takes `{brief.target}` as a feature, so it is told the answer; name another target"
        )
    if len(names) == 1:
        raise AssayError(f"the data has no column but `{brief.target}`; add those that the model takes")
