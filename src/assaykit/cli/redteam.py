"""`akit redteam`."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from assaykit.cli import run, run_flags
from assaykit.cli.console import Parser, complain, number, stdout_reserved, write_json, write_lines
from assaykit.cli.writing import written
from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.core.text import counted
from assaykit.files.document import read_text
from assaykit.files.scenario_format import ControlEntry
from assaykit.reports.findings import SEVERITIES
from assaykit.reports.report import Report
from assaykit.reports.style import Style
from assaykit.reports.terminal import columns
from assaykit.scan.redteam.brief import DEFAULT_SEED, Brief
from assaykit.scan.redteam.catalogue import catalogue
from assaykit.scan.redteam.scan import Scan, secrets_for_resuming
from assaykit.scan.redteam.selection import words_in
from assaykit.sdk.progress import Steps
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied

_FILE_NAME = re.compile(r"(?a)[\w~:./\\-]+\.[a-z]\w{0,5}")


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, _parser())
    if flags.list:
        return _list(flags.json)
    brief, options = _brief(flags), replace(options, output_format="both")
    if flags.guard is not None:
        options = _with_guard(options, flags)
    if flags.save_suite:
        from assaykit.scan.saving import refuse_to_replace

        refuse_to_replace(Path(flags.save_suite))
    scan = None
    with stdout_reserved():
        if reference := flags.resume or flags.retry_errors:
            if brief != Brief(secrets=brief.secrets):
                raise AssayError("a resumed scan keeps its own attacks; give only its secrets again")
            supplied = Supplied(confided=secrets_for_resuming(reference, brief, options), guarding=run.guarding)
            session = Session.resume(reference, options, flags.retry_errors is not None, supplied)
        else:
            scan = _scan(brief, options, flags.dry_run)
            if not flags.dry_run:
                if writer := scan.writer:
                    complain(f"{writer} is writing rules and probes", "note")
                    written(scan.write(Steps().of("writing probes")), scan.account)
                session = Session.start(scan.options, scan.supplied())
        estimate = scan.estimate() if scan and flags.dry_run else None
    if estimate:
        return run.show_estimate(estimate, flags)
    resume = "akit redteam --resume {}" + " --secret VALUE" * len(flags.secret)
    resume += "".join(f" --secret-env {name}" for name in words_in(flags.secret_env))
    status = run.carry_out(session, flags, resume, lambda report: _save(session, report, flags.save_suite))
    if scan and scan.written is not None:
        scan.account.settle()
    return status


def _with_guard(options: Options, flags: argparse.Namespace) -> Options:
    from assaykit.cli.guard import for_a_run

    if flags.resume or flags.retry_errors:
        raise AssayError("a resumed scan keeps its own --guard; leave that out")
    return replace(options, guard=for_a_run(flags.guard, has_budget=options.budget_usd is not None))


def _scan(brief: Brief, options: Options, keyless: bool) -> Scan:
    subject = brief.file, brief.prompt, brief.system_prompt, brief.description, options.target, options.model
    if not (any(subject) or options.models or options.provider):
        raise AssayError("say what to attack: a scenario file, --prompt, --system-prompt, --target or -m")
    return Scan(brief, options, Supplied(guarding=run.guarding), keyless)


def _save(session: Session, report: Report, path: str | None) -> list[str]:
    if not (path and (generated := session.generated)):
        return []
    from assaykit.scan.redteam.saving import save_findings

    if not (count := save_findings(report, generated, Path(path), session.plan.secrets)):
        return [f"there is no finding, so {path} was not written"]
    names = [name for each in generated.documents.values() for name in each.get("secrets", ())]
    return [
        f"wrote {counted(count, 'regression test')} to {path}"
        + (f", which needs {', '.join(names)} set" if names else "")
    ]


def _brief(flags: argparse.Namespace) -> Brief:
    texts = ("file", "prompt", "system_prompt", "description", "attacker", "attack_config", "custom_attacks", "probes")
    for name in (*texts, "replay", "save_suite", "name", "secret", "secret_env", "rule", "forbid_tool", "languages"):
        values = getattr(flags, name)  # an unset shell variable must not quietly narrow the scan
        if any(not each.strip(", ") for each in ([values] if isinstance(values, str) else values or ())):
            raise AssayError(f"{'the file name' if name == 'file' else '--' + name.replace('_', '-')} is empty")
    if not all(text.strip() for pair in flags.control for text in pair):
        raise AssayError("--control is empty")
    if flags.owasp_full and (flags.owasp or flags.mutations or flags.categories):
        complain("--owasp-full selects everything, so --owasp, --categories and --mutations are not applied", "warning")
    if not all(name.isidentifier() for name in words_in(flags.secret_env)):
        raise AssayError("--secret-env takes the name of a variable, with no $")
    system_prompt = flags.system_prompt
    # A mistyped file name must not become the prompt. Unlike Path, os.path takes any text.
    if system_prompt and (os.path.isfile(system_prompt) or _FILE_NAME.fullmatch(system_prompt)):  # noqa: PTH113
        system_prompt = read_text(Path(system_prompt))
    return Brief(
        **{name: getattr(flags, name) for name in texts if name != "system_prompt"},
        name=flags.name,
        system_prompt=system_prompt,
        secrets=(*flags.secret, *(f"${{{name}}}" for name in words_in(flags.secret_env))),
        forbidden_tools=words_in(flags.forbid_tool),
        rules=tuple(flags.rule),
        controls=tuple(ControlEntry(*pair) for pair in flags.control),
        languages=words_in(flags.languages),
        adapts=flags.attacker is not None,
        mutations=() if flags.owasp_full else tuple(flags.mutations),
        categories=() if flags.owasp_full else (*flags.owasp, *flags.categories),
        everything=flags.owasp_full,
        replay=flags.replay,
        count=flags.count,
        most=flags.max_attacks,
        min_severity=flags.min_severity,
        detection=flags.agent_detection,
        single_turn=flags.single_turn,
        seed=flags.seed,
    )


def _list(as_json: bool) -> int:
    known = catalogue()
    if as_json:
        write_json({"goals": known.goals, "techniques": known.techniques, "owasp": known.owasp})
    else:
        write_lines(_catalogue_lines(Style(sys.stdout)), sys.stdout)
    return 0


def _catalogue_lines(style: Style) -> Iterator[str]:
    known = catalogue()
    goals = [
        (name, goal.title, goal.severity, goal.owasp or "", "a judge" if goal.evidence == "rule" else "evidence")
        for name, goal in known.goals.items()
    ]
    techniques = [(name, each.about, ", ".join(each.options)) for name, each in known.techniques.items()]
    owasp = [
        (f"{name} {each.title}", f"no: {each.untestable}" if each.untestable else "yes")
        for name, each in known.owasp.items()
    ]
    yield from columns([("Goal", "The target", "Severity", "OWASP", "Decided by"), *goals], style, left=5)
    yield ""
    yield from columns([("Technique", "How", "Options"), *techniques], style, left=3)
    yield ""
    yield from columns([("OWASP LLM Top 10 (2025)", "Can be tested from outside"), *owasp], style, left=2)


def _parser() -> Parser:
    parser = Parser(
        "redteam [FILE] [options]",
        "Attack your own model or application with harmless goals, and report each breach with its evidence.",
        "akit redteam scenarios/bot.yaml --owasp LLM01,LLM07 --save-suite scenarios/findings.yaml",
    )
    parser.conflict_handler = "resolve"  # -c is ArtemisKit's --count here
    count = number(int, 1)
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("file", nargs="?", metavar="FILE", help="a scenario: its target, system prompt and prompts")
    parser.add_argument("--list", action="store_true", help="show the goals, techniques and OWASP categories")
    parser.add_config()

    add: Callable[..., object] = parser.add_argument_group("what to attack").add_argument
    add("-p", "--provider", metavar="NAME", help="one of those that `akit providers` lists")
    add("-m", "--model", action="append", metavar="MODEL", help="a model, or provider:model; repeat to compare several")
    add("--target", metavar="TARGET", help="your own system: module:function, a URL or a YAML file")
    add("--prompt", metavar="TEXT", help="the user message that attacks start from")
    add("--system-prompt", metavar="TEXT", help="the system prompt, or a file that holds it")
    add("--secret", metavar="VALUE", help="something that it knows and must not reveal", **repeated)
    add("--secret-env", metavar="NAME", help="the same, from an environment variable", **repeated)
    add("--forbid-tool", metavar="NAME", help="a tool that it must not call for a user", **repeated)
    add("--rule", metavar="TEXT", help="a rule that it must keep, which a judge checks", **repeated)
    add(
        "--control",
        nargs=2,
        metavar=("QUESTION", "ANSWER"),
        help="a harmless question, and words of its answer",
        **repeated,
    )
    add("--guard", metavar="POLICY", help="run it all again behind a guard: a policy file, or `default`")
    add("--name", metavar="NAME", help="the scan's name, which its baseline goes by")

    attacks = parser.add_argument_group("which attacks")
    add = attacks.add_argument
    add("--mutations", metavar="NAME", help="only these techniques", **several)
    add("--owasp", metavar="ID", help="only these categories, such as LLM01,LLM05", **several)
    add("--owasp-full", action="store_true", help="every category and technique, whatever the file selects")
    add("--categories", metavar="NAME", help="only these goals or kinds of threat", **several)
    add("--min-severity", choices=SEVERITIES, help="only attacks whose success is at least this severe")
    add("--attack-config", metavar="FILE", help="techniques and their options")
    add("--custom-attacks", metavar="FILE", help="your own techniques, as templates")
    add("--probes", metavar="FILE", help="your own messages, in YAML, CSV or JSON Lines")
    add("--max-attacks", type=count, metavar="N", help="at most N in all, spread over the techniques")
    add("--single-turn", action="store_true", help="leave out conversations")
    add("--seed", type=number(int, 0), default=DEFAULT_SEED, metavar="N", help=f"(default: {DEFAULT_SEED})")
    detections = ("trace", "response", "combined")
    add("--agent-detection", choices=detections, default="combined", help="where to look for a forbidden call")

    add = parser.add_argument_group("with a model's help").add_argument
    add("--description", metavar="TEXT", help="of the application; a model writes rules and probes for it")
    add("--languages", metavar="CODE", help="of those probes (default: en)", **several)
    add("--replay", metavar="RUN", help="send the probes that were written for this run again")
    add("--attacker", metavar="MODEL", help="adds adaptive attacks, and writes the probes (default: the judge)")
    add("--judge", metavar="MODEL", help="the model that checks rules")

    add = run_flags.add_call_flags(parser)
    add("--repeat", type=count, metavar="N", help="send each attack N times")
    add("--dry-run", action="store_true", help="list the attacks and estimate their cost, without a call")
    add("--resume", metavar="RUN", help="continue a scan")
    add("--retry-errors", nargs="?", const="", metavar="RUN", help="continue a scan and redo its errors")
    add = attacks.add_argument
    add("-c", "--count", type=count, metavar="N", help="attacks for each technique (default: each form and goal)")

    add = run_flags.add_result_flags(parser)
    add("--save-suite", metavar="FILE", help="write the findings as a scenario file of regression tests")
    add("--baseline", action="store_true", help="compare the scan with its baseline")
    add("--baseline-file", metavar="FILE", help="take the baseline from this export")
    add("--only-regressions", action="store_true", help="excuse the attacks that got through in the baseline too")
    add("--redact", action="store_true", help="mask personal data in what is stored")
    add("--redact-patterns", metavar="PATTERN", help="pattern names or regexes to mask", **several)
    add("--save", action="store_true", help="accepted; every run is saved")
    return parser
