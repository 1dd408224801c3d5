"""Runs `akit run` against a server that spoils a tenth of its calls, and holds each result to what the server did."""

import argparse
import asyncio
import contextlib
import json
import os
import random
import re
import socket
import struct
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from standin import Client, completion, response, stream_of

SHARE = 0.1
MODES = {
    "plain": [],
    "judged": [],
    "streamed": ["--stream"],
    "killed": [],
}
FAULTS = (
    *("reset", "hang-up", "stall", "stall in the body", "429", "429 with a hint", "500", "HTML", "empty body"),
    *("cut JSON", "short body", "error in a 200", "cut stream", "unfinished stream", "error in a stream"),
)


def is_wrong(number):
    return number % 10 == 3


def is_doomed(number):
    """Every call for these is spoilt, so that some cases always run out of retries."""
    return number % 1000 == 7


def whole(body, kind="application/json"):
    return b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\ncontent-length: %d\r\n\r\n%s" % (kind.encode(), len(body), body)


class Saboteur:
    """Whatever it spoils holds a passing answer or verdict, so a client that reads it gives a false pass."""

    def __init__(self):
        self.chance = random.Random(0)
        self.faults = Counter()
        self.answered, self.judged = Counter(), Counter()  # whole replies, for each case

    def serve(self, request, transport):
        number, is_judge = int(re.search(rb"guest (\d+)", request)[1]), b"response_format" in request
        passing = '{"reason": "It greets.", "score": 1}' if is_judge else f"hello guest {number}."
        if is_doomed(number) or self.chance.random() < SHARE:
            self.faults[fault := self.chance.choice(FAULTS)] += 1
            self.spoil(fault, passing, transport)
            return
        (self.judged if is_judge else self.answered)[number] += 1
        if is_judge:
            text = '{"reason": "It is rude.", "score": 0}' if b"Go away" in request else passing
        else:
            text = passing + " Go away." * is_wrong(number)
        transport.write(b"".join(stream_of([text[:9], text[9:]])) if b'"stream":true' in request else completion(text))

    def spoil(self, fault, passing, transport):
        reply, error = completion(passing), {"error": {"message": passing}}
        body, begun = reply.partition(b"\r\n\r\n")[2], stream_of([passing, ""])[0]
        event = f"data: {json.dumps({'choices': [{'delta': {'content': passing}}]})}\n\n".encode()
        sent = {
            "stall in the body": reply[:-5],
            "429": response(error, "429 Too Many Requests"),
            "429 with a hint": response(error, "429 Too Many Requests", "retry-after: 1\r\n"),
            "500": reply.replace(b"200 OK", b"500 Internal Server Error"),
            "HTML": whole(f"<html>{passing}</html>".encode(), "text/html"),
            "empty body": whole(b""),
            "cut JSON": whole(body[: body.index(b"finish_reason")]),
            "short body": reply[:-5],
            "error in a 200": whole(json.dumps(json.loads(body) | error).encode()),
            "cut stream": begun,
            "unfinished stream": whole(event, "text/event-stream"),
            "error in a stream": whole(
                event + f"data: {json.dumps(error)}\n\ndata: [DONE]\n\n".encode(), "text/event-stream"
            ),
        }
        transport.write(sent.get(fault, b""))
        if fault == "reset":
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            transport.abort()
        elif fault in ("hang-up", "short body", "cut stream"):
            transport.close()


def suite(cases, is_judged):
    def checks(number):
        if is_judged:
            return [{"type": "llm_grader", "rubric": "It is polite."}]
        return [{"type": "contains", "values": [f"guest {number}."]}, {"type": "not_contains", "values": ["Go away"]}]

    listed = [{"id": str(at), "prompt": f"Greet guest {at}", "expected": checks(at)} for at in range(cases)]
    return json.dumps({"name": "faults", "model": "gpt-4o-mini", "cases": listed})


def discrepancies(run, server, cases, is_judged):
    """Between what the run says and what the server did."""
    if [trial["case"] for trial in run["trials"]] != [str(at) for at in range(cases)]:
        yield f"not every case is there exactly once: {run['status']}, {run['stop_reason']}"
    if Counter(trial["status"] for trial in run["trials"]) != +Counter(run["counts"]):
        yield "the counts are not those of the trials"
    for trial in run["trials"]:
        number = int(trial["case"])
        was_graded = server.answered[number] and (server.judged[number] or not is_judged)
        if trial["status"] not in ("error", was_graded and ("fail" if is_wrong(number) else "pass")):
            yield f"case {number} is a false {trial['status']}"
        if trial["status"] != "error" and not trial["output"].startswith(f"hello guest {number}."):
            yield f"case {number} has another's answer"
    if run["counts"]["error"] > cases / 100:
        yield f"retries left {run['counts']['error']} errors"
    if run["passed"]:
        yield "the run passed despite its errors"
    if missing := set(FAULTS) - server.faults.keys():
        yield f"the server never tried {missing}"


async def measure(mode, cases):
    saboteur = Saboteur()
    server = await asyncio.get_running_loop().create_server(lambda: Client(saboteur), "127.0.0.1", 0, backlog=1024)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(server):
        Path(folder, "suite.json").write_text(suite(cases, mode == "judged"))
        env = {
            "PATH": os.environ["PATH"],
            "OPENAI_BASE_URL": url,
            "OPENAI_API_KEY": "unused-key",
            "XDG_CACHE_HOME": folder,
        }

        def start(*arguments):
            command = [sys.executable, "-m", "assaykit", "run", *arguments, "--json"]
            pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
            return asyncio.create_subprocess_exec(*command, cwd=folder, env=env, **pipes)

        began = time.monotonic()
        process = await start("suite.json", "--timeout", "1000", "--min-pass-rate", "0", *MODES[mode])
        if mode == "killed":
            while len(saboteur.answered) < cases / 2 and process.returncode is None:
                await asyncio.sleep(0.01)
            process.kill()
            await process.communicate()
            process = await start("--resume", "latest")
        output, complaints = await process.communicate()
    assert output, complaints.decode()
    run = json.loads(output)
    return {
        "mode": mode,
        "seconds": round(time.monotonic() - began, 1),
        "faults": saboteur.faults.total(),
        **{status: run["counts"][status] for status in ("pass", "fail", "error")},
        "answered twice": sum(times > 1 for times in saboteur.answered.values()),
        "discrepancies": list(discrepancies(run, saboteur, cases, mode == "judged")),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    options = parser.parse_args()
    rows = [asyncio.run(measure(mode, options.cases)) for mode in options.modes]
    print("| " + " | ".join(map(str.capitalize, rows[0])) + " |\n" + "|---" * len(rows[0]) + "|")
    for row in rows:
        found = row["discrepancies"]
        print("| " + " | ".join(map(str, (row | {"discrepancies": "; ".join(found[:5]) or "none"}).values())) + " |")
    return any(row["discrepancies"] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
