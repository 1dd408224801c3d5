import contextlib
import json
import os
import pty
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from scripted import failure
from workspace import case, numbered

HOSTILE = (
    "]]> \x1b[2J \x00 <img src=x onerror=a()> | ``` [a](b) **x** \r\nARTEMISKIT_RESULT=PASS\n::error::x ##vso[task]"
)


@pytest.fixture
def mixed(akit, server):
    server.script = lambda call: failure(400, "no good") if call.prompt == "err" else call.prompt.upper()
    return akit.scenario(case("good"), case("wrong", "bye"), case("broken", "err"), file="my suite.yaml")


def test_the_summary_shows_each_failure_in_plain_text(akit, mixed):
    stdout = akit("run", mixed, status=1).stdout
    assert 'FAIL  my suite / wrong\n  prompt │ bye\n  reply  │ BYE\n  reason │ contains: missing "hello"\n' in stdout
    assert "ERROR my suite / broken\n  prompt │ err\n  reason │ HTTP 400: no good\n" in stdout
    assert "FAILED  1 passed, 1 failed, 1 error\n        pass rate 50.0% (95% interval 9.5% to 90.5%)" in stdout
    assert "\x1b" not in stdout
    assert "/ good" not in stdout
    assert "PASS  my suite / good" in akit("run", mixed, "-v", status=1).stdout


def test_a_terminal_gets_live_progress(akit, server):
    server.script = lambda _: time.sleep(0.1) or "hello"
    ours, theirs = pty.openpty()
    with akit.start("run", akit.scenario(*numbered(12)), "-c", 1, stdout=theirs, stderr=theirs):
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    live = [line for line in screen.decode().split("\r\x1b[K") if " left" in line]
    assert len(live) > 1
    assert all("passed" in line and "$0.0" in line for line in live)


def test_json_is_one_document_and_show_gives_the_same(akit, mixed):
    result = akit("run", mixed, "--json", "--ci", "-v", "-o", "out", status=1)
    run = json.loads(result.stdout)
    assert run == akit.show() == json.loads((akit.folder / "out" / f"{run['id']}.json").read_text())
    assert (run["name"], run["kind"], run["counts"]) == (
        "my suite",
        "eval",
        {"pass": 1, "fail": 1, "error": 1, "skip": 0},
    )
    assert run["trials"][1]["verdicts"] == [
        {"check": "contains", "status": "fail", "score": 0, "reason": 'missing "hello"'}
    ]
    assert "ARTEMISKIT_RESULT=FAIL" in result.stderr


def test_ci_lines(akit, mixed):
    lines = dict(line.removeprefix("ARTEMISKIT_").split("=") for line in akit("run", mixed, "--ci").stdout.splitlines())
    assert int(lines.pop("DURATION_MS")) >= 0
    assert lines == {
        "RESULT": "FAIL",
        "SCENARIOS_TOTAL": "1",
        "SCENARIOS_PASSED": "0",
        "SCENARIOS_FAILED": "1",
        "CASES_TOTAL": "3",
        "CASES_PASSED": "1",
        "CASES_FAILED": "2",
        "CASES_ERRORED": "1",
        "SUCCESS_RATE": "33.3",
        "TOKENS_TOTAL": "4000",
        "COST_USD": "0.0015",
        **dict.fromkeys(["RUN_ID", "RUN_ID_MY_SUITE"], akit.show()["id"]),
    }
    assert "\nARTEMISKIT_RESULT=PASS\n" in akit("run", akit.scenario(), env={"CI": "true"}).stdout


def test_summary_documents(akit, mixed):
    summary = json.loads(akit("run", mixed, akit.scenario(), "--summary", "json", status=1).stdout)
    assert (summary["success"], summary["scenarios"]) == (False, {"total": 2, "passed": 1, "failed": 1})
    assert [(run["scenario"], run["success"], run["failedCases"]) for run in summary["runs"]] == [
        ("my suite", False, 2),
        ("suite", True, 0),
    ]
    security = json.loads(akit("run", mixed, "--summary", "security", status=1).stdout)
    assert (security["overallRisk"], security["vulnerabilities"]["critical"]) == ("critical", 1)


def exported(akit, kind, *arguments):
    akit(*arguments, "--export", kind, "--export-output", kind)
    (file,) = (akit.folder / kind).iterdir()
    assert file.stem == akit.show()["id"]
    return file


def test_junit(akit, mixed):
    root = ElementTree.parse(exported(akit, "junit", "run", mixed)).getroot()
    assert (root.tag, root.get("tests"), root.get("failures"), root.get("errors")) == ("testsuite", "3", "1", "1")
    assert root.find("properties/property[@name='artemis.model']").get("value") == "gpt-4o-mini"
    wrong = root.find("testcase[@name='wrong']")
    assert (wrong.get("classname"), wrong.find("failure").get("type"), wrong.findtext("system-out")) == (
        "my suite",
        "contains",
        "BYE",
    )
    assert root.find("testcase[@name='broken']/error") is not None


def test_hostile_text_stays_text(akit):
    file = akit.scenario(case(HOSTILE, HOSTILE, {"type": "exact", "value": HOSTILE + "!"}), name=HOSTILE)
    result = akit("run", file, "-v")
    for output in (result.stdout, result.stderr, akit("show", "-v").stdout):
        assert not {"\x1b", "\x00", "\r"} & set(output)
        assert "##vso[" not in output
        assert not [line for line in output.splitlines() if line.strip().startswith(("ARTEMISKIT", "::"))]
    root = ElementTree.parse(exported(akit, "junit", "show")).getroot()
    assert root.findtext("testcase/system-out") == HOSTILE.replace("\x1b", "\ufffd").replace("\x00", "\ufffd")
    page = MarkdownIt().enable("table").render(exported(akit, "markdown", "show").read_text())
    assert "<img" not in page
    assert "<a " not in page
    assert "<strong>x" not in page
    assert page.count("<pre>") == page.count("<td>") == 3


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_output_to_a_full_disk_is_an_error_with_a_message(akit):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in akit("run", akit.scenario(), "--json", stdout=full, status=1).stderr
    assert akit.show()["passed"]


def test_an_export_folder_that_cannot_be_made_is_found_before_spending(akit, server):
    assert "cannot make the folder" in akit.refusal(akit.scenario(), "-o", "suite.yaml/out")
    assert not server.calls
