"""What every format is read into, and how a table's header is found."""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

HEADER_WITHIN = 50  # rows from the top
MAX_LINE = 64 * 2**20  # characters

# Its line or row (or, negated, its place in a JSON list), its columns, and a cell for each.
Record = tuple[int, tuple[str, ...], Sequence[Any]]


class BadData(Exception):
    """The rest of the file cannot be read."""

    def __init__(self, message: str, place: int = 0) -> None:
        super().__init__(message)
        self.place = place


class Unreadable(NamedTuple):
    """A cell that matters only if it is used."""

    reason: str


class Header(NamedTuple):
    found: int  # how many of the wanted columns it has
    width: int
    position: int  # among the rows
    columns: tuple[str, ...]


def lines_of(stream: TextIO) -> Iterator[str]:
    number = 0
    while line := stream.readline(MAX_LINE + 1):
        number += 1
        if len(line) > MAX_LINE:
            raise BadData(f"the line is over the limit of {MAX_LINE >> 20} MiB; give each record its own", number)
        yield line


@functools.lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The same for `Expected Answer`, `expected_answer` and `expectedAnswer`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_header(rows: Sequence[Sequence[Any]], wanted: Collection[str]) -> Header:
    """The first row that names the most wanted columns, which passes over titles. Failing that, the first widest."""
    best, widest = Header(0, 0, 0, ()), 0
    for position, row in enumerate(rows):
        columns = tuple([cell.strip() if isinstance(cell, str) else "" for cell in row])
        width = sum(map(bool, columns))
        found = len({column_key(name) for name in columns if len(name) < 200}.intersection(wanted))
        if found == 1 < width <= widest:  # a row of data, in which one cell happens to read like a column's name
            found = 0
        if found > best.found or (not best.found and width > best.width):
            best = Header(found, width, position, columns)
        widest = width and max(widest, width)
    return best


def trimmed(cell: str) -> str:
    """Nobody sees the blanks around one line in a table, but a check would. In longer text they may be indentation."""
    return cell if "\n" in cell else cell.strip()
