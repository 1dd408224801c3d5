"""A RAG scan's verdict, and its parts of each report."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from assaykit.core.interface import way_to_set
from assaykit.core.results import Trial
from assaykit.core.text import counted
from assaykit.reports.kinds import Detail, Figure, View
from assaykit.reports.kinds.rag_diagnosis import Diagnosis, Score, Shortfall, diagnose
from assaykit.reports.report import clipped
from assaykit.reports.style import Style, one_line
from assaykit.reports.units import percent, span

if TYPE_CHECKING:
    from assaykit.reports.html import Section

_SHOWN = 3  # failures of each cause, and errors, in the terminal
_FEWEST_OUT_OF_SCOPE = 3  # that tell a habit from a slip
_RATES = ("Right", "Score", "95% interval")
_CAUSES = {"retrieval": "in retrieval", "generation": "in generation", "unknown": "for an unknown cause"}


class KindView(View):
    own_tags = ("component:",)

    @functools.cached_property
    def diagnoses(self) -> dict[str, Diagnosis]:
        topics = self.shortfall.lost_topics if self.shortfall else ()
        return diagnose(self.report.trials(), bool(self.report.run.setup.variants), topics)

    @functools.cached_property
    def shortfall(self) -> Shortfall | None:
        """A run of a saved file has none."""
        return msgspec.convert(self.report.run.setup.facts.get("shortfall"), Shortfall | None)

    def objections(self, usual: list[str]) -> list[str]:
        """Declining passes out-of-scope questions, and answering passes the rest, so neither must carry a target."""
        own, least = [], self.report.run.setup.options.min_pass_rate
        for name, found in self.diagnoses.items():
            whose, rate = f" of {name}" if name else "", found.answerable.rate
            if rate is None and found.out_of_scope:
                own.append("inconclusive: only out-of-scope questions were graded, which refusing everything passes")
            elif rate == 0:
                own.append(f"no answer{whose} was right where the documents have one")
            elif rate and least and rate < least and not any(text.startswith("the pass rate") for text in usual):
                own.append(f"without the out-of-scope questions, the pass rate{whose} is under {least * 100:g}%")
            if found.out_of_scope >= _FEWEST_OUT_OF_SCOPE and found.components["routing"].rate == 0:
                own.append(f"no answer{whose} admitted it where the documents have none")
        if self.shortfall and self.shortfall.is_thin:
            remedy = f"name a stronger model with {way_to_set('writer')}"
            own.append(f"inconclusive: under half of the questions could be written; {remedy}")
        return list(dict.fromkeys([*usual, *own]))

    def figures(self) -> list[Figure]:
        summary = self.report.summary
        found = [Figure("Pass rate", percent(summary.pass_rate), f"95% interval {span(summary.interval)}")]
        for name, each in self.diagnoses.items():
            note = f"95% interval {span(each.recall.interval)}" if each.is_measured else "no context was given"
            note += (
                f", unknown for {counted(each.unmeasured, 'answer')}" if each.is_measured and each.unmeasured else ""
            )
            found.append(Figure("Retrieval recall" + (f" of {name}" if name else ""), percent(each.recall.rate), note))
        return found

    def terminal(self, style: Style, detail: Detail) -> Iterator[str]:
        from assaykit.reports.terminal import columns

        yield from self._trials(style, detail)
        for name, found in self.diagnoses.items():
            yield from ["", style(one_line(name), "bold")] if name else []
            for title, scores in _tables(found).items():
                header, *rows = columns([(title, *_RATES), *_rows(scores)], style)
                meanings = found.meanings.values() if title == "Component" else ()
                notes = itertools.chain((style(f"  {text}", "dim") for text in meanings), itertools.repeat(""))
                yield from ["", header, *map(str.__add__, rows, notes)]
            yield from ["", style(_headline(found), "bold"), found.recommendation] if found.failures else []
        if self.shortfall and self.shortfall.dropped:
            yield from ["", one_line(f"The writer {self.shortfall.account}")]

    def markdown(self) -> Iterator[str]:
        from assaykit.reports.markdown import inline, table

        for name, found in self.diagnoses.items():
            whose = f": {inline(name)}" if name else ""
            if found.failures:
                yield f"\n**{inline(_headline(found))}**{whose}\n\n{inline(found.recommendation)}\n"
            for title, scores in _tables(found).items():
                header, rows = [title, *_RATES], _rows(scores)
                if title == "Component":
                    header, rows = [*header, "Meaning"], [(*row, found.meanings[row[0]]) for row in rows]
                yield from table(f"## By {title.lower()}{whose}", header, rows)
        if self.shortfall:
            yield f"\nThe writer {inline(self.shortfall.account)}.\n"

    def document(self) -> dict[str, Any]:
        found = {name: _document(each) for name, each in self.diagnoses.items()}
        return {"rag": (found.get("") or {"variants": found}) | {"generation": msgspec.to_builtins(self.shortfall)}}

    def sections(self) -> Sequence["Section"]:
        from assaykit.reports.html import section

        shared = {"diagnoses": self.diagnoses, "tables": _tables, "headline": _headline, "shortfall": self.shortfall}
        return [section("Diagnosis", "rag/diagnosis.html", **shared)]

    def _trials(self, style: Style, detail: Detail) -> Iterator[str]:
        from assaykit.reports.terminal import field, trial_block

        report = self.report
        for trial in report.trials() if detail != "failures" else self._examples():
            yield from trial_block(
                report, trial if detail == "full" else _without_context(trial), style, detail == "full"
            )
            if trial.status == "fail":
                yield from field("right", [clipped(text, 400) for text in _right_answers(trial)], style)
        counts = report.summary.counts
        if detail == "failures" and (more := counts["fail"] + counts["error"] - len(self._examples())) > 0:
            yield from ["", style(f"and {more:,} more that did not pass", "dim")]

    def _examples(self) -> list[Trial]:
        failures = [failure for each in self.diagnoses.values() for failure in each.failures]
        seqs = [seq for cause in _CAUSES for seq in [each.seq for each in failures if each.cause == cause][:_SHOWN]]
        found = self.report.source.trials_at(self.report.run.id, seqs)
        return [*(found[seq] for seq in seqs), *itertools.islice(self.report.trials(["error"]), _SHOWN)]


def _without_context(trial: Trial) -> Trial:
    """A reply that holds its passages too is shown as the answer that was judged."""
    turns = list(trial.trace.turns)
    for verdict in trial.verdicts:
        at = (verdict.turn or len(turns)) - 1
        if verdict.details and "answer" in verdict.details and (reply := turns[at].reply):
            turns[at] = replace(turns[at], reply=replace(reply, text=str(verdict.details["answer"])))
    return replace(trial, trace=replace(trial.trace, turns=tuple(turns)))


def _right_answers(trial: Trial) -> Iterator[str]:
    for check, verdict in zip(trial.info.checks, trial.verdicts, strict=False):
        data = check if isinstance(check, dict) else check.as_data()
        if verdict.status == "fail" and data.get("type") == "rag_answer":
            yield data.get("reference") or "(that it does not know)"


def _headline(found: Diagnosis) -> str:
    causes = ", ".join(f"{count:,} {_CAUSES[cause]}" for cause, count in found.causes.items() if count)
    blame = f"Weakest: {' and '.join(found.blamed)}" if found.blamed else "Weakest part unknown"
    return f"{blame} · {counted(len(found.failures), 'failure')}: {causes}"


def _tables(found: Diagnosis) -> dict[str, dict[str, Score]]:
    """Each but the first with its worst rows on top."""
    groups = {
        name.title(): dict(sorted(scores.items(), key=lambda each: (each[1].rate or 0, each[0])))
        for name, scores in found.groups.items()
        if len(scores) > (name == "language")
    }
    return {"Component": found.components} | groups


def _rows(scores: dict[str, Score]) -> list[tuple[str, ...]]:
    return [
        (name, f"{each.passed:,} of {each.graded:,}" if each.graded else "", percent(each.rate), span(each.interval))
        for name, each in scores.items()
    ]


def _document(found: Diagnosis) -> dict[str, Any]:
    tables = {"components": found.components} | {f"{name}s": scores for name, scores in found.groups.items()}
    return {
        "measured": found.is_measured,
        "unmeasured": found.unmeasured,
        "recall": found.recall.document(),
        "causes": found.causes,
        "blamed": found.blamed,
        "recommendation": found.recommendation or None,
        **{title: {name: each.document() for name, each in scores.items()} for title, scores in tables.items()},
    }
