"""Compares stored runs, their variants and baselines."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from assaykit.core.comparison import Change, ChangeKind, Comparison, SettingChange, Showing
from assaykit.core.errors import AssayError
from assaykit.core.results import Trial
from assaykit.core.run import STRESS, Run
from assaykit.core.sheet import Sheets, Standing
from assaykit.core.text import did_you_mean
from assaykit.reports.report import Source, clipped, prompt_of, reasons, reply_of
from assaykit.sdk.planning.planner import is_sealed, sealed
from assaykit.sdk.project import Project
from assaykit.stats.compare import Named, Rule, compare
from assaykit.stats.pairing import Group, groups_of
from assaykit.stats.sheets import sheets_of

MOST_WITH_TEXTS = 200  # changes of each kind
LONGEST_TEXT = 8000


class Party(NamedTuple):
    """One side of a comparison."""

    label: str
    sheets: Sheets
    source: Source | None = None  # where its trials are; a file has none
    variants: Sequence[str] = ()  # of a whole run, each as RUN@VARIANT

    def of(self, suites: Iterable[str]) -> "Party":
        return self._replace(sheets={name: self.sheets[name] for name in suites if name in self.sheets})


def rule_of(project: Project, threshold: float | None, significant: bool) -> Rule:
    configured = project.config.ci.regression_threshold if project.config.ci else Rule().threshold
    return Rule(configured if threshold is None else threshold, significant)


def stored_side(source: Source, reference: str) -> Party:
    """`reference` is a run, or RUN@VARIANT."""
    reference, _, wanted = reference.partition("@")
    run = source.run(reference)
    sheets = sheets_in(source, run, with_controls=bool(wanted))
    if not wanted:
        controls, tested = run.setup.controls, [name for name in run.setup.variants if name not in run.setup.controls]
        variants = [controls[0], *tested[:1]] if controls else tested  # the pair that such a run is about
        return Party(f"run {run.id}", sheets, source, [f"{run.id}@{name}" for name in variants])
    variant = variant_named(wanted, list(run.setup.variants), run.id)
    return Party(variant, only_variant(sheets, variant), source)


def sheets_in(source: Source, run: Run, with_controls: bool) -> Sheets:
    if run.kind != STRESS:
        return sheets_of(run, source.marks(run.id), with_controls)
    from assaykit.stats.load_compare import load_sheets

    return load_sheets(run, source.load(run.id))


def file_side(path: Path) -> Party:
    from assaykit.files.baseline_file import read_baselines

    return Party(f"the baseline in {path.name}", read_baselines(path))


def variant_named(wanted: str, variants: list[str], run_id: str) -> str:
    """A model's variant also goes by the model's name alone."""
    if not variants:
        raise AssayError(f"run {run_id} has no variants; name it without @")
    found = [wanted] if wanted in variants else [name for name in variants if name.partition(":")[2] == wanted]
    if len(found) != 1:
        raise AssayError(f"run {run_id} has no variant `{wanted}`; {did_you_mean(wanted, variants)}")
    return found[0]


def only_variant(sheets: Sheets, variant: str) -> Sheets:
    return {
        suite: replace(sheet, columns={"": sheet.columns[variant]}, skipped=0, tokens=None)
        for suite, sheet in sheets.items()
        if variant in sheet.columns
    }


def compared(a: Party, b: Party, rule: Rule) -> tuple[Comparison, list[Group]]:
    if any(sheet.load for side in (a, b) for sheet in side.sheets.values()):
        from assaykit.stats.load_compare import compare_loads

        comparison = compare_loads(Named(a.label, a.sheets), Named(b.label, b.sheets), rule)
        return replace(comparison, settings=tuple(_discreet(comparison.settings))), []
    runs_a, runs_b = ({sheet.run_id for sheet in side.sheets.values()} for side in (a, b))
    groups = groups_of(a.sheets, b.sheets, edits_count=runs_a != runs_b and not rule.include_edited)
    comparison = compare(Named(a.label, a.sheets), Named(b.label, b.sheets), groups, rule)
    changes: list[Change] = []
    for _, of_a_kind in itertools.groupby(comparison.changes, key=lambda change: change.kind):
        every = list(of_a_kind)
        changes += [*_with_texts(every[:MOST_WITH_TEXTS], groups, a, b), *every[MOST_WITH_TEXTS:]]
    return replace(comparison, changes=tuple(changes), settings=tuple(_discreet(comparison.settings))), groups


def texts_of(trial: Trial) -> tuple[str | None, str | None]:
    """Its reply, and why it did not pass."""
    output = clipped(reply_of(trial), LONGEST_TEXT) if trial.trace.reply else None
    return output, None if trial.status == "pass" else clipped("\n".join(reasons(trial)), LONGEST_TEXT)


def _discreet(settings: Iterable[SettingChange]) -> Iterator[SettingChange]:
    """What redaction sealed on one side is sealed on the other too, where it may well be the same."""
    for each in settings:
        values = each.before, each.after
        if each.name == "systemPrompt" and any(value and is_sealed(value) for value in values):
            before, after = (value and (value if is_sealed(value) else sealed(value)) for value in values)
            each = replace(each, before=before, after=after)
        if each.before != each.after:
            yield each


def _with_texts(changes: Sequence[Change], groups: Iterable[Group], a: Party, b: Party) -> Iterator[Change]:
    by_name = {(group.suite, group.variant): group for group in groups}
    own = [(change, by_name[change.suite, change.variant]) for change in changes]
    befores = _examples(a, [(change, group.before.cases.get(change.case)) for change, group in own], "worse")
    afters = _examples(b, [(change, group.after.cases.get(change.case)) for change, group in own], "better")
    for change, before, after in zip(changes, befores, afters, strict=True):
        shown = after or before
        prompt = clipped(prompt_of(shown), LONGEST_TEXT) if shown else None
        yield replace(change, before=_with(change.before, before), after=_with(change.after, after), prompt=prompt)


def _examples(side: Party, cases: list[tuple[Change, Standing | None]], passes_if: ChangeKind) -> list[Trial | None]:
    """For each change, a trial that bears it out."""
    wanted: dict[str, dict[int, int]] = {}  # by run: for a change's place in the list, its trial's place in the run
    for at, (change, of) in enumerate(cases):
        if of:
            order = (of.passing, of.failing) if change.kind == passes_if else (of.failing, of.passing)
            if (seq := next((seq for seq in (*order, of.erring) if seq is not None), None)) is not None:
                wanted.setdefault(side.sheets[change.suite].run_id, {})[at] = seq
    found: dict[int, Trial | None] = {}
    for run_id, seqs in wanted.items():
        trials = side.source.trials_at(run_id, seqs.values()) if side.source else {}
        found |= {at: trials.get(seq) for at, seq in seqs.items()}
    return [found.get(at) for at in range(len(cases))]


def _with(showing: Showing | None, trial: Trial | None) -> Showing | None:
    return Showing(showing.passed, showing.failed, showing.errors, *texts_of(trial)) if showing and trial else showing
