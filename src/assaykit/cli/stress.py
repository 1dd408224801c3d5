"""`akit stress`."""

import msgspec
from msgspec.structs import replace

from assaykit.cli import run_flags
from assaykit.cli.console import preparing
from assaykit.cli.flags import SEVERAL, count, number, seconds
from assaykit.cli.parsing import Parser
from assaykit.cli.run import carry_out
from assaykit.core.errors import AssayError
from assaykit.core.settings import StressBlock
from assaykit.sdk.supplied import Supplied
from assaykit.stress.session import LoadSession


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, parser())
    if not flags.paths:
        taken = [word for word in (*(flags.slo or ()), *(flags.stages or ())) if word.endswith((".yaml", ".yml"))]
        raise AssayError(
            f"put {taken[0]} before --slo and --stages"
            if taken
            else "name a scenario file to send, as in: akit stress scenario.yaml"
        )
    given = {name: getattr(flags, name) for name in StressBlock.__struct_fields__ if name != "ramp_up_steps"}
    try:
        asked = msgspec.convert(msgspec.to_builtins(StressBlock(**given)), StressBlock)
    except msgspec.ValidationError as error:
        limit, _, key = str(error).partition(" - at `$.")
        flag = {"iterations": "requests"}.get(key := key.rstrip("`"), key)
        *_, sign, bound = limit.split()
        side = {"<=": "at most", ">=": "at least", ">": "more than"}[sign]
        raise AssayError(f"--{flag} takes {side} {float(bound):,.10g}") from None
    with preparing("reading the cases"):
        session = LoadSession(replace(options, concurrency=None, output_format="both"), asked, Supplied())
    return carry_out(session, flags)


def parser() -> Parser:
    parser = Parser(
        "stress FILE [options]",
        "Send a scenario's cases in turn, under load, and check the replies.\nNothing is retried or cached.",
        "akit stress scenario.yaml --rate 5 -d 2m --stream --slo 'p95<2s' 'ttft_p95<500ms' 'errors<1%'",
    )
    add, share = parser.add, parser.share
    unless_given = SEVERAL | {"default": None}
    add("paths", nargs="*", metavar="FILE", help="the scenario file")
    share("--config")

    parser.section("what to send")
    share("--provider")
    share("--model", help="a model, or provider:model")
    share("--target", "--judge", "--tags", "--stream")

    parser.section("the load")
    share("--concurrency", help="N calls at once (default: 10); with a rate, at most N")
    add("--rate", type=number(float, 0.001), metavar="N", help="start N requests a second, however the others fare")
    add("--arrival", choices=("constant", "poisson"), help="how a rate's requests are spaced (default: constant)")
    add("--stages", metavar="STAGE", help="loads in a row, such as 10:30s 20:30s or 5/s:1m 10/s:1m", **unless_given)
    add("--find-capacity", action="store_true", default=None, help="search for the highest rate that meets --slo")
    add("-n", "--requests", dest="iterations", type=count, metavar="N", help="end after N requests")
    add("-d", "--duration", type=seconds, metavar="TIME", help="end after this time (default without -n: 30s)")
    add("--ramp-up", type=seconds, metavar="TIME", help="reach the full load over this time (default: up to 5s)")
    add("--warm-up", type=seconds, metavar="TIME", help="first send the load for this time, unmeasured")
    share("--timeout", "--budget", "--cluster")

    run_flags.add_result_flags(parser)
    add("--slo", metavar="OBJECTIVE", help="what must hold, such as 'p95<2s' 'errors<1%%' 'goodput>5'", **unless_given)
    share("--sample", help="replies to keep and to judge in each stage (default: 100)")
    share("--redact", "--redact-patterns", "--save")

    parser.section("against a baseline")
    share("--baseline", help="fail if timings, errors or wrong replies are worse than the baseline's")
    share("--baseline-file")
    share("--threshold", help="by how much they may be worse (default: 0.05)")

    lack = parser.lack
    lack(
        "--retries", "--cache", because="a load test retries and caches nothing, since that would hide what it measures"
    )
    lack("--resume", "--retry-errors", because="a load test's timings cannot be continued, so start a new one")
    lack("--repeat", because="-n says how many requests to send")
    lack("--dry-run", because="-n 1 sends one request, and shows what it cost")
    lack("--significant", "--only-regressions", "--confirm", because="--baseline compares its figures, not its cases")
    return parser
