"""Crosses a file's variants with the models that the command line names."""

import itertools
from collections.abc import Set
from typing import NamedTuple

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.interface import given_in, way_to_set
from assaykit.core.plan import GUARDED
from assaykit.core.settings import Options
from assaykit.core.suite import Suite
from assaykit.sdk.planning.models import Choice


class Entry(NamedTuple):
    """One column of the matrix."""

    suite: Suite
    choice: Choice  # which beats what its cases and its file say
    crossed: bool = False  # with several models, so that its name alone does not tell it apart
    guarded: bool | None = None  # None unless the run compares a guard with none

    def label(self, model: str) -> str:
        variant = self.suite.variant
        name = model if not variant else f"{variant.name} on {model}" if self.crossed else variant.name
        return name + GUARDED if self.guarded else name

    @property
    def column(self) -> str:
        """Its label before any model is resolved, or nothing if it is a file's only one."""
        if self.suite.variant or self.crossed:
            return self.label(self.choice.model or "")
        return {None: "", False: "no guard", True: "guard"}[self.guarded]

    @property
    def scope(self) -> str:
        """What its settings are recorded under."""
        return f"{self.suite.name} / {self.column}" if self.column else self.suite.name


def entries_of(suites: list[Suite], options: Options, has_target: bool) -> list[Entry]:
    """A variant that names its own model or target keeps it. Each other one runs on every model of `options`."""
    models = options.models or (options.model,)
    has_target = has_target or options.target is not None
    entries = []
    for suite in suites:
        if (variant := suite.variant) and variant.says_what_to_test:
            entries.append(Entry(suite, Choice(variant.provider, variant.model, f"a variant in {suite.file}")))
            continue
        if len(models) > 1 and (has_target or suite.target or not any(case.calls_target for case in suite.examples)):
            raise AssayError(
                f"{suite.file} tests no model, so it cannot be run on several; compare with `variants` instead"
            )
        entries += [Entry(suite, Choice(options.provider, name, given_in()), len(models) > 1) for name in models]
    named = "target" if has_target else "model" if models != (None,) else None
    flag = way_to_set(named) if named else "-p" if options.provider else None
    if flag and all(suite.variant and suite.variant.says_what_to_test for suite in suites):
        raise AssayError(
            f"each variant in {suites[0].file} says what it tests, so {flag} has none to apply to; leave that out"
        )
    return [entry._replace(guarded=each) for entry in entries for each in (False, True)] if options.guard else entries


def narrowed(entries: list[Entry], only: Set[tuple[str, str, str]]) -> list[Entry]:
    """With just the cases that `Options.only` names."""
    found = []
    for entry in entries:
        suite, column = entry.suite, entry.column
        cases = (case for case in itertools.chain(suite.cases, *suite.series) if (suite.name, column, case.id) in only)
        found.append(entry._replace(suite=replace(suite, cases=tuple(cases), series=())))
    return [entry for entry in found if entry.suite.cases]
