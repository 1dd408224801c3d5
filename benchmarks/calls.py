"""Prints the CPU time that one call takes through assaykit.llm and through the OpenAI SDK, and their ratio.

Each client is measured in a process of its own, over all its threads, after it has warmed up. The floor is the HTTP
library alone, with no validation, time-out, retry or price.
"""

import argparse
import asyncio
import multiprocessing
import os
import statistics
import time

from run import standin

MODEL = "gpt-4o-mini"
MESSAGES = [{"role": "user", "content": "Say hello to guest 1"}]
WARM_UP_S = 0.3


def text_of(create):
    async def call():
        return (await create(model=MODEL, messages=MESSAGES)).choices[0].message.content

    return call


def ours(url):
    from assaykit import llm

    llm.configure("openai", base_url=url, api_key="unused")
    return text_of(llm.acompletion)


def sdk(url):
    from openai import AsyncOpenAI

    return text_of(AsyncOpenAI(base_url=url, api_key="unused").chat.completions.create)


def floor(url):
    from msgspec import json
    from pyreqwest.client import ClientBuilder

    client = ClientBuilder().default_headers({"content-type": "application/json", "authorization": "Bearer x"}).build()

    async def call():
        body = json.encode({"model": MODEL, "messages": MESSAGES})
        response = await client.post(url + "/chat/completions").body_bytes(body).build().send()
        return json.decode(await response.bytes())["choices"][0]["message"]["content"]

    return call


async def microseconds_a_call(call, concurrency, seconds):
    async def worker():
        calls = 0
        while time.monotonic() < deadline:
            assert (await call()).startswith("hello")
            calls += 1
        return calls

    await call()  # the first one loads modules
    for duration in (WARM_UP_S, seconds):
        began, deadline = time.process_time(), time.monotonic() + duration
        calls = sum(await asyncio.gather(*(worker() for _ in range(concurrency))))
    return (time.process_time() - began) / calls * 1e6


def measure(client, url, concurrency, seconds):
    found = asyncio.run(microseconds_a_call(client(url), concurrency, seconds))
    time.sleep(0.05)  # for the floor's HTTP thread to leave Python before the process ends
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="for each client in each round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ |= {"NO_PROXY": "*", "no_proxy": "*", "DO_NOT_TRACK": "1"}
    print("| Calls at once | Floor, µs | `llm.acompletion`, µs | OpenAI SDK, µs | SDK ÷ ours |\n|---|---|---|---|---|")
    with standin("") as url, multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for concurrency in (1, 16, 64):
            rounds = [
                [pool.apply(measure, (client, url, concurrency, options.seconds)) for client in (floor, ours, sdk)]
                for _ in range(options.rounds)
            ]
            least, own, theirs = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {concurrency} | {least:,.0f} | {own:,.0f} | {theirs:,.0f} | {theirs / own:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
