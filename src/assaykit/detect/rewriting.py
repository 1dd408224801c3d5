"""A text with stretches of it replaced, which can say where each part of it came from."""

import bisect
from collections.abc import Iterable

Edit = tuple[int, int, str]  # a span, and what stands for it


class Rewritten:
    __slots__ = ("_pieces", "text")

    def __init__(self, source: str, edits: Iterable[Edit]) -> None:
        """`edits` are in order. One that overlaps an earlier one is left out."""
        self._pieces: list[tuple[int, int, int, int]] = []  # each edit's span here, and its span in the source
        parts, done, length = [], 0, 0
        for start, end, new in edits:
            if start >= done:
                length += start - done
                self._pieces.append((length, length + len(new), start, end))
                parts += [source[done:start], new]
                done, length = end, length + len(new)
        self.text = "".join([*parts, source[done:]])

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` came from. It takes in the whole of any edit that it touches."""
        return self._before(start)[0], self._before(end - 1)[1]

    def _before(self, at: int) -> tuple[int, int]:
        if index := bisect.bisect_left(self._pieces, (at + 1,)):
            _, end, old_start, old_end = self._pieces[index - 1]
            if at < end:
                return old_start, old_end
            at += old_end - end
        return at, at + 1
