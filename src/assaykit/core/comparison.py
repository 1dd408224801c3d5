"""Two runs, or two variants of one, set against each other case by case."""

from typing import Literal

from msgspec import field

from assaykit.core.conversation import Record
from assaykit.core.results import Status

Evidence = Literal["worse", "better", "inconclusive"]
ChangeKind = Literal["worse", "better", "errored", "edited", "added", "removed"]
Confirmation = Literal["broken", "fixed", "flaky", "unknown"]
Interval = tuple[float, float]


class Baseline(Record, frozen=True):
    """The run that a suite's later runs are compared with."""

    project: str
    suite: str
    run_id: str
    set_at: float  # seconds since the epoch
    tag: str | None = None
    variant: str | None = None  # of a run with several; without one, each variant is compared with its namesake


class Effect(Record, frozen=True, omit_defaults=False):
    """How a figure from 0 to 1 changed, as B - A, over the cases that both sides graded. Each case counts once."""

    cases: int
    before: float
    after: float
    delta: float
    interval: Interval  # at 95%
    p_value: float  # two-sided
    evidence: Evidence
    can_be_significant: bool  # whether any outcome at all could be, with so many cases
    detectable: float | None  # the smallest true change that would be found four times in five; None if none would


class Side(Record, frozen=True, omit_defaults=False):
    label: str  # such as "run 1a2b3c", a variant's name or a baseline file's
    run_ids: tuple[str, ...]
    counts: dict[Status, int]
    unfinished: int
    cost_usd: float | None  # the mean for a trial, over the paired cases
    latency_ms: float | None  # the median, over the paired cases
    tokens: int | None  # of its whole runs


class Showing(Record, frozen=True, omit_defaults=False):
    """How one case fared on one side. `output` and `reason` are of a trial that bears out the change."""

    passed: int
    failed: int
    errors: int
    output: str | None = None
    reason: str | None = None


class Change(Record, frozen=True, omit_defaults=False):
    kind: ChangeKind
    suite: str
    case: str
    variant: str | None  # when both sides have several
    before: Showing | None
    after: Showing | None
    prompt: str | None = None
    confirmed: Confirmation | None = None  # by running it again


class SettingChange(Record, frozen=True, omit_defaults=False):
    name: str
    scope: str | None
    before: str | None
    after: str | None


class SuiteGate(Record, frozen=True, omit_defaults=False):
    """The regression rule, applied to one suite and variant."""

    suite: str
    variant: str | None
    before: float | None  # pass rates; None if no case can be compared
    after: float | None
    regression: bool
    reason: str

    @property
    def title(self) -> str:
        return f"{self.suite} [{self.variant}]" if self.variant else self.suite

    @property
    def objection(self) -> str | None:
        if self.before is None:
            return f"{self.title} was not compared: {self.reason}"
        return f"the pass rate of {self.title} {self.reason}" if self.regression else None


class MeasureChange(Record, frozen=True, omit_defaults=False):
    """Of one figure of two load tests."""

    name: str
    measure: str
    before: float | None
    after: float | None
    regression: bool
    reason: str


class Comparison(Record, frozen=True, omit_defaults=False, kw_only=True):
    a: Side
    b: Side
    pass_rate: Effect | None  # None if no unedited case was graded on both sides
    score: Effect | None
    changes: tuple[Change, ...]  # by kind, in the order of `ChangeKind`. Only the first of each kind hold texts
    totals: dict[ChangeKind, int] = field(default_factory=dict)
    settings: tuple[SettingChange, ...] = ()
    threshold: float
    significant: bool  # whether the gate demands evidence too
    gates: tuple[SuiteGate, ...]
    objections: tuple[str, ...]  # every reason why B does not pass against A
    notes: tuple[str, ...] = ()
    measures: tuple[MeasureChange, ...] | None = None  # of load tests, which have these in place of cases and gates

    @property
    def regression(self) -> bool:
        return any(each.regression for each in self.gates) or any(each.regression for each in self.measures or ())

    @property
    def regression_if_known(self) -> bool | None:
        """Unknown while a scenario could not be compared, as with a dead target."""
        is_whole = bool(self.measures or self.gates) and all(gate.before is not None for gate in self.gates)
        return self.regression or (False if is_whole else None)

    @property
    def passed(self) -> bool:
        return not self.objections


class Gate(Record, frozen=True):
    """What a run's baselines made of it."""

    objections: tuple[str, ...] = ()
    known_failures: int = 0  # trials of cases that failed in the baseline too
    notes: tuple[str, ...] = ()
