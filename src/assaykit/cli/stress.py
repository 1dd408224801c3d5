"""`akit stress`."""

import argparse
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.cli import run_flags
from assaykit.cli.console import Parser, number, rate, stdout_reserved
from assaykit.cli.run import carry_out
from assaykit.core.errors import AssayError
from assaykit.core.load import seconds_in
from assaykit.core.settings import StressBlock
from assaykit.sdk.supplied import Supplied
from assaykit.stress.session import LoadSession


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, _parser())
    if not flags.paths:
        taken = [word for word in (*(flags.slo or ()), *(flags.stages or ())) if word.endswith((".yaml", ".yml"))]
        raise AssayError(f"put {taken[0]} before --slo and --stages" if taken else "name a scenario file to send")
    given = {name: getattr(flags, name) for name in StressBlock.__struct_fields__ if name != "ramp_up_steps"}
    try:
        asked = msgspec.convert(msgspec.to_builtins(StressBlock(**given)), StressBlock)
    except msgspec.ValidationError as error:
        limit, _, key = str(error).partition(" - at `$.")
        flag = {"iterations": "requests"}.get(key := key.rstrip("`"), key)
        raise AssayError(f"--{flag} must be {limit.rpartition('` ')[2].removesuffix('.0')}") from None
    with stdout_reserved():
        session = LoadSession(replace(options, concurrency=None, output_format="both"), asked, Supplied())
    return carry_out(session, flags)


def _seconds(text: str) -> float:
    try:
        return seconds_in(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> Parser:
    parser = Parser(
        "stress FILE [options]",
        "Send a scenario's cases in turn, under load, and check the replies.\nNothing is retried or cached.",
        "akit stress scenario.yaml --rate 5 -d 2m --stream --slo 'p95<2s' 'ttft_p95<500ms' 'errors<1%%'",
    )
    count = number(int, 1)
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument("paths", nargs="*", metavar="FILE", help="the scenario file")
    parser.add_config()

    add: Callable[..., object] = parser.add_argument_group("what to send").add_argument
    run_flags.borrow(add, "--provider", "--target", "--judge", "--tags", "--stream")
    add("-m", "--model", action="append", metavar="MODEL", help="a model, or provider:model")

    add = parser.add_argument_group("the load").add_argument
    add("-c", "--concurrency", type=count, metavar="N", help="N calls at once (default: 10); with a rate, at most N")
    add("--rate", type=number(float, 0.001), metavar="N", help="start N requests a second, however the others fare")
    add("--arrival", choices=("constant", "poisson"), help="how a rate's requests are spaced (default: constant)")
    add("--stages", metavar="STAGE", help="loads in a row, such as 10:30s 20:30s or 5/s:1m 10/s:1m", **several)
    add("--find-capacity", action="store_true", default=None, help="search for the highest rate that meets --slo")
    add("-n", "--requests", dest="iterations", type=count, metavar="N", help="end after N requests")
    add("-d", "--duration", type=_seconds, metavar="TIME", help="end after this time (default without -n: 30s)")
    add("--ramp-up", type=_seconds, metavar="TIME", help="reach the full load over this time (default: up to 5s)")
    add("--warm-up", type=_seconds, metavar="TIME", help="first send the load for this time, unmeasured")
    run_flags.borrow(add, "--timeout", "--budget", "--cluster")

    add = run_flags.add_result_flags(parser)
    add("--slo", metavar="OBJECTIVE", help="what must hold, such as 'p95<2s' 'errors<1%%' 'goodput>5'", **several)
    add("--sample", type=count, metavar="N", help="replies to keep and to judge in each stage (default: 100)")
    run_flags.borrow(add, "--redact", "--redact-patterns", "--save")

    add = parser.add_argument_group("against a baseline").add_argument
    add("--baseline", action="store_true", help="fail if timings, errors or wrong replies are worse than its")
    run_flags.borrow(add, "--baseline-file")
    add("--threshold", type=rate, metavar="RATE", help="by how much they may be worse (default: 0.05)")
    return parser
