"""Runs the detectors, and writes what they measured as the cases of a run."""

import time
from typing import Any

import msgspec

from assaykit.core.generated import Generated
from assaykit.core.measurement import DETECTORS, MEASURED, Detector, Measurement, Test
from assaykit.core.text import did_you_mean
from assaykit.scan.tabular import overall, spurious
from assaykit.scan.tabular.brief import Brief
from assaykit.scan.tabular.inference import bar
from assaykit.scan.tabular.predicting import ModelFault
from assaykit.scan.tabular.probes import LEAST_CHANGED, Probes
from assaykit.scan.tabular.slices import SLICING, Slices
from assaykit.scan.tabular.subject import Subject
from assaykit.sdk.progress import Steps

_LEAST_TO_SLICE = 100
_QUESTIONS = {
    "performance": "Is the model worse on some slice of {}?",
    "performance-overall": "Is the model no better than guessing?",
    "performance-classes": "Does the model miss nearly every row of some class?",
    "overconfidence": "Is the model sure but wrong on some slice of {}?",
    "underconfidence": "Is the model undecided on some slice of {}?",
    "robustness": "Do predictions change with a small change to {}?",
    "ethical": "Do predictions change when words for groups of people are swapped in {}?",
    "spurious": "Does one slice of {} decide the prediction?",
    "leakage": "Does a row's prediction depend on the other rows in its batch?",
    "stochasticity": "Do the same rows get other predictions a second time?",
}


class Scan:
    """Whatever keeps the model from being tested at all raises `AssayError`; a later fault is one test's error."""

    def __init__(self, model: Any, data: Any, brief: Brief, steps: Steps) -> None:
        began = time.monotonic()
        brief.validate()
        slices = any(name in (*SLICING, "spurious") for name in brief.detectors)
        slices &= not brief.tests or any(test.slice for test in brief.tests)
        tell = steps.of("reading and predicting the data")
        tell(0, 1)
        try:
            self._subject = subject = Subject(model, data, brief, _LEAST_TO_SLICE if slices else LEAST_CHANGED)
        finally:
            tell(1, 1)
        self._slices, self._probes = Slices(subject), Probes(subject)
        planned: list[Test | Measurement] = []
        tell = steps.of("searching with detector")
        for done, detector in enumerate(brief.detectors):
            tell(done, len(brief.detectors))
            planned += self._tests(detector)
        together = [each for each in planned if isinstance(each, Test) and each.slice and each.detector in SLICING]
        confirmed = {each.test.id: each for each in self._slices.measure(together)}
        self.measurements: list[Measurement] = []
        tell = steps.of("testing")
        for each in planned:
            self.measurements.append(confirmed.get(each.id) or self._measured(each) if isinstance(each, Test) else each)
            tell(len(self.measurements), len(planned))
        self.measurements = spurious.with_echoes(subject, self.measurements)
        self._duration_s = time.monotonic() - began

    @property
    def findings(self) -> list[Test]:
        """As a saved suite holds them: with their echoes, in case one outlives the fault that it was put down to."""
        return [
            msgspec.structs.replace(each.test, limit=limit, found=each.test.found or float(f"{each.effect.size:.3g}"))
            for each in self.measurements
            if each.effect and each.exceeds(limit := self._subject.limit(each.test))
        ]

    def generated(self, model_name: str) -> Generated:
        subject, brief = self._subject, self._subject.brief
        document = {
            "name": brief.title,
            "description": f"The weak spots of a model that predicts {brief.target}.",
            "literal": True,
            "cases": list(map(self._case, self.measurements)),
        }
        notes = subject.notes + [
            f"`{name}` was not sliced by date: its day and month cannot be told apart; write dates as 2024-12-31"
            for name, column in subject.columns.items()
            if column.has_ambiguous_dates
        ]
        return Generated(
            "tabular",
            {"tabular.yaml": document},
            self._facts(),
            notes=tuple(notes),
            subject=model_name,
            duration_s=self._duration_s,
        )

    def _tests(self, detector: Detector) -> list[Test | Measurement]:
        if saved := self._subject.brief.tests:
            return [self._unsuited(test) or test for test in saved if test.detector == detector]
        if detector == "spurious":
            return list(spurious.tests(self._subject))
        own = (self._slices if detector in SLICING else self._probes).tests(detector)
        return [*overall.tests(self._subject), *own] if detector == "performance" else list(own)

    def _unsuited(self, test: Test) -> Measurement | None:
        columns = self._subject.columns
        for name in filter(None, [test.column, *(condition.column for condition in test.slice)]):
            if name not in columns:
                return Measurement(test, f"the data has no column `{name}`; {did_you_mean(name, columns)}", "error")
        return None

    def _measured(self, test: Test) -> Measurement:
        try:
            if test.detector == "performance":
                return overall.measure(self._subject, test)
            return spurious.measure(self._subject, test) if test.slice else self._probes.measure(test)
        except (ModelFault, ValueError) as fault:
            return Measurement(test, str(fault), "error")

    def _case(self, measured: Measurement) -> dict[str, Any]:
        test = measured.test
        about = test.column or ("two columns together" if test.form == "pairs" else "the data")
        question = (_QUESTIONS.get(test.id) or _QUESTIONS[test.detector]).format(about)
        return {
            "id": test.id,
            "prompt": question + (f" ({test.form})" if test.column and test.form else ""),
            "output": measured.outcome,
            "expected": {"type": "within_limit", "limit": self._subject.limit(test)},
            "tags": [f"detector:{test.detector}"],
            "metadata": {MEASURED: msgspec.to_builtins(measured)},
        }

    def _facts(self) -> dict[str, Any]:
        subject, brief = self._subject, self._subject.brief
        is_classifier = subject.predict.is_classifier
        score = bar("", ~subject.errors if is_classifier else subject.errors)
        return {
            "task": "classification" if is_classifier else "regression",
            "target": brief.target,
            "rows": subject.size,
            "columns": {name: column.kind for name, column in subject.columns.items()},
            "seed": brief.seed,
            "metric": "accuracy" if is_classifier else "mean absolute error",
            "value": score.value,
            "interval": list(score.interval),
            "is_rerun": bool(brief.tests),
            "left_out": [name for name in DETECTORS if name not in brief.detectors],
        }
