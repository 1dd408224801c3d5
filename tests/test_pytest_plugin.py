"""The assertions, and the plugin under a real pytest in a process of its own."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import threading
import time
from xml.etree import ElementTree

import pytest
from scripted import COST_OF_A_CALL, completion, failure, grade
from workspace import JUDGED, KEY, case, numbered, wait_until

from assaykit import CheckResult, Contains, Scenario, Suite, from_fn, load, open_run
from assaykit.testing import (
    assert_all_passed,
    assert_cost_below,
    assert_median_latency_below,
    assert_p95_latency_below,
    assert_success_rate,
    assert_tag_passed,
)

FILE = "scenarios/x.yaml"
SKIPPED = {"type": "custom", "evaluator": "grading:skip"}
GRADING = "from assaykit import CheckResult\ndef skip(output): return CheckResult.skip('not today')"


class Pytest:
    def __init__(self, akit):
        self.akit = akit
        self.junit = akit.folder / "junit.xml"
        akit.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # other packages' plugins are slow to load
        self.configure()

    def configure(self, *lines):
        self.akit.write("pytest.ini", "\n".join(["[pytest]", "filterwarnings = error", *lines]))

    def start(self, *arguments, **options):
        plugins = ["-passaykit", *(["-pxdist"] if "-n2" in arguments else [])]
        command = [sys.executable, "-m", "pytest", *plugins, "--strict-markers", f"--junitxml={self.junit}", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        return subprocess.Popen(command, cwd=self.akit.folder, env=self.akit.env, **pipes, **options)

    def __call__(self, *arguments, status):
        return self.finish(self.start(*arguments), status)

    def finish(self, process, status):
        with process:
            try:
                output, _ = process.communicate(timeout=50)
            finally:
                process.kill()
        assert process.returncode == status, output
        assert "Traceback" not in output, output
        return output

    @property
    def tests(self):
        return [test for test in ElementTree.parse(self.junit).iter("testcase") if test.get("name")]

    @property
    def outcomes(self):
        return {test.get("name"): test[0].tag if len(test) else "passed" for test in self.tests}

    def text(self, name):
        return next(test[0].text for test in self.tests if test.get("name") == name)


@pytest.fixture
def run(akit):
    return Pytest(akit)


@pytest.fixture
def here(akit, monkeypatch):
    """The workspace, for runs in this process."""
    monkeypatch.chdir(akit.folder)
    for name, value in akit.env.items():
        monkeypatch.setenv(name, value)
    return akit


def refusal(assertion, *arguments):
    with pytest.raises(AssertionError) as raised:
        assertion(*arguments)
    return str(raised.value)


def echoes(*prompts, tags=()):
    return [Scenario(prompt, tags=list(tags)).interact(prompt).check(Contains(values=["hello"])) for prompt in prompts]


def suite_of(scenarios, target=lambda prompt: prompt, **settings):
    return Suite("s", scenarios).run_sync(target, save=False, verbose=False, **settings)


EVERY_ASSERTION = [
    (assert_all_passed,),
    (assert_tag_passed, "core"),
    (assert_success_rate, 0.5),
    (assert_median_latency_below, 60_000),
    (assert_p95_latency_below, 60_000),
    (assert_cost_below, 1),
]


def test_no_assertion_passes_beside_errors_unfinished_trials_or_nothing_checked(here, server):
    server.script = lambda call: failure(400) if "broken" in call.prompt else call.prompt
    good = echoes("hello 1", "hello 2", "hello 3", tags=["core"])
    skipped = Scenario("s", tags=["core"]).interact("hi").check(from_fn(lambda trace: CheckResult.skip("not today")))
    passed = suite_of([*good, skipped], "gpt-4o-mini")
    causes = {
        r"1 trial.* could not be graded": suite_of(good + echoes("broken", tags=["core"]), "gpt-4o-mini"),
        "2 trials did not finish: the budget": suite_of(good, "gpt-4o-mini", budget_usd=1e-6, max_concurrency=1),
        r"(?s)no trial.* was checked.*not today": suite_of([skipped], "gpt-4o-mini"),
    }
    for assertion, *arguments in EVERY_ASSERTION:
        assertion(passed, *arguments)
        for cause, result in causes.items():
            assert re.match(cause, refusal(assertion, result, *arguments))
        with pytest.raises(TypeError, match="never awaited"):
            assertion(Suite("s", good).run(), *arguments)
        with pytest.raises(TypeError, match="not a bool"):
            assertion(True, *arguments)


def test_rates_and_tags(here):
    scenarios = echoes(*[f"hello {n}" for n in range(19)], tags=["core"]) + echoes("bye", tags=["edge"])
    result = suite_of(scenarios, min_pass_rate=0.5)
    assert result.passed
    assert refusal(assert_all_passed, result).startswith("1 of 20 trials failed\n\nFAIL  s / bye\n  prompt │ bye")
    assert_success_rate(result, 0.95)
    assert_success_rate(result, 95)
    for rate in (0.96, 96, 1, 100):
        assert refusal(assert_success_rate, result, rate).startswith("the pass rate is 95.0% (19 of 20), under")
    for rate in (0, -1, 101, float("nan"), True, "95%"):
        with pytest.raises(ValueError, match="at_least"):
            assert_success_rate(result, rate)
    assert_tag_passed(result, "core")
    assert refusal(assert_tag_passed, result, "edge").startswith("1 of 1 trial tagged `edge` failed")
    assert re.match("no case is tagged `cor`.*core", refusal(assert_tag_passed, result, "cor"))
    assert "cost is unknown" in refusal(assert_cost_below, result, 100)


def test_each_variant_must_meet_the_bar(here):
    async def slow(prompt):
        await asyncio.sleep(0.2)
        return prompt.replace("hello 1", "bye")

    targets = {"a": lambda prompt: prompt, "b": lambda prompt: prompt, "weak": slow}
    result = suite_of(echoes("hello 1", "hello 2"), targets)
    assert result.pass_rate > 0.8
    assert refusal(assert_success_rate, result, 0.8).startswith("the pass rate of weak is 50.0% (1 of 2), under 80%\n")
    assert "the median latency of weak is" in refusal(assert_median_latency_below, result, 190)


def test_latency_and_cost(here, server):
    def script(call):
        time.sleep(0.6 * (call.prompt == "hello 0"))
        return call.prompt

    server.script = script
    here.scenario(*numbered(5), file=FILE)
    live, cached = (load(FILE).run_sync(cache=True, verbose=False) for _ in range(2))
    assert_median_latency_below(open_run(live.run_id), 590)
    assert re.match(r"(?s)the p95 latency is .* not below 590 ms.*x / c0", refusal(assert_p95_latency_below, live, 590))
    assert "latency is unknown: 5 trials" in refusal(assert_median_latency_below, cached, 590)
    assert_cost_below(live, 5.1 * COST_OF_A_CALL)
    assert refusal(assert_cost_below, live, 0.003) == "the run cost $0.00375, not below $0.003"
    server.script = lambda call: completion("hello", usage=None)
    assert "cost is unknown" in refusal(assert_cost_below, load(FILE).run_sync(verbose=False), 1)


def test_a_failure_is_masked_and_bounded(here):
    talker = Scenario("long")
    for _ in range(50):
        talker.interact("word " * 1000)
    result = suite_of([talker.check(Contains(values=["hello"]))] * 40, lambda prompt: f"{KEY} {prompt}")
    for text in (refusal(assert_all_passed, result), refusal(assert_all_passed, result.results[0])):
        assert KEY not in text
        assert len(text) < 65_000
        assert "characters left out" in text
        assert "fail   │ contains" in text
    assert refusal(assert_all_passed, result).endswith("and 35 more trials")


@pytest.mark.parametrize("mode", ["strict", "auto"])
def test_python_tests_show_the_conversation_beside_collected_files(akit, server, run, mode):
    akit.scenario(file=FILE)
    mark = "@pytest.mark.asyncio" if mode == "strict" else ""
    akit.write(
        "test_bot.py",
        f"""
        import os, pytest
        from assaykit import Conformity, Scenario, Suite
        from assaykit.testing import assert_success_rate

        def rude():
            bot = lambda question: "Go " + "away. " + os.environ["OPENAI_API_KEY"]
            return Scenario("tone").interact("Help me", bot).check(Conformity(rule="Be kind."))

        def suite():
            return Suite("bot", [rude()]).run_sync(judge="gpt-4o-mini", save=False)

        {mark}
        async def test_awaited():
            assert await rude().run(judge="gpt-4o-mini")

        def test_attribute():
            result = suite()
            assert result.passed

        def test_helper():
            assert_success_rate(suite(), 0.9)

        def test_unawaited():
            assert rude().run()

        def test_unawaited_assertion():
            from assaykit import TestCase, Trace

            TestCase(Trace(), []).assert_passed()

        def test_other():
            assert 1 == 2
        """,
    )
    server.script = lambda call: (
        '{"reason": "it is rude", "passed": false, "score": 0}' if "away" in str(call.body) else call.prompt
    )
    akit.write("pytest.ini", f"[pytest]\nasyncio_mode = {mode}")
    output = run("-pasyncio", "--assaykit", status=1)
    failed = dict.fromkeys(["test_awaited", "test_attribute", "test_helper", "test_unawaited", "test_other"], "failure")
    assert run.outcomes == {"one": "passed", "test_unawaited_assertion": "failure", **failed}
    for name in ("test_awaited", "test_attribute", "test_helper"):
        text = run.text(name)
        assert text.count("│ Go away.") == 1
        assert "│ Help me" in text
        assert "it is rude" in text
        assert not re.search(r"assaykit/.*\.py", text)
    assert "never awaited" in run.text("test_unawaited")
    assert "assaykit" not in run.text("test_other")
    assert KEY not in output


def test_the_baseline_gate_decides_the_exit_status_when_no_test_fails(akit, server, run):
    akit.write("assaykit.yaml", "model: gpt-4o-mini\nci: {failOnRegression: true}")
    akit.scenario(file=FILE)
    run("--assaykit", status=0)
    akit("baseline", "set", "latest")
    assert "did not change" in run("--assaykit", status=0)
    akit.write("conftest.py", "def pytest_itemcollected(item): item.add_marker('xfail')")
    server.script = lambda call: "bye"
    assert "fell by 100" in run("--assaykit", status=1)
    assert run.outcomes == {"one": "skipped"}


def test_a_run_that_does_not_ask_loads_and_calls_nothing(akit, server, run):
    akit.scenario(file=FILE)
    akit.write(
        "test_plain.py",
        """
        import sys

        def test_fails():
            assert False

        def test_modules():
            ours = {name.removeprefix("assaykit") for name in sys.modules if name.startswith("assaykit")}
            assert ours == {"", ".core", ".core.version", ".pytest_plugin"}
        """,
    )
    run(status=1)
    assert run.outcomes == {"test_fails": "failure", "test_modules": "passed"}
    assert not server.calls


def test_collecting_needs_no_key_and_leaves_no_trace(akit, server, run):
    del akit.env["OPENAI_API_KEY"]
    akit.scenario(case("a"), case("b::c\n"), file=FILE)
    akit.write("scenarios/assaykit.yaml", "project: mine")
    akit.write("scenarios/app.yaml", "function: app:answer")
    akit.write("docker-compose.yml", "services: {}")
    akit.write("tests/test_a.py", "def test_a(): pass")
    run.configure("assaykit_scenarios = scenarios/", "testpaths = tests")
    output = run("--collect-only", "-q", "--assaykit-model=m1", "--assaykit-model=openai:m2", status=0)
    cases = [f"{FILE}::{name}[{model}]" for model in ("m1", "openai:m2") for name in ("a", r"b:\x3ac\n")]
    assert output.split("\n\n")[0].splitlines() == ["tests/test_a.py::test_a", *cases]
    run("--setup-plan", status=0)
    assert "needs an API key" in run(status=1)
    assert list(run.outcomes.values()) == ["passed", "error", "error"]
    assert not server.calls
    assert not akit.store.parent.exists()


def test_bad_files_and_flags_are_refused_before_any_call(akit, server, run):
    assert "scenarios does not exist" in run("--assaykit", status=4)
    akit.scenario(file=FILE)
    assert "--assaykit-model is empty" in run("--assaykit", "--assaykit-model=", status=4)
    assert "`repeat` must be" in run("--assaykit", "--assaykit-repeat=0", status=4)
    akit.scenario(file="scenarios/y.yaml", name="x")
    akit.write("scenarios/z.yaml", "name: z\ncases:\n  - id: a\n    prompt: hi\n    expected: {type: contain}\n")
    output = run("--assaykit", status=2)
    assert "scenarios/y.yaml:1: scenarios/x.yaml is also named `x`" in output
    assert "scenarios/z.yaml:5: " in output
    assert ".py" not in output
    assert not server.calls


def test_each_status_has_its_outcome(akit, server, run):
    def script(call):
        if call.is_judge:
            return grade(0, "it is off the point")
        if call.prompt == "flaky":
            return "hello" if server.prompts.count("flaky") == 1 else "bye"
        return failure(400, "no such thing") if call.prompt == "broken" else f"{call.prompt} {KEY}"

    server.script = script
    akit.write("grading.py", GRADING)
    cases = [case("good"), case("judged", "why?", JUDGED), case("broken", "broken"), case("skipped", "hi", SKIPPED)]
    akit.scenario(*cases, case("flaky", "flaky"), case("tagged", "bye", tags=["xfail", "skip"]), file=FILE)
    flags = ["--assaykit-repeat=2", "--assaykit-concurrency=1", "--assaykit-judge=gpt-4o"]
    output = run("--assaykit", "-rs", *flags, status=1)
    failed = dict.fromkeys(["judged", "flaky", "tagged"], "failure")
    assert run.outcomes == {"good": "passed", "broken": "error", "skipped": "skipped", **failed}
    assert re.search(r"(?s)prompt │ why\?.*reply  │ why\?.*it is off the point", run.text("judged"))
    assert run.text("flaky").startswith("1 of 2 repeats: ")
    assert "no such thing" in run.text("broken")
    assert re.search(rf"SKIPPED \[1\] {FILE}.*not today", output)
    assert KEY not in output + run.junit.read_text()
    assert {call.body["model"] for call in server.judge_calls} == {"gpt-4o"}
    stored = akit.show()
    assert len(stored["trials"]) == 12
    assert f"run {stored['id']}" in output
    assert f"${stored['cost_usd']:.4f}" in output


def test_a_run_with_nothing_checked_or_over_budget_is_not_green(akit, server, run):
    akit.write("grading.py", GRADING)
    akit.scenario(case("a"), case("b"), case("skipped", "hi", SKIPPED), file=FILE)
    assert "nothing was checked" in run("--assaykit", f"{FILE}::skipped", status=1)
    assert "was exceeded" in run("--assaykit", f"{FILE}::a", "--assaykit-budget=0.0001", status=1)
    assert run.outcomes == {"a": "passed"}
    run("--assaykit", "--assaykit-budget=0.0001", "--assaykit-concurrency=1", status=1)
    assert run.outcomes == {"a": "passed", "b": "error", "skipped": "error"}
    assert run.text("b") == "did not finish: the budget of $0.0001 is spent"


@pytest.mark.parametrize(
    ("arguments", "called"),
    [
        (["-k", "topic:tax or beta"], ["a", "b"]),
        (["-m", "smoke and not topic_tax"], ["c"]),
        (["-m", "assaykit", f"--deselect={FILE}::alpha"], ["b", "c"]),
        ([f"{FILE}::beta", "scenarios/y.yaml"], ["b", "c"]),
    ],
)
def test_only_selected_cases_are_called(akit, server, run, arguments, called):
    akit.scenario(case("alpha", "hello a", tags=["topic:tax", "smoke"]), case("beta", "hello b"), file=FILE)
    akit.scenario(case("alpha", "hello c"), file="scenarios/y.yaml", tags=["smoke"])
    run("--assaykit", *arguments, status=0)
    assert sorted(server.prompts) == [f"hello {letter}" for letter in called]


def test_variants_are_selected_one_by_one(akit, server, run):
    server.script = lambda call: "bye" if (call.body["model"], call.prompt) == ("gpt-4o", "hello 1") else "hello"
    akit.scenario(*numbered(2), file=FILE)
    flags = ["--assaykit", "--assaykit-model=gpt-4o", "--assaykit-model=gpt-4o-mini"]
    run(*flags, status=1)
    assert [name for name, outcome in run.outcomes.items() if outcome != "passed"] == ["c1[gpt-4o]"]
    assert len(server.calls) == 4
    run(*flags, "--lf", status=1)
    run(*flags, f"{FILE}::c0[gpt-4o-mini]", status=0)
    later = [(call.body["model"], call.prompt) for call in server.calls[4:]]
    assert later == [("gpt-4o", "hello 1"), ("gpt-4o-mini", "hello 0")]


def test_marks_from_a_conftest_hold(akit, server, run):
    akit.scenario(case("dear", tags=["slow"]), case("known", "bye", tags=["bug"]), case("good", "hello 2"), file=FILE)
    akit.write(
        "conftest.py",
        """
        import pytest

        def pytest_collection_modifyitems(items):
            for item in items:
                for tag, mark in {"slow": pytest.mark.skip, "bug": pytest.mark.xfail}.items():
                    if tag in item.keywords:
                        item.add_marker(mark)
        """,
    )
    run("--assaykit", "-k", "dear", status=0)
    assert not server.calls
    assert "1 passed, 1 skipped, 1 xfailed" in run("--assaykit", "-x", "--assaykit-concurrency=1", status=0)
    assert server.prompts == ["bye", "hello 2"]


def test_no_other_test_runs_beside_the_cases(akit, run):
    akit.write("app.py", "import time\nREPLY = 'bye'\ndef answer(prompt):\n    time.sleep(0.3)\n    return REPLY")
    patching = "import app, time\ndef test_it(monkeypatch):\n    monkeypatch.setattr(app, 'REPLY', 'hello')\n"
    akit.write("evals/b_test.py", patching + "    time.sleep(0.6)")
    akit.write("app.yaml", "function: app:answer")
    for name in "ac":
        akit.scenario(case(name), file=f"evals/{name}.yaml", model=None)
    run("--assaykit", "evals", "--assaykit-target=app.yaml", status=1)
    assert list(run.outcomes.items()) == [("a", "failure"), ("c", "failure"), ("test_it", "passed")]


def test_results_are_reported_while_the_run_goes_on(akit, server, run):
    first_reported = threading.Event()
    server.script = lambda call: "hello" if call.prompt != "hello 2" or first_reported.wait(20) else "too late"
    akit.scenario(*numbered(3), file=FILE)
    process = run.start("--assaykit", "-v")
    assert any("c0 PASSED" in line for line in process.stdout)
    first_reported.set()
    run.finish(process, status=0)


@pytest.mark.parametrize("mode", [None, "load", "loadfile", "loadscope", "loadgroup", "worksteal", "each"])
def test_every_case_is_called_once_and_all_at_once(akit, server, run, mode):
    together = threading.Barrier(12, timeout=20)
    server.script = lambda call: together.wait() * "" + call.prompt
    cases = [*numbered(11), case("bad", "bye")]
    akit.scenario(*cases[:6], file=FILE)
    akit.scenario(*cases[6:], file="scenarios/y.yaml")
    akit.write("test_plain.py", "def test_plain(): pass")
    output = run("--assaykit", "--assaykit-concurrency=12", *(["-n2", f"--dist={mode}"] if mode else []), status=1)
    assert run.outcomes == {each["id"]: "passed" for each in cases} | {"bad": "failure", "test_plain": "passed"}
    assert sorted(server.prompts) == sorted(each["prompt"] for each in cases)
    stored = akit.show()
    assert len(stored["trials"]) == 12
    assert f"run {stored['id']}" in output


def test_one_budget_holds_for_all_workers_even_if_one_dies(akit, server, run):
    akit.scenario(*numbered(10), file=FILE)
    akit.write("test_dies.py", "import os\ndef test_dies(): os._exit(1)")
    flags = ["--assaykit-concurrency=1", f"--assaykit-budget={2.5 * COST_OF_A_CALL}"]
    run("--assaykit", "test_dies.py", "scenarios", "-n2", *flags, status=1)
    assert len(server.calls) == 3
    assert [run.outcomes[f"c{index}"] for index in range(10)] == ["passed"] * 3 + ["error"] * 7


@pytest.mark.parametrize(("workers", "status"), [([], 1), (["-n2"], 2)])
def test_the_first_failure_stops_the_calls_even_behind_a_slow_case(akit, server, run, workers, status):
    def script(call):
        wait_until(lambda: "hello slow" in server.prompts)  # or the failure could cancel it on its way
        return server.hang() if call.prompt == "hello slow" else call.prompt

    server.script = script
    akit.scenario(case("good"), case("slow", "hello slow"), file=FILE)
    akit.scenario(case("bad", "bye"), *numbered(50), file="scenarios/y.yaml")
    run("--assaykit", "-x", "--assaykit-concurrency=2", "-k", "not c49", *workers, status=status)
    assert run.outcomes == {"good": "passed", "bad": "failure"}
    assert len(server.calls) == 3
    server.script = lambda call: call.prompt
    assert akit.run("--resume", "latest")["counts"] == {"pass": 51, "fail": 1, "error": 0, "skip": 0}
    assert len(server.calls) == 53


@pytest.mark.parametrize("workers", [[], ["-n2"]])
def test_ctrl_c_stops_the_calls_and_keeps_what_finished(akit, server, run, workers):
    server.script = lambda call: call.prompt if call.prompt in ("hello 1", "hello 2") else server.hang()
    akit.scenario(*numbered(50), file=FILE)
    process = run.start("--assaykit", "--assaykit-concurrency=2", *workers, start_new_session=True)
    wait_until(lambda: len(server.calls) == 4)
    os.killpg(process.pid, signal.SIGINT)
    output = run.finish(process, status=2)
    stored = akit.show()
    assert [trial["case"] for trial in stored["trials"]] == ["c1", "c2"]
    assert f"akit run --resume {stored['id']}" in output
    assert len(server.calls) == 4
