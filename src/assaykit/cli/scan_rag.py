"""`akit scan rag`."""

import argparse
import itertools
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

from assaykit.cli import run, run_flags
from assaykit.cli.console import complain, preparing, write_json, write_lines
from assaykit.cli.flags import SEVERAL, count
from assaykit.cli.parsing import Parser
from assaykit.cli.writing import written
from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.core.text import counted
from assaykit.reports.style import one_line
from assaykit.reports.units import dollars
from assaykit.scan.rag.kinds import KINDS
from assaykit.scan.rag.knowledge import KnowledgeBase
from assaykit.scan.rag.testset import DEFAULT_COUNT, DEFAULT_NAME, DEFAULT_SEED, Brief, Scan, Unwritten, Written
from assaykit.scan.saving import refuse_to_replace
from assaykit.sdk.project import Project
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied

_TESTSET = "rag-testset"
_OF_A_RUN = ("ci", "min_pass_rate", "export", "output", "repeat")


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, parser())
    brief, options = _brief(flags), replace(options, output_format="both")
    if options.asks_for_baseline:
        return _ask_again(flags, options)
    if flags.save_suite:
        refuse_to_replace(Path(flags.save_suite))
    with preparing("reading the documents") as steps:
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
        testset = written(scan.write, scan.account)
    except Unwritten as unwritten:
        complain(str(unwritten))
        return 1
    if path:
        testset.save(path, options, Supplied())
    if not scan.has_target:
        scan.account.settle()
        return _announce(testset, path, flags.json)
    with preparing("reading the questions"):
        session = Session.start(options, Supplied(generated=testset.generated()))
    judge = f" --judge {flags.judge}" if flags.judge else ""
    hints = [f"ask the same questions again with: akit run {path}{judge}"] if path else []
    status = run.carry_out(session, flags, write=lambda _: hints)
    scan.account.settle()
    return status


def _ask_again(flags: argparse.Namespace, options: Options) -> int:
    """New questions would share no case with the baseline."""
    from assaykit.sdk.comparisons.gating import file_of_baseline

    saved = [Path(flags.save_suite)] if flags.save_suite else sorted(Path().glob(f"{_TESTSET}*.yaml"))
    name = None if flags.save_suite else flags.name or DEFAULT_NAME
    with preparing("reading the questions"):
        path = file_of_baseline(Project(options.config), options, [each for each in saved if each.is_file()], name)
    if not path:
        missing = flags.save_suite or f"{_TESTSET}.yaml for `{name}`"
        raise AssayError(
            f"a baseline holds only for its own questions, and there is no {missing}; "
            "name their file with --save-suite, or scan with no baseline and then use `akit baseline set latest`"
        )
    complain(f"a baseline needs the same questions, so those in {path} are asked and no document is read", "note")
    options = replace(options, paths=(str(path),))
    if flags.dry_run:
        return run.dry_run(flags, options)
    with preparing("reading the questions"):
        session = Session.start(options)
    return run.carry_out(session, flags)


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
    run_flags.refuse_empty(flags, "documents", "kinds", "languages", "columns", "name", "description")
    run_flags.refuse_empty(flags, "writer", "embedder", "save_suite")
    if not (flags.target or flags.model):
        names = (*_OF_A_RUN, "provider", *(flag[2:].replace("-", "_") for flag in run_flags.OF_A_BASELINE))
        given = [name for name in names if getattr(flags, name) not in (None, False, [])]
        if given or flags.summary != "text":
            flag = "--" + (given or ["summary"])[0].replace("_", "-")
            raise AssayError(
                f"with no --target or -m the questions are only written, so {flag} does not apply; leave it out"
            )
    kinds, languages = (
        [word.strip() for each in values for word in each.split(",") if word.strip()]
        for values in (flags.kinds, flags.languages)
    )
    plain = {
        name: getattr(flags, name) for name in ("name", "description", "single_turn", "seed", "writer", "embedder")
    }
    return Brief(size=flags.questions, kinds=kinds, languages=languages, **plain)


def parser() -> Parser:
    parser = Parser(
        "scan rag DOCS ... [options]",
        "Write questions from your documents, ask them of a RAG application, and find which part of it fails.\n"
        "The questions are saved as a scenario file. With no target, that is all it does.\n"
        "Against a baseline it writes none, and asks the saved ones again.",
        "akit scan rag docs/ --target app.py:answer --judge openai:gpt-4o-mini --min-pass-rate 0.8",
    )
    add, share = parser.add, parser.share
    add("documents", nargs="+", metavar="DOCS", help="folders or files of Markdown, text, HTML and PDF, or tables")
    share("--config")

    parser.section("what to test")
    share("--target", "--provider")
    share("--model", help="a model, to see what it knows with no documents")
    share("--judge", "--name")

    parser.section("which questions")
    add("--questions", type=count, metavar="N", help=f"how many (default: {DEFAULT_COUNT}, or two for each passage)")
    add("--kinds", metavar="KIND", help=f"only these: {', '.join(KINDS)}", **SEVERAL)
    share("--languages", "--single-turn", "--description")
    add("--writer", metavar="MODEL", help="the model that writes them (default: the judge)")
    add("--embedder", metavar="MODEL", help="an embedding model, to relate passages by meaning and not by words")
    share("--seed", default=DEFAULT_SEED)

    parser.section("for a table")
    add("--columns", metavar="NAME", help="those that hold the text (default: all but ids and labels)", **SEVERAL)
    share("--sheet", "--encoding")

    run_flags.add_call_flags(parser)
    share("--repeat", help="ask each question N times")
    share("--dry-run")

    run_flags.add_result_flags(parser)
    share("--save-suite", help=f"where to write the questions (default: {_TESTSET}.yaml)")
    share("--redact", "--redact-patterns")
    run_flags.add_baseline_flags(parser)
    return parser
