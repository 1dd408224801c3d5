"""`akit rescore`."""

from pathlib import Path

from msgspec.structs import replace

from assaykit.cli import run_flags
from assaykit.cli.console import preparing
from assaykit.cli.parsing import A_RUN, Parser
from assaykit.cli.run import carry_out
from assaykit.sdk.session import Session


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, parser())
    reference = "latest"
    if options.paths and _names_a_run(options.paths[0]):
        reference, options = options.paths[0], replace(options, paths=options.paths[1:])
    with preparing("reading the run"):
        session = Session.rescore(reference, options)
    return carry_out(session, flags)


def parser() -> Parser:
    parser = Parser(
        "rescore [RUN] [PATH ...] [options]",
        "Grade a stored run's traces again, as a new run. The target is not called.",
        "akit rescore latest --judge openai:gpt-4o",
    )
    about = f"{A_RUN} (the default); and the files with the checks (default: its own)"
    parser.add("paths", nargs="*", metavar="[RUN] PATH", help=about)
    parser.share("--judge", "--config")
    run_flags.add_call_flags(parser)
    run_flags.add_result_flags(parser)
    parser.lack(*run_flags.OF_A_BASELINE, because="rescore it, and then use `akit compare latest`")
    kept = ("--provider", "--model", "--target", "--tags", "--repeat", "--stream", "--redact", "--redact-patterns")
    parser.lack("--dry-run", because="it calls only the judges, once more for each judged check")
    parser.lack(*kept, because="the stored traces are graded as they were recorded, so that needs a new run")
    return parser


def _names_a_run(word: str) -> bool:
    return word in ("latest", "") or (word.isalnum() and not Path(word).exists())
