"""Finds and loads the user's own functions, named as `module:function`."""

import functools
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from assaykit.core.errors import AssayError

LOADED: dict[int, tuple[Any, str, list[Path]]] = {}  # by id, so that a cluster's workers can load the same


def module_file(reference: str, folders: Sequence[Path]) -> Path | None:
    """The module's file in one of `folders`, or None if it is installed. Nothing is run."""
    module = reference.rpartition(":")[0]
    stem = module.removesuffix(".py") if module.endswith(".py") else module.replace(".", "/")
    for folder in folders:
        for file in (folder / f"{stem}.py", folder / stem / "__init__.py"):
            if file.is_file():
                return file.resolve()
    top = module.partition(".")[0]
    if not top.isidentifier() or importlib.util.find_spec(top) is None:
        raise AssayError(
            f"cannot find `{reference}`: put {stem}.py beside the scenario file or in the project's folder"
        )
    return None


def load_attribute(reference: str, folders: Sequence[Path]) -> Any:
    module, _, name = reference.rpartition(":")
    file = module_file(reference, folders)
    sys.path += [path for folder in folders if (path := str(folder.resolve())) not in sys.path]
    try:
        value = functools.reduce(getattr, name.split("."), _load(module, file))
        LOADED[id(value)] = value, reference, [folder.resolve() for folder in folders]
        return value
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        import traceback

        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        place = f" ({file.name}:{frames[-1].lineno})" if file and frames else ""
        raise AssayError(f"cannot load `{reference}`: {type(error).__name__}: {error}{place}") from None


def load_function(reference: str, folders: Sequence[Path]) -> Callable[..., Any]:
    function: Callable[..., Any] = load_attribute(reference, folders)
    if not callable(function):
        raise AssayError(f"`{reference}` is not a function; name one that is")
    return function


def source_digest(function: Callable[..., Any]) -> str:
    """Changes when the file that defines `function` does."""
    file = getattr(sys.modules.get(getattr(function, "__module__", "")), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file and Path(file).is_file() else ""


@functools.cache
def _load(module: str, file: Path | None) -> ModuleType:
    if file is None or _imports_as(module) == file:
        return importlib.import_module(module)
    # The name leads to another file, as when two scenario folders each have a checks.py.
    spec = importlib.util.spec_from_file_location(f"_assaykit_{len(sys.modules)}_{file.stem}", file)
    assert spec
    assert spec.loader
    loaded = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def _imports_as(module: str) -> Path | None:
    try:
        spec = None if module.endswith(".py") else importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin).resolve() if spec and spec.origin else None
