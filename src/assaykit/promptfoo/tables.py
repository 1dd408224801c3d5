"""Tests in CSV files and workbooks, whose `__` columns are settings and whose others are variables."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from assaykit.files.scenario_format import DatasetBlock
from assaykit.files.tables import read_records
from assaykit.files.tables.records import BadData, Unreadable, column_key
from assaykit.promptfoo.source import Lost, Node, Origin, is_code

# Any other word before a colon is part of the text that the answer must equal.
_TYPES = (
    r"i?contains(?:-a(?:ll|ny))?|(?:contains|is)-(?:html|json|sql|xml)|context-(?:faithfulness|recall|relevance)"
    r"|(?:agent|llm|search)-rubric|(?:answer|conversation)-relevance|model-graded-(?:closedqa|factuality)"
    r"|is-valid-(?:function|openai-function|openai-tools)-call|similar(?::(?:cosine|dot|euclidean))??"
    r"|trajectory:(?:goal-success|tool-args-match|step-count|tool-sequence|tool-used)|perplexity(?:-score)?"
    r"|trace-(?:error-spans|span-count|span-duration)|[bg]leu|classifier|cost|equals|factuality|finish-reason|g-eval"
    r"|guardrails|is-refusal|javascript|latency|levenshtein|meteor|moderation|pi|python|regex|rouge-n|ruby|skill-used"
    r"|starts-with|tool-call-f1|webhook|word-count"
)
_ASSERTION = re.compile(rf"(?s)(not-)?({_TYPES})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?")
_SHORT = {"fn:": "javascript", "eval:": "javascript", "grade:": "llm-rubric"}
_THRESHOLDS = {  # the types that take one in a cell, and its default there
    **dict.fromkeys(("answer-relevance", "context-faithfulness", "context-recall", "context-relevance"), 0.75),
    **dict.fromkeys(("cost", "latency", "levenshtein"), 0.75),
    "similar": 0.8,
}


def rows_of(path: Path, reference: Node, wanted: Iterable[str], sheet: str | None = None) -> list[Node]:
    """`wanted` names columns by which the header is known."""
    rows = []
    try:
        for line, columns, cells in read_records(
            path, DatasetBlock(file=path.name, sheet=sheet), {*map(column_key, wanted)}
        ):
            named = [(column, cell) for column, cell in zip(columns, cells, strict=False) if column]
            if len(row := dict(named)) < len(named):
                raise BadData("two columns have one name; number them, as in __expected1 and __expected2")
            if unreadable := next((cell for cell in row.values() if isinstance(cell, Unreadable)), None):
                raise BadData(unreadable.reason, line)
            row = {column: "" if cell is None else str(cell) for column, cell in row.items()}
            rows.append(Node(row, Origin(reference.files, path, line=line)))
    except BadData as bad:
        raise Lost(Node(None, Origin(reference.files, path, line=bad.place or 1)), str(bad)) from None
    return rows


def as_test(row: Node) -> Node:
    """An unknown `__` column stays a key of the test, which is then reported as any other would be."""
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    for column, cell in row.value.items():
        key = column.removeprefix("__")
        if key == column:
            test["vars"][column] = cell
        elif not cell.strip() or key == "metric" or key.startswith("config:"):
            continue
        elif key.startswith("expected"):
            test["assert"].append(_assertion(cell.strip()) | {"metric": row.value.get("__metric")})
        elif key in ("prefix", "suffix"):
            test["options"][key] = cell
        elif key.startswith("metadata:"):
            items = [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", cell)]
            test["metadata"][key.partition(":")[2].removesuffix("[]")] = items if key.endswith("[]") else cell
        else:
            known = key in ("description", "providerOutput", "threshold")
            test[key if known else column] = _number(cell) if key == "threshold" else cell
    for column, cell in row.value.items():
        if column.startswith("__config:") and cell.strip():
            which = re.fullmatch(r"__config:__expected([1-9]\d{0,3})?:threshold", column)
            if not which:
                test[column] = cell
            elif (number := int(which[1] or 1)) <= len(test["assert"]):
                test["assert"][number - 1]["threshold"] = _number(cell)
    return row.holding(test)


def _assertion(cell: str) -> dict[str, Any]:
    if short := next((start for start in _SHORT if cell.startswith(start)), None):
        return {"type": _SHORT[short], "value": cell.removeprefix(short).strip()}
    if cell.startswith("file://") and is_code(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    if not (found := _ASSERTION.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    negation, kind, threshold, value = found.groups()
    threshold = float(threshold) if threshold and kind in _THRESHOLDS else _THRESHOLDS.get(kind)
    return {"type": (negation or "") + kind, "value": value and value.strip(), "threshold": threshold}


def _number(cell: str) -> float | str:
    try:
        return float(cell)
    except ValueError:
        return cell
