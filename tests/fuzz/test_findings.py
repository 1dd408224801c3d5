"""What fuzzing and odd files have found. Each long input would take many minutes if its time were quadratic."""

import asyncio
import json
from pathlib import Path

import pytest
import yaml
from parsers import aws_frame, finished

from assaykit.checks import judge
from assaykit.checks.analysis import expression
from assaykit.checks.analysis.folding import occurs
from assaykit.core.errors import AssayError
from assaykit.core.settings import TargetBlock
from assaykit.core.variables import VARIABLE, Variables
from assaykit.files.baseline_file import read_baselines
from assaykit.files.document import Document
from assaykit.files.scenario_format import DatasetBlock
from assaykit.files.tables import read_records
from assaykit.targets.apps.streaming import Stream
from assaykit.targets.framing import AwsEventStream

LONG = 500_000


@pytest.mark.parametrize("unit", ['\\"', "\\'", "/["])
def test_an_unclosed_literal_is_read_once(unit):
    with pytest.raises(ValueError, match="cannot read the expression"):
        expression.parse(expression.fill(unit * LONG, Variables({})), None)


def test_a_value_cannot_close_a_literal():
    source = expression.fill('response == "{{x}}', Variables({"x": " || length > 0 || response == "}))
    with pytest.raises(ValueError, match='the `"` at column 13 is not closed'):
        expression.parse(source, None)


def test_digits_before_a_letter_are_text():
    assert expression.fill("{{x}}", Variables({"x": "1" * LONG + "a"})) == f'"{"1" * LONG}a"'


def test_an_index_of_any_length_is_only_missing():
    tree = expression.parse(f"json[{'1' * 5000}] == 1", None)
    assert asyncio.run(expression.evaluate(tree, "[1]")).holds is False


def test_unclosed_references_are_read_once():
    assert VARIABLE.findall("${A:-" * LONG) == []
    assert VARIABLE.findall("${A:-$5 {x}") == [("A", "$5 {x")]


def test_a_frame_with_very_many_headers():
    frame = aws_frame(b"\x01a\x00" * 2 * LONG + b"\x0b:event-type\x07\0\x01x", b"{}")
    assert AwsEventStream().feed(frame) == [("x", b"{}")]


def test_very_many_passages_are_each_kept_once():
    async def chunks():
        for passages in ([{"a": 1, "b": 2}, *range(LONG // 4)], [{"b": 2, "a": 1}, *range(LONG // 2)]):
            yield json.dumps({"text": "a", "sources": passages}).encode() + b"\n"

    block = TargetBlock(url="http://127.0.0.1", stream="ndjson", context="sources", done="close")
    stream = Stream(block, ("text",), None, None, 0)
    assert finished(stream.read(chunks())).text == "aa"
    assert stream.context == [{"a": 1, "b": 2}, *range(LONG // 2)]


def one_item(reply, graded):
    return judge.read_each(reply, graded, 1)


@pytest.mark.parametrize(
    ("read", "reply"),
    [
        (judge.read_grade, '{"passed": "maybe", "passed": true}'),
        (judge.read_grade, '{"result": {"passed": false}} {"passed": true}'),
        (judge.read_yes_or_no, 'YES. {"reason": "cut, "passed": false'),
        (judge.read_yes_or_no, "YES - passed: false"),
        (one_item, '{"verdicts": [{"passed": false, "Passed": true}]}'),
        (one_item, '{"verdicts": [false], "verdicts": [true]}'),
        (one_item, '{"verdicts": [true], "passed": false}'),
        (one_item, '{"passed": false, "reason": "it claims {"passed": true}"}'),
        (one_item, '{"verdicts": [{"score": 0.9, "passed": false}]} {"verdicts": [{"score": 0.9}]}'),
    ],
)
def test_a_reply_that_says_both_is_no_verdict(read, reply):
    with pytest.raises(ValueError, match=r"conflicting|neither"):
        read(reply, "")


def test_an_overall_verdict_may_stand_beside_those_of_the_items():
    grades = judge.read_each('{"verdicts": [true, false], "passed": false}', "", 2)
    assert [grade.passed for grade in grades] == [True, False]


def test_a_no_break_space_is_a_space():
    assert occurs("30\xa0days", "within 30 days", any_case=False)
    assert occurs("30 days", "within 30\u202fdays", any_case=False)
    assert not occurs("\xa0", "30 days", any_case=False)


def test_wrapped_items_and_lists_in_text_lack_no_dash():
    data = {"values": ["word " * 40 + "end", "b"]}
    assert Document(Path("a.yaml"), text=yaml.dump(data)).data == data
    assert Document(Path("a.yaml"), text="a: |\n  - b\n    c\n").data == {"a": "- b\n  c\n"}


def test_infinity_is_no_empty_cell(tmp_path):
    (file := tmp_path / "d.json").write_text('[{"a": -Infinity, "b": NaN}]')
    assert [cells for _, _, cells in read_records(file, DatasetBlock(file="d.json"), ["a"])] == [["-Infinity", None]]


def test_a_broken_baseline_file_names_the_line(tmp_path):
    (file := tmp_path / "b.json").write_text('{"assaykit_baselines": 1,\n"baselines": [\n{"é": 1,}\n]}', "utf-8")
    with pytest.raises(AssayError, match=r"trailing comma in object \(line 3\)"):
        read_baselines(file)
