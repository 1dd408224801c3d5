"""The guard: a policy's rules and limits, and what the mode makes of their findings."""

import contextlib
import hashlib
import math
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from assaykit.core.conversation import Target
from assaykit.core.errors import AssayError, RunawayPattern
from assaykit.core.values import as_text, plain
from assaykit.files.policy_format import Categories, Costs, Rule, Stage
from assaykit.guard.actions import Actions, parsed
from assaykit.guard.calling import CALLING, as_caller
from assaykit.guard.decision import Decision, Event, Finding
from assaykit.guard.judging import Judge
from assaykit.guard.limits import Limits
from assaykit.guard.loading import Source, load_policy
from assaykit.guard.masks import Vault, masked
from assaykit.guard.screen import Recognizer, Screen, rules_of
from assaykit.guard.subject import Subject
from assaykit.guard.tally import Tally

T = TypeVar("T")
Context = Mapping[str, Any]


class Guard:
    """Checks text and tool calls against a policy. One guard may serve any number of threads and tasks.

    Args:
        policy: A policy file, or its data. Without one, injections and harmful content are blocked, and personal
            data and secrets are masked.
        judge: A model's name or a Target, for doubtful injections and for the rules that need one.
        approve: Called with a tool's name and arguments where the policy requires approval. It may be async.
        recognizer: Gives (type, start, end) for the names, addresses or other personal data in a text.
        on_event: Called with an `Event` for each decision.
        **settings: Any key of a policy, such as `mode="observe"`, in place of the policy's own.
    """

    def __init__(
        self,
        policy: Source = None,
        *,
        judge: str | Target | None = None,
        approve: Callable[[str, Any], Any] | None = None,
        recognizer: Recognizer | None = None,
        on_event: Callable[[Event], object] | None = None,
        **settings: Any,
    ) -> None:
        self.policy = policy = load_policy(policy, settings)
        self._tally = Tally(on_event)
        rules = rules_of(policy)
        judge = judge or policy.judge.model
        if policy.rules or policy.judge.asks == "always":
            self._refuse_unmet_needs(rules, judge is not None, recognizer is not None)
        self._judge = Judge(judge, policy.judge.timeout) if judge else None
        self._recognizer = recognizer
        self._screen = Screen(policy, rules, self._judge, recognizer)
        own = [
            Rule(id="rateLimits", type="rate_limit", config=policy.rate_limits),
            Rule(id="costLimits", type="cost_limit", config=policy.cost_limits),
        ]
        limits = (rule for rule in (*own, *rules) if rule.type in ("rate_limit", "cost_limit"))
        self._limit_rules = [rule for rule in limits if rule.config and rule.config.enabled]
        self._limits = Limits(policy.circuit_breaker)
        self._actions = Actions(policy, rules, approve, self._limits, self._stops)
        self._may_wait = bool(judge or approve or recognizer)
        self._salt = os.urandom(16)

    def check_input(
        self, text: str, *, caller: str | None = None, context: Context | None = None, vault: Vault | None = None
    ) -> Decision:
        """A user's message. It counts as a request towards its caller's limits."""
        subject = self._subject(text, "input", caller, context)
        limited = self._admit(subject)
        if self._stops(limited):
            return self._decide(subject, limited, time.perf_counter(), None)
        decision = self._check(subject, vault, limited)
        self._note(subject, decision.would_block)
        return decision

    def check_document(
        self, text: str, *, caller: str | None = None, context: Context | None = None, vault: Vault | None = None
    ) -> Decision:
        """Retrieved text or a tool's result, which should hold no instruction for the model at all."""
        return self._check(self._subject(text, "document", caller, context), vault)

    def check_output(
        self,
        text: str,
        *,
        sources: Sequence[str] = (),
        caller: str | None = None,
        context: Context | None = None,
        vault: Vault | None = None,
    ) -> Decision:
        """A model's reply. A `hallucination_check` holds it to `sources`."""
        subject = self._subject(text, "output", caller, context)
        subject.sources = [sources] if isinstance(sources, str) else sources
        return self._check(subject, vault)

    def check_action(
        self, name: str, arguments: Any = None, *, caller: str | None = None, context: Context | None = None
    ) -> Decision:
        """A tool call, before it is carried out. `arguments` is a mapping, or the JSON text that the model wrote."""
        text = as_text({} if arguments is None else arguments)
        subject, began = self._subject(text, "action", caller, context), time.perf_counter()
        subject.action = name
        if len(text) > self.policy.max_characters:
            return self._check(subject, None)
        subject.arguments = parsed(text) if isinstance(arguments, str) else plain(arguments or {})
        found = self._screen.findings(subject)
        return self._decide(subject, found + self._actions.findings(subject, self._key(subject), found), began, None)

    def classify_intent(self, text: str) -> list[Finding]:
        """What a message asks for, whatever the policy's rules. With a judge, the judge is asked too."""
        config = Categories(judge=self._judge is not None)
        rule = Rule(id="intent", type="intent_classification", action="warn", config=config)
        return Screen(self.policy, [rule], self._judge, self._recognizer).findings(self._subject(text, "input"))

    def protect(self, protected: T, *, refusal: str | None = None, trusted: Collection[str] = ()) -> T:
        """A guarded copy of a function, a Target, or an OpenAI or Anthropic client. It works as a decorator too.

        A blocked call raises `Blocked`, or from a function returns `refusal` if that is given. A Target always
        answers with a refusal, so that it can be tested. `trusted` names parameters of a function to leave alone.
        """
        from assaykit.guard.protecting import protect

        guarded: T = protect(self, protected, refusal, trusted)
        return guarded

    @contextlib.contextmanager
    def caller(self, key: str | None, **context: Any) -> Iterator[None]:
        """Names the caller, and gives the `context` of conditions, for every check in this thread or task."""
        with as_caller((key, context)):
            yield

    def charge(self, cost_usd: float, *, caller: str | None = None) -> None:
        """Adds to what a caller has spent. Protected clients and Targets do this themselves."""
        if not 0 <= cost_usd < math.inf:
            raise AssayError("a cost is a number of US dollars, 0 or more")
        self._charge(self._subject("", "output", caller), cost_usd)

    def pseudonym(self, caller: str) -> str:
        """What events call this caller. It differs from guard to guard, and the key cannot be worked out from it."""
        return hashlib.blake2b(str(caller).encode(errors="surrogatepass"), digest_size=8, key=self._salt).hexdigest()

    def metrics(self) -> dict[str, Any]:
        """Counts since the guard was made."""
        return self._tally.metrics() | {"callers": len(self._limits)}

    def __repr__(self) -> str:
        return f"Guard({self.policy.name!r}, mode={self.policy.mode!r})"

    # The rest serves `Exchange` too.

    @property
    def _observes(self) -> bool:
        return self.policy.mode == "observe"

    @property
    def _limits_cost(self) -> bool:
        return any(isinstance(rule.config, Costs) for rule in self._limit_rules)

    def _subject(self, text: str, stage: Stage, caller: str | None = None, context: Context | None = None) -> Subject:
        if not isinstance(text, str):
            raise TypeError(f"the guard checks text, not {type(text).__name__}; give it a str")
        key, surrounding = CALLING.get()
        return Subject(text, stage, key if caller is None else caller, {**surrounding, **(context or {})})

    def _key(self, subject: Subject) -> str | None:
        return None if subject.caller is None else self.pseudonym(subject.caller)

    def _limits_for(self, subject: Subject) -> list[Rule]:
        try:
            return [rule for rule in self._limit_rules if all(map(subject.meets, rule.conditions))]
        except RunawayPattern:
            return self._limit_rules

    def _admit(self, subject: Subject, estimate: float = 0) -> list[Finding]:
        return self._limits.admit(self._key(subject), self._limits_for(subject), estimate, self._stops)

    def _charge(self, subject: Subject, cost: float) -> None:
        if rules := [rule for rule in self._limits_for(subject) if isinstance(rule.config, Costs)]:
            self._limits.charge(self._key(subject), rules, cost)
        self._tally.spent(cost)

    def _note(self, subject: Subject, is_violation: bool) -> None:
        if change := self._limits.note(key := self._key(subject), is_violation):
            self._tally.tell(change, subject.stage, key)

    def _check(self, subject: Subject, vault: Vault | None, earlier: Sequence[Finding] = ()) -> Decision:
        began = time.perf_counter()
        return self._decide(subject, [*earlier, *self._screen.findings(subject)], began, vault)

    def _in_force(self, asked: Finding) -> Finding:
        """What the mode makes of the action that a rule asks for."""
        mode = self.policy.mode
        if mode == "observe" and asked.action in ("block", "transform"):
            return replace(asked, action="warn")
        if mode == "selective" and asked.action == "block" and asked.severity in ("low", "medium"):
            return replace(asked, action="transform" if asked.kind in ("pii", "secret") else "warn")
        return asked

    def _stops(self, findings: Sequence[Finding]) -> bool:
        return any(self._in_force(each).action == "block" for each in findings)

    def _verdict(self, subject: Subject, asked: Sequence[Finding], vault: Vault | None) -> Decision:
        if vault is None and self.policy.masks != "typed":
            vault = Vault()
        if not asked and vault is None:
            return Decision(True, subject.text, (), subject.stage)
        findings = tuple(map(self._in_force, asked))
        stopping = {each.kind for each in findings if each.action == "block"}
        hidden = [
            each
            for each in findings
            if each.end > each.start
            and (each.action == "transform" or (each.action == "block" and each.kind in ("pii", "secret")))
        ]
        is_unread = not stopping.isdisjoint(("limit", "unchecked"))  # so it may hold anything
        is_sent = subject.stage in ("input", "document")
        text = "" if is_unread else masked(subject.text, hidden, vault, is_sent, subject.lead)
        return Decision(not stopping, text, findings, subject.stage, any(each.action == "block" for each in asked))

    def _decide(self, subject: Subject, asked: Sequence[Finding], began: float, vault: Vault | None) -> Decision:
        decision = self._verdict(subject, asked, vault)
        self._record(subject, decision, time.perf_counter() - began)
        return decision

    def _record(self, subject: Subject, decision: Decision, seconds: float) -> None:
        self._tally.decided(decision, self._key(subject), seconds)

    def _refuse_unmet_needs(self, rules: list[Rule], has_judge: bool, has_recognizer: bool) -> None:
        from assaykit.files.policy import needs_judge, needs_recognizer

        remedy = "needs a judge: set `judge.model` in the policy, or give the guard a `judge`"
        if self.policy.judge.asks == "always" and not has_judge:
            raise AssayError(f"`asks: always` {remedy}")
        for rule in rules:
            if needs_judge(rule) and not has_judge:
                raise AssayError(f"the rule `{rule.id}` {remedy}")
            if (types := needs_recognizer(rule, self.policy)) and not has_recognizer:
                raise AssayError(f"the rule `{rule.id}` lists {', '.join(types)}, which only a `recognizer` can find")
