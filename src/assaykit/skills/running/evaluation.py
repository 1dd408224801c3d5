"""A skill eval, from what the user names to its result."""

import os
import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import Any, Unpack, cast

import msgspec
from msgspec.structs import replace

from assaykit.core.comparison import Effect
from assaykit.core.errors import AssayError
from assaykit.core.generated import Generated
from assaykit.core.settings import Options
from assaykit.core.text import counted, listed
from assaykit.files.issues import InvalidFile
from assaykit.reports.estimate import Estimate
from assaykit.reports.kinds.skill import KindView
from assaykit.sdk.project import Project
from assaykit.sdk.python.running import RunSettings, options_of, run_cases, supplied_for
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.sdk.python.sync import wait_for
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied
from assaykit.skills.running.suites import NO_SKILL, Manner, Writer, trigger_variant
from assaykit.skills.sources import Source, resolve_all
from assaykit.stats.lift import OWN, OWN_TRIGGERS, Facts, SkillResult

SKILL_FOLDERS = (".agents/skills", ".claude/skills")
_RANGES = {"temperature": (0, 2), "max_tokens": (1, 10**9), "min_score": (0, 1), "min_lift": (-1, 1)}


class SkillEvalResult(SuiteResult):
    """Scores run from 0 to 1. `SkillEvalResult(open_run(ID).report)` reads a stored run."""

    @property
    def skills(self) -> list[SkillResult]:
        if not isinstance(view := self.report.view, KindView):
            raise AssayError(f"run {self.run_id} is not of a skill")
        return view.skills

    @property
    def score(self) -> float | None:
        return self._only.score

    @property
    def lift(self) -> Effect | None:
        """Over the first baseline."""
        return self._only.lift

    @property
    def _only(self) -> SkillResult:
        if len(self.skills) > 1:
            raise AssayError(f"run {self.run_id} is of {len(self.skills)} skills; each of its `skills` has its own")
        return self.skills[0]


class SkillEval:
    """The evals of every skill at `source`: a folder, a Git URL or an imported skill. Making one reads them."""

    def __init__(
        self,
        source: str | os.PathLike[str],
        model: str | None = None,
        *,
        agent: Any = None,
        skill: str | None = None,
        version: str | None = None,
        ref: str | None = None,
        against: str | Sequence[str] = NO_SKILL,
        temperature: float | None = None,
        max_tokens: int | None = None,
        min_score: float | None = None,
        min_lift: float | None = None,
        skill_folders: Sequence[str] = SKILL_FOLDERS,
        judge_all: bool = False,
        config: str | None = None,
        token: str | None = None,
        allow_paths: bool = True,
    ) -> None:
        """`agent` is a `CommandTarget`, or the file that describes one. With `against=()` the skill runs alone.

        `token` is for the Git host. A server passes `allow_paths=False`, so that `source` cannot name its files.
        """
        figures = {"temperature": temperature, "max_tokens": max_tokens, "min_score": min_score, "min_lift": min_lift}
        for name, (least, most) in _RANGES.items():
            if (figure := figures[name]) is not None and not least <= figure <= most:
                raise AssayError(f"`{name}` must be from {least} to {most:,}")
        baselines = _baselines(against)
        if min_lift is not None and not baselines:
            raise AssayError("a skill that runs alone has no lift to hold to a minimum; give it a baseline")
        is_file = isinstance(agent, str | os.PathLike)
        self._what = Options(model=model, target=os.fspath(agent) if is_file else None, config=config)
        self._agent = None if is_file else agent
        self.warnings: list[str] = []  # about the skills' files
        folders = tuple(map(_inside, [skill_folders] if isinstance(skill_folders, str) else skill_folders))
        parameters = {"temperature": temperature, "maxTokens": max_tokens}
        manner = Manner(baselines, parameters, None if agent is None else folders, judge_all)
        place, project = os.fspath(source), Project(config)
        found = resolve_all(place, project, version=version, ref=ref, skill=skill, token=token, allow_paths=allow_paths)
        self.generated = _generated(self._runnable(found), manner, Facts([], min_score, min_lift))

    async def run(self, **settings: Unpack[RunSettings]) -> SkillEvalResult:
        result = await run_cases(None, self._with_config(settings), None, self._what, self._agent, self.generated)
        return SkillEvalResult(result.report)

    def run_sync(self, **settings: Unpack[RunSettings]) -> SkillEvalResult:
        return wait_for(self.run(**settings))

    def estimate(self, **settings: Unpack[RunSettings]) -> Estimate:
        """The calls that `run` would make and about what they would cost. It needs no key."""
        from assaykit.sdk.estimate import estimate

        return estimate(*self._request(settings))

    def session(self, **settings: Unpack[RunSettings]) -> Session:
        """For a caller that needs the run's id at once, its progress, or a way to interrupt it."""
        return Session.start(*self._request(settings), save=settings.get("save", True))

    def _request(self, settings: RunSettings) -> tuple[Options, Supplied]:
        supplied = supplied_for(None, settings, self._agent)._replace(generated=self.generated)
        return options_of(self._with_config(settings), self._what), supplied

    def _with_config(self, settings: RunSettings) -> RunSettings:
        return cast(RunSettings, {"config": self._what.config} | settings)

    def _runnable(self, sources: list[Source]) -> list[Source]:
        """Raises `InvalidFile` if an evals file is broken, since a run without its checks could pass."""
        files = [evals for source in sources for evals in source.skill.evals]
        if errors := [issue for evals in files for issue in evals.errors]:
            raise InvalidFile(errors)
        tested = [source for source in sources if any(evals.cases for evals in source.skill.evals)]
        names = [source.skill.name for source in sources if source not in tested]
        untested = listed(names, 5)
        if not tested:
            example = '{"evals": [{"prompt": "...", "assertions": ["..."]}]}'
            raise AssayError(f"there are no cases for {untested}; write some in evals/evals.json, as {example}")
        for source in tested:
            issues = [*source.skill.warnings, *(issue for evals in source.skill.evals for issue in evals.warnings)]
            self.warnings += map(str, issues)
        self.warnings += [f"not run, for want of cases: {untested}"] if names else []
        return tested


def _baselines(against: str | Sequence[str]) -> tuple[str, ...]:
    labels = [NO_SKILL if label == "none" else label for label in ([against] if isinstance(against, str) else against)]
    for label in labels:
        if label in ("", OWN, OWN_TRIGGERS):
            raise AssayError(f"`{label}` cannot name a baseline; give a version, a commit, or {NO_SKILL}")
    return tuple(dict.fromkeys(labels))


def _inside(folder: str) -> str:
    if (path := posixpath.normpath(folder.replace("\\", "/"))).startswith(("/", "~", "..")):
        raise AssayError(f"`{folder}` is outside the agent's working folder; give a path such as .claude/skills")
    return path


def _generated(sources: list[Source], manner: Manner, floors: Facts) -> Generated:
    named = Counter(source.skill.name for source in sources)
    writers = [
        Writer(source, skill.name + (f" ({skill.origin.path})" if named[skill.name] > 1 else ""), manner)
        for source in sources
        for skill in [source.skill]
    ]
    names = [writer.subject.name for writer in writers]
    # Answers come first, so that the first control of a run is that of its lift.
    suites = [*(writer.answers() for writer in writers), *(writer.choices() for writer in writers)]
    documents = {f"the evals of {suite['name'].replace('/', ' ')}": suite for suite in suites if suite}
    variants = {variant["name"]: None for suite in documents.values() for variant in suite["variants"]}
    controls = {*manner.against, *map(trigger_variant, manner.against)}
    return Generated(
        "skill",
        documents,
        facts=msgspec.to_builtins(replace(floors, skills=[writer.subject for writer in writers])),
        notes=tuple(note for writer in writers for note in writer.notes()),
        controls=tuple(name for name in variants if name in controls),
        name=names[0] if len(names) == 1 else f"{names[0]} and {counted(len(names) - 1, 'more skill')}",
    )
