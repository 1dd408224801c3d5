"""Sets, finds and exports the runs that others are compared with."""

import time
from collections.abc import Collection, Iterable
from pathlib import Path

from assaykit.core.comparison import Baseline
from assaykit.core.errors import AssayError
from assaykit.core.sheet import Sheet, Sheets
from assaykit.core.text import did_you_mean
from assaykit.reports.report import clipped
from assaykit.sdk.comparisons.comparing import only_variant, sheets_in, texts_of, variant_named
from assaykit.sdk.exports import write_file
from assaykit.sdk.project import Project
from assaykit.store.store import Store

_LONGEST_EXPORTED_TEXT = 1000
_TRIALS_AT_ONCE = 500


def set_baselines(
    store: Store, project: Project, reference: str, suite: str | None = None, tag: str | None = None
) -> list[Baseline]:
    """Make a run, or RUN@VARIANT, the baseline of each of its suites, or just of `suite`.

    A run of one suite may stand for a suite of another name, as after a renaming.
    """
    reference, _, wanted = reference.partition("@")
    run = store.run(reference)
    variant = variant_named(wanted, list(run.setup.variants), run.id) if wanted else None
    sheets = sheets_in(store, run, with_controls=bool(variant))
    sheets = only_variant(sheets, variant) if variant else sheets
    if suite and suite not in sheets and len(run.setup.planned) > 1:
        raise AssayError(f"run {run.id} has no scenario `{suite}`; {did_you_mean(suite, sheets)}")
    chosen = {suite: sheets.get(suite) or next(iter(sheets.values()))} if suite else sheets
    for name, sheet in chosen.items():
        if sheet.load:
            if sheet.load.fault:
                raise AssayError(f"run {run.id} cannot be a baseline: {sheet.load.fault}; run `akit stress` again")
            continue
        if sheet.unfinished:
            raise AssayError(f"run {run.id} did not finish `{name}`; continue it with `akit run --resume {run.id}`")
        if not any(each.graded for column in sheet.columns.values() for each in column.cases.values()):
            raise AssayError(
                f"run {run.id} graded nothing of `{name}`, so nothing could be compared with it; choose another run"
            )
    if not tag and project.config.ci and project.config.ci.baseline_strategy == "tagged":
        raise AssayError(
            f"{project.config_source} has `baselineStrategy: tagged`, so a baseline needs a tag; give it one"
        )
    baselines = [Baseline(project.name, name, run.id, time.time(), tag, variant) for name in chosen]
    for baseline in baselines:
        store.set_baseline(baseline)
    return baselines


def sheets_for(store: Store, baselines: Iterable[Baseline]) -> Sheets:
    of_runs: dict[tuple[str, bool], Sheets] = {}
    found = {}
    for baseline in baselines:
        run_id, with_controls = key = baseline.run_id, bool(baseline.variant)
        if key not in of_runs:
            of_runs[key] = sheets_in(store, store.run(run_id), with_controls)
        sheets = of_runs[key]
        sheets = only_variant(sheets, baseline.variant) if baseline.variant else sheets
        found[baseline.suite] = sheets.get(baseline.suite) or next(iter(sheets.values()))
    return found


def export_baselines(store: Store, project: str, file: Path, suites: Collection[str], with_texts: bool) -> list[str]:
    """Returns the suites that it wrote. The file's other suites stay as they are."""
    from assaykit.files import baseline_file

    baselines = {baseline.suite: baseline for baseline in store.baselines(project)}
    if not baselines:
        raise AssayError("no baseline is set; set one with `akit baseline set latest`")
    if unknown := [suite for suite in suites if suite not in baselines]:
        raise AssayError(f"`{unknown[0]}` has no baseline; {did_you_mean(unknown[0], baselines)}")
    sheets = sheets_for(store, [baselines[suite] for suite in suites or baselines])
    for sheet in sheets.values() if with_texts else ():
        _add_texts(store, sheet)
    earlier = baseline_file.read_baselines(file) if file.exists() and file.stat().st_size else {}
    write_file(file, baseline_file.render(earlier | sheets))
    return list(sheets)


def _add_texts(store: Store, sheet: Sheet) -> None:
    standings = [each for column in sheet.columns.values() for each in column.cases.values()]
    shown = [(each.failing if each.failed > each.passed else each.passing, each) for each in standings]
    for start in range(0, len(shown), _TRIALS_AT_ONCE):
        batch = {seq: each for seq, each in shown[start : start + _TRIALS_AT_ONCE] if seq is not None}
        for seq, trial in store.trials_at(sheet.run_id, list(batch)).items():
            output, reason = (text and clipped(text, _LONGEST_EXPORTED_TEXT) for text in texts_of(trial))
            batch[seq].output, batch[seq].reason = output, reason
