"""Prints what a Ray cluster gains on a CPU-heavy target, and how many trials a second its driver can keep up with.

The cluster has two nodes of one CPU each, on this machine. The driver shares those CPUs here, so its ceiling is
worked out from its own CPU time: what one more trial adds to it, between a small run and a large one.
"""

import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from ray_cluster import LocalCluster

ROUNDS = 3
APP = """
def heavy(prompt):
    return f"hello {sum(number * number for number in range(3_000_000))}"

def instant(prompt):
    return prompt
"""
POOL = """
from multiprocessing import Pool
from app import heavy

with Pool(2) as pool:
    pool.map(heavy, [""] * 400, 1)
"""
CASE = {"id": "one", "prompt": "hello", "expected": {"type": "contains", "values": ["hello"]}}


def run(folder, env, function, trials, *flags):
    """Seconds from start to exit, and the CPU seconds of that process."""
    command = [sys.executable, "-m", "assaykit", "run", "suite.yaml", "--target", f"app:{function}"]
    began = time.perf_counter()
    process = subprocess.Popen(
        [*command, "--repeat", str(trials), *flags],
        cwd=folder,
        env=os.environ | env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "a trial did not pass"
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime


def main():
    with LocalCluster() as cluster, tempfile.TemporaryDirectory() as folder:
        cluster.add_node()
        cluster.add_node()
        Path(folder, "app.py").write_text(APP)
        Path(folder, "suite.yaml").write_text(json.dumps({"name": "bench", "cases": [CASE]}))
        on = "--cluster", cluster.address
        pool = functools.partial(subprocess.run, [sys.executable, "-c", POOL], cwd=folder, check=True)

        def medians(*arguments):
            return [
                *map(
                    statistics.median, zip(*(run(folder, cluster.env, *arguments) for _ in range(ROUNDS)), strict=True)
                )
            ]

        (alone, _), (spread, _) = medians("heavy", 400), medians("heavy", 400, *on)
        print("| 400 trials of a CPU-heavy function | Seconds, start to exit |\n|---|---|")
        print(f"| No cluster | {alone:.1f} |\n| Two workers | {spread:.1f} ({alone / spread:.2f}× as fast) |")
        floor = statistics.median(timeit.repeat(pool, number=1, repeat=ROUNDS))
        print(f"| The function alone, in `multiprocessing.Pool(2)` | {floor:.1f} ({alone / floor:.2f}× as fast) |")
        start_s, start_cpu_s = medians("instant", 2, *on)
        print(f"\nA run of two trials takes {start_s:.1f} s.\n", flush=True)

        print("| Instant function | Trials a second here | Driver's CPU µs a trial | Ceiling, trials a second |")
        print("|---|---|---|---|")
        for name, trials, flags in (("One call a worker", 10_000, ()), ("`-c 256`", 50_000, ("-c", "256"))):
            seconds, cpu_s = medians("instant", trials, *on, *flags)
            each_s = (cpu_s - start_cpu_s) / trials
            print(
                f"| {name} | {trials / (seconds - start_s):,.0f} | {each_s * 1e6:.0f} | {1 / each_s:,.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
