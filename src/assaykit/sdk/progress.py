"""Progress on standard error: one line that redraws, or a plain line now and then when piped. Quick work shows none."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from assaykit.reports.style import Style, one_line

T = TypeVar("T")
PLAIN_EVERY_S = 10
CLEAR = "\r\x1b[K"
_PLAIN_AFTER_S = 2
_WATCHED_AFTER_S = 0.5
_REDRAW_S = 0.1


def show(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not stop results from being saved
        sys.stderr.write(text)
        sys.stderr.flush()


class Steps:
    """For all work but a run's trials, which `live` shows."""

    def __init__(self, shown: bool = True, whole: str = "") -> None:
        """`whole` is what to show between the steps that are counted."""
        self._shown = shown
        self._whole = self._line = whole
        self._style = Style(sys.stderr)
        self._began = time.monotonic()
        self._due = self._began + (_WATCHED_AFTER_S if self._style.watched else _PLAIN_AFTER_S)
        self._is_drawn = False
        self._lock = threading.Lock()

    def of(self, step: str) -> Callable[[int, int | None], None]:
        """What to call with how many are done, and of how many if that is known."""

        def tell(done: int, total: int | None) -> None:
            if total is None or done < total:
                self._line = f"{step} {done:,}" + ("" if total is None else f"/{total:,}")
                self.draw()
            else:
                self._line = self._whole
                self.erase()

        return tell

    def each(self, step: str, items: Sequence[T]) -> Iterator[T]:
        tell = self.of(step)
        for done, item in enumerate(items):
            tell(done, len(items))
            yield item
        tell(len(items), len(items))

    def draw(self) -> None:
        with self._lock:
            if (now := time.monotonic()) < self._due or not (self._shown and self._line):
                return
            line = f"{one_line(self._line)} · {now - self._began:.0f} s"
            self._is_drawn = self._style.watched
            self._due = now + (_REDRAW_S if self._is_drawn else PLAIN_EVERY_S)
            show(CLEAR + line[: (self._style.width or 80) - 1] if self._is_drawn else line + "\n")

    def erase(self) -> None:
        with self._lock:
            if self._is_drawn:
                self._is_drawn = False
                show(CLEAR)


@contextlib.contextmanager
def working(step: str) -> Iterator[Steps]:
    """Shows `step` and its time, if the block takes long. The block must print nothing itself."""
    steps, is_over = Steps(whole=step), threading.Event()

    def keep_drawing() -> None:
        while not is_over.wait(_REDRAW_S):
            steps.draw()

    thread = threading.Thread(target=keep_drawing, daemon=True)
    thread.start()
    try:
        yield steps
    finally:
        is_over.set()
        thread.join()
        steps.erase()


def loading_models(models: Iterable[str], otherwise: str = "connecting") -> contextlib.AbstractContextManager[object]:
    """A local model gets a line that stays, and gets it at once: the hub draws its own bars for a download."""
    if not (local := [name for name in dict.fromkeys(models) if name.startswith(("local:", "local/"))]):
        return working(otherwise)
    show(one_line(f"loading {', '.join(local)}; a model from the hub is downloaded on its first use") + "\n")
    return contextlib.nullcontext()
