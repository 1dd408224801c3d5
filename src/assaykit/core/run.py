"""The stored record of a run."""

from typing import Any, Literal

from msgspec import Struct, field

from assaykit.core.comparison import Gate
from assaykit.core.conversation import Record, Reply
from assaykit.core.model import Price
from assaykit.core.results import Status
from assaykit.core.settings import Options

RunStatus = Literal["running", "complete", "interrupted", "stopped"]
REPLIES = "replies"  # the setting of a rescored run that names the run in which its target answered
STRESS = "stress"  # the kind of a load test, whose `counts` are of all its requests though it stores few of them
CONFIRM = "confirm"  # the kind of a run that only repeats some cases of its parent, and is listed nowhere


class Setting(Record, frozen=True):
    """A resolved value and where it came from."""

    name: str
    value: str | float | None
    source: str
    scope: str | None = None  # the suite or provider that it holds for


class ModelInfo(Record, frozen=True):
    model: str
    role: Literal["target", "judge", "simulator", "embedder"]
    endpoint: str
    price: Price | None
    judges_itself: bool = False
    is_app: bool = False


class Git(Record, frozen=True):
    commit: str | None
    branch: str | None
    dirty: bool
    remote: str | None


class Setup(Record, frozen=True):
    """What a run was set to do. It holds no credential."""

    options: Options
    planned: dict[str, int]  # trials in each suite
    fingerprints: dict[str, str]  # of each suite's resolved cases
    evaluators: dict[str, set[str]]  # digests of the source files of each suite's custom checks
    models: tuple[ModelInfo, ...]
    settings: tuple[Setting, ...]
    git: Git | None
    environment: dict[str, str]
    apps: dict[str, str] = field(default_factory=dict)  # a digest of the settings and code of each user's own target
    variants: tuple[str, ...] = ()  # when the run sets several side by side
    # For each suite: its variants, or "" if it has just one, and what `Options.only` calls each.
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # of a generated run
    controls: tuple[str, ...] = ()  # variants that are only there to be compared with, so their failures fail nothing
    is_gated: bool = False  # by a baseline
    parent: str | None = None  # the run that it rescores, or whose changes it confirms

    def sets_aside(self, variant: str, status: Status) -> bool:
        """Whether such a trial is left out of the run's totals. A control's error is not, since it fails the run."""
        return variant in self.controls and status != "error"


class Spend(Struct):
    """All that a run has paid for, including judges, unfinished trials and trials done again."""

    calls: int = 0
    cache_hits: int = 0
    unpriced_calls: int = 0
    uncounted_calls: int = 0  # whose reply gave no token counts
    unanswered_calls: int = 0  # timed out, broken off or unreadable; in none of the other figures
    input_tokens: int = 0
    output_tokens: int = 0
    known_usd: float = 0.0

    def add(self, reply: Reply) -> None:
        self.calls += 1
        if reply.usage:
            self.input_tokens += reply.usage.input
            self.output_tokens += reply.usage.output
        elif reply.stop != "filtered":
            self.uncounted_calls += 1
        if reply.cost_usd is None:
            self.unpriced_calls += 1
        else:
            self.known_usd += reply.cost_usd

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_calls or (self.unanswered_calls and not self.calls) else round(self.known_usd, 12)

    @property
    def tokens(self) -> int | None:
        return None if self.uncounted_calls else self.input_tokens + self.output_tokens


def no_counts() -> dict[Status, int]:
    return {"pass": 0, "fail": 0, "error": 0, "skip": 0}


class Progress(Record, frozen=True):
    """The part of a run's record that changes as it goes."""

    status: RunStatus
    counts: dict[Status, int] = field(default_factory=no_counts)
    spend: Spend = field(default_factory=Spend)
    duration_s: float = 0.0
    stop_reason: str | None = None
    notes: tuple[str, ...] = ()
    gate: Gate | None = None  # once it has been compared with its baselines
    aside: dict[str, dict[Status, int]] = field(default_factory=dict)  # of `counts`, in each suite; see `sets_aside`

    @property
    def counted(self) -> dict[Status, int]:
        """Those that are in the run's totals."""
        return {status: n - sum(each[status] for each in self.aside.values()) for status, n in self.counts.items()}


class Run(Record, frozen=True):
    id: str
    project: str
    name: str
    kind: str
    started_at: float  # seconds since the epoch
    setup: Setup
    progress: Progress

    @property
    def planned(self) -> int:
        """A load test goes on for as long as it is told to."""
        return sum(self.progress.counts.values() if self.kind == STRESS else self.setup.planned.values())

    def models(self, role: str) -> list[str]:
        return list(dict.fromkeys(info.model for info in self.setup.models if info.role == role))


class RunEntry(Record, frozen=True, omit_defaults=False):
    """A run, or one suite's share of it, as a line in a list."""

    id: str
    project: str
    name: str
    kind: str
    started_at: float
    status: RunStatus
    counts: dict[Status, int]
    cost_usd: float | None
    duration_s: float
    gate: Gate | None

    @property
    def pass_rate(self) -> float | None:
        graded = self.counts["pass"] + self.counts["fail"]
        return self.counts["pass"] / graded if graded else None
