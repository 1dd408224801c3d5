"""Turns a scenario file into a suite, and finds what a schema cannot."""

from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.checks.combined import Combined
from assaykit.checks.custom import Custom
from assaykit.checks.json_schema import JsonSchema
from assaykit.checks.judged import JudgedCheck
from assaykit.core.check import Check
from assaykit.core.conversation import Message, Request
from assaykit.core.suite import Case, Suite
from assaykit.core.text import map_text, near_miss
from assaykit.core.variables import Variables
from assaykit.files.config import check_provider, check_redaction, expanded
from assaykit.files.conform import conform
from assaykit.files.document import Document
from assaykit.files.environment import REFERENCE, Environment
from assaykit.files.issues import Address
from assaykit.files.scenario_format import CaseEntry, ScenarioFile, SetupBlock

_PROVIDER_SETTINGS = ("provider", "model", "providerConfig")


def read_scenario(document: Document, environment: Environment) -> Suite | None:
    """None if the document has errors."""
    data, document.data = document.data, None  # a large file's data is worth freeing early
    if isinstance(data, dict):
        data |= expanded({key: data.pop(key) for key in _PROVIDER_SETTINGS if key in data}, environment)
    file = conform(document, data, ScenarioFile)
    del data
    suite = _Reader(document, environment, file).suite() if file else None
    return None if document.errors else suite


class _Reader:
    def __init__(self, document: Document, environment: Environment, file: ScenarioFile) -> None:
        self._document = document
        self._environment = environment
        self._file = file
        self._has_placeholders = "{{" in document.text
        self._has_references = "${" in document.text
        self._setup = file.setup or SetupBlock()
        system_prompt = self._setup.system_prompt or file.system_prompt
        self._opening = (Message("system", system_prompt),) if system_prompt else ()
        self._reported: set[str] = set()

    def suite(self) -> Suite:
        file, document = self._file, self._document
        check_provider(document, file.provider, ("provider",))
        check_redaction(document, file.redaction, ("redaction",))
        self._is_plain_data(self._setup.functions, ("setup", "functions"))
        if file.system_prompt and self._setup.system_prompt:
            document.report(("system_prompt",), "`setup.systemPrompt` is set too; keep one", "schema-conflict")

        cases = tuple([self._case(entry, ("cases", index)) for index, entry in enumerate(file.cases)])
        if len({case.id for case in cases}) < len(cases):
            first: dict[str, int] = {}
            for index, case in enumerate(cases):
                if first.setdefault(case.id, index) != index:
                    document.report(
                        ("cases", index, "id"), f"the id `{case.id}` is taken; rename it", "duplicate-case-id"
                    )

        if not file.description:
            document.report((), "the scenario has no `description`", "missing-description", "warning")
        if len(cases) > 20 and not any(entry.tags for entry in file.cases):
            document.report(
                (), "with tags on its cases, `--tags` could run part of this file", "performance-hint", "warning"
            )
        unused = tuple(block for block in ("stress", "thresholds", "redteam") if getattr(file, block))
        return Suite(file.name, cases, str(document.path), file.provider, file.model, file.provider_config, unused)

    def _case(self, entry: CaseEntry, address: Address) -> Case:
        file = self._file
        prompt, expected, redaction = entry.prompt, entry.expected, file.redaction
        messages = self._opening + ((Message("user", prompt),) if isinstance(prompt, str) else prompt)
        checks: tuple[Check, ...] = expected if isinstance(expected, tuple) else (expected,)
        if self._has_placeholders:
            messages, checks = self._filled(entry, messages, checks, address)
        if isinstance(expected, tuple):
            checks = tuple([self._checked(check, (*address, "expected", at)) for at, check in enumerate(checks)])
        else:
            checks = (self._checked(checks[0], (*address, "expected")),)
        if entry.metadata:
            self._is_plain_data(entry.metadata, (*address, "metadata"))
        if entry.redaction:
            check_redaction(self._document, entry.redaction, (*address, "redaction"))
            redaction = entry.redaction.over(redaction)
        provider, model = entry.provider, entry.model
        if provider or model:
            provider, model = map_text((provider, model), self._environment.expand)
            check_provider(self._document, provider, (*address, "provider"))
        request = Request(messages, self._setup.functions, file.temperature, file.max_tokens, file.seed)
        tags = tuple(dict.fromkeys(file.tags + entry.tags)) if file.tags else entry.tags
        return Case(
            entry.id,
            request,
            checks,
            entry.name,
            tags,
            entry.metadata,
            provider,
            model,
            entry.timeout,
            entry.retries,
            redaction,
        )

    def _filled(
        self, entry: CaseEntry, messages: tuple[Message, ...], checks: tuple[Check, ...], address: Address
    ) -> tuple[tuple[Message, ...], tuple[Check, ...]]:
        typed = (self._file.variables or {}) | (entry.variables or {})
        values = typed
        if self._has_references:
            values = {name: self._environment.expand(value, keep_unset=True) for name, value in typed.items()}
        in_prompt, in_checks = Variables(values), Variables(values)
        messages = tuple([Message(message.role, in_prompt.fill(message.content)) for message in messages])
        checks = tuple([check.fill(in_checks) for check in checks])
        for key, used in (("prompt", in_prompt.seen), ("expected", in_checks.seen)):
            for name in sorted(used):
                if name not in values:
                    self._undefined(name, values, (*address, key))
                elif "${" in values[name] and (unset := REFERENCE.search(values[name])) and unset[0] in typed[name]:
                    # A check against the bare reference could only mislead.
                    message = (
                        f"`{{{{{name}}}}}` needs the environment variable {unset[1]}; set it, or give a default with :-"
                    )
                    self._once((*address, key), message, "unset-variable", is_error=key == "expected")
        return messages, checks

    def _undefined(self, name: str, values: dict[str, str], address: Address) -> None:
        guess = near_miss(name, values)
        remedy = f"did you mean `{guess}`?" if guess else "it stays as typed until it is under `variables`"
        self._once(address, f"`{{{{{name}}}}}` is not defined; {remedy}", "undefined-variable", is_error=bool(guess))

    def _once(self, address: Address, message: str, rule: str, is_error: bool) -> None:
        if (key := f"{is_error} {message}") not in self._reported:
            self._reported.add(key)
            self._document.report(address, message, rule, "error" if is_error else "warning")

    def _checked(self, check: Check, address: Address) -> Check:
        if isinstance(check, Combined):
            parts = [self._checked(part, (*address, "expectations", at)) for at, part in enumerate(check.expectations)]
            return replace(check, expectations=tuple(parts))
        if isinstance(check, JudgedCheck):
            names = [name for name in ("provider", "model", "embedding_model") if getattr(check, name, None)]
            check = replace(check, **{name: self._environment.expand(getattr(check, name)) or None for name in names})
            check_provider(self._document, check.provider, (*address, "provider"))
        elif isinstance(check, JsonSchema | Custom) and not self._is_plain_data(check, address):
            return check
        try:
            if warning := check.validate():
                self._document.report(address, warning, "weak-check", "warning")
        except ValueError as error:
            key = next((key for key in ("pattern", "expression", "schema", "evaluator") if hasattr(check, key)), "type")
            self._document.report((*address, key), str(error), "invalid-check")
        return check

    def _is_plain_data(self, value: Any, address: Address) -> bool:
        try:
            msgspec.json.encode(value)
        except (TypeError, ValueError, RecursionError):
            message = "this holds something that JSON cannot, such as an unquoted {{name}}; quote it"
            self._document.report(address, message, "schema-type")
            return False
        return True
