"""`Suite`, a named list of scenarios, and `load`, which gives scenario files the same methods."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Self, Unpack

from assaykit.core import suite as core
from assaykit.core.errors import AssayError
from assaykit.core.script import Driver
from assaykit.core.settings import Options, cluster_in
from assaykit.core.values import name_of
from assaykit.sdk.python.events import Observable
from assaykit.sdk.python.interact import Spying, as_target
from assaykit.sdk.python.running import RunSettings, run_cases
from assaykit.sdk.python.scenario import Scenario, case_of
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.sdk.python.sync import wait_for

PARALLEL_SCENARIOS = 64


class Suite(Observable):
    """Its runs are stored like those of the command line, unless `save=False`."""

    def __init__(self, name: str = "suite", scenarios: Iterable[Scenario] = (), target: Any = None) -> None:
        super().__init__()
        self.name = name
        self.scenarios = list(scenarios)
        self.target = target

    def __class_getitem__(cls, _: Any) -> type[Self]:
        return cls

    def __repr__(self) -> str:
        return f"Suite({self.name!r}, {len(self.scenarios)} scenarios)"

    def append(self, scenario: Scenario) -> Self:
        self.scenarios.append(scenario)
        return self

    async def run(
        self,
        target: Any = None,
        return_exception: bool = True,
        parallel: bool | None = None,
        **settings: Unpack[RunSettings],
    ) -> SuiteResult:
        """`target` beats the suite's and the scenarios' own. A list or a dict of targets runs them side by side.

        Your functions get one scenario at a time, unless `parallel` is true or `max_concurrency` is set.
        """
        if settings.get("rescore") and self.scenarios:
            suites = [self._for_rescoring(self.target if target is None else target)]
        else:
            suites = self.as_suites(target)
            most, is_spread = settings.get("max_concurrency"), bool(cluster_in(settings.get("cluster")))
            settings["max_concurrency"] = _concurrency(suites, parallel, most, is_spread)
        result = await run_cases(suites, settings, self._handlers)
        result.suite = self
        return result

    def run_sync(
        self, target: Any = None, parallel: bool | None = None, **settings: Unpack[RunSettings]
    ) -> SuiteResult:
        """`run`, for code that is not async. It also works inside a running loop, as in a notebook."""
        return wait_for(self.run(target, parallel=parallel, **settings))

    def as_suites(self, targets: Any) -> list[core.Suite]:
        """As plain data: one for each target."""
        if not self.scenarios:
            raise AssayError(f"the suite `{self.name}` has no scenarios, so nothing would be checked; add one")
        targets = self.target if targets is None else targets
        if isinstance(targets, list | tuple):
            names = _distinct([each if isinstance(each, str) else name_of(each) for each in targets])
            targets = dict(zip(names, targets, strict=True))
        if not isinstance(targets, Mapping):
            return [self._suite(targets, None)]
        if not targets:
            raise AssayError("the list of targets is empty; name one, or leave it out")
        return [self._suite(target, core.Variant(str(name))) for name, target in targets.items()]

    def _for_rescoring(self, target: Any) -> core.Suite:
        """No target is called, so none need be given. One that is may say which `Trace` the checks get."""
        given = None if isinstance(target, list | tuple | Mapping) else as_target(target)
        cases = [
            case_of(scenario, case_id, given or (None if scenario.target else "stored"), scenario.multiple_runs)
            for scenario, case_id in zip(self.scenarios, _distinct([each.name for each in self.scenarios]), strict=True)
        ]
        return core.Suite(self.name, tuple(cases), "the suite")

    def _suite(self, target: Any, variant: core.Variant | None) -> core.Suite:
        target, ids = as_target(target), _distinct([scenario.name for scenario in self.scenarios])
        cases = [case_of(scenario, case_id, target) for scenario, case_id in zip(self.scenarios, ids, strict=True)]
        return core.Suite(self.name, tuple(cases), "the suite", variant=variant)


class ScenarioFiles(Observable):
    """Scenario files, to run as `akit run` would."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        super().__init__()
        self.paths = paths

    def __repr__(self) -> str:
        return f"load({', '.join(map(repr, self.paths))})"

    async def run(self, target: Any = None, **settings: Unpack[RunSettings]) -> SuiteResult:
        """`target` replaces what the files name: a model's name, a list of them, or your own function or agent."""
        what, target = self.selection(target)
        result = await run_cases(None, settings, self._handlers, what, target)
        result.suite = self
        return result

    def run_sync(self, target: Any = None, **settings: Unpack[RunSettings]) -> SuiteResult:
        return wait_for(self.run(target, **settings))

    def selection(self, target: Any) -> tuple[Options, Any]:
        names = [target] if isinstance(target, str) else target if isinstance(target, list | tuple) else None
        if names is None:
            return Options(paths=self.paths), target
        if not names or not all(isinstance(name, str) and name for name in names):
            raise TypeError("several targets for files must be the names of models; see `variants` for others")
        first, *others = dict.fromkeys(names)
        return Options(self.paths, model=None if others else first, models=(first, *others) if others else ()), None


def load(*paths: str | os.PathLike[str]) -> ScenarioFiles:
    """Files, folders or globs; with none, the config's `scenariosDir`. They are read when they run."""
    from assaykit.files.discovery import find_files

    return ScenarioFiles(tuple(str(file.absolute()) for file in find_files(list(map(str, paths)))) if paths else ())


def _distinct(names: list[str]) -> list[str]:
    """A name that is taken gets a number."""
    taken, seen = set(names), Counter[str]()
    if len(taken) == len(names):
        return names
    found = []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return found


def _concurrency(suites: list[core.Suite], parallel: bool | None, most: int | None, is_spread: bool) -> int | None:
    """None lets the run find each model's limit."""
    cases = [case for suite in suites for case in suite.cases]
    moves = [move for case in cases if case.script for move in case.script.moves]
    if parallel is False or any(isinstance(move.answerer, Spying) for move in moves):
        return 1
    has_code = any(move.answerer or _is_code(move.inputs) for move in moves) or any(case.target for case in cases)
    if is_spread and not parallel and not any(move.calls_target and _is_code(move.inputs) for move in moves):
        return most  # each of a cluster's workers takes one scenario at a time
    return most if most is not None or not has_code else PARALLEL_SCENARIOS if parallel else 1


def _is_code(inputs: Any) -> bool:
    return isinstance(inputs, Driver) and not inputs.needs()
