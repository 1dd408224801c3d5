"""A load test's progress on standard error: a few lines that redraw, or a plain line now and then when piped."""

import sys
import time

from assaykit.core.load import Load, Step, coarsened
from assaykit.engine.recorder import Update
from assaykit.reports.style import Style
from assaykit.reports.units import dollars, duration
from assaykit.sdk.progress import PLAIN_EVERY_S, show
from assaykit.stats.load import shown

_RECENT_S = 2
_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 40


class LiveLoad:
    def __init__(self, load: Load) -> None:
        self._load = load
        self._style = Style(sys.stderr)
        self._last_plain = time.monotonic()
        self._drawn = 0

    def __call__(self, update: Update) -> None:
        running = update.progress.status == "running"
        if self._style.watched:
            lines = [line[: (self._style.width or 80) - 1] for line in self._lines(update)] if running else []
            show(f"\x1b[{self._drawn}F\x1b[J" * bool(self._drawn) + "".join(line + "\n" for line in lines))
            self._drawn = len(lines)
        elif running and time.monotonic() - self._last_plain >= PLAIN_EVERY_S:
            self._last_plain = time.monotonic()
            show(" · ".join(" ".join(line.split()) for line in self._lines(update, with_bars=False)) + "\n")

    def _lines(self, update: Update, with_bars: bool = True) -> list[str]:
        load, cost = self._load, update.progress.spend.cost_usd
        begun = [step for step in load.steps if step.measures.began_s is not None]
        if not (begun and (recent := load.timeline[-max(1, int(_RECENT_S / load.moment_s)) :])):
            return []
        (now,) = coarsened(recent, len(recent))
        measures, last = begun[-1].measures, load.timeline[-_MOST_BARS:] if with_bars else []
        totals = f"{measures.requests:,} requests, {measures.failed:,} errors, {measures.counts['fail']:,} wrong"
        rate = shown("rps", now.answered / (len(recent) * load.moment_s))
        lines = [
            f"{duration(update.progress.duration_s)} · {_title(begun[-1])} · {totals}"
            + ("" if cost is None else f" · {dollars(cost)}"),
            f"{'answers':<12}{f'{rate}, {recent[-1].in_flight:,} in flight':<32}{_bars([m.answered for m in last])}",
        ]
        for title, name in (("latency", "latency"), ("first token", "ttft")):
            if (timings := getattr(now, name)).count or getattr(measures, name).count:
                figures = ", ".join(f"p{p} {shown(name, timings.percentile(p))}" for p in (50, 95))
                lines.append(f"{title:<12}{figures:<32}{_bars([getattr(m, name).mean or 0 for m in last])}")
        return lines


def _title(step: Step) -> str:
    stage = step.stage
    return stage.level if stage.role == "measured" else f"{stage.role} at {stage.level}"


def _bars(values: list[float]) -> str:
    top = max(values, default=0) or 1
    return "".join(_BARS[round(value / top * 7)] if value else " " for value in values)
