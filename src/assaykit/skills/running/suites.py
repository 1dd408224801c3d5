"""Writes a skill's evals as scenario data: one suite for its answers, and one for whether it is chosen."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from assaykit.checks.skill import INPUT_FILES
from assaykit.sdk.project import shortest
from assaykit.skills.answer_key import copies_of
from assaykit.skills.model import Case, Scoring, Skill
from assaykit.skills.running import offering
from assaykit.skills.running.grading import Data, graded_by, skipped
from assaykit.skills.sources import Source
from assaykit.stats.lift import OWN, OWN_TRIGGERS, Subject

NO_SKILL = "no-skill"
_MOST_STEPS = 30  # a model may read one file at a call
_UNFORCED = "the skill should stay unused here, so it is not forced on the model, and the case is no part of the lift"
_UNSEEN = "which skill an external agent chose cannot be seen; run it on a model to test the description"


class Manner(NamedTuple):
    """How every skill of a run is tested."""

    against: tuple[str, ...]
    parameters: Data  # of the model, as a scenario file spells them
    skill_folders: tuple[str, ...] | None  # for an external agent
    judge_all: bool


class Writer:
    def __init__(self, source: Source, name: str, manner: Manner) -> None:
        self._source, self._skill, self._manner = source, source.skill, manner
        self._cases = list(_cases_of(self._skill))
        self._withheld: set[str] = set()
        self._versions = {
            label: None if label == NO_SKILL else self._keyless(source.at(label)) for label in manner.against
        }
        self._versions[OWN] = self._keyless(self._skill)
        origin = self._skill.origin
        versions = {label: skill.version if skill else None for label, skill in self._versions.items()}
        place = str(origin)
        place = str(shortest(Path(place))) if Path(place).is_absolute() else place  # reports are shared
        incomplete = [case.id for case, _ in self._cases if case.missing_files and self._is_answered(case)]
        self.subject = Subject(name, place, origin.commit, versions, incomplete)

    def answers(self) -> Data | None:
        cases = [self._answered(case, scoring) for case, scoring in self._cases if self._is_answered(case)]
        return self._suite(self.subject.name, self._variants(), cases) if cases else None

    def choices(self) -> Data | None:
        if not (cases := [case for case, _ in self._cases if case.trigger != "unstated"]):
            return None
        return self._choices(cases) if self._manner.skill_folders is None else self._unseen_choices(cases)

    def notes(self) -> Iterator[str]:
        files, name = self._keyless(self._skill).files, self.subject.name
        for label, other in self._versions.items():
            if other and label != OWN and other.files == files:
                yield f"{name} is the same in {label}, so any difference between them is chance"
        for path in sorted(self._withheld):
            yield f"{path} of {name} holds a case with its assertions, so the model does not get it"
        for case, _ in self._cases if self._manner.against else ():
            if paths := [path for path, content in case.files if content and content in files.values()]:
                yield f"case {case.id} of {name} gives the baseline part of the skill as input: {', '.join(paths[:5])}"
        for case, _ in self._cases if self._manner.skill_folders is None else ():
            if paths := offering.not_shown_whole(case):
                yield f"case {case.id} of {name}: too long or not text, so not shown whole: {', '.join(paths[:5])}"

    def _is_answered(self, case: Case) -> bool:
        """An external agent is free to leave the skill unused; a model is given it as its system prompt."""
        return not case.trigger_only and (case.trigger != "no" or self._manner.skill_folders is not None)

    def _keyless(self, skill: Skill) -> Skill:
        """Today's evals grade every version, so whatever gives those away is kept from each."""
        copies = copies_of([case for case, _ in self._cases], skill.files)
        self._withheld |= copies
        key = copies | self._skill.answer_key
        return replace(skill, files={path: content for path, content in skill.files.items() if path not in key})

    def _suite(self, name: str, variants: list[Data], cases: list[Data]) -> Data:
        settings = {"literal": True, "maxSteps": _MOST_STEPS, **self._manner.parameters}
        return {"name": name, **settings, "variants": variants, "cases": cases}

    def _variants(self) -> list[Data]:
        def offered(skill: Skill) -> Data:
            folders = self._manner.skill_folders
            return offering.in_chat(skill) if folders is None else offering.installed(skill, folders)

        return [{"name": label, **(offered(skill) if skill else {})} for label, skill in self._versions.items()]

    def _answered(self, case: Case, scoring: Scoring) -> Data:
        entry = _entry(case) | graded_by(case, scoring, self._skill.name, self._manner.judge_all)
        if self._manner.skill_folders is None:
            return entry | ({"prompt": f"{case.prompt}\n\n{offering.inputs_of(case)}"} if case.files else {})
        if case.files:
            listing = "".join(f"\n- {path}" for path, _ in case.files)
            entry["prompt"] += f"\n\nThese files are in the working folder:{listing}"
            entry["metadata"] = {INPUT_FILES: offering.inputs_of(case)}
        return entry | {"files": offering.as_files(case.files)}

    def _choices(self, cases: list[Case]) -> Data:
        name, others = self._skill.name, offering.others_than(self._skill, self._source.neighbours(), cases)
        variants = [
            {"name": trigger_variant(label), "systemPrompt": offering.to_choose_from(name, skill.description, others)}
            for label, skill in self._versions.items()
            if skill
        ]
        entries = [_choice(case, name, [each.name for each in others]) for case in cases]
        return self._suite(self.subject.trigger_suite, variants, entries)

    def _unseen_choices(self, cases: list[Case]) -> Data:
        check = {"type": "skip", "name": "the choice of skill", "reason": _UNSEEN}
        entries = [_entry(case) | {"output": "", "expected": [check]} for case in cases]
        return self._suite(self.subject.trigger_suite, [{"name": OWN_TRIGGERS}], entries)


def trigger_variant(label: str) -> str:
    return OWN_TRIGGERS if label == OWN else f"{label}-{OWN_TRIGGERS}"


def _cases_of(skill: Skill) -> Iterator[tuple[Case, Scoring]]:
    """Ids are unique only within a file, so those of a second file say which it is."""
    for number, evals in enumerate(skill.evals, 1):
        for case in evals.cases:
            yield case if number == 1 else replace(case, id=f"file{number}/{case.id}"), evals.scoring


def _entry(case: Case) -> Data:
    return {"id": case.id, "name": case.name or None, "prompt": case.prompt}


def _choice(case: Case, skill: str, others: list[str]) -> Data:
    check = {"type": "skill_choice", "name": "should trigger", "skill": skill, "others": others}
    if case.trigger == "yes":
        return _entry(case) | {"expected": [check]}
    unmeasured = [skipped(each, _UNFORCED) for each in case.assertions]
    return _entry(case) | {"expected": [check | {"name": "should not trigger", "expected": False}, *unmeasured]}
