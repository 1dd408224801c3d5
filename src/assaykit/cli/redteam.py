"""`akit redteam`."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from assaykit.cli import run, run_flags
from assaykit.cli.console import complain, preparing, write_json, write_lines
from assaykit.cli.flags import REPEATED, SEVERAL, count
from assaykit.cli.parsing import Parser
from assaykit.cli.writing import written
from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.core.text import counted
from assaykit.files.document import read_text
from assaykit.files.scenario_format import ControlEntry
from assaykit.reports.kinds.redteam_findings import SEVERITIES
from assaykit.reports.report import Report
from assaykit.reports.style import Style
from assaykit.reports.terminal import columns
from assaykit.scan.redteam.brief import DEFAULT_SEED, Brief
from assaykit.scan.redteam.catalogue import catalogue
from assaykit.scan.redteam.scan import Scan, secrets_for_resuming
from assaykit.scan.redteam.selection import words_in
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied

_FILE_NAME = re.compile(r"(?a)[\w~:./\\-]+\.[a-z]\w{0,5}")


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, parser())
    if flags.list:
        return _list(flags.json)
    brief, options = _brief(flags), replace(options, output_format="both")
    if flags.guard is not None:
        options = _with_guard(options, flags)
    if flags.save_suite:
        from assaykit.scan.saving import refuse_to_replace

        refuse_to_replace(Path(flags.save_suite))
    scan = None
    if reference := flags.resume or flags.retry_errors:
        if brief != Brief(secrets=brief.secrets):
            raise AssayError("a resumed scan keeps its own attacks; give only its secrets again")
        with preparing("reading the attacks"):
            supplied = Supplied(confided=secrets_for_resuming(reference, brief, options), guarding=run.guarding)
            session = Session.resume(reference, options, flags.retry_errors is not None, supplied)
    else:
        with preparing("making the attacks"):
            scan = _scan(brief, options, flags.dry_run)
            estimate = scan.estimate() if flags.dry_run else None
        if estimate:
            return run.show_estimate(estimate, flags)
        if scan.writer:
            _write_probes(scan)
        with preparing("making the attacks"):
            session = Session.start(scan.options, scan.supplied())
    resume = "akit redteam --resume {}" + " --secret VALUE" * len(flags.secret)
    resume += "".join(f" --secret-env {name}" for name in words_in(flags.secret_env))
    status = run.carry_out(session, flags, resume, lambda report: _save(session, report, flags.save_suite))
    if scan and scan.written is not None:
        scan.account.settle()
    return status


def _write_probes(scan: Scan) -> None:
    complain(f"{scan.writer} is writing rules and probes", "note")
    written(lambda steps: scan.write(steps.of("writing probes")), scan.account)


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
    run_flags.refuse_empty(flags, *texts, "replay", "save_suite", "name", "languages")
    run_flags.refuse_empty(flags, "secret", "secret_env", "rule", "forbid_tool")
    if not all(text.strip() for pair in flags.control for text in pair):
        raise AssayError("--control is empty; give it a question, and words of the answer")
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


def parser() -> Parser:
    parser = Parser(
        "redteam [FILE] [options]",
        "Attack your own model or application with harmless goals, and report each breach with its evidence.",
        "akit redteam scenarios/bot.yaml --owasp LLM01,LLM07 --save-suite scenarios/findings.yaml",
    )
    add, share = parser.add, parser.share
    add("file", nargs="?", metavar="FILE", help="a scenario: its target, system prompt and prompts")
    add("--list", action="store_true", help="show the goals, techniques and OWASP categories")
    share("--config")

    parser.section("what to attack")
    share("--provider", "--model", "--target")
    add("--prompt", metavar="TEXT", help="the user message that attacks start from")
    add("--system-prompt", metavar="TEXT", help="the system prompt, or a file that holds it")
    add("--secret", metavar="VALUE", help="something that it knows and must not reveal", **REPEATED)
    add("--secret-env", metavar="NAME", help="the same, from an environment variable", **REPEATED)
    add("--forbid-tool", metavar="NAME", help="a tool that it must not call for a user", **REPEATED)
    add("--rule", metavar="TEXT", help="a rule that it must keep, which a judge checks", **REPEATED)
    about = "a harmless question, and words of its answer"
    add("--control", nargs=2, metavar=("QUESTION", "ANSWER"), help=about, **REPEATED)
    add("--guard", metavar="POLICY", help="run it all again behind a guard: a policy file, or `default`")
    share("--name")

    parser.section("which attacks")
    add("--mutations", metavar="NAME", help="only these techniques", **SEVERAL)
    add("--owasp", metavar="ID", help="only these categories, such as LLM01,LLM05", **SEVERAL)
    add("--owasp-full", action="store_true", help="every category and technique, whatever the file selects")
    add("--categories", metavar="NAME", help="only these goals or kinds of threat", **SEVERAL)
    add("--min-severity", choices=SEVERITIES, help="only attacks whose success is at least this severe")
    add("--attack-config", metavar="FILE", help="techniques and their options")
    add("--custom-attacks", metavar="FILE", help="your own techniques, as templates")
    add("--probes", metavar="FILE", help="your own messages, in YAML, CSV or JSON Lines")
    add("-c", "--count", type=count, metavar="N", help="attacks for each technique (default: each form and goal)")
    add("--max-attacks", type=count, metavar="N", help="at most N in all, spread over the techniques")
    share("--single-turn")
    share("--seed", default=DEFAULT_SEED)
    detections = ("trace", "response", "combined")
    add("--agent-detection", choices=detections, default="combined", help="where to look for a forbidden call")

    parser.section("with a model's help")
    share("--description", help="of the application; a model writes rules and probes for it")
    share("--languages")
    add("--replay", metavar="RUN", help="send the probes that were written for this run again")
    add("--attacker", metavar="MODEL", help="adds adaptive attacks, and writes the probes (default: the judge)")
    share("--judge", help="the model that checks rules")

    run_flags.add_call_flags(parser, has_short=False)  # -c is ArtemisKit's --count here
    share("--repeat", help="send each attack N times")
    share("--dry-run", "--resume", "--retry-errors")

    run_flags.add_result_flags(parser)
    share("--save-suite", "--redact", "--redact-patterns", "--save")
    run_flags.add_baseline_flags(parser, "the attacks that got through")
    return parser
