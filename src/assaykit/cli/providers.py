"""`akit providers`."""

import asyncio
import sys
from collections.abc import Iterator

from assaykit.cli.console import write_json, write_lines
from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError
from assaykit.core.text import counted
from assaykit.reports.report import clipped
from assaykit.reports.style import Style, one_line
from assaykit.reports.units import dollars, duration
from assaykit.sdk.progress import loading_models
from assaykit.sdk.providers import Listing, Probe, listings, probe


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    style = Style(sys.stdout)

    if not flags.action:
        found = listings(flags.config)
        if flags.json:
            write_json({"providers": [each._asdict() for each in found]})
        else:
            write_lines(_table(found, style), sys.stdout)
        return 0
    if not flags.model:
        raise AssayError("name the model to check, as in: akit providers check openai:gpt-4o-mini")
    with loading_models([flags.model], "waiting for the reply"):
        result = asyncio.run(probe(flags.model, flags.config))
    if flags.json:
        write_json({"ok": not result.failure, **result._asdict()})
    else:
        write_lines(_outcome(result, style), sys.stdout)
    return 1 if result.failure else 0


def parser() -> Parser:
    purpose = "List the providers and which have credentials, or make one call to a model."
    parser = Parser("providers [check MODEL] [options]", purpose, "akit providers check anthropic:claude-haiku-5-5")
    parser.add("action", nargs="?", choices=("check",), help="make one call and explain a failure")
    parser.add("model", nargs="?", metavar="MODEL", help="provider:model, or a provider for its default model")
    parser.share("--json", "--config")
    return parser


def _table(found: list[Listing], style: Style) -> Iterator[str]:
    yield style(f"{'provider':<14}{'credentials':<45}default model", "bold")
    for each in found:
        needed = f"set {each.key_variable}" if each.needs_key else "none needed"
        needed = f"set {each.key_variable} or AWS's own" if each.protocol == "bedrock" else needed
        state = style(f"{one_line(each.credentials or needed):<44}", "pass" if each.credentials else "dim")
        yield f"{each.name:<13} {state} {each.default_model or ''}".rstrip()


def _outcome(result: Probe, style: Style) -> Iterator[str]:
    word = style("FAILED", "fail", "bold") if result.failure else style("OK    ", "pass", "bold")
    yield f"{word}  {one_line(result.model + (f' at {result.endpoint}' if result.endpoint else ''))}"
    if result.failure:
        yield from (" " * 8 + one_line(line) for line in result.failure.split("\n"))
    elif reply := result.reply:
        tokens = counted(reply.usage.input + reply.usage.output, "token") if reply.usage else "tokens unknown"
        cost = "cost unknown" if reply.cost_usd is None else dollars(reply.cost_usd)
        yield f"        replied: {one_line(clipped(reply.text or '', 200))}"
        yield f"        {duration((reply.latency_ms or 0) / 1000)} · {tokens} · {cost}"
