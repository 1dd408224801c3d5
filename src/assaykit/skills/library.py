"""A project's imported skills: import, sync, edit and restore.

Unless `allow_paths` is given, no argument can name a file on this machine, so a server may pass on what it is sent.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from assaykit.core.errors import AssayError, NoStore
from assaykit.core.interface import way_to_set
from assaykit.core.text import well_formed
from assaykit.files.issues import InvalidFile, Issue
from assaykit.sdk.project import Project
from assaykit.skills.catalog import SKILL_FILE, Entry
from assaykit.skills.frontmatter import with_instructions
from assaykit.skills.model import Origin, Skill
from assaykit.skills.places import Place, originals
from assaykit.skills.snapshot import Snapshot
from assaykit.skills.trees import is_private, joined
from assaykit.skills.urls import is_url, parse_url
from assaykit.skills.versions import History, Kind, Layout, Shelf, Version, no_skill, rebuilt

NAME = re.compile(r"\w[\w.-]{0,127}")
_NEIGHBOURS_KEPT = 20


class EditConflict(AssayError):
    """The skill changed after the version that an edit started from. Nothing was saved."""

    def __init__(self, parent: int, current: Version) -> None:
        super().__init__(
            f"`{current.name}` is now at {current.label}, but this change was made to v{parent}, so it was not saved"
        )
        self.current = current


class Imported(Struct, frozen=True):
    name: str
    path: str
    outcome: Literal[
        "new", "updated", "unchanged", "held", "failed"
    ]  # `held`: stored, but a local change stays current
    version: Version | None = None
    warnings: tuple[Issue, ...] = ()
    error: str | None = None


class Library:
    def __init__(self, project: Project | None = None) -> None:
        self.project = project or Project()

    def histories(self) -> list[History]:
        try:
            with self.project.existing_store() as store:
                return Shelf(store, self.project.name).histories()
        except NoStore:
            return []

    def history(self, name: str) -> History:
        with self.shelf(name) as shelf:
            return shelf.history(name)

    def load(self, name: str, version: str | int | None = None) -> Skill:
        return self.snapshot(name, version).skill

    def snapshot(self, name: str, version: str | int | None = None) -> Snapshot:
        with self.shelf(name) as shelf:
            return shelf.snapshot(shelf.history(name).find(version))

    def import_from(
        self,
        source: str,
        skills: Sequence[str] = (),
        *,
        ref: str | None = None,
        token: str | None = None,
        name: str | None = None,
        move: bool = False,
        allow_paths: bool = False,
    ) -> list[Imported]:
        """Import these skills, by name or folder, or else all. One that fails does not stop the others.

        `name` is what to call a single one here. `move` lets a skill of that name come from a new place.
        """
        place = Place.open(source, ref, token, allow_paths)
        entries = [place.choose(wanted) for wanted in dict.fromkeys(skills)] or originals(place.skills())
        if name is not None and (len(entries) > 1 or not NAME.fullmatch(name)):
            raise AssayError("a name is for one skill, and is made of letters, digits, `-`, `_` and `.`")
        with self.project.open_store() as store:
            shelf = Shelf(store, self.project.name)
            return [self._import(shelf, place, entry, name or _name_for(entry), move) for entry in entries]

    def sync(self, name: str, *, ref: str | None = None, token: str | None = None) -> Imported:
        """Import again from where the skill came from."""
        history = self.history(name)
        place, entry = self.upstream(history, ref, token)
        with self.shelf(name) as shelf:
            return self._import(shelf, place, entry, name, move=True)

    def edit(
        self,
        name: str,
        parent: int,
        *,
        instructions: str | None = None,
        files: Mapping[str, str | bytes | None] = {},
        note: str = "",
    ) -> Version:
        """Save a new version, if `parent` is still the current one; else raises `EditConflict`.

        `instructions` replaces what follows the front matter. `files` are by path within the skill; None deletes one.
        """
        with self.shelf(name) as shelf:
            base = shelf.history(name).find(parent)
            before, layout = shelf.snapshot(base), shelf.layout(base)
            changes = {_path_of(typed, before): _as_bytes(content) for typed, content in files.items()}
            contents = {path: data for path, data in {**before.contents, **changes}.items() if data is not None}
            if instructions is not None and before.file in contents:
                contents[before.file] = with_instructions(contents[before.file], instructions)
            added = [path for path in changes if re.fullmatch(r"(?i)([^/]+/)?evals\.json", before.named(path))]
            evals_files = tuple(path for path in dict.fromkeys([*layout.evals_files, *added]) if path in contents)
            after = rebuilt(base, replace(layout, evals_files=evals_files), contents)
            if errors := [issue for evals in after.skill.evals if evals.file in changes for issue in evals.errors]:
                raise InvalidFile(errors)
            return _save(shelf, name, "edit", parent, after, layout, note)

    def restore(self, name: str, version: str | int, parent: int | None = None) -> Version:
        """Make a copy of an old or held version the current one. With `parent`, only if that is still current."""
        with self.shelf(name) as shelf:
            old = shelf.history(name).find(version)
            return _save(shelf, name, "restore", parent, shelf.snapshot(old), shelf.layout(old), f"from {old.label}")

    def remove(self, name: str) -> None:
        """Delete all its versions. Runs keep their own copy of what they tested."""
        with self.shelf(name) as shelf:
            shelf.remove(name)

    def upstream(self, history: History, ref: str | None, token: str | None) -> tuple[Place, Entry]:
        origin, name = history.origin, self.snapshot(history.name, history.last_import.number).skill.name
        if is_url(origin.location):
            from assaykit.skills.repositories import Remote

            remote = Remote(parse_url(origin.location), token)
            return Place(origin.location, origin.path, ref or origin.ref, remote).locate(name)
        if not (folder := self.project.root / origin.location).is_dir():
            remedy = f"import its new place with {way_to_set('move')}"
            raise AssayError(f"`{history.name}` came from {folder}, which is gone; {remedy}")
        return Place(str(folder), origin.path, ref or origin.ref).locate(name)

    @contextlib.contextmanager
    def shelf(self, name: str) -> Iterator[Shelf]:
        """For work on a skill that should be there already."""
        try:
            store = self.project.existing_store()
        except NoStore:
            raise no_skill(name, []) from None
        with store:
            yield Shelf(store, self.project.name)

    def _import(self, shelf: Shelf, place: Place, entry: Entry, name: str, move: bool) -> Imported:
        origin = place.origin(entry)
        if not is_url(origin.location):
            folder = self.project.relative(origin.location)
            origin = replace(origin, location=f"./{folder}" if is_url(folder) else folder)

        def settle(history: History | None, draft: Version) -> Version:
            if not history:
                return draft
            if not (move or self._is_same_place(history.origin, origin, place)):
                remedy = f"give this one another name with {way_to_set('skill_name')}, or use {way_to_set('move')}"
                raise _Taken(f"`{name}` is already imported from {history.origin}; {remedy} if it is the same")
            if draft.digest == history.last_import.digest:
                return history.last_import
            return replace(draft, held=history.current.digest not in (history.last_import.digest, draft.digest))

        try:
            snapshot = place.take(entry)
            snapshot = replace(snapshot, skill=replace(snapshot.skill, origin=origin))
            neighbours = place.neighbours(entry)[:_NEIGHBOURS_KEPT]
            version, is_new = shelf.add(name, "import", snapshot, neighbours, "", settle)
        except (InvalidFile, _Taken) as error:
            return Imported(name, entry.folder, "failed", error=str(error))
        shelf.follow(name, origin)
        skill = snapshot.skill
        warnings = (*skill.warnings, *(issue for evals in skill.evals for issue in (*evals.errors, *evals.warnings)))
        if not is_new:
            return Imported(name, entry.folder, "unchanged", version, warnings)
        outcome: Literal["held", "updated"] = "held" if version.held else "updated"
        return Imported(name, entry.folder, "new" if version.number == 1 else outcome, version, warnings)

    def _is_same_place(self, old: Origin, new: Origin, place: Place) -> bool:
        root = self.project.root
        if not (is_url(old.location) or is_url(new.location)):
            if root / old.location / old.path == root / new.location / new.path:
                return True
            is_same_repository = old.location == new.location
        else:
            is_same_repository = (
                is_url(old.location) == is_url(new.location)
                and parse_url(old.location).identity == parse_url(new.location).identity
            )
        return is_same_repository and (old.path == new.path or not place.tree.files(old.path))


class _Taken(AssayError):
    """Another skill has this name."""


def _save(
    shelf: Shelf, name: str, kind: Kind, parent: int | None, snapshot: Snapshot, layout: Layout, note: str
) -> Version:
    def settle(history: History | None, draft: Version) -> Version:
        if not history:
            raise no_skill(name, [])
        if parent is not None and parent != history.current.number:
            raise EditConflict(parent, history.current)
        return history.current if draft.digest == history.current.digest else draft

    return shelf.add(name, kind, snapshot, layout.neighbours, note, settle)[0]


def _name_for(entry: Entry) -> str:
    return re.sub(r"[^\w.-]+", "-", entry.name).strip("-.")[:128] or "skill"


def _path_of(typed: str, snapshot: Snapshot) -> str:
    known = {snapshot.named(path): path for path in snapshot.contents}
    if typed in known:  # which may be an evals file that is kept apart from the skill
        return known[typed]
    name = joined("", typed) if typed.isprintable() else None
    if not name or name.startswith(".") or any(map(is_private, name.split("/"))):
        raise AssayError(f"`{well_formed(typed)}` is not a path within the skill")
    if any(f"{name}/".startswith(f"{other}/") != f"{other}/".startswith(f"{name}/") for other in known):
        raise AssayError(f"`{name}` would be both a file and a folder; rename one")
    return snapshot.file if name.upper() == SKILL_FILE.upper() else joined(snapshot.skill.origin.path, name) or name


def _as_bytes(content: str | bytes | None) -> bytes | None:
    return well_formed(content).encode() if isinstance(content, str) else content
