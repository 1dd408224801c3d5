"""Excel workbooks."""

import contextlib
import itertools
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import coordinate_to_tuple, rows_from_range
from openpyxl.utils.escape import unescape

from assaykit.core.text import did_you_mean, well_formed
from assaykit.files.tables.cell_formats import shown
from assaykit.files.tables.records import HEADER_WITHIN, BadData, Header, Record, Unreadable, find_header, trimmed

Position = tuple[int, int]  # row and column, from 1
_MAX_MERGED = 1_000_000
_MAX_ROWS = 2**20  # as in Excel
_MAX_PACKING = 200  # real sheets shrink to a tenth or so
_SMALL_BYTES = 64 * 2**20
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_NO_VALUE = Unreadable("its formula was never calculated; open the workbook in a spreadsheet program and save it")


def sheet_records(path: Path, name: str | None, wanted: Collection[str], exact: bool) -> Iterator[Record]:
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # of features that openpyxl drops
        try:
            unpacked = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
            if unpacked > max(_SMALL_BYTES, _MAX_PACKING * path.stat().st_size):
                raise BadData(f"the workbook unpacks to over {_MAX_PACKING} times its size; save the sheet as CSV")
            with contextlib.closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
                sheet, header = _chosen(book.worksheets, name, wanted)
                yield from _records(sheet, header, exact)
        except BadData:
            raise
        except Exception:  # a damaged workbook fails in many ways
            raise BadData("this is no readable workbook; save it again as .xlsx, with no password") from None


def _chosen(sheets: list[Any], name: str | None, wanted: Collection[str]) -> tuple[Any, Header]:
    """The named sheet, else the one that has the wanted columns."""
    if name:
        candidates = [sheet for sheet in sheets if sheet.title.strip().casefold() == name.strip().casefold()]
        if not candidates:
            raise BadData(f"there is no sheet `{name}`; {did_you_mean(name, [sheet.title for sheet in sheets])}")
    else:
        candidates = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    headers = {}
    for sheet in candidates:
        sheet.reset_dimensions()  # some programs record them wrongly, which would drop rows
        rows = [list(map(_text, row)) for row in itertools.islice(sheet.iter_rows(), HEADER_WITHIN)]
        headers[sheet] = find_header(rows, wanted)
    best = max(headers, key=lambda sheet: headers[sheet][:2])
    alike = [sheet.title for sheet in headers if headers[sheet].found == headers[best].found > 0]
    if len(alike) > 1:
        raise BadData(f"several sheets have these columns ({', '.join(alike)}); name one as `sheet`")
    return best, headers[best]


def _records(sheet: Any, header: Header, exact: bool) -> Iterator[Record]:
    merged, uncalculated = _special_cells(sheet)
    sources: dict[Position, Any] = dict.fromkeys(merged.values(), "")
    for number, row in enumerate(sheet.iter_rows(max_col=len(header.columns) or 1), 1):
        if number > _MAX_ROWS:
            raise BadData(f"the sheet has over {_MAX_ROWS:,} rows; save it as CSV")
        if number <= header.position + 1:
            continue
        cells = [_text(cell, exact) for cell in row]
        if not any(cells) and not any((number, at) in uncalculated for at in range(1, len(cells) + 1)):
            continue
        for at in range(len(cells)) if merged or uncalculated else ():
            position = number, at + 1
            if position in uncalculated:
                cells[at] = _NO_VALUE
            if source := merged.get(position):
                cells[at] = sources[source] = cells[at] if source == position else sources[source]
        yield number, header.columns, cells


def _special_cells(sheet: Any) -> tuple[dict[Position, Position], set[Position]]:
    """Where each merged cell has its value, and the formulas that have none. A streamed sheet gives both as empty."""
    merged: dict[Position, Position] = {}
    uncalculated: set[Position] = set()
    with sheet._get_source() as xml:
        text, areas, count = b"", set[bytes](), 0
        while chunk := xml.read(2**22):
            text = text[-(2**14) :] + chunk
            uncalculated.update(coordinate_to_tuple(name.decode()) for name in _UNCALCULATED.findall(text))
            for area in set(_MERGED.findall(text)) - areas:
                areas.add(area)
                names = itertools.chain.from_iterable(rows_from_range(area.decode()))
                positions = list(map(coordinate_to_tuple, itertools.islice(names, _MAX_MERGED + 1)))
                merged |= dict.fromkeys(positions, positions[0])
                if (count := count + len(positions)) > _MAX_MERGED:
                    raise BadData(f"the sheet has over {_MAX_MERGED:,} merged cells; unmerge them")
    return merged, uncalculated


def _text(cell: Any, exact: bool = False) -> str | Unreadable:
    if (value := cell.value) is None:
        return ""
    if cell.data_type == "e":
        return Unreadable(f"it holds the error {value}; mend its formula")
    if isinstance(value, str):
        return trimmed(well_formed(unescape(value)).replace("\r\n", "\n"))
    return str(value).removesuffix(" 00:00:00") if exact else shown(value, cell.number_format)
