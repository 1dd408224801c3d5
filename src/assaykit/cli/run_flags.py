"""The flags of the commands that make a run, read into its options."""

import argparse
import os
import sys

from assaykit.cli.console import ask, write_lines
from assaykit.cli.flags import DEFAULTS
from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.files.discovery import find_files
from assaykit.reports.style import one_line
from assaykit.sdk.exports import FORMATS
from assaykit.sdk.project import Project, shortest

OF_A_BASELINE = ("--baseline", "--baseline-file", "--threshold", "--significant", "--only-regressions", "--confirm")


def parse(arguments: list[str], parser: Parser) -> tuple[argparse.Namespace, Options]:
    """The shared flags that this command lacks keep their defaults."""
    flags = argparse.Namespace(**{"paths": []} | DEFAULTS | vars(parser.parse(arguments)))
    if flags.retry_errors == "" and not flags.resume:
        raise AssayError("--retry-errors needs a run, as in `akit run --retry-errors latest`")
    if flags.retry_errors and flags.resume:
        raise AssayError("name the run once: after --resume or after --retry-errors")
    if flags.dry_run and (flags.resume or flags.retry_errors or flags.ci or flags.summary != "text"):
        raise AssayError("--dry-run runs nothing; leave out --resume, --retry-errors, --ci and --summary")
    if flags.json and flags.summary != "text":
        raise AssayError("--json and --summary each print a document; choose one")
    refuse_empty(flags, "provider", "model", "target", "judge", "resume", "config", "baseline_file", "cluster")
    refuse_empty(flags, "tags", "redact_patterns")
    for flag, values in (("--tags", flags.tags), ("--redact-patterns", flags.redact_patterns)):
        for value in values:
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


def refuse_empty(flags: argparse.Namespace, *names: str) -> None:
    """As from an unset shell variable, which must not quietly pick the default."""
    for name in names:
        values = getattr(flags, name)
        if any(not each.strip(", ") for each in ([values] if isinstance(values, str) else values or ())):
            what = "a path" if name in ("file", "documents") else "--" + name.replace("_", "-")
            raise AssayError(f"{what} is empty; give it a value, and check that any shell variable in it is set")


def add_call_flags(parser: Parser, has_short: bool = True) -> None:
    parser.section("how to call")
    parser.share("--concurrency", short="-c" if has_short else None)
    parser.share("--timeout", "--retries", "--budget", "--cache", "--cluster")


def add_result_flags(parser: Parser) -> None:
    parser.section("results")
    parser.share("--min-pass-rate", "--verbose", "--json", "--ci", "--summary")
    parser.share("--export", choices=FORMATS)
    parser.share("--export-output", "--output")


def add_baseline_flags(parser: Parser, excused: str = "the cases that failed") -> None:
    parser.section("against a baseline")
    parser.share("--baseline", "--baseline-file", "--threshold", "--significant")
    parser.share("--only-regressions", help=f"excuse {excused} in the baseline too")
    parser.share("--confirm")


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
