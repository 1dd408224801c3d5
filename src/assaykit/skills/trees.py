"""The files that skills are read from. Paths are relative, with `/`; no link is followed, so none leads outside."""

import bisect
import os
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from assaykit.core.errors import AssayError, remedy_for
from assaykit.core.text import well_formed
from assaykit.files.document import decoded
from assaykit.files.issues import InvalidFile, Issue

MAX_BYTES = 100 * 2**20  # of one skill with its evals and their input files
MAX_FILES = 10_000
MAX_ENTRIES = 500_000  # in a folder or repository that is searched
LINK = "it is a link"
_TOOL_FOLDERS = {".git", ".hg", ".assaykit", ".venv", "node_modules", "__pycache__", "artemis-exports", "__MACOSX"}


class Tree(ABC):
    name: str  # of the root folder
    left_out: dict[str, str]  # what was met but is no file to read, and why

    @abstractmethod
    def files(self, path: str) -> list[str]:
        """The file at `path`, or all below it, in order."""

    @abstractmethod
    def is_file(self, path: str) -> bool: ...

    @abstractmethod
    def size(self, path: str) -> int: ...

    @abstractmethod
    def _read(self, paths: Sequence[str]) -> Iterable[bytes]: ...

    def shown(self, path: str) -> str:
        """How messages name a file."""
        return path

    def expect(self, paths: Sequence[str]) -> None:  # noqa: B027
        """These will soon be read one by one."""

    def read(self, paths: Sequence[str]) -> dict[str, bytes]:
        self.refuse_if_large(paths)
        return dict(zip(paths, self._read(paths), strict=True))

    def text(self, path: str) -> str:
        """Raises `InvalidFile`."""
        return decoded(self.read([path])[path], Path(self.shown(path)))

    def refuse_if_large(self, paths: Sequence[str]) -> None:
        if len(paths) > MAX_FILES:
            raise self._unreadable(posixpath.commonpath(paths), f"a skill may have at most {MAX_FILES:,} files")
        if sum(map(self.size, paths)) > MAX_BYTES:
            message = f"a skill's files may take {MAX_BYTES >> 20} MiB in all, and this is the largest; move it out"
            raise self._unreadable(max(paths, key=self.size), message)

    def _unreadable(self, path: str, message: str) -> InvalidFile:
        return InvalidFile([Issue(self.shown(path), 1, message, "file-unreadable")])


class FolderTree(Tree):
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.name = self.root.name
        self.left_out = {}
        self._prefix = os.path.join(self.root, "")  # noqa: PTH118
        self._cwd = os.path.join(Path.cwd(), "")  # noqa: PTH118

    def files(self, path: str) -> list[str]:
        mode = self._mode(path)
        return [path] if stat.S_ISREG(mode) else sorted(self._walk(path)) if stat.S_ISDIR(mode) else []

    def is_file(self, path: str) -> bool:
        return stat.S_ISREG(self._mode(path))

    def _mode(self, path: str) -> int:
        """0 if it is absent or private, or the way to it goes through a link."""
        mode, parts = stat.S_IFDIR, path.split("/") if path else []
        for depth in range(1, len(parts) + 1):
            try:
                mode = os.lstat(self._prefix + "/".join(parts[:depth])).st_mode
            except (OSError, ValueError):
                return 0
            if stat.S_ISLNK(mode) or is_private(parts[depth - 1]):
                return 0
        return mode

    def size(self, path: str) -> int:
        return os.lstat(self._prefix + path).st_size

    def shown(self, path: str) -> str:
        return (self._prefix + path).removeprefix(self._cwd) or "."

    def _read(self, paths: Sequence[str]) -> Iterable[bytes]:
        for path in paths:
            try:
                with open(self._prefix + path, "rb", buffering=0) as file:  # noqa: PTH123
                    yield file.read()
            except OSError as error:
                raise self._unreadable(path, f"cannot read the file: {error.strerror}; {remedy_for(error)}") from None

    def _walk(self, top: str) -> list[str]:
        found: list[str] = []
        folders = [top]
        for folder in folders:
            try:
                with os.scandir(self._prefix + folder) as entries:
                    for entry in entries:
                        path = f"{folder}/{entry.name}" if folder else entry.name
                        if is_private(entry.name):
                            continue
                        if well_formed(path) != path:
                            self.left_out[well_formed(path)] = "its name is not UTF-8"
                        elif entry.is_symlink():
                            self.left_out[path] = LINK
                        elif entry.is_dir():
                            folders.append(path)
                        elif entry.is_file():
                            found.append(path)
            except OSError as error:
                self.left_out[folder] = f"it cannot be read: {error.strerror}"
            if len(found) + len(folders) > MAX_ENTRIES:
                raise AssayError(f"{self.shown(top)} holds over {MAX_ENTRIES:,} files; name a folder within it")
        return found


class ListedTree(Tree):
    """One whose files are all known from the start."""

    def __init__(self, name: str, sizes: Mapping[str, int]) -> None:
        self.name = name
        self.left_out = {}
        self._sizes = sizes
        self._paths = sorted(sizes)

    def files(self, path: str) -> list[str]:
        if path in self._sizes:
            return [path]
        if not path:
            return self._paths
        start, end = (bisect.bisect_left(self._paths, path + edge) for edge in "/0")  # `0` follows `/`
        return self._paths[start:end]

    def is_file(self, path: str) -> bool:
        return path in self._sizes

    def size(self, path: str) -> int:
        return self._sizes[path]


class MemoryTree(ListedTree):
    def __init__(self, name: str, contents: Mapping[str, bytes]) -> None:
        super().__init__(name, {path: len(content) for path, content in contents.items()})
        self._contents = contents

    def _read(self, paths: Sequence[str]) -> Iterable[bytes]:
        return (self._contents[path] for path in paths)


def is_private(name: str) -> bool:
    """Whether a file or folder belongs to a tool or holds keys, and so is no part of any skill or case."""
    if name.lower().startswith(".env"):
        return not name.endswith((".example", ".sample", ".template"))
    return name in _TOOL_FOLDERS or name.lower() in (".git", ".ds_store")


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def below(path: str, folder: str) -> str:
    """`path` as seen from a folder that holds it."""
    return path[len(folder) :].removeprefix("/")


def joined(folder: str, typed: str) -> str | None:
    """Where a path that someone typed leads from `folder`, or None if that is outside the tree."""
    path = posixpath.normpath(posixpath.join(folder, typed.replace("\\", "/")))
    if path.startswith("/") or path.partition("/")[0] == ".." or path[1:3] == ":/":
        return None
    return "" if path == "." else path
