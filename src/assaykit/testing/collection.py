"""Scenario files as pytest's nodes. Nothing here calls a model, needs a key or runs users' code."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from assaykit.core.errors import AssayError
from assaykit.core.interface import addressing
from assaykit.core.settings import Options
from assaykit.core.suite import Suite
from assaykit.files.discovery import find_files
from assaykit.files.document import Document
from assaykit.files.issues import InvalidFile
from assaykit.files.scenario import read_scenario
from assaykit.files.target import is_target_file
from assaykit.reports.style import one_line, printable
from assaykit.sdk.planning.loading import clashes
from assaykit.sdk.planning.matrix import Entry, entries_of
from assaykit.sdk.project import Project, shortest
from assaykit.testing.background import CaseOutcome, Key

MARK = "assaykit"


class Library:
    """The scenario files that this pytest run may collect."""

    def __init__(self, config: pytest.Config, project: Project, options: Options) -> None:
        self._project = project
        self._options = options
        self._suites: dict[str, list[Suite]] = {}
        here, is_named = config.invocation_params.dir, config.args_source == pytest.Config.ArgsSource.ARGS
        arguments = [(here / argument.partition("::")[0]).resolve() for argument in config.args]
        folders = [path.resolve() for path in config.getini("assaykit_scenarios")]
        if not (folders or is_named):
            folders = [(project.root / project.config.scenarios_dir).resolve()]
        files = find_files([str(shortest(folder)) for folder in folders])
        for argument in arguments if is_named and config.getoption("assaykit") else ():
            with contextlib.suppress(AssayError):  # it holds only Python tests
                files += find_files([str(argument)]) if argument.is_dir() or _is_data(argument) else []
        self._files = {file.resolve() for file in files} - {project.config_file and project.config_file.resolve()}
        if config.args_source == pytest.Config.ArgsSource.TESTPATHS:  # which need not list them again
            config.args += [str(each) for each in folders if not any(map(each.is_relative_to, arguments))]

    def holds(self, path: Path) -> bool:
        return _is_data(path) and path.resolve() in self._files

    @addressing("pytest")
    def entries(self, path: Path) -> list[Entry]:
        document = Document(shortest(path))
        if is_target_file(document):
            return []
        suites = read_scenario(document, self._project.environment, self._options.target is not None)
        if document.errors:
            raise InvalidFile(document.errors)
        namesakes = self._suites.setdefault(suites[0].name, [])
        if issues := clashes([*namesakes, suites[0]]):
            raise InvalidFile(issues)
        namesakes.append(suites[0])
        return entries_of(suites, self._options, has_target=False)


class ScenarioFile(pytest.File):
    def __init__(self, *, library: Library, **named: Any) -> None:
        super().__init__(**named)
        self._library = library

    def collect(self) -> Iterator[pytest.Item]:
        try:
            entries = self._library.entries(self.path)
        except AssayError as error:
            raise self.CollectError(printable(str(error))) from None
        marks: dict[str, list[pytest.Mark]] = {}
        for entry in entries:
            suite, variant = entry.suite, f"[{entry.column}]" if entry.column else ""
            for case in itertools.chain(suite.cases, *suite.series):
                name = one_line(case.id + variant).replace("::", ":\\x3a")
                key = suite.name, entry.column, case.id
                item = CaseItem.from_parent(self, name=name, nodeid=f"{self.nodeid}::{name}", key=key)
                for tag in case.tags:
                    item.wear(marks.get(tag) or marks.setdefault(tag, self._marks_for(tag)))
                yield item

    def _marks_for(self, tag: str) -> list[pytest.Mark]:
        """The tag itself, and where pytest cannot register that, a spelling that it can."""
        spelled = re.sub(r"[^\w.+/-]", "_", tag)
        self.config.addinivalue_line("markers", f"{spelled}: a tag in a scenario file")
        return [pytest.Mark(name, (), {}, _ispytest=True) for name in dict.fromkeys([tag, spelled])]


class CaseItem(pytest.Item):
    """A wrong answer is a failure. Whatever left no answer to grade is an error, which pytest has only in setup."""

    def __init__(self, *, key: Key, **named: Any) -> None:
        super().__init__(**named)
        self.key = key
        self.outcome = CaseOutcome("error", "another plugin ran this test before its case had a result")
        self._tag_marks: list[pytest.Mark] = []
        self.add_marker(MARK)

    def wear(self, marks: list[pytest.Mark]) -> None:
        self._tag_marks += marks
        self.own_markers += marks
        self.keywords.update({mark.name: mark for mark in marks})

    def shed_tags(self) -> None:
        """Tags only select. One that is called `xfail` or `skip` must not excuse its case."""
        tags = set(map(id, self._tag_marks))
        self.own_markers[:] = [mark for mark in self.own_markers if id(mark) not in tags]

    def setup(self) -> None:
        if self.outcome.status == "error" and not self.config.getoption("setuponly"):
            pytest.fail(self.outcome.text, pytrace=False)

    def runtest(self) -> None:
        if self.outcome.status == "skip":
            raise pytest.skip.Exception(self.outcome.text, _use_item_location=True)
        if self.outcome.status != "pass":
            pytest.fail(self.outcome.text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _is_data(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json")
