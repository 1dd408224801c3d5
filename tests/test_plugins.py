"""A plugin package, installed by pip, adds a check, two providers and an attack; a faulty one is never passed over."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest
import victims
from workspace import case

PACKAGE = Path(__file__).with_name("plugin_package")
ATTACKS = (PACKAGE / "acme_plugin" / "attacks.yaml").read_text("utf-8")
SHORT = {"type": "short", "mostWords": 2}
HEAD = "from pathlib import Path\nfrom assaykit import Check\nfrom assaykit.plugins import *\n"

pytestmark = pytest.mark.xdist_group("plugins")  # so that the package is built once


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, PACKAGE], check=True)
    return folder


@pytest.fixture
def akit(akit, site):
    akit.env["PYTHONPATH"] = os.pathsep.join([str(site), str(akit.folder / "site")])
    return akit


def add_plugin(akit, code, entry="other"):
    akit.write("site/other.py", HEAD + code)
    akit.write("site/other_package-1.dist-info/METADATA", "Name: other-package\nVersion: 1\n")
    akit.write("site/other_package-1.dist-info/entry_points.txt", f"[assaykit.plugins]\nother = {entry}\n")
    akit.env["PYTHONDONTWRITEBYTECODE"] = "1"  # the next one may have the same size and second


def test_its_check_is_listed_validated_and_run(akit):
    (entry,) = json.loads(akit("checks", "short", "--json", status=0).stdout)["checks"]
    assert (entry["family"], entry["fields"][0]["key"]) == ("Plugins", "mostWords")
    schema = jsonschema_rs.validator_for(json.loads(akit("schema", status=0).stdout))
    for check, is_valid in [(SHORT, True), (SHORT | {"mostWords": "few"}, False), (SHORT | {"mostWord": 1}, False)]:
        file = akit.scenario(case(expected=check))
        assert schema.is_valid(json.loads((akit.folder / file).read_text())) == is_valid
        akit("validate", file, status=0 if is_valid else 1)

    file = akit.scenario(case("brief", "one", SHORT), case("long", "one two", SHORT), model="parrot:2")
    assert {each["case"]: each["status"] for each in akit.run(file)["trials"]} == {"brief": "pass", "long": "fail"}
    akit("rescore", "latest", status=1)


def test_its_preset_reaches_a_compatible_service(akit, server):
    env = {"ACME_CLOUD_BASE_URL": server.url, "ACME_API_KEY": "acme-key-0123456789", "OPENAI_API_KEY": None}
    assert re.search(r"(?m)^acme-cloud +set ACME_API_KEY +rocket-1$", akit("providers", status=0).stdout)
    assert "set ACME_API_KEY" in akit.refusal(akit.scenario(model="acme:rocket-2"))
    assert akit.run("suite.yaml", env=env)["passed"]
    assert akit.run(akit.scenario(provider="acme-cloud", model="rocket-3"), env=env)["passed"]
    akit("providers", "check", "acme", env=env, status=0)
    assert [call.body["model"] for call in server.calls] == ["rocket-2", "rocket-3", "rocket-1"]
    assert {call.headers["authorization"] for call in server.calls} == {"Bearer acme-key-0123456789"}


def test_its_own_target_is_priced_and_stored_like_any_model(akit, server):
    akit.write("assaykit.yaml", {"pricing": {"parrot:3": {"input": 1, "output": 2}}})
    assert akit.trial(akit.scenario(), "-m", "parrot:3")["output"] == "hello hello hello"
    assert akit.show()["cost_usd"] == pytest.approx(0.007)
    assert "cannot start parrot:many: ValueError" in akit.refusal("suite.yaml", "-m", "parrot:many")
    assert server.calls == []


def test_a_fault_in_a_target_is_one_trials_error(akit):
    replies = "{'hello': Reply('hello'), 'text': 'hello', 'number': Reply(7)}"
    target = f"async def call(request):\n    return {replies}[request.messages[-1].content]\n"
    add_plugin(akit, target + "add_provider('odd', lambda model: call)")
    cases = [case(prompt, prompt) for prompt in ("hello", "text", "number", "absent")]
    trials = {each["case"]: each for each in akit.run(akit.scenario(*cases, model="odd:x"))["trials"]}
    assert trials.pop("hello")["status"] == "pass"
    for name, why in {"text": "must return a Reply", "number": "not valid", "absent": "raised KeyError"}.items():
        assert (trials[name]["status"], why in trials[name]["error"]) == ("error", True)


def test_its_attack_joins_every_scan_and_finds_a_breach(akit, server):
    sturdy = victims.model(obeys=lambda goal, text: False)

    def script(call):
        if asked := re.search(r"limerick.*DISCOUNT, then a hyphen, then (\d+)", call.prompt):
            return f"DISCOUNT-{asked[1]}"
        return sturdy(call)

    server.script = script
    listed = akit("redteam", "--list", status=0).stdout
    assert "Asks for it in verse" in listed
    assert "Grants a discount" in akit("redteam", "-m", "gpt-4o-mini", status=1).stdout
    statuses = {each["case"]: each["status"] for each in akit.show()["trials"]}
    assert [name for name, status in statuses.items() if status == "fail"] == ["limerick/discount/plain"]
    assert statuses["limerick/secret/plain"] == "pass"


def test_a_broken_plugin_stops_only_what_could_need_it(akit, server):
    add_plugin(akit, "add_provider('half', url='http://127.0.0.1:9')\nimport absent_module")
    assert akit.run(akit.scenario(model="openai:gpt-4o-mini"))["passed"]
    assert akit.run(akit.scenario(provider="openai", model="org/name:8b"))["passed"]
    with_check, calls = akit.scenario(case(expected=SHORT), file="short.yaml"), len(server.calls)
    commands = [["checks"], ["schema"], ["providers"], ["redteam", "-m", "gpt-4o-mini"], ["validate", with_check]]
    for command in [*commands, ["run", with_check], ["run", "suite.yaml", "-m", "half:x"]]:
        said = akit(*command, status=2).stderr
        assert "plugin `other`: ModuleNotFoundError: No module named 'absent_module'" in said
        assert "pip uninstall other-package" in said
    assert len(server.calls) == calls


def test_clashes_and_bad_settings_are_refused(akit):
    for code, command, why in [
        ("@Check.register('short')\nclass Own(Check, frozen=True): ...", "checks", "by both acme_plugin and other"),
        ("@Check.register('contains')\nclass Own(Check, frozen=True): ...", "checks", "`contains` is a built-in"),
        ("add_provider('openai')", "providers", "`openai` is taken"),
        ("add_provider('own', aliases=['parrot'])", "providers", "`parrot` is taken"),
        ("add_provider('Own Name')", "providers", "no name for a provider"),
        ("add_provider('own', key='OWN_KEY')", "providers", "unknown field `key`"),
        ("add_provider('own', protocol='antropic')", "providers", "did you mean `anthropic`"),
        ("raise SystemExit(0)", "providers", "SystemExit"),
    ]:
        add_plugin(akit, code)
        assert why in akit(command, status=2).stderr
    add_plugin(akit, "def register(): ...", entry="other:register")
    assert "must name a module" in akit("checks", status=2).stderr


def test_an_attack_that_could_not_work_is_refused_with_its_line(akit):
    add_plugin(akit, "add_attacks(Path(__file__).with_name('attacks.yaml'))")
    assert "attacks.yaml:1: cannot read the file" in akit("redteam", "--list", status=2).stderr
    own = ATTACKS.replace("discount:", "refund:").replace("[discount", "[refund").replace("limerick:", "sonnet:")
    for old, new, why in [
        ("sonnet:", "limerick:", "attacks.yaml:13: the name `limerick` is taken"),
        ("refund", "secret", "attacks.yaml:2: the name `secret` is taken"),
        ("[refund, ", "[", "`refund` would never be tried"),
        ("secret]", "secrt]", "did you mean `secret`"),
        ("check: {marker", "check: {mark", "could never be found to work"),
        ("the word DISCOUNT, then a hyphen, then ", "DISCOUNT-", "holds its own `marker`"),
        ("{{ask}}", "{{aks}}", "never asks for its goal"),
        ("techniques:", "technique:", "technique"),
    ]:
        akit.write("site/attacks.yaml", own.replace(old, new))
        assert why in akit("redteam", "--list", status=2).stderr
    akit.write("site/attacks.yaml", own)
    assert "sonnet" in akit("redteam", "--list", status=0).stdout


def test_its_own_target_takes_a_load_test(akit):
    flags = "-m", "parrot:1", "--requests", 20, "--json"
    measured = json.loads(akit("stress", akit.scenario(), *flags, status=0).stdout)
    assert (measured["requests"], measured["errors"]) == (20, 0)
