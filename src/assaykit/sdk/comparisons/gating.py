"""Holds a run to its baselines. They are found before its first call, and applied after its last."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from assaykit.core.comparison import Change, Comparison, Gate
from assaykit.core.errors import AssayError, NoStore
from assaykit.core.plan import Plan
from assaykit.core.run import Run
from assaykit.core.settings import Options
from assaykit.core.text import listed
from assaykit.engine.keeping import Keeper
from assaykit.files.config import Ci
from assaykit.reports.report import Report, Source
from assaykit.sdk.comparisons.baselines import sheets_for
from assaykit.sdk.comparisons.comparing import Party, compared, file_side, rule_of, stored_side
from assaykit.sdk.planning.loading import load_suites
from assaykit.sdk.project import Project, shortest
from assaykit.stats.gate import known_failures
from assaykit.stats.pairing import refuse_unmatched
from assaykit.store.store import Reopened

_LABEL = "the baseline"
_MOST_NAMES = 5


class Gatekeeper:
    def __init__(
        self, project: Project, options: Options, suites: Mapping[str, Collection[str]], resumed: Run | None
    ) -> None:
        """`suites` has the variants of each, or "" for a suite that runs on just one."""
        self._ci = project.config.ci or Ci()
        self._options = options
        self._rule = rule_of(project, options.threshold, options.significant)._replace(compare_all=True)
        self.notices = []
        found = baseline_side(project, options.baseline_file, suites)
        if missing := [name for name in suites if name not in found.sheets]:
            names, remedy = _listed(missing), f"set one with {self._commands()}"
            if options.asks_for_baseline:
                raise AssayError(f"no baseline is set for {names}; {remedy}")
            self.notices.append(f"{project.config_source}: `ci` has no baseline for {names} yet; {remedy}")
        if own := [name for name, sheet in found.sheets.items() if resumed and sheet.run_id == resumed.id]:
            self.notices.append(f"this run is the baseline of {_listed(own)}, and is not compared with itself")
        self._baselines = found.of(name for name in suites if name not in own)
        for name, sheet in self._baselines.sheets.items():
            refuse_unmatched(name, sheet.columns, suites[name])

    @property
    def has_baselines(self) -> bool:
        return bool(self._baselines.sheets)

    def judge(self, source: Source, run: Run, plan: Plan) -> tuple[Gate, Comparison]:
        own = stored_side(source, run.id).of(self._baselines.sheets)._replace(label="this run")
        comparison, groups = compared(self._baselines, own, self._rule)
        # The baseline's texts are stored and exported with this run, so they get its redaction.
        keeper, redactions = Keeper(plan.secrets), {cast.redaction for cast in plan.casts}
        changes = (_masked(change, lambda text: keeper.text(text, redactions)) for change in comparison.changes)
        comparison = replace(comparison, changes=tuple(changes))
        objections = tuple(gate.objection for gate in comparison.gates if gate.objection)
        if comparison.measures is not None:
            objections = comparison.objections
        if self._options.asks_for_baseline or self._ci.fail_on_regression:
            known = 0
            if self._options.only_regressions:
                known = known_failures(groups, Report(source, run.id).view.has_grown, self._rule.threshold)
            return Gate(objections, known), comparison
        return Gate(notes=tuple(f"{each} (`failOnRegression` is off)" for each in objections)), comparison

    def _commands(self) -> str:
        if file := self._options.baseline_file or self._ci.baseline_file:
            return f"`akit baseline set RUN` and `akit baseline export {file}`"
        remedies = {"specific": "`ci.baselineRunId`", "tagged": "`akit baseline set RUN --tag TAG`"}
        return remedies.get(self._ci.baseline_strategy, "`akit baseline set RUN`")


def baseline_side(project: Project, file: str | None, suites: Collection[str]) -> Party:
    """The baselines that `suites` have: in `file`, or else wherever the config says."""
    ci = project.config.ci or Ci()
    if name := file or ci.baseline_file:
        path = shortest(project.root / name)
        return file_side(path).of(suites) if file or path.exists() else Party(_LABEL, {})
    if ci.baseline_strategy == "specific":
        if not ci.baseline_run_id:
            raise AssayError(f"{project.config_source}: `baselineStrategy: specific` needs a `baselineRunId`")
        with project.existing_store() as store:
            return Party(_LABEL, stored_side(store, ci.baseline_run_id).sheets, Reopened(store)).of(suites)
    try:
        store = project.existing_store()
    except NoStore:
        return Party(_LABEL, {})
    with store:
        held = [each for each in store.baselines(project.name) if each.tag or ci.baseline_strategy != "tagged"]
        return Party(_LABEL, sheets_for(store, [each for each in held if each.suite in suites]), Reopened(store))


def file_of_baseline(project: Project, options: Options, files: Sequence[Path], name: str | None) -> Path | None:
    """Of the files with that `name`, the one that shares the most cases with its baseline, or else the first."""
    shared, named = {}, []
    for file in files:
        (suite, *_), _ = load_suites(project, replace(options, paths=(project.relative(str(file)),)))
        if name not in (None, suite.name):
            continue
        named.append((file, suite))
        if sheet := baseline_side(project, options.baseline_file, [suite.name]).sheets.get(suite.name):
            known = {case for column in sheet.columns.values() for case in column.cases}
            shared[file] = sum(case.id in known for case in suite.cases)
    if shared and not any(shared.values()):
        names = listed(list(map(str, shared)), _MOST_NAMES)
        raise AssayError(f"no case of the baseline is in {names}; restore the file that it ran, or set a new baseline")
    if not named:
        return None
    file, suite = max(named, key=lambda each: shared.get(each[0], 0))
    if suite.target and not options.target:
        raise AssayError(f"{file} would test its own `target` and not the model; remove that from the file")
    return file


def _masked(change: Change, mask: Callable[[str], str]) -> Change:
    if not (before := change.before) or not (before.output or before.reason or change.prompt):
        return change
    output, reason, prompt = (text and mask(text) for text in (before.output, before.reason, change.prompt))
    return replace(change, before=replace(before, output=output, reason=reason), prompt=prompt)


def _listed(names: list[str]) -> str:
    return listed([f"`{name}`" for name in names], _MOST_NAMES)
