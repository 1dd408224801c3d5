"""Every way to install: each extra on its own, a Git URL, each Python and the lower bounds. `make installs` runs it."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import ragmodel
from installing import ROOT, build_wheel, install, main_job, uv
from ray_cluster import LocalCluster
from scripted import Response
from tabular_data import customers
from test_rag_knowledge import pdf
from webapp import WebApp
from workspace import case

EXTRAS = sorted(
    tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"].keys() - {"dev"}
)
GIT_URL = ROOT.as_uri().replace("file://", "git+file://localhost")  # older pips want a host


class Jobs:
    """For each extra, a method that prepares a workspace and gives the arguments of a command that needs it."""

    def __init__(self, akit, server, request, is_installed):
        self.akit, self.server, self.request, self.is_installed = akit, server, request, is_installed

    def bedrock(self):
        reply = {"output": {"message": {"role": "assistant", "content": [{"text": "OK"}]}}, "stopReason": "end_turn"}
        self.server.script = lambda call: Response(reply)
        self.akit.env |= {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests"}
        self.akit.env |= {"AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL": self.server.url}
        self.akit.env["AWS_EC2_METADATA_DISABLED"] = "true"
        return "providers", "check", "bedrock"

    def local(self):
        return "run", ROOT / "examples" / "quickstart.yaml", "--min-pass-rate", "50%"

    def postgres(self):
        self.request.getfixturevalue("database")
        return "run", self.akit.scenario()

    def rag(self):
        self.server.script = ragmodel.script
        facts = "A kettle can be returned within 30 days of its delivery.", "Parcels leave Leeds every weekday at noon."
        self.akit.write("kb/shop.pdf", pdf(*facts))
        self.akit.write("bot.py", f"def answer(prompt):\n    return {' '.join(facts)!r}\n")
        models = "--target", "bot:answer", "--judge", "openai:gpt-4o-mini", "--embedder", "openai:embedder"
        return "scan", "rag", "kb", *models, "--questions", 2

    def ray(self):
        if not self.is_installed:
            return "run", self.akit.scenario(), "--cluster", self.server.url.split("/")[2]
        cluster = LocalCluster()
        self.request.addfinalizer(cluster.__exit__)
        cluster.add_node()
        self.akit.env |= cluster.env
        return "run", self.akit.scenario(), "--cluster", cluster.address

    def rego(self):
        check = {"type": "rego_policy", "policy": 'package own\nallow if input == "hello"', "rule": "data.own.allow"}
        return "run", self.akit.scenario(case(expected=check))

    def tabular(self):
        data = customers(1000)
        data.assign(said=data.index % 2, truth=data.index % 2).to_csv(self.akit.folder / "rows.csv", index=False)
        self.akit.write("model.py", "def predict(rows):\n    return rows['said']\n")
        flags = "--model-file", "model:predict", "--target-column", "truth", "--min-pass-rate", 0, "--export", "html"
        return "scan", "tabular", "rows.csv", *flags

    def web(self):
        if not self.is_installed:
            return "serve", "--port", 0
        run = self.akit.run(self.akit.scenario())["id"]
        with WebApp(self.akit) as web:
            for path in ("/", f"/runs/{run}", "/providers", "/openapi.json", f"/api/runs/{run}/export"):
                assert web.request("GET", path).status == 200, path
        return "show", run


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("dist"))


@pytest.fixture
def folder(tmp_path_factory):
    yield (folder := tmp_path_factory.mktemp("venv"))
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def base(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("base"), wheel)


@pytest.fixture(scope="module")
def lowest(tmp_path_factory):
    """The oldest version that pyproject.toml allows of each dependency, with every extra."""
    folder = tmp_path_factory.mktemp("lowest")
    uv("venv", "--python", sys.executable, folder)
    oldest = "--resolution", "lowest-direct", "--requirements", ROOT / "pyproject.toml"
    uv("pip", "install", "--python", folder, *oldest, *(f"--extra={extra}" for extra in EXTRAS))
    uv("pip", "install", "--python", folder, "--no-deps", ROOT)
    yield folder / "bin" / "python"
    shutil.rmtree(folder)


@pytest.fixture
def job(akit, server, request, monkeypatch):
    def do(python, extra, is_installed=True):
        monkeypatch.setattr(sys, "executable", str(python))  # which the workspace and its servers start
        arguments = getattr(Jobs(akit, server, request, is_installed), extra)()
        return akit(*arguments, status=0 if is_installed else 2)

    return do


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_feature_names_its_extra(job, base, extra):
    assert f'in the checkout, run pip install ".[{extra}]"' in job(base, extra, is_installed=False).stderr


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_extra_on_its_own(job, wheel, folder, source, extra):
    url = wheel.as_uri() if source == "wheel" else GIT_URL
    job(install(folder, f"assaykit[{extra}] @ {url}"), extra)


def test_the_last_commit_from_a_git_url(akit, folder):
    main_job(akit, install(folder, GIT_URL))


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_each_python(akit, wheel, folder, version):
    pyenv = Path.home().glob(f".pyenv/versions/{version}.*/bin")
    python = shutil.which(f"python{version}", path=os.pathsep.join([*map(str, pyenv), os.environ["PATH"]]))
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip(f"Python {version} is not installed")
    main_job(akit, install(folder, wheel, python))


def test_the_lower_bounds(akit, lowest):
    main_job(akit, lowest)


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_lower_bounds_of_an_extra(job, lowest, extra):
    job(lowest, extra)
