"""The check library from scenario files, and `akit checks`."""

import json
from pathlib import Path

from scripted import completion
from workspace import case

import assaykit

REFERENCE = Path(__file__).parent.parent / "docs" / "check-reference.md"
TOOLS = {"functions": [{"name": name, "description": "A tool.", "parameters": {}} for name in ("find", "refund")]}
PLUGIN = '''
    from assaykit import Check

    print("noise")

    @Check.register("short")
    class Short(Check, frozen=True, kw_only=True):
        """The answer has few words."""

        most_words: int = 3

        def run(self, trace):
            return len(trace.output.split()) <= self.most_words
'''


def check(kind, **fields):
    return {"type": kind, **fields}


def assert_statuses(akit, rows, *arguments, **fields):
    """Each row is a check, the prompt and the right status."""
    cases = [case(f"row{at}", prompt, expected) for at, (expected, prompt, _) in enumerate(rows)]
    trials = akit.run(akit.scenario(*cases, **fields), *arguments)["trials"]
    assert [trial["status"] for trial in trials] == [row[2] for row in rows], [trial["verdicts"] for trial in trials]
    return trials


def test_checks_on_a_models_text(akit):
    akit.write("mine.py", "def echoes(trace):\n    return trace.last.outputs == trace.last.inputs\n")
    yes, no = check("contains", values=["yes"]), check("contains", values=["no"], weight=3)
    rego = check("rego_policy", policy="package p\nok if input.n == to_number(data.n)", rule="data.p.ok")
    rows = [
        (check("greater_than", expectedValue=5), "7", "pass"),
        (check("greater_than", expectedValue="{{limit}}"), "10", "pass"),
        (check("greater_than", expectedValue="{{limit}}"), "Surely 3", "error"),
        (check("not_equals", expectedValue=5), "5", "fail"),
        (check("equals", targetKey="trace.last.outputs.n", expectedValue="{{limit}}"), '{"n": 9}', "pass"),
        (check("equals", targetKey="trace.last.outputs.n", expectedValue=None), '{"n": null}', "pass"),
        (check("regex_matching", pattern="^{{dotted}}$"), "axb", "fail"),
        (check("fn", fn="mine:echoes"), "hello", "pass"),
        (check("not", check=check("any_of", checks=[no, yes])), "yes", "fail"),
        (check("weighted", checks=[yes, no], threshold=0.5), "yes", "fail"),
        (rego | {"data": {"n": "{{limit}}"}}, '{"n": 9}', "pass"),
    ]
    assert_statuses(akit, rows, variables={"limit": "9", "dotted": "a.b"})


def test_a_models_tool_calls(akit, server):
    call = {"id": "1", "function": {"name": "find", "arguments": '{"q": "tea"}'}}
    server.script = lambda asked: completion(None, "tool_calls", tool_calls=[call]) if asked.prompt == "find" else "Hi"
    rows = [
        (check("tool_called", tool="find", arguments={"q": "tea"}, times=1), "find", "pass"),
        (check("tool_called", tool="find"), "chat", "fail"),
        (check("tool_not_called", tool="refund"), "chat", "pass"),
    ]
    assert_statuses(akit, rows, setup=TOOLS)
    misspelt = case(expected=check("tool_not_called", tool="refund_order"))
    assert "no tool `refund_order`" in akit.refusal(akit.scenario(misspelt, setup=TOOLS))


def test_limits(akit, server):
    server.script = lambda call: completion("Hi", usage=None) if call.prompt == "uncounted" else "Hi"
    rows = [
        (check("tokens", maxTotal=2000, maxInput=1000), "a", "pass"),
        (check("tokens", maxTotal=2000, maxOutput=999), "b", "fail"),
        (check("cost", maxUsd=0.00075), "c", "pass"),
        (check("cost", maxUsd=0.0007), "d", "fail"),
        (check("latency", maxMs=60_000), "e", "pass"),
        (check("latency", maxMs=0), "f", "fail"),
        (check("tokens", maxTotal=2000), "uncounted", "error"),
        (check("cost", maxUsd=1), "uncounted", "error"),
    ]
    assert_statuses(akit, rows, "--cache")
    for trial in assert_statuses(akit, [(*row[:2], "error") for row in rows], "--cache"):
        assert "cache" in trial["verdicts"][0]["reason"] or trial["case"] in ("row6", "row7")


def test_a_recorded_reply_is_not_free_or_instant():
    for limit in (assaykit.Cost(max_usd=1), assaykit.Latency(max_ms=1000), assaykit.Tokens(max_total=1)):
        assert assaykit.Scenario("s").interact("Hi", "Hello").check(limit).run_sync().status == "error"


def test_every_exported_check_is_listed_and_every_field_explained(akit):
    listed = json.loads(akit("checks", "--json", status=0).stdout)["checks"]
    exported = [getattr(assaykit, name) for name in assaykit.__all__]
    classes = {kind.__name__ for kind in exported if isinstance(kind, type) and issubclass(kind, assaykit.Check)}
    assert {entry["name"] for entry in listed} == classes - {"Check", "BaseLLMCheck"}
    assert all(entry["purpose"] for entry in listed)
    assert not [
        (entry["type"], field["key"]) for entry in listed for field in entry["fields"] if not field["description"]
    ]
    assert {entry["type"]: entry["calls_model"] for entry in listed}.items() >= {("toxicity", True), ("cost", False)}


def test_one_check_is_described(akit):
    assert "maxMs (max_ms): number; required" in akit("checks", "Latency", status=0).stdout
    assert "did you mean `latency`" in akit("checks", "latancy", status=2).stderr


def test_the_reference_page_is_current(akit):
    remedy = "run: akit checks --markdown > docs/check-reference.md"
    assert akit("checks", "--markdown", status=0).stdout == REFERENCE.read_text("utf-8"), remedy


def test_a_plugins_check_is_listed_and_runs(akit):
    akit.write("site/brevity.py", PLUGIN)
    akit.write("site/brevity-1.dist-info/METADATA", "Name: brevity\nVersion: 1\n")
    akit.write("site/brevity-1.dist-info/entry_points.txt", "[assaykit.plugins]\nbrevity = brevity\n")
    akit.env["PYTHONPATH"] = str(akit.folder / "site")
    (entry,) = json.loads(akit("checks", "short", "--json", status=0).stdout)["checks"]
    assert (entry["purpose"], entry["fields"][0]["key"]) == ("The answer has few words.", "mostWords")
    short = check("short", mostWords=1)
    assert_statuses(akit, [(short, "one", "pass"), (check("not", check=short), "one", "fail")])

    akit.write("site/brevity.py", "import absent_module\n")
    assert "cannot load the plugin `brevity`" in akit("checks", status=2).stderr
    assert akit.run(akit.scenario())["passed"]
