"""The figures behind a load test's charts. `templates/stress/plots.html` draws them."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from assaykit.core.histogram import Histogram
from assaykit.core.load import coarsened
from assaykit.reports.html import charts
from assaykit.reports.kinds.stress_wording import TITLES
from assaykit.stats.load import Reading

_MOST_POINTS = 120
_REQUESTS_TO_A_POINT = 8
Label = Callable[[float], str]
Points = Sequence[tuple[float, float | None]]


class Line(NamedTuple):
    name: str
    look: str
    path: str  # in a square of 100, from its top left
    dots: list[tuple[float, float, str]]  # how far across and down, from 0 to 1, and what each says


class Plot(NamedTuple):
    title: str
    note: str
    lines: Sequence[Line] = ()
    across: Sequence[tuple[float, str]] = ()
    down: Sequence[tuple[float, str]] = ()
    bars: charts.Histogram | None = None  # in place of lines


def timeline(reading: Reading) -> Iterator[Plot]:
    load = reading.load
    if not (ended := sum(moment.answered + moment.errors for moment in load.timeline)):
        return
    points = min(_MOST_POINTS, max(10, ended // _REQUESTS_TO_A_POINT))
    factor = math.ceil(len(load.timeline) / points)
    moments, width_s = coarsened(load.timeline, factor), load.moment_s * factor
    times = [(index + 0.5) * width_s for index in range(len(moments))]

    def over_time(title: str, note: str, label: Label, lines: Mapping[str, Sequence[float | None]]) -> Plot:
        known = {name: list(zip(times, values, strict=False)) for name, values in lines.items() if any(values)}
        return _plot(title, note, known, "{:g} s".format, label)

    whole = moments[:-1] or moments  # the last was cut short
    rates = {"answers": [m.answered / width_s for m in whole], "errors": [m.errors / width_s for m in whole]}
    yield over_time(
        "Requests a second", "As they ended", "{:,g}".format, rates | {"wrong": [m.wrong / width_s for m in whole]}
    )
    for name in ("latency", "ttft"):
        lines = {f"p{p}": [getattr(moment, name).percentile(p) for moment in moments] for p in (50, 95)}
        if any(lines["p50"]):
            yield over_time(TITLES[name], f"Of the requests that ended in each {width_s:g} s", charts.time_label, lines)
    if any(in_flight := [moment.in_flight for moment in moments]):
        yield over_time("In flight", "Requests that await their reply", "{:,g}".format, {"requests": in_flight})


def against_load(reading: Reading) -> Iterator[Plot]:
    for is_rate in (False, True):
        levels = {
            step.stage.rate or step.stage.concurrency: step.measures
            for step in reading.load.steps
            if step.stage.role != "warm-up" and bool(step.stage.rate) is is_rate and step.measures.requests
        }
        if len(levels) < 2:
            continue
        levels = dict(sorted(levels.items()))
        note, label = ("By requests a second", "{:,.4g}/s") if is_rate else ("By requests at once", "{:,g}")
        groups: dict[str, tuple[Label, dict[str, tuple[str, float | None]]]] = {
            TITLES["latency"]: (charts.time_label, {"p50": ("latency", 50), "p95": ("latency", 95)}),
            TITLES["ttft"]: (charts.time_label, {"p50": ("ttft", 50), "p95": ("ttft", 95)}),
            "Requests a second": ("{:,g}".format, {"answers": ("rps", None), "goodput": ("goodput", None)}),
        }
        for title, (y_label, wanted) in groups.items():
            lines = {
                name: [(level, reading.value(*what, measures)) for level, measures in levels.items()]
                for name, what in wanted.items()
            }
            if known := {name: points for name, points in lines.items() if any(y for _, y in points)}:
                yield _plot(title, note, known, label.format, y_label, with_dots=True)


def distributions(reading: Reading) -> Iterator[Plot]:
    for name in ("latency", "ttft", "itl"):
        timings: Histogram = getattr(reading.whole, name)
        if timings.count:
            values, weights = zip(*timings.weighted(), strict=True)
            yield Plot(TITLES[name], "", bars=charts.histogram(values, charts.time_label, weights))


def _plot(
    title: str, note: str, lines: Mapping[str, Points], x_label: Label, y_label: Label, with_dots: bool = False
) -> Plot:
    every = [(x, y) for points in lines.values() for x, y in points if y is not None]
    widest, tallest = (max(values, default=0) or 1 for values in ([x for x, _ in every], [y for _, y in every]))
    x_step, y_step = charts.round_step(widest / 5), charts.round_step(tallest / 4)
    levels = math.ceil(tallest / y_step)

    def line(index: int, name: str, points: Points) -> Line:
        known = [(x / widest, 1 - y / y_step / levels, x, y) for x, y in points if y is not None]
        path = " ".join(f"{'L' if at else 'M'}{x * 100:.2f} {y * 100:.2f}" for at, (x, y, _, _) in enumerate(known))
        dots = [(*at, f"{x_label(x)}: {name} {y_label(float(f'{y:.3g}'))}") for *at, x, y in known]
        look = {"errors": "error", "wrong": "fail", "goodput": "pass"}.get(name, "second" if index else "first")
        return Line(name, look, path, dots if with_dots or len(known) == 1 else [])  # type: ignore[arg-type]

    xs = itertools.takewhile(lambda x: x <= widest, (index * x_step for index in itertools.count()))
    return Plot(
        title,
        note,
        [line(index, *pair) for index, pair in enumerate(lines.items())],
        [(x / widest, x_label(x)) for x in xs],
        [(1 - level / levels, y_label(level * y_step)) for level in range(levels + 1)],
    )
