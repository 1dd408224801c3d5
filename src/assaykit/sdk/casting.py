"""Finds the target, judges and functions that each case of a suite needs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from assaykit.checks.custom import bind
from assaykit.core.check import Need
from assaykit.core.conversation import Trace, Turn
from assaykit.core.errors import AssayError
from assaykit.core.model import Model
from assaykit.core.plan import Cast
from assaykit.core.run import ModelInfo
from assaykit.core.settings import Options
from assaykit.core.suite import Case, Suite
from assaykit.sdk.models import Choice, Overrides, Resolver
from assaykit.sdk.project import Project
from assaykit.targets.providers import PROVIDERS


class Casting:
    def __init__(self, project: Project, options: Options, resolver: Resolver) -> None:
        self._project = project
        self._options = options
        self._resolver = resolver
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
        return [casts[key] for key in keys]

    def _target(self, suite: Suite, case: Case) -> Model:
        choices = [
            Choice(self._options.provider, self._options.model, "the command line"),
            Choice(case.provider, case.model, f"a case in {suite.file}"),
            Choice(suite.provider, suite.model, suite.file),
            self._resolver.config_choice,
        ]
        model = self._resolve(choices, suite, "target")
        self.models[ModelInfo(model.label, "target", model.endpoint, model.price)] = None
        return model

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
                self.models[ModelInfo(model.label, need.role, model.endpoint, model.price, model == target)] = None
        timeout_ms = self._options.timeout_ms or case.timeout_ms
        retries = case.retries if self._options.retries is None else self._options.retries
        return Cast(suite.name, target, helpers, functions, timeout_ms and timeout_ms / 1000, retries)

    @property
    def _chosen_judge(self) -> Choice:
        if self._options.judge:
            return Choice(None, self._options.judge, "--judge")
        return Choice(None, self._project.config.judge, self._project.config_source)

    def _judge(self, own: Choice, suite: Suite, target: Model, under_test: set[str]) -> Model:
        """A check's own model, else the chosen judge, else the suite's one model under test."""
        if own.model or self._chosen_judge.model or own.parsed().provider not in (None, target.provider):
            return self._resolve([own, self._chosen_judge, _provider_of(target)], suite, "judge")
        if len(under_test) > 1:
            names = ", ".join(sorted(under_test))
            raise AssayError(f"{suite.file} tests several models ({names}), which need one judge; name it with --judge")
        return target

    def _embedder(self, own: Choice, suite: Suite, target: Model, optional: bool) -> Model | None:
        """Embeddings come from the provider that judges."""
        judge = self._chosen_judge.parsed()
        choices = [own, judge._replace(model=None), _provider_of(target)]
        provider, _ = self._resolver.provider_of(choices)
        if provider not in PROVIDERS or PROVIDERS[provider].embedding_model:
            return self._resolve(choices, suite, "embedder")
        if not optional:
            remedy = "name one as `embeddingModel: openai:MODEL`, or use `mode: llm`"
            raise AssayError(f"{suite.file} needs an embedding model, and `{provider}` has none; {remedy}")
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


def _provider_of(target: Model) -> Choice:
    return Choice(target.provider, None, "the model under test")
