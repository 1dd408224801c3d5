"""`akit scan rag`."""

import argparse
import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.cli import run, run_flags
from assaykit.cli.console import Parser, complain, number, stdout_reserved, write_json, write_lines
from assaykit.cli.writing import written
from assaykit.core.errors import AssayError
from assaykit.core.text import counted
from assaykit.reports.report import dollars
from assaykit.reports.style import one_line
from assaykit.scan.rag.kinds import KINDS
from assaykit.scan.rag.knowledge import KnowledgeBase
from assaykit.scan.rag.testset import DEFAULT_COUNT, DEFAULT_SEED, Brief, Scan, Unwritten, Written
from assaykit.scan.saving import refuse_to_replace
from assaykit.sdk.progress import Steps
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied

_TESTSET = "rag-testset"
_OF_A_RUN = ("ci", "min_pass_rate", "export", "output", "repeat")


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, _parser())
    brief, steps, options = _brief(flags), Steps(), replace(options, output_format="both")
    if flags.save_suite:
        refuse_to_replace(Path(flags.save_suite))
    with stdout_reserved():
        table = {"columns": flags.columns, "sheet": flags.sheet, "encoding": flags.encoding}
        knowledge = KnowledgeBase.from_files(*flags.documents, **table, tell=steps.of("reading files"))
        scan = Scan(knowledge, brief, options, Supplied(), flags.dry_run)
        estimate = scan.estimate() if flags.dry_run else None
    if estimate:
        return run.show_estimate(estimate, flags)
    path = _where_to_save(flags.save_suite, scan)
    for notice in scan.notices:
        complain(notice, "warning")
    complain(scan.intent, "note")
    try:
        with stdout_reserved():
            testset = written(scan.write(steps), scan.account)
    except Unwritten as unwritten:
        complain(str(unwritten))
        return 1
    if path:
        testset.save(path, options, Supplied())
    if not scan.has_target:
        scan.account.settle()
        return _announce(testset, path, flags.json)
    with stdout_reserved():
        session = Session.start(options, Supplied(generated=testset.generated()))
    judge = f" --judge {flags.judge}" if flags.judge else ""
    hints = [f"ask the same questions again with: akit run {path}{judge}"] if path else []
    status = run.carry_out(session, flags, write=lambda _: hints)
    scan.account.settle()
    return status


def _where_to_save(named: str | None, scan: Scan) -> Path | None:
    """An earlier test set may have been edited, so it is never replaced. Redaction keeps one from being left about."""
    if named or (scan.account.is_private and scan.has_target):
        return Path(named) if named else None
    names = (Path(f"{_TESTSET}{f'-{at}' if at > 1 else ''}.yaml") for at in itertools.count(1))
    path = next(name for name in names if not name.exists())
    if path.stem != _TESTSET:
        complain(f"writing new questions to {path}; `akit run {_TESTSET}.yaml` asks the earlier ones", "note")
    return path


def _announce(testset: Written, path: Path | None, as_json: bool) -> int:
    shortfall, spend = testset.shortfall, testset.spend
    assert shortfall
    if as_json:
        write_json(
            {"file": str(path), "calls": spend.calls, "cost_usd": spend.cost_usd} | msgspec.to_builtins(shortfall)
        )
    else:
        cost = "cost unknown" if spend.cost_usd is None else dollars(spend.cost_usd)
        lines = [f"{path}: {shortfall.account}", f"{counted(spend.calls, 'call')} · {cost}"]
        write_lines(map(one_line, [*lines, f"run it with: akit run {path} --target TARGET"]), sys.stdout)
    if shortfall.is_thin:
        complain("under half of the questions could be written; name a stronger model with --writer")
    return int(shortfall.is_thin)


def _brief(flags: argparse.Namespace) -> Brief:
    for name in (
        "documents",
        "kinds",
        "languages",
        "columns",
        "name",
        "description",
        "writer",
        "embedder",
        "save_suite",
    ):
        values = getattr(flags, name)  # an unset shell variable must not quietly change the scan
        if any(not each.strip(", ") for each in ([values] if isinstance(values, str) else values or ())):
            raise AssayError(f"{'a path' if name == 'documents' else '--' + name.replace('_', '-')} is empty")
    if not (flags.target or flags.model):
        given = [name for name in (*_OF_A_RUN, "provider") if getattr(flags, name) not in (None, False, [])]
        if given or flags.summary != "text":
            flag = "--" + (given or ["summary"])[0].replace("_", "-")
            raise AssayError(f"with no --target or -m the questions are only written, so {flag} does not apply")
    kinds, languages = (
        [word.strip() for each in values for word in each.split(",") if word.strip()]
        for values in (flags.kinds, flags.languages)
    )
    plain = {
        name: getattr(flags, name) for name in ("name", "description", "single_turn", "seed", "writer", "embedder")
    }
    return Brief(size=flags.questions, kinds=kinds, languages=languages, **plain)


def _parser() -> Parser:
    parser = Parser(
        "scan rag DOCS ... [options]",
        "Write questions from your documents, ask them of a RAG application, and find which part of it fails.\n"
        "The questions are saved as a scenario file. With no target, that is all it does.",
        "akit scan rag docs/ --target app.py:answer --judge openai:gpt-4o-mini --min-pass-rate 0.8",
    )
    count = number(int, 1)
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    about = "folders or files of Markdown, text, HTML and PDF, or tables"
    parser.add_argument("documents", nargs="+", metavar="DOCS", help=about)
    parser.add_config()

    add: Callable[..., object] = parser.add_argument_group("what to test").add_argument
    add("--target", metavar="TARGET", help="your own system: module:function, a URL or a YAML file")
    add("-p", "--provider", metavar="NAME", help="one of those that `akit providers` lists")
    add("-m", "--model", action="append", metavar="MODEL", help="a model, to see what it knows with no documents")
    add("--judge", metavar="MODEL", help="the model that judges the answers")
    add("--name", metavar="NAME", help="the test set's name, which its baseline goes by")

    add = parser.add_argument_group("which questions").add_argument
    add("--questions", type=count, metavar="N", help=f"how many (default: {DEFAULT_COUNT}, or two for each passage)")
    add("--kinds", metavar="KIND", help=f"only these: {', '.join(KINDS)}", **several)
    add("--languages", metavar="CODE", help="of the questions (default: en)", **several)
    add("--single-turn", action="store_true", help="leave out conversations")
    add("--description", metavar="TEXT", help="of the application and its users")
    add("--writer", metavar="MODEL", help="the model that writes them (default: the judge)")
    add("--embedder", metavar="MODEL", help="an embedding model, to relate passages by meaning and not by words")
    add(
        "--seed",
        type=number(int, 0),
        default=DEFAULT_SEED,
        metavar="N",
        help=f"picks passages (default: {DEFAULT_SEED})",
    )

    add = parser.add_argument_group("for a table").add_argument
    add("--columns", metavar="NAME", help="those that hold the text (default: all but ids and labels)", **several)
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--encoding", metavar="NAME", help="if it is not UTF-8")

    add = run_flags.add_call_flags(parser)
    add("--repeat", type=count, metavar="N", help="ask each question N times")
    add("--dry-run", action="store_true", help="estimate the calls and their cost, without making any")

    add = run_flags.add_result_flags(parser)
    add("--save-suite", metavar="FILE", help=f"where to write the questions (default: {_TESTSET}.yaml)")
    add("--redact", action="store_true", help="mask personal data and secrets in what is stored")
    add("--redact-patterns", metavar="PATTERN", help="pattern names or regexes to mask", **several)
    return parser
