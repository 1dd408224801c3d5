"""Finds the weak spots of a classifier or a regressor."""

import importlib.util

from assaykit.core.errors import missing_extra


def require_extra() -> None:
    """Call it before importing any module here but `api` and `suites`."""
    if not all(map(importlib.util.find_spec, ("pandas", "sklearn"))):
        raise missing_extra("a tabular scan", "tabular")
