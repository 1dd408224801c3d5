"""Choosing runs to delete, deleting them, and copying runs between stores."""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from assaykit.core.comparison import Baseline
from assaykit.core.errors import AssayError
from assaykit.core.run import RunEntry
from assaykit.sdk.history import baselines_by_run
from assaykit.sdk.progress import Steps
from assaykit.sdk.project import Project, user_cache_folder
from assaykit.store.rescue import Rescue
from assaykit.store.store import Store

BASELINE, UNDER_WAY = "is a baseline", "is under way, or was a moment ago"


def named(store: Store, references: Sequence[str]) -> list[RunEntry]:
    return list({entry.id: entry for entry in map(store.entry, references)}.values())


def every_run(store: Store) -> list[RunEntry]:
    """Newest first. In a store that projects share, only the current project's."""
    return store.runs(store.project, limit=sys.maxsize)


def outdated(store: Store, keep: int | None, older_than_s: float | None) -> list[RunEntry]:
    """The runs that are past both limits. `keep` counts within each project."""
    newer: Counter[str] = Counter()
    found = []
    for run in every_run(store):
        newer[run.project] += 1
        if newer[run.project] > (keep or 0) and (older_than_s is None or run.started_at < time.time() - older_than_s):
            found.append(run)
    return found


class Deletion:
    """Which of the chosen runs may go."""

    def __init__(self, project: Project, store: Store, chosen: list[RunEntry], baselines_too: bool) -> None:
        self._store = store
        self._baselines_too = baselines_too
        self.baselines = baselines_by_run(project, store, chosen)
        reasons = dict.fromkeys(() if baselines_too else self.baselines, BASELINE)
        reasons |= dict.fromkeys(store.under_way(), UNDER_WAY)
        self.spared = {run.id: reasons[run.id] for run in chosen if run.id in reasons}
        self.runs = [run for run in chosen if run.id not in reasons]

    def carry_out(self, steps: Steps) -> None:
        for run in steps.each("deleting run", self.runs[::-1]):
            self._store.delete(run.id, self._baselines_too)
            Rescue(run.id, [self._store.folder, user_cache_folder()]).discard()
        self._store.reclaim()


def place_of(text: str) -> Path | str:
    """The store that `--from` or `--to` names: by `env:NAME`, a URL, a config file or a folder."""
    if text.startswith("env:"):
        if not (url := os.environ.get(text.removeprefix("env:"), "").strip()):
            raise AssayError(f"the variable in `{text}` is not set; set it to the database's URL")
        return url
    if "://" in text:
        return text
    path = Path(text).expanduser()
    if path.suffix in (".yaml", ".yml"):
        other = Project(text)
        other.root = path.absolute().parent
        return other.store_place
    if not text or path.is_file():
        raise AssayError(f"`{text}` is not a store; name its folder, a config file, or env:NAME for a database URL")
    return path


def copy_decisions(source: Store, target: Store, run_ids: set[str]) -> Iterator[Baseline]:
    """Copy all labels, and the baselines among these runs. Yields those left out: a copy never moves a gate."""
    target.put_labels(source.labels())
    standing = {(each.project, each.suite): each for each in target.baselines(None)}
    for baseline in (each for each in source.baselines(None) if each.run_id in run_ids):
        if not (theirs := standing.get((baseline.project, baseline.suite))):
            target.set_baseline(baseline)
        elif theirs.run_id != baseline.run_id:
            yield baseline
