"""A config's values, each with the place that it was read from."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from assaykit.core.errors import AssayError
from assaykit.core.text import map_text
from assaykit.files.document import Document, read_text
from assaykit.files.issues import Address, InvalidFile
from assaykit.promptfoo.scalars import reconciled

FILE = "file://"
DATA = (".yaml", ".yml", ".json")
_CODE = re.compile(r"(?i)^(exec|package):|\.([cm]?[jt]s|py|rb|sh|bash|exe|bat|cmd|ps1|pl|go)(:[\w.:]+)?$")
_MOST_HOPS = 50
_MOST_VALUES = 1_000_000


class Lost(Exception):
    """Something has no translation. It is also the record of that."""

    def __init__(self, node: "Node", why: str) -> None:
        super().__init__(why)
        self.node = node

    def __str__(self) -> str:
        return f"{self.node.place}: {self.args[0]}"


class Origin(NamedTuple):
    files: "Files"
    path: Path
    document: Document | None = None
    line: int = 1  # of everything in it, where there is no document


class Node:
    """A value. `$ref`s are followed on the way to it."""

    __slots__ = ("address", "origin", "value")

    def __init__(self, value: Any, origin: Origin, address: Address = ()) -> None:
        self.value = value
        self.origin = origin
        self.address = address

    @property
    def files(self) -> "Files":
        return self.origin.files

    @property
    def place(self) -> str:
        _, path, document, line = self.origin
        return f"{path.as_posix()}:{document.line(self.address) if document else line}"

    def __bool__(self) -> bool:
        return self.value not in (None, "", [], {}) and self.value is not False

    def __getitem__(self, key: str) -> "Node":
        """A key that is absent holds None."""
        return self._child(key, self._mapping().get(key))

    def holding(self, value: Any) -> "Node":
        return Node(value, self.origin, self.address)

    def fields(self) -> dict[str, "Node"]:
        return {str(key): self._child(str(key), value) for key, value in self._mapping().items()}

    def items(self) -> list["Node"]:
        """One value stands for a list of one."""
        if isinstance(self.value, list):
            return [self._child(index, value) for index, value in enumerate(self.value)]
        return [] if self.value is None else [self]

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise Lost(self, f"{self._name} must be text; quote it")
        return self.value

    def number(self, default: float | None = None) -> float:
        value = default if self.value is None else self.value
        if not isinstance(value, int | float) or isinstance(value, bool) or not 0 <= value < 1e15:
            raise Lost(self, f"{self._name} must be a number of 0 or more")
        return value

    def data(self, with_files: bool = False) -> Any:
        """Plain data, with each `$ref` followed, and on request each `file://`."""
        left = _MOST_VALUES

        def plain(node: Node, depth: int) -> Any:
            nonlocal left
            if depth > _MOST_HOPS or (left := left - 1) < 0:
                raise Lost(self, f"{self._name} refers to itself, or is too large; write it out")
            node = node.loaded() if with_files else node
            if isinstance(node.value, dict):
                return {key: plain(child, depth + 1) for key, child in node.fields().items()}
            if isinstance(node.value, float) and node.value.is_integer() and abs(node.value) < 1e15:
                return int(node.value)  # JavaScript writes 2.0 as 2
            return [plain(item, depth + 1) for item in node.items()] if isinstance(node.value, list) else node.value

        return plain(self, 0)

    def undated(self) -> "Node":
        """Itself, if it holds nothing that promptfoo reads as a date."""

        def refuse(text: str) -> str:
            if origin := self.files.dates.get(text):
                why = f"promptfoo reads {text} as a date, which is not that text; quote it and import again"
                raise Lost(Node(text, origin), why)
            return text

        if self.files.dates:
            map_text(self.data(), refuse)
        return self

    @property
    def names_a_file(self) -> bool:
        return isinstance(self.value, str) and self.value.startswith(FILE)

    def loaded(self) -> "Node":
        """What a `file://` holds, or else this value. The lists in several files are joined."""
        if not self.names_a_file:
            return self
        first, *others = [self.files.read(path, self) for path in self.files.matching(self)]
        return self.holding([item.data() for each in (first, *others) for item in each.items()]) if others else first

    @property
    def _name(self) -> str:
        return next((f"`{step}`" for step in reversed(self.address) if isinstance(step, str)), "this")

    def _mapping(self) -> dict[Any, Any]:
        if self.value is not None and not isinstance(self.value, dict):
            raise Lost(self, f"{self._name} must hold keys and values")
        return self.value or {}

    def _child(self, step: str | int, value: Any) -> "Node":
        node = Node(value, self.origin, (*self.address, step))
        for _ in range(_MOST_HOPS):
            if not isinstance(node.value, dict) or not isinstance(node.value.get("$ref"), str):
                return node
            if (target := node._referred()) is None:
                return node
            own = {key: value for key, value in node.value.items() if key != "$ref"}
            node = target.holding(target.value | own) if own and isinstance(target.value, dict) else target
        raise Lost(node, "this `$ref` leads back to itself")

    def _referred(self) -> "Node | None":
        """None for a pointer that leads nowhere in its file, as a JSON Schema's own do."""
        name, _, pointer = self.value["$ref"].partition("#")
        document = self.origin.document
        root = Node(document.data if document else None, self.origin)
        if name:
            root = self.files.read(self.files.matching(self.holding(name), self.origin.path.parent)[0], self)
        value, address = root.value, []
        for part in pointer.split("/")[1:]:
            step: Any = unquote(part).replace("~1", "/").replace("~0", "~")
            step = int(step) if isinstance(value, list) and step.isdecimal() else step
            try:
                value = value[step]
            except (LookupError, TypeError):
                return None
            address.append(step)
        return Node(value, root.origin, tuple(address)) if name or address else None


class Files:
    """Reads what a config refers to, from the config's folder."""

    def __init__(self, config: Path) -> None:
        self.folder = config.parent
        self._project = _project_of(self.folder.resolve())
        self.dates: dict[str, Origin] = {}  # that stand unquoted in some file
        self._texts: dict[Path, str] = {}
        self._parsed: dict[Path, Node] = {}
        if is_code(config.name):
            raise AssayError(f"{config} is code, which is never run; save the config that it builds as YAML or JSON")
        if not config.is_file():
            raise AssayError(f"there is no file {config}; name a promptfoo config, such as promptfooconfig.yaml")
        self.config = self.parsed(config, self.text(config))

    def has_read(self, path: Path) -> bool:
        return any(map(path.samefile, self._texts))

    def mention(self, word: str) -> bool:
        return any(word in text for text in self._texts.values())

    def matching(self, reference: Node, folder: Path | None = None) -> list[Path]:
        name, folder = reference.text().removeprefix(FILE), folder or self.folder
        if is_code(name):
            raise Lost(reference, f"`{name}` is code, which is never run; put what it gives in its place")
        if "://" in name:
            raise Lost(reference, "a URL is never fetched; save what it holds to a file, and name that")
        self._confine(folder / name, reference)
        names = [name] if is_file(folder / name) else self._globbed(name, folder)
        paths = [path for each in names if (path := Path(os.path.normpath(folder / each))).is_file()]
        if not paths:
            raise Lost(reference, f"there is no file `{name}`; its path starts from {folder.absolute().name}/")
        for path in paths:
            self._confine(path, reference)
            if is_code(path.name):
                raise Lost(reference, f"`{name}` holds code, which is not copied")
        return paths

    def text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path] = read_text(path)
        return self._texts[path]

    def plain(self, path: Path, reference: Node) -> Node:
        try:
            return Node(self.text(path), Origin(self, path))
        except InvalidFile as invalid:
            raise Lost(reference, str(invalid)) from None

    def read(self, path: Path, reference: Node) -> Node:
        """Data or text, by the file's name."""
        if path not in self._parsed:
            whole = self.plain(path, reference)
            try:
                self._parsed[path] = self.parsed(path, whole.value) if path.suffix.lower() in DATA else whole
            except InvalidFile as invalid:
                raise Lost(reference, str(invalid)) from None
        return self._parsed[path]

    def parsed(self, path: Path, text: str) -> Node:
        # A scenario file is never a list, so `Document` takes a list after `---` for several documents.
        document = Document(path, text=re.sub(r"\A((?:[ \t]*(?:#.*)?\n)*)--- *(?=\n)", r"\1", text) or "\n")
        text, dates = reconciled(path, document.text)
        document = document if text == document.text else Document(path, text=text)
        self.dates |= {date: Origin(self, path, line=line) for date, line in dates.items()}
        return Node(document.data, Origin(self, path, document))

    def lines(self, path: Path, reference: Node) -> Iterator[Node]:
        for number, line in enumerate(self.plain(path, reference).value.split("\n"), 1):
            if line.strip():
                yield Node(line, Origin(self, path, line=number))

    def _confine(self, path: Path, reference: Node) -> None:
        """What is read ends up in a file that is committed, and in prompts."""
        name = reference.value.removeprefix(FILE)
        if "\0" in name or not (real := Path(os.path.realpath(path))).is_relative_to(self._project):
            raise Lost(reference, f"`{name}` is outside {self._project.name}/, so it is not read; copy it there")
        steps = Path(os.path.relpath(real, self.folder.resolve())).parts
        if real.suffix == ".env" or any(step.startswith(".") and step != ".." for step in steps):
            raise Lost(reference, f"`{name}` may hold secrets, so it is not read; copy it to a plain name")

    def _globbed(self, pattern: str, folder: Path) -> list[str]:
        if choice := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
            patterns = [pattern[: choice.start()] + each + pattern[choice.end() :] for each in choice[1].split(",")]
            return sorted({name for each in patterns for name in self._globbed(each, folder)})
        return sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207  # Path.glob takes no `/`


def _project_of(folder: Path) -> Path:
    """The repository that holds `folder`, or else the working folder if that does. Never a home, or above one."""
    above = [each for each in (folder, *folder.parents) if not Path.home().is_relative_to(each)]
    return next((each for each in above if (each / ".git").exists()), Path.cwd() if Path.cwd() in above else folder)


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  # `Path.is_file` raises on a name that is too long, as a prompt may be


def is_code(name: str) -> bool:
    return _CODE.search(name) is not None
