"""Baselines as a file to commit: JSON, with one case to a line so that its changes can be reviewed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from assaykit.core.conversation import Record
from assaykit.core.errors import AssayError
from assaykit.core.sheet import Column, LoadSheet, Sheet, Sheets, Standing
from assaykit.files.document import read_text

Count = Annotated[int, Meta(ge=0, le=10**7)]
_REMEDY = "restore it, or delete it and write it anew with `akit baseline export`"


class _Case(Record, frozen=True, forbid_unknown_fields=True):
    id: str
    passed: Count = 0
    failed: Count = 0
    errors: Count = 0
    score: Annotated[float, Meta(ge=0, le=1)] = 0.0
    digest: str | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    output: str | None = None
    reason: str | None = None


class _Entry(Record, frozen=True, kw_only=True):
    scenario: str
    variant: str = ""
    run: str
    tokens: int | None = None
    settings: dict[str, str]
    load: LoadSheet | None = None
    cases: list[_Case]


class _Version(Record, frozen=True):
    assaykit_baselines: int


class _File(Record, frozen=True):
    assaykit_baselines: Literal[1]
    baselines: list[_Entry]


def read_baselines(path: Path) -> Sheets:
    text = read_text(path)
    try:
        if (version := msgspec.json.decode(text, type=_Version).assaykit_baselines) > 1:
            raise AssayError(f"{path} was written by a newer assaykit (format {version}); upgrade to read it")
        file = msgspec.json.decode(text, type=_File)
    except (msgspec.DecodeError, RecursionError) as error:
        raise AssayError(f"{path} is not a baseline file: {_cause(text, error)}; {_REMEDY}") from None
    sheets: Sheets = {}
    for entry in file.baselines:
        sheet = sheets.setdefault(entry.scenario, Sheet(entry.run, {}, tokens=entry.tokens, load=entry.load))
        column = Column({case.id: _standing(case) for case in entry.cases}, entry.settings)
        if len(column.cases) < len(entry.cases) or entry.variant in sheet.columns:
            raise AssayError(f"{path} lists `{entry.scenario}`, or one of its cases, twice; {_REMEDY}")
        sheet.columns[entry.variant] = column
    return sheets


def render(sheets: Sheets) -> Iterator[str]:
    yield '{"assaykit_baselines": 1, "baselines": ['
    columns = [(suite, *pair) for suite in sorted(sheets) for pair in sheets[suite].columns.items()]
    for index, (suite, variant, column) in enumerate(columns):
        sheet = sheets[suite]
        entry = _Entry(
            scenario=suite,
            variant=variant,
            run=sheet.run_id,
            tokens=sheet.tokens,
            settings=column.settings,
            load=sheet.load,
            cases=[],
        )
        yield f"{',' * bool(index)}\n {_json(entry).removesuffix(']}')}"
        for at, case in enumerate(sorted(column.cases)):
            yield f"{',' * bool(at)}\n  {_json(_case(case, column.cases[case]))}"
        yield "\n ]}"
    yield "\n]}\n"


def _cause(text: str, error: Exception) -> str:
    def line_at(byte: int) -> str:
        return "line " + str(content.count(b"\n", 0, byte) + 1)

    content = text.encode()
    if (conflict := content.find(b"\n<<<<<<< ")) >= 0:
        return f"it holds a merge conflict ({line_at(conflict + 1)})"
    return re.sub(r"byte (\d+)(?=\)$)", lambda place: line_at(int(place[1])), str(error))


def _standing(case: _Case) -> Standing:
    score_sum = case.score * (case.passed + case.failed)
    figures = case.passed, case.failed, case.errors, score_sum, case.cost_usd, case.latency_ms
    return Standing(case.digest, *figures, output=case.output, reason=case.reason)


def _case(name: str, of: Standing) -> _Case:
    score = min(1.0, of.score_sum / of.graded) if of.graded else 0.0
    cost = of.cost_usd and round(of.cost_usd, 12)
    return _Case(name, of.passed, of.failed, of.errors, score, of.digest, cost, of.latency_ms, of.output, of.reason)


def _json(value: Record) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
