"""Resolves files, config and options into a plan. Everything that can fail before a call fails here."""

import functools
import hashlib
import os
from collections import Counter
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.plan import Cast, Plan
from assaykit.core.run import ModelInfo, Setting
from assaykit.core.settings import Options, Redaction
from assaykit.core.suite import Case, Suite
from assaykit.detect.masking import secrets_in
from assaykit.detect.patterns import finder
from assaykit.files.document import Document
from assaykit.files.issues import InvalidFile, Issue
from assaykit.files.scenario import read_scenario
from assaykit.files.target import is_target_file
from assaykit.sdk.casting import Casting
from assaykit.sdk.models import Resolver
from assaykit.sdk.project import Project, shortest

MAX_TRIALS = 10_000_000
_STYLE_RULES = ("missing-description", "performance-hint")  # for `validate` to mention, not every run


class Planner:
    """`options.paths` are files, relative to the project."""

    def __init__(self, project: Project, options: Options, target: Any = None) -> None:
        self._project = project
        self._options = options
        self._resolver = Resolver(project)
        self._cases: list[tuple[Case, Cast]] = []
        self._digests: dict[str, Any] = {}
        self._casting = Casting(project, options, self._resolver, target)
        self.notices = [str(issue) for issue in project.warnings]
        for suite in self._suites():
            self._add(suite)
        apps = self._casting.applications
        self.apps = apps.digests if apps else {}
        self.notices += dict.fromkeys([*self._casting.notices, *(apps.notices if apps else ())])
        secrets = self._resolver.secrets | project.environment.secrets | secrets_in(os.environ)
        self.plan = Plan(
            cases=self._cases,
            repeat=options.repeat or 1,
            concurrency=options.concurrency,
            parallel=options.parallel or 1,
            budget_usd=options.budget_usd,
            cache=options.cache,
            secrets=frozenset(secrets | (apps.secrets if apps else set())),
        )
        self._refuse_what_cannot_run()

    @property
    def models(self) -> tuple[ModelInfo, ...]:
        return tuple(self._casting.models)

    @property
    def evaluators(self) -> dict[str, set[str]]:
        return self._casting.evaluators

    @property
    def planned(self) -> dict[str, int]:
        return {
            name: count * self.plan.repeat for name, count in Counter([cast.suite for _, cast in self._cases]).items()
        }

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: digest.hexdigest() for name, digest in self._digests.items()}

    @property
    def settings(self) -> tuple[Setting, ...]:
        project, options = self._project, self._options
        flags = {
            "concurrency": options.concurrency,
            "timeout": options.timeout_ms,
            "retries": options.retries,
            "repeat": options.repeat,
            "budget": options.budget_usd,
            "min-pass-rate": options.min_pass_rate,
        }
        named_in = project.config_source if project.config.project else "ARTEMIS_PROJECT in the environment"
        return (
            Setting("project", project.name, "default" if project.name == "default" else named_in),
            *self._resolver.settings,
            *(Setting(name, value, f"--{name}") for name, value in flags.items() if value is not None),
        )

    def _suites(self) -> list[Suite]:
        suites: list[Suite] = []
        errors: list[Issue] = []
        for path in self._options.paths:
            try:
                document = Document(shortest(self._project.root / path))
            except InvalidFile as invalid:
                errors += invalid.issues
                continue
            if is_target_file(document) and len(self._options.paths) > 1:  # kept in a folder of scenarios
                continue
            if suite := read_scenario(document, self._project.environment):
                suites.append(suite)
                self.notices += [str(issue) for issue in document.issues if issue.rule not in _STYLE_RULES]
            errors += document.errors
        if errors := errors or clashes(suites):
            raise InvalidFile(errors)
        if not suites:
            raise AssayError("these files hold only targets; name a scenario file too")
        return self._tagged(suites) if self._options.tags else suites

    def _tagged(self, suites: list[Suite]) -> list[Suite]:
        wanted = set(self._options.tags)
        known = {tag for suite in suites for case in suite.cases for tag in case.tags}
        if not wanted & known:
            have = f"the tags are {', '.join(sorted(known))}" if known else "no case has tags"
            raise AssayError(f"no case is tagged {' or '.join(self._options.tags)}; {have}")
        self.notices += [f"no case is tagged {tag}" for tag in sorted(wanted - known)]
        chosen = [
            replace(suite, cases=tuple(case for case in suite.cases if wanted & set(case.tags))) for suite in suites
        ]
        return [suite for suite in chosen if suite.cases]

    def _add(self, suite: Suite) -> None:
        cases = suite.cases
        if self._options.stream:
            cases = tuple([replace(case, request=replace(case.request, stream=True)) for case in cases])
        if self._project.config.redaction or self._forced_redaction or any(case.redaction for case in cases):
            cases = tuple([replace(case, redaction=self._redaction(case.redaction)) for case in cases])
        casts = self._casting.casts(suite)
        self._cases += zip(cases, casts, strict=True)

        digest = self._digests.setdefault(suite.name, hashlib.sha256())
        digest.update(msgspec.json.encode([[model.label for model in cast.models] for cast in dict.fromkeys(casts)]))
        digest.update(
            msgspec.json.encode([(c.id, c.request, c.checks, c.provider, c.model, c.redaction) for c in cases])
        )

        request = cases[0].request
        for name, value in {
            "temperature": request.temperature,
            "maxTokens": request.max_tokens,
            "seed": request.seed,
        }.items():
            if value is not None:
                self._resolver.record(name, value, suite.file, suite.name)
        if suite.unused_blocks:
            blocks = " and ".join(f"`{block}`" for block in suite.unused_blocks)
            self.notices.append(f"{suite.file}: {blocks} not applied: this version has no load tests or red teaming")

    @functools.cached_property
    def _forced_redaction(self) -> Redaction | None:
        options = self._options
        try:
            for pattern in options.redact_patterns:
                finder(pattern)
        except ValueError as error:
            raise AssayError(f"--redact-patterns: {error}") from None
        if not (options.redact or options.redact_patterns):
            return None
        return Redaction(
            enabled=True, patterns=options.redact_patterns or None, redact_prompts=True, redact_responses=True
        )

    def _redaction(self, own: Redaction | None) -> Redaction | None:
        merged = (self._forced_redaction or Redaction()).over((own or Redaction()).over(self._project.config.redaction))
        return merged if merged.enabled else None

    def _refuse_what_cannot_run(self) -> None:
        if self.plan.size > MAX_TRIALS:
            raise AssayError(f"the run has {self.plan.size:,} trials, over the limit of {MAX_TRIALS:,}; lower --repeat")
        if self.apps and self.plan.budget_usd is not None:
            raise AssayError(
                "--budget cannot be kept, because what your own target spends is unknown; leave it out, "
                "and limit the run with --tags or --repeat"
            )
        unpriced = [info.model for info in self.models if info.price is None]
        if unpriced and self.plan.budget_usd is not None:
            raise AssayError(
                f"--budget needs the price of {unpriced[0]}, which is unknown. Add it to assaykit.yaml, in dollars for "
                f'a million tokens:\n  pricing:\n    "{unpriced[0]}": {{input: 0.5, output: 2}}'
            )


def clashes(suites: list[Suite]) -> list[Issue]:
    """A case is known by its suite's name and its id, so two files may not share both."""
    found = []
    earlier: dict[str, list[Suite]] = {}
    for suite in suites:
        for other in earlier.setdefault(suite.name, []):
            if shared := {case.id for case in suite.cases} & {case.id for case in other.cases}:
                message = f"{other.file} is also named `{suite.name}` and has a case `{min(shared)}`; rename one"
                found.append(Issue(suite.file, 1, message, "duplicate-case-id"))
        earlier[suite.name].append(suite)
    return found
