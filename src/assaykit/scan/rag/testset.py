"""A test set, from what the user asked to the suite that a session runs."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from assaykit.core.errors import AssayError, Halt
from assaykit.core.generated import Generated
from assaykit.core.plan import Plan
from assaykit.core.run import Spend
from assaykit.core.settings import Options
from assaykit.core.text import counted, did_you_mean
from assaykit.reports.estimate import Estimate
from assaykit.reports.kinds.rag_diagnosis import KIND, Shortfall
from assaykit.reports.units import dollars
from assaykit.scan.rag.kinds import CONVERSATIONAL, KINDS, OUT_OF_SCOPE
from assaykit.scan.rag.knowledge import KnowledgeBase
from assaykit.scan.rag.questions import Question
from assaykit.scan.rag.writing import Wishes, Writing
from assaykit.sdk.authoring import Account, Author, Rehearsal
from assaykit.sdk.opening import resolved
from assaykit.sdk.progress import Steps
from assaykit.sdk.project import Project
from assaykit.sdk.supplied import Supplied

DEFAULT_COUNT, MOST_QUESTIONS, DEFAULT_SEED = 48, 5000, 42
DEFAULT_NAME = _PATH = "rag scan"
_ONE_TURN = (
    "the target takes one message at a time; give it a `messages` parameter or placeholder to test conversations"
)


class Unwritten(AssayError):
    """The writing began, and gave no test set."""


class Brief(NamedTuple):
    """What the user asked for."""

    name: str | None = None
    description: str | None = None
    size: int | None = None  # in questions
    kinds: Sequence[str] = ()
    languages: Sequence[str] = ()
    single_turn: bool = False
    seed: int = DEFAULT_SEED
    writer: str | None = None
    embedder: str | None = None


@dataclass
class Written:
    """Questions, and what there is to say of how they came about."""

    name: str
    questions: list[Question]
    shortfall: Shortfall | None = None
    notes: list[str] = field(default_factory=list)
    spend: Spend = field(default_factory=Spend)  # that no run has counted yet
    secrets: frozenset[str] = frozenset()
    is_private: bool = False

    def generated(self, takes_turns: bool = True, is_private: bool = False) -> Generated:
        skipped = {} if takes_turns else {"skip": _ONE_TURN}
        cases = [each.as_case() | (skipped if len(each.turns) > 1 else {}) for each in self.questions]
        about = "Questions that a model wrote from the documents. Edit, add or remove cases, and use `akit run`."
        document = {"name": self.name, "description": about, "report": KIND, "literal": True, "cases": cases}
        shortfall = self.shortfall and replace(self.shortfall, first_fault=None)  # which may quote a document
        if shortfall and (is_private or self.is_private):  # a run's facts are not redacted, as its tags are
            unnamed = (f"(unnamed topic {number})" for number, _ in enumerate(shortfall.lost_topics, 1))
            shortfall = replace(shortfall, lost_topics=tuple(unnamed))
        facts = {"shortfall": msgspec.to_builtins(shortfall)}
        return Generated(KIND, {_PATH: document}, facts, self.spend, tuple(self.notes))

    def save(self, path: Path, options: Options, supplied: Supplied) -> None:
        """With the target that `options` name."""
        from assaykit.scan.saving import save_scenario

        generated = self.generated()
        stored = resolved(options, supplied._replace(generated=generated), Project(options.config))
        save_scenario(generated.documents[_PATH], _PATH, stored, path, self.secrets)


class Scan:
    """Making one calls nothing, and finds all that is wrong with what was asked. Then `write` it, and run it."""

    def __init__(
        self,
        knowledge: KnowledgeBase,
        brief: Brief,
        options: Options,
        supplied: Supplied,
        keyless: bool = False,
        save: bool = True,
    ) -> None:
        self.has_target = bool(options.target or options.model or options.models) or supplied.target is not None
        self._name, self._options, self._supplied = brief.name or _PATH, options, supplied
        self.notices = list(knowledge.unread)
        passages = knowledge.passages
        subject = rehearsal_of(options, supplied, keyless) if self.has_target else None
        wishes = self._wishes(brief, len(passages), not subject or subject.takes_turns)
        writing = supplied if supplied.simulator is None else supplied._replace(judge=supplied.simulator)
        helpers = Rehearsal(_PATH, {}, replace(options, target=None), writing._replace(target=None), keyless, False)
        if not (writer := helpers.helper("judge", brief.writer)):
            raise AssayError(
                "there is no model to write the questions; name one with --judge or --writer (in Python, `judge=`), "
                "or set OPENAI_API_KEY. A model with no known price cannot be used with a budget"
            )
        embedder = helpers.embedder(brief.embedder)
        digest = hashlib.sha256()
        for passage in passages:
            digest.update(passage.titled.encode())
        self.account = Account(options, (KIND, digest.hexdigest()), save)
        self.writer = Author(writer, self.account)
        self._embedder = Author(embedder, self.account) if embedder else None
        self._writing = Writing(passages, wishes, self.writer, self._embedder)
        self._secrets = frozenset(
            supplied.secrets | {each.api_key for each in (writer, embedder) if each and len(each.api_key) >= 8}
        )
        self.intent = (
            f"{writer.label} is writing {counted(wishes.size, 'question')} from {counted(len(passages), 'passage')}"
            + (f", which {embedder.label} embeds" if embedder else "")
        )
        if subject:  # so that nothing is paid for a scan that could not start
            subject.plan(self._supplying(self._writing.stand_ins()))

    async def write(self, steps: Steps) -> Written:
        """Raises `Unwritten` rather than give a test set that is empty, or was stopped part of the way."""
        account, writing = self.account, self._writing
        try:
            await writing.write(steps)
        except Halt as halt:
            raise Unwritten(_lines(f"the questions were not all written: {halt}", account.how_to_go_on)) from None
        shortfall = writing.shortfall
        if self.writer.failed_calls and shortfall.is_thin:  # the provider is at fault, and may come back
            raise Unwritten(_lines(shortfall.account, shortfall.first_fault, account.how_to_go_on))
        if not writing.questions:
            account.settle()
            remedy = "nothing can be tested; name a stronger model with --writer (in Python, `writer=`)"
            raise Unwritten(_lines(shortfall.account, shortfall.first_fault, remedy))
        found = (
            f"{counted(sum(map(len, writing.topics.values())), 'passage')} in {counted(len(writing.topics), 'topic')}"
        )
        cost = account.spend.cost_usd
        paid = "an unknown cost" if cost is None else dollars(cost)
        notes = [f"{self.writer.label} wrote the questions from {found}, for {paid}", *self.notices[:10]]
        notes += [f"and {len(self.notices) - 10:,} more remarks on the documents"] if self.notices[10:] else []
        notes += [f"the cost includes {counted(account.taken_up, 'call')} of an earlier try"] * bool(account.taken_up)
        return Written(
            self._name, writing.questions, shortfall, notes, account.spend, self._secrets, account.is_private
        )

    def estimate(self) -> Estimate:
        from assaykit.sdk.estimate import REPLY_TOKENS, estimate

        supplied = self._supplying(self._writing.stand_ins())
        nothing = Plan(parts=[], budget_usd=self._options.budget_usd)
        found = estimate(self._options, supplied) if self.has_target else Estimate(nothing, [], REPLY_TOKENS, [])
        found.lines[:0] = self._writing.estimate()
        found.notices += self.notices
        return found

    def _supplying(self, questions: list[Question]) -> Supplied:
        return self._supplied._replace(generated=Written(self._name, questions).generated())

    def _wishes(self, brief: Brief, passages: int, takes_turns: bool) -> Wishes:
        kinds = list(dict.fromkeys(re.sub(r"[_ ]", "-", kind.lower()) for kind in brief.kinds)) or list(KINDS)
        for kind in kinds:
            if kind not in KINDS:
                raise AssayError(f"there is no kind of question `{kind}`; {did_you_mean(kind, KINDS)}")
        if CONVERSATIONAL in kinds and (brief.single_turn or not takes_turns):
            if brief.kinds:
                why = "it is to be a single-turn scan" if brief.single_turn else _ONE_TURN
                raise AssayError(f"conversational questions cannot be asked: {why}")
            kinds.remove(CONVERSATIONAL)
            self.notices += [] if brief.single_turn else [f"no conversational questions: {_ONE_TURN}"]
        if kinds == [OUT_OF_SCOPE] and self.has_target:
            raise AssayError("a target that refuses everything would pass out-of-scope questions; add another kind")
        languages = list(dict.fromkeys(brief.languages)) or ["en"]
        count = brief.size or min(DEFAULT_COUNT, max(len(kinds), 2 * passages) * len(languages))
        if count > MOST_QUESTIONS:
            raise AssayError(f"{count:,} questions are over the limit of {MOST_QUESTIONS:,}; ask for fewer")
        return Wishes(count, kinds, languages, brief.description, brief.seed)


def rehearsal_of(options: Options, supplied: Supplied, keyless: bool = False) -> Rehearsal:
    return Rehearsal(_PATH, {}, options, supplied, keyless)


def _lines(*lines: Any) -> str:
    return "\n".join(filter(None, lines))
