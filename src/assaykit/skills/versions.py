"""The versions of imported skills, as the store keeps them."""

import hashlib
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.json import decode
from msgspec.structs import replace

from assaykit.core.errors import AssayError, NotFound
from assaykit.core.json import as_json
from assaykit.skills.catalog import Catalog, hint_at
from assaykit.skills.model import Neighbour, Origin
from assaykit.skills.snapshot import Snapshot, take
from assaykit.skills.trees import MemoryTree
from assaykit.store.store import Store

Kind = Literal["import", "edit", "restore"]
LABEL = re.compile(r"(?ia)v?(\d{1,6})|current")  # more digits are a commit


class Layout(Struct, frozen=True):
    """Where a version's files stood in their repository. It pins what was worked out from the whole of that."""

    folder: str
    folder_name: str
    evals_files: tuple[str, ...]
    answer_key: frozenset[str]
    files: dict[str, str]  # each path's digest
    neighbours: tuple[Neighbour, ...]


class Version(Struct, frozen=True):
    name: str
    number: int
    kind: Kind
    created_at: float
    digest: str  # of all its files
    description: str
    origin: Origin  # of the import that it is, or that it descends from
    layout: str  # the digest of its `Layout`, which is kept as one more file
    note: str = ""
    held: bool = False  # an import that came after a local change, and so did not become the current version

    @property
    def label(self) -> str:
        return f"v{self.number}"


class History(Struct, frozen=True):
    name: str
    origin: Origin  # what a sync reads
    versions: list[Version]  # oldest first

    @property
    def current(self) -> Version:
        return next(version for version in reversed(self.versions) if not version.held)

    @property
    def last_import(self) -> Version:
        return next(version for version in reversed(self.versions) if version.kind == "import")

    def find(self, label: str | int | None) -> Version:
        """By `v3`, 3 or `current`."""
        found = LABEL.fullmatch("current" if label is None else str(label))
        if found and not found[1]:
            return self.current
        if found and 1 <= int(found[1]) <= len(self.versions):
            return self.versions[int(found[1]) - 1]
        raise NotFound(f"`{self.name}` has no version `{label}`; its newest is v{len(self.versions)}")


class NoSkill(NotFound):
    """No skill of this name has been imported."""


class Shelf:
    """One project's skills in an open store."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project

    def histories(self, name: str | None = None) -> list[History]:
        versions: dict[str, list[Version]] = {}
        for text in self._store.skill_versions(self._project, name):
            version = decode(text, type=Version)
            versions.setdefault(version.name, []).append(version)
        origins = self._store.skill_origins(self._project, name)
        return [History(key, decode(origins[key], type=Origin), versions[key]) for key in origins if key in versions]

    def history(self, name: str) -> History:
        if found := self.histories(name):
            return found[0]
        raise no_skill(name, list(self._store.skill_origins(self._project)))

    def layout(self, version: Version) -> Layout:
        files = self._store.skill_files(self._project, version.name, [version.layout])
        return decode(files[version.layout], type=Layout)

    def snapshot(self, version: Version) -> Snapshot:
        layout = self.layout(version)
        stored = self._store.skill_files(self._project, version.name, layout.files.values())
        return rebuilt(version, layout, {path: stored[digest] for path, digest in layout.files.items()})

    def add(
        self,
        name: str,
        kind: Kind,
        snapshot: Snapshot,
        neighbours: Sequence[Neighbour],
        note: str,
        settle: Callable[[History | None, Version], Version],
    ) -> tuple[Version, bool]:
        """`settle` sees the history that the new version would follow, and gives it back, or one that will do instead.

        Returns that version, and whether it is new.
        """
        skill, digests = snapshot.skill, {path: _digest(content) for path, content in snapshot.contents.items()}
        where = (skill.origin.path, snapshot.folder_name, snapshot.evals_files)
        layout = as_json(Layout(*where, skill.answer_key, digests, tuple(neighbours))).encode()
        files = {digests[path]: content for path, content in snapshot.contents.items()} | {_digest(layout): layout}
        digest = _digest(as_json(sorted((snapshot.named(path), each) for path, each in digests.items())).encode())
        while True:  # until no other writer comes between the look and the write
            history = next(iter(self.histories(name)), None)
            number = len(history.versions) + 1 if history else 1
            draft = Version(name, number, kind, time.time(), digest, skill.description, skill.origin, _digest(layout))
            if (version := settle(history, replace(draft, note=note))).number != number:
                return version, False
            origin = as_json(replace(skill.origin, commit=None))
            if self._store.add_skill_version(self._project, name, number, as_json(version), origin, files):
                return version, True

    def follow(self, name: str, origin: Origin) -> None:
        self._store.follow_skill(self._project, name, as_json(replace(origin, commit=None)))

    def remove(self, name: str) -> None:
        self._store.remove_skill(self._project, self.history(name).name)


def rebuilt(version: Version, layout: Layout, contents: Mapping[str, bytes]) -> Snapshot:
    catalog = Catalog(MemoryTree(layout.folder_name, contents), layout.folder, layout.folder)
    if not (entry := catalog.entries.get(layout.folder)):
        raise AssayError("a skill must keep its SKILL.md")
    catalog.owners = dict.fromkeys(layout.evals_files, entry)
    return take(catalog, entry, version.origin, version.label, layout.answer_key)


def no_skill(name: str, known: list[str]) -> NoSkill:
    hint = hint_at(name, known) if known else "`akit skills import` adds one"
    return NoSkill(f"no skill `{name}` has been imported; {hint}")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
