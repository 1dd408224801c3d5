"""XML that any CI service can parse, whatever the text in it."""

import re

# XML 1.0 has no way to write these, not even as numeric references.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}  # the ampersand comes first
_IN_ATTRIBUTE = _IN_TEXT | {'"': "&quot;", "\n": "&#10;", "\t": "&#9;"}
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def opening(tag: str, /, **attributes: object) -> str:
    pairs = (f' {name}="{_escaped(str(value), _IN_ATTRIBUTE)}"' for name, value in attributes.items())
    return f"<{tag}{''.join(pairs)}>"


def element(tag: str, text: str = "", /, **attributes: object) -> str:
    return f"{opening(tag, **attributes)}{_escaped(text, _IN_TEXT)}</{tag}>"


def _escaped(text: str, references: dict[str, str]) -> str:
    for char, reference in references.items():  # `translate` is many times slower on text that is not ASCII
        text = text.replace(char, reference)
    return _FORBIDDEN.sub("\ufffd", text)
