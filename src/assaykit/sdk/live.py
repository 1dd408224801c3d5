"""A run's progress on standard error: one line that redraws, or a plain line now and then when piped."""

import sys
import time

from assaykit.core.run import Run
from assaykit.engine.recorder import Update
from assaykit.reports.report import counts_of
from assaykit.reports.style import Style
from assaykit.reports.terminal import trial_line
from assaykit.reports.units import dollars, duration
from assaykit.sdk.progress import CLEAR, PLAIN_EVERY_S, show
from assaykit.stats.summary import Tally

_BAR_WIDTH = 20


class LiveProgress:
    def __init__(self, run: Run, verbose: bool) -> None:
        self._style = Style(sys.stderr)
        self._verbose = verbose
        self._planned = run.planned
        self._finished = 0  # since this command began
        self._began = self._last_plain = time.monotonic()
        self._told_of_wait = False

    def __call__(self, update: Update) -> None:
        style, now = self._style, time.monotonic()
        self._finished += len(update.trials)
        text = "".join(trial_line(trial, style) + "\n" for trial in update.trials) if self._verbose else ""
        running = update.progress.status == "running" or update.waits_for_store
        if style.watched:
            text = CLEAR + text + (self._with_bar(update) if running else "")
        elif running:
            first_wait = (update.rate_limit_wait_s >= 1 or update.waits_for_store) and not self._told_of_wait
            if first_wait or now - self._last_plain >= PLAIN_EVERY_S:
                self._last_plain, self._told_of_wait = now, self._told_of_wait or first_wait
                text += self._line(update) + "\n"
        show(text)

    def _with_bar(self, update: Update) -> str:
        line, width = self._line(update), (self._style.width or 80) - 1
        cells = min(_BAR_WIDTH, width - len(line) - 1)
        if cells < 5:
            return line[:width]
        filled = cells * sum(update.progress.counts.values()) // self._planned
        return f"{self._style('━' * filled, 'bold')}{self._style('─' * (cells - filled), 'dim')} {line}"

    def _line(self, update: Update) -> str:
        tally, cost = Tally(update.progress.counts), update.progress.spend.cost_usd
        parts = [
            f"{tally.total:,}/{self._planned:,}",
            counts_of(tally),
            "cost unknown" if cost is None else dollars(cost),
        ]
        if update.waits_for_store:
            parts.append("waiting for the store")
        elif update.rate_limit_wait_s >= 1:
            parts.append(f"rate-limited, waiting {update.rate_limit_wait_s:.0f} s")
        elif self._finished and tally.total < self._planned:
            left_s = (self._planned - tally.total) * (time.monotonic() - self._began) / self._finished
            parts.append(f"{duration(max(1, left_s))} left")
        return " · ".join(parts)
