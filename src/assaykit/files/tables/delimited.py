"""CSV and TSV."""

import contextlib
import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TextIO

from assaykit.files.tables.records import HEADER_WITHIN, BadData, Header, Record, find_header, lines_of, trimmed

MAX_CELL = 64 * 2**20
_DELIMITERS = ",\t;|"
_NONE = "\x1f"  # for a file of one column, whose commas are text


def records(stream: TextIO, delimiter: str | None, quotes: bool, wanted: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    delimiter, header = _dialect(stream, "\t" if delimiter in ("tab", r"\t") else delimiter, quotes, wanted)
    typed: list[str] = []

    def lines() -> Iterator[str]:
        for line in lines_of(stream):
            typed.append(line)
            yield line

    reader = _reader(lines(), delimiter, quotes)
    columns, count = header.columns, len(header.columns)
    first = usual = 0  # the first row's line and width
    try:
        for _ in itertools.islice(reader, header.position + 1):
            typed.clear()
        for row in reader:
            line = reader.line_num - len(typed) + 1
            cells = list(map(str.strip, row))
            if cells != row:  # blanks inside quotes are meant
                text = "".join(typed) if quotes else ""
                cells = [cell if _is_quoted(cell, text) else trimmed(cell) for cell in row]
            typed.clear()
            if not any(cells) or tuple(cells) == columns:  # files that were joined repeat their header
                continue
            if delimiter == "|" and all(re.fullmatch(r"(:?-{3,}:?)?", cell) for cell in cells):  # Markdown's rule
                continue
            first, usual = (first, usual) if usual else (line, max(count, len(cells)))
            if len(cells) > count and (len(cells) > usual or any(cells[count:])):
                raise _too_many(len(cells), count, delimiter, line)
            if len(cells) == count < usual:  # so the first row's spare cell was no habit of ending in a delimiter
                raise _too_many(usual, count, delimiter, first)
            yield line, columns, cells if len(cells) >= count else cells + [""] * (count - len(cells))
    except csv.Error as error:
        cause = "a cell starts with a double quote but does not end with one"
        remedy = 'quote the whole cell and double each quote in it (""), or set `quotes: false` if no cell is quoted'
        message = f"a cell is over {MAX_CELL >> 20} MiB" if "limit" in str(error) else f"{cause}; {remedy}"
        raise BadData(message, reader.line_num - len(typed) + 1) from None


def _too_many(cells: int, columns: int, delimiter: str, line: int) -> BadData:
    remedy = f"put double quotes around a cell that holds {delimiter!r}"
    return BadData(f"the row has {cells} cells and the header {columns}; {remedy}", line)


def _dialect(stream: TextIO, given: str | None, quotes: bool, wanted: Collection[str]) -> tuple[str, Header]:
    """The delimiter is the one that splits the header into the wanted columns."""
    if given and (len(given) > 1 or given in '"\r\n '):
        raise BadData('`delimiter` must be one character, such as ";", or `tab`')
    hint = re.fullmatch(r'"?sep=([^"\s]|\t)"?\s*', next(lines_of(stream), ""))  # as Excel reads it
    headers = {}
    for delimiter in given or (hint[1] if hint else _DELIMITERS):
        stream.seek(0)
        rows: list[list[str]] = []
        with contextlib.suppress(csv.Error):
            rows += itertools.islice(_reader(lines_of(stream), delimiter, quotes, strict=False), HEADER_WITHIN)
        headers[delimiter] = find_header([[], *rows[1:]] if hint else rows, wanted)
    stream.seek(0)
    delimiter = max(headers, key=lambda each: (headers[each].found, -headers[each].position, headers[each].width))
    return _NONE if len(headers[delimiter].columns) == 1 else delimiter, headers[delimiter]


def _reader(lines: Iterable[str], delimiter: str, quotes: bool, strict: bool = True) -> Any:
    quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)  # type: ignore[arg-type]


def _is_quoted(cell: str, text: str) -> bool:
    return bool(cell.strip()) and '"' + cell.replace('"', '""') + '"' in text
