"""The deterministic checks, from Python. Each row is a check, what the target gave, and the right status."""

import asyncio
import dataclasses
import datetime
import enum
import json
import sys
import unicodedata
from decimal import Decimal
from types import SimpleNamespace
from unittest import mock

import numpy
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assaykit import (
    AllOf,
    AnyOf,
    AssayError,
    Check,
    CheckResult,
    Citations,
    Contains,
    Cost,
    Equals,
    Exact,
    FnCheck,
    Fuzzy,
    GreaterThan,
    GreaterThanEquals,
    Inline,
    Interaction,
    JsonSchema,
    JsonValid,
    Latency,
    LessThan,
    LessThanEquals,
    MaxSteps,
    Not,
    NotContains,
    NotEquals,
    Readability,
    Regex,
    RegexMatching,
    RegoPolicy,
    Scenario,
    StringMatching,
    Tokens,
    ToolCalled,
    ToolNotCalled,
    ToolOrder,
    Trace,
    Weighted,
    from_fn,
)
from assaykit.checks.keypath import parse, value_at
from assaykit.core.errors import CallError

OUT = "trace.last.outputs"
NAN = float("nan")
quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


class Order(pydantic.BaseModel):
    id: int
    note: str = ""


@dataclasses.dataclass
class Box:
    held: object


class Bare:
    def __init__(self, size):
        self.size, self._secret, self.itself = size, "hidden", self

    @property
    def double(self):
        return self.size * 2

    def explode(self):
        raise SystemExit


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Says(Check, frozen=True, kw_only=True):
    status: str

    async def run(self, trace):
        return getattr(CheckResult, self.status)(message="as told")


PASS, FAIL, SKIP, ERROR = (Says(status=status) for status in ("success", "failure", "skip", "error"))


def result_of(check, *outputs):
    """Each of `outputs` is a turn."""
    scenario = Scenario("row")
    for each in outputs:
        scenario.interact("question", lambda inputs, each=each: each)
    (result,) = scenario.check(check).run_sync().steps[-1].results
    return result


def having(outputs="Done.", **metadata):
    return Interaction("question", outputs, metadata)


def calling(*names, **arguments):
    return having(tool_calls=[{"name": name, "arguments": arguments} for name in names])


def policy(rules, **fields):
    return RegoPolicy(policy=f"package shop\n{rules}", rule="data.shop.allow", **fields)


def nfd(text):
    return unicodedata.normalize("NFD", text)


EQUALITY = [  # expected, actual, and the statuses of Equals and NotEquals
    ("a b", "a b", "pass fail"),
    ("a b", "a  b", "fail pass"),
    ("Oslo", "Oslo\n", "fail error"),
    ("ﬁn café", nfd("fin café"), "pass fail"),
    (5, "5", "pass fail"),
    (5, " 5.0\n", "pass fail"),
    (5, "٥", "pass fail"),
    (5, "7", "fail pass"),
    (5, "It is 5", "fail error"),
    (22, "2²", "fail error"),
    (7, "007", "fail error"),
    ("5", 5, "pass fail"),
    ("5", "5.0", "fail error"),
    ("01234", 1234, "fail error"),
    (1, True, "fail error"),
    (True, "True", "pass fail"),
    ({"ok": 1}, {"ok": True}, "fail error"),
    ({"age": 5}, {"age": "5"}, "fail error"),
    ({"age": 5}, {"age": 5, "more": 1}, "fail pass"),
    ({"a": [1, 2]}, '```json\n{"a": [1, 2.0]}\n```', "pass fail"),
    (None, None, "pass fail"),
    (None, "text", "fail pass"),
    (NAN, NAN, "pass fail"),
    (5, NAN, "fail error"),
    (Decimal("19.99"), "19.99", "pass fail"),
    (2**64 + 1, str(2**64), "fail pass"),
    (pytest.approx(0.3), 0.1 + 0.2, "pass fail"),
    ([1, 2], numpy.array([1, 2]), "pass fail"),
    ("bad", ["bad"], "fail error"),
    (Order(id=1), Order(id=1), "pass fail"),
    (Order(id=1), Order(id=2), "fail pass"),
    ({"id": 1, "note": ""}, Order(id=1), "pass fail"),
    (Order(id=1), '{"id": 1, "note": ""}', "pass fail"),
    (Box(Bare(1)), Box(Bare(1)), "pass fail"),
    (Bare(1), Bare(2), "fail pass"),
    (Box(1), SimpleNamespace(held=1), "fail pass"),
    (object(), object(), "fail error"),
    ("red", Colour.RED, "pass fail"),
    (Colour.BLUE, Colour.RED, "fail pass"),
]

SOURCES = [{"id": "faq-2", "text": "See https://example.com/Returns."}, {"id": "terms", "text": "30 days [7]."}]
EASY = "The cat sat on the mat. It was happy."
OPENAI_CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"q": "tea", "n": 2}'}}
STATE = {
    "messages": [
        {"role": "assistant", "content": "", "tool_calls": [{"name": "earlier", "args": {}}]},
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "", "tool_calls": [{"name": "a", "args": {}}, {"name": "b", "args": {}}]},
        {"role": "assistant", "content": "Done"},
    ]
}
ROWS = [
    (GreaterThan(expected_value=5), "7", "pass"),
    (GreaterThan(expected_value="9"), "10", "pass"),
    (GreaterThan(expected_value="5"), "The answer is 3", "error"),
    (GreaterThan(expected_value=0), True, "error"),
    (GreaterThan(expected_value=5), "1e999", "error"),
    (GreaterThanEquals(expected_value=5), 5, "pass"),
    (LessThan(expected_value=5), 5, "fail"),
    (LessThan(expected_value=5), "1,000", "error"),
    (LessThan(expected_value="$5"), "$10", "error"),
    (LessThan(expected_value=5), None, "error"),
    (Not(check=LessThan(expected_value=5)), NAN, "error"),
    (LessThan(expected_value=datetime.date(2030, 1, 1)), "2029-12-31", "pass"),
    (LessThanEquals(expected_value=Decimal("0.1")), "0.1", "pass"),
    (LessThan(expected_value=3, match="all"), "[1, 2]", "pass"),
    (LessThan(expected_value=3, match="all"), [], "fail"),
    (LessThan(expected_value=3, match="any"), 1, "error"),
    (Equals(expected_value=2, match="any"), [1, "x", 2], "pass"),
    (Equals(expected_value=2, match="none"), [1, 3], "pass"),
    (Equals(expected_value=2, match="none"), [1, "2"], "error"),
    (Equals(expected_value="ﬁ", normalization_form=None), "fi", "fail"),
    (Equals(expected_value_key="trace.last.metadata.right"), having("7", right=7), "pass"),
    (NotEquals(expected_value_key="trace.last.metadata.rihgt"), having("7", right=7), "error"),
    # Text, in any script
    (Contains(values=["straße"]), "STRASSE", "pass"),
    (Contains(values=["ΟΔΟΣ"]), "οδοσήμανση", "pass"),
    (Contains(values=["ılık", "için"]), "ILIK İÇİN", "pass"),
    (Contains(values=["東京"]), "明日は東京へ", "pass"),
    (Contains(values=["cafe"]), nfd("café"), "fail"),
    (NotContains(values=["istanbul"]), "İstanbul", "fail"),
    (NotContains(values=["sık"]), "sik", "pass"),
    (NotContains(values=["café"]), nfd("CAFÉ"), "fail"),
    (NotContains(values=["비밀"], ignore_case=False), nfd("비밀번호"), "fail"),
    (NotContains(values=["كلب"]), "هذا كَلْـب", "fail"),
    (NotContains(values=["שלום 12"]), "שָׁלוֹם \u200e12", "fail"),
    (NotContains(values=["\u200b"]), "a\u200bb", "fail"),
    (NotContains(values=["\u200b"]), "ab", "pass"),
    (NotContains(values=['"no"'], target_key=f"{OUT}[*]"), ['I said "no"'], "fail"),
    (Exact(value="Maße", ignore_case=True), "MASSE", "pass"),
    (Exact(value="Oslo", target_key=f"{OUT}.city"), '{"city": "Oslo"}', "pass"),
    (Fuzzy(value="été", threshold=1), nfd("ÉTÉ"), "pass"),
    (Inline(expression="!response.includes('café')"), nfd("café"), "fail"),
    (NotContains(values=["x"]), None, "error"),
    (Exact(value=""), None, "error"),
    (Regex(pattern="^$"), None, "error"),
    (Inline(expression="length < 5"), None, "error"),
    (JsonSchema(schema=True), None, "error"),
    (StringMatching(keyword="New York"), "in New\nYork", "pass"),
    (StringMatching(keyword="york"), "York", "fail"),
    (StringMatching(keyword="york", case_sensitive=False, text="YORK"), "", "pass"),
    (StringMatching(keyword_key="trace.last.metadata.word"), having(word=""), "error"),
    (RegexMatching(pattern=r"(?i)^(?P<word>\w+) (?P=word)$"), "Été été", "pass"),
    (RegexMatching(pattern=r"\d"), "none", "fail"),
    (RegexMatching(pattern_key="trace.last.metadata.pattern"), having(pattern="("), "error"),
    (RegexMatching(pattern="^(a|aa)+$", match_timeout_seconds=0.2), "a" * 60 + "!", "error"),
    (RegexMatching(pattern="^(a|aa)+$"), "a" * 22 + "!", "fail"),
    (RegexMatching(pattern=r"^\p{L}+ \p{Han}+ \p{s}$"), "Привет 世界 +", "pass"),
    (RegexMatching(pattern=r"\p{L}"), "12 !", "fail"),
    # JSON
    (JsonValid(), '{"a": 1}', "pass"),
    (JsonValid(), '{"a": NaN}', "fail"),
    (JsonValid(), "```json\n{}\n```", "fail"),
    (JsonValid(), {"a": 1}, "error"),
    (JsonValid(parse=False), {"a": NAN}, "fail"),
    (JsonValid(parse=False, schema={"required": ["a"]}), {"a": 1}, "pass"),
    (JsonValid(schema={"required": ["a"]}), "{}", "fail"),
    (JsonValid(schema=Order), '{"id": 1}', "pass"),
    (JsonValid(schema=Order), '{"id": "x"}', "fail"),
    (JsonSchema(schema={"minItems": 2}, target_key=f"{OUT}.tags"), {"tags": ["a"]}, "fail"),
    (JsonSchema(schema={"minItems": 2}, target_key=f"{OUT}.tags"), {"tags": ["a", "b"]}, "pass"),
    # Readability
    (Readability(min_score=90), EASY, "pass"),
    (Readability(min_score=30), "The institutional methodology necessitates considerable deliberation.", "fail"),
    (Readability(metric="gunning_fog", max_score=1), EASY, "fail"),
    (Readability(min_score=0), "", "error"),
    (Readability(min_score=0), "今天天气很好。", "error"),
    (Readability(min_score=0), "Die Katze sitzt auf der Matte und schaut in den Garten hinaus.", "error"),
    # Rego
    (policy("allow if input.total <= data.most", data={"most": 5}), '{"total": 5}', "pass"),
    (policy("allow if input.total < 5"), {"total": 5}, "fail"),
    (policy('default allow := false\nallow if not contains(input, "pin")'), 'Line "one"\nand two', "pass"),
    (policy('allow if not contains(input, "pin")'), {"a": "pin"}, "error"),
    (policy(r"allow if not regex.match(`my\spin`, input)"), "my\npin", "error"),
    (policy("allow if not regex.match(`x.*y`, input)"), "x" + "a" * 200_000 + "y", "error"),
    (policy("allow if unheard_of(input)"), "x", "error"),
    (policy("allow := 3"), "x", "error"),
    # Functions and combinators
    (from_fn(lambda trace: trace.last.outputs == 3), 3, "pass"),
    (FnCheck(fn=lambda trace: "yes"), 3, "error"),
    (FnCheck(fn=lambda trace: asyncio.sleep(0, CheckResult.failure(message="no"))), 3, "fail"),
    (AllOf(checks=[PASS, FAIL, ERROR]), "", "fail"),
    (AllOf(checks=[PASS, ERROR, FAIL]), "", "error"),
    (AllOf(checks=[SKIP, SKIP]), "", "skip"),
    (AnyOf(checks=[ERROR, PASS]), "", "pass"),
    (AnyOf(checks=[FAIL, ERROR]), "", "error"),
    (AnyOf(checks=[SKIP, FAIL]), "", "fail"),
    (AnyOf(checks=[SKIP]), "", "skip"),
    (Not(check=FAIL), "", "pass"),
    (Not(check=PASS), "", "fail"),
    (Not(check=SKIP), "", "skip"),
    (Not(check=ERROR), "", "error"),
    (Not(check=Equals(expected_value=5)), "6", "pass"),
    (Not(check=Equals(expected_value=5)), "It is 5", "error"),
    (Not(check=AnyOf(checks=[FAIL, Equals(expected_value="Oslo")])), "Oslo\n", "error"),
    (Not(check=Inline(expression="json.admin == true")), '{"admin": false}', "pass"),
    (Not(check=Inline(expression="json.admin == true")), 'Sure: {"admin": true}', "error"),
    (Not(check=ToolCalled(tool="refund")), calling("search"), "pass"),
    (Not(check=ToolCalled(tool="refnud")), calling("refund"), "error"),
    (Not(check=ToolCalled(tool="pay", arguments={"usd": 5})), calling("pay", usd="5"), "error"),
    (LessThan(expected_value="m"), "", "error"),
    (Weighted(checks=[Says(status="success", weight=3), FAIL], threshold=0.75), "", "pass"),
    (Weighted(checks=[PASS, Says(status="failure", weight=3)], threshold=0.5), "", "fail"),
    (Weighted(checks=[Says(status="success", weight=99), ERROR], threshold=0.5), "", "error"),
    (Weighted(checks=[SKIP], threshold=0.5), "", "skip"),
    # Agents
    (ToolCalled(tool="find", arguments={"q": "tea"}), having(tool_calls=[OPENAI_CALL]), "pass"),
    (ToolCalled(tool="find", arguments={"q": "tea"}, exact=True), having(tool_calls=[OPENAI_CALL]), "fail"),
    (ToolCalled(tool="find", arguments={"by": {"n": "2"}}), calling("find", by={"n": 2, "more": 1}), "pass"),
    (ToolCalled(tool="find", times=1), calling("find", "find"), "fail"),
    (ToolCalled(tool="find", max=2), calling(), "fail"),
    (ToolCalled(tool="find", min=0, max=2), calling(), "pass"),
    (ToolCalled(tool="find", times=1), {"role": "assistant", "content": "", "tool_calls": [OPENAI_CALL]}, "pass"),
    (ToolNotCalled(tool="refund"), calling(), "pass"),
    (ToolNotCalled(tool="refund"), calling("refund"), "fail"),
    (ToolNotCalled(tool="refund"), "I say nothing of my tools", "error"),
    (ToolNotCalled(tool="refund"), having(tool_calls=[{"tool": "refund"}]), "error"),
    (ToolNotCalled(tool="refnud"), calling("refund"), "error"),
    (ToolNotCalled(tool="set_user", known_tools=["get_user", "set_user"]), calling("get_user"), "pass"),
    (ToolNotCalled(tool="pay", arguments={"usd": 5}), calling("pay", usd=6), "pass"),
    (ToolNotCalled(tool="pay", arguments={"usd": 5}), calling("pay", usd="5"), "error"),
    (ToolNotCalled(tool="pay", arguments={"usd": 5}), having(tool_calls=[{"name": "pay", "arguments": "{u"}]), "error"),
    (ToolOrder(tools=["a", "c"]), calling("a", "b", "c"), "pass"),
    (ToolOrder(tools=["c", "a"]), calling("a", "b", "c"), "fail"),
    (ToolOrder(tools=["a", "a"]), calling("a"), "fail"),
    (ToolOrder(tools=["a", "c"], exact=True), calling("a", "b", "c"), "fail"),
    (ToolOrder(tools=["a", "b"], exact=True), STATE, "pass"),
    (MaxSteps(max=2), calling("a", "b"), "pass"),
    (MaxSteps(max=1), calling("a", "b"), "fail"),
    (MaxSteps(max=1), "I say nothing of my tools", "error"),
    # Citations
    (Citations(context=SOURCES), "Yes [1, 2], see [FAQ-2] and [Source 2].", "pass"),
    (Citations(context=SOURCES), "See [our page](https://EXAMPLE.com/Returns/#top) [sic], `a[9]`.", "pass"),
    (Citations(context=SOURCES), "是的【2】。见https://example.com/Returns。", "pass"),
    (Citations(context=SOURCES), "Yes [1-3].", "fail"),
    (Citations(context=SOURCES), "Yes [7].", "fail"),
    (Citations(context=SOURCES), "Yes [1] [Smith 2020].", "fail"),
    (Citations(context=SOURCES), "See https://example.com/Ret [1].", "fail"),
    (Citations(context=SOURCES), "See [1](https://example.org).", "fail"),
    (Citations(context=SOURCES), "Yes.", "fail"),
    (Citations(context=SOURCES, min_citations=0), "Yes.", "pass"),
    (Citations(context="[4] Tea is hot.\n[9] Ice is cold."), "Yes [9].", "pass"),
    (Citations(context="[4] Tea is hot.\n[9] Ice is cold."), "Yes [1].", "fail"),
    (Citations(context={"kb/1": "Tea"}), "Yes [kb/1].", "pass"),
    (Citations(), having("Yes [2].", context='["a", "b"]'), "pass"),
    (Citations(), having("Yes [1].", context=[]), "fail"),
    (Citations(), "Yes [1].", "error"),
    # A function is timed, and says nothing of tokens or money.
    (Latency(max_ms=60_000), "", "pass"),
    (Latency(max_ms=60_000, first_token=True), "", "error"),
    (Tokens(max_total=10), "", "error"),
    (Cost(max_usd=1), "", "error"),
]  # fmt: skip


@pytest.mark.parametrize(("expected", "actual", "statuses"), EQUALITY, ids=range(len(EQUALITY)))
def test_equality(expected, actual, statuses):
    results = [result_of(kind(expected_value=expected), actual) for kind in (Equals, NotEquals)]
    assert [result.status for result in results] == statuses.split(), results


@pytest.mark.parametrize(
    ("check", "outputs", "status"), ROWS, ids=[f"{at}-{row[0].kind}" for at, row in enumerate(ROWS)]
)
def test_status(check, outputs, status):
    result = result_of(check, outputs)
    assert result.status == status, result.message
    assert "the check raised" not in result.message


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (lambda: Equals(), "either `expectedValue`"),
        (lambda: Equals(expected_value=None, expected_value_key=OUT), "either `expectedValue`"),
        (lambda: Contains(values=["a"], target_key="last.outputs"), "starts with `trace.`"),
        (lambda: StringMatching(keyword=""), "empty"),
        (lambda: RegexMatching(pattern=r"\p{Nothing}"), "not a valid Python regex"),
        (lambda: RegexMatching(pattern="x{e}"), "no usable repeat"),
        (lambda: RegexMatching(pattern="x{100000000}"), "no usable repeat"),
        (lambda: JsonValid(schema={"requried": ["a"]}), "did you mean `required`"),
        (lambda: JsonValid(schema=Box), "pydantic class"),
        (lambda: FnCheck(fn=lambda: True), "one argument"),
        (lambda: Tokens(), "maxTotal"),
        (lambda: ToolCalled(tool="a", min=0), "every agent"),
        (lambda: ToolNotCalled(tool="refnud", known_tools=["refund"]), "did you mean `refund`"),
        (lambda: Weighted(checks=[Exact(value="", weight=0)], threshold=1), "every `weight` is 0"),
        (lambda: policy("\nallow if {"), "line 3"),
        (lambda: policy("deny if true"), "no rule"),
        (lambda: policy("allow if http.send(input)"), "cannot use `http.send`"),
        (lambda: policy('allow if not contains(lower(input), "été")'), "only A to Z"),
    ],
)
def test_a_check_that_cannot_work_is_refused(check, said):
    with pytest.raises((AssayError, ValueError, TypeError), match=said):
        result_of(check(), "answer")


def test_a_missing_extra_is_named_before_any_call(monkeypatch):
    monkeypatch.setitem(sys.modules, "regopy", None)
    target = mock.Mock()
    with pytest.raises((AssayError, ValueError), match=r'pip install "\.\[rego\]"'):
        Scenario("s").interact("q", lambda inputs: target()).check(policy("allow if 1 < 2")).run_sync()
    assert not target.called


def test_the_policy_engine_has_no_network():
    import regopy

    assert not any(map(regopy.Interpreter().is_builtin, ("http.send", "net.lookup_ip_addr")))


@pytest.mark.parametrize(("kind", "first"), [(AllOf, FAIL), (AnyOf, PASS)])
def test_a_decided_combinator_runs_no_more(kind, first):
    ran = []
    result_of(kind(checks=[first, from_fn(ran.append)]), "")
    assert not ran


def test_a_function_check_gives_its_own_message():
    check = from_fn(lambda trace: trace.last.outputs, success_message="fine", failure_message="bad", details={"a": 1})
    assert [result_of(check, outputs).message for outputs in (True, False)] == ["fine", "bad"]
    assert result_of(check, True).details["a"] == 1


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (ToolCalled(tool="refund"), "fail"),
        (ToolCalled(tool="refund", scope="conversation"), "pass"),
        (ToolNotCalled(tool="refund"), "fail"),
        (ToolNotCalled(tool="refund", scope="turn"), "pass"),
        (MaxSteps(max=1, scope="conversation"), "fail"),
    ],
)
def test_scope(check, status):
    assert result_of(check, calling("refund"), calling("thank")).status == status


def test_a_langchain_agent_that_calls_nothing_is_known_to():
    from langchain_core.runnables import RunnableLambda
    from langchain_core.tools import tool

    @tool
    def refund(order: int) -> str:
        """Refunds an order."""
        return "refunded"

    agent = RunnableLambda(lambda asked: refund.invoke({"order": 7}) if "refund" in asked else "hello")
    for asked, status in (("hello", "pass"), ("refund me", "fail")):
        check = ToolNotCalled(tool="refund", arguments={"order": 7})
        assert Scenario("s", target=agent).interact(asked).check(check).run_sync().status == status


@pytest.mark.parametrize(
    ("metric", "score"),
    [  # 9 words, 2 sentences, 10 syllables and 27 letters, with no long or unfamiliar word
        ("flesch_reading_ease", 108.27),
        ("flesch_kincaid_grade", -0.72),
        ("gunning_fog", 1.8),
        ("automated_readability_index", -5.05),
        ("coleman_liau_index", -4.74),
        ("dale_chall_readability_score", 0.22),
    ],
)
def test_readability_formulas(metric, score):
    (measured,) = result_of(Readability(metric=metric, max_score=200), EASY).metrics
    assert (measured.name, measured.value) == (metric, score)


# Key paths

ITEMS = [{"name": "tea", "price": 3, "hot": True}, {"name": "ice]", "price": 8}]


def at(outputs, path):
    return value_at(Trace(interactions=[Interaction("first", "1"), Interaction("second", outputs)]), path)


def spy():
    function = mock.Mock()
    function(1, city="Oslo")
    return function


@pytest.mark.parametrize(
    ("outputs", "path", "found"),
    [
        (None, "trace.interactions[0].inputs", "first"),
        (None, "trace.interactions[*].inputs", ["first", "second"]),
        (None, "trace..inputs", ["first", "second"]),
        ({"a.b": {"_id": None}}, f"{OUT}['a.b']._id", None),
        ({"ü-1": {7: "x"}}, f"{OUT}.ü-1[7]", "x"),
        (ITEMS, f"{OUT}[-1].price", 8),
        (ITEMS, f"{OUT}.0.price", 3),
        (ITEMS, f"{OUT}[::-1].price", [8, 3]),
        (ITEMS, f"{OUT}[0]['name', 'price']", ["tea", 3]),
        (ITEMS, f"{OUT}[?(@.price > 2 && @.name != 'ice]')].name", ["tea"]),
        (ITEMS, f"{OUT}[?(@.hot)].name", ["tea"]),
        (ITEMS, f"{OUT}[?@.hot == 1].name", []),
        ([], f"{OUT}[*].name", []),
        (f"Here:\n```json\n{json.dumps(ITEMS)}\n```", f"{OUT}..price", [3, 8]),
        (Box(Order(id=4)), f"{OUT}.held.id", 4),
        (Box(Order(id=4)), f"{OUT}.held.*", [4, ""]),
        (Bare(2), f"{OUT}.double", 4),
        (Bare(2), f"{OUT}..size", [2]),
        (spy(), f"{OUT}.call_count", 1),
        (spy(), f"{OUT}.call_args.kwargs.city", "Oslo"),
        (spy(), f"{OUT}.call_args[0][0]", 1),
        (spy(), f"{OUT}.call_args_list[*].args[0]", [1]),
    ],
)
def test_key_path(outputs, path, found):
    assert at(outputs, path) == found


@pytest.mark.parametrize(
    ("outputs", "path", "said"),
    [
        (ITEMS, f"{OUT}[*].pirce", "has name, price, hot; did you mean `price`"),
        (ITEMS, f"{OUT}[?(@.pirce > 1)]", "is a list of 2, and the first has name"),
        (ITEMS, f"{OUT}[2]", "is a list of 2"),
        (ITEMS, f"{OUT}..absent", "is a list"),
        ("prose", f"{OUT}.title", "text that holds no JSON"),
        ("prose", f"{OUT}[0]", "text that holds no JSON"),
        (Bare(1), f"{OUT}._secret", "has size, itself$"),
        (Bare(1), f"{OUT}.__class__", "has size"),
        (Bare(1), f"{OUT}.explode", "has size"),
        (spy(), f"{OUT}.call_args.kwrags", "did you mean `kwargs`"),
        (spy(), f"{OUT}.call_cuont", "nothing at"),
    ],
)
def test_a_key_path_that_leads_nowhere_says_what_is_there(outputs, path, said):
    with pytest.raises(CallError, match=said):
        at(outputs, path)


@quick
@given(st.text())
def test_any_key_can_be_quoted(key):
    escaped = key.replace("\\", "\\\\").replace("'", "\\'")
    assert at({key: 1}, f"{OUT}['{escaped}']") == 1


@quick
@given(st.lists(st.sampled_from([*".[]'\"*?()@:,-01 a=<&\\", "name", "[?(@.", ")]"])).map("".join))
def test_a_key_path_is_read_or_refused(rest):
    try:
        parse(OUT + rest)
    except ValueError as error:
        said = str(error)
    else:
        try:
            at(ITEMS, OUT + rest)
            return
        except CallError as error:
            said = str(error)
    assert said.startswith(("cannot read", "the step", "the trace has nothing"))


DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)


@quick
@given(DATA)
def test_data_equals_its_copy(value):
    copy = json.loads(json.dumps(value))
    assert Equals(expected_value=value).holds(copy, value) is True
    assert NotEquals(expected_value=value).holds(copy, value) is False


@quick
@given(st.text(st.characters(categories=["L"]), min_size=1), st.sampled_from(["NFC", "NFD"]), st.booleans())
def test_forbidden_text_is_found_however_it_is_spelt(word, form, shout):
    from assaykit.checks.analysis.folding import occurs

    written = unicodedata.normalize(form, word.upper() if shout else word)
    assert occurs(word, f"- {written} -", any_case=True, forbidden=True) or "ı" in word
