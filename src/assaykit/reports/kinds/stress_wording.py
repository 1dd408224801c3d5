"""A load test as tables and as data, for every rendering to share."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from assaykit.core.histogram import Histogram
from assaykit.core.load import Measures, Step
from assaykit.core.objectives import TIMINGS
from assaykit.stats.load import Reading, is_lagging, shown

PERCENTS = (50, 90, 95, 99)
TITLES = {
    "latency": "Latency",
    "ttft": "First token",
    "ttfa": "First answer token",
    "itl": "Between tokens",
    "wait": "Wait to start",
}
ROUGH = "~ marks a percentile that so few requests cannot support"
Percentiles = dict[str, Any]


class Table(NamedTuple):
    rows: list[tuple[str, ...]]  # with the header first
    left: int = 1  # how many columns hold words


def tables(reading: Reading) -> Iterator[Table]:
    for table in (_stages(reading), _timings(reading), _errors(reading.whole), _objectives(reading)):
        if table.rows[1:]:
            yield table


def document(reading: Reading) -> dict[str, Any]:
    load = reading.load
    return {
        **_figures(reading, reading.whole),
        "capacity_per_second": reading.proof and reading.proof.stage.rate,
        "objectives": [
            {"objective": str(each.objective), "value": each.value, "met": each.met, "supported": not each.is_rough}
            for each in reading.outcomes
        ],
        "generator_limited": any(map(is_lagging, reading.steps)),
        "judged_sample": reading.whole.judged,
        "workers": load.workers,
        "lost_workers": load.lost_workers,
        "stages": [msgspec.structs.asdict(step.stage) | _figures(reading, step.measures) for step in load.steps],
        "timeline": [
            {
                "at_s": index * load.moment_s,
                "answered": moment.answered,
                "errors": moment.errors,
                "wrong": moment.wrong,
                "in_flight": moment.in_flight,
                "latency_p50_ms": _rounded(moment.latency.percentile(50)),
                "latency_p95_ms": _rounded(moment.latency.percentile(95)),
            }
            for index, moment in enumerate(load.timeline)
        ],
    }


def marked(timings: Histogram, percent: float) -> str:
    return "~" * (timings.count > 0 and not timings.supports(percent)) + shown("latency", timings.percentile(percent))


def _figures(reading: Reading, measures: Measures) -> dict[str, Any]:
    def value(measure: str) -> float | None:
        return reading.value(measure, None, measures)

    return {
        "requests": measures.requests,
        "errors": measures.failed,
        "errors_by_kind": measures.errors,
        "error_rate": value("errors"),
        "wrong_rate": value("wrong"),
        "measured_s": round(measures.seconds, 6),
        "requests_per_second": value("rps"),
        "goodput_per_second": value("goodput"),
        "tokens_per_second": value("tps"),
        **{f"{name}_ms": _percentiles(measures, name) for name in (*TIMINGS, "wait", "lag")},
    }


def _percentiles(measures: Measures, name: str) -> Percentiles | None:
    timings: Histogram = getattr(measures, name)
    if not (timings.count and measures.answered):
        return None
    figures = {f"p{percent}": timings.percentile(percent) for percent in PERCENTS}
    figures |= {"mean": timings.mean, "min": timings.least, "max": timings.most}
    unsupported = [f"p{percent}" for percent in PERCENTS if not timings.supports(percent)]
    return {key: _rounded(figure) for key, figure in figures.items()} | {"unsupported": unsupported}


def _rounded(milliseconds: float | None) -> float | None:
    return milliseconds and round(milliseconds, 3)


def _timings(reading: Reading) -> Table:
    rows = [("Timing", *(f"p{percent}" for percent in PERCENTS), "Max")]
    for name, title in TITLES.items():
        timings: Histogram = getattr(reading.whole, name)
        is_repeat = name == "ttfa" and math.isclose(timings.total, reading.whole.ttft.total, rel_tol=0.002)
        if timings.count and not is_repeat:
            rows.append((title, *(marked(timings, percent) for percent in PERCENTS), shown(name, timings.most)))
    return Table(rows)


def _stages(reading: Reading) -> Table:
    steps = [step for step in reading.load.steps if step.stage.role != "warm-up" and step.measures.requests]
    streams, searches = any(step.measures.ttft.count for step in steps), reading.load.shape.finds_capacity
    header = ("Load", *["Result"] * searches, "Requests", "Answers", "p50", "p95", *["First token p95"] * streams)

    def row(step: Step) -> tuple[str, ...]:
        found = step.measures
        return (
            step.stage.level,
            *[_result_of(reading, step)] * searches,
            f"{found.requests:,}",
            shown("rps", reading.value("rps", None, found)),
            marked(found.latency, 50),
            marked(found.latency, 95),
            *[marked(found.ttft, 95)] * streams,
            *(shown(share, reading.value(share, None, found)) for share in ("errors", "wrong")),
        )

    return Table([(*header, "Errors", "Wrong"), *map(row, steps if steps[1:] or searches else ())], 1 + searches)


def _result_of(reading: Reading, probe: Step) -> str:
    if reading.was_cut_short and probe is reading.load.steps[-1]:
        return "cut short"
    proof = f" for {probe.stage.seconds:g} s" * (probe.stage.role == "proof")
    return ", ".join(reading.faults_of(probe)) or f"held{proof}"


def _errors(whole: Measures) -> Table:
    kinds = sorted(whole.errors.items(), key=lambda pair: -pair[1])
    rows = [(kind, f"{count:,}", shown("errors", count / whole.requests)) for kind, count in kinds]
    return Table([("Error", "Requests", "Share"), *rows])


def _objectives(reading: Reading) -> Table:
    rows = [
        (
            str(each.objective) + " (default)" * each.objective.is_default,
            "met" if each.met else "MISSED",
            each.shown + f" at {each.step.stage.level}" * bool(reading.steps[1:]),
        )
        for each in reading.outcomes
    ]
    return Table([("Objective", "Result", "Measured"), *rows], 2)
