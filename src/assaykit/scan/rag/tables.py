"""Makes a document of each row of a table."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from assaykit.core.errors import AssayError
from assaykit.core.text import did_you_mean
from assaykit.files.tables.records import Record, Unreadable, column_key
from assaykit.scan.rag.knowledge import Document

_LABELS = {"source": "source", "url": "source", "topic": "topic", "category": "topic"}
_NOT_TEXT = {"", "id", "embedding", "embeddings", "vector", *_LABELS}
USUAL_COLUMNS = {"text", "content", "pagecontent", "body", "document", "title", "question", "answer", *_NOT_TEXT} - {""}


def documents_of(records: Iterable[Record], columns: Sequence[str], source: str) -> Iterator[Document]:
    """Of the `columns` that are named, or else of all that are not labels."""
    wanted = {column_key(name): name for name in ([columns] if isinstance(columns, str) else columns)}
    seen: dict[str, str] = {}

    @functools.cache
    def layout(names: tuple[str, ...]) -> tuple[list[int], dict[str, int]]:
        keys = list(map(column_key, names))
        seen.update(zip(keys, names, strict=True))
        texts = [at for at, key in enumerate(keys) if (key in wanted if wanted else key not in _NOT_TEXT)]
        return texts, {_LABELS[key]: at for at, key in enumerate(keys) if key in _LABELS}

    for place, names, cells in records:
        (texts, labels), row = layout(names), f"{source}, row {abs(place)}"
        found = [(names[at], text) for at in texts if (text := _text(cells[at], names[at], row))]
        content = "\n".join(text if len(texts) == 1 else f"{name}: {text}" for name, text in found)
        named = {label: text for label, at in labels.items() if (text := _text(cells[at], names[at], row))}
        if content:
            yield Document(content, {"source": row} | named)
    if seen and (missing := [name for key, name in wanted.items() if key not in seen]):
        raise AssayError(f"{source} has no column `{missing[0]}`; {did_you_mean(missing[0], seen.values())}")


def _text(cell: Any, column: str, row: str) -> str:
    if isinstance(cell, Unreadable):
        raise AssayError(f"{row}, column `{column}`: {cell.reason}")
    if isinstance(cell, msgspec.Raw | list | dict):  # a number as it was typed, or JSON that may hold one
        return msgspec.json.encode(cell, enc_hook=str).decode()
    return "" if cell is None else str(cell).strip()
