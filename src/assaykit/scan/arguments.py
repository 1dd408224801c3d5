"""What the scans' Python functions take alike."""

from collections.abc import Mapping
from typing import Any, cast

from assaykit.core.settings import Options, cluster_in
from assaykit.scan.conversing import scannable
from assaykit.sdk.python.running import RunSettings, options_of, supplied_for
from assaykit.sdk.python.suite import PARALLEL_SCENARIOS
from assaykit.sdk.supplied import Supplied


def under_test(target: Any, settings: Any, own: type, needs_target: bool = True) -> tuple[Options, Supplied]:
    """`settings` are of the scan's `own` kind. They are given a `max_concurrency` that suits `target`."""
    names = [target] if isinstance(target, str) else list(target) if isinstance(target, list | tuple) else []
    if not all(isinstance(name, str) and name for name in names) or (not names and not target and needs_target):
        raise TypeError("`target` is a function, a model's name, a list of names, or a Target")
    what = Options(model=names[0]) if len(names) == 1 else Options(models=tuple(names))
    supplied = supplied_for(None, run_settings(settings, own), None if names else scannable(target))
    if not names and not settings.get("max_concurrency"):
        # One conversation at a time, since a function may keep its memory in one place.
        is_code = (
            callable(target) and getattr(target, "kind", None) != "http" and not cluster_in(settings.get("cluster"))
        )
        settings["max_concurrency"] = PARALLEL_SCENARIOS if settings.get("parallel") else 1 if is_code else None
    return options_of(run_settings(settings, own), what), supplied


def run_settings(settings: Mapping[str, Any], own: type) -> RunSettings:
    """Without those that only the scan's `own` kind of settings has. A misspelt one stays, for the run to refuse."""
    scans = own.__annotations__.keys() - RunSettings.__annotations__.keys()
    return cast(RunSettings, {key: value for key, value in settings.items() if key not in scans})


def texts_of(key: str, value: Any) -> tuple[str, ...]:
    texts = (value,) if isinstance(value, str) else tuple(value)
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise TypeError(f"`{key}` must be a list of texts, none of them empty")
    return texts
