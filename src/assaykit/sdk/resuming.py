"""Takes a stored run up again, unless it would then mix two different tests."""

import re
from collections import Counter
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.run import STRESS, Run, Setup, no_counts
from assaykit.core.settings import Options
from assaykit.sdk.opening import FROM_PYTHON, from_root
from assaykit.sdk.project import Project, shortest, user_cache_folder
from assaykit.sdk.supplied import Supplied
from assaykit.store.rescue import Rescue
from assaykit.store.store import Store

# The options that decide which trials a run has, and so cannot change when it is resumed.
_FIXED = ("paths", "provider", "model", "models", "judge", "tags", "repeat", "stream", "redact", "redact_patterns")


def reopened(reference: str, changes: Options, supplied: Supplied) -> tuple[Project, Options, Supplied, Run]:
    """A stored run, and what it goes on with."""
    if fixed := [name for name in _FIXED if getattr(changes, name)]:
        flag = {"paths": "files", "models": "--model"}.get(fixed[0], "--" + fixed[0].replace("_", "-"))
        raise AssayError(f"a resumed run keeps its own {flag}; leave that out, or start a new run")
    project = Project(changes.config)
    with project.existing_store() as store:
        earlier = store.run(reference)
        if earlier.kind == STRESS:
            stored = f"what was unsaved is now stored, and `akit show {earlier.id}` shows it"
            remedy = stored if _took_in(earlier, store) else "start a new one"
            raise AssayError(f"run {earlier.id} is a load test, whose timings cannot be continued; {remedy}")
        supplied = supplied._replace(generated=supplied.generated or store.generated(earlier.id))
    options = replace(earlier.setup.options, **msgspec.to_builtins(from_root(changes, project)))
    if options.config and not changes.config:
        project.use_config(shortest(project.root / options.config))
    if not (options.paths or supplied.suites or supplied.generated or options.rescores):
        if earlier.kind != "eval":
            raise AssayError(
                f"run {earlier.id} cannot be resumed: its cases were not stored, because of redaction; start a new one"
            )
        raise AssayError(f'run {earlier.id} is of a Python suite; resume it with `suite.run(resume="{earlier.id}")`')
    if options.target == FROM_PYTHON and supplied.target is None:
        raise AssayError(f"run {earlier.id} tests a Python object; give it again in `load().run(target, resume=…)`")
    if options.guard and not (supplied.guarding or options.rescores):
        raise AssayError(f"run {earlier.id} has a guard; resume it with `akit redteam --resume {earlier.id}`")
    return project, options, supplied, earlier


def caught_up(run: Run, store: Store, owner: str, rescue: Rescue) -> Run:
    """Take in results that were rescued from a failing store, and count what is now there."""
    progress = store.run(run.id).progress
    if batches := rescue.batches():
        progress = max(progress, batches[-1].progress, key=lambda each: each.spend.calls)
        batches[-1].progress = replace(progress, status="running")
        store.write(run.id, owner, batches)
        rescue.discard()
    counts = no_counts() | Counter(status for _, _, _, _, status, *_ in store.outcomes(run.id))
    return replace(run, progress=replace(progress, counts=counts))


def _took_in(run: Run, store: Store) -> bool:
    """Whether results that were rescued from a failing store were found, for a run that will not go on."""
    rescue = Rescue(run.id, [store.folder, user_cache_folder()])
    if batches := rescue.batches():
        if batches[-1].progress.status == "running":
            batches[-1].progress = replace(batches[-1].progress, status="interrupted")
        store.write(run.id, store.claim(run.id, run.setup), batches)
        rescue.discard()
    return bool(batches)


def refuse_changes(earlier: Run, setup: Setup, store: Store) -> None:
    if (
        change := _suite_change(earlier, setup)
        or _app_change(earlier, setup)
        or _endpoint_change(earlier, setup)
        or _code_change(earlier, setup, store)
    ):
        raise AssayError(f"cannot resume run {earlier.id}: {change}. Undo the change, or start a new run")


def _suite_change(earlier: Run, setup: Setup) -> str | None:
    before, now = earlier.setup.fingerprints, setup.fingerprints
    if list(before.items()) == list(now.items()) and earlier.setup.planned == setup.planned:
        return None
    changed = [name for name in before | now if before.get(name) != now.get(name)] or list(now)
    return f"the cases, target, models or redaction of `{changed[0]}` have changed since it began"


def _app_change(earlier: Run, setup: Setup) -> str | None:
    """A target may be mended until a call has been answered."""
    changed = [label for label, digest in setup.apps.items() if earlier.setup.apps.get(label) != digest]
    if changed and earlier.progress.spend.calls:
        return f"the settings or code of its target {changed[0]} have changed since it gave answers"
    return None


def _endpoint_change(earlier: Run, setup: Setup) -> str | None:
    # A restarted server or tunnel may have another port; another host may be another model.
    before, now = ({re.sub(r":\d+", "", model.endpoint) for model in each.models} for each in (earlier.setup, setup))
    if before == now or not earlier.progress.spend.calls:
        return None
    return f"its endpoint has changed from {', '.join(sorted(before))} to {', '.join(sorted(now))}"


def _code_change(earlier: Run, setup: Setup, store: Store) -> str | None:
    """A function that only ever crashed may be mended; one whose verdicts stand may not."""
    before = earlier.setup.evaluators
    edited = {suite for suite, digests in setup.evaluators.items() if before.get(suite) != digests}
    for trial in store.trials(earlier.id) if edited else ():
        pairs = zip(trial.info.checks, trial.verdicts, strict=False)
        if trial.suite in edited and any(_is_custom(check) and verdict.status != "error" for check, verdict in pairs):
            return f"the code of a custom check in `{trial.suite}` has changed since it gave verdicts"
    return None


def _is_custom(check: dict[str, Any]) -> bool:
    parts = [*check.get("expectations", ()), *check.get("checks", ()), *filter(None, [check.get("check")])]
    return "evaluator" in check or "fn" in check or any(_is_custom(part) for part in parts if isinstance(part, dict))
