"""The model under test, whatever its form, as a function from rows to checked predictions."""

import copy
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from assaykit.core.errors import AssayError
from assaykit.core.text import counted
from assaykit.core.usercode import described
from assaykit.files.functions import load_attribute
from assaykit.scan.tabular.columns import Array, label

Task = Literal["classification", "regression"]
_MOST_CLASSES = 20  # whole numbers with more distinct values are taken for amounts
_SHOWN = 6


class ModelFault(AssayError):
    """The model raised, or gave something other than one prediction for each row."""


class Predictions(NamedTuple):
    values: Array  # numbers, or places in `Predictor.classes`
    probabilities: Array | None = None  # a column for each class that the model has


def load_model(reference: str, folders: Sequence[Path]) -> Any:
    """Either way, this runs code from the file."""
    if re.fullmatch(r"[\w.]+(?<!\.py):[\w.]+", reference):  # in a module that may be installed
        return load_attribute(reference, folders)
    path = Path(re.sub(r"(?<=\.py):[\w.]+$", "", reference))
    if not path.is_file():
        raise AssayError(f"there is no model file {path}; give a joblib or pickle file, or FILE.py:OBJECT")
    if reference.endswith(".py"):
        raise AssayError(f"name the model in that file too, as in {reference}:model")
    sys.path += [str(folder.resolve()) for folder in (path.parent, *folders)]  # for the code that it needs
    if path.suffix == ".py":
        return load_attribute(reference, folders)
    import joblib

    try:
        return joblib.load(path)
    except Exception as error:
        remedy = "it must be a joblib or pickle file, saved with the libraries that are installed here"
        raise AssayError(f"cannot load {reference} ({type(error).__name__}: {error}); {remedy}") from None


def features_of(model: Any) -> list[str] | None:
    """The columns that it was fitted on, if it says."""
    names = getattr(getattr(model, "__self__", model), "feature_names_in_", None)
    return None if names is None else list(map(str, names))


class Predictor:
    """It predicts `frame` as it is made, which shows what kind of model it is and whether its labels are the data's."""

    def __init__(
        self,
        model: Any,
        frame: pd.DataFrame,
        target: pd.Series,
        task: Task | None,
        classes: Sequence[Any] | None,
        nested: Sequence[Any],
    ) -> None:
        """`nested` names the columns whose cells, such as lists, could be changed in place."""
        self._function = getattr(model, "predict", model)
        if not callable(self._function) or isinstance(model, type):
            found = "a class" if isinstance(model, type) else f"a {type(model).__name__}"
            raise AssayError(f"the model is {found}; give a fitted estimator, or a function that takes a DataFrame")
        owner = getattr(model, "__self__", model)
        self._takes_arrays = hasattr(owner, "n_features_in_") and features_of(model) is None and _is_sklearn(owner)
        self._takes_text = _takes_text(owner)
        if self._takes_text and frame.shape[1] > 1:
            raise AssayError("the model takes one column of text; name it with --features, or `features=` in Python")
        self._proba = getattr(model, "predict_proba", None) if self._function is not model else None
        self._nested = nested
        self._target = f"`{target.name}`"
        known = getattr(owner, "classes_", None) if classes is None else classes
        first = self._call(self._function, frame)
        self.is_classifier = (task or _task_of(target, first, known)) == "classification"
        self.classes: list[str] = []
        self._places: dict[Any, int] = {}
        self._key: Callable[[Any], Any] = _key
        self.truth = self._labels(target, first, known) if self.is_classifier else self._amounts(target)
        self._width = len(self.classes)
        self._gives_chance = self._width == 2 and _are_chances(first, self._places)
        self.baseline = self._completed(first, frame)
        if self.is_classifier:
            self._refuse_foreign_labels()

    def __call__(self, frame: pd.DataFrame, in_full: bool = False) -> Predictions:
        """Only `in_full` is an estimator asked for its probabilities too."""
        answer = self._call(self._function, frame)
        return self._completed(answer, frame) if in_full else self._read(answer)

    def text(self, value: Any) -> str:
        return self.classes[value] if self.is_classifier else f"{value:.6g}"

    def _call(self, function: Any, frame: pd.DataFrame) -> Any:
        rows = frame.copy(deep=True)
        for name in self._nested:
            rows[name] = rows[name].map(copy.deepcopy)
        try:
            given = rows.iloc[:, 0] if self._takes_text else rows.to_numpy(copy=True) if self._takes_arrays else rows
            answer = function(given)
            if isinstance(answer, pd.Series | pd.DataFrame) and _is_shuffled(answer.index, frame.index):
                answer = answer.reindex(frame.index)
            array = np.array(answer)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise ModelFault(described(error, "the model").partition("\nTraceback")[0]) from error
        if len(frame) == 1 and (array.ndim == 0 or (array.ndim == 1 and len(array) > 1)) and answer is not None:
            array = array[np.newaxis]  # it was squeezed
        if array.ndim not in (1, 2) or len(array) != len(frame) or not array.size:
            found = (
                f"the shape {array.shape}" if array.ndim else "None" if answer is None else f"a {type(answer).__name__}"
            )
            raise ModelFault(
                f"the model gave {found} for {counted(len(frame), 'row')}; it must give one prediction a row"
            )
        if array.dtype == object and not all(map(pd.api.types.is_scalar, array.flat)):
            raise ModelFault(f"the model gave {_first_row(array)} for a row; give a label, a number or probabilities")
        bad = ~np.isfinite(array) if array.dtype.kind == "f" else pd.isna(array)
        if (bad := bad.reshape(len(array), -1).any(axis=1)).any():
            where = f"{bad.sum():,} of {counted(len(frame), 'row')}, first at {frame.index.name or 'index'}"
            raise ModelFault(f"the model gave NaN, None or infinity for {where} {frame.index[bad][0]}")
        if array.ndim == 2 and array.shape[1] == 1:
            return array[:, 0]
        return pd.DataFrame(array, columns=answer.columns) if isinstance(answer, pd.DataFrame) else array

    def _completed(self, answer: Any, frame: pd.DataFrame) -> Predictions:
        found = self._read(answer)
        if self._proba and self.is_classifier and found.probabilities is None:
            return found._replace(probabilities=self._probabilities(self._call(self._proba, frame)))
        return found

    def _read(self, answer: Any) -> Predictions:
        if not self.is_classifier:
            if answer.ndim != 1 or (numbers := _floats(answer)) is None:
                raise ModelFault(f"a regressor gives one number a row, but the model gave {_first_row(answer)}")
            return Predictions(numbers)
        if answer.ndim == 2 or self._gives_chance:
            probabilities = self._probabilities(answer)
            return Predictions(probabilities.argmax(axis=1), probabilities)
        return Predictions(self._coded(answer))

    def _probabilities(self, answer: Any) -> Array:
        numbers = _floats(answer)
        if numbers is not None and numbers.ndim == 1:
            numbers = np.column_stack([1 - numbers, numbers])
        if numbers is None or numbers.min() < -1e-6 or not np.allclose(numbers.sum(axis=1), 1, atol=0.02):
            raise ModelFault(
                f"the model gave {_first_row(answer)} for a row; probabilities are from 0 to 1 and sum to 1"
            )
        if numbers.shape[1] != self._width:
            have = f"there are {self._width} classes ({_listed(self.classes)})"
            raise ModelFault(f"the model gave {numbers.shape[1]} probabilities a row, but {have}; name its `classes`")
        if isinstance(answer, pd.DataFrame) and set(map(self._key, answer.columns)) == set(self._places):
            return numbers[:, np.argsort(self._coded(answer.columns))]
        return numbers

    def _coded(self, values: Any) -> Array:
        """A label that has not been seen becomes a further class."""
        codes, distinct = pd.factorize(np.asarray(values))
        for value in distinct:
            if self._places.setdefault(self._key(value), len(self.classes)) == len(self.classes):
                self.classes.append(label(value))
        return np.asarray(np.array([self._places[self._key(value)] for value in distinct])[codes])

    def _labels(self, target: pd.Series, first: Any, known: Any) -> Array:
        present = target.drop_duplicates().tolist()
        if len(set(map(_key, present))) < len(present) and all(isinstance(value, str) for value in present):
            self._key = label  # codes such as 1.1 and 1.10 are different classes
        if known is None and isinstance(first, pd.DataFrame) and set(map(_key, present)) <= set(map(_key, first)):
            known = first.columns
        ordered = sorted(present, key=lambda value: (isinstance(_key(value), str), _key(value)))
        self._coded(np.array(list(ordered if known is None else known), object))
        if foreign := [label(value) for value in ordered if self._key(value) not in self._places]:
            message = f"{self._target} has labels that the model does not know ({_listed(foreign)})"
            raise AssayError(f"{message}; write them as its classes are written ({_listed(self.classes)})")
        return self._coded(target)

    def _amounts(self, target: pd.Series) -> Array:
        if (numbers := _floats(target)) is None or not np.isfinite(numbers).all():
            raise AssayError(
                f"a regressor's target is finite numbers, and {self._target} holds other values; mend those rows"
            )
        return numbers

    def _refuse_foreign_labels(self) -> None:
        """A class that this data happens to lack is fine, unless it seems to stand for one that is never predicted."""
        predicted = self.baseline.values
        foreign = predicted >= self._width
        if foreign.any() and (foreign.mean() > 0.5 or len(np.setdiff1d(self.truth, predicted))):
            ours, theirs = _listed(self.classes[: self._width]), _listed(self.classes[self._width :])
            remedy = (
                "make it return those labels, or their probabilities; "
                "if it is a regressor, give --task regression (in Python, `task=`)"
            )
            raise AssayError(f"the model predicts {theirs}, but the labels in {self._target} are {ours}; {remedy}")


def _task_of(target: pd.Series, first: Any, known: Any) -> Task:
    numbers, predicted = _floats(target), _floats(first)
    if known is not None or numbers is None or predicted is None or first.ndim == 2 or isinstance(first[0], str):
        return "classification"
    distinct = len(np.unique(numbers))
    are_labels = distinct <= _MOST_CLASSES and not (numbers % 1).any() and not (predicted % 1).any()
    return "classification" if are_labels or distinct == 2 else "regression"


def _are_chances(answer: Any, places: dict[Any, int]) -> bool:
    """Whether one number a row is the probability of the second class, and not a label."""
    if answer.ndim != 1 or answer.dtype.kind != "f" or all(value in places for value in np.unique(answer).tolist()):
        return False
    return bool(answer.min() >= 0 and answer.max() <= 1 and (answer % 1).any())


def _takes_text(model: Any) -> bool:
    """Whether it begins with a vectorizer, which would read a DataFrame's column names as its documents."""
    model = getattr(model, "best_estimator_", model)
    return (
        _takes_text(model.steps[0][1])
        if _is_sklearn(model) and hasattr(model, "steps")
        else hasattr(model, "build_analyzer")
    )


def _is_sklearn(model: Any) -> bool:
    return hasattr(model, "get_params")


def _is_shuffled(answered: pd.Index, asked: pd.Index) -> bool:
    """Whether an answer has the rows that were asked about in another order, and not merely numbered afresh."""
    if len(answered) != len(asked) or answered.equals(asked) or answered.equals(pd.RangeIndex(len(asked))):
        return False
    return bool(answered.is_unique and asked.is_unique and answered.isin(asked).all())


def _floats(values: Any) -> Array | None:
    try:
        return None if np.asarray(values).dtype.kind in "mM" else np.asarray(values, float)
    except (TypeError, ValueError):
        return None


def _key(value: Any) -> Any:
    """One label may be read as 1, 1.0, "1" or True, depending on the file that it came through."""
    text = label(value)
    try:
        return float({"true": "1", "false": "0", "nan": ""}.get(text.lower(), text))
    except ValueError:
        return text


def _first_row(answer: Any) -> str:
    return f"{np.asarray(answer)[:1].tolist()[0]!r:.80}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:_SHOWN]) + (" …" if names[_SHOWN:] else "")
