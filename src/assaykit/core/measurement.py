"""What a scan of a tabular model tests, and what it measured. It is stored with each case, for checks and reports."""

from typing import Annotated, Literal, get_args

from msgspec import Meta

from assaykit.core.conversation import Record
from assaykit.core.settings import Section

Detector = Literal[
    "performance", "overconfidence", "underconfidence", "robustness", "ethical", "spurious", "leakage", "stochasticity"
]
DETECTORS: tuple[Detector, ...] = get_args(Detector)
MEASURED = "measured"  # the key of a case's metadata that holds its `Measurement`
ALPHA = 0.05
_GROWN = 1.25
Aspect = Literal["value", "length", "weekday", "month", "hour"]


class Condition(Section, frozen=True, kw_only=True):
    """Picks rows by one column. A bound is a number, or a date in ISO 8601."""

    column: str
    of: Aspect = "value"
    at_least: int | float | str | None = None
    below: int | float | str | None = None
    among: tuple[str, ...] = ()
    contains: str | None = None
    missing: bool = False

    def __str__(self) -> str:
        name = _visible(self.column) if self.of == "value" else f"{self.of} of {_visible(self.column)}"
        if self.missing:
            return f"{name} is missing"
        if self.contains is not None:
            return f'{name} contains "{self.contains}"'
        if self.among:
            return f"{name} = " + " or ".join(map(_visible, self.among))
        if self.below is None:
            return f"{name} ≥ {self.at_least}"
        return f"{name} < {self.below}" if self.at_least is None else f"{self.at_least} ≤ {name} < {self.below}"


def amount(value: float) -> str:
    """To four digits, written out."""
    return f"{float(f'{value:.4g}'):,.12g}"


def _visible(text: str) -> str:
    return text if text and text == text.strip() else f'"{text}"'


class Test(Section, frozen=True, kw_only=True):
    """One detector's question. Its id does not depend on the answer, so two models' scans can be compared."""

    detector: Detector
    column: str | None = None
    form: str | None = None  # which of its detector's tests: a change such as `typos`, `pairs` or `overall`
    slice: tuple[Condition, ...] = ()
    metric: str | None = None  # of a slice, where its detector has several
    limit: Annotated[float, Meta(ge=0)] | None = None
    found: float | None = None  # in a saved suite, the effect that made it a finding

    @property
    def id(self) -> str:
        if self.column is None:
            return "-".join(filter(None, [self.detector, self.form]))
        return "/".join(filter(None, [self.detector, self.column, self.form]))


class Bar(Record, frozen=True):
    label: str
    rows: int
    value: float
    interval: tuple[float, float]
    marked: bool = False


class Effect(Record, frozen=True):
    size: float
    interval: tuple[float, float]
    p_value: float  # twice the one-sided value, so that it agrees with the interval
    unit: Literal["points", "share", "relative", "number"]

    def text(self, value: float) -> str:
        forms = {"points": f"{value * 100:+.1f}", "share": f"{value:.1%}", "relative": f"{value:+.0%}"}
        return forms.get(self.unit, f"{value:.2f}")

    def __str__(self) -> str:
        low, high = map(self.text, self.interval)
        return f"{self.text(self.size)}{' points' * (self.unit == 'points')} (95% interval {low} to {high})"


class Measurement(Record, frozen=True):
    test: Test
    outcome: str  # in a sentence; without an effect, why there is none
    state: Literal["measured", "not run", "error"] = "measured"
    subject: str = ""  # the slice or the change, in words
    rows: int = 0  # in the slice, or that were changed
    share: float = 1.0  # of all rows, that the effect holds for
    effect: Effect | None = None
    chart: str = ""  # its title
    bars: tuple[Bar, ...] = ()
    are_rates: bool = True
    examples: tuple[dict[str, str], ...] = ()
    echo_of: str | None = None  # the test that shows the same fault best

    def score(self, effect: float) -> float:
        """Of a finding with that effect: under a half, and lower the more harm it does."""
        return 0.5 / (1 + effect * self.share)

    def has_grown(self, earlier_score: float) -> bool:
        """Beyond doubt: even the low end of its interval is well over the harm that it did then."""
        return self.effect is not None and self.score(max(0.0, self.effect.interval[0]) / _GROWN) < earlier_score

    def exceeds(self, limit: float) -> bool:
        """A saved finding stands until its interval rules out the effect first found, or too few rows would pass it."""
        if not self.effect or self.effect.size <= limit:
            return False
        found = self.test.found
        return self.effect.p_value <= ALPHA or (found is not None and self.effect.interval[1] >= found)
