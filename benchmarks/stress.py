"""Holds `akit stress` to a stand-in's known timings and capacity, and times it beside the floor."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from run import AKIT, HERE, Workload, standin, write_suite


def launch(command, server):
    with standin(server) as url, tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        env = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "NO_PROXY": "*"}
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        assert process.returncode == 0, command
        output.seek(0)
        return output.read(), seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def stress(file, flags, server=""):
    output, seconds, mebibytes = launch([AKIT, "stress", file, "--json", *flags.split()], server)
    return json.loads(output) | {"seconds": seconds, "mebibytes": mebibytes}


def main(folder):
    few, many = folder / "few.yaml", folder / "many.yaml"
    write_suite(few, Workload("", 0), range(20))
    write_suite(many, Workload("", 0), range(10_000))

    run = stress(few, "-c 100 -d 10 --ramp-up 0 --stream", "--median-ms 100 --token-ms 10")
    first, gap = run["ttft_ms"], run["itl_ms"]
    print(f"100 streams: first token {first['p50'] - 100:+.1f} ms at p50 and {first['p99'] - 100:+.1f} ms at p99")
    print(f"             between tokens {gap['p50'] - 10:+.2f} ms at p50")

    run = stress(few, "--rate 20 -d 10", "--median-ms 200 --slots 2")
    print(f"20 a second at a server that takes 10: the slowest took {run['latency_ms']['max'] / 1000:.1f} s of 10.1")

    for server, known in (("--median-ms 200 --slots 2", 10), ("--median-ms 100 --slots 37", 370), ("--rate 50", 50)):
        run = stress(few, "--find-capacity --slo p95<2s errors<1%", server)
        found = run["capacity_per_second"]
        print(f"capacity of {known} a second ({server}): {found / known - 1:+.1%}, in {run['seconds']:.0f} s")

    reported, whole = [], []
    for _ in range(9):  # in pairs, so that both meet the same noise
        run = stress(few, "-c 64 -n 10000 --ramp-up 0")
        _, floor_s, _ = launch([sys.executable, HERE / "floor.py", many, "64"], "")
        reported.append(run["requests_per_second"] * floor_s / 10_000)
        whole.append(floor_s / run["seconds"])
    print(f"requests a second, 64 at once: {statistics.median(reported):.2f}× the floor's")
    print(f"             with start-up and the report: {statistics.median(whole):.2f}×")

    for requests in (100_000, 1_000_000):
        run = stress(few, f"-c 64 -n {requests} --ramp-up 0")
        print(f"{requests:,} requests: {run['mebibytes']:.0f} MiB, {run['requests_per_second']:,.0f} a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
