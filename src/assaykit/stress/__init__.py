"""Load tests: the same cases and checks as any run, started on a schedule."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from assaykit.stress.api import LoadResult, LoadTest

__all__ = ["LoadResult", "LoadTest"]


def __getattr__(name: str) -> Any:
    """The command line needs none of the Python classes."""
    if name not in __all__:
        raise AttributeError(f"module 'assaykit.stress' has no attribute {name!r}")
    from assaykit.stress import api

    return getattr(api, name)
