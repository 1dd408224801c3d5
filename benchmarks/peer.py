"""peer.py CASES CONCURRENCY: the same work on pydantic-evals with the OpenAI SDK. It stores nothing."""

import sys

import openai
import pydantic_evals
from pydantic_evals.evaluators import Contains

client = openai.AsyncOpenAI()


async def ask(question):
    messages = [{"role": "user", "content": question}]
    return (await client.chat.completions.create(model="gpt-4o-mini", messages=messages)).choices[0].message.content


dataset = pydantic_evals.Dataset(
    name="bench",
    cases=[pydantic_evals.Case(inputs=f"Say hello to guest {number}") for number in range(int(sys.argv[1]))],
    evaluators=[Contains("hello")],
)
results = dataset.evaluate_sync(ask, max_concurrency=int(sys.argv[2]), progress=False).cases
print(f"{sum(result.assertions['Contains'].value for result in results):,} passed")
