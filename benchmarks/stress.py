"""Holds `akit stress` to a stand-in's known timings and capacity, and times it beside the floor."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from run import AKIT, HERE, standin, timed, write_suite


def launch(command, server):
    with standin(server) as url, tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        env = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "NO_PROXY": "*"}
        cost = timed(command, folder, env, output, errors=subprocess.DEVNULL)
        output.seek(0)
        return output.read(), cost


def stress(file, flags, server=""):
    output, cost = launch([AKIT, "stress", file, "--json", *flags.split()], server)
    return json.loads(output) | cost._asdict()


def rows(folder):
    few, many = folder / "few.yaml", folder / "many.yaml"
    write_suite(few, 20)
    write_suite(many, 10_000)

    run = stress(few, "-c 100 -d 10 --ramp-up 0 --stream", "--median-ms 100 --token-ms 10")
    first, gap = run["ttft_ms"], run["itl_ms"]
    yield "100 streams, first token at 100 ms: p50, p99", f"{first['p50']:.1f} ms, {first['p99']:.1f} ms"
    yield "Their tokens 10 ms apart: p50", f"{gap['p50']:.2f} ms"

    run = stress(few, "--rate 20 -d 10", "--median-ms 200 --slots 2")
    yield (
        "20 a second at a server that takes 10, so the slowest waits 10.1 s",
        f"{run['latency_ms']['max'] / 1000:.1f} s",
    )

    for server, known in (("--median-ms 200 --slots 2", 10), ("--median-ms 100 --slots 37", 370), ("--rate 50", 50)):
        run = stress(few, "--find-capacity --slo p95<2s errors<1%", server)
        found = f"{run['capacity_per_second']:.1f}, in {run['seconds']:.0f} s"
        yield f"A capacity of {known} a second, set by {'429s' if 'rate' in server else 'a queue'}", found

    reported, whole = [], []
    for _ in range(9):  # in pairs, so that both meet the same noise
        run = stress(few, "-c 64 -n 10000 --ramp-up 0")
        floor_s = launch([sys.executable, HERE / "floor.py", many, "64"], "")[1].seconds
        reported.append(run["requests_per_second"] * floor_s / 10_000)
        whole.append(floor_s / run["seconds"])
    yield "Requests a second ÷ the floor's, 64 at once", f"{statistics.median(reported):.2f}×"
    yield "The same, with start-up and the report", f"{statistics.median(whole):.2f}×"

    for requests in (100_000, 1_000_000):
        run = stress(few, f"-c 64 -n {requests} --ramp-up 0")
        yield f"{requests:,} requests", f"{run['requests_per_second']:,.0f} a second, {run['mebibytes']:.0f} MiB"


if __name__ == "__main__":
    print("| Load test | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for title, result in rows(Path(scratch)):
            print(f"| {title} | {result} |", flush=True)
