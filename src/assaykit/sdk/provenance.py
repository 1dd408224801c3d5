"""Where a run was made."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from assaykit.core.run import Git
from assaykit.core.version import VERSION

_GIT_TIMEOUT_S = 5


def git_state(folder: Path) -> Git | None:
    """None outside a repository. `dirty` is about tracked files."""
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return None
    status = _git(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=no", "--no-ahead-behind")
    if not status:
        return None
    head = dict(re.findall(r"(?m)^# branch\.(oid|head) ([^(].*)$", status))
    remote = re.sub(r"(?<=://).*@|\?.*", "", _git(folder, "config", "remote.origin.url"))
    return Git(head.get("oid"), head.get("head"), bool(re.search(r"(?m)^[^#]", status)), remote or None)


def environment() -> dict[str, str]:
    found = {
        "assaykit": VERSION,
        "python": platform.python_version(),
        "platform": f"{sys.platform} {platform.machine()}",
        "user": os.environ.get("GITHUB_ACTOR") or os.environ.get("USER") or os.environ.get("USERNAME"),
        "ci_job": os.environ.get("GITHUB_RUN_ID") or os.environ.get("CI_JOB_ID") or os.environ.get("BUILD_ID"),
    }
    return {name: value for name, value in found.items() if value}


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace").strip()
