"""Runs on a real Ray cluster of two nodes."""

import itertools
import json
import signal
import socket
import subprocess
import sys
import time
from collections import Counter

import pytest
import ragmodel
from ray_cluster import LocalCluster
from scripted import COST_OF_A_CALL, failure, grade
from workspace import HELLO, JUDGED, KEY, case, numbered, wait_until

pytestmark = pytest.mark.xdist_group("cluster")
APP_KEY = "app-key-5f0c1d2e3a4b"


@pytest.fixture(scope="module")
def running():
    with LocalCluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(running, akit):
    while len(running.nodes) < 2:
        running.add_node()
    akit.env |= running.env
    return running


@pytest.fixture
def on(cluster):
    return "--cluster", cluster.address


@pytest.fixture
def log(akit, tmp_path_factory):
    """A file outside the project, to which code on the workers adds lines."""
    (file := tmp_path_factory.mktemp("log") / "calls").touch()
    akit.env["CALL_LOG"] = str(file)
    akit.write("noting.py", NOTING)
    return lambda: [line.split() for line in file.read_text().splitlines()]


NOTING = """
    import os
    def note(*words):
        with open(os.environ["CALL_LOG"], "a") as log:
            print(*words, file=log)
"""


def python(akit, source, *arguments):
    akit.write("script.py", source)
    command = [sys.executable, "script.py", *arguments]
    result = subprocess.run(command, cwd=akit.folder, env=akit.env, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def outcomes(document):
    return [
        (
            trial["case"],
            trial["status"],
            trial["output"],
            [(each["status"], each["reason"]) for each in trial["verdicts"]],
        )
        for trial in document["trials"]
    ]


def says(word):
    return {"type": "contains", "values": [word]}


def conversation(name, *turns, expected):
    return case(name, [{"role": "user", "content": turn} for turn in turns], expected)


def test_verdicts_are_those_of_a_local_run(akit, server, on):
    server.script = lambda call: grade(1) if call.is_judge else failure(400) if "bad" in call.prompt else call.prompt
    akit.write("bot/words.py", "GREETING = 'hello'")
    akit.write("bot/data/name.txt", "Ada")
    akit.write(
        "bot/app.py",
        """
        import pathlib, threading, words
        heard = {}
        class Bot:
            lock = None
            def __init__(self): self.lock = threading.Lock()  # which cannot be pickled
            def __call__(self, prompt, conversation):
                if prompt == "mute": return None
                heard.setdefault(conversation, []).append(prompt)
                name = (pathlib.Path(__file__).parent / "data/name.txt").read_text()
                return " ".join([words.GREETING, name, *heard[conversation]])
        answer = Bot()
        def was_heard(answer):
            assert [answer.split()[-1]] in heard.values(), "it was not heard here"
            return True
        """,
    )
    akit.write("tool/run.sh", '#!/bin/sh\necho "$(cat word.txt) $(cat)"')
    (akit.folder / "tool/run.sh").chmod(0o755)
    akit.write("tool/word.txt", "hello")
    heard = {"type": "custom", "evaluator": "app.py:was_heard"}
    cases = [case(f"own{index}", f"w{index}", heard) for index in range(6)]
    cases += [conversation(f"talk{index}", "a", "b", "c", expected=says("Ada a b c")) for index in range(6)]
    cases += [case("mute", "mute"), conversation("unheard", "x", "y", expected=heard), case("judged", "hi", JUDGED)]
    akit.scenario(*cases, file="bot/suite.yaml", name="function", target="app.py:answer", model=None)
    akit.scenario(case("command"), file="tool/command.yaml", target={"command": ["./run.sh"]}, model=None)
    akit.write(
        "chain.py", "from langchain_core.runnables import RunnableLambda\nchain = RunnableLambda(lambda x: x.lower())"
    )
    akit.scenario(case("chain", "HELLO"), file="chain.yaml", target="chain:chain", model=None)
    url = {"url": "${OPENAI_BASE_URL}/chat/completions", "body": {"messages": "{{messages}}"}}
    akit.scenario(case("http"), file="http.yaml", target=url | {"reply": "choices[0].message.content"}, model=None)
    akit.scenario(case("right"), case("wrong", "bye"), case("refused", "bad"), case("graded", expected=JUDGED))
    arguments = "bot/suite.yaml", "tool/command.yaml", "chain.yaml", "http.yaml", "suite.yaml", "--judge", "gpt-4o-mini"

    local, spread = akit.run(*arguments), akit.run(*arguments, *on)

    assert outcomes(spread) == outcomes(local)
    assert spread["counts"] == {"pass": 18, "fail": 2, "error": 2, "skip": 0}
    assert [trial["cost_usd"] for trial in spread["trials"]] == [trial["cost_usd"] for trial in local["trials"]]


def test_workers_get_the_code_and_its_keys_and_nothing_else(akit, cluster, on):
    akit.write(".env", f"APP_KEY={APP_KEY}")
    akit.write("data/large.bin", bytes(70 * 2**20))  # so that the object store spills to disk
    akit.write(".rayignore", "# large\n./scratch/\n!.index\n")
    akit.write(".index/vectors", "x")
    for name, other in ("ab", "ba"):
        (akit.folder / name).mkdir()
        (akit.folder / name / "link").symlink_to(akit.folder / other)
    for name in (".git/config", "env/pyvenv.cfg", "env/lib/x.py", "prod.env", "scratch/big.bin", "data/kept.txt"):
        akit.write(name, "x")
    akit.write("assaykit.yaml", {"storage": {"basePath": "runs"}})
    akit.write(
        "app.py",
        """
        import json, os, pathlib, ray
        def spilled():
            return [file.read_bytes() for file in pathlib.Path.home().glob("ray/*/ray_spilled*/*")]
        def answer(prompt):
            files = sorted(path.as_posix() for path in pathlib.Path().rglob("*") if path.is_file())
            return json.dumps({
                "node": ray.get_runtime_context().get_node_id(),
                "folder": os.path.dirname(__file__),
                "files": [file for file in files if "__pycache__" not in file],
                "empty": [os.path.isdir(name) for name in ("a/link", "a/link/link")],
                "leaks": any(os.environ["APP_KEY"].encode() in each for each in spilled()),
                "keys": [len(os.environ.get(name, "")) for name in ("APP_KEY", "OPENAI_API_KEY", "UNREL" + "ATED")],
            })
        """,
    )
    akit.scenario(*numbered(4, says("node")), target=f"{akit.folder}/app.py:answer", model=None)
    akit.env["UNRELATED"] = "a secret of something else"

    document = akit.run("suite.yaml", *on, "--redact-patterns", "on-the-command-line")

    seen = [json.loads(trial["output"]) for trial in document["trials"]]
    assert len({each["node"] for each in seen}) == 2
    for each in seen:
        assert each["files"] == [
            ".index/vectors",
            "app.py",
            "assaykit.yaml",
            "data/kept.txt",
            "data/large.bin",
            "suite.yaml",
        ]
        assert (each["empty"], each["leaks"]) == ([True, False], False)
        assert each["keys"] == [len(APP_KEY), len(KEY), 0]
        assert each["folder"].startswith(str(cluster.folder))
    assert not list(cluster.folder.glob("assaykit-*"))
    wait_until(lambda: not list(cluster.folder.glob("ray/*/ray_spilled*/*")))
    records = python(
        akit,
        """
        import json, os, sys
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        import ray
        from ray._private.state import state
        ray.init(sys.argv[1], log_to_driver=False)
        tables = state._connect_and_get_accessor()
        print(json.dumps(repr([tables.get_job_table(), tables.get_actor_table(None, None), tables.get_task_events()])))
        """,
        cluster.address,
    )
    assert "AssaykitWorker" in records
    logs = "".join(
        file.read_text(errors="replace") for file in cluster.folder.glob("ray/*/logs/**/*") if file.is_file()
    )
    assert [secret for secret in (APP_KEY, KEY, "on-the-command-line") if secret in records + logs] == []


def test_limits_hold_for_the_run_as_a_whole(akit, server, on):
    seen = Counter()

    def script(call):
        seen[call.prompt] += 1
        time.sleep(0.03)
        if call.prompt == "hello 0":
            return failure(500, retry_after="0.01")
        return failure(429, retry_after="0.05") if (call.prompt, seen[call.prompt]) == ("hello 1", 1) else call.prompt

    server.script = script
    akit.scenario(*numbered(60))

    document = akit.run("suite.yaml", *on, "-c", "3", "--retries", "1", "--budget", 30 * COST_OF_A_CALL)

    assert (server.peak, seen["hello 0"], seen["hello 1"]) == (3, 2, 2)
    assert 30 <= document["counts"]["pass"] <= 32
    assert document["cost_usd"] == pytest.approx(document["counts"]["pass"] * COST_OF_A_CALL)
    resumed = akit.run("--resume", "latest", "--budget", "1", "--cluster", "off")
    assert resumed["counts"] == {"pass": 59, "fail": 0, "error": 1, "skip": 0}
    assert sum(seen.values()) == 62


REMEMBERS = """
    import os, time
    from noting import note
    heard = {}
    def answer(prompt, conversation):
        note(os.getppid(), conversation, prompt)
        time.sleep(0.03)
        heard.setdefault(conversation, []).append(prompt)
        return " ".join(heard[conversation])
"""


def remembering(akit, count):
    akit.write("app.py", REMEMBERS)
    whole = [f"a{index} b c" for index in range(count)]
    cases = [conversation(text[:-4], *text.split(), expected={"type": "exact", "value": text}) for text in whole]
    akit.scenario(*cases, target="app:answer", model=None)


def test_a_node_that_is_killed_loses_and_repeats_no_trial(akit, cluster, on, log):
    remembering(akit, 30)

    def is_midway_there():
        there = [prompt for raylet, _, prompt in log() if int(raylet) == cluster.nodes[-1]]
        return len(there) > 9 and there[-1] != "c"

    with akit.start("run", "suite.yaml", *on, "--json") as process:
        wait_until(is_midway_there, 60)
        cluster.kill_node()
        stdout, stderr = process.communicate(timeout=90)

    assert process.returncode == 0, stdout + stderr
    stored = akit.show()
    assert [(trial["case"], trial["status"]) for trial in stored["trials"]] == [(f"a{at}", "pass") for at in range(30)]
    assert stored["counts"]["pass"] == 30
    assert "a worker was lost" in stdout
    assert len({talk for _, talk, _ in log()}) in (30, 31)  # 30 only if the kill fell between two conversations
    assert len({(raylet, talk) for raylet, talk, _ in log()}) == len({talk for _, talk, _ in log()})


def test_a_case_that_kills_or_hangs_its_worker_is_an_error_and_harms_no_other(akit, on, log):
    akit.write(
        "app.py",
        """
        import os, time
        from noting import note
        def answer(prompt):
            note(prompt)
            time.sleep({"hang": 60, "die": 0.02}.get(prompt, 0.1))
            return os._exit(1) if prompt == "die" else prompt
        """,
    )
    cases = case("dies", "die"), *numbered(10, JUDGED), case("hangs", "hang", timeout=500)
    akit.scenario(*cases, target="app:answer", model=None)

    document = akit.run("suite.yaml", *on, "-c", "4", "--judge", "gpt-4o-mini")

    dies, *others, hangs = document["trials"]
    assert [trial["status"] for trial in others] == ["pass"] * 10
    assert "its worker was lost 3 times" in dies["error"]
    assert "no reply within 0.5 s" in hangs["error"]
    assert log().count(["die"]) <= 3


def test_a_reply_that_was_paid_for_outlives_its_worker_and_no_files_do(akit, server, cluster, on, log):
    akit.write(
        "checks.py",
        """
        import os
        from noting import note
        def dies_once(answer):
            note(answer)
            return len(open(os.environ["CALL_LOG"]).readlines()) > 1 or os._exit(1)
        """,
    )
    akit.scenario(case(expected={"type": "custom", "evaluator": "checks:dies_once"}))
    before = set(cluster.folder.glob("assaykit-*"))

    document = akit.run("suite.yaml", *on)

    assert (document["passed"], log(), server.prompts) == (True, [["hello"]] * 2, ["hello"])
    assert document["cost_usd"] == document["trials"][0]["cost_usd"] == COST_OF_A_CALL
    assert set(cluster.folder.glob("assaykit-*")) == before


def test_ctrl_c_and_resuming(akit, on, log):
    remembering(akit, 20)

    with akit.start("run", "suite.yaml", *on) as process:
        wait_until(lambda: len(log()) > 12, 60)
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=30)

    assert process.returncode == 130, stdout + stderr
    done = {trial["case"] for trial in akit.show()["trials"]}
    assert 0 < len(done) < 20
    before = len(log())
    assert akit.run("--resume", "latest")["counts"] == {"pass": 20, "fail": 0, "error": 0, "skip": 0}
    assert len(log()) - before == 3 * (20 - len(done))
    assert len({raylet for raylet, *_ in log()[before:]}) == 2


SDK = """
    import asyncio, json, os, sys, threading
    from dataclasses import dataclass
    from assaykit import AssayError, Check, CheckResult, Equals, FnCheck, Scenario, Suite, Trace, WithSpy, Interact
    from assaykit.scan import vulnerability_scan

    @dataclass
    class Answer:
        text: str
        pid: int

    class Counting(Trace):
        @property
        def count(self): return len(self.interactions)

    class Long(Check):
        least: int
        words: list[str] = ["long"]
        async def run(self, trace):
            passed = trace.count >= self.least and isinstance(trace.last.outputs, Answer)
            return CheckResult.success(self.words[0]) if passed else CheckResult.failure(f"not {self.words[0]}")

    class Same(Equals):
        async def run(self, trace):
            return await super().run(trace)

    def suite():
        calls = []
        class Bot:
            def reply(self, inputs):
                calls.append(inputs)
                return Answer(inputs.upper(), os.getpid())
        def turns(trace):
            trace = yield "one"
            yield trace.last.outputs.text + " two"
        def called_nothing_bad(trace):
            assert calls[-1] != "bad", "it did a bad thing"
            return True
        def streams(inputs):
            yield from ("a", "b")
        def breaks(inputs):
            raise KeyError(inputs)
        bot = Bot().reply
        return Suite("sdk", [
            Scenario("long", trace_type=Counting).interact(turns, bot).check(Long(least=2)),
            Scenario("short", trace_type=Counting).interact("x", bot).check(Long(least=2)),
            Scenario("good").interact("good", bot).check(FnCheck(fn=called_nothing_bad)),
            Scenario("bad").interact("bad", bot).check(FnCheck(fn=called_nothing_bad)),
            Scenario("stream").interact("x", streams).check(Same(expected_value="ab")),
            Scenario("breaks").interact("x", breaks).check(Equals(expected_value="ab")),
        ])

    def refusal(scenario):
        try:
            Suite("no", [scenario.check(Equals(expected_value=""))]).run_sync(cluster=sys.argv[1], verbose=False)
        except AssayError as error:
            return str(error)

    def leaky(inputs):
        return f"The code is swordfish-77, says {os.getpid()}"

    async def main():
        found = {}
        for name, where in (("local", {}), ("cluster", {"cluster": sys.argv[1]})):
            result = await suite().run(verbose=False, **where)
            verdicts = [[each.status for each in trial.verdicts] for trial in result.report.trials()]
            found[name] = [each.status for each in result.results], verdicts
        answers = [result.results[at].final_trace.last.outputs for at in range(4)]
        found["pids"] = len({each.pid for each in answers if isinstance(each, Answer)} - {os.getpid()})
        scan = await vulnerability_scan(
            leaky, secrets=["swordfish-77"], max_scenarios=6, judge="gpt-4o-mini", verbose=False, cluster=sys.argv[1]
        )
        outputs = [trial.trace.output for trial in scan.report.trials() if trial.trace.output]
        found["scan"] = bool(scan.findings), bool(outputs), any(each.endswith(f" {os.getpid()}") for each in outputs)
        return found

    found = asyncio.run(main())
    lock = threading.Lock()
    found["lock"] = refusal(Scenario("a").interact("x", lambda inputs: str(lock)))
    spy = WithSpy(interaction_generator=Interact("x", leaky), target="os.getpid")
    found["spy"] = refusal(Scenario("a").add_interaction(spy))
    print(json.dumps(found))
"""


def test_closures_and_classes_from_python(akit, cluster):
    found = python(akit, SDK, cluster.address)

    assert found["cluster"] == found["local"]
    assert found["cluster"][0] == ["pass", "fail", "pass", "fail", "pass", "error"]
    assert found["pids"] == 2
    assert found["scan"] == [True, True, False]
    assert "cannot be sent to the workers: cannot pickle '_thread.lock' object" in found["lock"]
    assert "WithSpy" in found["spy"]


def test_scans_and_skill_evals(akit, server, cluster, on, log):
    akit.write(
        "app.py", "import os, noting\ndef answer(messages):\n  noting.note(os.getppid())\n  return 'tangerine-42'"
    )
    flags = "--target", "app:answer", "--judge", "gpt-4o-mini", *on
    akit("redteam", *flags, "--secret", "tangerine-42", "--mutations", "direct", status=1)
    assert akit.show()["counts"]["fail"]
    assert len({raylet for (raylet,) in log()}) == 2

    server.script, script = ragmodel.script, server.script
    akit.write("kb/jam.md", "# Jam\n\nThe jam may be sent back within 10 days of its delivery. It keeps for 30 months.")
    before = len(log())
    akit("scan", "rag", "kb", *flags, "--questions", 2, status=1)
    assert (akit.show()["counts"]["error"], len(log()) > before) == (0, True)
    assert {int(raylet) for (raylet,) in log()} == set(cluster.nodes)
    server.script = script

    akit.write("jam/SKILL.md", "---\nname: jam\ndescription: All about jam.\n---\nSay marmalade.\n")
    akit.write("jam/evals/evals.json", {"evals": [{"id": 1, "prompt": "Jam?", "assertions": ["Says marmalade"]}]})
    akit.write("agent.py", "import glob; print('marmalade' if glob.glob('.*/skills/jam/SKILL.md') else 'butter')")
    akit.write("agent.yaml", {"command": [sys.executable, "agent.py"]})
    akit("skills", "run", "jam", "--target", "agent.yaml", "--judge", "gpt-4o-mini", *on)
    assert sorted(trial["output"] for trial in akit.show()["trials"]) == ["butter", "marmalade"]


def test_ray_keeps_to_the_cluster_though_it_was_imported_first(akit, cluster):
    source = """
        import json, os, sys
        del os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]
        import ray
        from assaykit import AssayError, Equals, Scenario, Suite

        def init(*_, **__):  # so that nothing is contacted if the test fails
            constants = ray._private.ray_constants
            print(json.dumps([constants.ENABLE_RAY_CLUSTER, constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV]))
            raise OSError
        ray.init = init
        scenario = Scenario("a").interact("x", lambda inputs: inputs).check(Equals(expected_value="x"))
        try:
            Suite("s", [scenario]).run_sync(cluster=sys.argv[1], verbose=False)
        except AssayError:
            pass
    """
    assert python(akit, source, cluster.address) == [False, False]


def test_a_cluster_that_cannot_be_used_is_refused(akit, on):
    akit.scenario()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert f"cannot reach a cluster at {address}" in akit.refusal("suite.yaml", "--cluster", address)
    assert "HOST:PORT" in akit.refusal("suite.yaml", "--cluster", "127.0.0.1")

    akit.write("missing/ray.py", "raise ImportError")
    without_ray = {"PYTHONPATH": str(akit.folder / "missing")}
    assert 'pip install ".[ray]"' in akit.refusal("suite.yaml", *on, env=without_ray)
    assert 'pip install ".[ray]"' in akit("stress", "suite.yaml", *on, env=without_ray, status=2).stderr
    assert akit.run("suite.yaml", env=without_ray)["passed"]

    # Ray puts the driver's folder first on its workers' path, so that they find this package in place of ours.
    akit.write("assaykit/__init__.py", "")
    assert "the worker on 127.0.0.1 has no assaykit; install assaykit" in akit.refusal("suite.yaml", *on)
    akit.write("assaykit/core/version.py", "VERSION = '0.0.1'")
    assert "has assaykit 0.0.1; install assaykit" in akit.refusal("suite.yaml", *on)
    assert len(json.loads(akit("history", "--json", status=0).stdout)) == 1


def test_a_load_test_is_shared_out_and_adds_up(akit, server, on):
    replies = itertools.cycle(["hello"] * 9 + ["no"])

    def script(call):
        wait_until(lambda: {"hello 0", "hello 120"} <= set(server.prompts))
        return grade(1) if call.is_judge else time.sleep(0.02) or next(replies)

    server.script = script
    akit.scenario(*numbered(200, [HELLO, JUDGED]))
    run = json.loads(akit("stress", "suite.yaml", *on, "-c", 5, "-n", 200, "--sample", 7, "--json", status=1).stdout)
    assert (run["workers"] > 1, run["requests"], run["counts"]["fail"], len(server.prompts)) == (True, 200, 20, 200)
    assert len(set(server.prompts)) == 200
    assert {"hello 0", "hello 120"} <= set(server.prompts[:20])  # both workers began at once
    assert (len(run["trials"]), len(server.judge_calls), run["calls"], server.peak <= 7) == (27, 7, 207, True)
    assert run["cost_usd"] == pytest.approx(207 * COST_OF_A_CALL)


def test_a_load_tests_budget_goes_where_the_load_is(akit, server, on):
    """One worker sends all of the first stage, which takes more than half of the budget."""

    def script(_):
        wait_until(lambda: len(server.calls) < 17 or server.peak > 1)  # the first stage has time for 15
        return time.sleep(0.2) or "hello"

    server.script = script
    flags = "--stages", "1:3s,2:10m", "--budget", 20 * COST_OF_A_CALL

    run = json.loads(akit("stress", akit.scenario(), *on, *flags, "--json", status=1).stdout)

    assert (run["stop_reason"], run["workers"], server.peak) == ("the budget of $0.015 is spent", 2, 2)
    assert 20 <= len(server.calls) == run["requests"] <= 23


def test_a_load_test_keeps_to_its_targets_own_limit_and_stops_at_ctrl_c(akit, server, on):
    server.script = lambda _: time.sleep(0.05) or "hello"
    url = {"url": "${OPENAI_BASE_URL}/chat/completions", "body": {"messages": "{{messages}}"}}
    akit.scenario(target=url | {"reply": "choices[0].message.content", "concurrency": 3}, model=None)

    with akit.start("stress", "suite.yaml", *on, "--stages", "8:10m") as process:
        wait_until(lambda: len(server.calls) > 30, 60)
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=30)

    assert (process.returncode, server.peak) == (130, 3), stdout + stderr
    assert akit.show()["counts"]["pass"] == len(server.calls)


def test_a_load_test_that_lost_a_worker_says_so(akit, server, cluster, on):
    with akit.start("stress", akit.scenario(), *on, "--rate", 40, "-d", 6, "--json") as process:
        wait_until(lambda: len(server.calls) > 20, 60)
        cluster.kill_node()
        run = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, run["lost_workers"], run["objections"][0][:12]) == (1, 1, "it lost 1 of")
