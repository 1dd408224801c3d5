"""The flags of `akit run`."""

import argparse
import os
import sys
from collections.abc import Callable

from assaykit.cli.console import Parser, ask, number, rate, write_lines
from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.files.discovery import find_files
from assaykit.reports.style import one_line
from assaykit.sdk.exports import FORMATS
from assaykit.sdk.project import Project, shortest


def parse(arguments: list[str], parser: Parser | None = None) -> tuple[argparse.Namespace, Options]:
    """Another command's `parser` has some of these flags, and the rest keep their defaults."""
    flags = (parser or _parser()).parse_intermixed_args(arguments)
    if parser:
        flags = argparse.Namespace(**vars(_parser().parse_args([])) | vars(flags))
    if flags.retry_errors == "" and not flags.resume:
        raise AssayError("--retry-errors needs a run, as in `akit run --retry-errors latest`")
    if flags.retry_errors and flags.resume:
        raise AssayError("name the run once: after --resume or after --retry-errors")
    if flags.dry_run and (flags.resume or flags.retry_errors or flags.ci or flags.summary != "text"):
        raise AssayError("--dry-run runs nothing, so it cannot go with --resume, --retry-errors, --ci or --summary")
    if flags.json and flags.summary != "text":
        raise AssayError("--json and --summary each print a document; choose one")
    for name in ("provider", "model", "target", "judge", "resume", "config", "baseline_file", "cluster"):
        if getattr(flags, name) == "" or (
            name == "model" and "" in (flags.model or ())
        ):  # as from an unset shell variable, which must not pick the default
            raise AssayError(f"--{name.replace('_', '-')} is empty")
    for flag, values in (("--tags", flags.tags), ("--redact-patterns", flags.redact_patterns)):
        for value in values:
            if not value.strip(", "):
                raise AssayError(f"{flag} is empty")
            if value.endswith((".yaml", ".yml", "/")) and os.path.exists(value):  # noqa: PTH110
                raise AssayError(f"{flag} takes every word after it; put {value} before it")
    if flags.interactive:
        _ask(flags)
    models = tuple(dict.fromkeys(flags.model or ()))
    return flags, Options(
        paths=tuple(flags.paths),
        config=flags.config,
        provider=flags.provider,
        model=models[0] if len(models) == 1 else None,
        models=models if len(models) > 1 else (),
        target=flags.target,
        judge=flags.judge,
        tags=tuple(tag.strip() for given in flags.tags for tag in given.split(",") if tag.strip()),
        repeat=flags.repeat,
        concurrency=flags.concurrency,
        parallel=flags.parallel,
        timeout_ms=flags.timeout,
        retries=flags.retries,
        budget_usd=flags.budget,
        min_pass_rate=flags.min_pass_rate,
        cache=flags.cache,
        cluster=flags.cluster,
        stream=flags.stream,
        redact=flags.redact,
        redact_patterns=tuple(pattern for given in flags.redact_patterns for pattern in _patterns(given)),
        output=flags.output,
        exports=tuple(flags.export),
        export_output=flags.export_output,
        baseline=flags.baseline,
        baseline_file=flags.baseline_file,
        threshold=flags.threshold,
        significant=flags.significant,
        only_regressions=flags.only_regressions,
        confirm=flags.confirm,
    )


def _parser() -> Parser:
    parser = Parser(
        "run [PATH ...] [options]",
        "Run scenario files and store the results.",
        "akit run scenarios/ --repeat 3 --budget 2",
    )
    count, several = number(int, 1), {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files, folders or globs (default: scenariosDir)")
    parser.add_config()

    add: Callable[..., object] = parser.add_argument_group("what to run").add_argument
    add("-p", "--provider", metavar="NAME", help="one of those that `akit providers` lists")
    add("-m", "--model", action="append", metavar="MODEL", help="a model, or provider:model; repeat to compare several")
    add("--target", metavar="TARGET", help="your own system: module:function, a URL or a YAML file")
    add("--judge", metavar="MODEL", help="the model that scores judged checks")
    add("-t", "--tags", metavar="TAG", help="only cases with one of these tags", **several)
    add("--repeat", type=count, metavar="N", help="run each case N times and mark flaky ones")
    add("-i", "--interactive", action="store_true", help="ask which files, model and tags")
    add("--dry-run", action="store_true", help="list the calls and estimate their cost, without making any")
    add("--resume", metavar="RUN", help="continue a run (an id, its prefix, or `latest`)")
    add("--retry-errors", nargs="?", const="", metavar="RUN", help="continue a run and redo its errors")

    add = add_call_flags(parser)
    add("--parallel", type=count, metavar="N", help="work on N scenario files at a time")
    add("--stream", action="store_true", help="stream replies, and record the time to first token")

    add = add_result_flags(parser)
    add("--redact", action="store_true", help="mask personal data and secrets in what is stored")
    add("--redact-patterns", metavar="PATTERN", help="pattern names or regexes to mask", **several)
    add("--save", action="store_true", help="accepted; every run is saved")

    add = parser.add_argument_group("against a baseline").add_argument
    add("--baseline", action="store_true", help="fail if a scenario's pass rate drops from its baseline's")
    add("--baseline-file", metavar="FILE", help="take the baselines from this export")
    add("--threshold", type=rate, metavar="RATE", help="the drop that is allowed (default: 0.05)")
    add("--significant", action="store_true", help="count a drop only if it is statistically significant too")
    add("--only-regressions", action="store_true", help="excuse the cases that failed in the baseline too")
    add("--confirm", type=count, metavar="N", help="run each changed case N more times, to tell broken from flaky")
    return parser


def borrow(add: Callable[..., object], *names: str) -> None:
    """Give another command these flags of `akit run`, so that they mean the same there."""
    actions = _parser()._option_string_actions
    for name in names:
        add.__self__._add_action(actions[name])  # type: ignore[attr-defined]


def add_call_flags(parser: Parser) -> Callable[..., object]:
    """Those that `rescore` has too. Returns what adds another to their group."""
    add = parser.add_argument_group("how to call").add_argument
    add("-c", "--concurrency", type=number(int, 1), metavar="N", help="at most N calls at once (default: adapt)")
    add("--timeout", type=number(float, 1), metavar="MS", help="milliseconds to wait for each call")
    add("--retries", type=number(int, 0), metavar="N", help="retries after a time-out or a server fault")
    add("--budget", type=number(float, 0), metavar="USD", help="start no call once this much is spent")
    add("--cache", action="store_true", help="reuse stored replies to identical requests")
    add("--cluster", metavar="ADDRESS", help="make the calls on a Ray cluster: HOST:PORT, `auto` or `off`")
    return add


def add_result_flags(parser: Parser) -> Callable[..., object]:
    add = parser.add_argument_group("results").add_argument
    add("--min-pass-rate", type=rate, metavar="RATE", help="excuse failures down to this rate, such as 0.9")
    add("-v", "--verbose", action="store_true", help="also show the settings and the passing trials")
    add("--json", action="store_true", help="print the run as one JSON document")
    add("--ci", action="store_true", help="print ARTEMISKIT_* lines for scripts")
    add("--summary", choices=("text", "json", "security"), default="text", help="the form of the summary")
    add("-o", "--output", metavar="DIR", help="write the run here, as JSON or in the config's output.format")
    parser.add_exports(*FORMATS)
    return add


def _patterns(given: str) -> list[str]:
    """`email,phone` is two names, but a comma in a regex is part of it."""
    return given.split(",") if all(part.isidentifier() for part in given.split(",")) else [given]


def _ask(flags: argparse.Namespace) -> None:
    project = Project(flags.config)
    files = [
        str(file) for file in find_files(flags.paths or [str(shortest(project.root / project.config.scenarios_dir))])
    ]
    write_lines((f"{index:>3}  {one_line(file)}" for index, file in enumerate(files, 1)), sys.stderr)
    by_number = {str(index): file for index, file in enumerate(files, 1)}
    chosen = ask("Files to run, by number", "all").replace(",", " ").split()
    if chosen != ["all"] and not (chosen and set(chosen) <= set(by_number)):
        raise AssayError(f"answer with numbers from 1 to {len(files)}, or `all`")
    flags.paths = files if chosen == ["all"] else [by_number[index] for index in chosen]
    if (model := ask("Model, as provider:model", " ".join(flags.model or ()) or "as configured")) != "as configured":
        flags.model = model.split()
    if (tags := ask("Tags", " ".join(flags.tags) or "all")) != "all":
        flags.tags = tags.split()
