"""The values that text spells. A model answers in text, and a dataset's cells are text."""

import math
import re
from typing import Any

from assaykit.core.json import NOT_JSON, parse_json

# JavaScript's white space: unlike Python's it has the byte-order mark, and not U+001C to U+001F or U+0085.
SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_SHOWN = 200


def json_in(text: str) -> Any:
    """The JSON that `text` is, else that of its first bare or `json` code fence, else `NOT_JSON`."""
    if (document := parse_json(text.strip(SPACE))) is not NOT_JSON:
        return document
    return parse_json(fenced(text))


def fenced(text: str) -> str:
    """What its first bare or `json` code fence holds."""
    for block in text.split("```")[1:-1:2]:
        if tag := re.match(r"(?i)json(?!\w)|(?![a-z][\w+#-]*[ \t]*\r?\n\s*\S)", block):
            return block[tag.end() :].strip(SPACE)
    return ""


def spelt_by(text: str) -> Any:
    """The number, truth value or JSON that `text` spells, or else the text, trimmed.

    `007` is an id, and `1,000` is a thousand in one country and one in another, so both stay text.
    """
    text = text.strip(SPACE)
    if number := re.fullmatch(r"([-+−]?(?:(?!0\d)\d{1,300}(\.\d+)?|(\.\d+))([eE][-+]?\d+)?)\.?", text):
        value = (float if any(number.groups()[1:]) else int)(number[1].replace("−", "-"))
        return value if math.isfinite(value) else text
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return text if (document := json_in(text)) is NOT_JSON else document


def shown(value: Any) -> str:
    """A value as a reason quotes it."""
    kind: Any = type(value)
    text = f"{kind.__name__}({getattr(value, '__dict__', '')})" if kind.__repr__ is object.__repr__ else repr(value)
    return text if len(text) <= _SHOWN else text[:_SHOWN] + "…"
