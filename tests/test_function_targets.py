"""Functions and commands as targets, through `akit` and from Python."""

import asyncio
import json
import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest
from scripted import COST_OF_A_CALL, HANG_UP, failure
from workspace import JUDGED, KEY, case, numbered, wait_until

from assaykit import load
from assaykit.core.conversation import Message, Reply, Request
from assaykit.core.errors import AssayError, Unsupported
from assaykit.targets.apps import FunctionTarget

TURNS = [
    {"role": "user", "content": "hello one"},
    {"role": "assistant", "content": "scripted"},
    {"role": "user", "content": "hello two"},
]
COUNTING = """
    import threading, time
    lock, active, peak = threading.Lock(), 0, 0
    def answer(prompt):
        global active, peak
        with lock:
            active += 1
            peak = max(peak, active)
        time.sleep(1 if "slow" in prompt else 0.05)
        with lock:
            active -= 1
        return f"hello {peak}"
"""


def suite(akit, code, *cases, **fields):
    akit.write("app.py", code)
    return akit.scenario(*cases, **{"model": None, "target": "app:answer", **fields})


def command(akit, code, *arguments, cases=(), **block):
    return suite(akit, code, *cases, target={"command": [sys.executable, "app.py", *arguments], **block})


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("def answer(anything): return anything", "hello"),
        ("def answer(system): return system", "hello"),
        ("async def answer(*, q): return q", "hello"),
        ("def answer(q, tone='dry'): print('noise'); return f'{q} {tone}'", "hello dry"),
        ("def answer(messages): return messages[0]['role'] + ' hello'", "user hello"),
        ("def answer(q): yield from q", "hello"),
        ("class Text(str): pass\ndef answer(q): return Text(q)", "hello"),
        ("async def answer(q):\n  for letter in q: yield letter", "hello"),
        ("def answer(q): return {'said': q}", '{"said":"hello"}'),
        ("def answer(q): return '<think>bye</think>hello \\ud83d'", "hello \ufffd"),
        ("class App:\n  async def __call__(self, text): return text\nanswer = App()", "hello"),
    ],
)
def test_forms_of_function(akit, server, code, output):
    document = akit.run(suite(akit, code), env={"OPENAI_API_KEY": None})
    (trial,) = document["trials"]
    assert (trial["status"], trial["output"], trial["variant"]) == ("pass", output, "function:app:answer")
    assert (trial["cost_usd"], document["cost_usd"], server.calls) == (None, None, [])


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_whatever_is_raised_is_one_error_with_its_traceback(akit, kind):
    raised = ["ValueError", "SystemExit", "KeyboardInterrupt", "StopIteration", "CancelledError", "TimeoutError"]
    code = f"""
        from asyncio import CancelledError
        {kind} answer(name):
            open("calls", "a").write("x")
            if name == "hello":
                return name
            raise eval(name)("boom")
    """
    akit("run", suite(akit, code, *(case(name, name) for name in raised), case("fine")), status=1)
    *errors, fine = akit.show()["trials"]
    for name, trial in zip(raised, errors, strict=True):
        assert (trial["status"], trial["cost_usd"]) == ("error", None)
        assert all(part in trial["error"] for part in (name, "boom", "Traceback", 'app.py", line 6'))
    assert fine["status"] == "pass"
    assert len((akit.folder / "calls").read_text()) == len(raised) + 1


@pytest.mark.parametrize(
    ("returned", "reply"),
    [("None", None), ("object()", None), ("{'a': 1}", "b"), ("{'messages': [{'role': 'user', 'content': q}]}", None)],
)
def test_no_answer_is_an_error(akit, returned, reply):
    harmless = case(expected={"type": "not_contains", "values": ["bad"]})
    file = suite(akit, f"def answer(q): return {returned}", harmless, target={"function": "app:answer", "reply": reply})
    assert akit.trial(file)["status"] == "error"


def test_retries_can_be_asked_for(akit):
    code = "calls = iter([0, 1])\ndef answer(q): return q * (1 // next(calls))"
    assert akit.trial(suite(akit, code), "--retries", 1)["status"] == "pass"


@pytest.mark.parametrize(
    ("block", "flags", "peak"), [(None, (), 1), (3, (), 3), (None, ("-c", 4), 4), (1, ("-c", 4), 1)]
)
def test_calls_at_once(akit, block, flags, peak):
    file = suite(akit, COUNTING, *numbered(12), target={"function": "app:answer", "concurrency": block})
    assert max(trial["output"] for trial in akit.run(file, *flags)["trials"]) == f"hello {peak}"


def test_a_thread_left_behind_keeps_its_place(akit):
    slow, after = akit.run(suite(akit, COUNTING, case("a", "slow"), case("b")), "--timeout", 300)["trials"]
    assert "no reply within 0.3 s" in slow["error"]
    assert after["output"] == "hello 1"


def test_a_call_that_never_ends_stops_the_run_for_resuming(akit):
    code = "import time\nasync def answer(q):\n  time.sleep(600 * (q == 'hang'))\n  return q"
    stopped = akit.run(suite(akit, code, case("a", "hang"), case("b")), "--timeout", 200)
    assert (stopped["unfinished"], stopped["cost_usd"]) == (1, None)
    assert "still running" in stopped["stop_reason"]
    assert [trial["status"] for trial in akit.run("--resume", "latest")["trials"]] == ["error", "pass"]


@pytest.mark.parametrize(
    ("fields", "part"),
    [
        ({"system_prompt": "Be brief."}, "system"),
        ({"setup": {"functions": [{"name": "look"}]}}, "tools"),
        ({"cases": [case(prompt=TURNS)]}, "history"),
        ({"cases": [case(prompt=[{"role": "user", "content": "hello", "images": ["data:image/png,x"]}])]}, "images"),
    ],
)
def test_nothing_is_dropped_silently(akit, fields, part):
    fields = dict(fields)
    cases, code = fields.pop("cases", ()), "def answer(q): return q"
    assert f"ignore: [{part}]" in akit.refusal(suite(akit, code, *cases, **fields))
    assert akit.run(suite(akit, code, *cases, **fields, target={"function": "app:answer", "ignore": [part]}))["passed"]


def test_named_parameters(akit):
    code = "def answer(q, system, tools): return ' '.join([q, system, tools[0]['function']['name']])"
    setup = {"systemPrompt": "Be brief.", "functions": [{"name": "look"}]}
    result = akit("run", suite(akit, code, setup=setup, temperature=0), "--json", status=0)
    assert json.loads(result.stdout)["trials"][0]["output"] == "hello Be brief. look"
    assert "`temperature` not sent" in result.stderr


def test_a_function_that_remembers(akit, server):
    code = "heard = {}\ndef answer(q, conversation):\n  heard.setdefault(conversation, []).append(q)\n"
    code += "  return '+'.join(heard[conversation])"
    trials = akit.run(suite(akit, code, case(prompt=TURNS, expected=JUDGED)), "--repeat", 2)["trials"]
    assert [trial["output"] for trial in trials] == ["hello one+hello two"] * 2
    assert [message["content"] for message in trials[0]["messages"]] == ["hello one", "hello one", "hello two"]
    assert re.search(r"Assistant:\n<data-\w+>\nhello one\n", server.judge_calls[0].prompt)


def test_who_judges(akit, server):
    file = suite(akit, "def answer(q): return q", case(expected=JUDGED))
    assert "--judge" in akit.refusal(file, env={"OPENAI_API_KEY": None})
    akit.write("assaykit.yaml", {"model": "configured"})
    assert "openai:configured" in akit("run", file, status=0).stderr
    akit.run(file, "--judge", "chosen")
    assert [call.body["model"] for call in server.calls] == ["configured", "chosen"]


def test_only_the_judge_is_cached(akit, server):
    file = suite(akit, "def answer(q): open('calls', 'a').write('x'); return q", case(expected=JUDGED))
    assert not any(akit.trial(file, "--cache")["cached"] for _ in range(2))
    assert ((akit.folder / "calls").read_text(), len(server.calls)) == ("xx", 1)


def test_a_budget_holds_once_the_target_has_the_price_that_the_refusal_asks_for(akit, server):
    cases = [case(f"c{index}", expected=JUDGED) for index in range(6)]
    file = suite(akit, "def answer(q): return q", *cases)
    judged = [file, "--judge", "gpt-4o-mini"]
    akit.write("assaykit.yaml", akit.refusal(file, "--budget", 5).split("\n", 1)[1])
    assert server.calls == []
    assert json.loads(akit("run", file, "--dry-run", "--json").stdout)["cost_usd"] > 6 * 0.01
    whole = akit.run(*judged, "--budget", 5)
    assert (whole["passed"], whole["cost_usd"]) == (True, pytest.approx(6 * (0.01 + COST_OF_A_CALL)))
    assert [trial["cost_usd"] for trial in whole["trials"]] == [pytest.approx(0.01 + COST_OF_A_CALL)] * 6

    akit.write("assaykit.yaml", {"pricing": {"function:app:answer": {"call": 0}}})
    stopped = akit.run(*judged, "-c", 1, "--budget", 2 * COST_OF_A_CALL)
    assert (stopped["passed"], stopped["cost_usd"], len(server.calls)) == (False, 2 * COST_OF_A_CALL, 6 + 2)


def test_a_target_that_fails_is_charged_its_price(akit):
    file = command(akit, "raise SystemExit(1)", cases=numbered(6))
    akit.write("assaykit.yaml", akit.refusal(file, "--budget", 1).split("\n", 1)[1].replace("0.01", "0.5"))
    run = akit.run(file, "-c", 1, "--budget", 1)
    assert (run["cost_usd"], [trial["cost_usd"] for trial in run["trials"]]) == (1, [0.5, 0.5])


@pytest.mark.parametrize(
    ("fault", "fee"), [(failure(500, retry_after="0.01"), 1), (HANG_UP, 1), (failure(429, retry_after="0.01"), 0)]
)
def test_a_try_that_failed_is_charged_unless_it_was_turned_away(akit, server, fault, fee):
    server.script = lambda _: fault if len(server.calls) == 1 else "hello"
    file = akit.scenario(*numbered(3), model=None, target={"url": server.url, "name": "bot"})
    akit.write("assaykit.yaml", {"pricing": {"http:bot": {"call": 1}}})
    run = akit.run(file, "-c", 1, "--budget", 3)
    costs = [trial["cost_usd"] for trial in run["trials"]]
    assert (run["passed"], run["cost_usd"], sum(costs), len(server.calls)) == (not fee, 3, 3, 4 - fee)


def test_a_budget_stops_the_load_on_a_target_that_never_answers(akit, server):
    server.script = lambda _: HANG_UP
    file = akit.scenario(model=None, target={"url": server.url, "name": "bot"})
    akit.write("assaykit.yaml", {"pricing": {"http:bot": {"call": 1}}})
    run = json.loads(akit("stress", file, "-c", 1, "-n", 20, "--budget", 3, "--json", status=1).stdout)
    assert (run["cost_usd"], len(server.calls)) == (3, 3)


def test_each_turn_to_a_target_that_remembers_is_estimated_and_charged(akit):
    def asking(*texts):
        return [{"role": "user", "content": text} for text in texts]

    scripted = {"id": "scripted", "turns": [{"prompt": "hello", "expected": case()["expected"]}] * 2}
    cases = case("whole", asking("a", "hello")), case("broken", asking("a", "b", "stop")), scripted
    file = suite(akit, "def answer(prompt, conversation): return None if prompt == 'stop' else prompt", *cases)
    akit.write("assaykit.yaml", {"pricing": {"function:app:answer": {"call": 1}}})
    assert json.loads(akit("run", file, "--dry-run", "--json").stdout)["cost_usd"] == 7
    run = akit.run(file)
    assert (run["cost_usd"], [trial["cost_usd"] for trial in run["trials"]]) == (7, [2, 3, 2])


def test_the_price_that_is_asked_for_is_yaml_and_holds_no_credential(akit):
    akit.write("app.py", "def answer(q): return q")
    file = akit.scenario(model=None, target={"function": "app:answer", "name": 'my "bot"\n\\é'})
    akit.write("assaykit.yaml", akit.refusal(file, "--budget", 1).split("\n", 1)[1])
    assert akit.run(file, "--budget", 1)["cost_usd"] == 0.01
    said = akit.refusal(file, "--budget", 1, "--target", f"http://127.0.0.1:1/{KEY}")
    assert ("Give it a `name`" in said, KEY in said) == (True, False)


@pytest.mark.parametrize("answer", ["q", "None"])
def test_a_price_by_token_keeps_no_budget_for_a_target_that_counts_none(akit, answer):
    file = suite(akit, f"def answer(q): return {answer}", *numbered(6))
    akit.write("assaykit.yaml", {"pricing": {"function:app:answer": {"input": 1, "output": 1}}})
    run = akit.run(file, "-c", 1, "--budget", 1)
    assert (run["passed"], run["cost_usd"], [trial["cost_usd"] for trial in run["trials"]]) == (False, None, [None])


@pytest.mark.parametrize("price", [{}, {"input": 1}, {"call": 1, "output": 1}, {"call": 1, "cachedInput": 1}])
def test_half_a_price_is_refused(akit, price):
    akit.write("assaykit.yaml", {"pricing": {"gpt-4o-mini": price}})
    assert "needs `input` and `output`" in akit.refusal(akit.scenario())


def test_a_changed_target_is_not_resumed(akit):
    akit.env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python misses an edit of the same size within a second
    akit.write("app.py", "def answer(q): return None\ndef other(q): return q")
    akit.run(akit.scenario(case("a"), case("b", "none")), "--target", "app:answer")
    assert "changed" in akit.refusal("--retry-errors", "latest", "--target", "app:other")
    akit.write("app.py", "def answer(q): return q if q == 'hello' else None")  # it never answered, so may be mended
    assert akit.run("--retry-errors", "latest")["counts"]["pass"] == 1
    akit.write("app.py", "def answer(q): return 'hello'")
    assert "code of its target" in akit.refusal("--retry-errors", "latest")


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("missing:answer", "cannot find"),
        ("just words", "module:function"),
        ("{function: 'app:answer', url: 'http://127.0.0.1:1'}", "exactly one"),
        ("{function: 'app:answer', headers: {a: b}}", "means nothing"),
        ("{url: 'http://127.0.0.1:1', payload: 1}", "unknown key"),
        ("{url: 'http://127.0.0.1:1', body: {q: {{prompt}}}}", "quote it"),
        ("{url: 'http://127.0.0.1:1', body: {q: '{{promt}}'}}", "did you mean `prompt`"),
        ("{url: 'http://127.0.0.1:1', body: {q: hello}}", "never get the prompt"),
        ("{url: 'http://127.0.0.1:1', body: '[{{prompt}}]'}", "as a mapping"),
        ("{url: 'http://127.0.0.1{{prompt}}/'}", "part of the host"),
        ("{command: python app.py}", "must be a list"),
        ("{command: [sh, -c, 'echo {{prompt}}']}", "whole argument"),
    ],
)
def test_mistakes_have_a_line_and_a_remedy(akit, target, said):
    akit.write("app.py", "def answer(q): return q")
    file = akit.write("s.yaml", f"name: s\ntarget: {target}\ncases: {json.dumps([case()])}")
    for message in (akit.refusal(file), akit("validate", file, status=1).stdout):
        assert "s.yaml:2" in message
        assert said in message


def test_validate_runs_nothing(akit):
    file = suite(akit, "open('ran', 'w')\n1 / 0")
    akit("validate", file, akit.write("target.yaml", {"function": "app:answer"}), "--strict", status=0)
    assert not (akit.folder / "ran").exists()
    assert "ZeroDivisionError: division by zero (app.py:2)" in akit.refusal(file)


def test_flags_that_disagree(akit):
    file = suite(akit, "def answer(q): return q")
    assert "both say what to test" in akit.refusal(file, "--target", "app:answer", "-m", "gpt-4o")
    assert "-m not applied" in akit("run", file, "-m", "gpt-4o", status=0).stderr


def test_a_plain_run_loads_none_of_this(akit):
    imported = akit("run", akit.scenario(), env={"PYTHONPROFILEIMPORTTIME": "1"}, status=0).stderr
    assert "assaykit.targets.fleet" in imported
    assert "assaykit.targets.apps" not in imported


def test_from_python(akit, monkeypatch):
    monkeypatch.chdir(akit.folder)

    class Own:
        async def __call__(self, request):
            return Reply(request.messages[-1].content)

    async def evaluate():
        loop = asyncio.get_running_loop()

        async def on_my_loop(text):
            return text if asyncio.get_running_loop() is loop else None

        for target in (str.lower, on_my_loop, Own(), FunctionTarget(lambda q: {"a": q}, reply="a")):
            result = await load(akit.scenario()).run(target)
            assert [(each.status, each.final_trace.output) for each in result.results] == [("pass", "hello")]
        with pytest.raises(Unsupported, match="system prompt"):
            await FunctionTarget(on_my_loop)(Request((Message("system", "a"), Message("user", "b"))))

    asyncio.run(evaluate())
    with pytest.raises(AssayError, match="Python object"):
        load("suite.yaml").run_sync(resume="latest")


def test_a_command_gets_text_as_text(akit):
    prompt = "hello $(touch x); `id` ${HOME} {{system}} 'é\""
    cases = [case(prompt=prompt, variables={"system": "{{system}}"})]
    assert akit.trial(command(akit, "print(input())", cases=cases))["output"] == prompt
    echo = "import sys; print(sys.argv[1])"
    assert akit.trial(command(akit, echo, "{{prompt}}", cases=cases))["output"] == prompt
    assert "option" in akit.trial(command(akit, echo, "{{prompt}}", cases=[case(prompt="--hello")]))["error"]
    file = command(
        akit, "print(input())", input={"all": "{{messages}}"}, reply="all[-1].content", cases=[case(prompt=TURNS)]
    )
    assert akit.trial(file)["output"] == "hello two"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("print('hello'); exit('out of tea')", "status 1\nout of tea"),
        ("pass", "printed nothing"),
        ("while True: print('hello' * 10000)", "over 16 MiB"),
    ],
)
def test_a_command_that_fails(akit, code, said):
    assert said in akit.trial(command(akit, code, cases=[case(prompt="unread " * 100_000)]))["error"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("ending", ["time-out", "interrupt", "exit"])
def test_a_command_ends_with_its_children(akit, ending):
    code = f"""
        import os, subprocess, time
        child = subprocess.Popen(["sleep", "60"])
        open("draft", "w").write(f"{{os.getpid()}} {{child.pid}}")
        os.rename("draft", "pids")
        print("hello")
        time.sleep({0 if ending == "exit" else 60})
    """
    began = time.monotonic()
    with akit.start("run", command(akit, code, timeout=1500 if ending == "time-out" else None)) as process:
        wait_until((akit.folder / "pids").exists)
        if ending == "interrupt":
            os.kill(process.pid, signal.SIGINT)
        process.communicate(timeout=20)
    assert process.returncode == {"time-out": 1, "interrupt": 130, "exit": 0}[ending]
    wait_until(lambda: not any(map(is_alive, (akit.folder / "pids").read_text().split())), 2)
    assert time.monotonic() - began < 15


def test_a_files_path_may_hold_a_drive_and_a_space(akit):
    akit.write(
        "C:/my app/bot.py", "def answer(prompt):\n    return prompt\n\n\ndef is_fine(answer):\n    return True\n"
    )
    check = {"type": "custom", "evaluator": "C:/my app/bot.py:is_fine"}
    assert akit.run(akit.scenario(case(expected=check)), "--target", "C:/my app/bot.py:answer")["passed"]
