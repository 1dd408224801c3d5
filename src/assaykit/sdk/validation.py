"""Checks scenario and config files without calling a model or running the user's code."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.settings import APP_PROVIDERS, TargetBlock
from assaykit.core.suite import Suite
from assaykit.files.config import Config, find_config, is_config_name, read_config
from assaykit.files.discovery import find_files
from assaykit.files.document import Document
from assaykit.files.environment import Environment
from assaykit.files.functions import module_file
from assaykit.files.issues import Address, InvalidFile, Issue
from assaykit.files.policy import is_policy, note_needs, read_policy
from assaykit.files.scenario import read_scenario
from assaykit.files.target import is_target_file, read_target_file
from assaykit.reports.validation import FileResult, Finding
from assaykit.sdk.planning.loading import clashes
from assaykit.sdk.project import Project, shortest


def validate(patterns: Sequence[str], strict: bool = False) -> list[FileResult]:
    if not patterns:
        project = Project()
        patterns = [str(shortest(project.root / project.config.scenarios_dir))]
    root = config.parent if (config := find_config(Path.cwd())) else Path.cwd()
    environment = Environment([Path.cwd(), root])
    read = {str(file): _read(file, root, environment) for file in find_files(patterns, with_configs=True)}
    for issue in clashes([suite for suite, _ in read.values() if suite]):
        read[issue.file][1].append(issue)
    return [_result(file, suite, issues, strict) for file, (suite, issues) in read.items()]


def _read(file: Path, root: Path, environment: Environment) -> tuple[Suite | None, list[Issue]]:
    try:
        document = Document(file)
    except InvalidFile as invalid:
        return None, list(invalid.issues)
    if is_policy(document):
        if policy := read_policy(document):
            note_needs(document, policy)
        return None, document.issues
    if _is_config(document):
        read_config(document, environment)
        return None, document.issues
    if is_target_file(document):
        _find_code(document, read_target_file(document), root)
        return None, document.issues
    suites = read_scenario(document, environment)
    for index, each in enumerate(suites):
        is_own = each.variant and each.variant.has_target
        _find_code(document, each.target, root, ("variants", index, "target") if is_own else ("target",))
    if any(not each.target and (each.provider or "").lower() in APP_PROVIDERS for each in suites):
        message = "this provider runs your own code; add `target: module:attribute`, or name one when you run it"
        document.report(("provider",), message, "missing-target", "warning")
    suite = suites[0] if suites else None
    cases = suite.examples if suite else []
    for name in {str(need.name): None for case in cases for need in case.needs() if need.role == "function"}:
        try:
            module_file(name, [file.parent, root])
        except AssayError as error:
            document.report_at_text(name, str(error), "invalid-check")
    return suite, document.issues


def _find_code(document: Document, block: TargetBlock | None, root: Path, address: Address = ("target",)) -> None:
    try:
        if block and block.function:
            module_file(block.function, [document.path.parent, root])
    except AssayError as error:
        document.report(address, str(error), "invalid-target")


def _is_config(document: Document) -> bool:
    keys = set(document.data) if isinstance(document.data, dict) else set()
    if keys & {"cases", "name"}:
        return False
    return is_config_name(document.path) or bool(
        keys & set(Config.__struct_encode_fields__) - {"provider", "model", "redaction"}
    )


def _result(file: str, suite: Suite | None, issues: list[Issue], strict: bool) -> FileResult:
    # A run sends an undefined placeholder as it was typed; validation is where it is refused.
    issues = [replace(issue, severity="error") if issue.rule == "undefined-variable" else issue for issue in issues]
    findings = [Finding(i.line, i.message, i.rule, i.severity) for i in sorted(issues, key=lambda issue: issue.line)]
    errors, warnings = ([each for each in findings if each.severity == severity] for severity in ("error", "warning"))
    return FileResult(file, not errors and not (strict and warnings), errors, warnings, suite.size if suite else 0)
