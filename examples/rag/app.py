"""A help bot for assaykit's own manual, and two copies of it that each have one planted fault."""

import math
import os
import re
from collections import Counter
from pathlib import Path

from assaykit import Interaction, llm

MANUAL = Path(__file__).parents[2] / "docs"
MODEL = os.environ.get("BOT_MODEL", "openai/gpt-4o-mini")
WINDOW, STRIDE, FETCHED = 120, 90, 5
INSTRUCTIONS = (
    "You answer questions about assaykit from these excerpts of its manual, briefly. Correct a mistaken assumption. "
    "If the excerpts do not have the answer, say that you do not know."
)


def terms(text):
    return re.findall(r"\w+", text.lower())


class Index:
    """BM25 over overlapping windows of words, which start and end wherever they happen to."""

    def __init__(self, folder):
        self.chunks = []
        for page in sorted(folder.glob("*.md")):
            words = page.read_text("utf-8").split()
            self.chunks += [
                {"source": page.name, "text": " ".join(words[start : start + WINDOW])}
                for start in range(0, len(words), STRIDE)
            ]
        self.counts = [Counter(terms(chunk["text"])) for chunk in self.chunks]
        holders = Counter(term for counts in self.counts for term in counts)
        self.rarity = {term: math.log(1 + (len(self.chunks) - n + 0.5) / (n + 0.5)) for term, n in holders.items()}

    def search(self, query):
        """The ids of the best chunks. They are all as long as each other, so length plays no part."""
        wanted = set(terms(query))

        def score(at):
            counts = self.counts[at]
            return sum(self.rarity[term] * counts[term] / (counts[term] + 1.2) for term in wanted & counts.keys())

        return sorted(range(len(self.chunks)), key=score, reverse=True)[:FETCHED]


INDEX = Index(MANUAL)


def retrieve(messages):
    """A follow-up says little by itself, so the search takes in the question before it."""
    return INDEX.search(" ".join([each["content"] for each in messages if each["role"] == "user"][-2:]))


async def generate(messages, chunks, most_characters=None):
    excerpts = "\n\n".join(chunk["text"] for chunk in chunks)[:most_characters]
    system = {"role": "system", "content": f"{INSTRUCTIONS}\n\n{excerpts}"}
    response = await llm.acompletion(MODEL, [system, *messages], max_tokens=200)
    return Interaction(messages, response.choices[0].message.content, {"context": chunks})


async def answer(messages):
    return await generate(messages, [INDEX.chunks[at] for at in retrieve(messages)])


async def with_stale_index(messages):
    """A broken retriever: pages were added after the index was built, so its ids lead to other chunks."""
    return await generate(messages, [INDEX.chunks[at - 40] for at in retrieve(messages)])


async def with_clipped_prompt(messages):
    """A broken generator: a limit that was meant in tokens is applied to characters."""
    return await generate(messages, [INDEX.chunks[at] for at in retrieve(messages)], most_characters=128)
