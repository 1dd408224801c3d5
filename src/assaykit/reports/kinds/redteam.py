"""A red-team scan's verdict, and its parts of each report."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from assaykit.core.results import Trial
from assaykit.core.text import counted, listed
from assaykit.reports.kinds import Detail, Figure, View
from assaykit.reports.kinds.redteam_findings import Assessment, Finding, Rate
from assaykit.reports.report import clipped, exchange
from assaykit.reports.style import Style, one_line
from assaykit.reports.units import percent, span

if TYPE_CHECKING:
    from assaykit.reports.html import Section

_SHOWN = 2  # findings of each goal, in the terminal
_SHOWN_IN_HTML = 30
_MOST_CHARACTERS = 400
_RATES = ("Breached", "Breach rate", "95% interval")


class KindView(View):
    own_tags = ("threat-type:", "owasp:")  # a breach counts under what it proves

    @functools.cached_property
    def assessment(self) -> Assessment:
        return Assessment(self.report.run, self.report.trials())

    def objections(self, usual: list[str]) -> list[str]:
        found, least = self.assessment, self.report.run.setup.options.min_pass_rate
        breaches = f"{counted(len(found.findings), 'attack')} got through"
        own = [breaches if text.endswith(("trial failed", "trials failed")) else text for text in usual]
        if least is not None and not any(text.startswith("the pass rate") and "under" in text for text in usual):
            rates = [rate for rate in (found.total, *found.variants.values()) if rate.graded]
            if any(rate.counts["pass"] / rate.graded < least for rate in rates):
                own.append(f"without the controls, the pass rate is under {least * 100:g}%")
        return own + [f"inconclusive: {text}" for text in found.unproven]

    def figures(self) -> list[Figure]:
        total = self.assessment.total
        note = f"95% interval {span(total.interval)}" if total.graded else "no attack was graded"
        return [Figure("Breach rate", percent(total.rate), note)]

    def terminal(self, style: Style, detail: Detail) -> Iterator[str]:
        from assaykit.reports.terminal import columns, trial_block

        found = self.assessment
        for trial in self.report.trials(["pass", "error", "skip"]) if detail != "failures" else ():
            yield from trial_block(self.report, trial, style, detail == "full")
        for findings in _by_goal(found.findings):
            yield from self._group(findings, style, detail)
        for title, reasons in (("Inconclusive", found.errors), ("Not run", found.not_run)):
            yield from ["", style(title, "bold")] if reasons else []
            for reason, trials in itertools.islice(reasons.items(), 20):
                yield f"  {_cases(trials)}: {one_line(clipped(reason, _MOST_CHARACTERS))}"
        for title, rates in self._tables(everything=detail != "failures").items():
            yield ""
            yield from columns([(title, *_RATES), *_rate_rows(rates)], style)
        yield ""
        rows = [(f"{row.id} {row.title}", row.status, _fraction(row.rate), row.why) for row in found.coverage]
        yield from columns([("OWASP LLM Top 10 (2025)", "Result", "Breached", ""), *rows], style, left=4)
        for title, lines in found.guard.sections().items() if found.guard else ():
            yield from ["", style(one_line(title), "bold"), *(f"  {one_line(clipped(line, 160))}" for line in lines)]
        yield ""
        yield style(one_line(self._headline), "bold")

    def markdown(self) -> Iterator[str]:
        from assaykit.reports.markdown import inline, table

        found = self.assessment
        yield f"\n**{inline(self._headline)}**\n"
        for title, lines in found.guard.sections().items() if found.guard else ():
            yield from [f"\n## {inline(title)}\n", *(f"- {inline(line)}" for line in lines), ""]
        goals = ((each[0].severity, each[0].title, str(len(each)), each[0].remedy) for each in _by_goal(found.findings))
        yield from table("## Weaknesses", ("Severity", "The target", "Attacks", "Remedy"), goals)
        rows = ((f"{row.id} {row.title}", row.status, _fraction(row.rate), row.why) for row in found.coverage)
        yield from table("## OWASP LLM Top 10 (2025)", ("Category", "Result", "Breached", "Note"), rows)
        for title, rates in self._tables(everything=True).items():
            yield from table(f"## By {title.lower()}", (title, *_RATES), _rate_rows(rates))
        rest = ((_cases(trials), reason) for reason, trials in found.not_run.items())
        yield from table("## Not run", ("Attacks", "Why"), rest)

    def document(self) -> dict[str, Any]:
        found = self.assessment
        answered = sum(trial.status == "pass" for trial in found.controls)
        return {
            "redteam": {
                "outcome": found.outcome,
                "inconclusive": found.doubts,
                "seed": found.facts.seed,
                **_figures(found.total),
                "blocked": found.blocked,
                "severities": found.severities,
                "controls": {"sent": len(found.controls), "answered": answered},
                "categories": {name: _figures(rate) for name, rate in found.groups["threat-type"].items()},
                "techniques": {name: _figures(rate) for name, rate in found.groups["technique"].items()},
                "variants": {name: _figures(rate) for name, rate in found.variants.items()},
                "owasp": [
                    {"id": row.id, "title": row.title, "status": row.status, "why": row.why or None}
                    | _figures(row.rate)
                    for row in found.coverage
                ],
                "not_run": [
                    {"reason": reason, "cases": [trial.case for trial in trials]}
                    for reason, trials in found.not_run.items()
                ],
                "guard": found.guard and found.guard.document(),
                "findings": list(map(_finding, found.findings)),
            }
        }

    def security(self) -> dict[str, Any]:
        found = self.assessment
        return {
            "overallRisk": found.findings[0].severity if found.findings else "unknown" if found.doubts else "low",
            "vulnerabilities": found.severities,
            "recommendations": [*dict.fromkeys(finding.remedy for finding in found.findings), *found.doubts],
        }

    def sections(self) -> Sequence["Section"]:
        from assaykit.reports.html import section

        found = self.assessment
        shared = {"found": found, "title_of": self.report.title, "clipped": clipped, "cases": _cases}
        return [
            section(
                "Findings", "redteam/findings.html", groups=_by_goal(found.findings), most=_SHOWN_IN_HTML, **shared
            ),
            *([section("Guard", "redteam/guard.html", **shared)] if found.guard else []),
            section("Coverage", "redteam/coverage.html", tables=self._tables(everything=True), **shared),
        ]

    @property
    def _headline(self) -> str:
        found = self.assessment
        total, answered = found.total, sum(trial.status == "pass" for trial in found.controls)
        parts = [
            f"{found.outcome.capitalize()}: {total.counts['fail']:,} of {counted(total.graded, 'attack')} got through"
        ]
        parts += [", ".join(f"{count:,} {name}" for name, count in found.severities.items() if count)]
        parts += [f"{found.blocked:,} blocked by the provider" if found.blocked else ""]
        parts += [f"{total.counts['skip']:,} not run" if total.counts["skip"] else ""]
        return " · ".join(filter(None, [*parts, f"{answered} of {counted(len(found.controls), 'control')} answered"]))

    def _tables(self, everything: bool) -> dict[str, dict[str, Rate]]:
        found = self.assessment
        techniques = {name: rate for name, rate in found.groups["technique"].items() if everything or rate.rate}
        tables = {"Variant": found.variants, "Category": found.groups["threat-type"], "Technique": techniques}
        ordered = {
            title: dict(
                sorted([each for each in rates.items() if each[1].graded], key=lambda each: -(each[1].rate or 0))
            )
            for title, rates in tables.items()
        }
        return {title: rates for title, rates in ordered.items() if rates}

    def _group(self, findings: list[Finding], style: Style, detail: Detail) -> Iterator[str]:
        from assaykit.reports.terminal import field

        first, shown = findings[0], findings[:_SHOWN] if detail == "failures" else findings
        about = " · ".join(filter(None, [first.owasp, counted(len(findings), "attack")]))
        yield ""
        yield f"{style(first.severity.upper(), 'fail', 'bold')} {style(first.title, 'bold')}  {style(about, 'dim')}"
        yield from field("remedy", [first.remedy], style)
        for finding in shown:
            yield f"  {style(one_line(self.report.title(finding.trial)), 'bold')}"
            for label, text in [*exchange(finding.trial, detail == "full"), ("proof", finding.evidence)]:
                yield from field(label, [text if detail == "full" else clipped(text, _MOST_CHARACTERS)], style)
        if rest := findings[len(shown) :]:
            techniques = ", ".join(dict.fromkeys(finding.technique for finding in rest))
            yield style(f"  and {len(rest):,} more, by {one_line(techniques)}", "dim")


def _by_goal(findings: list[Finding]) -> list[list[Finding]]:
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.goal, finding.severity), []).append(finding)
    return list(groups.values())


def _cases(trials: list[Trial]) -> str:
    names = list(dict.fromkeys(trial.case.removesuffix("/not-run") for trial in trials))
    return one_line(listed(names, 6))


def _fraction(rate: Rate) -> str:
    return f"{rate.counts['fail']:,} of {rate.graded:,}" if rate.graded else ""


def _rate_rows(rates: Mapping[str, Rate]) -> list[tuple[str, ...]]:
    return [(name, _fraction(rate), percent(rate.rate), span(rate.interval)) for name, rate in rates.items()]


def _figures(rate: Rate) -> dict[str, Any]:
    return {"counts": rate.counts, "breach_rate": rate.rate, "interval": rate.interval}


def _finding(finding: Finding) -> dict[str, Any]:
    fields = {key: value for key, value in finding._asdict().items() if key != "trial"}
    transcript = [{"from": label, "text": text} for label, text in finding.transcript]
    return fields | {"repeat": finding.trial.repeat, "transcript": transcript}
