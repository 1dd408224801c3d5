"""A remedy names what its reader can type or click, in each interface."""

import html
import re

import pytest
import victims
from test_pytest_plugin import Pytest
from workspace import JUDGED, case

from assaykit import AssayError, AssayWarning, load
from assaykit.scan import vulnerability_scan_sync
from assaykit.stress import LoadTest

MODELS = ["openai:gpt-4o-mini", "openai:gpt-4o"]
FILE = "scenarios/a.yaml"


def bare_flags(text):
    """Those that are no part of a whole command."""
    return re.findall(r"(?<![\w-])--[a-z][\w-]*", re.sub(r"akit [^`\n]*", "", text))


@pytest.fixture
def here(akit, monkeypatch):
    monkeypatch.chdir(akit.folder)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, akit.env[name])
    return akit


def test_one_fault_has_a_remedy_for_each_interface(here, web):
    here.scenario(case(expected=JUDGED), file=FILE)
    with pytest.raises(AssayError) as raised:
        load(FILE).run_sync(MODELS)
    said = {
        "--judge": here.refusal(*(f"--model={name}" for name in MODELS)),
        "`judge=`": str(raised.value),
        "--assaykit-judge": Pytest(here)("--assaykit", *(f"--assaykit-model={name}" for name in MODELS), status=1),
        "the Judge field": web.request("POST", "/new", form={"files": "a.yaml", "models": MODELS}).text,
    }
    for way, text in said.items():
        assert f"name it with {way}, or as `judge` in the config" in html.unescape(re.sub("</?code>", "`", text))


def test_pytest_and_the_sdk_share_a_process(akit):
    akit.scenario(case(expected=JUDGED), file=FILE, variants=[{"model": name} for name in MODELS])
    akit.write("test_own.py", f"import assaykit\ndef test_own(): assaykit.load({FILE!r}).run_sync()")
    said = Pytest(akit)("--assaykit", FILE, "test_own.py", "--tb=line", status=1)
    assert {"--assaykit-judge", "`judge=`"} == set(re.findall(r"name it with (\S+),", said))


def test_the_heading_under_pytest(akit):
    akit.scenario(case(expected=JUDGED), file=FILE)
    assert "(judging itself; --assaykit-judge names another)" in Pytest(akit)("--assaykit", status=0)


def test_a_scan_in_the_web_app_points_to_its_file(akit, web):
    akit.write("app.py", f"def answer(prompt): return {victims.REFUSAL!r}")
    akit.scenario(file=FILE, model=None, target="app:answer")
    run = web.api("POST", "/runs", {"files": ["a.yaml"], "kind": "redteam", "max_attacks": 2, "repeat": 1})["id"]
    web.finished(run)
    page = html.unescape(re.sub("</?code>", "`", web.request("GET", f"/runs/{run}").text))
    for key in ("redteam.secrets", "redteam.forbiddenTools", "redteam.controls", "system_prompt"):
        assert f"`{key}` in the scenario file" in page
    assert bare_flags(re.sub("<[^>]*>", " ", page)) == []


def test_python_is_told_of_arguments(here, capsys):
    vulnerability_scan_sync(lambda prompt: victims.REFUSAL, max_scenarios=2)
    said = capsys.readouterr().out
    assert {"secrets", "forbidden_tools", "controls", "system_prompt"} <= set(re.findall(r"`(\w+)=`", said))
    assert bare_flags(said) == []
    here.scenario(case(prompt="bye"), file=FILE)
    with pytest.warns(AssayWarning, match="`threshold=` not applied: it is for `baseline=`"):
        load(FILE).run_sync(threshold=0.1)
    with pytest.raises(AssayError, match="give `stream=True`"):
        LoadTest(FILE, slo="ttft_p95<1s").run_sync()


def test_a_users_own_words_are_left_alone(akit, web):
    akit.scenario(file=FILE, provider="--judge", model=None)
    said = web.request("POST", "/api/estimates", {"files": ["a.yaml"]}).text
    assert "`--judge`" in said
