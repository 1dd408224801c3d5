"""Git repositories, here or on a server. Their objects are read directly: nothing is ever checked out."""

import base64
import functools
import io
import re
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from assaykit.core.errors import AssayError
from assaykit.skills import trees
from assaykit.skills.git import Git, GitFailed
from assaykit.skills.urls import GitUrl

_REF = re.compile(r"(?!-)(?!.*\.\.)[^\s:?*\[\\\x00-\x1f\x7f\ud800-\udfff]{1,255}")
_NOT_FILES = {"120000": trees.LINK, "160000": "it is a submodule"}
_DENIED = re.compile(r"(?i)could not read (username|password)|authentication failed|error: 40[134]|not found")
_REDIRECTED = re.compile(r"error: 30\d")
_MOST_COMMITS = 200


class Commit(Struct, frozen=True):
    commit: str
    created_at: float
    note: str


class GitTree(trees.ListedTree):
    def __init__(self, git: Git, commit: str, name: str) -> None:
        self.commit = commit
        self._git = git
        self._objects: dict[str, str] = {}
        self._contents: dict[str, bytes] = {}
        sizes, left_out = {}, {}
        listing = git("ls-tree", "-r", "-z", "--long", "--full-tree", commit, most_entries=trees.MAX_ENTRIES)
        for line in listing.decode(errors="replace").split("\0")[:-1]:
            about, _, path = line.partition("\t")
            mode, _, self._objects[path], size = about.split()
            if any(part in ("", ".", "..") or trees.is_private(part) for part in re.split(r"[/\\]", path)):
                continue
            if mode in _NOT_FILES or not size.isdecimal():
                left_out[path] = _NOT_FILES.get(mode, "this partial clone does not have it")
            else:
                sizes[path] = int(size)
        super().__init__(name, sizes)
        self.left_out = left_out

    def expect(self, paths: Sequence[str]) -> None:
        if sum(map(self.size, paths)) <= trees.MAX_BYTES:
            self._contents.update(zip(paths, self._read(paths), strict=True))

    def commits(self, paths: Sequence[str]) -> list[Commit]:
        """Those that changed these paths, newest first."""
        limit = f"--max-count={_MOST_COMMITS}"
        log = self._git("rev-list", limit, "--format=%ct %s", self.commit, "--", *(path or "." for path in paths))
        found = re.findall(r"(?m)^commit (\w+)\n(\d+) (.*)", log.decode(errors="replace"))
        return [Commit(commit, float(when), subject) for commit, when, subject in found]

    def _read(self, paths: Sequence[str]) -> Iterable[bytes]:
        wanted = "".join(f"{self._objects[path]}\n" for path in paths if path not in self._contents)
        stream = io.BytesIO(self._git("cat-file", "--batch", given=wanted.encode()) if wanted else b"")
        found = []
        for path in paths:
            if (content := self._contents.get(path)) is None:
                stream.readline()
                content = stream.read(self.size(path) + 1)[:-1]
            found.append(content)
        return found


class Local:
    def __init__(self, root: Path) -> None:
        self._root = root

    def tree(self, ref: str | None, with_history: bool = False) -> GitTree:
        git = Git(self._root)
        return GitTree(git, _commit(git, ref or "HEAD", str(self._root)), self._root.name.removesuffix(".git"))


class Remote:
    def __init__(self, address: GitUrl, token: str | None) -> None:
        self._address = address
        self._url = address.url
        self._login = address.login(token)
        self._trees: dict[tuple[str, bool], GitTree] = {}

    def split(self, ref_and_path: str) -> tuple[str, str]:
        """The longest branch or tag that a browser's URL goes on with, and the rest."""
        parts = ref_and_path.split("/")
        end = next((end for end in range(len(parts), 1, -1) if self._named("/".join(parts[:end]))), 1)
        return "/".join(parts[:end]), "/".join(parts[end:])

    def tree(self, ref: str | None, with_history: bool = False) -> GitTree:
        if (key := (_checked(ref or "HEAD"), with_history)) not in self._trees:
            self._trees[key] = self._fetch(*key)
        return self._trees[key]

    def _fetch(self, ref: str, with_history: bool) -> GitTree:
        git = self._scratch()
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        if name := self._named(ref) or (ref if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref) else None):
            self._reach(git, (*fetch, *([] if with_history else ["--depth=1"])), name)
            commit = _commit(git, "FETCH_HEAD", self._url)
        elif re.search(r"^[0-9a-f]{4,}$|[~^]", ref):  # which only the whole history can answer
            head = ["+HEAD:refs/default"] if "HEAD" in self._refs else []
            self._reach(git, fetch, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", *head)
            commit = _commit(git, re.sub(r"^HEAD\b", "refs/default", ref), self._url)
        else:
            raise _no_ref(ref, self._url)
        return GitTree(git, commit, self._address.url.rpartition("/")[2].rpartition(":")[2].removesuffix(".git"))

    def _named(self, ref: str) -> str | None:
        return next((name for name in (ref, f"refs/heads/{ref}", f"refs/tags/{ref}") if name in self._refs), None)

    @functools.cached_property
    def _refs(self) -> dict[str, str]:
        listing = self._reach(self._git(), ("ls-remote",)).decode(errors="replace")
        if not (refs := {name: commit for commit, name in re.findall(r"(?m)^(\w+)\t(\S+)$", listing)}):
            raise AssayError(f"the repository {self._url} is empty; push a skill to it first")
        return refs

    def _scratch(self) -> Git:
        is_sha256 = len(next(iter(self._refs.values()))) == 64
        git = self._git()
        git("init", "--quiet", "--bare", "--template=", f"--object-format={'sha256' if is_sha256 else 'sha1'}")
        return git

    def _git(self) -> Git:
        """In a folder that lasts as long as something can still read from it."""
        site = "/".join(self._url.split("/")[:3])
        settings, secrets = {"http.followRedirects": "false"}, []
        for url in (self._address.url, self._address.url + ".git") if self._address.is_http else ():
            settings[f"http.{url}.followRedirects"] = "false"  # the closest match wins over the user's own
        if self._login:
            secrets = [self._login[1], base64.b64encode(":".join(self._login).encode(errors="replace")).decode()]
            settings[f"http.{site}/.extraHeader"] = f"Authorization: Basic {secrets[1]}"
        protocols = "https:ssh:http" if site.startswith("http:") else "https:ssh"
        # Unlike a plain `rmtree`, it removes Git's read-only files on Windows.
        scratch = tempfile.TemporaryDirectory(prefix="assaykit-git-", ignore_cleanup_errors=True)
        git = Git(Path(scratch.name), protocols, settings, secrets)
        weakref.finalize(git, scratch.cleanup)
        return git

    def _reach(self, git: Git, command: Sequence[str], *refs: str) -> bytes:
        try:
            return git(*command, "--", self._url, *refs)
        except GitFailed as failure:
            said = str(failure)
        if _REDIRECTED.search(said):
            if not self._url.endswith(".git"):  # GitLab answers only there
                self._url += ".git"
                return self._reach(git, command, *refs)
            said = "it redirects, and assaykit does not follow; if it has moved, use its new URL"
        elif not self._address.is_http:
            said += " (ssh cannot ask anything here: the host must be known, and the key in your agent)"
        elif _DENIED.search(said):
            variable = self._address.token_variables[0]
            said = (
                "it does not exist, or the token may not read it; check both, and write USER:TOKEN if the host needs it"
                if self._login
                else f"it does not exist, or it needs a token; give one, as in the variable {variable}"
            )
        raise AssayError(f"cannot read {self._address.url}: {said}")


def _commit(git: Git, ref: str, where: str) -> str:
    try:
        return git("rev-parse", "--quiet", "--verify", f"{_checked(ref)}^{{commit}}").decode().strip()
    except GitFailed as failure:
        raise (AssayError(f"cannot read {where}: {failure}") if str(failure) else _no_ref(ref, where)) from None


def _checked(ref: str) -> str:
    if not _REF.fullmatch(ref):
        raise AssayError("a Git ref must be the name of a branch, a tag or a commit")
    return ref


def _no_ref(ref: str, where: str) -> AssayError:
    return AssayError(f"{where} has no branch, tag or commit `{ref}`")
