"""Times whole processes on SQLite and on a PostgreSQL that it starts on loopback, and prints a Markdown table."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace
from run import AKIT, HERE, standin, write_suite

from assaykit.sdk.project import Project
from assaykit.store.store import Batch

sys.path.append(str(HERE.parent / "tests"))
from postgres import Postgres

RUNS, SUITES = 10_000, 50


class Bench:
    """A project with a store of its own."""

    def __init__(self, folder, url, env):
        self.folder, self.place, self._env = folder, url or folder / ".assaykit", env
        (folder / "assaykit.yaml").write_text(f"storage: {{url: '{url}'}}" if url else "{}")
        self.store().close()

    def store(self):
        return Project(bare=True).open_store(self.place)

    def seconds(self, *arguments):
        began = time.perf_counter()
        result = subprocess.run([AKIT, *arguments], cwd=self.folder, env=self._env, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"akit {arguments[0]} failed:\n{result.stdout}{result.stderr}")
        return time.perf_counter() - began

    def suite(self, cases):
        write_suite(file := self.folder / "suite0.yaml", cases)
        return file


def paired(first, second, rounds):
    return statistics.median(first() / second() for _ in range(rounds))


def history(new):
    full, empty = new(), new()
    full.seconds("run", full.suite(10))
    with full.store() as store:
        run = store.run("latest")
        trials = list(store.trials(run.id))
        for index in range(1, RUNS):
            name = f"suite{index % SUITES}"
            setup = replace(run.setup, planned={name: len(trials)})
            older = replace(run, id=os.urandom(6).hex(), name=name, started_at=run.started_at - index, setup=setup)
            batch = Batch(run.progress, [replace(trial, suite=name) for trial in trials])
            store.write(older.id, store.create(older), [batch])
    for flags in ([], ["-s", "suite7"]):
        ratio = paired(*(lambda each=each, flags=flags: each.seconds("history", *flags) for each in (full, empty)), 15)
        yield f"`{' '.join(['history', *flags[:1]])}` of {RUNS:,} runs", "an empty store", ratio


def writing(new, new_sqlite):
    def run(bench):
        return bench.seconds("run", bench.suite(10_000), "-c", "64")

    yield "Workload B", "SQLite", paired(lambda: run(new()), lambda: run(new_sqlite()), 7)


def comparing(new):
    bench = new()
    run_s = min(bench.seconds("run", bench.suite(100_000), "-c", "64") for _ in range(2))
    with bench.store() as store:
        ids = [run.id for run in store.runs()]
    ratio = paired(lambda: bench.seconds("compare", *ids), lambda: run_s, 3)
    yield "`compare` of two 100,000-trial runs", "the quicker run", ratio


def main():
    print("| Store | Workload | Against | Ratio |\n|---|---|---|---|")
    with contextlib.ExitStack() as stack:
        env = os.environ | {"OPENAI_BASE_URL": stack.enter_context(standin("")), "OPENAI_API_KEY": "unused"}
        postgres = stack.enter_context(Postgres(settings=()))  # as installed, so each commit waits for the disk

        def new_sqlite(url=None):
            return Bench(Path(stack.enter_context(tempfile.TemporaryDirectory())), url, env | {"NO_PROXY": "*"})

        def new_postgres():
            return new_sqlite(postgres.new_database())

        for name, workloads in {
            "SQLite": [history(new_sqlite), comparing(new_sqlite)],
            "PostgreSQL": [history(new_postgres), writing(new_postgres, new_sqlite), comparing(new_postgres)],
        }.items():
            for workload, against, ratio in (row for rows in workloads for row in rows):
                print(f"| {name} | {workload} | {against} | {ratio:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
