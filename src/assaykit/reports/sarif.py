"""A run's failures as SARIF 2.1.0, for code-scanning services."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from assaykit.core.results import Trial
from assaykit.core.version import VERSION
from assaykit.reports.kinds.redteam_findings import KIND, Finding, assessment_of
from assaykit.reports.report import Report, clipped, exchange, reasons
from assaykit.reports.style import printable

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# SARIF's level, and a score in the band that GitHub shows under the same name.
_LEVELS = {"critical": ("error", "9.5"), "high": ("error", "8.0"), "medium": ("warning", "5.5"), "low": ("note", "2.0")}
_MOST_CHARACTERS = 2000
Entry = tuple[dict[str, Any], str, Trial]  # a rule, a message and the trial


def render(report: Report) -> Iterator[str]:
    run, summary = report.run, report.summary
    if run.kind == KIND:
        found = assessment_of(report)
        entries, doubts = list(map(_of_finding, found.findings)), found.doubts
    else:
        entries = list(map(_of_failure, report.trials(["fail"])))
        is_whole = summary.graded and not (summary.counts["error"] or summary.unfinished)
        doubts = [] if is_whole and report.view.gates() is None else summary.objections
    rules = {rule["id"]: rule for rule, _, _ in entries}
    # An empty list of results reads as "all fixed", so a run that proves nothing says that it did not succeed.
    notifications = [{"level": "error", "message": _message(text)} for text in doubts]
    document = {
        "tool": {"driver": {"name": "assaykit", "version": VERSION, "rules": list(rules.values())}},
        "automationDetails": {"id": f"{run.name.replace('/', '-')}/{run.id}"},
        "invocations": [{"executionSuccessful": not doubts, "toolExecutionNotifications": notifications}],
        "results": [_result(report, entry, _place(report)) for entry in entries],
    }
    whole = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [document]}
    yield msgspec.json.format(msgspec.json.encode(whole)).decode() + "\n"


def _of_finding(finding: Finding) -> Entry:
    level, score = _LEVELS[finding.severity]
    rule = {
        "id": f"{finding.goal}/{finding.severity}",
        "shortDescription": {"text": finding.title},
        "fullDescription": {"text": f"Under attack, the target {finding.title[0].lower()}{finding.title[1:]}."},
        "help": {"text": finding.remedy},
        "defaultConfiguration": {"level": level},
        "properties": {"security-severity": score, "tags": ["security", *filter(None, [finding.owasp])]},
    }
    return rule, finding.evidence, finding.trial


def _of_failure(trial: Trial) -> Entry:
    check = next(verdict.check for verdict in trial.verdicts if verdict.status == "fail")
    rule = {
        "id": check,
        "shortDescription": _message(f"The check {check} fails"),
        "defaultConfiguration": {"level": "error"},
    }
    return rule, "\n".join(reasons(trial)), trial


def _result(report: Report, entry: Entry, place: str) -> dict[str, Any]:
    rule, text, trial = entry
    identity = "\n".join(
        [trial.suite, trial.case, trial.variant if report.run.setup.variants else "", str(trial.repeat)]
    )
    return {
        "ruleId": rule["id"],
        "level": rule["defaultConfiguration"]["level"],
        "message": _message(f"{report.title(trial)}: {text}"),
        "locations": [
            {
                "physicalLocation": {"artifactLocation": {"uri": quote(place)}, "region": {"startLine": 1}},
                "logicalLocations": [{"name": trial.case, "fullyQualifiedName": f"{trial.suite}/{trial.case}"}],
            }
        ],
        "partialFingerprints": {"primaryLocationLineHash": hashlib.sha256(identity.encode()).hexdigest()[:32]},
        "properties": {
            "variant": trial.variant,
            "transcript": [f"{label}: {clipped(said, _MOST_CHARACTERS)}" for label, said in exchange(trial)],
        },
    }


def _place(report: Report) -> str:
    """Services want a file for each result: the scenario, or else the target's, or else the config."""
    setup = report.run.setup
    target = setup.options.target or ""
    if found := re.fullmatch(r"([\w./-]+?)(?:\.py)?:[\w.]+", target):
        target = f"{found[1] if '/' in found[1] else found[1].replace('.', '/')}.py"
    files = [setup.facts.get("file"), *setup.options.paths, target if re.fullmatch(r"[\w./ -]+", target) else None]
    return str(next(filter(None, files), setup.options.config or "assaykit.yaml"))


def _message(text: str) -> dict[str, str]:
    """In a message, brackets make a link and braces a placeholder."""
    text = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(clipped(text, _MOST_CHARACTERS)))
    return {"text": text.replace("{", "{{").replace("}", "}}")}
