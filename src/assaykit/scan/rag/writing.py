"""Has a model write the questions, and keeps those that hold up."""

import itertools
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from rapidfuzz import fuzz

from assaykit.checks.analysis.quotes import bare
from assaykit.checks.judge import Grade
from assaykit.reports.estimate import Calls
from assaykit.reports.kinds.rag_diagnosis import BARREN, DUPLICATE, Shortfall
from assaykit.scan.rag import questions, verifying
from assaykit.scan.rag.index import Embeddings, Space, Words, best, topics_of
from assaykit.scan.rag.kinds import KINDS, OUT_OF_SCOPE
from assaykit.scan.rag.knowledge import Passage
from assaykit.scan.rag.questions import Fields, Order, Question
from assaykit.sdk.authoring import Author, Task
from assaykit.sdk.progress import Steps

ROUNDS = 3  # a dropped question is asked for again, from another passage
_NEAREST = 8  # passages that an out-of-scope question is checked against, from each kind of search
_BATCH = 8  # questions whose references one call checks, which makes it about as long as an out-of-scope check
_ALIKE = 85  # out of 100
_SUBSTANTIAL = 120  # characters; shorter passages are asked about last
Slot = tuple[str, str]  # a kind and a language


class _Draft(NamedTuple):
    """A question that is still to be checked."""

    place: int  # among the orders of its round
    question: Question
    passage: Passage  # that it was written from
    keywords: str = ""


class Wishes(NamedTuple):
    size: int
    kinds: Sequence[str]
    languages: Sequence[str]
    description: str | None
    seed: int

    @property
    def slots(self) -> list[Slot]:
        """Kinds and languages both go round, so that few questions still cover each, and many cover every pair."""
        kinds, languages = self.kinds, self.languages
        return [
            (kinds[at % len(kinds)], languages[(at % len(kinds) + at // len(kinds)) % len(languages)])
            for at in range(self.size)
        ]


class Writing:
    def __init__(self, passages: Sequence[Passage], wishes: Wishes, writer: Author, embedder: Author | None) -> None:
        self.questions: list[Question] = []
        self.topics: dict[str, list[int]] = {}
        self._passages, self._wishes, self._writer, self._embedder = passages, wishes, writer, embedder
        self._vectors = Embeddings(len(passages)) if embedder else None
        self._dropped = Counter[str]()
        self._tried_topics: set[str] = set()
        self._first_fault: str | None = None
        self._attempts = Counter[Passage]()
        self._asked: dict[Passage, list[str]] = {}
        self._alike: dict[object, list[Question]] = {}

    @property
    def shortfall(self) -> Shortfall:
        missing = Counter(kind for kind, _ in self._unfilled())
        sizes = self._wishes.size, len(self.questions), len(self._passages)
        lost = sorted(self._tried_topics - {each.topic for each in self.questions})
        return Shortfall(*sizes, dict(self._dropped), dict(missing), self._first_fault, tuple(lost))

    async def index(self, steps: Steps) -> None:
        self._words = Words(self._passages, steps.of("indexing passages"))
        self._space: Space = self._words
        if self._embedder and self._vectors:
            texts = [passage.titled for passage in self._passages]
            await self._embedder.embed(texts, self._vectors.take, steps.of("embedding passages"))
            self._space = self._vectors
        self.topics = topics_of(self._passages, self._words, self._space, self._wishes.seed)
        self._supply = self._spread()

    async def write(self, steps: Steps) -> None:
        """Raises `Halt` if the budget is spent or a model cannot be used."""
        await self.index(steps)
        for attempt in range(ROUNDS):
            orders, before = list(map(self._order, self._unfilled())), len(self.questions)
            step = "replacing dropped questions" if attempt else "writing questions"
            replies = await self._writer.write(list(map(self._task, orders)), steps.of(step))
            self._writer.check()
            drafts = list(self._sound(orders, replies))
            for draft in [*await self._supported(drafts, steps), *await self._unanswered(drafts, steps)]:
                if self._is_new(draft.question):
                    self._keep(draft)
            # A model that got none of many right would only be paid for more of the same.
            if not self._unfilled() or (len(self.questions) == before and len(orders) >= len(KINDS)):
                break
        self.questions.sort(key=lambda each: list(KINDS).index(each.kind))

    def stand_ins(self) -> list[Question]:
        return [questions.stand_in(order, number) for number, order in enumerate(self._likely_orders(), 1)]

    def estimate(self) -> list[Calls]:
        """Of the first round."""
        orders, passages = self._likely_orders(), self._passages
        tasks: list[Task[Any]] = [questions.writing_task(order, self._wishes.description, (), 0) for order in orders]
        nearest = passages[:: 1 + len(passages) // (_NEAREST * (1 + bool(self._embedder)))]
        tasks += [verifying.absence_task(" " * 120, nearest) for order in orders if order.kind == OUT_OF_SCOPE]
        drafts = [_Draft(place, each, passages[0]) for place, each in enumerate(self.stand_ins())]
        calls = [self._writer.estimate([*tasks, *map(_support_task, _batches(drafts))])]
        if self._embedder:
            calls.insert(0, self._embedder.estimate_embedding([passage.titled for passage in passages]))
        return calls

    def _likely_orders(self) -> list[Order]:
        chance = random.Random(self._wishes.seed)
        return [
            Order(kind, language, "any", tuple(chance.choices(self._passages, k=KINDS[kind].passages)))
            for kind, language in self._wishes.slots
        ]

    def _spread(self) -> Iterator[tuple[str, int]]:
        """Each topic in turn, in a new order each time so that no topic is tied to a kind of question."""
        chance, passages = random.Random(self._wishes.seed), self._passages
        pools = {
            topic: sorted(chance.sample(members, len(members)), key=lambda at: len(passages[at].text) < _SUBSTANTIAL)
            for topic, members in self.topics.items()
        }
        while True:
            for depth in range(max(map(len, pools.values()))):
                turn = [(topic, pool[depth]) for topic, pool in pools.items() if depth < len(pool)]
                yield from chance.sample(turn, len(turn))

    def _unfilled(self) -> list[Slot]:
        filled = Counter((each.kind, each.language) for each in self.questions)
        found = []
        for slot in self._wishes.slots:
            filled[slot] -= 1
            found += [slot] * (filled[slot] < 0)
        return found

    def _order(self, slot: Slot) -> Order:
        topic, at = next(self._supply)
        self._tried_topics.add(topic)
        chosen = [at]
        if KINDS[slot[0]].passages == 2:
            chosen += [other for other in best(self._space.likeness([at]), 2) if other != at][:1] or [at]
        return Order(*slot, topic, tuple(self._passages[each] for each in chosen))

    def _task(self, order: Order) -> Task[Fields]:
        passage = order.passages[0]
        self._attempts[passage] += 1
        asked = self._asked.get(passage, [])
        return questions.writing_task(order, self._wishes.description, asked, self._attempts[passage] - 1)

    def _sound(self, orders: Sequence[Order], replies: Sequence[Fields | str]) -> Iterator[_Draft]:
        """Those that pass the checks that cost nothing."""
        for place, (order, reply) in enumerate(zip(orders, replies, strict=True)):
            if isinstance(reply, str):
                self._lose(reply, "unreadable reply")
            elif not reply or not questions.has_true_quotes(order, reply):
                self._dropped["quote not in its source" if reply else BARREN] += 1
            elif self._is_new(question := questions.question_of(order, reply)):
                yield _Draft(place, question, order.passages[0], reply.get("keywords", ""))

    def _lose(self, fault: str, if_unreadable: str) -> None:
        reasons = {questions.WRONG_LANGUAGE: "wrong language", "could not be read": if_unreadable}
        self._dropped[next((reason for words, reason in reasons.items() if words in fault), "failed call")] += 1
        self._first_fault = self._first_fault or fault

    async def _supported(self, drafts: Sequence[_Draft], steps: Steps) -> list[_Draft]:
        """A question with an answer stays only if that follows from its quotes."""
        grades: dict[_Draft, Grade | str] = {}
        batches, step = _batches(drafts), "checking reference answers"
        while batches:
            replies = await self._writer.write(list(map(_support_task, batches)), steps.of(step))
            self._writer.check()
            for batch, reply in zip(batches, replies, strict=True):
                grades |= {each: reply if isinstance(reply, str) else reply[at] for at, each in enumerate(batch)}
            # One passage can spoil a batch, and checking the others alone costs less than writing them anew.
            spoilt = [batch for batch in batches if batch[1:] and isinstance(grades[batch[0]], str)]
            batches, step = [[each] for batch in spoilt for each in batch], "checking reference answers one by one"
        return list(self._passed(grades.items(), "reference not supported by its quote"))

    async def _unanswered(self, drafts: Sequence[_Draft], steps: Steps) -> list[_Draft]:
        """An out-of-scope question stays only if the closest passages of all the documents do not answer it."""
        unsure = [each for each in drafts if each.question.kind == OUT_OF_SCOPE]
        queries = [f"{each.question.wording} {each.keywords}" for each in unsure]
        nearest = [best(self._words.search(query), _NEAREST) for query in queries]
        if self._embedder and self._vectors and queries:
            embedded = Embeddings(len(queries))
            await self._embedder.embed(queries, embedded.take, lambda *_: None)
            for found, vector in zip(nearest, embedded.rows, strict=True):
                found += best(self._vectors.search(vector), _NEAREST)
        tasks = [
            verifying.absence_task(
                each.question.wording, list(dict.fromkeys([each.passage, *(self._passages[at] for at in found)]))
            )
            for each, found in zip(unsure, nearest, strict=True)
        ]
        grades = await self._writer.write(tasks, steps.of("checking out-of-scope questions"))
        self._writer.check()
        return list(self._passed(zip(unsure, grades, strict=True), "out of scope, but answered in the documents"))

    def _passed(self, graded: Iterable[tuple[_Draft, Grade | str]], if_failed: str) -> Iterator[_Draft]:
        for draft, grade in graded:
            if isinstance(grade, str):
                self._lose(grade, "unreadable verdict")
            elif grade.score == 1 and grade.passed is not False:
                yield draft
            else:
                self._dropped[if_failed] += 1

    def _is_new(self, question: Question) -> bool:
        """Like wording makes a duplicate only with a like answer, since two products' prices are asked alike."""
        exact, near = _keys(question)
        others = itertools.chain.from_iterable(self._alike.get(key, ()) for key in near)
        if any(key in self._alike for key in exact) or any(
            fuzz.token_sort_ratio(question.wording.casefold(), other.wording.casefold()) >= _ALIKE for other in others
        ):
            self._dropped[DUPLICATE] += 1
            return False
        return True

    def _keep(self, draft: _Draft) -> None:
        for key in itertools.chain(*_keys(draft.question)):
            self._alike.setdefault(key, []).append(draft.question)
        self._asked.setdefault(draft.passage, []).append(draft.question.wording)
        self.questions.append(draft.question)


def _keys(question: Question) -> tuple[list[object], list[object]]:
    """Those that make a duplicate by themselves, and those that do with like wording."""
    quotes = frozenset(bare(quote) for turn in question.turns for quote in turn.quotes)
    exact: list[object] = [bare(question.wording), *[(question.kind, question.language, quotes)] * bool(quotes)]
    return exact, [(question.language, quotes), (question.language, bare(question.reference_answer or ""))]


def _batches(drafts: Iterable[_Draft]) -> list[list[_Draft]]:
    """By place, so that when a second try has one more question, the other batches are those already paid for."""
    answerable = (each for each in drafts if each.question.kind != OUT_OF_SCOPE)
    return [list(batch) for _, batch in itertools.groupby(answerable, key=lambda each: each.place // _BATCH)]


def _support_task(batch: Sequence[_Draft]) -> Task[list[Grade]]:
    return verifying.support_task([each.question for each in batch])
