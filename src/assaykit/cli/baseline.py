"""`akit baseline`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from assaykit.cli.console import complain, confirmed, write_json, write_lines
from assaykit.cli.flags import REPEATED
from assaykit.cli.menu import Menu
from assaykit.cli.parsing import A_RUN, Parser
from assaykit.core.comparison import Baseline
from assaykit.core.errors import AssayError, NoStore
from assaykit.core.text import counted
from assaykit.reports.style import Style, one_line
from assaykit.reports.terminal import columns
from assaykit.reports.units import percent, timestamp
from assaykit.sdk.comparisons.baselines import export_baselines, set_baselines, sheets_for
from assaykit.sdk.progress import working
from assaykit.sdk.project import Project
from assaykit.stats.compare import Named, side_of
from assaykit.store.store import Store

_ACTIONS = {
    "set": ("RUN", "Make a run the baseline of its scenarios.", "latest --tag v1.2"),
    "list": ("", "List the baselines.", "--json"),
    "get": ("ID", "Show one baseline.", "checkout --scenario"),
    "remove": ("ID", "Stop using a run as a baseline. The run itself stays.", "checkout --scenario --yes"),
    "export": ("[FILE]", "Write the baselines to a file that you can commit.", "baselines.json"),
}
MENU = Menu(
    "akit baseline",
    "Choose the runs that later ones are held to.",
    {"commands": {name: purpose.removesuffix(".") for name, (_, purpose, _) in _ACTIONS.items()}},
    "akit baseline set latest && akit run --baseline",
)


def main(arguments: list[str]) -> int:
    action = MENU.choose(arguments)
    flags = parser(action).parse(arguments[1:])
    project = Project(flags.config)
    try:
        with project.existing_store() as store:
            return _perform(action, flags, project, store)
    except NoStore:
        if action in ("set", "export"):
            raise
        return _perform(action, flags, project, None)


def parser(action: str) -> Parser:
    takes, purpose, example = _ACTIONS[action]
    parser = Parser(
        f"baseline {action} {takes} [options]".replace("  ", " "), purpose, f"akit baseline {action} {example}"
    )
    if action == "set":
        parser.add("run", metavar="RUN", help=f"{A_RUN}; RUN@VARIANT takes one variant")
        parser.share("--scenario")
        parser.add("-t", "--tag", metavar="TAG", help="a name for it, such as a version")
    elif action == "export":
        parser.add("file", nargs="?", metavar="FILE", help="default: `ci.baselineFile`, else baselines.json")
        parser.share("--scenario", help="only this scenario; repeat for several", **REPEATED)
        parser.add("--no-outputs", action="store_true", help="leave out the replies, which only diffs need")
    elif action != "list":
        parser.add("id", nargs="?", metavar="ID", help="its run, or its scenario's name")
        parser.share("--scenario", nargs="?", const="", help="ID is a scenario's name")
    if action == "remove":
        parser.share("--yes")
        parser.share("--force", help="the same as --yes")
    if action in ("set", "list", "get"):
        parser.share("--json")
    parser.share("--config")
    return parser


def _perform(action: str, flags: argparse.Namespace, project: Project, store: Store | None) -> int:
    baselines = store.baselines(project.name) if store else []
    if store and action == "export":
        configured = project.config.ci and project.config.ci.baseline_file
        file = Path(flags.file) if flags.file else project.root / configured if configured else Path("baselines.json")
        with working(f"writing {file}"):
            suites = export_baselines(store, project.name, file, flags.scenario, not flags.no_outputs)
        print(one_line(f"wrote {counted(len(suites), 'baseline')} to {file}; use it with --baseline-file"))
        return 0
    if store and action == "set":
        with working("reading the run"):
            baselines = set_baselines(store, project, flags.run, flags.scenario, flags.tag)
        if (ci := project.config.ci) and ci.baseline_file:
            complain(f"runs are held to {ci.baseline_file}; `akit baseline export` puts this baseline there", "note")
        elif ci and ci.baseline_strategy == "specific":
            complain("runs are still held to `ci.baselineRunId`", "note")
    elif action != "list" and not (baselines := _chosen(baselines, flags, store)):
        complain(f"there is no baseline `{flags.scenario or flags.id}`; `akit baseline list` shows them")
        return 1
    if store and action == "remove":
        names = one_line(", ".join(baseline.suite for baseline in baselines))
        if not (flags.yes or flags.force or confirmed(f"Remove the baseline of {names}?")):
            return 1
        for baseline in baselines:
            store.remove_baseline(project.name, baseline.suite)
        print(f"removed the baseline of {names}")
        return 0
    with working("reading the baselines"):
        entries = _entries(store, baselines) if store else []
    _show(entries, action, flags.json)
    return 0


def _chosen(baselines: list[Baseline], flags: argparse.Namespace, store: Store | None) -> list[Baseline]:
    if not (wanted := flags.scenario or flags.id):
        raise AssayError("name the baseline by its run or its scenario; `akit baseline list` shows them")
    by_name = [baseline for baseline in baselines if baseline.suite == wanted]
    if by_name or flags.scenario is not None or not store:
        return by_name
    if wanted == "latest" or any(baseline.run_id.startswith(wanted) for baseline in baselines):
        wanted = store.run(wanted).id
    return [baseline for baseline in baselines if baseline.run_id == wanted]


def _entries(store: Store, baselines: list[Baseline]) -> list[dict[str, Any]]:
    """In ArtemisKit's form."""
    sheets, entries = sheets_for(store, baselines), []
    for baseline in baselines:
        sheet = sheets[baseline.suite]
        standings = [each for column in sheet.columns.values() for each in column.cases.values()]
        side = side_of(Named("", {baseline.suite: sheet}), [each for each in standings if each.graded])
        if sheet.load:
            median = sheet.load.gauges.get("latency p50")
            side = replace(side, counts=store.entry(sheet.run_id).counts, latency_ms=median.value if median else None)
        passed, failed = side.counts["pass"], side.counts["fail"]
        metrics = {
            "successRate": passed / (passed + failed) if passed or failed else None,
            "medianLatencyMs": side.latency_ms,
            "totalTokens": side.tokens,
            "passedCases": passed,
            "failedCases": failed,
            "erroredCases": side.counts["error"],
            "totalCases": sum(side.counts.values()),
        }
        when = timestamp(baseline.set_at)
        names = {"scenario": baseline.suite, "runId": baseline.run_id, "variant": baseline.variant, "tag": baseline.tag}
        entries.append(names | {"createdAt": when, "metrics": metrics})
    return entries


def _show(entries: list[dict[str, Any]], action: str, as_json: bool) -> None:
    if as_json:
        write_json(entries[0] if action != "list" and len(entries) == 1 else entries)
        return
    if not entries:
        print("No baseline is set. `akit baseline set latest` makes the last run one.")
        return
    rows: list[tuple[str, ...]] = [("Scenario", "Run", "Tag", "Set (UTC)", "Pass rate", "Passed", "Failed", "Errors")]
    for entry in entries:
        metrics, run = entry["metrics"], "@".join(filter(None, [entry["runId"], entry["variant"]]))
        counts = [f"{metrics[key]:,}" for key in ("passedCases", "failedCases", "erroredCases")]
        when = entry["createdAt"][:16].replace("T", " ")
        rows.append((entry["scenario"], run, entry["tag"] or "", when, percent(metrics["successRate"]), *counts))
    write_lines(columns(rows, Style(sys.stdout), left=4), sys.stdout)
    if action == "set" and any(entry["metrics"]["erroredCases"] for entry in entries):
        complain("its errors have no verdict to compare with; a run without any makes a better baseline", "warning")
