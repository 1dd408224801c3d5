"""Every file and command in the manual works. A block that starts with a file's name is that file."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import ragmodel
from scripted import embeddings, grade, rulings, says

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def script(call):
    if not call.prompt:
        return embeddings([1, 2], [1, 2])
    if call.is_simulator:
        return says("How long do I have to return a kettle?", goal_reached="30 days" in call.prompt)
    if items := re.match(r"Items to judge:\n(\d+)", call.prompt):
        return rulings(*[True] * int(items[1]))
    if call.is_judge:
        return grade(1)
    if "JSON" in call.prompt:
        return '{"city": "Paris", "population": 2100000}'
    return "Paris" if "France" in call.prompt else "Hello. You have 30 days."


@pytest.mark.parametrize("page", [page for page in PAGES if "```sh" in page.read_text()], ids=lambda page: page.name)
def test_examples_run(akit, server, page):
    server.script = ragmodel.script if page.name == "rag.md" else script
    akit.env |= {"APP_URL": server.url, "APP_TOKEN": "a-token-for-the-app", "LANGSMITH_TRACING": "false"}
    akit.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{akit.env['PATH']}"
    for language, block in re.findall(r"(?s)```(yaml|csv|python|markdown|sh)\n(.*?)```", page.read_text()):
        if language != "sh":
            akit.write(block.partition("\n")[0].removeprefix("# "), block)
            continue
        for line in block.splitlines():
            program, *arguments = shlex.split(line.partition(" > ")[0])
            if program == "python":
                subprocess.run([sys.executable, *arguments], cwd=akit.folder, env=akit.env, check=True)
                continue
            if program == "pytest":
                subprocess.run([sys.executable, "-m", program, *arguments], cwd=akit.folder, env=akit.env, check=True)
                continue
            assert program == "akit"
            assert "warning" not in akit(*arguments, status=0).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (path or page.name)).read_text(errors="replace"))
        assert not anchor or anchor in [heading.strip("`").lower().replace(" ", "-") for heading in headings]
