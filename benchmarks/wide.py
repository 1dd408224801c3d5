"""Times every feature through each of its interfaces, at a usual size and at ten times that, and prints Markdown."""

import argparse
import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import inputs
from run import AKIT, HERE, Cost, cost_of, standin, timed, write_suite

sys.path.append(str(HERE.parent / "tests"))
import ragmodel
from scripted import Server
from webapp import WebApp
from workspace import Workspace

SHORT, LONG = "--distinct --words 60 --word слово", "--distinct --words 1000 --word 日本語"
PASSED, LAST = "{n:,} passed", "Guest {last}\\."


class Way(NamedTuple):
    """One interface's way to do a job. `proof` is a pattern that its output or its files must hold."""

    interface: str
    act: Callable[[Workspace, dict], Cost]
    proof: str = ""
    floor: "Way | None" = None  # in place of the job's


def process(interface, command, proof="", statuses=(0,), floor=None):
    def act(akit, names):
        with (names["out"] / "output").open("w+b") as output:
            return timed([str(word).format(**names) for word in command], akit.folder, akit.env, output, statuses)

    return Way(interface, act, proof, floor)


def cli(line, proof, statuses=(0,)):
    return process("CLI", [AKIT, *shlex.split(line)], proof, statuses)


def sdk(program):
    """The program asserts its own proof."""
    return process("SDK", [sys.executable, "-c", f"import assaykit as ak\n{program}"])


def pytest(flags="", proof="{n} passed"):
    """Its floor is pytest with as many empty tests."""

    def empty_tests(akit, names):
        test = f"import pytest\n@pytest.mark.parametrize('n', range({names['n']}))\ndef test(n): pass"
        akit.write("test_floor.py", test)
        return process("", [*command, "test_floor.py"]).act(akit, names)

    command = [sys.executable, "-m", "pytest", "-q", *flags.split()]
    ours = [*command, "-p", "assaykit", "--assaykit", "--assaykit-concurrency=64", "scenarios"]
    return process("pytest", ours, proof, floor=Way("", empty_tests, proof))


def web(path, proof, data=None):
    """The first such request to a new server. A run that it starts is awaited."""

    def act(akit, names):
        with WebApp(akit) as app:
            app.request("GET", "/baselines")  # loads what all pages share
            body = data and data(akit, names)
            began = time.perf_counter()
            answer = app.request("POST" if data else "GET", path.format(**names), body)
            assert answer.status < 300, answer.text
            if answer.status == 202:
                run = f"/api/runs/{answer.json()['id']}"
                while (answer := app.request("GET", run)).json()["status"] == "running":
                    time.sleep(0.05)
            seconds = time.perf_counter() - began
            (names["out"] / "output").write_text(answer.text, encoding="utf-8")
            app.process.terminate()
            return cost_of(os.wait4(app.process.pid, 0)[2], seconds)

    return Way("web", act, proof)


def all_files(akit, _):
    return {"files": [file.name for file in akit.folder.glob("scenarios/*.yaml")]}


def calls(each):
    """A floor: so many bare calls for each unit of the size."""

    def act(akit, names):
        write_suite(file := names["out"] / "floor.yaml", each * names["n"])
        with (names["out"] / "output").open("w+b") as output:
            return timed([sys.executable, HERE / "floor.py", file, "64"], names["out"], akit.env, output)

    return Way("", act, "passed")


def bare(program):
    return process("", [sys.executable, "-c", f"import gc, glob, msgspec, sqlite3, yaml_rs\ngc.disable()\n{program}"])


PARSE = bare("for name in glob.glob('**/*.yaml', recursive=True): yaml_rs.loads(open(name).read())")
READ = bare(
    "query = 'select info, trace, verdicts from trials where run_id = ?'\n"
    "for row in sqlite3.connect('.assaykit/assaykit.db').execute(query, ['{a}']): [*map(msgspec.json.decode, row)]"
)


class Job(NamedTuple):
    name: str
    project: Callable
    size: int
    floor: Way | None
    ways: list[Way]
    replies: str | None = SHORT  # options of the stand-in; None for a model that writes questions on documents


RUN = [
    cli("run -c 64", PASSED),
    sdk("assert ak.load().run_sync(max_concurrency=64).passed_count == {n}"),
    pytest(),
    web("/api/runs", '"pass":{n},', all_files),
]
BUILT = """
turn = lambda scenario, at: scenario.interact(f"Привет, гость {{at}}").check(ak.Contains(values=["hello"]))
suite = ak.Suite("built", [turn(turn(turn(turn(ak.Scenario(f"c{{at}}"), at), 1), 2), 3) for at in range({n})])
assert sum(len(each.final_trace.interactions) for each in suite.run_sync("gpt-4o-mini").results if each) == 4 * {n}
"""
GUARDED = """
import json, assaykit.guard
guard = assaykit.guard.Guard()
assert sum(not guard.check_input(json.loads(row)["text"]).allowed for row in open("rows.jsonl")) == {n} // 10
"""
SCANNED = """
import assaykit.scan, model
found = assaykit.scan.tabular_scan(model.predict, "rows.csv", target="y").findings
assert any("東京" in each.slice for each in found)
"""
# fmt: off
JOBS = [
    Job("run, 10 kB replies", inputs.plain, 500, calls(1), RUN[:2], LONG),
    Job("run, 10 kB replies, redacted", inputs.plain, 500, calls(1), [cli("run -c 64 --redact", PASSED)], LONG),
    Job("run, ten checks", inputs.checked, 1000, calls(1), RUN[:2]),
    Job("run, judged", inputs.judged, 1000, calls(2), RUN),
    Job("run, four turns", inputs.conversations, 500, calls(4), [RUN[0], sdk(BUILT)]),
    Job("run, two cases a file", inputs.small_files, 500, calls(1), RUN),
    Job("run, CSV dataset", inputs.dataset, 5000, calls(1), RUN[:2]),
    Job("validate, ten checks", inputs.checked, 1000, PARSE, [
        cli("validate scenarios --json", '"cases": ?{n}\\b'),
        sdk("assert ak.validate('scenarios').results[0].cases == {n}"),
        pytest("--collect-only", "{n} tests collected"),
    ]),
    Job("validate, two cases a file", inputs.small_files, 500, PARSE, [
        cli("validate scenarios", "{half:,} of {half:,} files valid"),
    ]),
    Job("validate, CSV dataset", inputs.dataset, 5000, None, [cli("validate scenarios --json", '"cases": ?{n}\\b')]),
    Job("dry run, judged", inputs.judged, 1000, PARSE, [
        cli("run --dry-run", "{n:,} trials"),
        web("/api/estimates", '"trials":{n},', all_files),
    ]),
    Job("show", inputs.stored, 1000, READ, [
        cli("show {a}", "{tenth:,} failed"),
        sdk("assert len(ak.open_run('{a}').results) == {n}"),
        web("/runs/{a}/trials", "sorry"),
    ]),
    Job("show, search with no match", inputs.stored, 1000, READ, [
        web("/api/runs/{a}/trials?q=%D0%BD%D0%B8%D1%87%D0%B5%D0%B3%D0%BE", '"trials":\\[\\]'),
    ]),
    *(
        Job(f"report, {form}", inputs.stored, 1000, READ, [cli(f"report {{a}} -f {form} -o {{out}}", proof), *others])
        for form, proof, *others in [
            ("html", LAST, sdk("ak.open_run('{a}').to_html('{out}/run.html')")._replace(proof=LAST),
                web("/api/runs/{a}/export?format=html", LAST)),
            ("json", LAST), ("jsonl", LAST), ("csv", LAST), ("junit", 'tests="{n}"'),
            ("markdown", "{tenth:,} failed"), ("sarif", "row/{last_failed}"),
        ]
    ),
    Job("compare", inputs.stored, 1000, READ, [
        cli("compare {a} {b} --json", '"inconclusive"'),
        sdk("assert len(ak.compare('{a}', '{b}').worse) == {tenth}"),
        web("/api/compare?a={a}&b={b}", '"inconclusive"'),
    ]),
    Job("baseline, export", inputs.stored, 1000, READ, [cli("baseline export {out}/held.json", "row/{last}")]),
    Job("baseline, gated run", inputs.stored, 1000, calls(1), [
        cli("run -c 64 --judge gpt-4o-mini --baseline --min-pass-rate 0.5", "WORSE +main"),
    ]),
    Job("label", inputs.stored, 1000, READ, [
        cli("label {a} -n 50 --export-labels {out}/labels.csv", "Guest"),
        web("/api/runs/{a}/queue?n=50", "Guest"),
    ]),
    Job("calibrate", inputs.stored, 1000, READ, [
        cli("calibrate {a} --json", '"labelled": ?30'),
        sdk("print(ak.calibrate('{a}'))")._replace(proof="labels on 30 of {n:,}"),
        web("/api/runs/{a}/calibration", '"labelled": ?30'),
    ]),
    Job("rescore, another judge", inputs.stored, 1000, calls(1), [
        cli("rescore {b} --judge gpt-4o -c 64", "{tenth:,} failed", statuses=(1,)),
        sdk("assert ak.load().run_sync(rescore='{b}', judge='gpt-4o').failed_count == {tenth}"),
    ]),
    Job("history", inputs.many_runs, 50, None, [cli("history", "main +passed"), web("/", "/runs/[0-9a-f]{{12}}")]),
    Job("red team, repeats", inputs.one_case, 1, calls(158), [
        cli("redteam -m gpt-4o-mini --repeat {n}", "data-leak +0 of", statuses=(0, 1)),
        sdk("from assaykit.scan import *\n"
            "assert len(vulnerability_scan_sync('gpt-4o-mini', repeat={n}).results) >= 125 * {n}"),
        web("/api/runs", '"status":"complete"',
            lambda _, names: {"files": ["main.yaml"], "kind": "redteam", "repeat": names["n"]}),
    ], LONG),
    Job("skills list", inputs.skills, 50, None, [
        cli("skills list skills --json", "skill-{last}"),
        sdk("import assaykit.skills\nassert len(assaykit.skills.discover('skills', allow_paths=True).skills) == {n}"),
        web("/api/skills", "skill-{last}"),
    ]),
    Job("skills run", inputs.imported_skill, 50, calls(12), [
        cli("skills run skills/greeting -m gpt-4o-mini --json", '"pass": ?{twice},'),
        sdk("from assaykit.skills import SkillEval\n"
            "assert len(SkillEval('skills/greeting', 'gpt-4o-mini').run_sync().results) == {twice}"),
        web("/api/skills/greeting/runs", '"pass":{twice},', lambda *_: {"model": "openai:gpt-4o-mini"}),
    ]),
    Job("guard", inputs.texts, 500, None, [cli("guard eval rows.jsonl", "{tenth:,} of {tenth:,};"), sdk(GUARDED)]),
    Job("stress", inputs.one_case, 2000, calls(1), [
        cli("stress scenarios/main.yaml -c 64 -n {n} --ramp-up 0 --json", '"requests": ?{n},'),
        sdk("from assaykit.stress import LoadTest\n"
            "test = LoadTest('scenarios/main.yaml', concurrency=64, requests={n}, ramp_up=0)\n"
            "assert test.run_sync().requests == {n}"),
    ]),
    Job("RAG scan, chunks", inputs.documents, 1000, None, [
        cli("scan rag docs --languages ru --kinds simple double --judge gpt-4o-mini --json "
            "--save-suite {out}/questions.yaml", '"kept": ?48'),
        sdk("from assaykit.scan import generate_testset\n"
            "assert len(generate_testset('docs', 48, 'ru', kinds=['simple', 'double'], judge='gpt-4o-mini', "
            "embedder='text-embedding-3-small')) == 48"),
    ], None),
    Job("tabular scan, rows", inputs.table, 5000, None, [
        cli("scan tabular rows.csv --model-file model.py:predict --target-column y", "東京", statuses=(1,)),
        sdk(SCANNED),
    ]),
    Job("promptfoo import", inputs.promptfoo, 500, PARSE, [cli("import promptfoo -o {out}", LAST)]),
]
# fmt: on


@contextlib.contextmanager
def model(replies):
    if replies:
        with standin(replies) as url:
            yield url
    else:
        with Server() as server:
            server.script = lambda call: server.calls.clear() or ragmodel.script(call)
            yield server.url


class Bench:
    def __init__(self, folder, rounds):
        self._folder, self._rounds, self._projects = folder, rounds, {}

    def rows(self, job, ways):
        with model(job.replies) as url:
            projects = [self._project(job.project, size, url) for size in (job.size, 10 * job.size)]
            for way in ways:
                (usual, usual_floor), (large, large_floor) = (self._best(way, job, *each) for each in projects)
                ratios = (
                    f"{usual.seconds / usual_floor:.1f}×, {large.seconds / large_floor:.1f}×" if usual_floor else ""
                )
                times = f"{usual.seconds:.2f}, {large.seconds:.2f} | {ratios} | {large.seconds / usual.seconds:.1f}×"
                memory = f"{large.mebibytes:.0f} | {large.mebibytes / usual.mebibytes:.1f}×"
                yield f"| {job.name} | {way.interface} | {job.size:,} | {times} | {memory} |"

    def _project(self, fill, n, url):
        """Jobs with the same input share one."""
        akit = Workspace(self._folder / f"{fill.__name__}-{n}", url, self._folder / "cache")
        akit.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        if akit.folder not in self._projects:
            akit.write("assaykit.yaml", "{}")
            numbers = {"n": n, "last": n - 1, "half": n // 2, "tenth": n // 10, "twice": 2 * n}
            numbers["last_failed"] = n - 10
            self._projects[akit.folder] = numbers | (fill(akit, n) or {})
        return akit, self._projects[akit.folder]

    def _best(self, way, job, akit, names):
        """The quickest of its rounds, and the seconds of the quickest of its floor's, which take turns with them."""
        floor = way.floor or job.floor
        pairs = [[each and self._once(each, akit, names) for each in (way, floor)] for _ in range(self._rounds)]
        return min(ours for ours, _ in pairs), floor and min(other.seconds for _, other in pairs)

    def _once(self, way, akit, names):
        with contextlib.suppress(OSError):  # forgets this process's peak memory, which Linux hands on to its children
            Path("/proc/self/clear_refs").write_text("5")
        with tempfile.TemporaryDirectory() as out:
            cost, proof = way.act(akit, names | {"out": Path(out)}), way.proof.format(**names)
            if proof and subprocess.call(["grep", "-rqE", proof, out]):
                sys.exit(f"in {akit.folder.name}, {proof} is missing:\n{Path(out, 'output').read_text()[-1500:]}")
        return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the jobs whose names start with one of these")
    parser.add_argument("--through", nargs="+", choices=["CLI", "SDK", "pytest", "web"], help="only these interfaces")
    parser.add_argument("--rounds", type=int, default=1, help="take the quickest of so many")
    options = parser.parse_args()
    if not (jobs := [job for job in JOBS if job.name.startswith(tuple(options.names) or "")]):
        parser.error(f"the jobs are: {'; '.join(job.name for job in JOBS)}")
    print("| Job | Through | Size | Seconds at 1×, 10× | ÷ floor | Growth | Peak MiB at 10× | Growth |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.rounds)
        list(bench.rows(Job("warm-up", inputs.one_case, 1, None, []), [cli("run", "1 passed")]))  # looks up the price
        for job in jobs:
            if ways := [way for way in job.ways if way.interface in (options.through or [way.interface])]:
                for row in bench.rows(job, ways):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
