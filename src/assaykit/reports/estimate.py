"""What a run would do, as `--dry-run` shows it."""

import itertools
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from assaykit.core.plan import Plan
from assaykit.core.script import Driver
from assaykit.core.suite import Case
from assaykit.core.text import counted
from assaykit.reports.style import Style
from assaykit.reports.terminal import columns
from assaykit.reports.units import dollars

_MOST_ROWS = 20
_LONGEST_PROMPT = 50


class Calls(Struct):
    role: str
    model: str
    cost_usd: float | None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Estimate(Struct):
    plan: Plan
    lines: list[Calls]
    reply_tokens: int  # that each answer is taken to have
    notices: list[str]

    @property
    def cost_usd(self) -> float | None:
        costs = [line.cost_usd for line in self.lines if line.cost_usd is not None]
        return sum(costs) if len(costs) == len(self.lines) else None


def render(estimate: Estimate, style: Style, everything: bool) -> Iterator[str]:
    from assaykit.detect.masking import Scrubber

    plan, scrub = estimate.plan, Scrubber(estimate.plan.secrets)
    cases = ((case, part.cast) for part in plan.parts for case in part.cases)
    rows = [
        (f"{cast.suite} / {case.id}", cast.variant, _shortened(scrub(_opening(case))))
        for case, cast in itertools.islice(cases, None if everything else _MOST_ROWS)
    ]
    yield from columns([("Case", "Variant", "First prompt"), *rows], style, left=3) if rows else ()
    if more := plan.size // plan.repeat - len(rows):
        yield f"and {more:,} more; --verbose lists them all"
    if estimate.lines:
        yield ""
        header = ("Role", "Model", "Calls", "Tokens in", "Tokens out", "Cost")
        yield from columns([header, *map(_row, estimate.lines)], style, left=2)
    calls, cost = sum(line.calls for line in estimate.lines), estimate.cost_usd
    price = "cost unknown" if cost is None else f"about {dollars(cost)}" if cost else "no cost"
    yield ""
    yield f"{style('DRY RUN', 'bold')} {counted(plan.size, 'trial')} · {counted(calls, 'call')} · {price}"
    if calls:
        basis = f"this takes an answer to be at most {estimate.reply_tokens} tokens; reasoning and retries add to that"
        yield " " * 8 + style(basis, "dim")
    if cost is not None and plan.budget_usd is not None and cost > plan.budget_usd:
        yield " " * 8 + style(f"that is over the budget of ${plan.budget_usd:.10g}", "warning")


def document(estimate: Estimate) -> dict[str, Any]:
    calls = sum(line.calls for line in estimate.lines)
    return {"trials": estimate.plan.size, "calls": calls, "cost_usd": estimate.cost_usd, "models": estimate.lines}


def _row(line: Calls) -> tuple[str, ...]:
    counts = line.calls, line.input_tokens, line.output_tokens
    return line.role, line.model, *(f"{count:,}" for count in counts), dollars(line.cost_usd)


def _opening(case: Case) -> str:
    first = case.script.moves[0] if case.script else None
    if first and isinstance(first.inputs, Driver):
        return str(getattr(first.inputs, "steps", ["(a simulated user)"])[0])
    messages = first.messages if first else case.request.messages
    return messages[-1].content if messages else ""


def _shortened(text: str) -> str:
    text = " ".join(text[: _LONGEST_PROMPT * 4].split())
    return text if len(text) <= _LONGEST_PROMPT else text[: _LONGEST_PROMPT - 1] + "…"
