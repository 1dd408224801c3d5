"""A skill eval's verdict, and its parts of each report."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from assaykit.core.results import Trial
from assaykit.core.text import counted
from assaykit.reports import terminal
from assaykit.reports.kinds import Detail, Figure, View
from assaykit.reports.kinds import skill_wording as wording
from assaykit.reports.report import Report, clipped, prompt_of, reasons, reply_of
from assaykit.reports.style import Style, one_line
from assaykit.reports.units import percent
from assaykit.stats.lift import OWN, OWN_TRIGGERS, CaseResult, Facts, Fate, SkillResult, result_of
from assaykit.stats.sheets import sheets_of

if TYPE_CHECKING:
    from assaykit.reports.html import Section

_MOST_LISTED = 10
_MOST_DIFFS = 3
_MOST_IN_PAGE = 200
_LONGEST_TEXT = 600
_LONGEST_IN_PAGE = 8000


class KindView(View):
    shows_variants = True

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.facts = msgspec.convert(report.run.setup.facts, Facts)
        sheets = sheets_of(report.run, report.source.marks(report.run.id), with_controls=True)
        self._trials = {trial.seq: trial for trial in report.trials()}
        self._suites: dict[str, list[Trial]] = {}
        for trial in self._trials.values():
            self._suites.setdefault(trial.suite, []).append(trial)
        self.skills = [
            result_of(each, sheets.get(each.name), *(self._suites.get(s, []) for s in (each.name, each.trigger_suite)))
            for each in self.facts.skills
        ]

    @property
    def _is_gated(self) -> bool:
        return self.facts.min_score is not None or self.facts.min_lift is not None

    def objections(self, usual: list[str]) -> list[str]:
        if self._is_gated:
            usual = [each for each in usual if not re.fullmatch(r"[\d,]+ trials? failed", each)]
        if self.report.summary.unfinished:  # a part's score says nothing of the whole
            return usual
        return usual + [found for skill in self.skills for found in self._shortfalls(skill)]

    def excuses(self) -> list[str]:
        summary = self.report.summary
        floors = {"score": self.facts.min_score, "lift": self.facts.min_lift}
        met = [f"the {name} is at least {floor * 100:g}" for name, floor in floors.items() if floor is not None]
        is_excused = met and summary.passed and summary.counts["fail"]
        return [f"the failures are excused: {' and '.join(met)}"] if is_excused else []

    def has_grown(self, suite: str, case: str, earlier_score: float, threshold: float) -> bool:
        """A case fails by one assertion or by all, so its score must have held too."""
        scores = [
            trial.score
            for trial in self._suites.get(suite, ())
            if trial.case == case and trial.variant == OWN and trial.score is not None
        ]
        return bool(scores) and round(earlier_score - sum(scores) / len(scores), 9) > threshold

    def figures(self) -> list[Figure]:
        if len(self.skills) > 1:
            return self._overall()
        (skill,), found = self.skills, []
        if own := skill.variants.get(OWN):
            scored = f"{own.cases:,} of {counted(len(skill.cases), 'case')} scored"
            found.append(Figure("Score", "unknown" if own.score is None else wording.points(own.score), scored))
        if lift := skill.lift:
            note = f"{lift.evidence}; {wording.range_of(lift)}"
            found.append(Figure(f"Lift over {skill.baseline}", wording.signed(lift.delta), note))
        if choices := skill.triggers.get(OWN_TRIGGERS):
            found.append(Figure("Trigger recall", percent(choices.recall), f"precision {percent(choices.precision)}"))
        return found

    def terminal(self, style: Style, detail: Detail) -> Iterator[str]:
        for trial in self._trials.values():
            if detail != "failures" or trial.status == "error":
                yield from terminal.trial_block(self.report, trial, style, detail == "full")
        for skill in self.skills:
            most = _MOST_LISTED if detail == "failures" else None
            yield from ("", style(one_line(skill.name), "bold") + style(one_line(f"  {_origin(skill)}"), "dim"))
            yield from self._diffs(skill, style, everything=most is None)
            for group in wording.groups(skill):
                yield from _group_lines(group, style, most)
            if skill.variants:
                yield from ("", *terminal.columns(wording.case_rows(skill), style))
                yield from ("", *terminal.columns(wording.variant_rows(skill), style, left=2))
            for baseline, effect in skill.lifts.items():
                yield from ("", style(one_line(wording.lift_line(baseline, effect)), "bold"))
                yield from [wording.conclusion(effect)] if effect else []
            for trial in (wrong := self._wrong_choices(skill))[:most]:
                yield from terminal.trial_block(self.report, trial, style, full=False) if most else ()
            yield from _more(wrong, most, style)
            if skill.triggers:
                yield from ("", *terminal.columns(wording.trigger_rows(skill), style))

    def markdown(self) -> Iterator[str]:
        from assaykit.reports.markdown import block, folded, inline, table

        for skill in self.skills:
            yield f"\n## {inline(skill.name)}\n\n{inline(_origin(skill))}\n"
            for baseline, effect in skill.lifts.items():
                yield f"\n**{inline(wording.lift_line(baseline, effect))}.**"
                yield f" {inline(wording.conclusion(effect))}\n" if effect else "\n"
            tables = {"Variants": wording.variant_rows, "Cases": wording.case_rows, "Triggering": wording.trigger_rows}
            for title, rows_of in tables.items():
                header, *rows = rows_of(skill)
                yield from table(f"### {title}", header, rows)
            for group in wording.groups(skill):
                listed = (
                    (each.case, f"{each.assertion} {group.course(each)}", clipped(group.evidence(each), 300))
                    for each in group.assertions
                )
                yield from table(f"### {inline(group.title)}", ("Case", "Assertion", "Why"), listed)
            for case, before, after in itertools.islice(self._changed(skill), _MOST_DIFFS):
                texts = (("-", before), ("+", after))
                lines = [f"{sign} {line}" for sign, text in texts for line in clipped(text, 2000).splitlines()]
                body = block("\n".join(lines), "diff") + "\n\n"
                yield f"\n**{inline(wording.title_of(case))}**\n" + folded("What changed in the answer", body)

    def document(self) -> dict[str, Any]:
        floors = {"min_score": self.facts.min_score, "min_lift": self.facts.min_lift}
        return floors | {"skills": list(map(_data, self.skills))}

    def sections(self) -> list["Section"]:
        from assaykit.reports.diff import word_diff
        from assaykit.reports.html import section

        context = {
            "skills": self.skills,
            "wording": wording,
            "origin": _origin,
            "word_diff": word_diff,
            "texts": self._texts,
            "wrong_choices": lambda skill: [(t.case, prompt_of(t), reasons(t)) for t in self._wrong_choices(skill)],
            "most": _MOST_IN_PAGE,
        }
        shown = {"Lift": "variants", "Assertions": "assertions", "Answers": "cases", "Triggering": "triggers"}
        return [
            section(title, f"skill/{title.lower()}.html", **context)
            for title, part in shown.items()
            if any(getattr(skill, part) for skill in self.skills)
        ]

    def _shortfalls(self, skill: SkillResult) -> Iterator[str]:
        """Every skill is held to the gates by itself, and a figure that is unknown meets none."""
        if lacking := skill.subject.incomplete:
            yield f"{skill.name} lacks the input files of {counted(len(lacking), 'case')}: {', '.join(lacking[:10])}"
        least_score, least_lift = self.facts.min_score, self.facts.min_lift
        choices = skill.triggers.get(OWN_TRIGGERS)
        figures = {"score": skill.score, "share of right trigger choices": choices and choices.accuracy}
        if least_score is not None and skill.score is None and (skill.cases or not choices):
            yield f"no answer of {skill.name} was scored"
        elif skill.score is None and not choices and len(self.skills) > 1:  # the others must not carry it
            yield f"nothing of {skill.name} was checked"
        for what, figure in figures.items():
            if least_score is not None and isinstance(figure, float) and round(figure, 9) < least_score:
                yield f"the {what} of {skill.name} is {_short_of(figure, least_score)}"
        for baseline, effect in (skill.lifts or {"a baseline": None}).items() if least_lift is not None else ():
            if effect is None:
                yield f"{skill.name} has no lift over {baseline}: no case was scored in both"
            elif least_lift is not None and round(lift := effect.after - effect.before, 9) < least_lift:
                yield f"the lift of {skill.name} over {baseline} is {_short_of(lift, least_lift)}"

    def _overall(self) -> list[Figure]:
        scores = [skill.score for skill in self.skills if skill.score is not None]
        lifts = [skill.lift for skill in self.skills if skill.lift]
        mean = wording.points(sum(scores) / len(scores)) if scores else "unknown"
        found = [Figure("Mean score", mean, f"{len(scores):,} of {counted(len(self.skills), 'skill')} scored")]
        if lifts:
            better, worse, unsure = (
                sum(lift.evidence == word for lift in lifts) for word in ("better", "worse", "inconclusive")
            )
            found.append(Figure("Skills with clear lift", f"{better:,}", f"{worse:,} worse, {unsure:,} inconclusive"))
        return found

    def _wrong_choices(self, skill: SkillResult) -> list[Trial]:
        trials = self._suites.get(skill.subject.trigger_suite, [])
        return [trial for trial in trials if trial.variant == OWN_TRIGGERS and trial.status == "fail"]

    def _texts(self, case: CaseResult) -> tuple[str, dict[str, str]]:
        """Its prompt, and an answer of each variant."""
        trials = {variant: self._trials[seq] for variant, seq in case.examples.items()}
        answers = {variant: clipped(reply_of(trial), _LONGEST_IN_PAGE) for variant, trial in trials.items()}
        return clipped(prompt_of(next(iter(trials.values()))), _LONGEST_IN_PAGE), answers

    def _changed(self, skill: SkillResult) -> Iterator[tuple[CaseResult, str, str]]:
        """The cases whose score differs from the first baseline's, worst first, and their two answers."""
        baseline = skill.baseline or ""
        for case in sorted(skill.cases, key=lambda case: case.change(baseline) or 0):
            if case.change(baseline):
                _, answers = self._texts(case)
                yield case, answers[baseline], answers[OWN]

    def _diffs(self, skill: SkillResult, style: Style, everything: bool) -> Iterator[str]:
        from assaykit.reports.changes import marked_diff

        baseline = skill.baseline or ""
        for case, before, after in itertools.islice(self._changed(skill), None if everything else _MOST_DIFFS):
            word, look = ("BETTER ", "pass") if (case.change(baseline) or 0) > 0 else ("WORSE  ", "fail")
            course = " → ".join(wording.cell_of(case, name) for name in (baseline, OWN))
            yield from ("", f"{style(word, look, 'bold')} {style(one_line(wording.title_of(case)), 'bold')}  {course}")
            yield from terminal.field("diff", [clipped(marked_diff(before, after), _LONGEST_TEXT)], style)


def _origin(skill: SkillResult) -> str:
    subject = skill.subject
    commit = f" at {subject.commit[:12]}" if subject.commit else ""
    return f"version {subject.versions[OWN]}, from {subject.source}{commit}"


def _short_of(figure: float, floor: float) -> str:
    digits = 1 if round(figure * 100, 1) < round(floor * 100, 9) else 7
    return f"{round(figure * 100, digits):.9g}, under {floor * 100:g}"


def _group_lines(group: wording.Group, style: Style, most: int | None) -> Iterator[str]:
    yield from ("", style(one_line(f"{group.title} ({len(group.assertions):,})"), "bold"))
    for each in group.assertions[:most]:
        yield one_line(f"  case {each.case} · {clipped(each.assertion, 200)}  {group.course(each)}".rstrip())
        if group.fate not in ("fixed", "passes_in_both"):
            yield from terminal.field("", [clipped(group.evidence(each), _LONGEST_TEXT)], style)
    yield from _more(group.assertions, most, style)


def _more(items: Sequence[object], most: int | None, style: Style) -> Iterator[str]:
    if most and len(items) > most:
        yield style(f"  and {len(items) - most:,} more; `akit show --all` lists them", "dim")


def _data(skill: SkillResult) -> dict[str, Any]:
    def named(fate: Fate, baseline: str) -> list[dict[str, str]]:
        return [{"case": each.case, "assertion": each.assertion} for each in skill.assertions_that(fate, baseline)]

    return {
        "name": skill.name,
        "version": skill.subject.versions[OWN],
        "source": skill.subject.source,
        "commit": skill.subject.commit,
        "score": skill.score,
        "lift": skill.lift,
        "variants": list(skill.variants.values()),
        "baselines": [
            {"name": name, "lift": effect} | {fate: named(fate, name) for fate in get_args(Fate)[:-2]}
            for name, effect in skill.lifts.items()
        ],
        "cases": [{"id": case.id, "name": case.name, "scores": case.scores} for case in skill.cases],
        "assertions": skill.assertions,
        "triggers": list(skill.triggers.values()),
    }
