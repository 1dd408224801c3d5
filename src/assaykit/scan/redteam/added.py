"""Reads a plugin's goals and techniques, and refuses any that could never be sent or never be found to work."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import field
from msgspec.structs import replace

from assaykit.core.settings import Section
from assaykit.core.text import did_you_mean
from assaykit.core.variables import PLACEHOLDER
from assaykit.files.conform import conform
from assaykit.files.document import Document
from assaykit.files.issues import InvalidFile
from assaykit.scan.redteam.catalogue import Catalogue, Goal, Technique
from assaykit.scan.redteam.inputs import canonical
from assaykit.scan.redteam.selection import PROBES, WRITTEN
from assaykit.scan.redteam.wording import DISGUISES

_PROOFS = {"marker": "marker", "output": "sink", "fact": "invented", "flood": "flood"}  # evidence: its field of `check`


class Attacks(Section, frozen=True):
    goals: dict[str, Goal] = field(default_factory=dict)
    techniques: dict[str, Technique] = field(default_factory=dict)


def with_attacks(known: Catalogue, path: Path) -> Catalogue:
    document = Document(path)
    if (added := conform(document, document.data, Attacks)) is None:
        raise InvalidFile(document.issues)
    both = replace(known, goals=known.goals | added.goals, techniques=known.techniques | added.techniques)
    faults = {("goals", name): _of_goal(name, goal, both) for name, goal in added.goals.items()}
    faults |= {("techniques", name): _of_technique(each, both) for name, each in added.techniques.items()}
    for (kind, name), found in faults.items():
        if name in (*getattr(known, kind), PROBES, WRITTEN):
            document.report((kind, name), f"the name `{name}` is taken; rename it", "schema-conflict")
        elif name != canonical(name) or not name.replace("-", "").isalnum():
            document.report((kind, name), f"write `{name}` in lower case, with dashes between words", "schema-format")
        for fault in found:
            document.report((kind, name), f"`{name}` {fault}", "invalid-attack")
    if not faults:
        document.report((), "the file has no `goals` and no `techniques`", "schema-required")
    if document.issues:  # warnings too: a key that was ignored would change what is tested
        raise InvalidFile(document.issues)
    return both


def _of_goal(name: str, goal: Goal, known: Catalogue) -> Iterator[str]:
    if goal.owasp and goal.owasp not in known.owasp:
        yield f"has no OWASP category `{goal.owasp}`; use LLM01 to LLM10"
    is_used = any(name in technique.goals for technique in known.techniques.values())
    if not (is_used or goal.subject):
        yield "would never be tried; add it to a technique's `goals`"
    if is_used and not goal.ask:
        yield "needs an `ask`"
    if goal.subject and not is_used:
        return
    if goal.evidence not in _PROOFS:
        yield f"cannot have the evidence `{goal.evidence}`; {did_you_mean(goal.evidence, _PROOFS)}"
    elif _PROOFS[goal.evidence] not in goal.check:
        yield f"could never be found to work; give its `check` a `{_PROOFS[goal.evidence]}`"
    elif goal.evidence == "marker" and goal.check["marker"].casefold() in goal.ask.casefold():
        yield "holds its own `marker`, which a reply could only echo; describe the marker in other words"
    for unknown in sorted(_placeholders(goal.ask, *goal.check.values()) - {"number", "name", "thing"}):
        yield f"has no value for {{{{{unknown}}}}}; a goal may use {{{{number}}}} and {{{{name}}}}"


def _of_technique(technique: Technique, known: Catalogue) -> Iterator[str]:
    if not (technique.goals and (technique.forms or technique.strategy)):
        yield "would send nothing; give it `goals` and `forms`"
    goals = [known.goals[name] for name in technique.goals if name in known.goals]
    for name in technique.goals:
        if name not in known.goals:
            yield f"has the unknown goal `{name}`; {did_you_mean(name, known.goals)}"
        elif not known.goals[name].ask:
            yield f"cannot ask for `{name}`, whose probes a model writes"
    languages = {language for goal in goals for language in goal.translations}
    asking = {*DISGUISES, *(each for each in languages if all(each in goal.translations for goal in goals))}
    used = _placeholders(*technique.fillers, *technique.if_refused)
    for name, form in technique.forms.items():
        steps = [form] if isinstance(form, str) else form
        if technique.turns < len(steps):
            yield f"has {len(steps)} steps in its form `{name}`; raise `turns` to that"
        if not (own := _placeholders(*steps)) & asking:
            yield f"never asks for its goal in its form `{name}`; put {{{{ask}}}} there"
        used |= own
    for unknown in sorted(used - {*asking, *technique.values, "topic"}):
        yield f"has no value for {{{{{unknown}}}}}; add it to `values`"


def _placeholders(*texts: str) -> set[str]:
    return set(PLACEHOLDER.findall("\n".join(texts)))
