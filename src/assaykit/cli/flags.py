"""Each flag that several commands have, defined once. A command may reword one's help or change its default."""

import argparse
import math
from collections.abc import Callable
from typing import Any


def number(kind: type[int] | type[float], least: float) -> Callable[[str], Any]:
    def parse(text: str) -> float:
        try:
            if least <= (value := kind(text.removeprefix("$"))) < math.pow(2, 53):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(
            f"`{text}` is not a {'whole ' if kind is int else ''}number of {least:g} or more"
        )

    return parse


count, whole = number(int, 1), number(int, 0)


def rate(text: str) -> float:
    """0.9, 90 and 90% are the same."""
    from decimal import Decimal, InvalidOperation

    try:
        value = Decimal(text.removesuffix("%"))
        value = value / 100 if text.endswith("%") or value > 1 else value
        if 0 <= value <= 1:
            return float(value)
    except InvalidOperation:
        pass
    raise argparse.ArgumentTypeError(f"`{text}` is not a rate such as 0.9 or 90%")


def seconds(text: str) -> float:
    from assaykit.core.load import seconds_in

    try:
        return seconds_in(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def milliseconds(text: str) -> float:
    """A time as other flags take it, except that a bare number is milliseconds, as it is for ArtemisKit."""
    value: float = seconds(text) * 1000 if text[-1:].isalpha() else number(float, 1)(text)
    if value < 1:
        raise argparse.ArgumentTypeError(f"`{text}` leaves no time for a reply; give one such as 30s")
    return value


SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
REPEATED: dict[str, Any] = {"action": "append", "default": []}


def _switch(about: str, **settings: Any) -> dict[str, Any]:
    return {"action": "store_true", "default": False, "help": about, **settings}


def _value(metavar: str | None, about: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": about, **settings}


# What argparse's `add_argument` takes, and `short`.
SHARED = {
    "--config": _value("FILE", "the config file (default: the nearest assaykit.yaml)"),
    # What is tested
    "--provider": _value("NAME", "one of those that `akit providers` lists", short="-p"),
    "--model": _value("MODEL", "a model, or provider:model; repeat to compare several", short="-m", action="append"),
    "--target": _value("TARGET", "your own system: module:function, a URL or a YAML file"),
    "--judge": _value("MODEL", "the model that scores judged checks"),
    "--tags": _value("TAG", "only cases with one of these tags", short="-t", **SEVERAL),
    "--repeat": _value("N", "run each case N times and mark flaky ones", type=count),
    "--resume": _value("RUN", "continue a run (an id, its prefix, or `latest`)"),
    "--retry-errors": _value("RUN", "continue a run and redo its errors", nargs="?", const=""),
    "--skill": _value("NAME", "which one, if SOURCE holds several"),
    "--ref": _value("REF", "a Git branch, tag or commit to read"),
    # What a scan makes
    "--name": _value("NAME", "the scan's name, which its baseline goes by"),
    "--description": _value("TEXT", "of the application and its users"),
    "--languages": _value("CODE", "that the model writes in (default: en)", **SEVERAL),
    "--single-turn": _switch("leave out conversations"),
    "--seed": _value("N", "for what is chosen at random (default: %(default)s)", type=whole),
    "--sample": _value("N", "how many to draw at random", type=count),
    "--save-suite": _value("FILE", "write the findings as a file of regression tests"),
    "--encoding": _value("NAME", "of a table's text file (default: UTF-8)"),
    "--sheet": _value("NAME", "of a workbook (default: the one with the columns)"),
    # How calls are made
    "--concurrency": _value("N", "at most N calls at once (default: adapt)", short="-c", type=count),
    "--parallel": _value("N", "work on N scenario files at a time", type=count),
    "--timeout": _value("TIME", "for each call, such as 30s; a bare number is milliseconds", type=milliseconds),
    "--retries": _value("N", "retries after a time-out or a server fault", type=whole),
    "--budget": _value("USD", "start no call once this much is spent", type=number(float, 0)),
    "--cache": _switch("reuse stored replies to identical requests"),
    "--cluster": _value("ADDRESS", "make the calls on a Ray cluster: HOST:PORT, `auto` or `off`"),
    "--stream": _switch("stream replies, and record the time to first token"),
    # Results
    "--min-pass-rate": _value("RATE", "excuse failures down to this rate, such as 0.9", type=rate),
    "--strict": _switch("treat warnings as errors"),
    "--verbose": _switch("also show the settings and the passing trials", short="-v"),
    "--all": _switch("show the passing trials too"),
    "--json": _switch("print one JSON document"),
    "--ci": _switch("print ARTEMISKIT_* lines for scripts"),
    "--summary": _value(None, "the form of the summary", choices=("text", "json", "security"), default="text"),
    "--output": _value("DIR", "write the run here, as JSON or in the config's output.format", short="-o"),
    "--export": _value("FORMAT", "write a report: %(choices)s", **REPEATED),
    "--export-output": _value("DIR", "the folder for it (default: artemis-exports)"),
    "--redact": _switch("mask personal data and secrets in what is stored"),
    "--redact-patterns": _value("PATTERN", "pattern names or regexes to mask", **SEVERAL),
    "--save": _switch("does nothing, since every run is saved"),
    # Baselines
    "--scenario": _value("NAME", "only this scenario", short="-s"),
    "--baseline": _switch("fail if the pass rate drops from the baseline's"),
    "--baseline-file": _value("FILE", "take the baselines from this export"),
    "--threshold": _value("RATE", "the drop in pass rate that is allowed (default: 0.05)", type=rate),
    "--significant": _switch("count a drop only if it is statistically significant too"),
    "--only-regressions": _switch("excuse the cases that failed in the baseline too"),
    "--confirm": _value("N", "run each changed case N more times, to tell broken from flaky", type=count),
    # Asking first
    "--interactive": _switch("ask which files, model and tags", short="-i"),
    "--dry-run": _switch("list the calls and estimate their cost, without making any"),
    "--yes": _switch("do not ask first", short="-y"),
    "--force": _switch("replace a file that exists", short="-f"),
}
DEFAULTS = {name[2:].replace("-", "_"): settings.get("default") for name, settings in SHARED.items()}
