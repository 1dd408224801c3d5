"""The result of `validate`, as text, JSON and JUnit."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from assaykit.core.text import counted
from assaykit.reports.style import Style, one_line
from assaykit.reports.xml import DECLARATION, element, opening


class Finding(Struct, frozen=True):
    line: int
    message: str
    rule: str
    severity: str


class FileResult(Struct, frozen=True):
    file: str
    valid: bool
    errors: list[Finding]
    warnings: list[Finding]
    cases: int


def document(results: Sequence[FileResult]) -> dict[str, Any]:
    passed = sum(result.valid for result in results)
    warned = sum(1 for result in results if result.warnings)
    summary = {"total": len(results), "passed": passed, "failed": len(results) - passed, "withWarnings": warned}
    return {"valid": passed == len(results), "results": results, "summary": summary}


def text(results: Sequence[FileResult], style: Style, quiet: bool) -> Iterator[str]:
    for result in results:
        if quiet and result.valid:
            continue
        status = style("ok     ", "pass") if result.valid else style("invalid", "fail", "bold")
        yield f"{status} {one_line(result.file)}" + (
            style(f"  {counted(result.cases, 'case')}", "dim") if result.cases else ""
        )
        for finding in result.errors if quiet and result.errors else result.errors + result.warnings:
            severity = style(finding.severity, "fail" if finding.severity == "error" else "warning")
            yield f"        {one_line(result.file)}:{finding.line}: {severity}: {one_line(finding.message)}"
    if not quiet:
        summary = document(results)["summary"]
        files = counted(summary["total"], "file")
        yield f"\n{summary['passed']:,} of {files} valid, {summary['withWarnings']:,} with warnings"


def junit(results: Sequence[FileResult]) -> Iterator[str]:
    failures = sum(not result.valid for result in results)
    yield DECLARATION + opening(
        "testsuite", name="validation", tests=len(results), failures=failures, errors=0, skipped=0
    )
    for result in results:
        findings = result.errors + result.warnings
        said = "\n".join(f"line {finding.line}: {finding.message}" for finding in findings)
        inner = (
            element("system-out", said)
            if result.valid
            else element("failure", said, message=findings[0].message, type=findings[0].rule)
        )
        yield f"\n  {opening('testcase', classname='validation', name=result.file)}{inner}</testcase>"
    yield "\n</testsuite>\n"
