"""Turns a scenario file into suites, and finds what a schema cannot."""

from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from assaykit.core.settings import APP_PROVIDERS, StressBlock
from assaykit.core.suite import Case, Series, Suite
from assaykit.files.config import check_provider, check_redaction, expanded
from assaykit.files.conform import conform
from assaykit.files.document import Document
from assaykit.files.drafting import Drafter
from assaykit.files.environment import Environment
from assaykit.files.filling import Filler, Uses
from assaykit.files.issues import Address
from assaykit.files.scenario_format import CaseEntry, ScenarioFile, SetupBlock
from assaykit.files.variants import Version, check_variables, versions_of
from assaykit.files.vetting import Subject, Vetter, placed

if TYPE_CHECKING:
    from assaykit.files.dataset import Template

_PROVIDER_SETTINGS = ("provider", "model", "providerConfig")


def read_scenario(document: Document, environment: Environment, has_target: bool = False) -> list[Suite]:
    """One for each variant, and none if the document has errors. `has_target` says that the run brings its own."""
    data, document.data = document.data, None  # a large file's data is worth freeing early
    if isinstance(data, dict):
        data |= expanded({key: data.pop(key) for key in _PROVIDER_SETTINGS if key in data}, environment)
    secrets: tuple[str, ...] = ()
    if isinstance(data, dict) and data.get("secrets"):
        from assaykit.files.secrets import with_secrets

        data, secrets = with_secrets(document, data, environment)
    if (file := _conformed(document, data)) is None:
        return []
    del data
    vetter, filler = Vetter(document, environment), Filler(document, environment)
    _check_settings(document, vetter, file)
    _check_ids(document, file)
    versions = versions_of(document, vetter, file)
    filler.of_variants = {name for version in versions for name in version.variables}
    readers = [_Reader(document, vetter, filler, version, has_target) for version in versions]
    for index, (reader, variant) in enumerate(zip(readers, file.variants or (), strict=False)):
        check_variables(document, index, variant, reader.sent, reader.used)
    for index in () if document.errors else readers[0].templates:
        from assaykit.files.dataset import read_dataset

        templates = [reader.templates[index] for reader in readers]
        found = read_dataset(document, file.cases[index], ("cases", index), templates)
        for reader, series in zip(readers, found, strict=False):
            reader.series.append(series)
    return (
        [] if document.errors else [replace(reader.suite(), secrets=secrets, report=file.report) for reader in readers]
    )


def _conformed(document: Document, data: object) -> ScenarioFile | None:
    try:
        return msgspec.convert(data, ScenarioFile)
    except msgspec.ValidationError:
        from assaykit.files.full_format import FullFile

        return conform(document, data, FullFile)


def _check_settings(document: Document, vetter: Vetter, file: ScenarioFile) -> None:
    setup = file.setup or SetupBlock()
    for index, missing in enumerate(file.todo):
        document.report(("todo", index), f"settle this `todo`, then delete it ({missing})", "todo")
    check_provider(document, file.provider, ("provider",))
    check_redaction(document, file.redaction, ("redaction",))
    if file.redaction and file.redaction.patterns and file.redaction.enabled is None:
        message = "these patterns apply only where redaction is on; add `enabled: true`"
        document.report(("redaction",), message, "redaction-off", "warning")
    vetter.is_data(setup.functions, ("setup", "functions"))
    vetter.is_data(file.response_schema, ("responseSchema",))
    if file.system_prompt and setup.system_prompt:
        document.report(("system_prompt",), "`setup.systemPrompt` is set too; keep one", "schema-conflict")
    if file.stress:
        _check_stress(document, file.stress)
    if not file.description:
        document.report((), "the scenario has no `description`", "missing-description", "warning")
    if len(file.cases) > 20 and not any(entry.tags for entry in file.cases):
        message = "with tags on its cases, `--tags` could run part of this file"
        document.report((), message, "performance-hint", "warning")


def _check_stress(document: Document, block: StressBlock) -> None:
    from assaykit.core.load import stage_in
    from assaykit.core.objectives import objectives_in

    for key, texts, parse in (("slo", block.slo, objectives_in), ("stages", block.stages, stage_in)):
        for index, text in enumerate(texts or ()):
            try:
                parse(text)
            except ValueError as error:
                document.report(("stress", key, index), str(error), "schema-invalid")


def _check_ids(document: Document, file: ScenarioFile) -> None:
    of_rows = tuple([entry.id + "/" for entry in file.cases if entry.dataset])
    first: dict[str, int] = {}
    for index, entry in enumerate(file.cases):
        if first.setdefault(entry.id, index) != index or (of_rows and entry.id.startswith(of_rows)):
            by = "" if first[entry.id] != index else " by a dataset's rows"
            message = f"the id `{entry.id}` is taken{by}; rename it"
            document.report(("cases", index, "id"), message, "duplicate-case-id")


class _Reader:
    """Reads the cases as one variant has them."""

    def __init__(self, document: Document, vetter: Vetter, filler: Filler, version: Version, has_target: bool) -> None:
        self._document = document
        self._vetter = vetter
        self._filler = filler
        self._version = version
        self._has_target = has_target and not (version.variant and version.variant.says_what_to_test)
        self._has_placeholders = "{{" in document.text or "llm_judge" in document.text  # whose file may have them
        self._cases: list[Case] = []
        self.templates: dict[int, Template] = {}  # by their place among the cases
        self.series: list[Series] = []
        self.sent: set[str] = set()
        self.used: set[str] = set()
        drafter = Drafter(document, vetter, version.file, version.entry)
        for index, entry in enumerate(version.file.cases):
            address = ("cases", index)
            draft = drafter.draft(entry, address)
            if entry.dataset:
                self.templates[index] = self._template(draft, entry, address)
            else:
                self._cases.append(self._case(draft, entry, address))

    def suite(self) -> Suite:
        file, target, variant, *_ = self._version
        settings = file.provider, file.model, file.provider_config, file.stress, file.thresholds, target
        return Suite(file.name, tuple(self._cases), str(self._document.path), *settings, tuple(self.series), variant)

    def _case(self, case: Case, entry: CaseEntry, address: Address) -> Case:
        if case.is_skipped:
            if not entry.skip:
                self._vetter.vet(case.checks[0], (*address, "todo"), case, self._subject)
            return case
        if (self._has_placeholders or case.script) and not self._version.file.literal:
            case, uses = self._filler.fill(case, self._variables(entry), entry, address)
            self._note(uses)
        for check, place in placed(case, entry, address):
            self._vetter.vet(check, place, case, self._subject)
        return case

    def _template(self, draft: Case, entry: CaseEntry, address: Address) -> "Template":
        from assaykit.files.dataset import Template
        from assaykit.files.placeholders import names_in, uses_of

        variables, uses = self._variables(entry), uses_of(draft)
        self._note(uses)
        columns = {name: "1" for part in uses for name in part.seen if name not in self._filler.of_variants}
        case, _ = self._filler.fill(draft, columns | variables, entry, address)
        for (before, _), (check, place) in zip(
            placed(draft, entry, address), placed(case, entry, address), strict=True
        ):
            if names_in(before) <= variables.keys():  # the others are vetted with each row
                self._vetter.vet(check, place, case, self._subject)
        fixed = frozenset(self._version.variables)
        return Template(draft, self._filler.expanded(variables), fixed, self._subject(draft))

    def _variables(self, entry: CaseEntry) -> dict[str, str]:
        return (self._version.file.variables or {}) | (entry.variables or {}) | self._version.variables

    def _note(self, uses: Uses) -> None:
        if self._version.variables:
            self.sent |= uses.sent.seen | uses.recorded.seen
            self.used.update(*[part.seen for part in uses])

    def _subject(self, case: Case) -> Subject:
        file, target, variant, *_ = self._version
        if self._has_target or not case.calls_target or (variant and variant.has_target):
            return "other"
        provider = (variant.provider if variant else None) or case.provider or file.provider
        if provider and provider.lower() in APP_PROVIDERS:
            return "other"
        if (variant and variant.says_what_to_test) or case.provider or case.model:
            return "model"
        return "other" if target else "model" if file.provider or file.model else "unknown"
