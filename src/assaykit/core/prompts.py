"""A user's own template for a judge or a simulated user. Whatever it prints from the conversation is fenced."""

import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from assaykit.core.asking import followed_by
from assaykit.core.conversation import Message
from assaykit.core.errors import AssayError, CallError
from assaykit.core.fences import conversation_text, fenced, fenced_in
from assaykit.core.templates import Dialect, Template
from assaykit.core.trace import Trace
from assaykit.core.values import as_text
from assaykit.core.variables import PLACEHOLDER, Variables

_GIVEN = {"trace", "_instr_output", "_variables"}


class _Trusted(str):
    """Text from the test's author."""


class Prompt:
    def __init__(self, prompt: str | None, path: str | None, variables: Mapping[str, Any] | None) -> None:
        """Raises ValueError if the template cannot be found or parsed."""
        if (prompt is None) == (path is None):
            raise ValueError("give exactly one of `prompt` and `prompt_path` (`promptPath` in a file)")
        self._variables = dict(variables or {})
        try:
            self.source = text_of(path) if path is not None else prompt or ""
            self._free = self._template(()).names() - _GIVEN - self._variables.keys()
        except (AssayError, OSError, UnicodeDecodeError) as error:
            raise ValueError(str(error)) from None
        if not self.source.strip():
            raise ValueError("the prompt is empty; give it some text")

    def variables_from(self, variables: Variables) -> dict[str, Any] | None:
        """Its own, and those of the case that it names. They reach it as values, so none is read as a template."""
        own = {name: variables.fill(each) if isinstance(each, str) else each for name, each in self._variables.items()}
        values = variables.values
        # {{order.id}} may be one variable, but {{trace.output}} and a loop's {{turn.inputs}} are the template's own.
        named = {name for name in PLACEHOLDER.findall(self.source) if re.split("[.-]", name)[0] in self._free}
        named = {name for name in named if name in values}
        named |= self._template(named).names() & self._free
        variables.seen |= named
        return {name: values[name] for name in sorted(named) if name in values} | own or None

    def messages(self, trace: Trace, conversation: str, inputs: Mapping[str, Any] | None = None) -> Sequence[Message]:
        """`conversation` follows them, unless they show the trace or its last answer. `inputs` are fenced too."""
        messages = self._rendered(trace, inputs or {})
        return messages if not conversation or _shows_answer(messages, trace) else followed_by(messages, conversation)

    def _rendered(self, trace: Trace, inputs: Mapping[str, Any]) -> list[Message]:
        values = {name: _trusted(each) if isinstance(each, str) else each for name, each in self._variables.items()}
        given = {"trace": trace, **inputs, "_instr_output": _Trusted(), "_variables": values}
        try:
            rendered = self._template(values).render(values | given, "a prompt is given `trace` and its `variables`")
        except AssayError as error:
            raise CallError(str(error)) from None
        return [Message("system" if role == "developer" else role, text) for role, text in rendered]

    def _template(self, known: Container[str]) -> Template:
        def reachable(match: re.Match[str]) -> str:
            """Jinja would read a variable named `order-id` as a subtraction."""
            is_odd = match[1] in known and not match[1].isidentifier()
            return '{{_variables["' + match[1] + '"]}}' if is_odd else match[0]

        return Template(PLACEHOLDER.sub(reachable, self.source), False, dialect=_FENCING)


def _shows_answer(messages: list[Message], trace: Trace) -> bool:
    printed, answer, whole = fenced_in(messages), trace.output, conversation_text(trace)
    is_data = not isinstance(trace.last.outputs, str)  # of which a prompt may print one field
    return (
        answer in printed
        or (is_data and any(text and text in answer for text in printed))
        or any(whole in message.content for message in messages)
    )


def text_of(path: str) -> str:
    """In the prompts folder, or else wherever the path leads."""
    try:
        return Template(path, True).text()
    except AssayError:
        if not Path(path).is_file():
            raise
        return Path(path).read_text("utf-8-sig")


def _as_text(value: Any) -> str:
    if isinstance(value, jinja2.Undefined):
        return str(value)  # which raises
    return conversation_text(value) if isinstance(value, Trace) else "" if value is None else as_text(value)


def _shown(value: Any) -> str:
    return _as_text(value) if isinstance(value, _Trusted | Trace | int | float) else fenced(_as_text(value))


def _trusted(value: Any) -> _Trusted:
    return _Trusted(_as_text(value))


_FENCING = Dialect(_shown, lambda value: str(value) if isinstance(value, _Trusted) else value, _trusted)
