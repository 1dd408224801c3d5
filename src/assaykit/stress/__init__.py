"""Load tests: the same cases and checks as any run, started on a schedule."""

from typing import TYPE_CHECKING

from assaykit.core.lazy import exports

if TYPE_CHECKING:
    from assaykit.stress.api import LoadResult as LoadResult
    from assaykit.stress.api import LoadTest as LoadTest
else:
    _HOMES = {".api": ["LoadResult", "LoadTest"]}
    __all__, __getattr__, __dir__ = exports(__name__, _HOMES)
