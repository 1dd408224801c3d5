"""floor.py FILE CONCURRENCY: parse, call, look for a word and insert a row, with nothing else.

It has no validation, retries, limits, prices or reports, so no harness on these libraries can be much faster.
"""

import asyncio
import gc
import os
import sqlite3
import sys
from pathlib import Path

import uvloop
import yaml_rs
from msgspec import json
from pyreqwest.client import ClientBuilder


async def main(suite, concurrency):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    client = ClientBuilder().default_headers({"content-type": "application/json", "authorization": "Bearer x"}).build()
    store = sqlite3.connect("floor.db")
    store.executescript(
        "pragma journal_mode = wal; pragma synchronous = normal; create table t (id primary key, ok, data)"
    )
    waiting, unsaved = suite["cases"][::-1], []

    def save():
        store.executemany("insert into t values (?, ?, ?)", unsaved)
        store.commit()
        unsaved.clear()

    async def worker():
        while waiting:
            case = waiting.pop()
            request = json.encode({"model": suite["model"], "messages": [{"role": "user", "content": case["prompt"]}]})
            async with asyncio.timeout(60):
                response = await client.post(url).body_bytes(request).build().send()
                reply = json.decode(await response.bytes())
            passed = "hello" in reply["choices"][0]["message"]["content"].lower()
            unsaved.append((case["id"], passed, json.encode((case, reply))))
            if len(unsaved) == 500:
                save()

    await asyncio.gather(*[worker() for _ in range(concurrency)])
    save()
    print(f"{store.execute('select sum(ok) from t').fetchone()[0]:,} passed")
    store.close()


gc.disable()
uvloop.run(main(yaml_rs.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2])))
