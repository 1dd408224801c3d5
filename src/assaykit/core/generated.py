"""Suites that a feature, such as a scan, wrote for a run."""

from typing import Any

from msgspec import field

from assaykit.core.conversation import Record
from assaykit.core.run import Spend


class Generated(Record, frozen=True):
    """It is stored with its run, so resuming needs neither the feature nor the model that wrote it."""

    kind: str  # the run's; `reports/kinds` has a module of this name
    documents: dict[str, dict[str, Any]]  # the data of scenario files, by the path that each stands at
    facts: dict[str, Any] = field(default_factory=dict)  # what its reports and its verdict need beside the trials
    spend: Spend = field(default_factory=Spend)  # on writing it
    notes: tuple[str, ...] = ()
    controls: tuple[str, ...] = ()  # as in `Setup`
    name: str | None = None  # of the run, in place of its suites' names
    subject: str | None = None  # what gave its recorded outputs
    duration_s: float = 0.0  # of recording them
