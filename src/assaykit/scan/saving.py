"""Writes what a scan made as an ordinary scenario file."""

import os
from pathlib import Path
from typing import Any

import msgspec

from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.detect.masking import Scrubber, secrets_in
from assaykit.files.target import find_target, names_a_file
from assaykit.files.writing import yaml_of
from assaykit.sdk.exports import write_file
from assaykit.sdk.opening import FROM_PYTHON
from assaykit.sdk.project import Project


def refuse_to_replace(path: Path) -> None:
    """An earlier file holds edits, or tests that a new scan would not write."""
    if path.exists():
        raise AssayError(f"{path} exists, and its tests would be lost; remove it or choose another name")
    if path.suffix not in (".yaml", ".yml"):
        raise AssayError(f"{path} would not be found as a scenario file; end its name with .yaml")


def save_scenario(document: dict[str, Any], source: str, options: Options, path: Path, secrets: frozenset[str]) -> None:
    """`document` stood at `source` in a run with these stored `options`. `secrets` are that run's credentials."""
    refuse_to_replace(path)
    data = {key: value for key, value in document.items() if key != "cases"}
    data = _with_subject(data, options, source, path) | {"cases": document["cases"]}
    data = Scrubber(secrets | secrets_in(os.environ))(data)
    write_file(path, [yaml_of(msgspec.to_builtins(data))])


def _with_subject(data: dict[str, Any], options: Options, source: str, path: Path) -> dict[str, Any]:
    """What the command line put under test is named in the file."""
    root = Project().root
    home = (root / source).parent
    if options.target == FROM_PYTHON:
        return {key: value for key, value in data.items() if key != "target"}
    if options.target and names_a_file(options.target):
        data = data | {"target": msgspec.to_builtins(find_target(options.target, root).block)}
        home = (root / options.target).parent
    elif options.target:
        data = data | {"target": options.target}
    elif options.models and "variants" not in data:
        data = data | {"variants": [{"model": name} | _provider(options.provider) for name in options.models]}
    elif options.model:
        data = {key: value for key, value in data.items() if key != "provider" or ":" not in options.model}
        data |= {"model": options.model} | _provider(options.provider)
    else:
        data = data | _provider(options.provider)
    return data | {"target": _moved(data["target"], home, path.absolute().parent)} if "target" in data else data


def _provider(name: str | None) -> dict[str, str]:
    return {"provider": name} if name else {}


def _moved(target: Any, old: Path, new: Path) -> Any:
    """A target's files are found from the folder of the file that names it."""

    def path(name: str) -> str:
        if not os.path.isfile(file := old / name):  # noqa: PTH113
            return name
        return Path(os.path.relpath(file, new) if file.drive.lower() == new.drive.lower() else file).as_posix()

    def function(reference: str) -> str:
        module, _, attribute = reference.rpartition(":")
        file = module if module.endswith(".py") else f"{module.replace('.', '/')}.py"
        return f"{path(file)}:{attribute}" if path(file) != file else reference

    if isinstance(target, str):
        return function(target)
    moves = {"function": function, "caFile": path, "command": lambda words: [path(str(word)) for word in words]}
    return {key: moves[key](value) if key in moves else value for key, value in target.items()}  # type: ignore[no-untyped-call]
