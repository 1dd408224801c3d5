"""Finds which placeholders a case uses, by filling it from variables that have every name."""

import re

from assaykit.checks.combined import Composite, leaves
from assaykit.core.check import Check
from assaykit.core.suite import Case
from assaykit.files.filling import Uses, Values, encoded, filled


class _Everything(dict[str, str]):
    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return "1"


def uses_of(draft: Case) -> Uses:
    """Every placeholder in each part of a case, be it defined or not."""
    uses = Uses.of(_Everything())
    filled(draft, uses, draft.id)
    return uses


def names_in(check: Check) -> set[str]:
    """The placeholders of a check that is not made of others."""
    variables = Values(_Everything())
    if not isinstance(check, Composite):
        check.fill(variables)
    return variables.seen


def read_by_key(draft: Case) -> set[str]:
    """The placeholders in the metadata that a check's key path leads to."""
    paths = [
        getattr(leaf, name) for leaf in leaves(draft.checks) for name in leaf.__struct_fields__ if name.endswith("_key")
    ]
    read = set(re.findall(r"\.(?:metadata|annotations)\.(\w+)", encoded(paths)))
    variables = Values(_Everything())
    variables.data([value for name, value in (draft.metadata or {}).items() if name in read])
    return variables.seen
