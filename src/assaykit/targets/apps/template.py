"""Templates with `{{placeholders}}` and `${VARIABLES}`. Neither one's value is ever read as a template."""

import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from assaykit.core.errors import AssayError
from assaykit.core.variables import VARIABLE

PLACEHOLDER = re.compile(r"\{\{ *([\w.-]+) *\}\}")
Values = Mapping[str, Any]


def texts_in(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list | tuple):
        for item in template.values() if isinstance(template, dict) else template:
            yield from texts_in(item)


def placeholders(template: Any) -> frozenset[str]:
    return frozenset(name for text in texts_in(template) for name in PLACEHOLDER.findall(text))


def expanded(text: str) -> str:
    def value(reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if (found := os.environ.get(name) or default) is None:
            raise AssayError(f"the target needs {name}; set it, or give a default as in ${{{name}:-default}}")
        return found

    return VARIABLE.sub(value, text)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def text_template(template: str, escape: Callable[[str], str] = str) -> Callable[[Values], str]:
    opening, *rest = PLACEHOLDER.split(template)
    opening = expanded(opening)
    parts = [(name, expanded(following)) for name, following in zip(rest[::2], rest[1::2], strict=True)]
    if not parts:
        return lambda _: opening
    return lambda values: opening + "".join([escape(as_text(values[name])) + following for name, following in parts])


def data_template(template: Any) -> Callable[[Values], Any]:
    """A placeholder that stands alone keeps its type, and its key is left out while it has no value."""
    if isinstance(template, str):
        alone = PLACEHOLDER.fullmatch(template)
        return operator.itemgetter(alone[1]) if alone else text_template(template)
    if isinstance(template, dict):
        entries = [(key, data_template(item), item is None) for key, item in template.items()]
        return lambda values: {key: item for key, fill, null in entries if (item := fill(values)) is not None or null}
    if isinstance(template, list | tuple):
        items = [data_template(item) for item in template]
        return lambda values: [fill(values) for fill in items]
    return lambda _: template
