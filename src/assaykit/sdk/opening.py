"""What a run is opened with: its options as they are stored, and its first record."""

import copy
import os
import time

from msgspec.structs import replace

from assaykit.core.generated import Generated
from assaykit.core.run import Progress, Run, Setup
from assaykit.core.settings import Options
from assaykit.files.discovery import find_files
from assaykit.files.target import names_a_file
from assaykit.sdk.project import Project, shortest
from assaykit.sdk.supplied import Supplied

FROM_PYTHON = "<a Python object>"


def resolved(options: Options, supplied: Supplied, project: Project) -> Options:
    """`options` as they are stored: with each file found, and named from the project's root."""
    if not (supplied.suites or supplied.generated):
        files = find_files(options.paths or [str(shortest(project.root / project.config.scenarios_dir))])
        options = replace(options, paths=tuple(map(str, files)))
    options = from_root(options, project)
    return options if supplied.target is None else replace(options, target=FROM_PYTHON)


def from_root(options: Options, project: Project) -> Options:
    paths = {
        name: project.relative(path)
        for name in ("config", "output", "export_output", "baseline_file")
        if (path := getattr(options, name))
    }
    if options.target and names_a_file(options.target):
        paths["target"] = project.relative(options.target)
    return replace(options, paths=tuple(map(project.relative, options.paths)), **paths)


def new_run(project: Project, setup: Setup, notes: tuple[str, ...], made: Generated | None, kinds: set[str]) -> Run:
    names = list(setup.planned)
    name = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"
    progress = Progress("running", notes=notes)
    if made:
        name = made.name or name
        progress = replace(
            progress, spend=copy.copy(made.spend), duration_s=made.duration_s, notes=(*made.notes, *notes)
        )
    kind = made.kind if made else min(kinds) if len(kinds) == 1 else "eval"
    return Run(os.urandom(6).hex(), project.name, name, kind, time.time(), setup, progress)
