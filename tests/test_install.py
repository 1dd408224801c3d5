"""The wheel, in a clean environment outside the checkout. `make installs` goes on to extras and other Pythons."""

import subprocess
import sys
import zipfile

import pytest
from installing import ROOT, build_wheel, install, main_job, mebibytes

MOST_ADDED_MIB = 108  # a little above the figure in docs/install.md, so that a new dependency is noticed

pytestmark = pytest.mark.xdist_group("install")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("venv"), wheel)


def test_the_wheel_holds_every_file_of_the_source_and_no_other(wheel):
    files = [file for file in ROOT.glob("src/assaykit/**/[!.]*") if file.is_file() and file.suffix != ".pyc"]
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {file.relative_to(ROOT / "src").as_posix() for file in files}


def test_the_install_stays_small(python, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    assert mebibytes(python.parent.parent) - mebibytes(tmp_path) <= MOST_ADDED_MIB


def test_the_main_job(akit, python):
    main_job(akit, python)
