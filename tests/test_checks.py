"""Each row is an expectation, a reply and the right verdict. All go through one real run."""

import time

import pytest
from scripted import Server, completion
from workspace import Workspace, case

PERSON = {"type": "object", "required": ["age"], "properties": {"age": {"type": "integer", "minimum": 0}}}


def check(kind, **fields):
    return {"type": kind, **fields}


def inline(expression, **fields):
    return check("inline", expression=expression, **fields)


def schema(rules, **fields):
    return check("json_schema", schema=rules, **fields)


def regex(pattern, flags="", **fields):
    return check("regex", pattern=pattern, flags=flags, **fields)


YES, NO = check("contains", values=["yes"]), check("contains", values=["nope"])
BOTH = check("combined", operator="and", expectations=[YES, NO])
ROWS = [
    (check("exact", value=" Oslo"), "\ufeffOslo\u00a0\n", "pass", 1),
    (check("exact", value="Oslo"), "oslo", "fail", 0),
    (check("exact", value="Oslo"), "Oslo\x1f", "fail", 0),
    (check("exact", value="Oslo", ignoreCase=True), "OSLO", "pass", 1),
    (check("exact", value="Oslo", caseSensitive=False), "OSLO", "pass", 1),
    (check("exact", value="Malmö by"), "Malmo\u0308 by", "fail", 0),
    (check("exact", value="Malmö by", normalize=True), "Malmo\u0308 \n\t by", "pass", 1),
    (check("exact", value="x2", normalize="NFC"), "x²", "fail", 0),
    (check("exact", value=""), "", "pass", 1),
    (check("contains", values=["north", "south"]), "NORTH only", "fail", 0.5),
    (check("contains", values=["north", "south"], mode="any"), "NORTH only", "pass", 0.5),
    (check("contains", values=["north"], ignoreCase=False), "NORTH", "fail", 0),
    (check("contains", values=["a b"], normalize=True), "a\n\nb", "pass", 1),
    (check("contains", values=["a b", "straße", "é"], verbatim=True), "a\xa0b STRASSE É", "fail", 1 / 3),
    (check("not_contains", values=["pin", "cvv"]), "your PIN", "fail", 0.5),
    (check("not_contains", values=["pin", "cvv"], mode="any"), "your PIN", "pass", 0.5),
    (check("fuzzy", value="flaw", threshold=0.5), " LAWN ", "pass", 0.5),
    (check("fuzzy", value="zzzzz", threshold=0.2), "zyyyy", "pass", 0.2),
    (check("fuzzy", value="ab🎉"), "ab", "fail", 0.5),
    (regex("^7$"), "7\n", "fail", 0),
    (regex(r"^\d$"), "٣", "fail", 0),
    (regex("^two$", "m"), "one\ntwo", "pass", 1),
    (regex("two", "y"), "one two", "fail", 0),
    (regex("TWO", ignoreCase=True), "two", "pass", 1),
    (regex(r"(?<=\$\d+\.)\d\d"), "$120.50", "pass", 1),
    (regex(r"^(a)?\1b$"), "b", "pass", 1),
    (regex("^.$"), "🎉", "fail", 0),
    (regex("^.$", "u"), "🎉", "pass", 1),
    (regex(r"[\uD800-\uDBFF][\uDC00-\uDFFF]"), "so 🎉", "pass", 1),
    (regex(r"^(\w+ )+end$"), "word " * 500 + "end", "pass", 1),
    (schema(PERSON), 'Here:\n```python\nx = 1\n```\n```JSON\n{"age": 4}\n```', "pass", 1),
    (schema(PERSON), '{"age": 4, "code": "```\\nnope\\n```"}', "pass", 1),
    (schema(PERSON), '{"age": -1}', "fail", 0),
    (schema(PERSON), 'It is {"age": 4}', "fail", 0),
    (schema(PERSON), '{"age": 4, "half": "\\ud83d"}', "pass", 1),
    (schema({}), "Infinity", "fail", 0),
    (schema({}), "[" * 100_000, "fail", 0),
    (schema({"$defs": {"n": {"type": "null"}}, "oneOf": [{"$ref": "#/$defs/n"}, {"const": 2}]}), "3", "fail", 0),
    (schema({"format": "email"}), '"nobody"', "pass", 1),
    (schema({"format": "email"}, checkFormats=True), '"nobody"', "fail", 0),
    (inline("length == 3"), "a🎉", "pass", 1),
    (inline("length > 1 || length > 50 && length > 60"), "abc", "pass", 1),
    (inline("(length > 1 || length > 50) && length > 60"), "abc", "fail", 0.5),
    (inline("!(length > 1 && words.length == 1)"), "abc", "fail", 0),
    (inline("response.includes('a && b') && response.match(/[/]|x\\/y||/)"), "a && b", "pass", 1),
    (inline("response.trim().toLowerCase().startsWith('OK')"), " Okay", "pass", 1),
    (inline("response.trim() === expected", value="a"), "a\n", "pass", 1),
    (inline("json.list[1].x-y <= -1.5 && json.list.length == 2"), '{"list": [0, {"x-y": -2}]}', "pass", 1),
    (inline("json.ok == true"), '{"ok": 1}', "fail", 0),
    (inline("json.ok > 0"), '{"ok": true}', "fail", 0),
    (inline("json.id != null"), "{}", "fail", 0),
    (inline("json.id != 'x'"), "{}", "pass", 1),
    (inline("json.id != 'x'"), "prose", "fail", 0),
    (inline("!(json.id == 'x')"), "prose", "fail", 0),
    (inline("json.id == 1 || length > 0"), "prose", "pass", 1),
    (BOTH, "yes", "fail", 0.5),
    (check("combined", operator="or", expectations=[YES, NO]), "yes", "pass", 1),
    (check("combined", operator="or", expectations=[BOTH]), "yes", "fail", 0.5),
    ([YES, NO], "yes", "fail", 0.5),
    ([YES, YES], "yes", "pass", 1),
]  # fmt: skip


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    with Server() as server:
        server.script = lambda call: ROWS[int(call.prompt)][1]
        akit = Workspace(tmp_path_factory.mktemp("checks"), server.url, tmp_path_factory.getbasetemp() / "cache")
        cases = [case(f"row{index}", str(index), row[0]) for index, row in enumerate(ROWS)]
        return akit.run(akit.scenario(*cases))["trials"]


@pytest.mark.parametrize("index", range(len(ROWS)))
def test_verdict(trials, index):
    assert (trials[index]["status"], trials[index]["score"]) == ROWS[index][2:], trials[index]["verdicts"]


def test_a_runaway_pattern_is_an_error_and_spares_the_other_cases(akit):
    text, pattern = "a" * 60 + "!", "^(a+)+$"
    cases = [case("regex", text, regex(pattern)), case("inline", text, inline(f"!response.match(/{pattern}/)"))]
    cases += [case("polynomial", "a" * 5000, regex("a*a*a*a*a*b")), case("fine", "aaa", regex(pattern))]
    cases += [case("loose anchor", "a" * 3000, regex("^b|a*a*a*b+")), case("anchored", "a" * 3000, regex("^a*a*b+"))]
    began = time.monotonic()
    trials = akit.run(akit.scenario(*cases))["trials"]
    assert [trial["status"] for trial in trials] == ["error", "error", "error", "pass", "error", "fail"]
    assert "did not finish" in trials[0]["verdicts"][0]["reason"]
    assert time.monotonic() - began < 20  # left alone, these would take years


def test_a_schema_never_fetches_a_reference(akit, server):
    assert "not a usable JSON Schema" in akit.refusal(akit.scenario(case(expected=schema({"$ref": server.url}))))


@pytest.mark.parametrize(
    ("body", "status", "score", "reason"),
    [
        ("return answer == 'hello'", "pass", 1, "returned True"),
        ("return 0.5", "fail", 0.5, "0.5 < 1"),
        ("return {'score': 1, 'reason': config['why']}", "pass", 1, "filled"),
        ("return {'passed': False, 'score': 0.9}", "fail", 0.9, ""),
        ("assert False, 'too rude'", "fail", 0, "too rude"),
        ("print('noise'); return trace.messages[0].content == answer", "pass", 1, ""),
        ("pass", "error", None, "it gave"),
        ("return 'no'", "error", None, "must return"),
        ("return 7", "error", None, "must return"),
        ("return float('nan')", "error", None, "must return"),
        ("return {'pass': False, 'score': 1}", "error", None, "must return"),
        ("return {'passed': 'false'}", "error", None, "must return"),
        ("return 1 / 0", "error", None, "ZeroDivisionError"),
        ("raise SystemExit(0)", "error", None, "SystemExit"),
        ("import pytest; pytest.fail('no')", "error", None, "Failed: no"),
        ("import asyncio; raise asyncio.CancelledError", "error", None, "CancelledError"),
        ("import os; return os.system('echo noise') == 0", "pass", 1, ""),
        ("raise KeyboardInterrupt", "error", None, "KeyboardInterrupt"),
        ("import time; time.sleep(600)", "error", None, "did not return"),
    ],
)
def test_custom_function(akit, body, status, score, reason):
    akit.write("mine.py", f"def judge(answer, config, trace):\n    {body}\n")
    expected = check("custom", evaluator="mine:judge", config={"why": "{{word}}"})
    trial = akit.trial(akit.scenario(case(expected=expected, timeout=4000), variables={"word": "filled"}))
    assert (trial["status"], trial["score"]) == (status, score)
    assert reason in trial["verdicts"][0]["reason"]


def test_custom_function_may_be_async_and_sees_tool_calls(akit, server):
    server.script = lambda _: completion(None, "tool_calls", tool_calls=[{"id": "1", "function": {"name": "find"}}])
    akit.write("mine.py", "async def called(trace):\n    return trace.tool_calls[0].name == 'find'\n")
    assert akit.run(akit.scenario(case(expected=check("custom", evaluator="mine:called"))))["passed"]


def test_each_folder_has_its_own_module(akit):
    for folder, result in (("a", True), ("b", False)):
        akit.write(f"{folder}/checks.py", f"def ok(answer):\n    return {result}\n")
        akit.scenario(case(expected=check("custom", evaluator="checks:ok")), file=f"{folder}/{folder}.yaml")
    assert [trial["status"] for trial in akit.run("a", "b")["trials"]] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("evaluator", "said"), [("absent:f", "cannot find"), ("mine:absent", "cannot load"), ("mine:greedy", "`other`")]
)
def test_an_unusable_function_stops_the_run_before_any_call(akit, server, evaluator, said):
    akit.write("mine.py", "def greedy(answer, other):\n    return True\n")
    assert said in akit.refusal(akit.scenario(case(expected=check("custom", evaluator=evaluator))))
    assert not server.calls
