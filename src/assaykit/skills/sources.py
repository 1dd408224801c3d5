"""Finds the skill that a user means: in a folder, at a Git URL, or among the imported ones."""

import functools
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.sdk.project import Project
from assaykit.skills.catalog import Entry
from assaykit.skills.library import NAME, Library
from assaykit.skills.model import Neighbour, Skill
from assaykit.skills.places import Place, local_path
from assaykit.skills.snapshot import Snapshot
from assaykit.skills.urls import is_url
from assaykit.skills.versions import LABEL, History, NoSkill

if TYPE_CHECKING:
    from assaykit.skills.repositories import Commit


class Source(ABC):
    """A skill, with the way to its other versions and to the skills around it."""

    snapshot: Snapshot

    @property
    def skill(self) -> Skill:
        return self.snapshot.skill

    def at(self, label: str) -> Skill:
        """The same skill at another version or Git ref."""
        return self.snapshot_at(label).skill

    @abstractmethod
    def snapshot_at(self, label: str) -> Snapshot: ...

    @abstractmethod
    def neighbours(self) -> list[Neighbour]:
        """The other skills from the same place, nearest first."""

    @abstractmethod
    def previous(self) -> str:
        """The label of what this one is most likely to be compared with."""


class Placed(Source):
    def __init__(self, library: Library, place: Place, entry: Entry) -> None:
        self._library, self._place, self._entry = library, place, entry

    @functools.cached_property
    def snapshot(self) -> Snapshot:  # type: ignore[override]
        """If an evals file was named, the skill's others are left out."""
        whole, named = self._place.take(self._entry), self._place.file
        if named not in whole.evals_files:
            return whole
        evals = whole.skill.evals[whole.evals_files.index(named)]
        return replace(whole, skill=replace(whole.skill, evals=(evals,)), evals_files=(named,))

    def snapshot_at(self, label: str) -> Snapshot:
        """A Git ref, or else a version of the imported skill that has this one's name."""
        name, _, version = label.rpartition("@")
        if name == self._entry.name and LABEL.fullmatch(version):
            return self._library.snapshot(name, version)
        if LABEL.fullmatch(label) and (history := self.imported()):
            return self._library.snapshot(history.name, label)
        try:
            place, entry = self._place.at(label, self._entry.folder).locate(self._entry.name)
        except AssayError as no_ref:
            if not LABEL.fullmatch(label):
                raise
            try:
                return self._library.snapshot(self._entry.name, label)
            except NoSkill:
                raise no_ref from None
        return place.take(entry)

    def neighbours(self) -> list[Neighbour]:
        return self._place.neighbours(self._entry)

    def imported(self) -> History | None:
        """Outside Git, the versions of a folder are those that were imported from it."""
        if self._place.is_in_git:
            return None
        folder, root = Path(self._place.location, self._entry.folder), self._library.project.root
        for history in self._library.histories():
            if root / history.origin.location / history.origin.path == folder:
                return history
        raise AssayError(
            f"{self._place} is not in Git and was never imported, so it has no earlier version; "
            "commit or import it, and then edit it"
        )

    def commits(self) -> list["Commit"]:
        paths = [self._entry.folder, *self._place.catalog.files_of(self._entry)]
        return self._place.git_tree(self._place.ref, with_history=True).commits(paths)

    def previous(self) -> str:
        if history := self.imported():
            return history.last_import.label
        if self._place.is_on_disk:
            return "HEAD"
        if len(commits := self.commits()) < 2:
            raise AssayError(
                f"only one commit has changed `{self._entry.name}`, so there is nothing before it; name two refs"
            )
        return commits[1].commit


class Stored(Source):
    def __init__(self, library: Library, history: History, version: str | None, token: str | None = None) -> None:
        self._library, self._token = library, token
        self.history, self.version = history, history.find(version)
        self.snapshot = library.snapshot(history.name, self.version.number)

    def snapshot_at(self, label: str) -> Snapshot:
        """A version, or else a Git ref of the repository that it came from."""
        label = label.removeprefix(f"{self.history.name}@")
        if LABEL.fullmatch(label):
            return self._library.snapshot(self.history.name, label)
        place, entry = self._library.upstream(self.history, label, self._token)
        return place.take(entry)

    def neighbours(self) -> list[Neighbour]:
        with self._library.shelf(self.history.name) as shelf:
            beside = shelf.layout(self.version).neighbours
            others = [Neighbour(each.name, each.current.description) for each in shelf.histories()]
        own = (self.history.name, self.skill.name)
        return list({each.name: each for each in (*beside, *others) if each.name not in own}.values())

    def previous(self) -> str:
        earlier = [each for each in self.history.versions[: self.version.number - 1] if not each.held]
        if not earlier:
            raise AssayError(
                f"`{self.history.name}` has no version before {self.version.label}; name the two to compare"
            )
        return earlier[-1].label


def resolve(
    reference: str,
    project: Project | None = None,
    *,
    version: str | None = None,
    ref: str | None = None,
    skill: str | None = None,
    token: str | None = None,
    allow_paths: bool = True,
) -> Source:
    """`reference` is a folder, a Git URL, or an imported NAME or NAME@VERSION. `skill` chooses among several.

    A server passes `allow_paths=False`, so that `reference` cannot name its files.
    """
    library = Library(project)
    found = open_reference(reference, library, version=version, ref=ref, token=token, allow_paths=allow_paths)
    return found if isinstance(found, Stored) else Placed(library, found, found.choose(skill))


def resolve_all(
    reference: str,
    project: Project | None = None,
    *,
    version: str | None = None,
    ref: str | None = None,
    skill: str | None = None,
    token: str | None = None,
    allow_paths: bool = True,
) -> list[Source]:
    """As `resolve`, but a place with several skills gives them all."""
    library = Library(project)
    found = open_reference(reference, library, version=version, ref=ref, token=token, allow_paths=allow_paths)
    return [found] if isinstance(found, Stored) else [Placed(library, found, entry) for entry in found.matching(skill)]


def is_name(reference: str) -> bool:
    """Whether this can only be an imported skill."""
    return NAME.fullmatch(reference) is not None and not local_path(reference)


def open_reference(
    reference: str,
    library: Library,
    *,
    version: str | None = None,
    ref: str | None = None,
    token: str | None = None,
    allow_paths: bool = True,
) -> Place | Stored:
    """A folder wins over an imported skill of the same name, unless a version is asked for."""
    name, _, label = reference.partition("@")
    is_folder = allow_paths and local_path(reference) is not None
    if NAME.fullmatch(name) and not is_url(reference) and (version or not is_folder):
        if label and version and label != version:
            raise AssayError(f"`{reference}` and the version `{version}` disagree; give one")
        try:
            history = library.history(name)
        except NoSkill as error:
            if not is_folder:
                raise NoSkill(f"there is no folder `{reference}`, and {error}" if allow_paths else str(error)) from None
        else:
            if not ref:
                return Stored(library, history, version or label or None, token)
            if version or label:
                raise AssayError("give a version or a Git ref, not both")
            return library.upstream(history, ref, token)[0]
    if version and ref:
        raise AssayError("give a version or a Git ref, not both")
    return Place.open(reference, ref or version, token, allow_paths)
