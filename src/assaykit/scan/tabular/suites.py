"""A scan's findings as a file of tests, to hold the next version of the model to."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from assaykit.core.errors import AssayError
from assaykit.core.measurement import Test
from assaykit.core.settings import Section
from assaykit.files.conform import conform
from assaykit.files.document import Document
from assaykit.files.issues import InvalidFile
from assaykit.files.writing import yaml_of
from assaykit.scan.saving import refuse_to_replace
from assaykit.scan.tabular.brief import CLASSES, OVERALL, Brief
from assaykit.sdk.exports import write_file

_HEADING = "# A tabular scan's findings. Rerun them with: akit scan tabular DATA --model-file FILE --suite FILE\n"
_CHANGING = ("robustness", "ethical")
_WHOLE = ("leakage", "stochasticity", OVERALL.id, CLASSES.id)


class SavedSuite(Section, frozen=True, kw_only=True):
    """Beside its tests, the settings of a `Brief` that belong to the data and not to one version of the model."""

    name: str
    target: str
    task: Literal["classification", "regression"] | None = None
    text: tuple[str, ...] | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    tests: Annotated[tuple[Test, ...], Meta(min_length=1)]


def save_suite(brief: Brief, tests: Sequence[Test], path: Path) -> int:
    """Returns how many tests it wrote. With none, it writes no file."""
    refuse_to_replace(path)
    if tests:
        text = None if brief.text is None else tuple(brief.text)
        suite = SavedSuite(
            name=brief.title, target=brief.target, task=brief.task, text=text, seed=brief.seed, tests=tuple(tests)
        )
        write_file(path, [_HEADING, yaml_of(msgspec.to_builtins(suite))])
    return len(tests)


def with_suite(brief: Brief, path: Path | None) -> Brief:
    """What `brief` sets beats what the file does."""
    if path is None:
        if not brief.target:
            raise AssayError("name the column of true labels or values: `target=` in Python, or --target-column")
        return brief
    document = Document(path)
    suite = conform(document, document.data, SavedSuite)
    ids: set[str] = set()
    for index, test in enumerate(suite.tests if suite else ()):
        for fault in [*_faults(test), *[f"another test is `{test.id}` too; give one a `form`"] * (test.id in ids)]:
            document.report(("tests", index), fault, "invalid-test")
        ids.add(test.id)
    # Even a key that is unknown is an error, since without it a slice would be another.
    if not suite or document.issues:
        raise InvalidFile([msgspec.structs.replace(issue, severity="error") for issue in document.issues])
    return brief._replace(
        name=brief.name or suite.name,
        target=brief.target or suite.target,
        task=brief.task or suite.task,
        text=suite.text if brief.text is None else brief.text,
        seed=brief.seed or suite.seed,
        # A model that is wrong everywhere, or never changes its answer, would seem to have mended every finding.
        tests=suite.tests if OVERALL.id in ids else (*suite.tests, OVERALL),
    )


def _faults(test: Test) -> Iterator[str]:
    if test.detector in _CHANGING and not (test.column and test.form):
        yield f"a test of {test.detector} needs a `column`, and the `form` of its change"
    if (test.detector in _CHANGING or test.detector in _WHOLE or test.id in _WHOLE) == bool(test.slice):
        yield f"`{test.id}` takes no `slice`" if test.slice else f"a test of {test.detector} needs a `slice`"
    for each in test.slice:
        is_range = each.at_least is not None or each.below is not None
        if [is_range, bool(each.among), bool(each.contains), each.missing].count(True) != 1:
            yield "a condition has one of `among`, `contains`, `missing`, or a range (`atLeast`, `below`)"
