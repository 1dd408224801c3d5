"""Live progress on standard error: one line that redraws, or a plain line now and then when piped."""

import contextlib
import sys
import time
from collections.abc import Callable

from assaykit.core.run import Run
from assaykit.engine.recorder import Update
from assaykit.reports.report import counts_of, dollars, duration
from assaykit.reports.style import Style
from assaykit.reports.terminal import trial_line
from assaykit.stats.summary import Tally

PLAIN_EVERY_S = 10
_BAR_WIDTH = 20
_CLEAR = "\r\x1b[K"


def show(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not stop results from being saved
        sys.stderr.write(text)
        sys.stderr.flush()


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
            text = _CLEAR + text + (self._with_bar(update) if running else "")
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


class Steps:
    """The same, for the work that comes before a run."""

    def __init__(self, shown: bool = True) -> None:
        self._shown = shown
        self._style = Style(sys.stderr)
        self._last_plain = time.monotonic()

    def of(self, step: str) -> Callable[[int, int], None]:
        """What to call with how many are done, and of how many."""

        def tell(done: int, total: int) -> None:
            line, now = f"{step} {done:,}/{total:,}", time.monotonic()
            if self._style.watched:
                self._write(_CLEAR + (line if done < total else ""))
            elif now - self._last_plain >= PLAIN_EVERY_S:
                self._last_plain = now
                self._write(line + "\n")

        return tell

    def _write(self, text: str) -> None:
        if self._shown:
            show(text)
