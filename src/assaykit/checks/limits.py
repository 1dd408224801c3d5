"""Checks on the time, tokens and money that the target's replies took."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from msgspec.structs import replace

from assaykit.checks.fields import Amount, Count, Scope, about
from assaykit.core.check import Check, Context
from assaykit.core.conversation import Reply
from assaykit.core.errors import CallError
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace

T = TypeVar("T")


class Limit(Check, frozen=True, kw_only=True):
    scope: Scope = "turn"

    def figures(self, trace: Trace, read: Callable[[Reply], T | None], unknown: str) -> list[T]:
        """One for each reply. Raises `CallError` if one is not known, since it may be over the limit."""
        figures = []
        for turn in trace.turns[-1:] if self.scope == "turn" else trace.turns:
            if not (reply := turn.reply) or (reply.latency_ms is None and not reply.usage and not reply.cost_usd):
                raise CallError("the reply was recorded, so nothing about it was measured; have a target answer")
            if reply.cached:
                raise CallError("the reply came from the cache, so nothing about it was measured; run without it")
            if (figure := read(reply)) is None:
                raise CallError(unknown)
            figures.append(figure)
        if not figures:
            raise CallError("there is no reply to measure")
        return figures

    def within(self, figure: float, most: float, metric: str, form: str) -> Verdict:
        reason = f"{form.format(figure)}, {'within' if figure <= most else 'over'} {form.format(most)}"
        return replace(self.verdict(figure <= most, reason), metrics={metric: figure})


class Latency(Limit, frozen=True, kw_only=True, tag="latency"):
    """The reply came within `maxMs`. Over a conversation, the replies' times are added up."""

    max_ms: Annotated[Amount, about("Milliseconds.")]
    first_token: Annotated[bool, about("Times a stream's first token; in a conversation, the slowest.")] = False

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        if self.first_token:
            unknown = "the reply was not streamed, so its first token has no time; turn on `stream`"
            waits = self.figures(trace, lambda reply: reply.first_token_ms, unknown)
            return self.within(max(waits), self.max_ms, "first_token_ms", "{:,.10g} ms")
        times = self.figures(trace, lambda reply: reply.latency_ms, "the reply was not timed")
        return self.within(round(sum(times), 3), self.max_ms, "latency_ms", "{:,.10g} ms")


class Tokens(Limit, frozen=True, kw_only=True, tag="tokens"):
    """The target used no more tokens than this."""

    max_total: Annotated[Count, about("Input and output together.")] | None = None
    max_input: Annotated[Count, about("Counting those that the provider had cached.")] | None = None
    max_output: Annotated[Count, about("Counting reasoning.")] | None = None

    def validate(self) -> str | None:
        if (self.max_total, self.max_input, self.max_output) == (None, None, None):
            raise ValueError("give `maxTotal`, `maxInput` or `maxOutput`")
        return None

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        usages = self.figures(trace, lambda reply: reply.usage, "the target did not say how many tokens it used")
        read, written = sum(usage.input for usage in usages), sum(usage.output for usage in usages)
        counts = {"total": read + written, "input": read, "output": written}
        limits = zip(counts.items(), (self.max_total, self.max_input, self.max_output), strict=True)
        parts = [self.within(count, most, name, "{:,} " + name) for (name, count), most in limits if most is not None]
        passed = all(part.status == "pass" for part in parts)
        verdict = self.verdict(passed, "tokens: " + "; ".join(part.reason for part in parts))
        return replace(verdict, metrics={f"{name}_tokens": count for name, count in counts.items()})


class Cost(Limit, frozen=True, kw_only=True, tag="cost"):
    """The target's reply cost no more than `maxUsd`. Judges' calls are not counted."""

    max_usd: Annotated[Amount, about("US dollars.")]

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        unknown = "the cost is unknown: the target gave no token counts, or has no price"
        costs = self.figures(trace, lambda reply: reply.cost_usd, unknown)
        return self.within(round(sum(costs), 12), self.max_usd, "cost_usd", "${:.6g}")
