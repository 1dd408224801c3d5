"""The unquoted values that promptfoo's YAML parser reads in another way than ours."""

import re
from collections.abc import Iterator
from pathlib import Path

from assaykit.files.issues import InvalidFile, Issue

_TIME = r"(?:[Tt]|[ \t]+)\d\d?:\d\d:\d\d(?:\.\d*)?(?:[ \t]*(?:Z|[-+]\d\d?(?::\d\d)?))?"
_DATE = rf"\d{{4}}-(?:\d\d?-\d\d?{_TIME}|\d\d-\d\d)"  # an object there, and text here
_NO_NUMBER = r"[-+]?(?:0b[01]+|\d[\d.]*_[\d_.]*)"  # text there, and a number here
_SUSPECT = rf"(?m)[\s\[,]({_DATE}|{_NO_NUMBER})[ \t]*(?:$|[,\]}}#])"


def reconciled(path: Path, text: str) -> tuple[str, dict[str, int]]:
    """The text with quotes around what is no number to promptfoo, and its unquoted dates, each with its line."""
    parts, dates, done = [], dict[str, int](), 0
    for value, line, end in _unquoted(path, text):
        if re.fullmatch(_DATE, value):
            dates.setdefault(value, line)
        elif re.fullmatch(_NO_NUMBER, value):
            parts += [text[done : end - len(value)], f'"{value}"']
            done = end
    return "".join([*parts, text[done:]]), dates


def _unquoted(path: Path, text: str) -> Iterator[tuple[str, int, int]]:
    """Each with its line, and where it ends."""
    if not (suspect := re.search(_SUSPECT, text)):  # which spares most files the slow parser
        return
    import yaml

    from assaykit.files.layout import events

    try:
        for event in events(text):
            if isinstance(event, yaml.ScalarEvent) and event.implicit[0] and (end := event.end_mark):
                yield event.value, end.line + 1, end.index
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        why = f"unusual YAML here hides whether `{suspect[1]}` is text to promptfoo; quote this line's value"
        raise InvalidFile([Issue(str(path), line, why, "yaml-syntax")]) from None
