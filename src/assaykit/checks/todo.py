"""A check that is yet to be written."""

from typing import Annotated

from assaykit.checks.fields import about
from assaykit.core.check import Check, Context
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace


class Todo(Check, frozen=True, kw_only=True, tag="todo"):
    """Stands for a check that is yet to be written. It is always an error, which no gate excuses."""

    reason: Annotated[str, about("What is missing.")]

    def validate(self) -> str | None:
        return f"replace this `todo`, which is an error in every run ({self.reason})"

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        return self.error(self.reason)
