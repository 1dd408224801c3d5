"""JSON and JSON Lines. A number with a point is kept as it was typed, as a `msgspec.Raw`."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, TextIO

import msgspec

from assaykit.core.json import MAX_DEPTH, is_too_deep, may_be_too_deep
from assaykit.core.text import did_you_mean, map_text, well_formed
from assaykit.files.document import MAX_BYTES
from assaykit.files.tables.records import BadData, Record, lines_of

_DECODER = msgspec.json.Decoder(float_hook=msgspec.Raw)
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_ENTRIES = msgspec.json.Decoder(dict[str, msgspec.Raw])
_CONSTANTS = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}
_NOT_AN_OBJECT = 'each record must be an object, such as {"question": "Why?"}'


def line_records(stream: TextIO) -> Iterator[Record]:
    for number, line in enumerate(lines_of(stream), 1):
        if line.isspace():
            continue
        if line[0] == "[" and number == 1:
            raise BadData(f"{_NOT_AN_OBJECT}; if the file is one JSON list, end its name in .json", 1)
        if type(record := _decoded(line, number)) is not dict:
            raise BadData(_NOT_AN_OBJECT, number)
        yield number, tuple(record), list(record.values())


def document_records(stream: TextIO, key: str | None) -> Iterator[Record]:
    if os.fstat(stream.fileno()).st_size > MAX_BYTES:
        raise BadData(f"a .json file may have {MAX_BYTES >> 20} MiB at most; use JSON Lines")
    if not (text := stream.read()) or text.isspace():
        return
    if not key and re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text):  # JSON Lines often go by this name
        stream.seek(0)
        yield from line_records(stream)
        return
    for number, item in enumerate(_list_in(_outline(text), key), 1):
        record = _decoded(str(item, "utf-8"), -number) if type(item) is msgspec.Raw else _shallow(item, -number)
        if type(record) is not dict:
            raise BadData(_NOT_AN_OBJECT, -number)
        yield -number, tuple(record), list(record.values())


def _outline(text: str) -> Any:
    """The document with its records still unread, since they take several times the room of their text."""
    try:
        if re.match(r"\s*\[", text):
            return _ITEMS.decode(text)
        return {name: _ITEMS.decode(raw) for name, raw in _ENTRIES.decode(text).items() if _opens(raw, b"[")}
    except (msgspec.DecodeError, RecursionError):
        return _leniently(text, 1)


def _opens(raw: msgspec.Raw, bracket: bytes) -> bool:
    return memoryview(raw)[:1] == bracket


def _is_object(item: Any) -> bool:
    return _opens(item, b"{") if type(item) is msgspec.Raw else type(item) is dict


def _list_in(document: Any, key: str | None) -> list[Any]:
    if isinstance(document, list) and not key:
        return document
    entries = document.items() if isinstance(document, dict) else ()
    lists = {name: value for name, value in entries if isinstance(value, list) and value and _is_object(value[0])}
    if not lists:
        raise BadData("the file must hold a list of objects" + (f" under `{key}`" if key else ", alone or under a key"))
    if key and key not in lists:
        raise BadData(f"there is no list under `{key}`; {did_you_mean(key, lists)}")
    if not key and len(lists) > 1:
        raise BadData(f"the file holds several lists ({', '.join(lists)}); name one as `key`")
    return lists[key or next(iter(lists))]


def _decoded(text: str, place: int) -> Any:
    try:
        record = _DECODER.decode(text)
    except (msgspec.DecodeError, RecursionError):
        record = _leniently(text, place)
    return _shallow(record, place) if may_be_too_deep(text) else record


def _shallow(record: Any, place: int) -> Any:
    if is_too_deep(record):
        raise BadData(f"the nesting is too deep; a record may have {MAX_DEPTH} levels", place)
    return record


def _leniently(text: str, first_line: int) -> Any:
    """This parser says where a fault is, and takes the NaN and the half characters that Python writes."""
    try:
        return map_text(json.loads(text.rstrip(), parse_float=msgspec.Raw, parse_constant=_CONSTANTS.get), well_formed)
    except json.JSONDecodeError as error:
        remedy = "JSON takes no comments, single quotes or trailing commas, and JSON Lines has one record on each line"
        message = f"not valid JSON at character {error.colno} ({error.msg.removesuffix(' at')}); {remedy}"
        raise BadData(message, first_line + error.lineno - 1) from None
    except (RecursionError, ValueError):
        raise BadData("the nesting is too deep, or a number too long", first_line) from None
