"""A folder or a repository, opened at the part that the user named."""

import contextlib
import copy
import functools
from pathlib import Path
from posixpath import basename, dirname
from typing import TYPE_CHECKING, Self

from assaykit.core.errors import AssayError
from assaykit.core.interface import way_to_set
from assaykit.files.issues import InvalidFile
from assaykit.skills.catalog import MOST_NAMED, Catalog, Entry, hint_at
from assaykit.skills.frontmatter import read_page
from assaykit.skills.model import Neighbour, Origin
from assaykit.skills.snapshot import Snapshot, take
from assaykit.skills.trees import FolderTree, Tree, below, is_private, is_within, joined
from assaykit.skills.urls import is_loopback, is_url, parse_url

if TYPE_CHECKING:
    from assaykit.skills.repositories import GitTree, Remote


class Place:
    def __init__(self, location: str, path: str, ref: str | None, remote: "Remote | None" = None) -> None:
        """`location` is the URL of `remote`, or else the root of a work tree, a bare repository or a plain folder."""
        self.location, self.ref, self._remote = location, ref, remote
        self.is_on_disk = not (remote or ref or _is_bare(Path(location)))
        self.tree: Tree = FolderTree(Path(location)) if self.is_on_disk else self.git_tree(ref)
        if (within := joined("", path)) is None:
            raise AssayError("the folder in that URL leads outside the repository; take out its `..`")
        self.file = None  # an evals file that was named itself, whatever it is called
        if within and self.tree.is_file(within):
            self.file, within = within if within.lower().endswith(".json") else None, dirname(within)
        self.named = within
        self.scope = dirname(within) if self.file and basename(within) == "evals" else within

    @classmethod
    def open(cls, reference: str, ref: str | None = None, token: str | None = None, allow_paths: bool = False) -> Self:
        if allow_paths and (path := local_path(reference)):
            return cls._on_this_machine(path, ref or ("HEAD" if reference.startswith("file://") else None))
        if allow_paths and not is_url(reference):
            raise AssayError(f"there is no folder `{reference}`; name a skill's folder, or a Git URL")
        from assaykit.skills.repositories import Remote

        address = parse_url(reference)
        if not (allow_paths or address.is_http) and is_loopback(address.host):
            raise AssayError("an SSH URL of this machine names a path on it, which is not allowed here")
        remote = Remote(address, token)
        named, within = remote.split(address.ref_and_path) if address.ref_and_path else (address.ref, address.path)
        return cls(address.url, within, ref or named, remote)

    @classmethod
    def _on_this_machine(cls, path: Path, ref: str | None) -> Self:
        path = path.parent.resolve() / path.name if path.is_file() else path.resolve()
        folder = path.parent if path.is_file() else path
        root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
        if not root or _is_bare(folder) or any(map(is_private, folder.relative_to(root).parts)):
            root = folder.parent if path.is_file() and folder.name == "evals" else folder
        return cls(str(root), path.relative_to(root).as_posix(), ref)

    def __str__(self) -> str:
        if self.is_on_disk:
            return self.tree.shown(self.scope).rstrip("/") or "."
        return self.location + (f" in {self.scope}" if self.scope else "") + (f" at {self.ref}" if self.ref else "")

    def at(self, ref: str, path: str) -> "Place":
        return Place(self.location, path, ref, self._remote)

    def locate(self, name: str) -> tuple["Place", Entry]:
        """The skill that is known to have been in this folder, even if it has moved."""
        if entry := self.catalog.entries.get(self.scope):
            return self, entry
        wider = copy.copy(self)
        wider.scope, wider.catalog = "", self._everything
        entry = wider.choose(name)
        wider.scope = wider.named = entry.folder
        return wider, entry

    def git_tree(self, ref: str | None, with_history: bool = False) -> "GitTree":
        from assaykit.skills.repositories import Local

        root = Path(self.location)
        if not (self._remote or (root / ".git").exists() or _is_bare(root)):
            raise AssayError(f"{root} is not in a Git repository, so it has no `{ref or 'HEAD'}`; leave the ref out")
        repository: Local | Remote = self._remote or Local(root)
        return repository.tree(ref, with_history)

    @property
    def is_in_git(self) -> bool:
        return not self.is_on_disk or Path(self.location, ".git").exists()

    @functools.cached_property
    def catalog(self) -> Catalog:
        """The rest of the repository is searched only if a skill or an evals file here lacks its other half."""
        near = Catalog(self.tree, self.scope, self.scope, self.file)
        paired = {owner.folder if owner else None for owner in near.owners.values()}
        if not self.scope or (None not in paired and all(entry.folder in paired for entry in near.skills)):
            return near
        try:
            return Catalog(self.tree, self.scope, "", self.file)
        except AssayError:  # too large to search
            return near

    def skills(self) -> list[Entry]:
        """Those here, or else those that the evals here are for. Raises if there is none."""
        if not (found := self.catalog.skills or self._tested()):
            links = [path for path in self.tree.left_out if path.startswith(self.scope)]
            hint = f"; `{self.tree.shown(links[0])}` was left out: {self.tree.left_out[links[0]]}" if links else ""
            raise AssayError(f"there is no SKILL.md in {self}{hint or '; name a folder that holds a skill'}")
        return found

    def _tested(self) -> list[Entry]:
        owners = (owner for file, owner in self.catalog.owners.items() if is_within(file, self.file or self.scope))
        return list({owner.folder: owner for owner in owners if owner and not owner.is_mock}.values())

    def matching(self, wanted: str | None) -> list[Entry]:
        """By name or by folder; else the skill that this place is, or all that it holds."""
        skills = self.skills()
        if wanted is None:
            found = [entry for entry in skills if entry.folder == self.scope] or skills
        else:
            path = wanted.strip("/").removeprefix("./") if wanted != "." else ""
            found = [entry for entry in skills if path == entry.folder]
            found = found or [entry for entry in skills if wanted == entry.name]
            found = found or [entry for entry in skills if path in (entry.folder_name, below(entry.folder, self.scope))]
        if not found:
            hint = hint_at(wanted or "", [entry.name for entry in skills])
            raise AssayError(f"there is no skill `{wanted}` in {self}; {hint}")
        return originals(found)

    def choose(self, wanted: str | None) -> Entry:
        if len(found := self.matching(wanted)) > 1:
            names = [entry.name for entry in found]
            names = names if len(set(names)) == len(names) else [entry.folder for entry in found]
            listed = ", ".join(names[:MOST_NAMED]) + (", ..." if len(names) > MOST_NAMED else "")
            remedy = f"name one's folder, or give {way_to_set('skill')}"
            raise AssayError(f"{self} holds {len(names):,} skills; {remedy}: {listed}")
        return found[0]

    def neighbours(self, entry: Entry) -> list[Neighbour]:
        """The other skills that were found; on disk, where a wider search could be long, also those next door."""
        if not self.is_on_disk:
            return self._everything.neighbours(entry)
        found = {each.name: each for each in self.catalog.neighbours(entry)}
        if entry.folder != self.scope:
            return list(found.values())
        tree = FolderTree(Path(self.location, entry.folder).parent)
        for file in sorted(tree.root.glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")):
            with contextlib.suppress(InvalidFile):
                if tree.is_file(path := file.relative_to(tree.root).as_posix()):
                    page = read_page(tree.text(path), path, file.parent.name)
                    found.setdefault(page.name, Neighbour(page.name, page.description))
        return [each for each in found.values() if each.description and each.name != entry.name]

    @functools.cached_property
    def _everything(self) -> Catalog:
        return Catalog(self.tree) if self.scope else self.catalog

    def origin(self, entry: Entry) -> Origin:
        return Origin(self.location, entry.folder, self.ref, getattr(self.tree, "commit", None))

    def take(self, entry: Entry) -> Snapshot:
        origin = self.origin(entry)
        label = (self.ref or "current").removeprefix("refs/heads/").removeprefix("refs/tags/")
        return take(self.catalog, entry, origin, label[:10] if label == origin.commit else label)


def originals(entries: list[Entry]) -> list[Entry]:
    """Without the copies that are installed in agents' dot-folders."""
    names = {entry.name for entry in entries if "/." not in f"/{entry.folder}"}
    return [entry for entry in entries if "/." not in f"/{entry.folder}" or entry.name not in names]


def local_path(reference: str) -> Path | None:
    text = reference
    if reference.startswith("file://"):
        from urllib.request import url2pathname  # which knows drive letters

        text = url2pathname(reference.removeprefix("file://"))
    try:
        return path if text and (path := Path(text).expanduser()).exists() else None
    except (OSError, RuntimeError):  # too long for a name, or an unknown user's home
        return None


def _is_bare(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and (folder / "objects").is_dir()
