"""Input past each limit in docs/limits.md is refused with its cause, by a process that has little memory and time.

Turns are in test_sdk.py, and Git's time and size, scaled down, in test_skill_versions.py.
"""

import contextlib
import functools
import io
import json
import os
import resource
import socket
import subprocess
import sys
import threading
import zipfile
import zlib

import openpyxl
import pytest
from gitserver import Repository, evals, page, write
from scripted import Response, completion, grade
from webapp import WebApp
from workspace import case, numbered

from assaykit import AssayError
from assaykit.engine.cluster.luggage import files_in
from assaykit.guard import Guard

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


def test_json_that_is_too_large_to_read_is_not_taken_to_break_a_schema(akit):
    texts = ['{"pin": 1, "n": 1e999}', f'```json\n{{"pin": {nested(200)}}}\n```', "No pin."]
    check = {"type": "not", "check": {"type": "json_schema", "schema": {"required": ["pin"]}}}
    run = akit.run(akit.scenario(*(case(f"c{at}", expected=check, output=text) for at, text in enumerate(texts))))
    assert [trial["status"] for trial in run["trials"]] == ["error", "error", "pass"]


def test_skills(akit):
    text = "---\nname: a\ndescription: It helps.\n{}---\nHelp.\n"
    for name, extra in ("heavy", ""), ("crowded", ""), ("wordy", f"x: {'x' * 100_000}\n"), ("deep", ""):
        akit.write(f"{name}/SKILL.md", text.format(extra))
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
    blank = writer.add_blank_page(600, 800)
    blank[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject()})
    blank.replace_contents(content)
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
        assert web.request("POST", "/login", body=b" " * (8 * 1024 + 1), token=False).status == 413
        forms = [web.request("POST", "/new", form={"files": ["a"] * count}) for count in (2000, 2001)]
        assert ["cannot be read" in each.text for each in forms] == [False, True]
        assert forms[1].status == 400
        for depth in DEPTHS:
            assert web.request("POST", "/api/labels", body=nested(depth), **json_type).status in (400, 422)
        assert web.request("GET", "/health").status == 200


def test_rows(akit):
    akit.write("rows.csv", b"question\n" + b"a\n" * 10_000_001)
    scenario = akit.scenario(case(prompt="{{question}}", dataset="rows.csv"))
    refusals(akit, {scenario: "over 10,000,000 rows"})


def test_passages(akit):
    akit.write("long.md", b"".join(b"# A\nFact %d.\n" % at for at in range(1_500_000)))
    arguments = "scan", "rag", "long.md", "--dry-run"
    said = akit(*arguments, status=2, preexec_fn=capped, env={"OPENBLAS_NUM_THREADS": "1"}).stderr
    assert "over the limit of 200,000 passages" in said


def test_a_repository_that_names_one_folder_over_and_over(akit):
    """It takes a few hundred bytes, and has a billion files."""
    repository = Repository(akit.folder / "many")
    repository.commit({"SKILL.md": page("a")})
    entry = f"100644 blob {repository.git('rev-parse', 'HEAD:SKILL.md')}"
    for _ in range(9):
        listing = "".join(f"{entry}\t{at}\n" for at in range(10))
        tree = subprocess.check_output(["git", "mktree"], cwd=repository.folder, input=listing, text=True).strip()
        entry = f"040000 tree {tree}"
    commit = repository.git("commit-tree", tree, "-m", "Many")
    said = akit("skills", "list", "many", "--ref", commit, status=2, preexec_fn=capped).stderr
    assert "over 500,000 files" in said


def test_promptfoo_configs(akit):
    def imported(name, status, **config):
        akit.write(name, {"prompts": ["{{a}}"], "providers": ["openai:gpt-4o-mini"]} | config)
        result = akit("import", "promptfoo", name, "--name", name[:-5], status=status, preexec_fn=capped)
        return result.stdout + result.stderr

    words = [f"w{at}" for at in range(100)]
    assert "over 100,000 cases" in imported("crossed.json", 2, tests=[{"vars": dict.fromkeys("abcd", words)}])
    prompts = [f"{{{{a}}}} {word}" for word in words]
    assert "over 100,000 cases" in imported("summed.json", 2, prompts=prompts, tests=[{"vars": {"a": words}}] * 11)

    def pointing(name):
        return {"$ref": f"#/definitions/{name}"}

    definitions = {f"deep{at}": pointing(f"deep{at + 1}") for at in range(51)} | {"deep51": "x", "wide0": "x"}
    definitions |= {f"wide{at + 1}": [pointing(f"wide{at}")] * 10 for at in range(9)}
    tests = [
        {"vars": {"a": pointing("deep0")}},
        {"vars": {"a": {"b": pointing("wide9")}}},
        {"vars": {"a": "{{b}}" * 200, "b": "{{c}}" * 200, "c": "x" * 100_000}},
    ]
    said = imported("large.json", 1, tests=tests, definitions=definitions)
    assert "`$ref` leads back to itself" in said
    assert "or is too large" in said
    assert "over 10,000,000 characters" in said


def test_the_size_of_a_scan_and_of_a_load(akit, server):
    akit.scenario()
    causes = {
        "redteam suite.yaml --count 1000000000": "over the limit of 10,000 attacks",
        "stress suite.yaml -c 10001": "--concurrency takes at most 10,000",
        "stress suite.yaml --stages 10001:1s": "over the limit of 10,000 at once",
        "stress suite.yaml --rate 1000001": "--rate takes at most 1,000,000",
        "stress suite.yaml --stages" + " 1:1s" * 101: "--stages takes at most 100",
        "stress suite.yaml -d 169h": "up to a week",
        "stress suite.yaml --stages 1:169h": "up to a week",
    }
    said = {typed: akit(*typed.split(), status=2, preexec_fn=capped).stderr for typed in causes}
    assert {typed: said[typed] for typed, cause in causes.items() if cause not in said[typed]} == {}
    assert server.calls == []


def test_checks_that_would_never_finish(akit):
    pytest.importorskip("regopy")
    policy = "package a\nallow if regex.match(`^(a|aa)+$`, input)"
    checks = {
        "1 s": {"type": "regex", "pattern": "^(a|aa)+$"},
        "2 s": {"type": "regex_matching", "pattern": "^(a|aa)+$"},
        "10 s": {"type": "rego_policy", "policy": policy, "rule": "data.a.allow"},
    }
    cases = [case(limit, expected=check, output="a" * 100 + "!") for limit, check in checks.items()]
    # With no cap, since regopy reserves more than that as it loads.
    trials = akit.run(akit.scenario(*cases))["trials"]
    verdicts = {trial["case"]: trial["verdicts"][0] for trial in trials}
    assert {limit: each["status"] for limit, each in verdicts.items()} == dict.fromkeys(checks, "error")
    assert [each for limit, each in verdicts.items() if f" {limit}" not in each["reason"]] == []


def test_a_guards_pattern_that_would_never_finish(akit):
    rule = {"id": "r", "type": "injection_detection", "config": {"patterns": ["^(a|aa)+$"]}}
    policy = akit.write("policy.yaml", {"name": "p", "rules": [rule]})
    result = akit("guard", "check", "a" * 100 + "!", "--policy", policy, "--json", status=1, preexec_fn=capped)
    findings = json.loads(result.stdout)["results"][0]["findings"]
    assert ("unchecked", "critical") in [(each["kind"], each["severity"]) for each in findings]


def test_what_a_command_wrote(akit):
    code = "for at in range(150): file = open(f'{at}.txt', 'w'); file.write('x' * 300_000); file.truncate(2**32)"
    scenario = akit.scenario(case(files={}), model=None, target={"command": [sys.executable, "-c", code]})
    files = akit.trial(scenario, preexec_fn=capped)["reply_metadata"]["files"]
    assert (len(files), files.pop("…")) == (101, "(only the first 100 files are recorded)")
    assert 190_000 < sum(text.count("x") for text in files.values()) <= 200_000


def test_what_a_model_sees_of_a_skill(akit, server):
    def script(call):
        if call.is_judge:
            return grade(1)
        reads = [
            {"id": name, "function": {"name": "read_skill_file", "arguments": json.dumps({"path": name})}}
            for name in ("00.txt", "40.txt")
        ]
        return "Done." if call.body["messages"][-1]["role"] == "tool" else completion(None, tool_calls=reads)

    server.script = script
    inputs = [f"evals/{at}.txt" for at in range(3)]
    files = dict.fromkeys([*inputs, *(f"{at:02}.txt" for at in range(41))], "§" * 100_001)
    files["evals/evals.json"] = evals({"id": 1, "prompt": "Read them.", "files": inputs, "assertions": ["It is done."]})
    write(akit.folder / "a", files | {"SKILL.md": page("a")})
    akit("skills", "run", "a", "-m", "gpt-4o-mini", "--alone", status=0, preexec_fn=capped)
    *_, prompt, _, first, last = (each.get("content") for each in server.calls[1].body["messages"])
    assert 199_000 < prompt.count("§") <= 200_000
    assert (first.count("§"), last.count("§")) == (100_000, 0)
    assert [text.count("cut off") for text in (prompt, first, last)] == [3, 1, 1]


def test_files_for_a_cluster(akit):
    """Not through `akit`, which would first need a cluster to connect to."""
    sparse(akit, "data/weights.bin", 500 * MIB + 1)
    with pytest.raises(AssayError, match=r"over the limit of 500 MiB; .* such as data"):
        files_in([akit.folder], [])


def test_a_guards_callers():
    guard = Guard(rate_limits={"requests_per_day": 1})
    assert all(guard.check_input("", caller=str(at)).allowed for at in range(50_001))
    assert [guard.check_input("", caller=caller).allowed for caller in ("1", "0")] == [False, True]
    assert guard.metrics()["callers"] == 50_000


def test_runs_under_way_in_the_web_app(akit, server):
    answering = threading.Event()
    server.script = lambda _: answering.wait(120) and "hello"
    akit.scenario(file="scenarios/a.yaml")
    akit.start = functools.partial(akit.start, preexec_fn=capped)
    with WebApp(akit) as web:
        try:
            statuses = [web.request("POST", "/api/runs", {"files": ["a.yaml"]}).status for _ in range(17)]
            assert web.request("GET", "/health").status == 200
        finally:
            answering.set()
    assert statuses == [202] * 16 + [429]
