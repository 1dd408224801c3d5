"""Runs the `git` program: without prompts or hooks, within limits, and with secrets only in its environment."""

import contextlib
import mmap
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from assaykit.core.errors import AssayError
from assaykit.core.processes import APART, end_family
from assaykit.detect.masking import Scrubber

MAX_SECONDS = 300.0  # for one command
MAX_BYTES = 500 * 2**20  # of what one command fetches or prints
# Any other variable of Git's could point it at another repository, or make it log the token.
_USERS_OWN = ("GIT_SSH", "GIT_SSL_", "GIT_PROXY_SSL_", "GIT_CONFIG_", "GIT_EXEC_PATH")
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "LC_ALL": "C",
}
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "fetch.unpackLimit": "1",
}


class GitFailed(AssayError):
    """With Git's own words."""


class Git:
    def __init__(
        self, folder: Path, protocols: str = "", settings: Mapping[str, str] = {}, secrets: Sequence[str] = ()
    ) -> None:
        """With `protocols`, `folder` is a scratch repository to fetch into. Without, Git can reach nothing."""
        self.folder = folder
        self._fetches = bool(protocols)
        self._scrub = Scrubber(secrets)
        own = {key: value for key, value in os.environ.items() if key[:4] != "GIT_" or key.startswith(_USERS_OWN)}
        self._environment = own | _ENVIRONMENT | {"GIT_ALLOW_PROTOCOL": protocols}
        if protocols:
            self._environment["GIT_DIR"] = str(folder)
        count = own.get("GIT_CONFIG_COUNT", "")
        for index, (key, value) in enumerate({**_SETTINGS, **settings}.items(), int(count) if count.isdecimal() else 0):
            self._environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
            self._environment["GIT_CONFIG_COUNT"] = str(index + 1)

    def __call__(self, *arguments: str, given: bytes = b"", most_entries: int | None = None) -> bytes:
        """`most_entries` is for a listing in which each ends in NUL. A tiny repository can have billions."""
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            stdin.write(given)
            stdin.seek(0)
            try:
                # In a session of its own, ssh has no terminal to ask at, and Git's children can be ended with it.
                process = subprocess.Popen(
                    ["git", *arguments],
                    cwd=self.folder,
                    env=self._environment,
                    stdin=stdin,
                    stdout=out,
                    stderr=err,
                    **APART,
                )
            except FileNotFoundError:
                raise AssayError("this needs the `git` program, 2.31 or later; install it") from None
            try:
                self._watch(process, out.fileno(), err.fileno(), most_entries)
            finally:
                _end(process)
            out.seek(0)
            err.seek(0)
            if process.returncode:
                said = self._scrub(err.read(100_000).decode(errors="replace"))
                raise GitFailed(
                    " ".join(said.replace("fatal: ", "").split())[:500] or f"git ended with status {process.returncode}"
                )
            return out.read()

    def _watch(self, process: subprocess.Popen[bytes], out: int, err: int, most_entries: int | None) -> None:
        deadline, is_running = time.monotonic() + MAX_SECONDS, True
        entries = seen = 0
        while is_running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
                is_running = False
            size = os.fstat(out).st_size
            if most_entries and size > seen:
                with mmap.mmap(out, size, access=mmap.ACCESS_READ) as printed:  # a read would move Git's place in it
                    entries, seen = entries + printed[seen:].count(0), size
                if entries > most_entries:
                    raise AssayError(
                        f"the repository has over {most_entries:,} files; clone it, and name a folder in it"
                    )
            if size + os.fstat(err).st_size + self._fetched_bytes() > MAX_BYTES:
                raise AssayError(f"the repository is over {MAX_BYTES >> 20} MiB; clone it, and name the skill's folder")
            if is_running and time.monotonic() > deadline:
                raise AssayError(f"git did not finish in {MAX_SECONDS:g} s; clone the repository, and name its folder")

    def _fetched_bytes(self) -> int:
        total = 0
        for file in self.folder.glob("objects/*/*") if self._fetches else ():
            with contextlib.suppress(FileNotFoundError):  # a finished pack is renamed
                total += file.stat().st_size
        return total


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        end_family(process.pid)
        process.kill()
        process.wait()
