"""Input past each limit in docs/limits.md is refused with its cause, by a process that has little memory and time."""

import contextlib
import functools
import io
import json
import os
import resource
import socket
import sys
import threading
import zipfile
import zlib

import openpyxl
import pytest
from scripted import Response, completion
from webapp import WebApp
from workspace import case, numbered

MIB = 2**20


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (768 * MIB, 768 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def sparse(akit, name, size, start=b""):
    os.truncate(akit.folder / akit.write(name, start), size)
    return name


def nested(depth):
    return "[" * depth + "]" * depth


def refusals(akit, causes):
    """One `validate` for all the scenario files, each of which must be refused for its own cause."""
    results = json.loads(akit("validate", *causes, "--json", status=1, preexec_fn=capped).stdout)["results"]
    said = {os.path.basename(each["file"]): json.dumps(each["errors"]) for each in results}  # noqa: PTH119
    assert {name: said[name][:300] for name, cause in causes.items() if cause not in said[name]} == {}


def test_scenario_files(akit):
    def chain(count, holder):
        return "a0: &a0 x\n" + "".join(
            f"a{at + 1}: &a{at + 1} {holder.replace('@', f'*a{at}')}\n" for at in range(count)
        )

    def checking(name, **expected):
        return akit.scenario(case(expected=expected), file=name)

    picture = [{"role": "user", "content": "What is it?", "images": [sparse(akit, "a.png", 4096 * MIB, b"\x89PNG")]}]
    causes = {
        sparse(akit, "large.yaml", 4096 * MIB): "over the limit of 256 MiB",
        akit.write("blocks.yaml", "a:\n" + "- " * 100_000): "too deep",
        akit.write("brackets.yaml", "a: " + nested(100_000)): "too deep",
        akit.write("many.yaml", chain(12, "[@, @, @, @]")): "over 5,000,000 nodes",
        akit.write("long.yaml", f"a: &a {'x' * MIB}\nb: [{'*a, ' * 100_000}]"): "over 1 GiB",
        akit.write("chained.yaml", chain(150, "[" * 200 + "@" + "]" * 200)): "too deep",
        checking("expression.yaml", type="inline", expression="(" * 100_000): "more than 50 deep",
        checking("groups.yaml", type="regex", pattern="(" * 10_000 + ")" * 10_000): "too deeply nested",
        checking("choices.yaml", type="regex", pattern="a|" * 300_000 + "a"): "10,000 alternatives",
        checking("named.yaml", type="regex", pattern="(?<n>" * 100_000): "1,000 named groups",
        akit.scenario(case(prompt=picture), file="image.yaml"): "at most 20 MiB",
    }
    refusals(akit, causes)


def workbook(ending=b"</sheetData>", padding=0):
    """One whose sheet ends in `ending`, after so many MiB of blanks."""
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in ["question"], ["Why?"]:
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in source.namelist():
            before, found, after = source.read(name).partition(b"</sheetData>")
            copy.writestr(name, before + (found and b" " * MIB * padding + ending + after))
    return changed.getvalue()


def test_datasets(akit):
    far_row = b'<row r="4000000000"><c r="A4000000000"><v>1</v></c></row></sheetData>'
    merged = b'</sheetData><mergeCells><mergeCell ref="A1:XFD1048576"/></mergeCells>'
    causes = {
        sparse(akit, "line.csv", 4096 * MIB, b"question\n"): "line 2: the line is over the limit of 64 MiB",
        akit.write("cell.csv", b'question\n"' + (b"x" * 1023 + b"\n") * 66_000): "a cell is over 64 MiB",
        sparse(akit, "line.jsonl", 4096 * MIB): "line 1: the line is over the limit of 64 MiB",
        sparse(akit, "large.json", 4096 * MIB): "may have 256 MiB",
        akit.write("deep.jsonl", f'{{"question": {nested(100)}}}'): "line 1: the nesting is too deep",
        akit.write("deep.json", f'[{{"question": {nested(900)}}}]'): "record 1: the nesting is too deep",
        akit.write("deeper.json", f'[{{"question": {nested(100_000)}}}]'): "the nesting is too deep",
        akit.write("packed.xlsx", workbook(padding=70)): "over 200 times its size",
        akit.write("rows.xlsx", workbook(far_row)): "over 1,048,576 rows",
        akit.write("merged.xlsx", workbook(merged)): "over 1,000,000 merged cells",
    }
    scenarios = [akit.scenario(case(prompt="{{question}}", dataset=name), file=f"{name}.yaml") for name in causes]
    refusals(akit, dict(zip(scenarios, causes.values(), strict=True)))


def test_a_json_dataset_takes_little_more_room_than_its_text(akit):
    """As objects, all these records would not fit."""
    record = '{"id": NUMBER, "question": "Why?", "unused": [' + "{}," * 2000 + "{}]}"
    akit.write(
        "d.json", ('{"rows": [' + ",".join(record.replace("NUMBER", str(at)) for at in range(7000)) + "]}").encode()
    )
    scenario = akit.scenario(case(prompt="{{question}}", dataset="d.json"))
    checked = akit("validate", scenario, "--json", status=0, preexec_fn=capped)
    assert json.loads(checked.stdout)["results"][0]["cases"] == 7000


def test_trials(akit):
    scenario = akit.scenario(*numbered(2000))
    assert "over the limit of 10,000,000" in akit.refusal(scenario, "--repeat", 10_000, preexec_fn=capped)


def zeros(packing, mebibytes):
    """So many zeros, packed. After a full flush each MiB packs alike, so only one is worked out."""
    packer = zlib.compressobj(wbits=packing)
    first, later = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + later * (mebibytes - 1)


@contextlib.contextmanager
def endless(headers, piece):
    """A server whose one reply never ends."""

    def serve():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            connection.recv(MIB)
            connection.sendall(f"HTTP/1.1 {headers}\r\n\r\n".encode())
            while True:
                connection.sendall(piece)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


def reasons(akit, *arguments, **options):
    trials = akit.run(*arguments, preexec_fn=capped, **options)["trials"]
    assert {trial["status"] for trial in trials} == {"error"}
    return [trial["error"] for trial in trials]


@pytest.mark.parametrize(
    ("headers", "piece", "stream", "cause"),
    [
        ("200 OK", b" ", False, "reply is over the limit of 64 MiB"),
        (f"200 OK\r\ncontent-length: {2**40}", b" ", False, "reply is over the limit of 64 MiB"),
        ("500 Broken", b" ", True, "reply is over the limit of 64 MiB"),
        ("200 OK", b": idle" + b" " * 5000 + b"\n\n", True, "stream is over the limit of 256 MiB"),
        ("200 OK", b"x", True, "event in the stream is over the limit of 64 MiB"),
        ("200 OK", b"data: " + b"x" * 5000 + b"\n", True, "event in the stream is over the limit of 64 MiB"),
    ],
    ids=["body", "declared", "error", "stream", "line", "event"],
)
def test_a_reply_that_never_ends(akit, headers, piece, stream, cause):
    with endless(headers, piece * (MIB // len(piece))) as url:
        (reason,) = reasons(akit, akit.scenario(case(retries=0), stream=stream), env={"OPENAI_BASE_URL": url})
    assert cause in reason


def test_a_packed_reply_is_measured_unpacked_and_not_asked_for_again(akit, server):
    server.script = lambda _: Response(zeros(31, 4096), headers={"content-encoding": "gzip"})
    variants = [{"model": "gpt-4o-mini"}, {"name": "app", "target": server.url}]
    found = reasons(akit, akit.scenario(variants=variants))
    assert ["over the limit of 64 MiB" in reason for reason in found] == [True, True]
    assert len(server.calls) == 2


def test_an_applications_text(akit):
    flood = [sys.executable, "-c", "while True: print('x' * 2**20)"]
    with endless("200 OK", b"x" * MIB) as url:
        targets = {"a": {"command": flood}, "b": {"url": url, "stream": "text"}}
        found = reasons(akit, akit.scenario(variants=[{"name": name, "target": to} for name, to in targets.items()]))
    assert "printed over 16 MiB" in " ".join(found)
    assert "over the limit of 16,777,216 characters" in " ".join(found)


DEPTHS = (101, 300, 600, 950, 100_000)


def test_deep_json_from_an_application(akit, server):
    server.script = lambda call: Response(f'{{"reply": "hello", "found": {nested(int(call.body["prompt"]))}}}'.encode())
    cases = [case(str(depth), str(depth)) for depth in (99, *DEPTHS)]
    scenario = akit.scenario(*cases, target={"url": server.url, "reply": "reply", "context": "found"})
    trials = {trial["case"]: trial for trial in akit.run(scenario, "--redact", preexec_fn=capped)["trials"]}
    assert trials.pop("99")["status"] == "pass"
    assert ["at most 100 levels" in trial["error"] for trial in trials.values()] == [True] * len(DEPTHS)


def test_deep_json_from_a_model_passes_no_check(akit, server):
    def script(call):
        if call.is_judge:
            return f'{{"passed": true, "reason": {nested(950)}}}'
        deep = '{"a":' * int(call.prompt) + "1" + "}" * int(call.prompt)
        return completion(deep, tool_calls=[{"id": "1", "function": {"name": "f", "arguments": deep}}])

    server.script = script
    checks = [
        {"type": "json_schema", "schema": {"additionalProperties": {"$ref": "#"}}},
        {"type": "inline", "expression": "json.a != null"},
        {"type": "not_contains", "values": ["x"], "targetKey": "trace.last.outputs..a"},
        {"type": "llm_grader", "rubric": "It is right."},
    ]
    scenario = akit.scenario(*(case(str(depth), str(depth), checks) for depth in DEPTHS))
    verdicts = [
        each for trial in akit.run(scenario, "--redact", preexec_fn=capped)["trials"] for each in trial["verdicts"]
    ]
    assert len(verdicts) == len(checks) * len(DEPTHS)
    assert [each for each in verdicts if each["status"] == "pass" or "Recursion" in each["reason"]] == []


def test_skills(akit):
    page = "---\nname: a\ndescription: It helps.\n{}---\nHelp.\n"
    for name, extra in ("heavy", ""), ("crowded", ""), ("wordy", f"x: {'x' * 100_000}\n"), ("deep", ""):
        akit.write(f"{name}/SKILL.md", page.format(extra))
    sparse(akit, "heavy/model.bin", 4096 * MIB)
    for number in range(10_000):
        os.link(akit.folder / "crowded/SKILL.md", akit.folder / f"crowded/{number}.txt")
    akit.write("deep/evals/evals.json", nested(100_000))
    causes = {"heavy": "100 MiB", "crowded": "10,000 files", "wordy": "within 100,000 characters", "deep": "too deep"}
    for name, cause in causes.items():
        result = akit("skills", "lint" if name == "deep" else "import", name, preexec_fn=capped)
        assert result.returncode in (1, 2)
        assert cause in result.stdout + result.stderr


def test_pdfs(akit):
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    writer, content = PdfWriter(), StreamObject()
    content.set_data(zeros(15, 4096))
    content[NameObject("/Filter")] = NameObject("/FlateDecode")
    page = writer.add_blank_page(600, 800)
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject()})
    page.replace_contents(content)
    writer.write(akit.folder / "packed.pdf")
    causes = {"packed.pdf": "Limit reached", sparse(akit, "large.pdf", 4096 * MIB, b"%PDF-"): "limit of 256 MiB"}
    for name, cause in causes.items():
        arguments = "scan", "rag", name, "--target", "http://127.0.0.1:9", "--dry-run"
        assert cause in akit(*arguments, status=2, preexec_fn=capped, env={"OPENBLAS_NUM_THREADS": "1"}).stderr


def test_web_requests(akit):
    akit.start = functools.partial(akit.start, preexec_fn=capped)
    json_type = {"content_type": "application/json"}
    with WebApp(akit) as web:
        assert web.request("POST", "/api/labels", body=b" " * (4 * MIB + 1), **json_type).status == 413
        for depth in DEPTHS:
            assert web.request("POST", "/api/labels", body=nested(depth), **json_type).status in (400, 422)
        assert web.request("GET", "/health").status == 200
