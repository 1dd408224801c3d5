"""`akit rescore`, and `run(rescore=)` from Python."""

import json
import subprocess
import sys

from scripted import COST_OF_A_CALL, completion, failure, grade, says
from workspace import HELLO, JUDGED, KEY, case, numbered

BYE = {"type": "contains", "values": ["bye"]}


def rescore(akit, *arguments, **options):
    result = akit("rescore", *arguments, "--json", **options)
    assert result.stdout, result.stderr
    assert "UserWarning" not in result.stderr
    document = json.loads(result.stdout)
    assert result.returncode == (0 if document["passed"] else 1)
    return document | {"told": result.stderr, "by": {trial["case"]: trial for trial in document["trials"]}}


def statuses(document):
    return {trial["case"]: trial["status"] for trial in document["trials"]}


def python(akit, source):
    akit.write("program.py", source)
    done = subprocess.run([sys.executable, "program.py"], cwd=akit.folder, env=akit.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_edited_checks_are_applied_with_no_call_and_no_key(akit, server):
    first = akit.run(akit.scenario(case("a", "hello", BYE), case("b", "bye", BYE)), "--repeat", 2)
    limits = [{"type": "cost", "maxUsd": COST_OF_A_CALL / 2}, {"type": "latency", "maxMs": 60_000}]
    akit.scenario(case("b", "bye", limits), case("a", "hello", HELLO))
    second = rescore(akit, env={"OPENAI_API_KEY": None})

    assert len(server.calls) == 4
    assert [(t["case"], t["repeat"], t["variant"], t["status"], t["output"]) for t in second["trials"]] == [
        (name, repeat, "openai:gpt-4o-mini", status, output)
        for name, status, output in [("b", "fail", "bye"), ("a", "pass", "hello")]
        for repeat in (1, 2)
    ]
    assert [verdict["status"] for verdict in second["by"]["b"]["verdicts"]] == ["fail", "pass"]
    assert second["cost_usd"] == 0
    assert second["id"] != first["id"]
    assert f"as stored in run {first['id']}" in second["told"]
    assert statuses(akit.show(first["id"])) == {"a": "fail", "b": "pass"}


def test_another_judge_is_all_that_is_paid_for_and_compare_pairs_the_variants(akit, server):
    server.script = lambda call: grade(int(call.body["model"] != "gpt-4o-mini")) if call.is_judge else call.prompt
    file = akit.scenario(*numbered(2, JUDGED))
    first = akit.run(file, "-m", "gpt-4o", "-m", "gpt-4.1", "--judge", "gpt-4.1-mini")
    server.calls.clear()
    assert rescore(akit)["counts"]["pass"] == 4
    assert {call.body["model"] for call in server.calls} == {"gpt-4.1-mini"}

    second = rescore(akit, first["id"], "--judge", "gpt-4o-mini", "--budget", 1)
    assert not server.prompts
    assert second["counts"]["fail"] == 4
    assert round(second["cost_usd"], 9) == round(4 * COST_OF_A_CALL, 9)
    assert [t["variant"] for t in second["trials"]] == [t["variant"] for t in first["trials"]]
    compared = json.loads(akit("compare", first["id"], second["id"], "--json").stdout)
    assert (compared["a"]["cost_usd"] > 0, compared["b"]["cost_usd"]) == (True, None)  # one paid for no reply
    changes = compared["changes"]
    assert [change["kind"] for change in changes] == ["worse"] * 4


def test_several_models_need_one_judge_and_one_judges_itself(akit, server):
    akit.run(akit.scenario(), "-m", "gpt-4o", "-m", "gpt-4.1")
    akit.scenario(case(expected=JUDGED))
    assert "need one judge" in akit("rescore", status=2).stderr
    akit.run(akit.scenario(), "-m", "gpt-4o")
    akit.scenario(case(expected=JUDGED))
    assert "judging itself" in rescore(akit)["told"]
    assert [call.body["model"] for call in server.judge_calls] == ["gpt-4o"]


def test_the_targets_code_is_not_imported(akit):
    akit.write("app.py", "def answer(text):\n    return text")
    akit.run(akit.scenario(case(expected=BYE), target="app:answer", model=None))
    akit.write("app.py", "raise SystemExit('imported')")
    akit.scenario(case(), target="app:answer", model=None)
    second = rescore(akit, "--budget", 1)
    assert second["passed"]
    assert second["cost_usd"] == 0
    assert "unknown" not in second["told"]


def test_what_cannot_be_graded_truly_is_an_error(akit, server):
    replies = {"down": failure(400), "key": f"it is {KEY}", "mail": "write to ann@example.com"}
    server.script = lambda call: replies.get(call.prompt, call.prompt)
    private = {"redaction": {"enabled": True}}
    kept = [case("down", "down"), case("key", "key"), case("mail", "mail", **private), case("clean", **private)]
    akit.run(akit.scenario(*kept, case("edited"), case("recorded", output="hello"), case("dropped", "no")))

    harmless = {"type": "not_contains", "values": ["ann@", KEY[:10]]}
    now = [*kept, case("edited", "hello again"), case("recorded", output="other"), case("new")]
    akit.scenario(*[each | {"expected": harmless} for each in now])
    for second in rescore(akit), rescore(akit):  # a rescored run can be rescored, and says the same
        assert [name for name, status in statuses(second).items() if status != "error"] == ["clean"]
        words = {"down": "400", "key": "masked", "mail": "masked", "edited": "anew", "recorded": "anew", "new": "trace"}
        assert all(word in second["by"][name]["error"] for name, word in words.items())
    assert "retry-errors" not in second["told"]


def test_traces_with_no_case_and_changes_under_test_are_told_and_kept(akit):
    first = akit.run(akit.scenario(case("a"), case("b", "no"), system_prompt="Be kind.", temperature=0.5))
    akit.scenario(case("a"), system_prompt="Be rude.", temperature=1, model="gpt-4o")
    second = rescore(akit)
    shown = akit("show", "-v", status=0).stdout
    for words in ("went unchecked: b", "system prompt of `suite` has changed", "`temperature` has", "tests gpt-4o;"):
        assert words in second["told"]
        assert words in shown
    assert "Be rude" not in shown
    assert "temperature = 0.5" in shown
    assert "target.model = gpt-4o-mini" in shown

    akit.scenario(case("a"), file="other.yaml")
    assert "none of these cases" in akit("rescore", first["id"], "other.yaml", status=2).stderr
    assert "no run `nope`" in akit("rescore", "nope", status=2).stderr


def test_an_unchanged_run_rescores_to_the_same_and_tells_of_no_change(akit, server):
    akit.write("rows.csv", "word\nhello\nbye\n")
    rows = case("rows", "{{word}} {{tone}}", dataset={"file": "rows.csv"})
    variants = [{"name": name, "variables": {"tone": name}, "systemPrompt": name} for name in ("soft", "loud")]
    tools = [{"name": "look", "result": "x"}]
    talk = {"id": "talk", "turns": ["one", {"prompt": "hello", "expected": HELLO}], "tools": tools}
    first = akit.run(akit.scenario(rows, talk, case("said", output="hello"), variants=variants, temperature=0))
    second = rescore(akit)
    (akit.folder / "suite.yaml").unlink()
    third = rescore(akit, first["id"])

    fields = ("case", "variant", "status", "output", "verdicts")
    told = [[[trial[name] for name in fields] for trial in each["trials"]] for each in (first, second, third)]
    assert told[0] == told[1] == told[2]
    assert len(told[0]) == 8
    assert "warning" not in second["told"]
    assert "changed" not in second["told"]
    assert "suite.yaml is gone" in third["told"]
    for later in second, third:
        assert json.loads(akit("compare", first["id"], later["id"], "--json").stdout)["changes"] == []


def test_checks_between_turns_see_the_trace_as_it_then_was(akit, server):
    server.script = lambda call: says("simulated") if call.is_simulator else call.prompt

    def talk(name, *expected):
        turns = [{"prompt": "hello"}, {"simulate": {"persona": "A user.", "maxSteps": 2}}, {"prompt": "bye"}]
        return {"id": name, "turns": [t | ({"expected": e} if e else {}) for t, e in zip(turns, expected, strict=True)]}

    akit.run(akit.scenario(talk("whole", None, None, BYE), talk("short", BYE, None, BYE), talk("now", None, None, BYE)))
    server.calls.clear()
    simulated = {"type": "exact", "value": "simulated"}
    akit.scenario(talk("whole", HELLO, simulated, BYE), talk("short", HELLO, None, BYE), talk("now", BYE, None, BYE))
    second = rescore(akit, env={"OPENAI_API_KEY": None})

    assert statuses(second) == {"whole": "pass", "short": "error", "now": "fail"}
    assert [verdict["turn"] for verdict in second["by"]["whole"]["verdicts"]] == [1, 3, 4]
    assert [verdict["status"] for verdict in second["by"]["short"]["verdicts"]] == ["pass", "skip"]
    assert "ends where a check then did not pass" in second["by"]["short"]["error"]


def test_tool_checks_go_by_the_tools_that_were_then_offered(akit):
    akit.run(akit.scenario())
    akit.scenario(case(expected={"type": "tool_not_called", "tool": "wipe"}), tools=[{"name": "wipe"}])
    second = rescore(akit)
    assert statuses(second) == {"one": "error"}
    assert "`tools` has changed" in second["told"]


def test_an_unfinished_original_does_not_pass(akit):
    first = akit.run(akit.scenario(*numbered(3)), "-c", 1, "--budget", COST_OF_A_CALL)
    assert statuses(rescore(akit, first["id"])) == {"c0": "pass", "c1": "error", "c2": "error"}
    akit.scenario(*numbered(1))
    assert statuses(rescore(akit, first["id"])) == {"c0": "pass", "(unfinished)": "error"}
    (akit.folder / "suite.yaml").unlink()
    assert statuses(rescore(akit, first["id"])) == {"c0": "pass", "(unfinished)": "error"}


def test_it_resumes_and_redoes_only_the_checks_that_broke(akit, server):
    akit.run(akit.scenario(*numbered(3)))
    akit.scenario(*numbered(3, [JUDGED, JUDGED | {"rubric": "Second."}]))
    server.calls.clear()
    server.script = lambda call: failure(400) if "Second." in call.prompt and "hello 2" in call.prompt else grade(1)
    second = rescore(akit, "-c", 1, "--budget", 2 * COST_OF_A_CALL)
    assert second["unfinished"] == 2
    assert "held to no baseline" in akit.refusal("--resume", second["id"], "--baseline")
    assert akit.run("--resume", second["id"], "--budget", 1)["counts"] == {"pass": 2, "fail": 0, "error": 1, "skip": 0}
    server.script = lambda call: completion(grade(1))
    assert akit.run("--retry-errors", second["id"])["passed"]
    assert len(server.judge_calls) == len(server.calls) == 7


def test_stored_checks_that_are_not_what_they_were_give_errors(akit):
    akit.write("mine.py", "def fine(answer):\n    return True")
    masked = case("masked", expected={"type": "not_contains", "values": ["ann@example.com"]})
    masked["redaction"] = {"enabled": True, "replacement": "zzz"}
    own, foreign = ({"type": "custom", "evaluator": name} for name in ("mine:fine", "os.path:isabs"))
    keyed = case("keyed", expected={"type": "equals", "targetKey": "trace.last.inputs", "expectedValue": "hello"})
    akit.run(
        akit.scenario(
            masked,
            keyed | {"redaction": {"enabled": True}},
            case("own", expected=own),
            case("foreign", expected=foreign),
        )
    )
    (akit.folder / "suite.yaml").unlink()
    assert statuses(rescore(akit)) == {"masked": "error", "keyed": "pass", "own": "pass", "foreign": "error"}


def test_python_suites(akit, server):
    program = """
        from assaykit import *

        class Mine(Contains, frozen=True):
            async def grade(self, trace, context):
                return self.verdict(False, "never")

        def suite(word):
            return Suite("py", [
                Scenario("plain").interact("hello").check(Contains(values=[word])),
                Scenario("judged", system_prompt=SYSTEM).interact("hello").check(LlmGrader(rubric="Right.")),
                Scenario("fn").interact("hello").check(from_fn(lambda trace: word in trace.last.outputs)),
                Scenario("mine").interact("hello").check(Mine(values=["hello"])),
                Scenario("thrice", multiple_runs=3).interact("hello").check(Contains(values=[word])),
            ])

        for target, SYSTEM in [(lambda text: text, None), ("gpt-4o-mini", "Be kind.")]:
            first = suite("bye").run_sync(target, judge="gpt-4o")
            second = suite("hello").run_sync(rescore=first.run_id)
            assert [each.status for each in second.results] == ["pass", "pass", "pass", "fail", "error"]
            assert "3 times in a row" in second.results[-1].error
            assert not second.report.run.progress.notes
            digests = [[trial.digest for trial in each.report.trials()][1] for each in (first, second)]
            assert digests[0] == digests[1]
        third = load().run_sync(rescore=first.run_id, judge="gpt-4.1")
        print(*[each.status for each in third.results])
    """
    assert python(akit, program) == "fail pass error error fail"
    assert len(server.prompts) == 5
    assert [call.body["model"] for call in server.judge_calls] == ["gpt-4o"] * 4 + ["gpt-4.1"]
