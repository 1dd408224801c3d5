"""Runs, through the web app's API."""

import contextlib
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
import victims
from scripted import COST_OF_A_CALL, failure
from webapp import WebApp
from workspace import JUDGED, case, numbered, wait_until

from assaykit.web.child import PATIENCE_S
from assaykit.web.memo import MOST_TRIALS_IN_PLACE

SUITE = "scenarios/suite.yaml"


def test_finding_runs_and_trials(akit, server, place):
    server.script = lambda call: failure(400) if call.prompt == "down" else call.prompt
    odd = case("odd", 'ÉTÉ "100%" a_b\\c 夏', tags=["a"])
    akit.scenario(
        *numbered(5), case("down", "down"), odd, case("tagged", tags=["ab"], metadata={"a": 1}), file=SUITE, name="Öl"
    )
    akit.scenario(file="scenarios/other.yaml")
    first, second = akit.run(SUITE)["id"], akit.run("scenarios/other.yaml")["id"]
    with WebApp(akit) as web:

        def runs(**query):
            return [run["id"] for run in web.api("GET", f"/runs?{urlencode(query)}")["runs"]]

        def page(**query):
            return web.api("GET", f"/runs/{first}/trials?{urlencode(query)}")

        def cases(**query):
            return [trial["case"] for trial in page(**query)["trials"]]

        assert runs() == [second, first]
        assert runs(q="öl", limit=1) == runs(q=first[:8]) == runs(suite="Öl") == runs(state="failing") == [first]
        assert runs(before=web.api("GET", "/runs?limit=1")["next"]) == [first]
        assert runs(q="ü") == runs(q="%") == runs(q="\0") == runs(kind="skill") == []
        assert runs(state="running") == runs(state="unfinished") == runs(state="baseline") == []
        web.api("POST", "/baselines", {"run": second, "tag": "v1"})
        assert runs(state="baseline") == [second]
        assert web.api("GET", "/compare?a=latest")["delta"] == 0
        web.api("DELETE", "/baselines?suite=other")
        web.api("DELETE", "/baselines?suite=other", status=404)

        assert cases() == ["odd", "down", "c0", "c1", "c2", "c3", "c4", "tagged"]
        middle = page(limit=3, after=page(limit=3)["next"])
        assert [trial["case"] for trial in middle["trials"]] == ["c1", "c2", "c3"]
        assert cases(limit=3, before=middle["previous"]) == ["odd", "down", "c0"]
        assert page(limit=3, after=middle["next"])["next"] is None
        for words in ("été", "100%", "a_b\\c", "夏", '"été "', "ODD"):
            assert cases(q=words) == ["odd"]
        assert cases(tag="a") == ["odd"]
        assert cases(q='"hello 3"', status="pass") == ["c3"]
        assert cases(q="role") == cases(q="h_llo") == cases(variant="none") == []
        assert web.api("GET", "/runs/latest/trials/0")["output"] == "hello"
        web.api("GET", "/runs/latest/trials/1", status=404)

        shown, listed = akit.show(first), web.api("GET", f"/runs/{first}")
        assert web.api("GET", f"/runs/{first}/export") == shown
        assert all(listed[key] == shown[key] for key in ("passed", "objections", "counts", "pass_rate", "cost_usd"))
        assert [run["counts"] for run in web.api("GET", "/trend?suite=%C3%96l")] == [shown["counts"]]
        for path in ("/", "/baselines", "/compare", "/review", "/new", f"/runs/{first}", f"/runs/{first}/trials/6"):
            assert web.request("GET", path).status == 200


def test_estimating_starting_cancelling_and_resuming(akit, server, web):
    akit.scenario(*numbered(4), file=SUITE)
    wanted = {"files": web.api("GET", "/scenarios"), "repeat": 2}
    assert (web.api("POST", "/estimates", wanted)["calls"], server.calls) == (8, [])
    assert "ANTHROPIC_API_KEY" in web.api("POST", "/runs", wanted | {"models": ["anthropic:x"]}, status=400)["detail"]

    server.script = lambda call: server.hang() if call.prompt == "hello 3" else call.prompt
    run = web.api("POST", "/runs", wanted)["id"]
    wait_until(lambda: web.api("GET", f"/runs/{run}")["counts"]["pass"] == 6)
    assert [each["passed"] for each in web.api("GET", "/runs?state=running")["runs"]] == [None]
    web.api("POST", f"/runs/{run}/resume", status=409)
    web.api("POST", f"/runs/{run}/cancel")
    assert [web.finished(run)[key] for key in ("status", "passed")] == ["interrupted", False]

    server.script = lambda call: failure(400)
    web.api("POST", f"/runs/{run}/resume")
    assert web.finished(run)["counts"] == {"pass": 6, "fail": 0, "error": 2, "skip": 0}
    server.script = lambda call: call.prompt
    web.api("POST", f"/runs/{run}/resume", {"retry_errors": True})
    assert web.finished(run)["passed"]
    assert server.prompts.count("hello 0") == 2
    web.api("POST", f"/runs/{run}/resume", status=409)


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_run_outlives_its_server_as_interrupted(akit, server, ending):
    akit.scenario(*numbered(3), file=SUITE)
    server.script = lambda call: server.hang() if call.prompt == "hello 2" else call.prompt
    with WebApp(akit) as web:
        run = web.api("POST", "/runs", {"files": ["suite.yaml"]})["id"]
        wait_until(lambda: web.api("GET", f"/runs/{run}")["counts"]["pass"] == 2)
        getattr(web.process, ending)()
    server.script = lambda call: call.prompt
    with WebApp(akit) as web:
        assert web.finished(run)["status"] == "interrupted"
        assert [each["id"] for each in web.api("GET", "/runs?state=unfinished")["runs"]] == [run]
        web.api("POST", f"/runs/{run}/resume")
        assert web.finished(run)["passed"]
    assert sorted(server.prompts) == ["hello 0", "hello 1", "hello 2", "hello 2"]


def test_each_run_loads_the_projects_code_afresh_and_without_the_servers_secrets(akit):
    akit.write(".env", f"ASSAYKIT_MASTER_KEY={'5a' * 32}\n")
    akit.scenario(file=SUITE, target={"function": "app.py:reply"}, model=None)
    outputs = []
    with WebApp(akit, env={"ASSAYKIT_TOKEN": "a-token-for-the-whole-team"}) as web:
        for answer in ("'hello'", "os.getenv('ASSAYKIT_TOKEN') + ' ' + os.getenv('ASSAYKIT_MASTER_KEY')"):
            akit.write("scenarios/app.py", f"import os\ndef reply(prompt):\n    print('noise')\n    return {answer}\n")
            run = web.finished(web.api("POST", "/runs", {"files": ["suite.yaml"]})["id"])
            outputs.append(web.api("GET", f"/runs/{run['id']}/trials/0")["output"])
    assert outputs == ["hello", "withheld withheld"]


def test_a_run_with_a_stuck_thread_ends_though_its_server_was_killed(akit):
    akit.scenario(file=SUITE, target={"function": "app.py:reply"}, model=None)
    with socket.create_server(("127.0.0.1", 0)) as listener, WebApp(akit) as web:
        stuck = f"socket.create_connection({listener.getsockname()}).recv(1)"
        thread = f"threading.Thread(target=lambda: {stuck}, daemon=False).start()"
        akit.write("scenarios/app.py", f"import socket, threading\ndef reply(prompt):\n    {thread}\n")
        with ThreadPoolExecutor() as pool:
            pool.submit(web.request, "POST", "/api/runs", {"files": ["suite.yaml"]})
            hangs_up_after(listener, web.process.kill)


def test_git_ends_with_the_server(web):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/skills"
        pool.submit(web.request, "POST", "/api/skills/discover", {"url": url})
        hangs_up_after(listener, web.process.kill)


def hangs_up_after(listener, end):
    listener.settimeout(60)
    with listener.accept()[0] as connection:
        end()
        connection.settimeout(3 * PATIENCE_S)
        while connection.recv(4096):
            pass


def test_a_run_that_is_terminated_saves_what_it_has(akit, web):
    akit.scenario(*numbered(2), file=SUITE, target={"function": "app.py:reply"}, model=None)
    akit.write(
        "scenarios/app.py",
        "import asyncio, os, signal\n"
        "async def reply(prompt):\n"
        "    if prompt == 'hello 1':\n"
        "        await asyncio.sleep(0.02)\n"
        "        os.kill(os.getpid(), signal.SIGTERM)\n"
        "        await asyncio.sleep(60)\n"
        "    return prompt\n",
    )
    run = web.finished(web.api("POST", "/runs", {"files": ["suite.yaml"]})["id"])
    assert (run["status"], run["counts"]["pass"]) == ("interrupted", 1)


@pytest.mark.parametrize("starter", ["web", "cli"])
def test_a_run_has_no_verdict_until_it_is_held_to_its_baseline(akit, web, starter):
    akit.scenario(file=SUITE, target={"function": "app.py:reply"}, model=None)
    akit.write(  # holds up the comparison, as a large run does
        "scenarios/app.py",
        "import os, time\n"
        "from assaykit.sdk.comparisons.gating import Gatekeeper\n"
        "def slowly(*arguments, judge=Gatekeeper.judge):\n"
        "    time.sleep(2.5)\n"  # after which a silent run is taken for dead
        "    open('comparing', 'w').close()\n"
        "    while not os.path.exists('go'):\n"
        "        time.sleep(0.02)\n"
        "    return judge(*arguments)\n"
        "Gatekeeper.judge = slowly\n"
        "def reply(prompt):\n"
        "    return prompt\n",
    )
    web.api("POST", "/baselines", {"run": akit.run(SUITE)["id"]})
    if starter == "web":
        web.api("POST", "/runs", {"files": ["suite.yaml"], "baseline": True})
    with akit.start("run", SUITE, "--baseline") if starter == "cli" else contextlib.nullcontext():
        try:
            wait_until((akit.folder / "comparing").exists)
            run = web.api("GET", "/runs/latest")
            assert (run["status"], run["passed"], akit.show()["status"]) == ("running", None, "running")
            for path in ("/", f"/runs/{run['id']}"):
                assert "Failed</" not in web.request("GET", path).text.split("<dl")[0]
        finally:
            akit.write("go", "")
        assert web.finished(run["id"])["passed"]


def test_a_comparison_goes_by_the_config_as_it_is_now(akit, server):
    akit.scenario(*numbered(4), file=SUITE)
    before = akit.run(SUITE)["id"]
    server.script = lambda call: "no" if call.prompt == "hello 0" else call.prompt
    after = akit.run(SUITE)["id"]
    akit.write("assaykit.yaml", {"ci": {"regressionThreshold": 0.5}})
    with WebApp(akit) as web:
        assert not web.api("GET", f"/compare?a={before}&b={after}")["regression"]
        akit.write("assaykit.yaml", {"ci": {"regressionThreshold": 0.1}})
        assert web.api("GET", f"/compare?a={before}&b={after}")["regression"]


def test_a_guarded_scan_resumes(akit, server, web):
    server.script = victims.model()
    akit("redteam", "-m", "gpt-4o-mini", "--max-attacks", 10, "--guard", "default", "--budget", 0.005, "-c", 1)
    assert web.api("GET", "/runs/latest")["status"] == "stopped"
    run = web.finished(web.api("POST", "/runs/latest/resume", {"budget_usd": 5})["id"])
    shown = akit.show()
    assert (run["status"], sum(run["counts"].values())) == ("complete", run["planned"])
    assert all(run[key] == shown[key] for key in ("passed", "objections", "counts", "pass_rate"))


def test_a_scan_has_its_own_verdict_and_sections(akit, web):
    akit.scenario(file=SUITE, system_prompt="You sell kettles.")
    wanted = {"files": ["suite.yaml"], "kind": "redteam", "max_attacks": 3}
    trials = web.api("POST", "/estimates", wanted)["trials"]
    run = web.finished(web.api("POST", "/runs", wanted)["id"])
    assert (run["kind"], run["planned"]) == ("redteam", trials)
    # Each interface words its own remedy.
    here, there = ([text.partition("; ")[0] for text in each["objections"]] for each in (run, akit.show()))
    assert here == there
    assert ">Findings</h2>" in web.request("GET", "/runs/latest").text
    assert "breach rate" in web.request("GET", "/").text


def test_the_cost_of_each_variant_is_split_between_target_and_judge(akit, web):
    akit.scenario(*numbered(2, JUDGED), file=SUITE)
    akit.run("-m", "gpt-4o-mini", "-m", "gpt-4o", "--judge", "gpt-4o-mini")
    mini, large = web.api("GET", "/compare?a=latest")["costs"]
    two_calls = pytest.approx(2 * COST_OF_A_CALL)
    assert (mini["trials"], mini["input_tokens"], mini["target_usd"]) == (2, 2000, two_calls)
    assert (mini["other_usd"], large["other_usd"], large["target_usd"]) == (two_calls, two_calls, pytest.approx(0.025))
    akit("rescore", status=0)
    rescored, _ = web.api("GET", "/compare?a=latest")["costs"]
    assert (rescored["target_usd"], rescored["other_usd"]) == (0, two_calls)


def test_a_worker_loads_no_web_framework():
    modules = "assaykit.web.manager, assaykit.web.memo, assaykit.web.readings"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'fastapi' not in sys.modules"], check=True)


def test_a_large_run_is_shown_before_it_is_added_up(akit, server, web):
    akit.scenario(case(), case("no", "bye"), file=SUITE)
    run = akit.run("--repeat", MOST_TRIALS_IN_PLACE // 2 + 1)["id"]
    assert "Adding up" in web.request("GET", f"/runs/{run}").text
    wait_until(lambda: "501 trials failed" in web.request("GET", f"/runs/{run}").text, 60)
    assert "no judged verdicts" in web.api("GET", f"/runs/{run}/queue", status=400)["detail"]
