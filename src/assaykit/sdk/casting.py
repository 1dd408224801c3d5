"""Finds the target, judges and functions that each case of a suite needs."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assaykit.checks.custom import bind
from assaykit.core.check import Need
from assaykit.core.conversation import Trace, Turn
from assaykit.core.errors import AssayError
from assaykit.core.model import Model
from assaykit.core.plan import Cast
from assaykit.core.run import ModelInfo
from assaykit.core.settings import APP_PROVIDERS, Options
from assaykit.core.suite import Case, Suite
from assaykit.sdk.models import Choice, Overrides, Resolver
from assaykit.sdk.project import Project
from assaykit.targets.providers import PROVIDERS

if TYPE_CHECKING:
    from assaykit.sdk.applications import Applications


class Casting:
    def __init__(self, project: Project, options: Options, resolver: Resolver, target: Any = None) -> None:
        self._project = project
        self._options = options
        self._resolver = resolver
        self._given_target = options.target if target is None else target
        self.applications: Applications | None = None
        self.notices: list[str] = []
        self.models: dict[ModelInfo, None] = {}
        self.evaluators: dict[str, set[str]] = {}

    def casts(self, suite: Suite) -> list[Cast]:
        """One for each case. Each distinct set of settings is resolved once."""
        keys = [
            (case.provider, case.model, case.timeout_ms, case.retries, *[check.needs() for check in case.checks])
            for case in suite.cases
        ]
        examples = dict(zip(keys, suite.cases, strict=True))
        targets = {key: self._target(suite, case) for key, case in examples.items()}
        under_test = {model.label for model in targets.values()}
        casts = {key: self._cast(suite, case, targets[key], under_test) for key, case in examples.items()}
        if self.applications and (app := next((model for model in targets.values() if model.app), None)):
            own = [case for case, key in zip(suite.cases, keys, strict=True) if targets[key].app]
            self.applications.check(suite, own, app)
        return [casts[key] for key in keys]

    def _target(self, suite: Suite, case: Case) -> Model:
        choices = [
            Choice(self._options.provider, self._options.model, "the command line"),
            Choice(case.provider, case.model, f"a case in {suite.file}"),
            Choice(suite.provider, suite.model, suite.file),
            self._resolver.config_choice,
        ]
        provider, source = self._resolver.provider_of(choices)
        # A case may name a model to test in place of its file's target.
        in_files = suite.target and (provider in APP_PROVIDERS or not (case.provider or case.model))
        if self._given_target is not None or in_files:
            model = self._application(suite)
        elif provider in APP_PROVIDERS:
            raise AssayError(
                f"the provider `{provider}` (from {source}) runs your own code, so it must be told which: add "
                f"`target: module:attribute` to {suite.file}, naming the runnable or agent, or give --target"
            )
        else:
            model = self._resolve(choices, suite, "target")
        self.models[ModelInfo(model.label, "target", model.place, model.price, is_app=bool(model.app))] = None
        return model

    def _application(self, suite: Suite) -> Model:
        from assaykit.sdk.applications import Applications

        self.applications = self.applications or Applications(self._project, self._given_target)
        flag = "-m" if self._options.model else "-p" if self._options.provider not in (None, *APP_PROVIDERS) else None
        if flag and self._given_target is not None:
            raise AssayError(f"--target and {flag} both say what to test; to choose the judge, use --judge")
        if flag or (suite.model and self._given_target is None):
            unused = flag or "`model`"
            self.notices.append(f"{suite.file}: {unused} not applied: the file tests its `target`; see --judge")
        return self.applications.model(suite)

    def _cast(self, suite: Suite, case: Case, target: Model, under_test: set[str]) -> Cast:
        helpers, functions = {}, {}
        for need in (need for check in case.checks for need in check.needs()):
            if need.role == "function":
                functions[need] = self._function(need, suite)
                continue
            own = Choice(need.provider, need.name, f"a check in {suite.file}")
            if need.role == "judge":
                model: Model | None = self._judge(own, suite, target, under_test)
            else:
                model = self._embedder(own, suite, target, need.optional)
            if model:
                helpers[need] = model
                self.models[ModelInfo(model.label, need.role, model.place, model.price, model == target)] = None
        timeout_ms = self._options.timeout_ms or case.timeout_ms
        retries = case.retries if self._options.retries is None else self._options.retries
        return Cast(suite.name, target, helpers, functions, timeout_ms and timeout_ms / 1000, retries)

    @property
    def _chosen_judge(self) -> Choice:
        if self._options.judge:
            return Choice(None, self._options.judge, "--judge")
        return Choice(None, self._project.config.judge, self._project.config_source)

    def _judge(self, own: Choice, suite: Suite, target: Model, under_test: set[str]) -> Model:
        """A check's own model, else the chosen judge, else the one model under test, else the config's."""
        choices = [own, self._chosen_judge, self._last_resort(target)]
        if own.model or self._chosen_judge.model or own.parsed().provider not in (None, target.provider):
            return self._resolve(choices, suite, "judge")
        if len(under_test) > 1:
            names = ", ".join(sorted(under_test))
            raise AssayError(f"{suite.file} tests several models ({names}), which need one judge; name it with --judge")
        if not target.app:
            return target
        try:
            return self._resolve(choices, suite, "judge")
        except AssayError as error:
            remedy = "name one with --judge, or as `judge` in the config"
            raise AssayError(f"{suite.file} has judged checks, which need a judge; {remedy}. {error}") from None

    def _last_resort(self, target: Model) -> Choice:
        """The provider under test. An application has none, so the config's model stands in."""
        if not target.app:
            return Choice(target.provider, None, "the model under test")
        config = self._resolver.config_choice
        return Choice(None, None, "default") if config.parsed().provider in APP_PROVIDERS else config

    def _embedder(self, own: Choice, suite: Suite, target: Model, optional: bool) -> Model | None:
        """Embeddings come from the provider that judges."""
        judge = self._chosen_judge.parsed()
        choices = [own, judge._replace(model=None), self._last_resort(target).parsed()._replace(model=None)]
        provider, _ = self._resolver.provider_of(choices)
        preset = PROVIDERS.get(provider)
        if not preset or preset.embedding_model or (own.model and preset.protocol not in ("anthropic", "local")):
            return self._resolve(choices, suite, "embedder")
        if not optional:
            remedy = "name one as `embeddingModel: openai:MODEL`, or use `mode: llm`"
            raise AssayError(f"{suite.file} needs an embedding model, and `{provider}` has no default one; {remedy}")
        return None

    def _resolve(self, choices: list[Choice], suite: Suite, role: str) -> Model:
        written_for, _ = self._resolver.provider_of(
            [Choice(suite.provider, suite.model, ""), self._resolver.config_choice]
        )
        return self._resolver.resolve(
            choices, Overrides(written_for, suite.provider_config, suite.file), role, suite.name
        )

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
