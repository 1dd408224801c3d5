"""`akit skills run`."""

import argparse

from assaykit.cli import run_flags
from assaykit.cli.console import complain, preparing
from assaykit.cli.flags import count, number, rate
from assaykit.cli.parsing import Parser
from assaykit.cli.run import carry_out, dry_run
from assaykit.core.errors import AssayError
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied
from assaykit.skills.running.evaluation import SKILL_FOLDERS, SkillEval
from assaykit.skills.running.suites import NO_SKILL


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, parser())
    if options.models:
        raise AssayError("a skill run tests one model; run it once for each, and then use `akit compare`")
    if flags.skill_folder and not options.target:
        raise AssayError("--skill-folder is for an external agent; name one with --target")
    if flags.alone and flags.against:
        raise AssayError("--alone runs the skill against nothing; leave out either that or --against")
    with preparing("fetching and reading the skills"):
        evaluation = SkillEval(
            flags.source,
            agent=options.target,
            skill=flags.skill,
            version=flags.skill_version,
            ref=flags.ref,
            against=() if flags.alone else flags.against or NO_SKILL,
            temperature=flags.temperature,
            max_tokens=flags.max_tokens,
            min_score=flags.min_score,
            min_lift=flags.min_lift,
            skill_folders=flags.skill_folder or SKILL_FOLDERS,
            judge_all=flags.judge_all,
            config=options.config,
        )
    for warning in evaluation.warnings:
        complain(warning, "warning")
    supplied = Supplied(generated=evaluation.generated)
    if flags.dry_run:
        return dry_run(flags, options, supplied)
    with preparing("reading the cases"):
        session = Session.start(options, supplied)
    return carry_out(session, flags)


def parser() -> Parser:
    parser = Parser(
        "skills run [SOURCE] [options]",
        "Run a skill's evals with it and without it, and report the lift.\n"
        "`akit run --resume RUN` continues a run that was cut short.",
        "akit skills run skills/pdf -m openai:gpt-4o-mini --judge openai:gpt-4o --min-lift 10",
    )
    add, share = parser.add, parser.share
    add("source", nargs="?", default=".", metavar="SOURCE", help="a folder of skills, a Git URL or an imported skill")
    share("--config")

    parser.section("what to run")
    share("--skill")
    add("--skill-version", metavar="VERSION", help="of an imported skill, such as v2 (default: its latest)")
    share("--ref")
    add("--against", action="append", metavar="VERSION", help=f"a version, a Git ref or {NO_SKILL}; may repeat")
    add("--alone", action="store_true", help="run the skill with nothing to set against it")
    share("--provider")
    share("--model", help="a model, or provider:model")
    add("--temperature", type=number(float, 0), metavar="T", help="of that model, from 0 to 2")
    add("--max-tokens", type=count, metavar="N", help="in each of its replies")
    share("--target", help="your own agent: a YAML file with its `command`")
    add("--skill-folder", action="append", metavar="DIR", help="where in its folder that agent looks for skills")
    share("--judge", help="the model that judges the assertions")
    add("--judge-all", action="store_true", help="also judge assertions about what the agent read or ran")
    share("--repeat", "--dry-run")

    run_flags.add_call_flags(parser)
    run_flags.add_result_flags(parser)
    add("--min-score", type=_points, metavar="SCORE", help="excuse failures down to this score, such as 80")
    add("--min-lift", type=_signed_points, metavar="POINTS", help="excuse failures if the lift is at least this")
    share("--redact", "--redact-patterns")
    run_flags.add_baseline_flags(parser, "the cases that scored as low")
    return parser


def _points(text: str) -> float:
    """80, 80% and 0.8 are the same."""
    try:
        value = rate(text)
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError(f"`{text}` is not a number of points from 0 to 100") from None
    if value == 1 and text.startswith("1") and not text.startswith("100"):
        raise argparse.ArgumentTypeError(f"`{text}` could be one point or all of them; write 1% or 100")
    return value


def _signed_points(text: str) -> float:
    return -_points(text[1:]) if text.startswith("-") else _points(text)
