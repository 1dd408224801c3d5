"""Vectors for any number of texts."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from assaykit.agents.batches import running
from assaykit.agents.generator import Params, read_params
from assaykit.sdk.calling import shared
from assaykit.sdk.calls.line import Line, read_texts


@dataclass(frozen=True)
class EmbeddingModel:
    model: str = "openai/text-embedding-3-small"
    _: KW_ONLY
    params: Params = None

    async def embed(
        self, texts: Sequence[str], params: Params = None, max_batch_size: int = 1024, max_total_chars: int = 20_000
    ) -> list[Any]:
        """A vector for each text: a numpy array where numpy is installed, and a list otherwise.

        No text is cut. One that is longer than `max_total_chars` has a request to itself.
        """
        line, merged = Line(shared, self.model, embeds=True), read_params(self.params).merge(read_params(params))
        batches = _batches(read_texts(texts), max_batch_size, max_total_chars)
        async with running(line.embed(batch, merged) for batch in batches) as tasks:
            vectors = [item.embedding for response in await asyncio.gather(*tasks) for item in response.data]
        try:
            import numpy
        except ImportError:
            return vectors
        return list(map(numpy.array, vectors))


def _batches(texts: list[str], most_texts: int, most_chars: int) -> Iterator[list[str]]:
    batch: list[str] = []
    chars = 0
    for text in texts:
        if batch and (len(batch) >= most_texts or chars + len(text) > most_chars):
            yield batch
            batch, chars = [], 0
        batch.append(text)
        chars += len(text)
    if batch:
        yield batch
