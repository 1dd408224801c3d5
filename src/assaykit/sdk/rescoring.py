"""Plans a run that grades another's traces: with today's checks, or where there are none, the stored ones."""

import functools
import itertools
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from assaykit.core.check import Need
from assaykit.core.conversation import Request
from assaykit.core.errors import AssayError
from assaykit.core.generated import Generated
from assaykit.core.interface import way_to_set
from assaykit.core.model import Model
from assaykit.core.run import CONFIRM, REPLIES, STRESS, ModelInfo, Run, Setting
from assaykit.core.settings import Options
from assaykit.core.suite import Case, Suite, Variant
from assaykit.core.text import counted
from assaykit.engine.rescoring import NO_TRACE, Originals
from assaykit.files.discovery import find_files
from assaykit.sdk.planning.casting import Casting
from assaykit.sdk.planning.loading import load_suites, tagged
from assaykit.sdk.planning.matrix import Entry
from assaykit.sdk.planning.models import Choice, Resolver
from assaykit.sdk.planning.planner import Planner, parameters_of
from assaykit.sdk.project import Project, shortest
from assaykit.sdk.rebuilding import stored_suites
from assaykit.sdk.supplied import Supplied
from assaykit.store.store import Reopened

_KEPT = ("provider", "model", "models", "target", "tags", "only", "repeat", "stream", "redact", "redact_patterns")
_UNFINISHED = "(unfinished)"


def options_for(reference: str, asked: Options, project: Project, supplied: Supplied) -> Options:
    """What was `asked`, with all that describes the traces taken from their run."""
    with project.existing_store() as store:
        original = store.run(reference)
    if original.kind == STRESS:
        raise AssayError(f"run {original.id} is a load test, which keeps only a sample of its traces; start a new one")
    if original.progress.status == "running":
        raise AssayError(f"run {original.id} is still under way; rescore it when it has ended")
    own = original.setup.options
    if changed := [name for name in _KEPT if getattr(asked, name) and getattr(asked, name) != getattr(own, name)]:
        raise AssayError(f"a rescored run keeps its own `{changed[0]}`; leave that out, or start a new run")
    if own.config and not asked.config and (project.root / own.config).is_file():
        project.use_config(shortest(project.root / own.config))
        asked = replace(asked, config=str(project.root / own.config))
    paths = find_files(asked.paths) if asked.paths else [project.root / path for path in own.paths]
    return replace(
        asked,
        rescores=original.id,
        paths=() if supplied.suites else tuple(map(str, paths)),
        judge=asked.judge or own.judge,
        **{name: getattr(own, name) for name in _KEPT if name != "target"},
    )


class Replanner(Planner):
    def __init__(self, project: Project, options: Options, supplied: Supplied) -> None:
        if options.asks_for_baseline:
            raise AssayError("a rescored run is held to no baseline; use `akit compare` on it")
        with project.existing_store() as store:
            self._store = Reopened(store)
            self._original = original = store.run(str(options.rescores))
            self._repeat = options.repeat or 1
            # For each suite and variant, the place of each stored case. A case is taken out as it is planned.
            self._stored: dict[str, dict[str, dict[str, int]]] = {}
            finished = Counter[str]()
            for seq, suite, case, variant, *_ in store.outcomes(original.id):
                self._stored.setdefault(suite, {}).setdefault(variant, {})[case] = seq // self._repeat
                finished[suite] += 1
        self._unfinished = Counter(original.setup.planned) - finished
        self._places = array("q")
        super().__init__(project, options, supplied)
        if options.judge != original.setup.options.judge and any(
            need.name for cast in self.plan.casts for need in cast.helpers if need.role == "judge"
        ):
            self.notices.append("checks that name a judge of their own keep it")
        self.heritage = None  # a scan or a skill eval stays one, as long as it keeps its own checks
        if original.kind not in ("eval", CONFIRM) and not (options.paths or supplied.suites):
            setup = original.setup
            self.heritage = Generated(original.kind, {}, setup.facts, controls=setup.controls, name=original.name)
        read = functools.partial(self._store.trials_at, original.id)
        self.originals = Originals(original.id, read, self._places, self._repeat)
        self.columns = {name: original.setup.columns.get(name, own) for name, own in self.columns.items()}

    @property
    def models(self) -> tuple[ModelInfo, ...]:
        speakers = [info for info in self._original.setup.models if info.role in ("target", "simulator")]
        tested = {info.model for info in speakers if info.role == "target"}
        helpers = [
            replace(info, judges_itself=info.role == "judge" and info.model in tested) for info in super().models
        ]
        return (*speakers, *helpers)

    @property
    def settings(self) -> tuple[Setting, ...]:
        """Those that shaped the traces are the original's, whatever the files now say."""
        replies = Setting(REPLIES, self._original.id, "rescoring")
        kept = [
            setting
            for setting in self._original.setup.settings
            if setting.name == REPLIES or (setting.scope and not setting.name.startswith(("judge.", "embedder.")))
        ]
        taken = {(setting.name, setting.scope) for setting in kept}
        return (*kept, *(each for each in (*super().settings, replies) if (each.name, each.scope) not in taken))

    def _casting_for(self, supplied: Supplied) -> Casting:
        return _Recasting(self._project, self._options, self._resolver, supplied, self._original)

    def _add_suites(self, supplied: Supplied) -> None:
        options, original = self._options, self._original
        gone = [path for path in options.paths if not (self._project.root / path).is_file()]
        suites = supplied.suites or self._loaded(tuple(path for path in options.paths if path not in gone))
        if options.tags and suites:
            suites, _ = tagged(suites, options.tags)
        for suite in suites:
            self._add_columns(suite)
            if not supplied.suites:
                self._note_model(suite)
        if suites and not gone and all(place == NO_TRACE for place in self._places):
            raise AssayError(
                f"run {original.id}, of {original.name}, has a trace of none of these cases; name the files that it ran"
            )
        if not supplied.suites and (gone or not options.paths):
            self._add_stored(self._stored.keys() - {suite.name for suite in suites} if suites else self._stored, gone)
        self._account_for_the_rest()

    def _loaded(self, paths: tuple[str, ...]) -> list[Suite]:
        suites, notices = load_suites(self._project, replace(self._options, paths=paths)) if paths else ([], [])
        self.notices += notices
        return suites

    def _add_columns(self, suite: Suite) -> None:
        """Once for each stored variant that `suite` stands for."""
        stored, variants = self._stored.get(suite.name, {}), self._original.setup.variants
        if variant := suite.variant:
            crossed = [label for label in stored if label.startswith(f"{variant.name} on ") and self._options.models]
            groups = [[label] for label in crossed or [variant.name]]
        elif labels := [label for label in stored if label in variants]:
            groups = [[label] for label in labels]
        else:  # its cases may each have had a model of their own
            groups = [list(stored) or [self._original.setup.models[0].model]]
        if only := {(name, case) for name, _, case in self._options.only}:
            cases = (case for case in itertools.chain(suite.cases, *suite.series) if (suite.name, case.id) in only)
            suite = replace(suite, cases=tuple(cases), series=())
        for group in groups if suite.size else ():
            known = [stored[label] for label in group if label in stored]
            for case in itertools.chain(suite.cases, *suite.series):
                self._places.append(next((each.pop(case.id) for each in known if case.id in each), NO_TRACE))
            self._add_as(suite, group[0])

    def _add_stored(self, names: Collection[str], gone: Sequence[str]) -> None:
        left = {place for name in names for cases in self._stored[name].values() for place in cases.values()}
        trials = self._store.trials(self._original.id)
        read = functools.partial(self._store.trials_at, self._original.id)
        file = str(shortest(self._project.root / gone[0])) if gone else f"run {self._original.id}"
        for suite, places in stored_suites(trials, left, self._repeat, read, file, self._project.root):
            assert suite.variant
            self._places.extend(places)
            self._add_as(suite, suite.variant.name)
        for name in list(names):
            del self._stored[name]
        if gone:
            self._tell(f"{', '.join(gone)} is gone, so the stored checks are used")

    def _account_for_the_rest(self) -> None:
        """Neither a trace with no case nor a trial that never finished may go unseen."""
        for name, variants in self._stored.items():
            if left := list(dict.fromkeys(case for cases in variants.values() for case in cases)):
                shown = ", ".join(left[:5]) + (", …" if left[5:] else "")
                self._tell(
                    f"{counted(len(left), 'stored case')} of `{name}` had no case to match and went unchecked: {shown}"
                )
        missing, start = Counter[str](), 0
        for part in self._parts:
            missing[part.cast.suite] += self._places[start : start + len(part.cases)].count(NO_TRACE)
            start += len(part.cases)
        for name, trials in self._unfinished.items():
            self._tell(f"run {self._original.id} left {counted(trials, 'trial')} of `{name}` unfinished")
            if not missing[name]:
                self._places.append(NO_TRACE)
                self._add_as(
                    Suite(name, (Case(_UNFINISHED, Request(()), ()),), ""), self._original.setup.models[0].model
                )

    def _add_as(self, suite: Suite, label: str) -> None:
        entry = Entry(replace(suite, variant=Variant(label)), Choice(None, None, ""))
        self._add(entry, self._casting.casts([entry])[0], is_matrix=label in self._original.setup.variants)

    def _record_settings(self, suite: Suite, scope: str, is_private: bool) -> None:
        """The traces cannot show a change to what is under test, so it is named and not recorded."""
        example = suite.examples[0]
        if not (example.script or example.request.messages):  # rebuilt from the store
            return
        then = {(each.name, each.value) for each in _settings_of(self._original, suite.name)}
        is_varied = bool(suite.variant and suite.variant.name in self._original.setup.variants)
        had = set() if is_varied else {name for name, _ in then}
        for name, value in parameters_of(suite, is_private).items():
            if name != "systemPrompt" and (name in had if value is None else (name, value) not in then):
                self._tell(f"`{name}` has changed in {suite.file}; these replies are from before that")

    def _note_model(self, suite: Suite) -> None:
        then = {each.value for each in _settings_of(self._original, suite.name) if each.name == "target.model"}
        variant = suite.variant or Variant("")
        if not then or ((self._options.model or self._options.models) and not variant.says_what_to_test):
            return
        for case in suite.examples:
            choices = [Choice(each.provider, each.model, "") for each in (variant, case, suite)]
            name = next((each.parsed().model for each in [*choices, self._resolver.config_choice] if each.model), None)
            if name and name not in then and case.calls_target:
                self._tell(f"{suite.file} now tests {name}; these replies are from the model that it tested before")

    def _tell(self, note: str) -> None:
        """Before any judge is paid, and in the stored run too."""
        self.notices.append(note)
        self.notes[note] = None


class _Recasting(Casting):
    """Finds judges and functions as a run does. Nothing stands for the target, so it needs no key and no import."""

    def __init__(self, project: Project, options: Options, resolver: Resolver, supplied: Supplied, run: Run) -> None:
        super().__init__(project, options, resolver, supplied)
        self._original = run

    def _target(self, entry: Entry, case: Case) -> Model:
        return self._apps.absent(None)

    def _helper(self, need: Need, entry: Entry, target: Model, under_test: set[str]) -> Model | None:
        return None if need.role == "simulator" else super()._helper(need, entry, target, under_test)

    def _judge(self, own: Choice, entry: Entry, target: Model, under_test: set[str], role: str) -> Model:
        if not (own.model or self._chosen_judge.model) and len(self._former(entry.suite.name)) > 1:
            raise AssayError(
                f"`{entry.suite.name}` was run on several models, which need one judge; "
                f"name it with {way_to_set('judge')}"
            )
        return super()._judge(own, entry, target, under_test, role)

    def _last_resorts(self, entry: Entry, target: Model) -> list[Choice]:
        return self._former(entry.suite.name)[:1] or super()._last_resorts(entry, target)

    def _former(self, suite: str) -> list[Choice]:
        """The model that judged the suite where its checks named none, or else the models that were tested."""
        settings = list(_settings_of(self._original, suite))
        for role in ("judge", "target"):
            found, provider = dict[Choice, None](), None
            for setting in settings:
                if setting.name == f"{role}.provider":
                    provider = str(setting.value)
                elif setting.name == f"{role}.model" and not setting.source.startswith("a check"):
                    found[Choice(provider, str(setting.value), f"run {self._original.id}")] = None
            if found:
                return list(found)
        return []


def _settings_of(run: Run, suite: str) -> Iterator[Setting]:
    return (each for each in run.setup.settings if each.scope == suite or (each.scope or "").startswith(f"{suite} / "))
