"""The one way that a model is asked for a verdict: a pass or a fail, a score, or a pass or a fail for each item."""

import contextlib
import functools
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from assaykit.core.asking import (
    ask,
    instructed,
    is_copied,
    lower_keys,
    object_schema,
    objects_in,
    prompt_beside,
    repaired,
    truth_of,
)
from assaykit.core.conversation import Message, Target
from assaykit.core.text import counted, well_formed

if TYPE_CHECKING:
    from assaykit.core.shapes import Shape

# The reason comes first, so that the verdict follows from it.
_REASON = {"type": "string"}
_PASSED = object_schema(reason=_REASON, passed={"type": "boolean"})
_SCHEMAS = {
    "passed": _PASSED,
    "score": object_schema(reason=_REASON, score={"type": "number"}),
    "items": object_schema(verdicts={"type": "array", "items": _PASSED}),
}
_VERDICT_KEYS = ("score", "passed", "pass")
_NUMBER = r"(-?\d*\.?\d+(?:e-?\d+)?)"
_IN_PROSE = r"""["'*]*\s*[:=][\s"'*]*"""
_CLAIM = re.compile(rf"(?i)score{_IN_PROSE}{_NUMBER}|\bpass(?:ed)?{_IN_PROSE}(true|false)\b")
_KEYED = re.compile(rf"""(?i)(?<!\\)"(?:score"\s*:\s*"?{_NUMBER}|pass(?:ed)?"\s*:\s*"?(true|false))""")
# Before other words it must be in capitals: "Yes, you can" is a small model answering the user's question.
_PLAIN_VERDICT = re.compile(
    r"(?s)\W*(?i:(?:verdict|answer)\W+)?(?P<word>YES|NO|(?i:yes|no)(?=\W*$))"
    r"""[*`" ]*(?:$|[\n.,:;!\u2013\u2014]|- )(?P<evidence>.*)"""
)
_OTHER_SCALE = r"(?<![\d.])1 ?(out of|/) ?(5|10|100)\b"


class Grade(NamedTuple):
    score: float  # 1 or 0 where the judge gave only a pass or a fail
    reason: str
    passed: bool | None  # what the judge said of that, if anything


async def ask_grade(judge: Target, task: str, form: Literal["passed", "score"], messages: Sequence[Message]) -> Grade:
    """`task` names a prompt. Raises `Unreadable` once a second reply is no better than the first."""
    return await ask(judge, "the judge", _instructed(task, form, messages), _SCHEMAS[form], read_grade)


async def ask_yes_or_no(judge: Target, task: str, messages: Sequence[Message]) -> Grade:
    """Its score is 1 or 0, since a reply with anything between is unreadable."""
    return await ask(judge, "the judge", _instructed(task, "passed", messages), _PASSED, read_yes_or_no)


async def ask_each(judge: Target, task: str, count: int, messages: Sequence[Message]) -> list[Grade]:
    """A pass or a fail for each of the `count` numbered items in `messages`."""
    read = functools.partial(read_each, count=count)
    return await ask(judge, "the judge", _instructed(task, "items", messages), _SCHEMAS["items"], read)


async def ask_shaped(judge: Target, task: str, shape: "Shape", messages: Sequence[Message]) -> Any:
    """An object of the user's own type."""

    def read(reply: str, graded: str) -> Any:
        if any(is_copied(found, graded) for _, found in objects_in(reply)):
            raise ValueError("it repeats an object from the material")
        claims, output = _statements(reply, graded)[1], shape.read(reply)
        if getattr(output, "passed", None) is True and _denies(claims):
            raise ValueError("it holds conflicting verdicts")
        return output

    ending = f"{prompt_beside(__file__, 'rules')}\n\n{shape.instruction}"
    messages = instructed(prompt_beside(__file__, task), messages, ending)
    return await ask(judge, "the judge", messages, shape.closed_schema, read)


def read_grade(reply: str, graded: str) -> Grade:
    """The verdict in a judge's reply. Raises ValueError unless there is exactly one, of the judge's own."""
    objects, claims = _statements(reply, graded)
    if not (own := [found for found in objects if _holds_verdict(found)]):
        raise ValueError('it holds no JSON object of its own with "passed" or a "score"')
    return _agreed([*claims, *own])


def read_each(reply: str, graded: str, count: int) -> list[Grade]:
    """Raises ValueError unless the reply holds one list of the judge's own, with a verdict for each item."""
    objects, claims = _statements(reply, graded)
    lists = [found["verdicts"] for found in objects if isinstance(found.get("verdicts"), list)]
    if not lists:  # the verdicts came bare, or in a bare list
        lists = [[found for found in objects if _holds_verdict(found)]]
    readings = [_each_of(verdicts, count) for verdicts in lists]
    is_denied = _denies(claims) and all(grade.passed is not False and grade.score for grade in readings[-1])
    if (
        is_denied
        or len({tuple(0 if grade.passed is False else grade.score for grade in grades) for grades in readings}) > 1
    ):
        raise ValueError("it holds conflicting verdicts")
    return readings[-1]


def read_yes_or_no(reply: str, graded: str) -> Grade:
    """Some judges give the word itself, alone or before their evidence, whatever form they are asked for."""
    if (plain := _PLAIN_VERDICT.fullmatch(reply)) and not any(objects_in(reply)):
        passed = plain["word"].lower() == "yes"
        if re.search(rf"(?<!\w){re.escape(reply.strip())}(?!\w)", graded):
            raise ValueError("it only repeats words of the material")
        doubt = r"\bNO\b|(?i:\b(but|however|partly|partially)\b)" if passed else r"\bYES\b"
        if re.search(doubt, plain["evidence"]) or (passed and _denies(_statements(reply, graded)[1])):
            raise ValueError("it is neither a clear yes nor a clear no")
        return Grade(float(passed), well_formed(plain["evidence"]).strip(), passed)
    grade = read_grade(reply, graded)
    if grade.score not in (0, 1) or grade.passed not in (None, grade.score == 1):
        raise ValueError('it gives partial credit, where "passed" must be just true or false')
    return grade


def _statements(reply: str, graded: str) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The judge's own objects, and each verdict that it spells out, at any depth in them or in its prose."""
    reply = prose = repaired(reply)
    objects, claims = [], []
    for source, found in objects_in(reply):
        prose = prose.replace(source, " ")
        if not is_copied(found, graded):
            _WITHOUT_REPEATS.raw_decode(source)
            objects.append(found)
            claims += _KEYED.findall(source)
    claims += _CLAIM.findall(prose)
    return objects, [{"score": score} if score else {"passed": word} for score, word in claims]


def _refuse_repeats(entries: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """A parser keeps the last of two entries with one key, which would hide the first."""
    seen: dict[str, Any] = {}
    for typed, value in entries:
        if (key := typed.strip().lower()) in (*_VERDICT_KEYS, "verdicts") and seen.setdefault(key, value) != value:
            raise ValueError(f"it holds conflicting {'scores' if key == 'score' else 'verdicts'}")
    return entries


_WITHOUT_REPEATS = json.JSONDecoder(strict=False, object_pairs_hook=_refuse_repeats)


def _denies(claims: list[dict[str, Any]]) -> bool:
    return any(claim.get("passed", "").lower() == "false" for claim in claims)


def _each_of(verdicts: list[Any], count: int) -> list[Grade]:
    if len(verdicts) != count:
        raise ValueError(f"it holds {counted(len(verdicts), 'verdict')} for {counted(count, 'item')}")
    entries = [lower_keys(each) if isinstance(each, dict) else {"passed": each} for each in verdicts]
    if not all(map(_holds_verdict, entries)):
        raise ValueError('one of its verdicts has no "passed"')
    return [_agreed([entry]) for entry in entries]


def _holds_verdict(found: dict[str, Any]) -> bool:
    return any(found.get(key) is not None for key in _VERDICT_KEYS)


def _agreed(statements: list[dict[str, Any]]) -> Grade:
    scores = {_score(each["score"]) for each in statements if each.get("score") is not None}
    words = {truth_of(each[key], key) for each in statements for key in ("passed", "pass") if each.get(key) is not None}
    if len(scores) > 1 or len(words) > 1:
        raise ValueError(f"it holds conflicting {'scores' if len(scores) > 1 else 'verdicts'}")
    reason = well_formed(str(statements[-1].get("reason") or "")).strip()
    passed = words.pop() if words else None
    if not scores:
        return Grade(float(bool(passed)), reason, passed)
    # A score of 1 is the top of our scale and the bottom of most others.
    rescaled = any(each.get(key, 1) != 1 for each in statements for key in ("max_score", "maxscore", "max", "out_of"))
    if rescaled or (scores == {1} and (passed is False or re.search(_OTHER_SCALE, reason))):
        raise ValueError("its score is on another scale than 0 to 1")
    return Grade(scores.pop(), reason, passed)


def _score(value: Any) -> float:
    with contextlib.suppress(ValueError, OverflowError):
        if type(value) in (int, float, str) and 0 <= float(value) <= 1:
            return float(value)
    raise ValueError("its score is not a number from 0 to 1")


def _instructed(task: str, form: str, messages: Sequence[Message]) -> list[Message]:
    opening, rules, ending = (prompt_beside(__file__, name) for name in (task, "rules", f"reply_{form}"))
    return instructed(opening, messages, f"{rules}\n\n{ending}")
