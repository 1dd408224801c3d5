"""How each case of one suite fared in one run: all that a comparison needs, from the store or from a file."""

from msgspec import Struct, field

from assaykit.core.comparison import Showing


class Standing(Struct, gc=False):
    """Of one case on one variant, over its repeats."""

    digest: str | None
    passed: int = 0
    failed: int = 0
    errors: int = 0
    score_sum: float = 0.0
    cost_usd: float | None = 0.0
    latency_ms: float | None = None  # of its first live reply
    # A trial to show for it: by its place in the run, or in a file, by its texts.
    passing: int | None = None
    failing: int | None = None
    erring: int | None = None
    output: str | None = None
    reason: str | None = None

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def tries(self) -> int:
        return self.passed + self.failed + self.errors

    @property
    def rate(self) -> float:
        return self.passed / (self.passed + self.failed)

    def showing(self) -> Showing:
        return Showing(self.passed, self.failed, self.errors, self.output, self.reason)


class Column(Struct):
    cases: dict[str, Standing] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)


class Gauge(Struct, omit_defaults=True):
    """One figure of a load test."""

    measure: str
    value: float | None
    interval: tuple[float, float] | None = None
    is_gated: bool = True


class LoadSheet(Struct):
    load: str  # only runs under the same load can be compared
    gauges: dict[str, Gauge]
    fault: str | None = None  # why its figures are not whole


class Sheet(Struct):
    run_id: str
    columns: dict[str, Column]  # by variant, or under "" alone if the suite ran on just one
    unfinished: int = 0
    skipped: int = 0
    tokens: int | None = None  # of its whole run
    load: LoadSheet | None = None  # of a load test, in place of cases


Sheets = dict[str, Sheet]  # by suite
