"""Writes what a scan made as an ordinary scenario file."""

import os
from pathlib import Path
from typing import Any

import msgspec
import yaml

from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.detect.masking import Scrubber, secrets_in
from assaykit.files.target import find_target, names_a_file
from assaykit.sdk.exports import write_file
from assaykit.sdk.opening import FROM_PYTHON
from assaykit.sdk.project import Project


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Anything but a name is quoted, since YAML 1.1 and 1.2 disagree on what else is plain text.
        is_name = data.isascii() and data[:1].isalpha() and all(char.isalnum() or char in "_-/:" for char in data)
        is_prose = "\n" in data and data.replace("\n", "").isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_name else "|" if is_prose else '"')

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        node = super().represent_dict(data)
        for key, value in node.value:
            if key.value == "tags" and isinstance(value, yaml.SequenceNode):
                value.flow_style = True
        return node


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(dict, _Dumper.represent_dict)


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
    write_file(path, [as_yaml(data)])


def as_yaml(data: Any) -> str:
    return yaml.dump(msgspec.to_builtins(data), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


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
