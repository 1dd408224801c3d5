"""Finds which passages are alike, by their words or by their embeddings, and groups them into topics."""

import heapq
import itertools
import math
import random
import unicodedata
from array import array
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

import regex

from assaykit.core.errors import CallError, missing_extra
from assaykit.scan.rag.knowledge import Passage
from assaykit.scan.rag.languages import COMMON_IN_ENGLISH, COMMON_WORDS
from assaykit.sdk.authoring import Tell, Vectors

MOST_TOPICS = 8  # more would leave each too few questions for its score to mean anything
_ROUNDS = 8
_TERMS = 40  # that stand for a group of passages
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}\p{{Katakana}}ー]]{{2,}}")
_PAIR = regex.compile(rf"[{_UNSPACED}]{{2}}")
_KATAKANA = regex.compile(r"\p{Katakana}[\p{Katakana}ー]+")  # whose runs are words
_GRAMMAR = regex.compile(r"[\d\p{Hiragana}]")


class Space(Protocol):
    def likeness(self, members: Sequence[int]) -> Sequence[float]:
        """Of every passage to these, taken together."""


class Words:
    """TF-IDF, kept as the passages and weights of each term."""

    def __init__(self, passages: Sequence[Passage], tell: Tell) -> None:
        self._size = len(passages)
        self._ids: dict[str, int] = {}
        self._terms: list[array[int]] = []
        self._weights: list[array[float]] = []
        for done, passage in enumerate(passages, 1):
            if done % 500 == 0 or done == self._size:
                tell(done, self._size)
            counts = Counter(terms_in(passage.titled))
            self._terms.append(array("I", [self._ids.setdefault(term, len(self._ids)) for term in counts]))
            self._weights.append(array("f", [1 + math.log(count) for count in counts.values()]))
        spread = Counter(itertools.chain.from_iterable(self._terms))
        self._rarity = [math.log((1 + self._size) / spread[term]) for term in range(len(self._ids))]
        # Every term's passages lie in one array, from its start to the next term's.
        self._starts = array("I", itertools.accumulate((spread[term] for term in range(len(self._ids))), initial=0))
        self._holders, self._shares = array("I", [0]) * self._starts[-1], array("f", [0]) * self._starts[-1]
        free = self._starts[:]
        for at, (terms, weights) in enumerate(zip(self._terms, self._weights, strict=True)):
            raw = [weight * self._rarity[term] for term, weight in zip(terms, weights, strict=True)]
            length = math.hypot(*raw) or 1
            weights[:] = array("f", [weight / length for weight in raw])
            for term, weight in zip(terms, weights, strict=True):
                self._holders[free[term]], self._shares[free[term]] = at, weight
                free[term] += 1

    def likeness(self, members: Sequence[int]) -> Sequence[float]:
        return self._scores(self._centre(members))

    def search(self, text: str) -> Sequence[float]:
        known = [self._ids[term] for term in terms_in(text) if term in self._ids]
        return self._scores([(term, self._rarity[term]) for term in dict.fromkeys(known)])

    def name(self, members: Sequence[int]) -> str:
        """Three words that set these passages apart."""
        spelling, chosen = list(self._ids), list[str]()
        for word in (spelling[term] for term, _ in self._centre(members)):
            is_telling = word not in COMMON_WORDS and not _GRAMMAR.search(word)
            if is_telling and all(word[:4] != other[:4] for other in chosen):
                chosen.append(word)
        return "-".join(chosen[:3]) or "other"

    def _centre(self, members: Sequence[int]) -> list[tuple[int, float]]:
        sums: dict[int, float] = {}
        for at in members[:: 1 + len(members) // 300]:
            for term, weight in zip(self._terms[at], self._weights[at], strict=True):
                sums[term] = sums.get(term, 0) + weight
        return heapq.nlargest(_TERMS, sums.items(), key=lambda each: each[1])

    def _scores(self, query: Sequence[tuple[int, float]]) -> list[float]:
        scores, length = [0.0] * self._size, math.hypot(*(weight for _, weight in query)) or 1
        for term, weight in query:
            start, end, share = self._starts[term], self._starts[term + 1], weight / length
            for at, own in zip(self._holders[start:end], self._shares[start:end], strict=True):
                scores[at] += share * own
        return scores


class Embeddings:
    """Unit vectors, in one array of four-byte numbers."""

    def __init__(self, size: int) -> None:
        try:
            import numpy
        except ImportError:
            raise missing_extra("an embedding model", "rag") from None
        self._numpy = numpy
        self._size = size
        self.rows: Any = None

    def take(self, start: int, vectors: Vectors) -> None:
        numpy = self._numpy
        batch = numpy.array(vectors, numpy.float32)
        if self.rows is None:
            self.rows = numpy.zeros((self._size, batch.shape[1]), numpy.float32)
        if batch.shape[1] != self.rows.shape[1] or not numpy.isfinite(batch).all():
            raise CallError("it gave vectors that cannot be compared")
        self.rows[start : start + len(batch)] = self._unit(batch)

    def likeness(self, members: Sequence[int]) -> Sequence[float]:
        return self.search(self.rows[list(members[:: 1 + len(members) // 1000])].sum(axis=0))

    def search(self, vector: Any) -> Sequence[float]:
        scores: list[float] = (self.rows @ self._unit(vector)).tolist()
        return scores

    def _unit(self, vectors: Any) -> Any:
        return vectors / self._numpy.maximum(self._numpy.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def terms_in(text: str) -> list[str]:
    """Words; and in scripts that have no spaces, each pair of characters."""
    # Frequency weeds out common words in any language, but only once there are enough passages.
    words = [word for word in _WORD.findall(text.casefold()) if word not in COMMON_IN_ENGLISH]
    return words if text.isascii() else words + _KATAKANA.findall(text) + _PAIR.findall(text, overlapped=True)


def best(scores: Sequence[float], count: int) -> list[int]:
    return heapq.nlargest(count, range(len(scores)), key=scores.__getitem__)


def topics_of(passages: Sequence[Passage], words: Words, space: Space, seed: int) -> dict[str, list[int]]:
    """The passages of each topic: the one that their document names, or else one that they are found to share."""
    topics: dict[str, list[int]] = {}
    spellings: dict[str, str] = {}
    for at, passage in enumerate(passages):
        if topic := passage.topic:
            key = unicodedata.normalize("NFKC", topic).casefold().rstrip(".")
            topics.setdefault(spellings.setdefault(key, topic), []).append(at)
    if rest := [at for at, passage in enumerate(passages) if not passage.topic]:
        for members in _clusters(rest, space, random.Random(seed)):
            topics.setdefault(words.name(members), []).extend(members)
    return topics


def _clusters(members: list[int], space: Space, chance: random.Random) -> list[list[int]]:
    """Spherical k-means, from starts that are far apart."""
    count = min(MOST_TOPICS, max(1, round(math.sqrt(len(members) / 3))))
    columns = [space.likeness([chance.choice(members)])]
    while len(columns) < count:
        nearest = list(map(max, zip(*columns, strict=True)))
        # The least like those so far, of a sample, so that one odd passage is not always a topic.
        start = min(chance.sample(members, min(len(members), 8 * count)), key=nearest.__getitem__)
        columns.append(space.likeness([start]))
    groups: list[list[int]] = []
    for _ in range(_ROUNDS):
        rows, found = list(zip(*columns, strict=True)), [list[int]() for _ in columns]
        for at in members:
            found[rows[at].index(max(rows[at]))].append(at)
        if (found := [each for each in found if each]) == groups:
            break
        groups, columns = found, list(map(space.likeness, found))
    return sorted(groups, key=len, reverse=True)
