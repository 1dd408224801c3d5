"""The report of one run."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from markupsafe import Markup

from assaykit.core.run import RunEntry
from assaykit.reports.html import charts
from assaykit.reports.html.comparison import against_baseline
from assaykit.reports.html.packing import pack
from assaykit.reports.html.page import Section, fragment, page, section
from assaykit.reports.report import Report, counts_of
from assaykit.stats.summary import Tally

_MOST_TRENDS = 4
_EARLIER_RUNS = 29


def render(report: Report, sections: Sequence[Section] = ()) -> Iterator[str]:
    """`sections` come right after the verdict."""
    verdict = fragment("run/heading.html", run=report.run) + verdict_card(report)
    parts = [*report.view.sections(), *sections, *overview(report), _trials(report), _configuration(report)]
    return page(f"{word_for(report)}: {report.run.name}", verdict, parts, pack(report))


def word_for(report: Report) -> str:
    return "Passed" if report.summary.passed else "Partial" if report.summary.unfinished else "Failed"


def verdict_card(report: Report) -> Markup:
    return fragment("run/verdict.html", report=report, word=word_for(report), reasons=_reasons(report))


def overview(report: Report) -> list[Section]:
    return [found for build in (_baseline, _variants, _charts) if (found := build(report))]


def _reasons(report: Report) -> list[str]:
    summary, progress = report.summary, report.run.progress
    ending = {
        "stopped": [f"the run stopped: {(progress.stop_reason or '').rstrip('.')}"],
        "interrupted": ["the run was interrupted"],
        "running": ["the run was still under way"],
    }
    found = [*summary.objections, *report.excuses, *ending.get(progress.status, ())]
    return found or [counts_of(summary)]


def _baseline(report: Report) -> Section | None:
    return against_baseline(report.comparison) if report.comparison else None


def _variants(report: Report) -> Section | None:
    variants = None if report.view.shows_variants else report.summary.variants
    return section("Variants", "run/variants.html", variants=variants) if variants else None


def _charts(report: Report) -> Section | None:
    if report.view.has_own_charts:
        return None
    tags: dict[str, Tally] = defaultdict(Tally)
    for trial in report.source.trials_without_texts(report.run.id):
        for tag in set(trial.info.tags):
            tags[tag].counts[trial.status] += 1
    latencies, costs = array("d"), array("d")
    for _, _, _, _, _, _, cost_usd, latency_ms in report.source.outcomes(report.run.id):
        if latency_ms is not None:
            latencies.append(latency_ms)
        if cost_usd is not None:
            costs.append(cost_usd)
    if not report.summary.listed.total:
        return None
    suites = _worst_first(report.summary.suites)
    return section(
        "Charts",
        "run/charts.html",
        report=report,
        tags=[each for each in _worst_first(tags) if not each[0].startswith(report.view.own_tags)],
        suites=suites,
        latency=charts.histogram(latencies, charts.time_label),
        cost=charts.histogram(costs, charts.cost_label) if any(costs) else None,
        priced=len(costs),
        trends={name: runs for name, tally in suites[:_MOST_TRENDS] if len(runs := _trend(report, name, tally)) > 1},
    )


def _trials(report: Report) -> Section:
    return section("Trials", "run/trials.html", summary=report.summary)


def _configuration(report: Report) -> Section:
    return section("Configuration", "run/configuration.html", run=report.run, setup=report.run.setup)


def _worst_first(tallies: Mapping[str, Tally]) -> list[tuple[str, Tally]]:
    return sorted(tallies.items(), key=lambda item: (item[1].pass_rate or 0, item[0]))


def _trend(report: Report, suite: str, tally: Tally) -> list[RunEntry]:
    """Oldest first, and ending with this run."""
    run, progress = report.run, report.run.progress
    earlier = report.source.trend(run.project, suite, _EARLIER_RUNS, run.started_at)
    this = RunEntry(run.id, run.project, suite, run.kind, run.started_at, progress.status, tally.counts, None, 0, None)
    return [*(entry for entry in reversed(earlier) if entry.kind == run.kind), this]
