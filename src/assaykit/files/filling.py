"""Fills a case's `{{variables}}`, and refuses a check that an unfilled one would leave unable to fail."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from assaykit.checks.combined import Combined
from assaykit.checks.text import Contains, NotContains
from assaykit.core.check import Check
from assaykit.core.conversation import Message
from assaykit.core.text import near_miss
from assaykit.core.variables import VARIABLE, Variables
from assaykit.files.document import Document
from assaykit.files.environment import Environment
from assaykit.files.issues import Address

_SPACED = re.compile(r"\{\{(?: +([\w.-]+) *|([\w.-]+) +)\}\}")


class Filler:
    def __init__(self, document: Document, environment: Environment) -> None:
        self._document = document
        self._environment = environment
        self._has_references = "${" in document.text
        self._has_spaced = _SPACED.search(document.text) is not None
        self._reported: set[tuple[str, bool]] = set()

    def fill(
        self, typed: dict[str, str], messages: tuple[Message, ...], checks: tuple[Check, ...], address: Address
    ) -> tuple[tuple[Message, ...], tuple[Check, ...]]:
        values = typed
        if self._has_references:
            values = {name: self._environment.expand(value, keep_unset=True) for name, value in typed.items()}
        in_prompt, in_checks = Variables(values), Variables(values)
        filled_messages = tuple(
            [Message(message.role, in_prompt.fill(message.content), message.images) for message in messages]
        )
        filled_checks = tuple([check.fill(in_checks) for check in checks])
        at_prompt, at_checks = (*address, "prompt"), (*address, "expected")

        for at, used in ((at_prompt, in_prompt.seen), (at_checks, in_checks.seen)):
            for name in sorted(used):
                if name not in values:
                    self._undefined(name, values, at, is_error=at is at_checks and _forbids(checks, _braced(name)))
                elif "${" in values[name] and (unset := VARIABLE.search(values[name])) and unset[0] in typed[name]:
                    message = f"`{_braced(name)}` needs the environment variable {unset[1]}; set it, or give a default"
                    self._once(at, message, "unset-variable", is_error=at is at_checks)
        if in_checks.seen:
            for before, after in zip(_leaves(checks), _leaves(filled_checks), strict=True):
                if isinstance(after, Contains) and "" in after.values and after != before:
                    message = "a variable leaves a value empty, which every answer contains; give it some text"
                    self._once(at_checks, message, "invalid-check", is_error=True)
        if self._has_spaced:
            for at, part in ((at_prompt, messages), (at_checks, checks)):
                for spaced in _SPACED.finditer(msgspec.json.encode(part, enc_hook=str).decode()):
                    if (name := spaced[1] or spaced[2]) in values:
                        message = f"`{spaced[0]}` is not filled; write `{_braced(name)}`, with no spaces"
                        self._once(at, message, "spaced-variable", at is at_checks and _forbids(checks, spaced[0]))
        return filled_messages, filled_checks

    def _undefined(self, name: str, values: dict[str, str], address: Address, is_error: bool) -> None:
        guess = near_miss(name, values)
        remedy = f'add it to `variables` (as "{_braced(name)}" to mean the braces themselves)'
        message = f"`{_braced(name)}` is not defined; {f'did you mean `{guess}`?' if guess else remedy}"
        self._once(address, message, "undefined-variable", is_error or bool(guess))

    def _once(self, address: Address, message: str, rule: str, is_error: bool) -> None:
        if (message, is_error) not in self._reported:
            self._reported.add((message, is_error))
            self._document.report(address, message, rule, "error" if is_error else "warning")


def _braced(name: str) -> str:
    return "{{" + name + "}}"


def _leaves(checks: Iterable[Check]) -> Iterator[Check]:
    for check in checks:
        yield from _leaves(check.expectations) if isinstance(check, Combined) else [check]


def _forbids(checks: Iterable[Check], placeholder: str) -> bool:
    """Whether a check could pass just because no answer holds this placeholder."""
    return any(
        placeholder in msgspec.json.encode(check, enc_hook=str).decode()
        for check in _leaves(checks)
        if isinstance(check, NotContains) or "!" in getattr(check, "expression", getattr(check, "pattern", ""))
    )
