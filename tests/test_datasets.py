import csv
import datetime
import io
import json
import re
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from workspace import case

from assaykit.files.document import Document
from assaykit.files.environment import Environment
from assaykit.files.scenario import read_scenario

CONTAINS = {"type": "contains", "values": ["{{answer}}"]}
ROWS = [("Why, then?", "007"), ('Say "où"\ntwice', "1.10")]
CSV = 'question,answer\n"Why, then?",007\n"Say ""où""\ntwice",1.10\n'
LINES = '{"question": "Why, then?", "answer": "007"}\n{"answer": 1.10, "question": "Say \\"o\\u00f9\\"\\ntwice"}\n'
LIST = "[" + LINES.strip().replace("}\n", "},\n") + "]"


def template(dataset, prompt="{{question}}", expected=CONTAINS, **fields):
    return case("t", prompt, expected, dataset=dataset) | fields


def read(folder, name, content, block=(), **fields):
    """The cases, and what was said about them."""
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    entry = template({"file": name, **dict(block)}, **fields)
    (folder / "s.yaml").write_text(json.dumps({"name": "s", "description": "d", "cases": [entry]}))
    document = Document(folder / "s.yaml")
    suites = read_scenario(document, Environment())
    return [each for suite in suites for each in suite.series[0]], "\n".join(issue.message for issue in document.issues)


def cells(cases):
    return [(each.request.messages[0].content, *each.checks[0].values) for each in cases]


def workbook(change=lambda sheet: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(sheet)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


TABLE = [("question", "answer"), *ROWS]
AS_PEOPLE_SAVE_IT = {
    "clean.csv": CSV,
    "bom.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": 'Question ; ANSWER;\nWhy, then?; 007 ;\n;;\n"Say ""où""\ntwice";1.10;\n;;\n',
    "hinted.csv": 'sep=|\nanswer|notes|question\n007|x|Why, then?\n1.10||"Say ""où""\ntwice"',
    "titled.csv": "# Exported 2027-01-02\nOur tests,\n,\n" + CSV,
    "joined.csv": CSV.replace("007\n", "007\n  \nquestion,answer\n"),
    "tabs.tsv": 'question\tanswer\nWhy, then?\t007\n"Say ""où""\ntwice"\t1.10\n',
    "lines.jsonl": "\ufeff" + LINES.replace("}\n", "}\r\n \n"),
    "from-python.jsonl": LINES.replace("}", ', "score": NaN, "note": "\\ud83d"}'),
    "lines.json": LINES,
    "list.json": LIST,
    "wrapped.json": f'{{"version": 2, "labels": ["a"], "data": {LIST}}}',
    "book.xlsx": workbook(Notes=[["Read me"]], Data=[["Our tests"], [], *[(None, *row) for row in TABLE]]),
}


@pytest.mark.parametrize("name", AS_PEOPLE_SAVE_IT)
def test_every_form_gives_the_same_cases(tmp_path, name):
    cases, said = read(tmp_path, name, AS_PEOPLE_SAVE_IT[name])
    assert (cells(cases), said) == (ROWS, "")
    assert [each.id for each in cases] == [each.id for each in read(tmp_path, "clean.csv", CSV)[0]]


@pytest.mark.parametrize(
    ("name", "content", "block", "rows"),
    [
        ("d.csv", CSV.encode("utf-16"), {"encoding": "utf-16"}, ROWS),
        ("d.csv", CSV, {"limit": 1}, ROWS[:1]),
        ("d.csv", "question~answer\na,b~c\n", {"delimiter": "~"}, [("a,b", "c")]),
        ("d.csv", 'question,answer\n" a "," b"\n', {}, [(" a ", " b")]),
        ("d.csv", f"question,answer\n{'a' * 200_000},b\n", {}, [("a" * 200_000, "b")]),
        ("d.tsv", 'question\tanswer\n"Hi" she said\t"b"\n', {"quotes": False}, [('"Hi" she said', '"b"')]),
        ("d.json", f'{{"train": [{{"a": 1}}], "test": {LIST}}}', {"key": "test"}, ROWS),
        ("d.jsonl", '{"question": {"a": [1.50]}, "answer": true}', {}, [('{"a":[1.50]}', "true")]),
        ("d.xlsx", workbook(A=TABLE[:2], B=TABLE), {"sheet": "b"}, ROWS),
        ("d.xlsx", workbook(lambda s: s.merge_cells("B2:B3"), A=TABLE), {}, [ROWS[0], (ROWS[1][0], "007")]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_settings_and_odd_cells(tmp_path, name, content, block, rows):
    assert cells(read(tmp_path, name, content, block)[0]) == rows


def test_the_commas_of_a_single_column_are_text(tmp_path):
    cases, _ = read(tmp_path, "d.csv", 'Title\nquestion\nWhy, then?\n"a, b"\n', variables={"answer": "x"})
    assert cells(cases) == [("Why, then?", "x"), ("a, b", "x")]


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    moment = datetime.datetime(2027, 3, 4, 15, 6, 7)
    shown = [
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (0.1 + 0.2, "General", "0.3"),
        (12345678901.0, "General", "12345678901"),
        (2.5, "0", "3"),
        (0.256, "0.0%", "25.6%"),
        (-1234.5, '"$"#,##0.00_);[Red]("$"#,##0.00)', "($1,234.50)"),
        (-3, "0.00\\ [$€-407]", "-3.00 €"),
        (5551234, "000-0000", "555-1234"),
        (1500, "0.00E+00", "1500"),
        (True, "General", "TRUE"),
        (moment.date(), "mm-dd-yy", "2027-03-04"),
        (moment, "dd/mm/yyyy hh:mm", "04/03/2027 15:06"),
        (moment, "ddd, mmm d, yy h:mm:ss AM/PM", "Thu, Mar 4, 27 3:06:07 PM"),
        (moment.time(), "mm:ss", "06:07"),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
    ]

    def style(sheet):
        for row, (_, code, _) in enumerate(shown, 2):
            sheet.cell(row, 2).number_format = code

    content = workbook(style, A=[TABLE[0], *[(code, value) for value, code, _ in shown]])
    assert cells(read(tmp_path, "d.xlsx", content)[0]) == [(code, text) for _, code, text in shown]


def test_a_workbook_that_understates_its_size_loses_no_row(tmp_path):
    with zipfile.ZipFile(io.BytesIO(workbook(A=TABLE))) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'ref="A1:B3"', b'ref="A1:B2"'))
    assert cells(read(tmp_path, "d.xlsx", saved.getvalue())[0]) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("d.csv", CSV + "c,\n", "d.csv, line 5, column `answer`: the cell is empty"),
        ("d.csv", "question,answer\n ,b\n", "line 2, column `question`: the cell is empty"),
        ("d.csv", "question,anwser\na,b\n", "no column `answer`; did you mean `anwser`?"),
        ("d.csv", "text,label\nwhy,question\na,b\n", "there are text, label"),
        ("d.csv", "Question,question ,QUESTION,answer,answer\na,b,c,d,e\n", "both read as `answer`"),
        ("d.csv", "question,answer\nWhy, then?,b\n", "line 2: the row has 3 cells and the header 2"),
        ("d.csv", "question,answer,notes\na,b,\nWhy, then?,b,\n", "line 3: the row has 4 cells"),
        ("d.csv", 'question,answer\na,b\n"c,d\ne,f\n', "line 3: a cell starts with a double quote"),
        ("d.csv", "ID,question,answer\n7,a,b\n8,a,b\n7,c,d\n", "line 4: the id `7` is also that of line 2"),
        ("d.csv", "id,question,answer\n,a,b\n", "line 2: the row has no id"),
        ("d.csv", "question,answer\n", "no rows"),
        ("d.csv", CSV.encode("cp1252"), "not UTF-8"),
        ("d.csv", "```\n" + CSV, "fence"),
        ("d.jsonl", '{"question": "a"}\n' + LINES, "line 1: there is no column `answer`"),
        ("d.jsonl", LINES + '{"question": "a"}', "line 3: there is no column `answer`"),
        ("d.jsonl", LINES + '{"question": "a", "answer": null}', "line 3, column `answer`"),
        ("d.jsonl", '{"question": "a", "answer": []}', "line 1, column `answer`"),
        ("d.jsonl", '{"question": "a", "answer": ["b", ""]}', "line 1, column `answer`"),
        ("d.jsonl", '{"question": "a", "answer": ["b", null]}', "line 1, column `answer`"),
        ("d.jsonl", LINES + "{'question': 1}", "line 3: not valid JSON"),
        ("d.jsonl", LIST, "end its name in .json"),
        ("d.jsonl", '{"a":' * 100_000, "too deep"),
        ("d.json", '[{"question": "a", "answer": "b"}, "c"]', "record 2: each record must be an object"),
        ("d.json", f'{{"train": {LIST}, "test": {LIST}}}', "(train, test); name one as `key`"),
        ("d.xlsx", workbook(A=TABLE, B=TABLE), "(A, B); name one as `sheet`"),
        ("d.xlsx", workbook(A=[*TABLE, ("a", "#N/A")]), "row 4, column `answer`: it holds the error #N/A"),
        ("d.xlsx", workbook(A=[*TABLE, ("=B2", "=A2")]), "row 4, column `answer`: its formula was never calculated"),
        ("d.xlsx", CSV, "no readable workbook"),
        ("d.parquet", "", "ends in .csv"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 and "\n" not in value else "",
)
def test_faults_name_their_place(tmp_path, name, content, words):
    cases, said = read(tmp_path, name, content)
    assert (cases, said.count(name)) == ([], 1)
    assert words in said


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"expected": {"type": "regex", "pattern": "^{{answer}}"}}, "column `answer`: the cell is empty"),
        ({"expected": {"type": "llm_grader", "rubric": "It says {{answer}}"}}, "column `answer`: the cell is empty"),
        ({"expected": {"type": "not_contains", "values": ["x"]}, "output": "{{answer}}"}, "the cell is empty"),
        ({"expected": {"type": "correctness"}, "metadata": {"reference": "{{answer}}"}}, "the cell is empty"),
        ({"block": {"allowEmpty": ["Answer"]}}, "column `answer`"),
        ({"prompt": "Translate: {{answer}}", "expected": {"type": "exact", "value": "x"}}, "nothing to ask"),
        ({"prompt": "{{ My Question }}"}, "write `{{My_Question}}`"),
        ({"prompt": "hi", "expected": {"type": "exact", "value": "x"}}, "uses none of the columns"),
        ({"block": {"id": "number"}}, "no column `number`"),
        ({"block": {"sheet": "A"}}, "`sheet` does not apply"),
        ({"block": {"rows": 1}}, "unknown key `rows`"),
        ({"block": {"file": "gone.csv"}}, "gone.csv: cannot read the file"),
    ],
)
def test_a_template_that_does_not_fit_its_rows_is_refused(tmp_path, fields, words):
    cases, said = read(tmp_path, "d.csv", "question,answer\na,\n", **fields)
    assert cases == []
    assert words in said


FORBIDS = {"type": "not_contains", "values": ["{{answer}}"]}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("d.csv", 'question,answer\na,"[""x"", ""y""]"\n', FORBIDS),
        ("d.csv", "question,answer\na,['x']\n", FORBIDS),
        ("d.jsonl", '{"question": "a", "answer": {"word": "x"}}', FORBIDS),
        ("d.jsonl", '{"question": "a", "answer": [["x"]]}', FORBIDS),
        (
            "d.jsonl",
            '{"question": "a", "answer": ["x"]}',
            {"type": "not", "check": {"type": "regex", "pattern": "{{answer}}"}},
        ),
    ],
)
def test_a_list_is_never_forbidden_as_one_text(tmp_path, name, content, expected):
    cases, said = read(tmp_path, name, content, expected=expected)
    assert cases == []
    assert "column `answer`: this list or object would be forbidden as one text" in said


def test_a_stray_comma_in_the_first_row_is_not_taken_for_a_habit(tmp_path):
    _, said = read(tmp_path, "d.csv", "question,answer,note\nHi, you,y,\nb,c,\n")
    assert "line 2: the row has 4 cells and the header 3" in said


def test_the_rule_of_a_markdown_table_is_no_row(tmp_path):
    assert cells(read(tmp_path, "d.txt", "| question | answer |\n|---|:---:|\n| a | b |\n")[0]) == [("a", "b")]


def test_a_bracketed_word_may_be_forbidden(tmp_path):
    assert cells(read(tmp_path, "d.csv", "question,answer\na,[INST]\n", expected=FORBIDS)[0]) == [("a", "[INST]")]


def test_a_misspelt_column_does_not_give_way_to_a_default(tmp_path):
    cases, said = read(tmp_path, "d.csv", "question,anwser\na,b\n", variables={"answer": "c"})
    assert cases == []
    assert "the column `anwser` is nearly `answer`" in said


def test_cells_that_may_be_empty(tmp_path):
    fields = {"prompt": "{{question}} {{more}}", "expected": {"type": "exact", "value": "{{answer}}"}}
    content = "question,more,answer,topic\na,,,\n"
    (found,), _ = read(tmp_path, "d.csv", content, {"allowEmpty": ["answer"]}, tags=["{{topic}}"], **fields)
    assert (found.request.messages[0].content, found.checks[0].value, found.tags) == ("a ", "", ())


def test_ids_follow_content_and_like_rows_all_run(tmp_path):
    first, said = read(tmp_path, "d.csv", "question,answer\na,b\nc,d\na,b\n")
    second, _ = read(tmp_path, "d.csv", "id,answer,question\n1,x,y\n1,d,c\n1,b,a\n1,b,a\n", {"id": False})
    assert re.fullmatch(r"t/[0-9a-f]{12}", first[0].id)
    assert [each.id for each in second[1:]] == [first[1].id, first[0].id, first[0].id + "-2"]
    assert "1 row with the same cells" in said


@given(st.lists(st.tuples(*[st.text("a1 ,;\t\n\"'{}é").filter(str.strip)] * 2), min_size=1, max_size=4), st.data())
def test_what_a_csv_writer_quotes_comes_back_as_it_was(tmp_path_factory, rows, data):
    delimiter = data.draw(st.sampled_from(",;\t|"))
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([TABLE[0], *rows])
    assert cells(read(tmp_path_factory.getbasetemp(), "d.csv", text.getvalue())[0]) == rows


def test_a_row_fills_every_part_and_is_never_a_template(akit, server):
    hostile = "{{secret}} ${HOME} {0} {% x %} (a+"
    rows = [
        {"ID": "a", "User Question": hostile, "meta": {"topics": ["x", "y"]}, "banned": ["no", 1.5], "docs": ["d1"]},
        {"ID": 7, "User Question": "say no", "meta": {"topics": "z"}, "banned": ["no"], "docs": [], "shop": "Own"},
    ]
    akit.write("suites/data/rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    checks = [{"type": "regex", "pattern": "^{{userQuestion}}$"}, {"type": "not_contains", "values": ["{{banned}}"]}]
    labels = {"name": "Row {{id}}", "tags": ["{{meta.topics}}"], "metadata": {"context": "{{docs}}"}}
    file = akit.scenario(
        template("data/rows.jsonl", "{{user_question}}", checks, **labels),
        case("plain"),
        file="suites/s.yaml",
        system_prompt="For {{shop}} {x}",
        variables={"shop": "Acme", "secret": "leak"},
    )
    _, first, second = akit.run(file)["trials"]
    assert [first[key] for key in ("case", "name", "status", "tags")] == ["t/a", "Row a", "pass", ["x", "y"]]
    assert [message["content"] for message in first["messages"]] == ["For Acme {x}", hostile]
    assert (first["metadata"], first["expected"][1]["values"]) == ({"context": ["d1"]}, ["no", "1.5"])
    assert (second["case"], second["status"], second["messages"][0]["content"]) == ("t/7", "fail", "For Own {x}")
    assert akit.trial(file, "--tags", "z")["case"] == "t/7"
    assert json.loads(akit("validate", file, "--json", status=0).stdout)["results"][0]["cases"] == 3


def test_a_bad_last_row_stops_the_run_before_any_call(akit, server):
    akit.write("d.csv", "question,answer\n" + "".join(f"q{n},a\n" for n in range(500)) + "last,\n")
    assert "d.csv, line 502, column `answer`" in akit.refusal(akit.scenario(template("d.csv")))
    assert server.calls == []


def test_a_run_outlives_its_file_and_resumes_only_on_the_same_rows(akit, server):
    content = "question,answer\n" + "".join(f"{n} {'hello ' * 2000},hello\n" for n in range(100))
    akit.write("d.csv", content)
    server.script = lambda call: akit.write("d.csv", CSV) and call.prompt
    file = akit.scenario(template("d.csv"), variants=[{"model": "gpt-4o-mini"}, {"model": "gpt-4o"}])
    assert akit.run(file)["counts"]["pass"] == 200

    server.script = lambda call: call.prompt
    akit.write("d.csv", content)
    assert akit.run(file, "--budget", "0.002", "-c", "1")["unfinished"] > 150
    akit.write("d.csv", content.replace("99 hello", "99 hello!"))
    assert "changed" in akit.refusal("--resume", "latest", "--budget", "9")
    akit.write("d.csv", content)
    assert akit.run("--resume", "latest", "--budget", "9")["counts"]["pass"] == 200


def test_a_judge_prompt_beside_the_scenario_gets_the_row(akit, server):
    akit.write("suites/d.csv", "question,answer\nhello,Paris\n")
    akit.write("suites/judge.txt", "Does {{ trace.last.outputs }} say {{ answer }}?")
    server.script = lambda call: '{"reason": "r", "passed": true}' if call.is_judge else "hi"
    check = {"type": "llm_judge", "prompt_path": "judge.txt", "judge": "${JUDGE}"}
    file = akit.scenario(template("d.csv", expected=check), file="suites/s.yaml")
    assert akit.trial(file, env={"JUDGE": "gpt-4o"})["status"] == "pass"
    assert server.calls[-1].body["model"] == "gpt-4o"
    assert "say Paris?" in json.dumps(server.calls[-1].body)
