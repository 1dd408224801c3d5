"""The files and variables that users' code needs on a worker."""

import fnmatch
import io
import os
import pickle
import re
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from assaykit.core.errors import AssayError

MOST_BYTES = 500 * 2**20
IGNORE_FILE = ".rayignore"
_LEFT_OUT = (".*", "*.env", "__pycache__", "node_modules", "site-packages")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_LARGEST_SOURCE = 2**20
_WORD = re.compile(rb"[A-Za-z_]\w+")
# These describe the machine that they are set on.
_OF_THE_MACHINE = re.compile(
    r"(?i)PATH|HOME|HOSTNAME|USER|LOGNAME|SHELL|SHLVL|(OLD)?PWD|TE?MP(DIR)?|TERM|LANG|DISPLAY|VIRTUAL_ENV|"
    r"(PYTHON|RAY_|LC_|LD_|DYLD_|XDG_|SSH_|SSL_CERT_|CONDA_|CUDA_|NVIDIA_|OMP_|KUBERNETES_).*"
)


def files_in(folders: Iterable[Path], left_out: Collection[Path]) -> list[Path]:
    """Files and empty folders, but for hidden ones, virtual environments, `left_out` and what `.rayignore` names."""
    sizes: dict[Path, int] = {}
    total, barred = 0, {path.resolve() for path in left_out}
    for folder in sorted(folders):
        weights: Counter[str] = Counter()
        for file in _walk(folder, barred):
            if file not in sizes:
                sizes[file] = file.stat().st_size
                weights[file.relative_to(folder).parts[0]] += sizes[file]
                total += sizes[file]
            if total > MOST_BYTES:
                raise AssayError(
                    f"the files for the workers are over the limit of {MOST_BYTES >> 20} MiB; list what they "
                    f"do not need, such as {weights.most_common(1)[0][0]}, in {folder / IGNORE_FILE}"
                )
    return list(sizes)


def packed(files: Iterable[Path]) -> pickle.PickleBuffer:
    """Each keeps its whole path, so that folders stay where they are to one another.

    As a buffer, it is held once on each machine, and not once by each worker.
    """
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", strict_timestamps=False) as archive:
        for file in files:
            try:
                archive.write(file)
            except OSError as error:
                raise AssayError(f"cannot send {file}: {error.strerror}; list it in {IGNORE_FILE}") from None
    return pickle.PickleBuffer(buffer.getvalue())


def unpack(archive: pickle.PickleBuffer, name: str) -> Path:
    """Into a private folder, which the workers of one machine share."""
    from filelock import FileLock

    (place := Path(tempfile.gettempdir(), name)).mkdir(0o700, exist_ok=True)
    with FileLock(place / "lock"):
        if not (place / "whole").exists():
            files = zipfile.ZipFile(io.BytesIO(archive))
            for entry in files.infolist():
                Path(files.extract(entry, place / "files")).chmod(entry.external_attr >> 16 & 0o700 | 0o600)
            (place / "whole").touch()
    return place / "files"


def remove(name: str) -> None:
    shutil.rmtree(Path(tempfile.gettempdir(), name), ignore_errors=True)


def variables_named(files: Iterable[Path], texts: Iterable[str]) -> dict[str, str]:
    """Those of this process that a file or a text names, as it is or in lower case. The rest are not ours to send."""
    sources = (file.read_bytes() for file in files if file.is_file() and file.stat().st_size <= _LARGEST_SOURCE)
    names = {os.fsencode(name).upper() for name in os.environ}
    found = names.intersection(_WORD.findall(" ".join(texts).encode(errors="replace").upper()))
    for source in sources:
        found |= names.intersection(_WORD.findall(source.upper()))
    return {
        name: value
        for name, value in os.environ.items()
        if os.fsencode(name).upper() in found and not _OF_THE_MACHINE.fullmatch(name)
    }


def _matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    globs = (pattern.removeprefix("./").strip("/") for pattern in patterns)
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)").match


def _walk(folder: Path, barred: set[Path]) -> Iterator[Path]:
    file = folder / IGNORE_FILE
    lines = [line.strip() for line in file.read_text("utf-8-sig", "replace").splitlines()] if file.is_file() else []
    ignored = _matcher(line for line in lines if not line.startswith(("#", "!")))
    hidden = _matcher(_LEFT_OUT)
    excepted = _matcher(line[1:] for line in lines if line.startswith("!"))

    def is_wanted(path: Path) -> bool:
        real, names = path.resolve(), (path.name, path.relative_to(folder).as_posix())
        is_left_out = hidden(path.name) or hidden(real.name) or any(map(ignored, (*names, real.name)))
        return real not in barred and (not is_left_out or any(map(excepted, names)))

    def leads_back(path: Path) -> bool:
        """A walk that followed such a link would never end."""
        return path.is_symlink() and any(above.resolve().is_relative_to(path.resolve()) for above in path.parents)

    for parent, folders, names in os.walk(folder, followlinks=True):
        if any(mark in (*folders, *names) for mark in _ENVIRONMENT_MARKS) and Path(parent) != folder:
            folders.clear()
            continue
        folders[:] = [name for name in folders if is_wanted(path := Path(parent, name)) and not leads_back(path)]
        files = [file for name in names if (file := Path(parent, name)).is_file() and is_wanted(file)]
        yield from files or [Path(parent)] * (not folders and Path(parent) != folder)
