"""Writes a scan's findings as an ordinary scenario file."""

from pathlib import Path

from assaykit.core.generated import Generated
from assaykit.reports.kinds.redteam_findings import assessment_of
from assaykit.reports.report import Report
from assaykit.scan.saving import refuse_to_replace, save_scenario


def save_findings(report: Report, generated: Generated, path: Path, secrets: frozenset[str] = frozenset()) -> int:
    """Returns how many cases it wrote. With none, it writes no file. `secrets` are the run's credentials."""
    refuse_to_replace(path)
    ((source, document),) = generated.documents.items()
    trials = {finding.case: finding.trial for finding in reversed(assessment_of(report).findings)}
    cases = [dict(case) for case in document["cases"] if case["id"] in trials]
    for case in cases:
        if any(isinstance(turn, dict) and "attack" in turn for turn in case["turns"]):  # the words that worked
            case["turns"] = [turn.messages[-1].content for turn in trials[case["id"]].trace.turns]
    if not cases:
        return 0
    about = {"name": f"{document['name']} findings", "description": f"The attacks that worked in run {report.run.id}."}
    save_scenario(document | about | {"cases": cases}, source, report.run.setup.options, path, secrets)
    return len(cases)
