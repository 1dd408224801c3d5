"""Data as YAML that is pleasant to edit: short things on one line, and what repeats behind an anchor.

PyYAML's emitter walks each character in Python, and its C one cannot indent a list or name an anchor.
"""

import json
import re
from typing import Any

_WIDTH = 100  # of what goes on one line
_LONGEST_KEY = 1000  # YAML wants a `?` before one of over 1,024 characters
_WORDY = re.compile(r"[^\W\d_]")  # YAML 1.1 and 1.2 disagree on text that starts in another way
_NO_TEXT = frozenset(("yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan"))
_FLOW_SYNTAX = re.compile(r"[,:?[\]{}]")
_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", '"': r"\"", "\\": r"\\"}
_COLLECTION = (dict, list, tuple)


class Shared:
    """A value that several cases have, and its anchor."""

    def __init__(self, value: Any, name: str) -> None:
        self.value = value
        self.name = name


_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=lambda shared: shared.value).encode


def yaml_of(data: dict[str, Any]) -> str:
    return _Writer().block(data, "") + "\n"


class _Writer:
    def __init__(self) -> None:
        self._anchored: set[Shared] = set()

    def block(self, data: Any, indent: str) -> str:
        """An entry to a line. The first is not indented, since it may follow a dash."""
        deeper = indent + "  "
        if isinstance(data, dict):
            lines = [f"{_key(key, indent)}:{self._value(item, deeper)}" for key, item in data.items()]
        else:
            lines = [f"-{self._value(item, deeper, after_dash=True)}" for item in data]
        return f"\n{indent}".join(lines)

    def _value(self, value: Any, indent: str, after_dash: bool = False) -> str:
        """With the space or line break that goes before it."""
        if isinstance(value, Shared):
            if value in self._anchored:
                return f" *{value.name}"
            self._anchored.add(value)
            return f" &{value.name}{self._value(value.value, indent)}"
        if not isinstance(value, _COLLECTION):
            return " " + (_lines(value, indent) if _is_prose(value) else _scalar(value))
        if _fits_a_line(value):
            return " " + _flow(value)
        return (" " if after_dash else f"\n{indent}") + self.block(value, indent)


def _fits_a_line(data: Any) -> bool:
    if isinstance(data, dict):
        is_outline = ("expected" in data or "cases" in data) and "type" not in data
        if is_outline or Shared in map(type, data.values()):
            return False
    elif any(isinstance(item, Shared | dict) for item in data):
        return False
    return len(text := _compact(data)) <= _WIDTH - 5 * len(data) and "\\n" not in text


def _flow(value: Any) -> str:
    if isinstance(value, Shared):
        return _flow(value.value)
    if isinstance(value, dict):
        return "{" + ", ".join([f"{_flow(key)}: {_flow(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, _COLLECTION):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return _scalar(value, in_flow=True)


def _key(key: Any, indent: str) -> str:
    return text if len(text := _scalar(key)) <= _LONGEST_KEY else f"? {text}\n{indent}"


def _is_prose(value: Any) -> bool:
    """Whether it has several lines, which a `|` block keeps as they are and in plain sight."""
    if not isinstance(value, str) or "\n" not in value or value[0].isspace():
        return False
    return value.replace("\n", "").isprintable() and not value.endswith(("\n\n", " ")) and " \n" not in value


def _lines(text: str, indent: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    return "\n".join(["|" if text.endswith("\n") else "|-", *(line and indent + line for line in lines)])


def _scalar(value: Any, in_flow: bool = False) -> str:
    if isinstance(value, float):  # YAML 1.1 wants a point before an exponent
        text = re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
        return text.replace("inf", ".inf").replace("nan", ".nan")
    if not isinstance(value, str):
        return json.dumps(value)
    if not value.isprintable():
        return '"' + "".join(map(_escaped, value)) + '"'
    if _WORDY.match(value):
        has_syntax = ": " in value or " #" in value or value[-1] in ": " or (in_flow and _FLOW_SYNTAX.search(value))
        if not has_syntax and value[:9].lower() not in _NO_TEXT:
            return value
    elif "\\" not in value and '"' not in value:
        return f'"{value}"'
    return "'" + value.replace("'", "''") + "'"


def _escaped(char: str) -> str:
    if char in _ESCAPES or char.isprintable():
        return _ESCAPES.get(char, char)
    return f"\\u{ord(char):04X}" if char <= "\uffff" else f"\\U{ord(char):08X}"
