"""A JSON Schema, made to mean what it does to promptfoo's validator."""

import json
import re
from typing import Any

from assaykit.promptfoo.source import Lost, Node
from assaykit.promptfoo.templates import as_json

_DRAFT_7 = re.compile(r'"items":\[|"(dependencies|additionalItems)":')
_FORMATS = (
    *("date", "time", "date-time", "email", "hostname", "ipv4", "ipv6", "regex"),
    *("uri", "uri-reference", "json-pointer", "relative-json-pointer"),
)
_LATER_FORMATS = ("uuid", "duration")  # which draft 7 ignores
_USUAL = {"email": r'^[^"]+@[^\[]+\.', "uri": "^[^:]+:[^?#]"}  # the standards also allow `a@b` and `a:`


def as_fields(schema: dict[str, Any], node: Node) -> dict[str, Any]:
    """Those of a check that holds the answer to `schema`."""
    if _DRAFT_7.search(as_json(schema)):
        schema = {"$schema": "http://json-schema.org/draft-07/schema#"} | schema
    known = _FORMATS if "$schema" in schema else _FORMATS + _LATER_FORMATS
    formats = {}

    def as_strict(part: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(name := part.get("format"), str):
            return part
        if name not in known:
            raise Lost(node, f"its schema's `format: {name}` would not be enforced; write it as a `pattern`")
        formats["checkFormats"] = True
        if name not in _USUAL:
            return part
        usual = {"pattern": _USUAL[name]}
        return part | ({"allOf": [*part.get("allOf", ()), usual]} if "pattern" in part else usual)

    return {"schema": json.loads(as_json(schema), object_hook=as_strict), **formats}
