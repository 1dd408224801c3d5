"""What is wrong with a file, and where."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from assaykit.core.errors import AssayError

Address = tuple[str | int, ...]  # the keys and indexes that lead to a value
_SHOWN = 20


class Issue(Struct, frozen=True):
    file: str
    line: int
    message: str
    rule: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class InvalidFile(AssayError):
    def __init__(self, issues: Sequence[Issue]) -> None:
        rest = [f"and {len(issues) - _SHOWN} more; `akit validate` lists them all"] if len(issues) > _SHOWN else []
        super().__init__("\n".join([*map(str, issues[:_SHOWN]), *rest]))
        self.issues = issues
