"""Sets two load tests against each other, figure by figure."""

from collections.abc import Iterator

from assaykit.core.comparison import Comparison, MeasureChange, SettingChange
from assaykit.core.errors import AssayError
from assaykit.core.load import Load
from assaykit.core.objectives import SHARES, TIMINGS
from assaykit.core.run import Run
from assaykit.core.sheet import Column, Gauge, LoadSheet, Sheet, Sheets
from assaykit.stats.compare import Named, Rule, side_of
from assaykit.stats.load import Reading
from assaykit.stats.sheets import settings_of

_PERCENTILES = {"latency": (50, 95, 99), "ttft": (50, 95), "itl": (50,)}
_MOST_BY_CHANCE = 0.5  # one outlier can make a small sample's interval wide enough to excuse anything
_LEAST_CHANGE_MS = {"latency": 1.0, "ttft": 1.0, "itl": 0.1}


def load_sheets(run: Run, load: Load | None) -> Sheets:
    (name,) = run.setup.planned
    if load is None:
        sheet = LoadSheet("", {}, "it ended before it measured anything")
    else:
        reading = Reading(load)
        sheet = LoadSheet(_load_of(run, load), dict(_gauges(reading)), next(_faults(run, reading), None))
    return {name: Sheet(run.id, {"": Column({}, settings_of(run, name, ""))}, 0, 0, run.progress.spend.tokens, sheet)}


def compare_loads(a: Named, b: Named, rule: Rule) -> Comparison:
    (old, before), (new, after) = _only(a, b), _only(b, a)
    objections = [
        f"{side.label} cannot be compared: {own.fault}" for side, own in ((a, before), (b, after)) if own.fault
    ]
    if not objections and before.load != after.load:
        objections.append(f"the loads differ, so nothing was compared: it was {before.load}, and is {after.load}")
    measures = [
        _change(name, gauge, after.gauges.get(name) or Gauge(gauge.measure, None), rule.threshold)
        for name, gauge in (() if objections else before.gauges.items())
    ]
    was, now = (sheet.columns.get("", Column()).settings for sheet in (old, new))
    return Comparison(
        a=side_of(a, []),
        b=side_of(b, []),
        pass_rate=None,
        score=None,
        changes=(),
        totals=dict.fromkeys(("worse", "better"), 0),
        settings=tuple(
            SettingChange(name, None, was.get(name), now.get(name))
            for name in was | now
            if was.get(name) != now.get(name)
        ),
        threshold=rule.threshold,
        significant=False,
        gates=(),
        objections=(*objections, *(f"{each.name} {each.reason}" for each in measures if each.regression)),
        measures=tuple(measures),
    )


def _only(side: Named, other: Named) -> tuple[Sheet, LoadSheet]:
    """A baseline file may hold many."""
    loads = {name: (sheet, sheet.load) for name, sheet in side.sheets.items() if sheet.load}
    if found := [each for name, each in loads.items() if name in other.sheets or len(loads) == 1]:
        return found[0]
    raise AssayError(f"{side.label} holds no load test to set against {other.label}; compare two load tests")


def _load_of(run: Run, load: Load) -> str:
    shape = load.shape
    if shape.finds_capacity:
        parts = ["a search for " + " ".join(sorted(map(str, shape.objectives)))]
    else:
        parts = [stage.level for stage in shape.stages if stage.role == "measured"]
    options = run.setup.options
    parts += [f"cases tagged {' '.join(sorted(options.tags))}"] if options.tags else []
    return ", ".join(parts + ["Poisson"] * shape.poisson + ["streamed"] * options.stream)


def _faults(run: Run, reading: Reading) -> Iterator[str]:
    if run.progress.status != "complete":
        yield "it did not finish"
    yield from reading.doubts()
    yield from reading.unreached()


def _gauges(reading: Reading) -> Iterator[tuple[str, Gauge]]:
    # The timings at two capacities are of two loads.
    is_search = reading.load.shape.finds_capacity
    if reading.proof:
        yield "capacity", Gauge("capacity", reading.proof.stage.rate)
    for number, step in enumerate(reading.steps, 1):
        where = f" in stage {number} ({step.stage.level})" if reading.steps[1:] else ""
        for measure, percents in _PERCENTILES.items():
            timings = getattr(step.measures, measure)
            for percent in percents if timings.count else ():
                interval = timings.interval(percent)
                is_gated = not is_search and (percent == 50 or interval is not None)
                value = reading.value(measure, percent, step.measures)
                yield f"{measure} p{percent}{where}", Gauge(measure, value, interval, is_gated)
        # Throughput follows from the rate or else from the latency, and from how long the ramp was.
        for measure in (*SHARES, "rps", "goodput"):
            if (value := reading.value(measure, None, step.measures)) is not None:
                yield measure + where, Gauge(measure, value, None, measure in SHARES)


def _change(name: str, before: Gauge, after: Gauge, threshold: float) -> MeasureChange:
    measure, old, new = before.measure, before.value, after.value
    if old is None or new is None:
        return MeasureChange(name, measure, old, new, before.is_gated and old is not None, "is no longer measured")
    if measure in SHARES:
        loss, reason = new - old, f"{(new - old) * 100:+.3g} points" if new != old else "none"
    else:
        change = new / old - 1 if old else float(new > 0)
        loss, reason = (
            change if measure in TIMINGS else -change,
            f"{change:+.1%}" if change < 1 else f"{change + 1:,.1f}×",
        )
    regression = round(loss, 12) > threshold and before.is_gated
    if regression and measure in TIMINGS:
        overlaps = before.interval and after.interval and after.interval[0] <= before.interval[1]
        if (overlaps and loss < _MOST_BY_CHANCE) or new - old < _LEAST_CHANGE_MS[measure]:
            regression, reason = False, f"{reason}, which could be chance"
    reason = f"got worse: {reason}" if regression else reason if before.is_gated else f"{reason} (not in the gate)"
    return MeasureChange(name, measure, old, new, regression, reason)
