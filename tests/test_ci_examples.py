"""The shell steps of examples/ci run as written. What the services do around them, such as caching, is played here."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from scripted import failure
from workspace import numbered

EXAMPLES = Path(__file__).parent.parent / "examples" / "ci"
REPOSITORY = "file:///assaykit@v1"


class Job:
    """Each run has a fresh checkout, with only the cache from those before it."""

    def __init__(self, akit, folder):
        self.akit, self.cache, self.installed = akit, folder / "cache", folder / "installed"
        self.cache.mkdir()
        pip = folder / "pip"  # assaykit is installed already
        pip.write_text(f'#!/bin/sh\necho "$@" > "{self.installed}"\n')
        pip.chmod(0o755)
        path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), akit.env["PATH"]])
        self.env = akit.env | {"PATH": path, "CI": "true"}

    def run(self, on_main):
        for name in (".assaykit", "reports"):
            shutil.rmtree(self.akit.folder / name, ignore_errors=True)
        for name in ("baselines.json", "summary.md"):
            (self.akit.folder / name).unlink(missing_ok=True)
        return self.play(on_main)

    def shell(self, script, env):
        return subprocess.run(["bash", "-e", "-c", script], cwd=self.akit.folder, env=self.env | env).returncode == 0

    def restore(self, name):
        if (self.cache / name).exists():
            shutil.copy(self.cache / name, self.akit.folder)

    def save(self, name):
        shutil.copy(self.akit.folder / name, self.cache)


class GitHub(Job):
    file, schema, junit, summary = "github.yml", "github-workflows", "reports/*.xml", "summary.md"

    def play(self, on_main):
        given = {"${{ vars.ASSAYKIT_REPOSITORY }}": REPOSITORY, "${{ secrets.OPENAI_API_KEY }}": "a-key-for-ci"}
        passed = True
        for step in yaml.safe_load((EXAMPLES / self.file).read_text())["jobs"]["evals"]["steps"]:
            conditions = {
                None: passed,
                "github.event_name == 'push'": passed and on_main,
                "${{ !cancelled() }}": True,
                "${{ !cancelled() && hashFiles('reports/*.md') != '' }}": any(self.akit.folder.glob("reports/*.md")),
            }
            if not conditions[step.get("if")]:
                continue
            if "run" in step:
                env = {"OPENAI_API_KEY": "", "GITHUB_SHA": "abc123", "GITHUB_STEP_SUMMARY": self.summary}
                passed &= self.shell(step["run"], env | {name: given[at] for name, at in step.get("env", {}).items()})
            elif action := step["uses"].partition("actions/cache/")[2].partition("@")[0]:
                getattr(self, action)(step["with"]["path"])
        return passed


class GitLab(Job):
    file, schema, summary = "gitlab.yml", "gitlab-ci", "reports/*.md"

    def play(self, on_main):
        job = yaml.safe_load((EXAMPLES / self.file).read_text())["evals"]
        (rule,) = [rule for rule in job["rules"] if ("CI_DEFAULT_BRANCH" in rule["if"]) == on_main]
        env = rule["variables"] | {"ASSAYKIT_REPOSITORY": REPOSITORY, "CI_COMMIT_SHA": "abc123"}
        (kept,), self.junit = job["cache"]["paths"], job["artifacts"]["reports"]["junit"]
        self.restore(kept)
        passed = self.shell("\n".join(job["script"]), env)
        if passed and "push" in env[job["cache"]["policy"].removeprefix("$")]:
            self.save(kept)
        return passed


@pytest.mark.parametrize("service", [GitHub, GitLab])
def test_it_fits_the_services_schema(service):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", service.schema, EXAMPLES / service.file]
    subprocess.run(command, check=True)


@pytest.mark.parametrize("service", [GitHub, GitLab])
def test_it_gates_on_the_baseline_of_main(akit, server, tmp_path_factory, service):
    job = service(akit, tmp_path_factory.mktemp("runner"))
    shutil.copy(EXAMPLES / "assaykit.yaml", akit.folder)
    akit.scenario(*numbered(10), file="scenarios/greetings.yaml")

    def text_of(pattern):
        (file,) = akit.folder.glob(pattern)
        return file.read_text()

    assert job.run(on_main=True)
    assert job.installed.read_text() == f"install git+{REPOSITORY}\n"
    baseline = (job.cache / "baselines.json").read_text()

    # 90% is above the floor, so only the baseline can fail it.
    server.script = lambda call: "no" if call.prompt == "hello 3" else call.prompt
    assert not job.run(on_main=False)
    assert "regress" in text_of(job.summary).lower()
    assert ElementTree.fromstring(text_of(job.junit)).find(".//testcase[@name='c3']/failure") is not None
    assert not job.run(on_main=True)

    server.script = lambda call: failure(400) if call.prompt == "hello 3" else call.prompt
    assert not job.run(on_main=False)

    server.script = lambda call: call.prompt
    akit.scenario(file="scenarios/new.yaml")
    assert job.run(on_main=False)
    assert (job.cache / "baselines.json").read_text() == baseline
    assert job.run(on_main=True)
    assert '"new"' in (job.cache / "baselines.json").read_text()
