"""A stored run, ready to be rendered, and the wording that every rendering shares."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from assaykit.core.comparison import Comparison
from assaykit.core.dialogue import describe_step, transcript
from assaykit.core.results import Mark, Outcome, Status, Trial, Verdict
from assaykit.core.run import Run, RunEntry
from assaykit.core.text import counted
from assaykit.reports.kinds import view_of
from assaykit.reports.units import dollars, duration, milliseconds, percent, span, timestamp
from assaykit.stats.summary import Tally, summarize

if TYPE_CHECKING:
    from assaykit.core.load import Load

_SPEAKERS = {"system": "system", "user": "user", "assistant": "reply", "tool": "tool"}


class Source(Protocol):
    def run(self, reference: str) -> Run: ...

    def outcomes(self, run_id: str) -> Iterator[Outcome]: ...

    def marks(self, run_id: str) -> Iterator[Mark]: ...

    def trials_without_texts(self, run_id: str) -> Iterator[Trial]: ...

    def trials_at(self, run_id: str, seqs: Iterable[int]) -> dict[int, Trial]: ...

    def comparison(self, run_id: str) -> Comparison | None: ...

    def load(self, run_id: str) -> "Load | None": ...

    def trials(self, run_id: str, statuses: Sequence[Status] = ()) -> Iterator[Trial]: ...

    def trend(self, project: str | None, suite: str, limit: int, before: float | None) -> list[RunEntry]: ...


class Report:
    def __init__(self, store: Source, reference: str) -> None:
        self.source = store
        self.run = store.run(reference)
        self.summary = summarize(self.run, store.outcomes(self.run.id))
        self.view = view_of(self)
        self.summary = self.view.summary(self.summary)
        self.summary.objections = self.view.objections(self.summary.objections)

    def trials(self, statuses: Sequence[Status] = ()) -> Iterator[Trial]:
        """Read one at a time, so that a run of any size can be rendered."""
        return self.source.trials(self.run.id, statuses)

    def counted_trials(self, statuses: Sequence[Status]) -> Iterator[Trial]:
        """Those that are in the totals."""
        return (each for each in self.trials(statuses) if not self.run.setup.sets_aside(each.variant, each.status))

    @functools.cached_property
    def comparison(self) -> Comparison | None:
        """With its baselines."""
        return self.source.comparison(self.run.id) if self.run.progress.gate else None

    @property
    def started(self) -> str:
        return timestamp(self.run.started_at)

    @property
    def pass_rate(self) -> str:
        rate, interval = self.summary.pass_rate, self.summary.interval
        return "unknown" if interval is None else f"{percent(rate)} (95% interval {span(interval)})"

    @property
    def usage(self) -> str:
        if not self.view.makes_calls:
            return duration(self.run.progress.duration_s)
        spend = self.run.progress.spend
        parts = [
            duration(self.run.progress.duration_s),
            counted(spend.calls, "call") + (f" and {spend.cache_hits:,} from the cache" if spend.cache_hits else ""),
            "tokens unknown" if spend.tokens is None else counted(spend.tokens, "token"),
            "cost unknown" if spend.cost_usd is None else dollars(spend.cost_usd),
        ]
        if latency := self.summary.latency_ms:
            parts.append(f"latency {milliseconds(latency[0])} median, {milliseconds(latency[1])} p95")
        return " · ".join(parts)

    @property
    def notes(self) -> list[str]:
        models = self.run.setup.models
        judged_itself = dict.fromkeys(f"{info.model} judged its own answers" for info in models if info.judges_itself)
        progress = self.run.progress
        of_gate = progress.gate.notes if progress.gate else ()
        return [*judged_itself, *self.cost_gaps, *progress.notes, *self.view.notes(), *of_gate]

    @property
    def excuses(self) -> list[str]:
        """Why failures do not count against the run."""
        floor, gate, found = self.run.setup.options.min_pass_rate, self.run.progress.gate, []
        if self.summary.passed and self.summary.counts["fail"] and floor is not None:
            found.append(f"the failures are excused: the pass rate is at least {floor * 100:g}%")
        if gate and gate.known_failures:
            found.append(f"{counted(gate.known_failures, 'failure')} excused: the same cases failed in the baseline")
        if (aside := self.summary.aside).total:
            whose = " and ".join(self.run.setup.controls)
            found.append(f"the counts leave out {counted(aside.total, 'trial')} of {whose}")
        return found + self.view.excuses()

    @property
    def cost_gaps(self) -> list[str]:
        models = self.run.setup.models
        unpriced = dict.fromkeys(
            f"what {info.model} spends is unknown; set the cost of a call under `pricing`"
            if info.is_app
            else f"{info.model} has no known price; set one under `pricing`"
            for info in models
            if not info.price and not (self.run.setup.options.rescores and info.role in ("target", "simulator"))
        )
        lost = self.run.progress.spend.unanswered_calls
        uncounted = (
            [f"the cost leaves out {counted(lost, 'call')} that gave no reply but may be billed"] if lost else []
        )
        return [*unpriced, *uncounted]

    def title(self, trial: Trial) -> str:
        return title_of(trial, self.run)


def title_of(trial: Trial, run: Run) -> str:
    variant = f" [{trial.variant}]" if run.setup.variants else ""
    return trial.case + variant + (f" #{trial.repeat}" if (run.setup.options.repeat or 1) > 1 else "")


def reasons(trial: Trial) -> list[str]:
    """Why a trial has its status, a line for each check that bears on it."""
    if trial.error:
        return [trial.error]
    turns = len(trial.trace.turns)
    found = [
        line
        for verdict in trial.verdicts
        if verdict.status != "skip" or trial.status == "skip"
        for line in _explained(verdict, trial.status == "pass", "", after_turn(verdict, turns))
    ]
    reply = trial.trace.reply
    return found + (["the reply was cut off at the token limit"] if reply and reply.stop == "length" else [])


def _explained(verdict: Verdict, passed: bool, indent: str, when: str = "") -> Iterator[str]:
    if passed == (verdict.status == "pass"):
        yield f"{indent}{verdict.check}{when}: {verdict.reason}"
        yield from (f"{indent}  the judge wrote: {raw}" for raw in verdict.raw)
        for part in verdict.parts:
            yield from _explained(part, passed, indent + "  ")


def after_turn(verdict: Verdict, turns: int) -> str:
    return f" (turn {verdict.turn})" if verdict.turn and turns > 1 else ""


def exchange(trial: Trial, full: bool = False) -> Iterator[tuple[str, str]]:
    """A conversation as labelled texts. Only in `full` does it have its system prompt and reasoning."""
    is_long = len(trial.trace.turns) > 1
    for turn in trial.trace.turns:
        shown = [message for message in turn.messages if full or message.role != "system"] or turn.messages
        for message in shown:
            yield "prompt" if len(shown) == 1 and not is_long else _SPEAKERS[message.role], message.content
        if reply := turn.reply:
            if reply.reasoning and (full or trial.error):
                yield "thought", reply.reasoning
            if reply.steps:
                yield "steps", "\n".join(map(describe_step, reply.steps))
            calls = [f"calls {call.name}({call.arguments})" for call in reply.tool_calls]
            yield "reply", "\n".join(filter(None, [reply.text, *calls])) or "(nothing)"


def variant_rows(report: Report) -> list[tuple[str, ...]]:
    """A table of the variants side by side, with its header first."""
    rows: list[tuple[str, ...]] = [
        ("Variant", "Pass rate", "95% interval", "Passed", "Failed", "Errors", "Score", "Median", "Cost")
    ]
    for name, tally in report.summary.variants.items():
        rows.append(
            (
                name,
                percent(tally.pass_rate),
                span(tally.interval),
                f"{tally.counts['pass']:,}",
                f"{tally.counts['fail']:,}",
                f"{tally.counts['error']:,}",
                "unknown" if tally.mean_score is None else f"{tally.mean_score:.2f}",
                milliseconds(tally.latency_ms[0] if tally.latency_ms else None),
                dollars(tally.cost_usd),
            )
        )
    return rows


def cell_of(tally: Tally | None) -> str:
    """How one case fared on one variant."""
    if tally is None:
        return "-"
    if tally.total == 1:
        return next(status for status, count in tally.counts.items() if count)
    return f"{tally.counts['pass']}/{tally.total}"


def prompt_of(trial: Trial) -> str:
    messages = transcript(trial.trace)
    shown = [message for message in messages if message.role != "system"] or messages
    return shown[0].content if len(shown) == 1 else "\n".join(f"{message.role}: {message.content}" for message in shown)


def reply_of(trial: Trial) -> str:
    calls = [f"calls {call.name}({call.arguments})" for call in trial.trace.tool_calls]
    return "\n".join(filter(None, [trial.trace.output, *calls]))


def counts_of(tally: Tally) -> str:
    counts = tally.counts
    skipped = f", {counts['skip']:,} skipped" if counts["skip"] else ""
    return f"{counts['pass']:,} passed, {counts['fail']:,} failed, {counted(counts['error'], 'error')}{skipped}"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"
