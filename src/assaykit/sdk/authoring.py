"""What a feature does before its run exists: finding who would take part, and having a model write for it."""

import asyncio
import functools
import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from assaykit.core.asking import ask
from assaykit.core.conversation import Message, Reply, Request, Usage
from assaykit.core.errors import AssayError, CallError, Halt
from assaykit.core.generated import Generated
from assaykit.core.model import Model, cost_of
from assaykit.core.plan import Plan
from assaykit.core.run import Spend
from assaykit.core.settings import Options
from assaykit.core.text import counted
from assaykit.detect.masking import Scrubber, secrets_in
from assaykit.reports.estimate import Calls
from assaykit.sdk.exports import Exporter
from assaykit.sdk.opening import resolved
from assaykit.sdk.planning.planner import Planner
from assaykit.sdk.project import Project
from assaykit.sdk.supplied import Supplied
from assaykit.store.drafts import Drafts
from assaykit.targets.apps import App
from assaykit.targets.fleet import Fleet
from assaykit.targets.managed import Managed
from assaykit.targets.meter import Meter

T = TypeVar("T")
Tell = Callable[[int, int], None]  # how many are done, and of how many
Vectors = Sequence[Sequence[float]]
EMBEDDING_BATCH = 64  # texts, which is within the limits of every provider that has a preset
_BATCHES_AT_ONCE = 4
_ANY_CHECK = {"type": "contains", "values": ["a"]}


class Task(NamedTuple, Generic[T]):
    """One JSON object to ask for. `read` is as for `core.asking.ask`."""

    messages: Sequence[Message]
    schema: dict[str, Any]
    read: Callable[[str, str], T]
    reply_tokens: int  # about, for a dry run


class Rehearsal:
    """Resolves models as the run will, for a scenario file at `path` that has these `settings`. It calls nothing."""

    def __init__(
        self,
        path: str,
        settings: dict[str, Any],
        options: Options,
        supplied: Supplied,
        keyless: bool = False,
        has_target: bool = True,
    ) -> None:
        self._answer = {} if has_target else {"output": "a"}
        self._path = path
        self._settings = settings
        self._options = options
        self._supplied = supplied
        self._keyless = keyless
        plan = self._planned(self._with_case({"prompt": "a", "expected": _ANY_CHECK}), keyless)
        self.targets = [cast.model for cast in plan.casts]

    @property
    def takes_turns(self) -> bool:
        """Whether every target can hold a conversation."""
        apps = [model.app for model in self.targets if isinstance(model.app, App)]
        return all(app.stateful or "messages" in app.takes or "history" in app.block.ignore for app in apps)

    def embedder(self, name: str | None) -> Model | None:
        """Only one that the user chose, here or in Python."""
        if name is None and self._supplied.embedder is None:
            return None
        check = {"type": "semantic_similarity", "referenceText": "a"} | ({"embeddingModel": name} if name else {})
        plan = self._planned(self._with_case({"prompt": "a", "expected": check}), self._keyless)
        return next(iter(plan.casts[0].helpers.values()))

    def helper(self, role: Literal["judge", "simulator"], name: str | None = None) -> Model | None:
        """None if the user chose no such model and none follows from the target. One that was chosen must work."""
        supplied, config = self._supplied, Project(self._options.config).config
        own = supplied.simulator if role == "simulator" else None
        is_chosen = any(each is not None for each in (name, own, supplied.judge, self._options.judge, config.judge))
        named = {"model": name} if name else {}
        case: dict[str, Any] = {"prompt": "a", "expected": {"type": "conformity", "rule": "a"} | named}
        if role == "simulator":
            case = {"turns": [{"simulate": {"persona": "a", "maxSteps": 1} | named}], "expected": _ANY_CHECK}
        # For an application, whether there is a model at all depends on a key.
        keyless = self._keyless and (is_chosen or not any(model.app for model in self.targets))
        try:
            return next(iter(self._planned(self._with_case(case), keyless).casts[0].helpers.values()))
        except AssayError:
            if is_chosen:
                raise
            return None

    def plan(self, supplied: Supplied) -> None:
        """Raises `AssayError` if a run of these suites could not start."""
        self._planned(supplied, self._keyless)
        if not self._keyless:
            project = Project(self._options.config)
            Exporter(project, resolved(self._options, supplied, project)).prepare()

    def _with_case(self, case: dict[str, Any]) -> Supplied:
        document = {"name": "rehearsal", "literal": True} | self._settings
        document["cases"] = [{"id": "a"} | case | self._answer]
        return self._supplied._replace(generated=Generated("eval", {self._path: document}))

    def _planned(self, supplied: Supplied, keyless: bool) -> Plan:
        project = Project(self._options.config)
        return Planner(project, resolved(replace(self._options, tags=()), supplied, project), supplied, keyless).plan


class Account:
    """What one job of writing has paid for. Its `spend` goes to the run as `Generated.spend`.

    Each reply is kept as it comes, so the same `job` goes on from where it was stopped, and pays for nothing twice.
    """

    def __init__(self, options: Options, job: Any, save: bool = True) -> None:
        self.options = options
        self.spend = Spend()
        self.taken_up = 0  # calls of an earlier try
        project = Project(options.config)
        self.is_private = project.redacts(options)
        self.drafts = Drafts(project.store_folder, job) if save and not self.is_private else None

    @functools.cached_property
    def meter(self) -> Meter:
        """No run has recorded the calls of an earlier try, so they count here."""
        for reply in self.drafts.replies() if self.drafts else ():
            self.spend.add(reply)
        self.taken_up = self.spend.calls
        return Meter(self.spend, self.options.budget_usd)

    @property
    def how_to_go_on(self) -> str:
        if not (self.drafts and self.spend.calls):
            return ""
        return f"{counted(self.spend.calls, 'finished call')} kept: the same command goes on from there"

    def settle(self) -> None:
        """Call this once what was written is safe elsewhere."""
        if self.drafts:
            self.drafts.discard()


class Author:
    """Calls `model` with the run's limits, retries and budget, all on one event loop."""

    def __init__(self, model: Model, account: Account) -> None:
        self.label = model.label
        self.failed_calls = 0
        self._model = model
        self._account = account
        self._scrub = Scrubber(secrets_in(os.environ) | ({model.api_key} if len(model.api_key) >= 8 else set()))

    async def write(self, tasks: Sequence[Task[T]], tell: Tell = lambda *_: None) -> list[T | str]:
        """For each task, what was read from the reply, or else why there is none. No failure costs another's result."""
        meter, finished = self._account.meter, itertools.count(1)

        async def perform(task: Task[T]) -> T | str:
            found: T | str
            try:
                found = await ask(self._call, self.label, task.messages, task.schema, task.read)
            except CallError as error:
                found = self._scrub(str(error))
            except Halt as halt:
                meter.stop(halt)
                found = self._scrub(str(halt))
            tell(next(finished), len(tasks))
            return found

        tell(0, len(tasks))
        return await asyncio.gather(*map(perform, tasks))

    async def embed(self, texts: Sequence[str], take: Callable[[int, Vectors], None], tell: Tell) -> None:
        """Hands each batch's vectors to `take`, with the place of the first. Raises `Halt` if one cannot be had."""
        meter, starts, done = self._account.meter, iter(range(0, len(texts), EMBEDDING_BATCH)), 0

        async def work() -> None:
            nonlocal done
            for start in starts:
                batch = tuple(Message("user", text) for text in texts[start : start + EMBEDDING_BATCH])
                try:
                    take(start, (await self._call(Request(batch))).vectors)
                except (CallError, Halt) as fault:
                    meter.stop(Halt(f"{self.label} failed: {fault}") if isinstance(fault, CallError) else fault)
                    return
                tell(done := done + len(batch), len(texts))

        # Few at once, because a reply's numbers take eight times the room of the array that they go into.
        await asyncio.gather(*(work() for _ in range(_BATCHES_AT_ONCE)))
        self.check()

    def check(self) -> None:
        """Raises `Halt` if the writing was stopped, as by the budget or a wrong key."""
        if halt := self._account.meter.halt:
            raise type(halt)(self._scrub(str(halt)))

    def estimate(self, tasks: Sequence[Task[Any]]) -> Calls:
        from assaykit.sdk.estimate import tokens_in

        usages = [Usage(sum(tokens_in(each.content) for each in task.messages), task.reply_tokens) for task in tasks]
        return self._priced("writer", usages)

    def estimate_embedding(self, texts: Sequence[str]) -> Calls:
        from assaykit.sdk.estimate import tokens_in

        batches = (texts[start : start + EMBEDDING_BATCH] for start in range(0, len(texts), EMBEDDING_BATCH))
        return self._priced("embedder", [Usage(sum(map(tokens_in, batch)), 0) for batch in batches])

    def _priced(self, role: str, usages: Sequence[Usage]) -> Calls:
        price = self._model.price
        cost = sum(cost_of(usage, price) for usage in usages) if price else None
        tokens = sum(usage.input for usage in usages), sum(usage.output for usage in usages)
        return Calls(role, self.label, cost, len(usages), *tokens)

    @functools.cached_property
    def _managed(self) -> Managed:
        return Fleet([self._model], self._account.options.concurrency, self._account.meter).targets[self._model]

    async def _call(self, request: Request, /) -> Reply:
        options, drafts, call = self._account.options, self._account.drafts, (self.label, request)
        if drafts and (reply := drafts.get(call)):
            return reply
        try:
            reply = await self._managed(request, options.timeout_ms and options.timeout_ms / 1000, options.retries)
            sizes = set(map(len, reply.vectors))
            if self._model.embeds and (len(reply.vectors) != len(request.messages) or len(sizes) != 1 or 0 in sizes):
                raise CallError("it did not give a vector for each text")
        except CallError:
            self.failed_calls += 1
            raise
        reply = reply if self._model.embeds else self._scrub(reply)
        if drafts:
            drafts.put(call, reply)
        return reply
