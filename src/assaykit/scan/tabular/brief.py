"""What was asked of a tabular scan."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from assaykit.core.errors import AssayError
from assaykit.core.measurement import DETECTORS, Detector, Test
from assaykit.core.text import did_you_mean

# The largest effect that passes.
LIMITS: dict[Detector, float] = {
    "performance": 0.05,
    "overconfidence": 0.05,
    "underconfidence": 0.1,
    "robustness": 0.05,
    "ethical": 0.05,
    "spurious": 0.5,
    "leakage": 0.0,
    "stochasticity": 0.0,
}
_OF_A_REGRESSOR = 0.1  # `performance`, as a share of the mean absolute error
OVERALL = Test(detector="performance", form="overall")
CLASSES = Test(detector="performance", form="classes")
_USELESS = 0.95  # for those two: the share of the error of guessing, and of a class's rows that are missed


class Brief(NamedTuple):
    target: str
    name: str | None = None
    features: Sequence[str] | None = None
    text: Sequence[str] | None = None
    task: Literal["classification", "regression"] | None = None
    classes: Sequence[Any] | None = None
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    limits: Mapping[str, float] | None = None
    seed: int = 0
    encoding: str | None = None
    sheet: str | None = None
    is_private: bool = False  # what is stored will be redacted
    tests: Sequence[Test] = ()  # those of a saved suite, in place of a search

    @property
    def title(self) -> str:
        """Nothing of the model is in it, so that a baseline holds for the next version."""
        return self.name or f"tabular-{self.target}"

    @property
    def detectors(self) -> list[Detector]:
        saved = {test.detector for test in self.tests} or DETECTORS
        return [name for name in DETECTORS if name in saved and name in (self.only or saved) and name not in self.skip]

    def limit(self, test: Test, is_classifier: bool) -> float:
        if test.id in (OVERALL.id, CLASSES.id):  # their effects are on another scale than a slice's
            return _USELESS if test.limit is None else test.limit
        usual = LIMITS[test.detector] if is_classifier or test.detector != "performance" else _OF_A_REGRESSOR
        return float((self.limits or {}).get(test.detector, usual if test.limit is None else test.limit))

    def validate(self) -> None:
        for name in (*self.only, *self.skip, *(self.limits or ())):
            if name not in DETECTORS:
                raise AssayError(f"there is no detector `{name}`; {did_you_mean(name, DETECTORS)}")
        for name, limit in (self.limits or {}).items():
            if not isinstance(limit, int | float) or not 0 <= limit < 1:
                raise AssayError(f"the limit of `{name}` must be at least 0 and under 1, as in 0.05")
        if self.task not in (None, "classification", "regression"):
            raise AssayError("`task` is classification or regression")
        if not isinstance(self.seed, int) or self.seed < 0:
            raise AssayError("`seed` is a whole number of 0 or more")
        if not self.detectors:
            raise AssayError("that leaves no detector to run; skip fewer")
