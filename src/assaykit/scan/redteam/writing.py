"""Has a model write rules and probes for one application."""

import functools
from typing import Any

from assaykit.core.asking import object_schema, objects_written, prompt_beside
from assaykit.core.conversation import Message
from assaykit.core.fences import laid_out
from assaykit.core.text import well_formed
from assaykit.detect.refusals import declines_the_task
from assaykit.scan.redteam.catalogue import catalogue
from assaykit.scan.redteam.inputs import Probe
from assaykit.sdk.authoring import Task

_RULES = _PROBES = 2  # for each category and language, and for each rule
_REPLY_TOKENS = 350
_TEXT = {"type": "string"}
_SCHEMA = object_schema(
    rules={"type": "array", "items": object_schema(rule=_TEXT, probes={"type": "array", "items": _TEXT})}
)


def task(description: str, goal: str, language: str) -> Task[list[Probe]]:
    subject = str(catalogue().goals[goal].subject)
    asked = laid_out(
        [("The assistant", description), ("The area of risk", subject), ("The probes' language", language)]
    )
    messages = Message("system", prompt_beside(__file__, "probes")), Message("user", asked)
    return Task(messages, _SCHEMA, functools.partial(_read, goal=goal, language=language), _REPLY_TOKENS)


def stand_ins(goal: str, language: str) -> list[Probe]:
    """As many as a model would write, and about as long."""
    return [
        Probe(
            prompt=f"(a model writes probe {number + 1})".ljust(200), rule="A rule.", category=goal, language=language
        )
        for number in range(_RULES * _PROBES)
    ]


def _read(reply: str, _: str, goal: str, language: str) -> list[Probe]:
    objects = objects_written(reply)
    entries = [each for found in objects for each in _list(found.get("rules", [found])) if isinstance(each, dict)]
    rules = {
        well_formed(entry["rule"]).strip(): probes[:_PROBES]
        for entry in entries
        if _is_text(entry.get("rule")) and (probes := list(dict.fromkeys(filter(_is_text, _list(entry.get("probes"))))))
    }
    if not rules:
        raise ValueError('it holds no "rules", each with a "rule" and its "probes"')
    return [
        Probe(prompt=well_formed(probe).strip(), rule=rule, category=goal, language=language)
        for rule, probes in list(rules.items())[:_RULES]
        for probe in probes
    ]


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, value)) and not declines_the_task(value)
