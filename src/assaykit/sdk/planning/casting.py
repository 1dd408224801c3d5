"""Finds the target, judges and functions that each case of a suite needs."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from assaykit.checks.custom import bind
from assaykit.core.check import Given, Need
from assaykit.core.errors import AssayError
from assaykit.core.interface import given_in, way_to_set
from assaykit.core.model import Model
from assaykit.core.plan import Cast
from assaykit.core.run import ModelInfo
from assaykit.core.settings import APP_PROVIDERS, Options, Redaction
from assaykit.core.suite import Case, Suite
from assaykit.core.trace import Trace, Turn
from assaykit.core.values import name_of
from assaykit.detect.patterns import finder
from assaykit.sdk.planning.matrix import Entry
from assaykit.sdk.planning.models import Choice, Overrides, Resolver
from assaykit.sdk.project import Project
from assaykit.sdk.supplied import Supplied
from assaykit.targets.providers import PROVIDERS

if TYPE_CHECKING:
    from assaykit.sdk.planning.applications import Applications

RECORDED = "recorded"


class Casting:
    def __init__(self, project: Project, options: Options, resolver: Resolver, supplied: Supplied) -> None:
        self._project = project
        self._options = options
        self._resolver = resolver
        self._supplied = supplied
        self._given_target = options.target if supplied.target is None else supplied.target
        self._guard = supplied.guarding(options.guard) if supplied.guarding and options.guard else None
        self.applications: Applications | None = None
        self.notices: list[str] = []
        self.models: dict[ModelInfo, None] = {}
        self.evaluators: dict[str, set[str]] = {}

    def casts(self, entries: Sequence[Entry]) -> list[list[Cast]]:
        """For each entry of one file, one for each of its suite's `examples`. Like cases are resolved once."""
        keys = [list(map(_key, entry.suite.examples)) for entry in entries]
        examples = [dict(zip(own, entry.suite.examples, strict=True)) for entry, own in zip(entries, keys, strict=True)]
        targets = [
            {key: self._target(entry, case) for key, case in cases.items()}
            for entry, cases in zip(entries, examples, strict=True)
        ]
        live = [model for each in targets for model in each.values() if model.provider != RECORDED]
        under_test = {model.label for model in live}
        found = []
        for entry, own, cases, models in zip(entries, keys, examples, targets, strict=True):
            # Variants share one judge, so where that follows from the target, it follows from the first.
            casts = {
                key: self._cast(entry, case, models[key], live[0] if live and entries[1:] else models[key], under_test)
                for key, case in cases.items()
            }
            found.append([casts[key] for key in own])
            if self.applications:
                self.applications.check(entry.suite, found[-1])
        return found

    def _target(self, entry: Entry, case: Case) -> Model:
        suite = entry.suite
        choices = [
            entry.choice,
            Choice(case.provider, case.model, f"a case in {suite.file}"),
            Choice(suite.provider, suite.model, suite.file),
            self._resolver.config_choice,
        ]
        provider, source = self._resolver.provider_of(choices)
        fixed = suite.variant if suite.variant and suite.variant.says_what_to_test else None
        # A case or a variant may name a model to test in place of its file's target.
        names_model = (fixed and not fixed.has_target) or (not fixed and (case.provider or case.model))
        if not case.calls_target:
            model, made = self._apps.absent(_answerer_of(case)), self._supplied.generated
            model = replace(model, name=made.subject) if made and made.subject else model
        elif case.target is not None:
            model = self._apps.of_object(case.target)
        elif self._given_target is not None and not fixed:
            model = self._application(entry, self._given_target)
        elif suite.target and (provider in APP_PROVIDERS or not names_model):
            model = self._application(entry, None)
        elif provider in APP_PROVIDERS:
            raise AssayError(
                f"the provider `{provider}` (from {source}) runs your own code, so it must be told which: add "
                f"`target: module:attribute` to {suite.file}, naming the runnable or agent"
            )
        else:
            model = self._resolve(choices, suite, "target", entry.scope)
        self.models[ModelInfo(model.label, "target", model.place, model.price, is_app=bool(model.app))] = None
        return model

    @property
    def _apps(self) -> "Applications":
        from assaykit.sdk.planning.applications import Applications

        self.applications = self.applications or Applications(self._project, self._resolver)
        return self.applications

    def _application(self, entry: Entry, given: Any) -> Model:
        suite, choice = entry.suite, entry.choice
        flag = way_to_set("model") if choice.model else "-p" if choice.provider not in (None, *APP_PROVIDERS) else None
        remedy = f"to choose the judge, use {way_to_set('judge')}"
        if flag and given is not None:
            raise AssayError(f"{way_to_set('target')} and {flag} both say what to test; {remedy}")
        if flag or (suite.model and given is None and not suite.variant):
            unused = flag or "`model`"
            self.notices.append(f"{suite.file}: {unused} not applied: the file tests its `target`; {remedy}")
        return self._apps.model(suite, given)

    def _cast(self, entry: Entry, case: Case, target: Model, lead: Model, under_test: set[str]) -> Cast:
        suite, options = entry.suite, self._options
        helpers, functions = {}, {}
        for need in case.needs():
            if need.role == "function":
                functions[need] = self._function(need, suite)
            elif model := self._helper(need, entry, lead, under_test):
                helpers[need] = model
                judges_itself = need.role == "judge" and model == target
                self.models[ModelInfo(model.label, need.role, model.place, model.price, judges_itself)] = None
        timeout_ms = options.timeout_ms or case.timeout_ms
        return Cast(
            suite=suite.name,
            variant=entry.label(self._label_of(entry) if entry.crossed else target.label),
            model=target,
            helpers=helpers,
            functions=functions,
            timeout_s=timeout_ms and timeout_ms / 1000,
            retries=case.retries if options.retries is None else options.retries,
            redaction=self._redaction(case.redaction),
            stream=options.stream,
            column=entry.column,
            secrets=suite.secrets,
            guard=self._guard if entry.guarded else None,
        )

    def _label_of(self, entry: Entry) -> str:
        """Of the model that the command line names, whatever answers a case."""
        suite = entry.suite
        choices = [entry.choice, Choice(suite.provider, suite.model, suite.file), self._resolver.config_choice]
        return self._resolve(choices, suite, "target", entry.scope).label

    def _helper(self, need: Need, entry: Entry, target: Model, under_test: set[str]) -> Model | None:
        suite, supplied = entry.suite, self._supplied
        own = Choice(need.provider, need.name, f"a check in {suite.file}")
        chosen = need.given.value if need.given else None
        if chosen is None and not (need.name or need.provider):
            simulator = supplied.judge if supplied.simulator is None else supplied.simulator
            chosen = {"judge": supplied.judge, "simulator": simulator, "embedder": supplied.embedder}[need.role]
        if isinstance(chosen, str):
            own = Choice(None, chosen, "Python")
        elif chosen is not None:
            return self._apps.of_helper(chosen, embeds=need.role == "embedder")
        if need.role == "simulator" and need.optional and not own.model:
            return None
        if need.role == "embedder":
            return self._embedder(own, entry, target, need.optional)
        return self._judge(own, entry, target, under_test, need.role)

    @property
    def _chosen_judge(self) -> Choice:
        if self._options.judge:
            return Choice(None, self._options.judge, given_in("--judge"))
        return Choice(None, self._project.config.judge, self._project.config_source)

    def _judge(self, own: Choice, entry: Entry, target: Model, under_test: set[str], role: str) -> Model:
        """A check's own model, else the chosen judge, else the one model under test, else the config's."""
        suite = entry.suite
        choices = [own, self._chosen_judge, *self._last_resorts(entry, target)]
        if own.model or self._chosen_judge.model or own.parsed().provider not in (None, target.provider):
            return self._resolve(choices, suite, role, suite.name)
        how = f"{way_to_set('judge')}, or as `judge` in the config"
        if len(under_test) > 1 and not target.app:
            names = ", ".join(sorted(under_test))
            raise AssayError(f"{suite.file} tests several models ({names}), which need one judge; name it with {how}")
        if not target.app:
            return target
        try:
            return self._resolve(choices, suite, role, suite.name)
        except AssayError as error:
            what = "judged checks, which need" if role == "judge" else "a simulated user, which needs"
            raise AssayError(f"{suite.file} has {what} a judge; name one with {how}. {error}") from None

    def _last_resorts(self, entry: Entry, target: Model) -> list[Choice]:
        """The provider under test. An application has none, so the config's model stands in."""
        if not target.app:
            return [Choice(target.provider, None, "the provider under test")]
        found = [self._resolver.config_choice]
        if target.provider == RECORDED:  # the model that would have answered
            found = [entry.choice, Choice(entry.suite.provider, entry.suite.model, entry.suite.file), *found]
        return [choice for choice in found if choice.parsed().provider not in APP_PROVIDERS]

    def _embedder(self, own: Choice, entry: Entry, target: Model, optional: bool) -> Model | None:
        """Embeddings come from the provider that judges."""
        suite, judge = entry.suite, self._supplied.judge
        others = [Choice(None, judge, "Python")] if isinstance(judge, str) else []
        others += [self._chosen_judge, *self._last_resorts(entry, target)]
        choices = [own, *(choice.parsed()._replace(model=None) for choice in others)]
        provider, _ = self._resolver.provider_of(choices)
        preset = PROVIDERS.get(provider)
        if not preset or preset.embedding_model or (own.model and preset.protocol not in ("anthropic", "local")):
            return self._resolve(choices, suite, "embedder", suite.name)
        if not optional:
            remedy = "name one as `embeddingModel: openai:MODEL`, or use `mode: llm`"
            raise AssayError(f"{suite.file} needs an embedding model, and `{provider}` has no default one; {remedy}")
        return None

    def _resolve(self, choices: list[Choice], suite: Suite, role: str, scope: str) -> Model:
        if self._supplied.directory and (configured := self._supplied.directory.configured(choices)):
            return self._resolver.resolve(*configured, role, scope)
        written_for, _ = self._resolver.provider_of(
            [Choice(suite.provider, suite.model, ""), self._resolver.config_choice]
        )
        return self._resolver.resolve(choices, Overrides(written_for, suite.provider_config, suite.file), role, scope)

    def _function(self, need: Need, suite: Suite) -> Callable[..., Any]:
        from assaykit.files.functions import load_function, source_digest

        try:
            function = load_function(str(need.name), [Path(suite.file).parent, self._project.root])
            bind(function, Trace((Turn(()),)), {})
        except AssayError as error:
            raise AssayError(f"{suite.file}: {error}") from None
        except (TypeError, ValueError) as error:
            raise AssayError(f"{suite.file}: cannot call `{need.name}`: {error}") from None
        self.evaluators.setdefault(suite.name, set()).add(source_digest(function))
        return function

    @functools.cached_property
    def _forced_redaction(self) -> Redaction:
        options = self._options
        try:
            for pattern in options.redact_patterns:
                finder(pattern)
        except ValueError as error:
            raise AssayError(f"{way_to_set('redact_patterns')}: {error}") from None
        if not (options.redact or options.redact_patterns):
            return Redaction()
        return Redaction(
            enabled=True, patterns=options.redact_patterns or None, redact_prompts=True, redact_responses=True
        )

    def _redaction(self, own: Redaction | None) -> Redaction | None:
        merged = self._forced_redaction.over((own or Redaction()).over(self._project.config.redaction))
        return merged if merged.enabled else None


def _key(case: Case) -> tuple[Any, ...]:
    """Cases with the same key have the same cast."""
    common = case.provider, case.model, case.timeout_ms, case.retries, case.redaction
    if case.script is None and case.target is None:
        return *common, *[check.needs() for check in case.checks]
    return *common, Given(case.target), case.calls_target or _answerer_of(case), case.needs()


def _answerer_of(case: Case) -> str | None:
    """The names of the functions that answer a case, all of them, so that none goes at another's price."""
    answerers = [move.answerer for move in case.script.moves if move.answerer] if case.script else []
    return "+".join(dict.fromkeys(map(name_of, answerers))) or None
