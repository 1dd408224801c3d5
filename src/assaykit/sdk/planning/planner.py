"""Puts the cases of every suite and variant, each with its cast, into one plan."""

import hashlib
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.interface import given_in
from assaykit.core.plan import Cases, Cast, Part, Plan
from assaykit.core.run import ModelInfo, Setting
from assaykit.core.settings import Options
from assaykit.core.suite import Case, Suite
from assaykit.core.values import identity
from assaykit.detect.masking import Scrubber, secrets_in
from assaykit.sdk.planning.casting import RECORDED, Casting
from assaykit.sdk.planning.loading import load_suites, tagged
from assaykit.sdk.planning.matrix import Entry, entries_of, narrowed
from assaykit.sdk.planning.models import Resolver
from assaykit.sdk.project import Project
from assaykit.sdk.supplied import Supplied

MAX_TRIALS = 10_000_000


class Planner:
    def __init__(self, project: Project, options: Options, supplied: Supplied, keyless: bool = False) -> None:
        """A `keyless` plan may lack credentials, since it is only looked at."""
        self._project = project
        self._options = options
        self._resolver = Resolver(project, keyless, supplied.providers)
        self._parts: list[Part] = []
        self._size = 0
        self._digests: dict[str, Any] = {}
        project.environment.confided |= supplied.confided or {}
        self._casting = self._casting_for(supplied)
        self.variants: dict[str, None] = {}
        self.kinds: set[str] = set()  # of run, that its suites ask for
        self.columns: dict[str, dict[str, str]] = {}
        self.notices = [str(issue) for issue in project.warnings]
        self.notes: dict[str, None] = {}  # to store with the run
        self._add_suites(supplied)
        apps = self._casting.applications
        self.apps = apps.digests if apps else {}
        self.notices = list(dict.fromkeys([*self.notices, *self._casting.notices, *(apps.notices if apps else ())]))
        own = {secret for part in self._parts for secret in part.cast.secrets}  # first, so that they keep their class
        secrets = own | self._resolver.secrets | project.environment.secrets | secrets_in(os.environ)
        self.plan = Plan(
            parts=self._parts,
            repeat=options.repeat or 1,
            concurrency=options.concurrency,
            parallel=options.parallel or 1,
            budget_usd=options.budget_usd,
            cache=options.cache,
            stop_on_failure=options.stop_on_failure,
            secrets=frozenset(secrets | (apps.secrets if apps else set()) | supplied.secrets),
        )
        self._refuse_what_cannot_run()

    @property
    def models(self) -> tuple[ModelInfo, ...]:
        """A judge that grades its own answers and others' too is listed once."""
        found = self._casting.models
        return tuple(info for info in found if info.judges_itself or replace(info, judges_itself=True) not in found)

    @property
    def evaluators(self) -> dict[str, set[str]]:
        return self._casting.evaluators

    @property
    def planned(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for part in self._parts:
            counts[part.cast.suite] += len(part.cases) * self.plan.repeat
        return dict(counts)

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
            *(Setting(name, value, given_in(f"--{name}")) for name, value in flags.items() if value is not None),
        )

    def _casting_for(self, supplied: Supplied) -> Casting:
        return Casting(self._project, self._options, self._resolver, supplied)

    def _add_suites(self, supplied: Supplied) -> None:
        project, options = self._project, self._options
        has_target = supplied.target is not None
        suites, notices = (
            (supplied.suites, []) if supplied.suites else load_suites(project, options, has_target, supplied.generated)
        )
        suites, unknown_tags = tagged(suites, options.tags) if options.tags else (suites, [])
        self.notices += notices + unknown_tags
        only = set(options.only)
        for _, group in itertools.groupby(suites, key=lambda suite: suite.file):
            entries = entries_of(list(group), options, has_target)
            chosen = narrowed(entries, only) if only else entries
            for entry, casts in zip(chosen, self._casting.casts(chosen), strict=True):
                self._add(entry, casts, is_matrix=len(entries) > 1)

    def _add(self, entry: Entry, casts: Sequence[Cast], is_matrix: bool) -> None:
        """`casts` has one for each of the suite's `examples`."""
        suite = entry.suite
        self.kinds.add(suite.report or "eval")
        digest = self._digests.setdefault(suite.name, hashlib.sha256())
        distinct = list(dict.fromkeys(casts))
        digest.update(
            msgspec.json.encode([(c.variant, [model.label for model in c.models], c.redaction) for c in distinct])
        )
        digest.update(_identity(suite.cases))
        for case, cast in zip(suite.examples, casts, strict=True):
            if case.request.files is not None and cast.model.provider not in ("command", RECORDED):
                raise AssayError(
                    f"{suite.file}: only a `command` target has a folder for `files`, not {cast.model.label}; "
                    "remove `files`"
                )
        for cast, group in itertools.groupby(zip(suite.cases, casts, strict=False), key=lambda pair: pair[1]):
            self._add_part([case for case, _ in group], cast)
        for series, cast in zip(suite.series, casts[len(suite.cases) :], strict=True):
            digest.update(series.digest.encode())
            self._add_part(series, cast)
        if is_matrix:
            self.variants |= dict.fromkeys(cast.variant for cast in distinct)
        self.columns.setdefault(suite.name, {})[distinct[0].variant if is_matrix else ""] = entry.column
        self._record_settings(suite, entry.scope, is_private=any(cast.redaction for cast in distinct))

    def _add_part(self, cases: Cases, cast: Cast) -> None:
        self._parts.append(Part(self._size, cases, cast))
        self._size += len(cases)

    def _record_settings(self, suite: Suite, scope: str, is_private: bool) -> None:
        for name, value in parameters_of(suite, is_private).items():
            if value is not None:
                self._resolver.record(name, value, suite.file, scope)
        if suite.thresholds:
            self.notices.append(f"{suite.file}: `thresholds` not applied: they are for `akit stress`")

    def _refuse_what_cannot_run(self) -> None:
        if self.plan.size > MAX_TRIALS:
            raise AssayError(
                f"the run has {self.plan.size:,} trials, over the limit of {MAX_TRIALS:,}; "
                "repeat each case fewer times, or split the run"
            )
        unpriced = [info for info in self._casting.models if info.price is None and self.plan.budget_usd is not None]
        if app := next((info.model for info in unpriced if info.is_app), None):
            why = "a budget cannot be kept, because what your own target spends is unknown"
            if Scrubber(self.plan.secrets)(app) != app:
                raise AssayError(f"{why}. Give it a `name` that holds no credential, and then price that")
            raise AssayError(
                f"{why}. Add it to assaykit.yaml, in dollars for each call, or 0 to count only the judges:\n"
                f"  pricing:\n    {json.dumps(app, ensure_ascii=False)}: {{call: 0.01}}"
            )
        if unpriced:
            name = unpriced[0].model
            raise AssayError(
                f"a budget needs the price of {name}, which is unknown. Add it to assaykit.yaml, in dollars for "
                f'a million tokens:\n  pricing:\n    "{name}": {{input: 0.5, output: 2}}'
            )


def parameters_of(suite: Suite, is_private: bool) -> dict[str, str | float | None]:
    case = suite.cases[0] if suite.cases else suite.series[0].example
    request = case.request
    files = [*(case.script.shelves if case.script else ()), *(each for each in request.files or () if each.of_variant)]
    system = "\n\n".join(message.content for message in request.messages if message.role == "system")
    return {
        "temperature": request.temperature,
        "maxTokens": request.max_tokens,
        "seed": request.seed,
        "reasoningEffort": request.reasoning_effort,
        "systemPrompt": (sealed(system) if is_private else system) if system else None,
        "tools": f"{', '.join(tool.name for tool in request.tools)} {sealed(request.tools)}" if request.tools else None,
        "files": sealed(files) if files else None,
        "responseSchema": sealed(request.schema) if request.schema else None,
    }


def sealed(value: Any) -> str:
    """Shows when a setting changes, without holding it."""
    return f"(digest {hashlib.sha256(identity(value)).hexdigest()[:8]})"


def is_sealed(setting: str) -> bool:
    return bool(re.fullmatch(r"\(digest \w{8}\)", setting))


def _identity(cases: Sequence[Case]) -> bytes:
    return identity([(c.id, c.request, c.script or c.checks, c.metadata, c.provider, c.model) for c in cases])
