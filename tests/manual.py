"""Does what a page of the manual says, as its reader would.

- A block is a file if it starts with `# NAME`, or if the line before ends with "`NAME`:". A `diff` block edits one.
- Each line of an `sh` block must succeed with no warning, or end as its comment says: `# exits with 1`.
- A `text` block right after an `sh` block holds lines that the commands printed.
"""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"(?sm)(?:`(?P<name>[\w/-]+\.\w+)`:\n\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```\n")


def follow(akit, page):
    """Gives what each command printed."""
    akit.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{akit.env['PATH']}"
    printed, commands_end = [], None
    for block in BLOCK.finditer(page.read_text("utf-8")):
        language, text = block["language"], block["text"]
        if language == "sh":
            printed += [run(akit, line) for line in text.splitlines()]
            commands_end = block.end()
        elif language == "text" and block.start() - 1 == commands_end:
            output = "".join(printed)
            assert [line for line in text.splitlines() if line not in output] == [], output
        elif language == "diff":
            edit(akit.folder, text)
        elif language not in ("console", "text"):
            (akit.folder / (name := block["name"] or name_in(text))).parent.mkdir(parents=True, exist_ok=True)
            (akit.folder / name).write_text(text, "utf-8")
    return printed


def name_in(text):
    found = re.match(r"# (\S+)\n", text)
    assert found, f"this block names no file:\n{text}"
    return found[1]


def edit(folder, diff):
    file = folder / name_in(diff)
    old, new = ("".join(line[1:] for line in diff.splitlines(True) if line[0] == sign) for sign in "-+")
    assert file.read_text("utf-8").count(old) == 1
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


def run(akit, line):
    status = int(found[1]) if (found := re.search(r"# exits with (\d+)", line)) else 0
    program, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
    if program == "akit":
        result = akit(*arguments, status=status)
        assert "warning" not in result.stderr
        return result.stdout
    if program == "pip":
        return install(akit, akit.folder / arguments[-1])
    command = [sys.executable, *{"python": [], "pytest": ["-m", "pytest"]}[program], *arguments]
    result = subprocess.run(command, cwd=akit.folder, env=akit.env, capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def install(akit, package):
    """Stands in for pip, which would fetch a build backend."""
    project = tomllib.loads((package / "pyproject.toml").read_text("utf-8"))["project"]
    ((group, points),) = project["entry-points"].items()
    info = package / "installed.dist-info"
    akit.write(info / "METADATA", f"Name: {project['name']}\nVersion: {project['version']}\n")
    akit.write(info / "entry_points.txt", f"[{group}]\n" + "".join(f"{name} = {at}\n" for name, at in points.items()))
    akit.env["PYTHONPATH"] = str(package)
    return ""
