"""The answer as JSON, held to a JSON Schema."""

import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

import msgspec
from msgspec.structs import replace

from assaykit.checks.analysis.oversized import oversized
from assaykit.checks.analysis.reading import SPACE, fenced, json_in, shown
from assaykit.checks.fields import about
from assaykit.checks.grading import doubted
from assaykit.checks.selecting import ANSWER, Selecting
from assaykit.core.check import Context
from assaykit.core.json import NOT_JSON, parse_json
from assaykit.core.results import Verdict
from assaykit.core.text import as_regex, map_text, near_miss
from assaykit.core.trace import Trace
from assaykit.core.values import plain
from assaykit.core.variables import Variables

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_SHOWN_ERRORS = 5
_SCHEMA_MAPS = {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
_SUBSCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains"),
    *("additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties", "contentSchema"),
}
_KEYWORDS = {
    *_SCHEMA_MAPS,
    *_SUBSCHEMAS,
    *("type", "enum", "const", "required", "dependentRequired", "pattern", "format", "multipleOf", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
    *("minProperties", "maxProperties", "minContains", "maxContains", "$ref", "$schema"),
}


class SchemaCheck(Selecting, frozen=True, kw_only=True):
    check_formats: Annotated[bool, about("Whether `format`, such as email, is enforced.")] | None = None

    def validator(self, schema: Any) -> "Validator":
        try:
            return _validator(msgspec.json.encode(schema), self.check_formats)
        except TypeError as error:
            raise ValueError(f"`schema` is not JSON: {error}") from None

    def fitted(self, document: Any, schema: Any) -> Verdict:
        errors = list(itertools.islice(self.validator(schema).iter_errors(document), _SHOWN_ERRORS))
        for error in errors:
            if "BacktrackLimit" in type(error.kind).__name__:
                return self.error("a `pattern` in the schema ran away; remove nested repeats from it")
        return self.judged_by([(error.instance_path, error.message) for error in errors])

    def judged_by(self, faults: Sequence[tuple[Sequence[Any], str]]) -> Verdict:
        listed = [f"{'.'.join(['$', *map(str, path)])}: {message}" for path, message in faults[:_SHOWN_ERRORS]]
        return self.verdict(not faults, "; ".join(listed) or "fits the schema")


class JsonSchema(SchemaCheck, frozen=True, kw_only=True, tag="json_schema"):
    """The answer, or its first fenced JSON block, fits `schema`."""

    schema: Annotated[dict[str, Any], about("A JSON Schema, of any draft from 4 to 2020-12.")] | bool

    def fill(self, variables: Variables) -> Self:
        return replace(self, schema=_filled(self.schema, variables))

    def validate(self) -> str | None:
        self.validator(self.schema)
        return super().validate()

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        is_list = self.target_key != ANSWER and isinstance(value := self.selected(trace, context), list)
        if (document := plain(value) if is_list else json_in(text := self.selected_text(trace, context))) is NOT_JSON:
            doubt = oversized(text.strip(SPACE)) or oversized(fenced(text))
            return doubted(self.verdict(False, "the answer is not valid JSON"), doubt)
        return self.fitted(document, self.schema)


class JsonValid(SchemaCheck, frozen=True, kw_only=True, tag="json_valid"):
    """The whole answer is JSON, with no fence or NaN, and fits `schema` if there is one."""

    schema: Annotated[Any, about("A JSON Schema or, from Python, a pydantic class.")] = None
    parse: Annotated[bool, about("Whether the value is text to parse, or data that JSON must be able to hold.")] = True

    def fill(self, variables: Variables) -> Self:
        return replace(self, schema=_filled(self.schema, variables))

    def validate(self) -> str | None:
        if isinstance(self.schema, dict | bool):
            self.validator(self.schema)
        elif self.schema is not None and not hasattr(self.schema, "model_validate_json"):
            raise ValueError("`schema` must be a JSON Schema or a pydantic class")
        return super().validate()

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        text = value = self.selected(trace, context)
        if not self.parse:
            import json

            try:
                text = json.dumps(value, allow_nan=False)
            except (TypeError, ValueError) as error:
                return self.verdict(False, f"JSON cannot hold it: {error}")
        elif not isinstance(value, str):
            return self.error(f"`{self.target_key}` is {shown(value)}, not text; to check data, turn `parse` off")
        if (document := parse_json(text)) is NOT_JSON:
            hint = "" if json_in(text) is NOT_JSON else "; `json_schema` would look inside its fence or padding"
            return doubted(self.verdict(False, f"not valid JSON{hint}"), oversized(text))
        if self.schema is None:
            return self.verdict(True, "valid JSON")
        return self.fitted(document, self.schema) if isinstance(self.schema, dict | bool) else self._by_model(text)

    def _by_model(self, text: str) -> Verdict:
        try:
            self.schema.model_validate_json(text)
        except ValueError as error:
            if not hasattr(error, "errors"):
                raise
            return self.judged_by([(each["loc"], each["msg"]) for each in error.errors()])
        return self.judged_by([])


@functools.lru_cache(maxsize=4096)
def _validator(encoded: bytes, check_formats: bool | None) -> "Validator":
    import jsonschema_rs

    schema = msgspec.json.decode(encoded)
    _refuse_misspellings(schema)
    if (
        isinstance(schema, dict)
        and not _KEYWORDS & set(schema)
        and any(isinstance(each, dict) for each in schema.values())
    ):
        raise ValueError("`schema` has no keyword that constrains anything; put its fields under `properties`")
    try:
        return jsonschema_rs.validator_for(schema, validate_formats=check_formats, offline=True)
    except (jsonschema_rs.ValidationError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"`schema` is not a usable JSON Schema: {error.message}") from None


def _refuse_misspellings(schema: Any) -> None:
    """The standard ignores unknown keywords, so `requried` would let every answer pass."""
    if isinstance(schema, list):
        for entry in schema:
            _refuse_misspellings(entry)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key in _SCHEMA_MAPS and isinstance(value, dict):
                _refuse_misspellings(list(value.values()))
            elif key in _SUBSCHEMAS:
                _refuse_misspellings(value)
            elif key not in _KEYWORDS and not key.startswith("x-") and (guess := near_miss(key, _KEYWORDS)):
                raise ValueError(f"`{key}` is not a JSON Schema keyword; did you mean `{guess}`?")


def _filled(node: Any, variables: Variables) -> Any:
    if isinstance(node, list):
        return [_filled(entry, variables) for entry in node]
    if not isinstance(node, dict):
        return map_text(node, variables.fill)
    return {
        map_text(key, variables.fill): (
            variables.fill(value, as_regex)
            if key == "pattern" and isinstance(value, str)
            else _filled(value, variables)
        )
        for key, value in node.items()
    }
