"""What a check reads from a trace: the last answer, or whatever a key path leads to."""

import functools
from typing import Annotated, Any

from msgspec import Meta

from assaykit.core.check import Check, Context
from assaykit.core.errors import CallError
from assaykit.core.trace import Trace
from assaykit.core.values import as_text, is_opaque

ANSWER = "trace.last.outputs"


class Selecting(Check, frozen=True, kw_only=True):
    target_key: Annotated[str, Meta(description="The key path of the value to check.")] = ANSWER

    def validate(self) -> str | None:
        for name in _key_fields(type(self)):
            if (path := getattr(self, name)) not in (None, ANSWER):
                from assaykit.checks.keypath import parse

                parse(path)
        return None

    def selected(self, trace: Trace, context: Context) -> Any:
        return found_at(trace, context, self.target_key)

    def selected_text(self, trace: Trace, context: Context) -> str:
        return text_at(trace, context, self.target_key)


def found_at(trace: Trace, context: Context, path: str) -> Any:
    """Raises `CallError` where the path leads nowhere."""
    if path == ANSWER and trace.turns:
        outputs = trace.last.outputs
        return "" if outputs is None and trace.reply and trace.reply.tool_calls else outputs
    from assaykit.checks.keypath import value_at

    return value_at(context.view(trace), path)


def text_at(trace: Trace, context: Context, path: str) -> str:
    """Raises `CallError` for None, on which a check that forbids some text would pass."""
    if path == ANSWER and (reply := trace.reply) and (reply.text is not None or reply.tool_calls):
        if values := trace.turns[-1].values:
            _refuse_opaque(values.outputs, path)
        return reply.text or ""
    if (value := found_at(trace, context, path)) is None:
        raise CallError(f"`{path}` is None, so there is no text to check")
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        value = "\n\n".join(value)  # as JSON, their quotes and line breaks would be escaped
    _refuse_opaque(value, path)
    return as_text(value)


def _refuse_opaque(value: Any, path: str) -> None:
    if is_opaque(value):
        raise CallError(f"`{path}` is a {type(value).__name__}, which is neither text nor data; return its text")


@functools.cache
def _key_fields(kind: type[Check]) -> list[str]:
    return [name for name in kind.__struct_fields__ if name.endswith("_key")]
