"""A load test: the load that it puts on its target, and what it measured."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from assaykit.core.conversation import Record
from assaykit.core.histogram import Histogram
from assaykit.core.objectives import Objective
from assaykit.core.results import Status
from assaykit.core.run import no_counts

TICK_S = 0.25
MOST_MOMENTS = 480
MOST_AT_ONCE = 10_000
_UNITS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600}
NOT_SENT = "not sent"  # the error of a request whose turn never came
OUT_OF_FILES = "out of open files"  # the generator's own fault
_HISTOGRAMS = ("latency", "ttft", "ttfa", "itl", "wait", "lag")
_SUMS = (
    "good",
    "unjudged",
    "good_if_right",
    "ungraded",
    "input_tokens",
    "output_tokens",
    "uncounted",
    "clients",
    "queued",
    "held",
    "cpu_s",
    "watched_s",
)
Role = Literal["measured", "warm-up", "probe", "proof"]


class Stage(Record, frozen=True, kw_only=True):
    """So many clients that each wait for their reply, or else a `rate` of arrivals that wait for nothing."""

    concurrency: int  # beside a rate, the most at once
    rate: float | None = None
    seconds: float | None = None
    requests: int | None = None
    ramp_s: float = 0.0
    ramp_requests: int | None = None  # so many also end the ramp
    ramp_steps: int | None = None
    role: Role = "measured"

    @property
    def level(self) -> str:
        return f"{self.concurrency:,} at once" if self.rate is None else f"{float(f'{self.rate:.4g}'):,.10g}/s"


def seconds_in(text: str) -> float:
    """30, 30s, 500ms, 5m or 1h. Raises ValueError."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) ?(ms|s|m|min|h|)", text.strip().lower(), re.ASCII)
    if not found or (seconds := float(found[1]) * _UNITS[found[2]]) > 604_800:
        raise ValueError(f"`{text}` is not a time such as 30s or 5m, of up to a week")
    return seconds


def stage_in(text: str) -> Stage:
    """`10:30s` is ten clients for half a minute, and `5/s:2m` is a rate. Raises ValueError."""
    found = re.fullmatch(r"(?:(\d{1,5})|(\d{1,6}(?:\.\d{1,3})?) ?(?:/s|rps)) ?:(.*)", text.strip().lower(), re.ASCII)
    if not (found and float(found[1] or found[2]) and (seconds := seconds_in(found[3]))):
        raise ValueError(f"`{text}` is not a stage such as 10:30s (ten at once) or 5/s:2m (five a second)")
    if int(found[1] or 0) > MOST_AT_ONCE:
        raise ValueError(f"`{text}` is over the limit of {MOST_AT_ONCE:,} at once; lower it")
    return Stage(concurrency=int(found[1] or MOST_AT_ONCE), rate=float(found[2]) if found[2] else None, seconds=seconds)


class Shape(Record, frozen=True, kw_only=True):
    stages: tuple[Stage, ...]  # when it `finds_capacity`, the last is the pattern of its probes
    objectives: tuple[Objective, ...]
    poisson: bool = False
    finds_capacity: bool = False
    sample: int = 100  # how many traces are drawn from each stage, to be judged and kept


class Measures(Struct, omit_defaults=True):
    """Of some requests. Times are milliseconds from each one's scheduled start."""

    counts: dict[Status, int] = field(default_factory=no_counts)  # `error` has the broken checks too
    errors: dict[str, int] = field(default_factory=dict)  # of the target, by kind
    good: int = 0  # right, and within the time limits
    unjudged: int = 0  # not wrong so far, but with judged checks; they count as skipped until `settle`
    good_if_right: int = 0  # those of them within the time limits
    judged: dict[Status, int] = field(default_factory=no_counts)  # of their sample
    ungraded: int = 0  # those that `settle` counted as errors, since the judge broke
    input_tokens: int = 0
    output_tokens: int = 0
    uncounted: int = 0  # replies with no token counts
    clients: int = 0  # that have started
    queued: int = 0  # arrivals that found no room among the requests in flight
    cpu_s: float = 0.0  # that the generators used in `watched_s`
    watched_s: float = 0.0
    held: int = 0  # requests that waited for users' checks to catch up
    began_s: float | None = None  # since the test did
    ended_s: float = 0.0
    latency: Histogram = field(default_factory=Histogram)
    ttft: Histogram = field(default_factory=Histogram)
    ttfa: Histogram = field(default_factory=Histogram)
    itl: Histogram = field(default_factory=Histogram)
    wait: Histogram = field(default_factory=Histogram)  # until an arrival was sent
    lag: Histogram = field(default_factory=Histogram)  # how late the generator's own timer rang
    # Sums for a line through each (start, latency), in seconds: of 1, x, y, x², xy and y².
    drift: tuple[float, ...] = (0.0,) * 6

    def add(self, other: "Measures") -> None:
        for status, count in other.counts.items():
            self.counts[status] += count
            self.judged[status] += other.judged[status]
        for kind, count in other.errors.items():
            self.errors[kind] = self.errors.get(kind, 0) + count
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in _HISTOGRAMS:
            getattr(self, name).add(getattr(other, name))
        self.began_s = min((at for at in (self.began_s, other.began_s) if at is not None), default=None)
        self.ended_s = max(self.ended_s, other.ended_s)
        self.drift = tuple(map(sum, zip(self.drift, other.drift, strict=True)))

    def settle(self) -> None:
        """Take the unjudged answers to be right, wrong and errors of the judge in the same shares as their sample."""
        if not (size := sum(self.judged.values())):
            return
        self.counts["skip"] -= self.unjudged
        seen = placed = 0
        for status, count in self.judged.items():
            seen += count
            share = round(self.unjudged * seen / size) - placed  # rounded as a running total, so that none is lost
            placed += share
            self.counts[status] += share
            self.ungraded += share if status == "error" else 0
        self.good += round(self.good_if_right * self.judged["pass"] / size)
        self.unjudged = self.good_if_right = 0

    @classmethod
    def of(cls, parts: Iterable["Measures"]) -> "Measures":
        whole = cls()
        for part in parts:
            whole.add(part)
        return whole

    @property
    def requests(self) -> int:
        return sum(self.counts.values())

    @property
    def failed(self) -> int:
        return sum(self.errors.values())

    @property
    def answered(self) -> int:
        return self.requests - self.failed

    @property
    def seconds(self) -> float:
        """From the first request's start to the last one's end."""
        return 0.0 if self.began_s is None else max(0.0, self.ended_s - self.began_s)


class Moment(Struct, omit_defaults=True):
    """The requests that ended in one stretch of the timeline."""

    answered: int = 0
    errors: int = 0
    wrong: int = 0
    in_flight: int = 0  # the most that was seen
    latency: Histogram = field(default_factory=lambda: Histogram(40))
    ttft: Histogram = field(default_factory=lambda: Histogram(40))

    def add(self, other: "Moment") -> None:
        self.answered += other.answered
        self.errors += other.errors
        self.wrong += other.wrong
        self.in_flight = max(self.in_flight, other.in_flight)
        self.latency.add(other.latency)
        self.ttft.add(other.ttft)


class Step(Struct):
    stage: Stage
    measures: Measures = field(default_factory=Measures)


class Load(Struct):
    """All that is stored of a load test, beside some of its trials."""

    shape: Shape
    steps: list[Step] = field(default_factory=list)
    timeline: list[Moment] = field(default_factory=list)
    moment_s: float = TICK_S
    workers: int = 1
    lost_workers: int = 0

    def note(self, at_s: float, moment: Moment) -> None:
        while at_s >= self.moment_s * MOST_MOMENTS:
            self.timeline, self.moment_s = coarsened(self.timeline, 2), self.moment_s * 2
        index = int(at_s / self.moment_s)
        self.timeline += [Moment() for _ in range(len(self.timeline), index + 1)]
        # Another thread draws the timeline, so a moment that is in it never changes.
        (self.timeline[index],) = coarsened([self.timeline[index], moment], 2)


def coarsened(timeline: list[Moment], factor: int) -> list[Moment]:
    wider = [Moment() for _ in range(0, len(timeline), factor)]
    for index, moment in enumerate(timeline):
        wider[index // factor].add(moment)
    return wider
