"""Finds the YAML files that paths, folders and globs name."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from assaykit.core.errors import AssayError, remedy_for
from assaykit.files.config import is_config_name
from assaykit.files.document import read_text


def find_files(patterns: Iterable[str], with_configs: bool = False) -> list[Path]:
    """Each file once, in the order named. A pattern that finds nothing is an error, never an empty run."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        if Path(pattern).is_file():
            files = [Path(pattern)]
        else:
            matches = [pattern] if Path(pattern).is_dir() else glob.glob(pattern, recursive=True)  # noqa: PTH207
            files = [file for match in matches for file in _yaml_files(Path(match))]
            files += map(Path, matches) if pattern.lower().endswith(".json") and not files else ()
            files = sorted(file for file in files if with_configs or not _is_config(file))
        if not files:
            absent = not Path(pattern).exists() and not glob.has_magic(pattern)
            raise AssayError(
                f"{pattern} {'does not exist' if absent else 'holds no .yaml or .yml scenario file'}; "
                "name a scenario file or its folder, or start one with `akit init`"
            )
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _yaml_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if _is_yaml(path.name) else []
    files, visited = [], set()
    for folder, subfolders, names in os.walk(path, onerror=_refuse, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = [] if real in visited else [name for name in subfolders if _is_searched(name)]
        visited.add(real)
        files += [Path(folder, name) for name in names if _is_yaml(name) and _is_searched(name)]
    return files


def _is_config(file: Path) -> bool:
    is_policy = file.stem.rpartition(".")[2] == "policy"  # a guard's
    return (is_config_name(file) or is_policy) and not re.search(r"(?m)^cases:", read_text(file))


def _is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def _is_searched(name: str) -> bool:
    return not name.startswith(".") and name != "node_modules"


def _refuse(error: OSError) -> None:
    raise AssayError(f"cannot read the folder {error.filename}: {error.strerror}; {remedy_for(error)}")
