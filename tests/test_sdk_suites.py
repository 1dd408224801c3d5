"""`Suite` and `load`: runs from Python, stored like those of the command line."""

import asyncio
import io
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest
from calling import MODEL, loopback  # noqa: F401
from scripted import COST_OF_A_CALL, failure
from workspace import KEY, case, numbered, wait_until

from assaykit import (
    AssayError,
    AssayWarning,
    CheckResult,
    Contains,
    LlmGrader,
    Scenario,
    Suite,
    from_fn,
    load,
    open_run,
    validate,
)

HELLO = Contains(values=["hello"])


@pytest.fixture(autouse=True)
def in_the_project(akit, monkeypatch):
    monkeypatch.chdir(akit.folder)


def suite_of(*prompts, check=HELLO, **fields):
    return Suite(name="mine", scenarios=[Scenario(text).interact(text).check(check) for text in prompts], **fields)


def fragile(text):
    if text == "crash":
        raise RuntimeError("it broke")
    return text


def test_one_crash_costs_one_result_and_the_run_is_stored(akit):
    suite = suite_of("hello", "crash", "bye", "hello", target=fragile)
    suite.append(Scenario("skipped").interact("a").check(from_fn(lambda trace: CheckResult.skip(message="n/a"))))
    result = suite.run_sync()

    assert [each.status for each in result.results] == ["pass", "error", "fail", "pass", "skip"]
    assert [each.scenario_name for each in result.results][:4] == ["hello", "crash", "bye", "hello"]
    assert (result.passed_count, result.failed_count, result.errored_count, result.skipped_count) == (2, 1, 1, 1)
    assert (result.pass_rate, result.passed, bool(result), result.suite) == (2 / 4, False, False, suite)
    assert [each.scenario_name for each in result.failures_and_errors] == ["crash", "bye"]
    stored = akit.show(result.run_id)
    assert [trial["case"] for trial in stored["trials"]] == ["hello", "crash", "bye", "hello (2)", "skipped"]
    assert (stored["name"], stored["cost_usd"]) == ("mine", None)
    assert [each.status for each in open_run().results] == [each.status for each in result.results]


def test_save_false_writes_nothing_and_an_empty_suite_is_refused(akit):
    assert suite_of("hello").run_sync(str, save=False)
    assert list(akit.folder.iterdir()) == []
    with pytest.raises(AssayError, match="no scenarios"):
        Suite(name="empty").run_sync()
    with pytest.raises(TypeError, match="did you mean `repeat`"):
        suite_of("hello").run_sync(str, repeats=2)


def test_which_target_answers():
    scenario = Scenario(target=lambda _: "scenario").interact("a").interact("b", "own").check(HELLO)
    suite = Suite(scenarios=[scenario])
    results = [suite.run_sync(save=False)]
    suite.target = lambda _: "suite"
    results += [suite.run_sync(save=False), suite.run_sync(lambda _: "run", save=False)]
    assert [[turn.outputs for turn in each.results[0].final_trace.interactions] for each in results] == [
        [first, "own"] for first in ("scenario", "suite", "run")
    ]


def test_plain_functions_run_side_by_side_only_when_asked():
    barrier = threading.Barrier(8, timeout=10)
    assert suite_of(*["hello"] * 16).run_sync(lambda text: f"{barrier.wait()} {text}", parallel=True, save=False)

    heard = []
    scenarios = [Scenario(name).interact(name).check(LlmGrader(rubric="Right.")).interact(name) for name in "abc"]
    assert Suite(scenarios=scenarios).run_sync(lambda text: heard.append(text) or text, save=False)
    assert "".join(heard) == "aabbcc"


class Opaque:
    def __init__(self):
        self.text, self.me, self.key = "hello ]]> \x00", None, KEY


def looped(_):
    answer = {"text": "hello", (1, 2): float("nan"), "key": KEY}
    answer["me"] = answer
    return answer


@pytest.mark.parametrize("target", [lambda _: Opaque(), looped, lambda _: {"hello \ud83d", 10**30, KEY}])
def test_any_output_is_stored_and_exported_without_credentials(akit, target):
    noted = from_fn(lambda trace: CheckResult.failure(details={"seen": trace.last.outputs}, metrics={"size": 2}))
    scenario = Scenario("odd", annotations={"handle": Opaque()}).interact(Opaque(), metadata={"lock": threading.Lock()})
    result = Suite(scenarios=[scenario.checks(HELLO, noted)]).run_sync(target)

    (test,) = ElementTree.fromstring(result.to_junit_xml("out/junit.xml")).iter("testcase")
    properties = {each.get("name"): each.get("value") for each in test.iter("property")}
    assert "hello" in properties["final_trace"]
    assert [value for name, value in properties.items() if name.endswith(".size")] == ["2.0"]
    assert [verdict["status"] for verdict in akit.show()["trials"][0]["verdicts"]] == ["pass", "fail"]
    assert KEY not in akit.everything_kept("out") + result._repr_html_()


def test_redaction_reaches_values_and_metadata(akit):
    mail = "someone@example.com"
    scenario = Scenario(annotations={"a": mail}).interact({"b": mail}, {"hello": mail}, metadata={"c": mail})
    result = Suite(scenarios=[scenario.check(HELLO)]).run_sync(redact=True)
    assert result.results[0].final_trace.last.outputs == {"hello": mail}
    assert mail not in akit.everything_kept()


def test_groups():
    suite = suite_of("hello", "bye", "hello there", target=str)
    suite.scenarios[0].with_tags(["topic:a", "topic:b"])
    suite.scenarios[1].with_tags(["topic:a", "other:c"])
    result = suite.run_sync(save=False)
    groups = result.group_by("topic").groups
    assert {name: (each.total, each.pass_rate) for name, each in groups.items()} == {
        "a": (2, 0.5),
        "b": (1, 1),
        None: (1, 1),
    }
    result.print_report(stream := io.StringIO(), group_by="topic")
    assert "50.0%  a" in stream.getvalue()
    assert [each.scenario_name for each in suite.run_sync(save=False, tags=["other:c"]).results] == ["bye"]


def test_targets_side_by_side_and_a_good_one_does_not_carry_a_bad_one():
    suite = suite_of("hello", "HELLO", "hello!")
    result = suite.run_sync({"model": MODEL, "own": str, "mute": lambda _: "no"}, min_pass_rate=0.5)
    assert {name: each.passed for name, each in result.variants.items()} == {"model": 3, "own": 3, "mute": 0}
    assert result.objections == ["the pass rate of mute is under 50%"]
    with pytest.raises(AssayError, match="one judge; name it with `judge=`"):
        suite_of("a", check=LlmGrader(rubric="Right.")).run_sync([MODEL, "openai/gpt-4o"])


def test_a_stopped_run_has_a_result_for_each_scenario_and_can_be_resumed(akit, server):
    suite = suite_of("hello", "hello 2", "hello 3", target=MODEL)
    result = suite.run_sync(max_concurrency=1, budget_usd=COST_OF_A_CALL)
    assert [each.status for each in result.results] == ["pass", "error", "error"]
    assert (result.errored_count, result.passed) == (2, False)
    assert "budget" in result.results[2].error
    assert "suite.run(resume=" in akit.refusal("--resume", "latest")

    with pytest.raises(AssayError, match="have changed"):
        suite_of("other", "hello 2", "hello 3", target=MODEL).run_sync(resume=result.run_id)
    resumed = suite.run_sync(resume=result.run_id, budget_usd=1)
    assert (resumed.passed, len(resumed.results), len(server.calls)) == (True, 3, 3)


def shout(inputs):
    return inputs.upper()


def test_a_budget_holds_for_a_function_that_has_a_price(akit):
    scenarios = [Scenario(name).interact(name, shout).check(Contains(values=[name])) for name in "abc"]
    with pytest.raises(AssayError, match="pricing") as refusal:
        Suite("own", scenarios).run_sync(budget_usd=0.02)
    akit.write("assaykit.yaml", str(refusal.value).split("\n", 1)[1])
    result = Suite("own", scenarios).run_sync(max_concurrency=1, budget_usd=0.02)
    assert [(each.status, each.cost_usd) for each in result.results[:2]] == [("pass", 0.01)] * 2
    assert (result.cost_usd, result.results[2].status) == (0.02, "error")


def test_a_second_function_does_not_go_at_the_price_of_the_first(akit):
    akit.write("assaykit.yaml", {"pricing": {"function:shout": {"call": 0}}})
    scenario = Scenario("a").interact("a", shout).interact("a", lambda inputs: inputs).check(Contains(values=["a"]))
    with pytest.raises(AssayError, match=r"function:shout\+<lambda>"):
        Suite("own", [scenario]).run_sync(budget_usd=1)


def test_events_and_a_handler_that_breaks():
    seen = []

    async def note(result):
        await asyncio.sleep(0.01)
        seen.append(result.status)

    suite = suite_of("hello", "bye", target=str).on("case_start", lambda start: seen.append(start.case))
    suite.on("case_complete", note).on("progress", lambda progress: seen.append((progress.done, progress.total)))
    with pytest.warns(AssayWarning, match="ZeroDivisionError"):
        result = suite.on("progress", lambda _: 1 / 0).run_sync()
    assert set(seen) == {"hello", "bye", "pass", "fail", (1, 2), (2, 2)}
    assert result.passed_count == 1
    with pytest.raises(ValueError, match="did you mean `case_start`"):
        suite.on("caseStart", print)


def test_files_are_validated_and_run(akit, server):
    server.script = lambda call: failure(400) if call.body["model"] == "broken" else call.prompt
    akit.scenario(*numbered(2), case("other", "bye", tags=["topic:x"]))
    akit.write("bad.yaml", "name: a\ncases: []")
    assert validate("suite.yaml")
    assert not validate("suite.yaml", "bad.yaml")
    with pytest.raises(AssayError, match=r"bad\.yaml:2"):
        load("bad.yaml").run_sync()

    result = load("suite.yaml").run_sync([MODEL, "broken"], repeat=2)
    assert {name: (each.passed, each.errored) for name, each in result.variants.items()} == {
        "openai:gpt-4o-mini": (4, 0),
        "openai:broken": (0, 6),
    }
    assert result.results[0].final_trace.last.inputs == "hello 0"
    assert result.group_by("topic").groups["x"].total == 4
    assert akit.show()["counts"] == {"pass": 4, "fail": 2, "error": 6, "skip": 0}


@pytest.mark.parametrize("how", ["suite.run_sync()", "asyncio.run(suite.run())"])
def test_ctrl_c_keeps_what_has_finished(akit, how):
    program = f"""
        import asyncio, pathlib, time
        from assaykit import Contains, Scenario, Suite

        def answer(text):
            if text == "stop":
                pathlib.Path("reached").touch()
                time.sleep(60)
            return text

        scenarios = [Scenario(text).interact(text).check(Contains(values=["a"])) for text in ("a", "stop")]
        suite = Suite(name="cut", scenarios=scenarios, target=answer)
        {how}
    """
    with subprocess.Popen([sys.executable, akit.write("cut.py", program)], stderr=subprocess.PIPE) as process:
        wait_until((akit.folder / "reached").exists)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]
    stored = akit.show()
    assert (stored["status"], stored["counts"]["pass"], stored["unfinished"]) == ("interrupted", 1, 1)
