"""Times whole `akit run` processes beside the floor and a peer, and prints Markdown tables."""

import argparse
import contextlib
import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
AKIT = Path(sys.executable).with_name("akit")
CASE = """  - id: c{0}
    prompt: Say hello to guest {0}
    expected:
      type: contains
      values: [hello]
      mode: any
"""


@dataclass
class Workload:
    name: str
    cases: int
    server: str = ""
    flags: str = "-c 64"
    rounds: int = 5
    peer: bool = False
    priced: bool = True
    best_s: float | None = None  # stands in for the floor, which cannot cope with a rate limit


WORKLOADS = [
    Workload("A. 1 case", 1, rounds=21, peer=True),
    Workload("B. 10,000 cases", 10_000, rounds=9, peer=True),
    Workload("C. 2,000 cases, uneven latency", 2000, "--median-ms 200 --sigma 0.6", rounds=3, peer=True),
    Workload(
        "D. 500 cases, rate limit, no `-c`", 500, "--median-ms 300 --sigma 0.6 --rate 50", "", 3, peer=True, best_s=9.5
    ),
    Workload("100,000 cases", 100_000, rounds=3),
    Workload("B with no `-c`", 10_000, flags=""),
    Workload("B with `--json`, JUnit and a cold cache", 10_000, flags="-c 64 --json --export junit --cache"),
]


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def write_suite(file, count):
    with file.open("w") as stream:
        stream.write(f"name: {file.stem}\nmodel: gpt-4o-mini\ncases:\n")
        stream.writelines(map(CASE.format, range(count)))


def cost_of(usage, seconds):
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def timed(command, folder, env, output, statuses=(0,), errors=subprocess.STDOUT):
    """A whole process. On Linux its peak memory is never below this one's, so keep this one small."""
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        output.seek(0)
        sys.exit(f"{command} exited with {process.returncode}:\n{output.read(5000).decode(errors='replace')}")
    return cost_of(usage, seconds)


@contextlib.contextmanager
def standin(options):
    command = [sys.executable, HERE / "standin.py", *options.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()


def measure(command, workload):
    """One run, in an empty folder and against a new server."""
    with standin(workload.server) as url, tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        env = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "NO_PROXY": "*", "DO_NOT_TRACK": "1"}
        cost = timed(command, folder, env, output)
        output.seek(0)
        text = output.read(200_000).decode(errors="replace")
        with contextlib.closing(http.client.HTTPConnection(url.split("/")[2])) as connection:
            connection.request("GET", "/")
            counts = json.load(connection.getresponse())
    if workload.priced and "cost unknown" in text:
        sys.exit(f"{workload.name}: {command[:2]} did not price its calls:\n{text}")
    return cost._asdict() | {
        "passed": int(re.search(r"(?m)^(?:PASSED  )?([\d,]+) passed", text)[1].replace(",", "")),
        "refused": counts["refused"] / max(1, sum(counts.values())),
    }


def row(workload, folder, peer_python):
    write_suite(whole := folder / "whole.yaml", workload.cases)
    ours, ratios = [], []
    for _ in range(workload.rounds):  # in pairs, so that both meet the same noise
        ours.append(measure([AKIT, "run", whole, *workload.flags.split()], workload))
        floor_s = workload.best_s or measure([sys.executable, HERE / "floor.py", whole, "64"], workload)["seconds"]
        ratios.append(ours[-1]["seconds"] / floor_s)
    assert all(each["passed"] == workload.cases for each in ours)
    median = {key: statistics.median(each[key] for each in ours) for key in ours[0]}
    against_peer = ""
    if workload.peer and peer_python:
        peer = measure(
            [peer_python, HERE / "peer.py", str(workload.cases), "64" if workload.flags else "500"], workload
        )
        against_peer = f"{peer['seconds'] / median['seconds']:.1f}×"
        against_peer += f", but only {peer['passed']} pass" if peer["passed"] < workload.cases else ""
    refused = f", {median['refused']:.0%} refused" if median["refused"] else ""
    against_floor = f"{statistics.median(ratios):.2f}×{refused}"
    return (
        f"| {workload.name} | {median['seconds']:.2f} | {against_floor} | {against_peer} | {median['mebibytes']:.0f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=os.path.abspath, help="a Python that has pydantic-evals and openai")
    parser.add_argument("--only", default="", help="the workloads whose names start with this")
    options = parser.parse_args()
    print("| Workload | Seconds | Time ÷ floor | pydantic-evals' time ÷ ours | Peak MiB |\n|---|---|---|---|---|")
    for workload in WORKLOADS:
        if workload.name.startswith(options.only):
            with tempfile.TemporaryDirectory() as folder:
                print(row(workload, Path(folder), options.peer_python), flush=True)


if __name__ == "__main__":
    main()
