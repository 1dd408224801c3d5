"""Reads a data file into the frame that a model expects: typed as `pandas.read_csv` would type a clean file."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from assaykit.core.errors import AssayError
from assaykit.files.scenario_format import DatasetBlock
from assaykit.files.tables import read_records
from assaykit.files.tables.records import BadData, Unreadable, column_key

_MISSING = frozenset(["", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "NaN", "nan", "-nan", "None"])
_TRUTHS = {"true": True, "false": False}
_SPACES = " \xa0\u202f'’"
# Each way to write numbers, with how to make it plain.
_NOTATIONS = (
    (
        re.compile(rf"[-+−]?(\d+|[1-9]\d{{0,2}}([,{_SPACES}]\d{{3}})+)(\.\d+)?([eE][-+]?\d+)?"),
        str.maketrans("−", "-", "," + _SPACES),
    ),
    (
        re.compile(rf"[-+−]?(\d+|[1-9]\d{{0,2}}([.{_SPACES}]\d{{3}})+)(,\d+)?([eE][-+]?\d+)?"),
        str.maketrans("−,", "-.", "." + _SPACES),
    ),
)
_OWED = re.compile(r"\((.+)\)|(.+)-")
_MOSTLY = 0.95  # of a column's cells are numbers, so the rest are slips
_GLANCE = 200


def read_frame(path: Path, wanted: Sequence[str], encoding: str | None, sheet: str | None) -> pd.DataFrame:
    """Columns named like those `wanted` get that very spelling. A row's index is its line in the file."""
    if not path.is_file():
        raise AssayError(f"there is no data file {path}; name a CSV, xlsx, JSON Lines or Parquet file")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _parquet(path)
    spellings = {column_key(name): name for name in wanted}
    block = DatasetBlock(file=str(path), encoding=encoding, sheet=sheet)
    try:
        if not (records := list(read_records(path, block, spellings, exact=True))):
            raise BadData("it has no rows")
        lines = [abs(line) for line, _, _ in records]
        if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
            frame = pd.DataFrame([dict(zip(names, map(_plain, cells), strict=True)) for _, names, cells in records])
        else:
            columns = list(zip(records[0][1], zip(*(cells for _, _, cells in records), strict=False), strict=False))
            # A column with no name is the index that pandas writes, or follows a delimiter that ends each line.
            typed = [_typed(name, cells, lines).rename(name) for name, cells in columns if name]
            frame = pd.concat(typed, axis=1) if typed else pd.DataFrame(index=lines)
    except BadData as bad:
        message = re.sub(r"`(encoding|sheet)`", r"--\1", str(bad)).replace(".json or", ".json, .parquet or")
        raise AssayError(f"{path}{f':{abs(bad.place)}' if bad.place else ''}: {message}") from None
    frame.index = pd.Index(lines, name="line")
    absent = {key: name for key, name in spellings.items() if name not in frame}
    return frame.rename(columns=lambda name: name if name in wanted else absent.get(column_key(name), name))


def _parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except ImportError:
        raise AssayError(f"{path}: to read Parquet, run pip install pyarrow") from None
    except (ValueError, OSError) as error:
        raise AssayError(f"{path}: this is no readable Parquet file: {error}; export it again") from None


def _plain(value: Any, null: Any = np.nan) -> Any:
    """Only a whole cell that is null is a missing value."""
    if isinstance(value, list):
        return [_plain(item, None) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item, None) for key, item in value.items()}
    return float(bytes(value)) if isinstance(value, msgspec.Raw) else null if value is None else value


def _typed(name: str, cells: Sequence[Any], lines: list[int]) -> pd.Series:
    if (numbers := _numbers(cells)) is not None:
        return pd.Series(numbers)
    distinct = dict.fromkeys(cells)
    if broken := next((cell for cell in distinct if isinstance(cell, Unreadable)), None):
        raise BadData(f"in `{name}`, {broken.reason}", lines[cells.index(broken)])
    values = [cell for cell in distinct if cell not in _MISSING]
    meanings: dict[str, Any]
    if (numbers := _numbers(values)) is not None or (numbers := _regional(name, values, cells, lines)) is not None:
        meanings = dict(zip(values, numbers.tolist(), strict=True))
    elif all(value.lower() in _TRUTHS for value in values):
        meanings = {value: _TRUTHS[value.lower()] for value in values}
    else:
        _refuse_slips(name, cells, lines)
        meanings = dict(zip(values, values, strict=True))
    return pd.Series([meanings.get(cell, np.nan) for cell in cells])


def _numbers(cells: Sequence[Any]) -> Any:
    """None unless every cell is a plain number. Python reads 1_2 as 12, but in a table that is a code."""
    for kind in (int, float):
        try:
            numbers = np.fromiter(map(kind, cells), kind, len(cells))
        except (ValueError, TypeError, OverflowError):
            continue
        return None if "_" in "".join(cells) else numbers
    return None


def _regional(name: str, values: list[str], cells: Sequence[str], lines: list[int]) -> Any:
    """Numbers with a decimal comma, with their thousands set apart, or negative as in a ledger."""
    fitting = [plain for form, plain in _NOTATIONS if all(form.fullmatch(_signed(value)) for value in values)]
    readings = [[_signed(value).translate(plain) for value in values] for plain in fitting]
    for value, one, other in zip(values, *readings, strict=True) if readings[1:] else ():
        if one != other:
            message = f"`{value}` in `{name}` could be {one} or {other}; save the file without thousands separators"
            raise BadData(message, lines[cells.index(value)])
    return _numbers(readings[0]) if readings else None


def _signed(value: str) -> str:
    return f"-{found[1] or found[2]}" if (found := _OWED.fullmatch(value)) else value


def _refuse_slips(name: str, cells: Sequence[str], lines: list[int]) -> None:
    """One such cell would turn a whole column into text, which a model may take without complaint."""
    filled = ((line, cell) for line, cell in zip(lines, cells, strict=True) if cell not in _MISSING)
    words = ((line, cell) for line, cell in filled if not any(form.fullmatch(cell) for form, _ in _NOTATIONS))
    most = int((1 - _MOSTLY) * (len(cells) - sum(map(_MISSING.__contains__, cells))))
    if 0 < len(slips := list(itertools.islice(words, most + 1))) <= most:
        line, cell = slips[0]
        remedy = "mend or empty that cell; if the column is text, save the data as Parquet or JSON Lines"
        raise BadData(f"`{name}` holds numbers, but `{cell[:_GLANCE]}` is not one; {remedy}", line)
