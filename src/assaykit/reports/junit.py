"""A run as JUnit XML."""

from collections.abc import Iterator, Sequence

from assaykit.core.results import Trial
from assaykit.core.values import as_text
from assaykit.core.version import VERSION
from assaykit.reports.report import Report, prompt_of, reasons, reply_of
from assaykit.reports.xml import DECLARATION, element, opening

_MOST_OUTPUT = 2000
_TAGS = {"fail": "failure", "error": "error", "skip": "skipped"}


def render(report: Report, with_traces: bool = False) -> Iterator[str]:
    run, summary, spend = report.run, report.summary, report.run.progress.spend
    if (gates := report.view.gates()) is not None:
        yield from _of_gates(report, gates)
        return
    # A run can fail with no failing trial, as when it is cut short. CI must not show that as green.
    unexplained = not summary.passed and bool(
        summary.unfinished
        or (run.progress.gate and run.progress.gate.objections)
        or not (summary.counts["fail"] or summary.counts["error"])
    )
    yield DECLARATION + opening(
        "testsuite",
        name=run.name,
        tests=summary.listed.total + unexplained,
        failures=summary.counts["fail"],
        errors=summary.counts["error"] + unexplained,
        skipped=summary.listed.counts["skip"] + summary.aside.counts["fail"],
        time=f"{run.progress.duration_s:.3f}",
        timestamp=report.started,
    )
    providers, _, models = zip(
        *(info.model.partition(":") for info in run.setup.models if info.role == "target"), strict=True
    )
    properties = {
        "run_id": run.id,
        "version": VERSION,
        "provider": ", ".join(dict.fromkeys(providers)),
        "model": ", ".join(dict.fromkeys(models)),
        "success_rate": f"{summary.counts['pass'] / summary.planned:.4f}",
        "total_tokens": "unknown" if spend.tokens is None else spend.tokens,
        "cost_usd": "unknown" if spend.cost_usd is None else f"{spend.cost_usd:.6f}",
    }
    yield "\n  <properties>\n"
    yield from (
        f"    {element('property', name=f'artemis.{name}', value=value)}\n" for name, value in properties.items()
    )
    yield "  </properties>\n"
    yield from (_testcase(report, trial, with_traces) for trial in report.trials())
    if unexplained:
        message = "; ".join(filter(None, [*summary.objections, run.progress.stop_reason]))
        error = element("error", message=message, type="run")
        yield f"  {opening('testcase', classname=run.name, name='(the run)', time=0)}{error}</testcase>\n"
    yield "</testsuite>\n"


def _of_gates(report: Report, gates: Sequence[tuple[str, str | None]]) -> Iterator[str]:
    run, failures = report.run, sum(fault is not None for _, fault in gates)
    times = {"time": f"{run.progress.duration_s:.3f}", "timestamp": report.started}
    yield DECLARATION + opening("testsuite", name=run.name, tests=len(gates), failures=failures, errors=0, **times)
    for name, fault in gates:
        failure = element("failure", message=fault, type=run.kind) if fault else ""
        yield f"\n  {opening('testcase', classname=run.name, name=name, time=0)}{failure}</testcase>"
    yield "\n</testsuite>\n"


def _testcase(report: Report, trial: Trial, with_trace: bool) -> str:
    reply = trial.trace.reply
    seconds = ((reply and reply.latency_ms) or 0) / 1000
    lines = [opening("testcase", classname=trial.suite, name=report.title(trial), time=f"{seconds:.3f}")]
    if with_trace:
        lines += [
            "<properties>",
            *("  " + element("property", name=n, value=v) for n, v in _facts(trial)),
            "</properties>",
        ]
    if trial.status != "pass":
        why = "\n".join(reasons(trial))
        kind = next((verdict.check for verdict in trial.verdicts if verdict.status == trial.status), "target")
        body = f"{why}\n\nPrompt:\n{prompt_of(trial)[:_MOST_OUTPUT]}"
        is_excused = trial.status == "fail" and trial.variant in report.run.setup.controls
        lines.append(
            element(_TAGS["skip" if is_excused else trial.status], body, message=why[:_MOST_OUTPUT], type=kind)
        )
    if reply:
        lines.append(element("system-out", reply_of(trial)[:_MOST_OUTPUT]))
    if trial.error:
        lines.append(element("system-err", trial.error))
    return "  " + "\n    ".join(lines) + "\n  </testcase>\n"


def _facts(trial: Trial) -> Iterator[tuple[str, object]]:
    yield "final_trace", as_text({"interactions": trial.trace.interactions, "annotations": trial.info.metadata or {}})
    for verdict in trial.verdicts:
        figures = {"score": verdict.score} if verdict.score is not None else {}
        yield from ((f"{verdict.check}.{name}", value) for name, value in (figures | (verdict.metrics or {})).items())
