"""Labels by way of a spreadsheet: verdicts go out as CSV, and come back however they were saved."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from assaykit.core.errors import AssayError
from assaykit.files.scenario_format import DatasetBlock
from assaykit.files.tables import read_records
from assaykit.files.tables.records import BadData, Unreadable, column_key
from assaykit.reports.report import clipped
from assaykit.reports.spreadsheet import write_csv
from assaykit.sdk.exports import write_file
from assaykit.sdk.labels.labelling import Answer, Item, is_key

_COLUMNS = ("label", "note", "question", "criterion", "conversation", "case", "check", "key")
_LONGEST_CELL = 32_000  # Excel holds 32,767 characters
_MOST_FAULTS = 20
_WORDS = {
    **dict.fromkeys(("pass", "passed", "p", "yes", "y", "true", "1", "1.0", "1.00"), True),
    **dict.fromkeys(("fail", "failed", "f", "no", "n", "false", "0", "0.0", "0.00"), False),
    **dict.fromkeys(("", "skip", "s"), None),
}


def export_sheet(items: Iterable[Item], file: Path) -> None:
    if file.suffix.lower() != ".csv":
        raise AssayError(f"labels are exported as CSV, so name the file {file.stem}.csv")
    if file.exists():
        raise AssayError(f"{file} exists and may hold labels; import it and remove it, or choose another name")
    rows = (
        (
            None if item.label is None else "pass" if item.label else "fail",
            item.note,
            item.question,
            _sections(item.criterion),
            _sections(item.conversation),
            item.title,
            item.check,
            item.key,
        )
        for item in items
    )
    write_file(file, write_csv([_COLUMNS, *rows]))


def read_sheet(file: Path) -> tuple[list[Answer], int]:
    """Its labels, and how many rows have none. Raises `AssayError`, naming each bad cell, if there is one."""
    answers: dict[str, tuple[int, Answer]] = {}
    faults, blank = [], 0
    for row, cells in _rows(file):
        place = f"{file}, {'row' if file.suffix.lower().startswith('.xls') else 'line'} {abs(row)}"
        key, word, note = (cells.get(name, "") for name in ("key", "label", "note"))
        if unread := [(name, cell) for name, cell in cells.items() if isinstance(cell, Unreadable)]:
            faults += [f"{place}, column `{name}`: {cell.reason}" for name, cell in unread]
            continue
        key, word = _plain(key), _plain(word).removesuffix(".")
        if word not in _WORDS:
            faults.append(f"{place}, column `label`: `{clipped(word, 40)}` is neither pass nor fail; or leave it empty")
        elif (passed := _WORDS[word]) is None:
            blank += bool(key)
        elif not is_key(key):
            faults.append(f"{place}, column `key`: it is missing or was altered; put back what was exported")
        elif (first := answers.setdefault(key, (row, Answer(key, passed, str(note).strip()))))[1].passed != passed:
            faults.append(f"{place}, column `label`: the same key has the other label at {abs(first[0])}; keep one")
    if faults:
        more = [f"and {len(faults) - _MOST_FAULTS:,} more"] if faults[_MOST_FAULTS:] else []
        raise AssayError("\n".join([*faults[:_MOST_FAULTS], *more, "nothing was imported"]))
    if not answers:
        raise AssayError(f"{file} holds no label; put pass or fail in its `label` column, and save it")
    return [answer for _, answer in answers.values()], blank


def _rows(file: Path) -> list[tuple[int, dict[str, object]]]:
    if not file.is_file():
        raise AssayError(f"there is no file {file}; name the one that was exported and filled in")
    rows = []
    try:
        for row, columns, cells in read_records(file, DatasetBlock(file=file.name), ("key", "label")):
            names = list(map(column_key, columns))
            for name in ("key", "label"):
                if names.count(name) != 1:
                    raise AssayError(f"{file} must have one column named `{name}`, as it had when it was exported")
            pairs = zip(names, cells, strict=False)
            rows.append(
                (row, {name: cell for name, cell in pairs if name in ("key", "label", "note") and cell is not None})
            )
    except BadData as error:
        # The other remedies are settings of a dataset.
        message = re.sub(r", or (name its|set) `.*|; name one as `sheet`", "", str(error)).replace(
            "a dataset's", "a sheet's"
        )
        raise AssayError(f"{file}{f', line {abs(error.place)}' if error.place else ''}: {message}") from None
    return rows


def _plain(cell: object) -> str:
    return unicodedata.normalize("NFKC", str(cell)).strip().casefold()


def _sections(sections: Iterable[tuple[str, str]]) -> str:
    return clipped("\n\n".join(f"[{title}] {text}" for title, text in sections), _LONGEST_CELL)
