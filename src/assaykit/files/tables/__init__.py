"""Reads the records of a data file, one at a time."""

import contextlib
import itertools
from collections.abc import Collection, Generator
from pathlib import Path

from assaykit.files.scenario_format import DatasetBlock
from assaykit.files.tables.records import BadData, Record

_PIECE = 2**20
_SETTINGS = {
    (".csv", ".tsv", ".tab", ".txt"): ("delimiter", "quotes", "encoding"),
    (".jsonl", ".ndjson"): ("encoding",),
    (".json",): ("key", "encoding"),
    (".xlsx", ".xlsm"): ("sheet",),
}


def read_records(
    path: Path, block: DatasetBlock, wanted: Collection[str], exact: bool = False
) -> Generator[Record, None, None]:
    """`wanted` holds the `column_key` of each column that is looked for, by which a table's header is known.

    With `exact`, a workbook's numbers and dates are as it stores them, not as it shows them.
    """
    suffix = path.suffix.lower()
    settings = next((names for suffixes, names in _SETTINGS.items() if suffix in suffixes), None)
    if settings is None:
        raise BadData("a dataset's name ends in .csv, .tsv, .jsonl, .json or .xlsx; save it as one of those")
    for name in ("delimiter", "quotes", "encoding", "key", "sheet"):
        if name not in settings and getattr(block, name) is not None:
            raise BadData(f"`{name}` does not apply to a {suffix} file; remove it")
    try:
        if "sheet" in settings:
            from assaykit.files.tables.workbook import sheet_records

            yield from sheet_records(path, block.sheet, wanted, exact)
        else:
            yield from _text_records(path, block, wanted)
    except OSError as error:
        raise BadData(f"cannot read the file ({error.strerror}); its path is relative to the scenario file") from None


def has_more_records(most: int, path: Path, block: DatasetBlock, wanted: Collection[str]) -> bool:
    """Keeps nothing, and parses only a file that has so many lines. A cell may take several."""
    with contextlib.suppress(OSError), path.open("rb") as stream:  # reading its records will say what is wrong
        pieces = (stream.read(_PIECE) for _ in range(0, path.stat().st_size, _PIECE))
        counts = itertools.takewhile(bool, (piece.count(b"\n") for piece in pieces))  # a long line has its own limit
        if any(lines > most for lines in itertools.accumulate(counts)):
            with contextlib.closing(read_records(path, block, wanted)) as records:
                return any(itertools.islice(records, most, None))
    return False


def _text_records(path: Path, block: DatasetBlock, wanted: Collection[str]) -> Generator[Record, None, None]:
    from assaykit.files.tables import delimited, objects

    encoding = "utf-8-sig" if (block.encoding or "utf8").lower().replace("-", "") == "utf8" else block.encoding
    try:
        stream = path.open(encoding=encoding)
    except LookupError:
        raise BadData(f"there is no encoding `{encoding}`; try utf-8, utf-16 or cp1252") from None
    with stream:
        try:
            if stream.read(3) == "```":
                raise BadData("remove the Markdown fence lines", 1)
            stream.seek(0)
            match path.suffix.lower():
                case ".json":
                    yield from objects.document_records(stream, block.key)
                case ".jsonl" | ".ndjson":
                    yield from objects.line_records(stream)
                case _:
                    yield from delimited.records(stream, block.delimiter, block.quotes is not False, wanted)
        except UnicodeError:
            remedy = "save it as UTF-8, or name its `encoding`, such as cp1252 or utf-16"
            raise BadData(f"the file is not {block.encoding or 'UTF-8'}; {remedy}") from None
