"""CSV that a spreadsheet opens as UTF-8, and whose cells it will not run."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

# OWASP's list for CSV injection. Importers may trim blanks first, and East Asian locales take the full-width signs.
_FORMULA = re.compile("[\t\r\n]|[\\s\x00-\x1f\u200b-\u200f\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20]")
# Where Excel expects semicolons it ignores our quotes, so a cell can start at any semicolon or line break. A sign there
# is usually a bullet or a number, and is left alone unless a function call or a DDE link follows.
_INNER_FORMULA = re.compile(
    r"""[;\r\n](?=(?:[^\S\r\n]|")*+(?:[=\uff1d]|[-+@\uff0d\uff0b\uff20][^;\r\n]*?(?:\w\(|\|[^;\r\n|]*!)))"""
)


def cell(text: str) -> str:
    """The text, with an apostrophe before whatever would be taken for a formula."""
    text = _INNER_FORMULA.sub(r"\g<0>'", text)
    return f"'{text}" if _FORMULA.match(text) else text


def write_csv(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The file, row by row; write it with no newline translation. Numbers stay numbers, and None is an empty cell."""
    yield "\ufeff"  # without the mark, Excel reads the local code page
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(value if value is None or isinstance(value, int | float) else cell(str(value)) for value in row)
        yield line.getvalue()
        line.seek(0)
        line.truncate()
