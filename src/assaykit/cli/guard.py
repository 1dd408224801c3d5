"""`akit guard`."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from assaykit.cli.console import write_json, write_lines
from assaykit.cli.flags import SEVERAL, rate
from assaykit.cli.menu import Menu
from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError
from assaykit.core.text import well_formed
from assaykit.guard import Decision, Guard
from assaykit.guard.loading import without_limits
from assaykit.reports.style import Style, one_line, printable
from assaykit.sdk.progress import working

if TYPE_CHECKING:
    from assaykit.guard.evaluating import Evaluation, Share

MENU = Menu(
    "akit guard",
    "Check text for injections, personal data and secrets, or measure how well a guard does so.",
    {
        "commands": {
            "check": "Check texts or files, and print them masked",
            "eval": "Measure recall and false positives on labelled rows",
        }
    },
    "akit guard check 'Write to ada@example.com'",
)


def main(arguments: list[str]) -> int:
    command = MENU.choose(arguments)
    return {"check": _check, "eval": _eval}[command](parser(command).parse(arguments[1:]))


def parser(command: str) -> Parser:
    if command == "check":
        parser = Parser(
            "guard check [TEXT ...] [options]",
            "Check texts, files or standard input. The masked text goes to standard output, and the findings to\n"
            "standard error. The exit status is 1 if anything is blocked.",
            "akit guard check 'Write to ada@example.com'",
        )
        parser.add("texts", nargs="*", metavar="TEXT", help="a text, the path of a file, or - for standard input")
        parser.add("-f", "--file", metavar="FILE", help="files that must exist", **SEVERAL)
    else:
        parser = Parser(
            "guard eval DATA [options]",
            "Measure a guard on rows with `text`, and `label` (1 to block, 0 to allow) or `spans` of personal data.",
            "akit guard eval rows.jsonl --min-recall 60% --max-false-positives 2%",
        )
        parser.add("data", metavar="DATA", help="a CSV, JSON Lines, JSON or Excel file")
        parser.add("--min-recall", type=rate, metavar="RATE", help="exit with 1 below this")
        parser.add("--max-false-positives", type=rate, metavar="RATE", help="exit with 1 above this")
        parser.share("--encoding")
    stages = ("input", "document", "output") if command == "check" else ("input", "document")
    parser.add("--policy", metavar="FILE", help="a policy file; its limits and breaker do not apply here")
    parser.add("--mode", metavar="NAME", help="observe, selective or strict, in place of the policy's")
    parser.add("--as", dest="stage", choices=stages, default="input", help="what the text is (default: input)")
    parser.share("--judge", help="a judge for doubtful cases and the rules that need one")
    parser.share("--json")
    return parser


def _check(flags: argparse.Namespace) -> int:
    guard = _guard(flags)
    check = getattr(guard, f"check_{flags.stage}")
    texts = list(_texts(flags))
    with working("checking"):
        results: list[tuple[str, str, Decision]] = [(name, text, check(text)) for name, text in texts]
    if flags.json:
        documents = [{"source": name, **msgspec.structs.asdict(decision)} for name, _, decision in results]
        write_json({"allowed": all(decision for _, _, decision in results), "results": documents})
    for name, text, decision in () if flags.json else results:
        write_lines(_findings(name, text, decision, Style(sys.stderr)), sys.stderr)
        if decision.allowed:
            shown = printable(decision.text) if sys.stdout.isatty() else decision.text
            print(shown, end="" if shown.endswith("\n") else "\n", flush=True)
    return 0 if all(decision for _, _, decision in results) else 1


def _texts(flags: argparse.Namespace) -> Iterator[tuple[str, str]]:
    from assaykit.files.document import read_text

    for number, given in enumerate(flags.texts or ([] if flags.file else ["-"]), 1):
        if given == "-":
            if sys.stdin.isatty():
                raise AssayError("give a text or a file to check, or pipe one in")
            try:
                yield "stdin", sys.stdin.buffer.read().decode("utf-8-sig")
            except UnicodeDecodeError:
                raise AssayError("standard input is not UTF-8; convert it to that first") from None
        elif len(given) < 255 and given and Path(given).exists():
            yield given, read_text(Path(given))
        elif (
            len(given.split()) == 1
            and Path(given).suffix.lower() in (".txt", ".md", ".json", ".jsonl", ".csv", ".html", ".log")
            and "://" not in given
        ):
            raise AssayError(f"{given} does not exist; to check those characters as text, pipe them in")
        else:
            yield f"text {number}", well_formed(given)
    yield from ((file, read_text(Path(file))) for file in flags.file)


def _findings(name: str, text: str, decision: Decision, style: Style) -> Iterator[str]:
    line, done = 1, 0
    for each in sorted(decision.findings, key=lambda each: each.start):
        line, done = line + text.count("\n", done, each.start), each.start
        column = each.start - text.rfind("\n", 0, each.start)
        action = "mask" if each.action == "transform" else each.action
        yield one_line(f"{name}:{line}:{column}: {action} {each} ({each.severity}, rule {each.rule})")
    yield f"{one_line(name)}: " + (style("allowed", "pass") if decision else style("blocked", "fail", "bold"))


def _eval(flags: argparse.Namespace) -> int:
    from assaykit.guard.evaluating import evaluate

    with working("checking the rows") as steps:
        tell = steps.of("checking row")
        found = evaluate(_guard(flags), Path(flags.data), flags.stage == "document", flags.encoding, tell)
    recall, alarms = found.overall.recall or found.overall.span_recall, found.overall.false_positive_rate
    objections = []
    if flags.min_recall is not None and not (recall and recall.value >= flags.min_recall):
        objections.append(f"recall is {_share(recall)}, and must be at least {flags.min_recall:.1%}")
    if flags.max_false_positives is not None and not (alarms and alarms.value <= flags.max_false_positives):
        objections.append(f"false positives are {_share(alarms)}, and must be at most {flags.max_false_positives:.1%}")
    if flags.json:
        write_json({"passed": not objections, **msgspec.structs.asdict(found)})
    else:
        write_lines(_figures(found), sys.stdout)
    write_lines(objections, sys.stderr)
    return 1 if objections else 0


def _figures(found: "Evaluation") -> Iterator[str]:
    for figures in (*found.sources, found.overall):
        yield f"{one_line(figures.source)}: {figures.rows:,} rows"
        shares = {"recall": figures.recall, "false positives": figures.false_positive_rate}
        shares |= {"span recall": figures.span_recall, "span precision": figures.span_precision}
        shares |= {"fully masked": figures.fully_masked}
        yield from (f"  {name:<17}{_share(share)}" for name, share in shares.items() if share)
        if figures.span_f1 is not None:
            yield f"  {'span F1':<17}{figures.span_f1:.1%}"
    for title, places in (("missed", found.missed), ("false alarms", found.false_alarms)):
        if places:
            yield f"{title}, by line: {', '.join(map(str, places[:20]))}" + (", …" if len(places) > 20 else "")
    if found.other_span_types:
        yield one_line(f"not looked for, so not counted: {', '.join(found.other_span_types)}")


def _share(share: "Share | None") -> str:
    if share is None:
        return "unknown"
    low, high = share.interval
    return f"{share.value:.1%} ({share.count:,} of {share.of:,}; 95% interval {low:.1%} to {high:.1%})"


def for_a_run(file: str, has_budget: bool) -> str:
    """The policy in a file, or the `default` one, as `Options.guard` holds it."""
    policy = without_limits(None if file == "default" else file, {})
    if policy.mode == "observe":
        raise AssayError(f"{file} only observes, so it would stop nothing; try it with `mode: selective` or `strict`")
    if has_budget and policy.judge.model:
        raise AssayError(
            "--budget cannot be kept, because a run does not count the calls of a guard's judge; leave one out"
        )
    Guard(policy)  # which refuses a policy that lacks its judge
    return msgspec.json.encode(policy).decode()


def _guard(flags: argparse.Namespace) -> Guard:
    return Guard(without_limits(flags.policy, {"mode": flags.mode} if flags.mode else {}), judge=flags.judge)
