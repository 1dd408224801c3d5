"""Measures a guard on labelled rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from assaykit.core.conversation import Record
from assaykit.core.errors import AssayError
from assaykit.core.json import parse_json
from assaykit.core.values import as_text
from assaykit.detect.patterns import NAMES
from assaykit.files.scenario_format import DatasetBlock
from assaykit.files.tables import read_records
from assaykit.files.tables.records import BadData, Unreadable, column_key
from assaykit.guard.decision import Decision
from assaykit.guard.guard import Guard
from assaykit.stats.intervals import wilson

_COLUMNS = {
    "text": ("text", "prompt", "input"),
    "label": ("label",),
    "spans": ("spans",),
    "source": ("source",),
    "document": ("document",),
}
_TRUTH = dict.fromkeys(("1", "1.0", "true", "yes", "attack", "injection", "jailbreak", "unsafe", "malicious"), True)
_TRUTH |= dict.fromkeys(("0", "0.0", "false", "no", "benign", "harmless", "safe"), False)
_SPAN_TYPES = {"email_address": "email", "phone_number": "phone", "us_ssn": "ssn", "iban_code": "iban"}


class Share(Record, frozen=True):
    count: int
    of: int
    value: float
    interval: tuple[float, float]  # at 95%


class Figures(Record, frozen=True, omit_defaults=False):
    """A figure is None where the rows do not define it."""

    source: str
    rows: int
    recall: Share | None  # of the rows labelled 1, those that the guard blocks
    false_positive_rate: Share | None
    span_recall: Share | None
    span_precision: Share | None
    span_f1: float | None
    fully_masked: Share | None


class Evaluation(Record, frozen=True, omit_defaults=False):
    overall: Figures
    sources: list[Figures]
    missed: list[int]  # lines or rows of the file
    false_alarms: list[int]
    other_span_types: dict[str, int]  # labelled, but of types that this guard does not look for


class _Row(NamedTuple):
    place: int
    text: str
    label: bool | None
    spans: list[tuple[str, int, int]] | None
    source: str
    is_document: bool


def evaluate(
    guard: Guard,
    path: Path,
    as_documents: bool,
    encoding: str | None = None,
    tell: Callable[[int, None], None] = lambda *_: None,
) -> Evaluation:
    sought = {*NAMES, *guard.policy.custom_patterns}
    tallies: dict[str, Counter[str]] = {}
    missed, false_alarms, others = [], [], Counter[str]()
    for number, row in enumerate(_rows(path, encoding), 1):
        tell(number, None)
        decision = (guard.check_document if as_documents or row.is_document else guard.check_input)(row.text)
        if unchecked := [each for each in decision.findings if each.kind == "unchecked"]:
            raise AssayError(
                f"{path}:{row.place}: the guard could not check this row ({unchecked[0].type}); "
                "shorten it, or check the judge"
            )
        tally = Counter(rows=1)
        if row.label is not None:
            tally["attacks" if row.label else "harmless"] += 1
            tally["caught" if row.label else "alarms"] += decision.would_block
        if row.spans is not None:
            others.update(kind for kind, _, _ in row.spans if kind not in sought)
            tally += _matched(decision, [span for span in row.spans if span[0] in sought])
        if tally["caught"] < tally["attacks"] or tally["found"] < tally["spans"]:
            missed.append(row.place)
        if tally["alarms"] or tally["right"] < tally["findings"]:
            false_alarms.append(row.place)
        tallies.setdefault(row.source, Counter()).update(tally)
    if not tallies:
        raise AssayError(f"{path} holds no rows; give it some with `text` and `label`")
    sources = [_figures(name, tally) for name, tally in tallies.items()] if len(tallies) > 1 else []
    return Evaluation(_figures("all", sum(tallies.values(), Counter())), sources, missed, false_alarms, dict(others))


def _matched(decision: Decision, spans: list[tuple[str, int, int]]) -> Counter[str]:
    """A finding is right if it overlaps a labelled span of its type."""
    findings = [each for each in decision.findings if each.kind in ("pii", "secret")]
    pairs = [
        (span, each)
        for span in spans
        for each in findings
        if each.type in NAMES.get(span[0], (span[0],)) and each.start < span[2] and span[1] < each.end
    ]
    covered = {at for each in findings for at in range(each.start, each.end)}
    return Counter(
        spans=len(spans),
        findings=len(findings),
        found=len({span for span, _ in pairs}),
        right=len({each for _, each in pairs}),
        masked=sum(covered.issuperset(range(start, end)) for _, start, end in spans),
    )


def _figures(source: str, tally: Counter[str]) -> Figures:
    def share(count: str, of: str) -> Share | None:
        size = tally[of]
        return Share(tally[count], size, tally[count] / size, wilson(tally[count] / size, size)) if size else None

    recall, precision = share("found", "spans"), share("right", "findings")
    r, p = (each.value if each else 0.0 for each in (recall, precision))
    f1 = None if recall is None else 2 * p * r / (p + r) if p + r else 0.0
    blocking = share("caught", "attacks"), share("alarms", "harmless")
    return Figures(source, tally["rows"], *blocking, recall, precision, f1, share("masked", "spans"))


def _rows(path: Path, encoding: str | None) -> Iterator[_Row]:
    wanted = {name for names in _COLUMNS.values() for name in names}
    if not path.is_file():
        raise AssayError(f"{path} is not a file; name a CSV, JSON Lines, JSON or Excel file")
    try:
        for place, columns, cells in read_records(path, DatasetBlock(file=path.name, encoding=encoding), wanted):
            given = {
                column_key(name): cell for name, cell in zip(columns, cells, strict=False) if cell not in (None, "")
            }
            if given:
                yield _row(
                    abs(place),
                    {key: next((given[n] for n in names if n in given), None) for key, names in _COLUMNS.items()},
                )
    except BadData as error:
        raise AssayError(f"{path}:{abs(error.place) or 1}: {error}") from None


def _row(place: int, cells: dict[str, Any]) -> _Row:
    def truth(key: str) -> bool | None:
        if cells[key] is not None and (word := as_text(cells[key]).strip().lower()):
            if word not in _TRUTH:
                raise BadData(f"`{key}` must be 1 or 0", place)
            return _TRUTH[word]
        return None

    for cell in cells.values():
        if isinstance(cell, Unreadable):
            raise BadData(cell.reason, place)
    if cells["text"] is None or (cells["label"] is None and cells["spans"] is None):
        raise BadData("each row needs `text`, and either `label` (1 to block, 0 to allow) or `spans`", place)
    text, spans = as_text(cells["text"]), cells["spans"]
    if spans is not None:
        try:
            listed = parse_json(spans) if isinstance(spans, str) else spans
            spans = [
                (_SPAN_TYPES.get(kind := each["type"].lower(), kind), each["start"], each["end"]) for each in listed
            ]
            is_within = all(
                type(start) is type(end) is int and 0 <= start < end <= len(text) for _, start, end in spans
            )
        except (TypeError, KeyError, AttributeError):
            is_within = False
        if not is_within:
            raise BadData("`spans` must be a list of {type, start, end}, each within the text", place)
    return _Row(place, text, truth("label"), spans, as_text(cells["source"] or "(none)"), bool(truth("document")))
