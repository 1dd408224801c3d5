"""`calibrate`, whose workings load only when it is called."""

from typing import TYPE_CHECKING

from assaykit.sdk.project import Project
from assaykit.sdk.python.suite_result import SuiteResult

if TYPE_CHECKING:
    from assaykit.reports.calibration import Calibration


def calibrate(run: str | SuiteResult = "latest", config: str | None = None) -> "Calibration":
    """How the judges of a stored run fare against the labels from `akit label`. It makes no call."""
    from assaykit.sdk.labels.calibration import calibration_of

    with Project(config).existing_store() as store:
        return calibration_of(store, run if isinstance(run, str) else run.run_id)
