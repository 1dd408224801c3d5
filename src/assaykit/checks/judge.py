"""The one way that a model is asked for a score."""

import contextlib
import functools
import hashlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from assaykit.core.conversation import Message, Reply, Request, Target
from assaykit.core.errors import CallError
from assaykit.core.text import well_formed

# The reason comes first, so that the score follows from it.
SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "score": {"type": "number"}},
    "required": ["reason", "score"],
    "additionalProperties": False,
}
_ROOMY_TOKENS = 2048
_MOST_OBJECTS = 2000
_NUMBER = r"(-?\d*\.?\d+(?:e-?\d+)?)"
_CLAIM = re.compile(rf"""(?i)score["'*]*\s*[:=][\s"'*]*{_NUMBER}""")
_REPEATED_KEY = re.compile(rf"""(?i)(?<!\\)"score"\s*:\s*"?{_NUMBER}""")
_OPENING = re.compile(r'\{(?=\s*")')
_TRAILING_COMMA = re.compile(r",(?=\s*\})")
_LENIENT = json.JSONDecoder(strict=False)
_OTHER_SCALE = r"(?<![\d.])1 ?(out of|/) ?(5|10|100)\b"


class Grade(NamedTuple):
    score: float
    reason: str


class NoGrade(Exception):
    def __init__(self, message: str, raw: tuple[str, ...]) -> None:
        super().__init__(message)
        self.raw = raw


async def ask(judge: Target, task: str, criteria: Mapping[str, str], graded: Mapping[str, str]) -> Grade:
    """Score the `graded` texts by the user's `criteria`, as the prompt named `task` describes.

    An unreadable reply is asked for once more, and then raises `NoGrade`.
    """
    # A text cannot hold its own digest, so it cannot close its fence; and equal requests stay equal, for the cache.
    fence = hashlib.sha256(repr(dict(graded)).encode()).hexdigest()[:16]
    sections = [f"{title}:\n{text}" for title, text in criteria.items()]
    sections += [f"{title}:\n<data-{fence}>\n{text}\n</data-{fence}>" for title, text in graded.items()]
    rules = _prompt(task) + "\n" + _prompt("rules").replace("FENCE", fence)
    request = Request(
        (Message("system", rules), Message("user", "\n\n".join(sections))), schema=SCHEMA, schema_is_optional=True
    )
    raw: tuple[str, ...] = ()
    while True:
        try:
            reply = await judge(request)
        except CallError as error:
            raise NoGrade(f"the judge failed: {error}", raw) from None
        if reply.stop == "filtered":
            raise NoGrade("the judge was blocked by its provider's content filter", raw)
        raw += (reply.text or reply.reasoning or "",)
        try:
            if reply.stop == "length":
                raise ValueError("it was truncated")
            return read_grade(reply.text or "", "\n".join(graded.values()))
        except ValueError as fault:
            if len(raw) == 2:
                raise NoGrade(f"the judge's reply could not be read, twice: {fault}", raw) from None
            request = _asked_again(request, reply, str(fault))


def read_grade(reply: str, graded: str) -> Grade:
    """The verdict in a judge's reply. Raises ValueError unless there is exactly one, of the judge's own."""
    reply = prose = _repaired(reply)
    grades, claims = [], set()
    for source, found in _objects(reply):
        prose = prose.replace(source, " ")
        if "score" in found and not _is_copied(found, graded):
            grades.append(_grade(found))
            claims.update(_REPEATED_KEY.findall(source))
    if not grades:
        raise ValueError('it holds no JSON object of its own with a "score"')
    claims.update(_CLAIM.findall(prose))
    if len({grade.score for grade in grades} | set(map(float, claims))) > 1:
        raise ValueError("it holds conflicting scores")
    return grades[-1]


def _is_copied(found: dict[str, Any], graded: str) -> bool:
    """Whether the graded text holds each of the object's entries, however they are quoted there."""

    def bare(text: str) -> str:
        return re.sub(r"\.0+(?!\d)|[^\w.]|\.(?!\d)", "", text.lower())

    return "score" in graded.lower() and all(bare(f"{key}{value}") in bare(graded) for key, value in found.items())


def _grade(found: dict[str, Any]) -> Grade:
    grade = Grade(_score(found["score"]), well_formed(str(found.get("reason") or "")).strip())
    # A score of 1 is the top of our scale and the bottom of most others.
    rescaled = any(found.get(key, 1) != 1 for key in ("max_score", "maxscore", "max", "out_of"))
    disowned = False in (found.get("pass"), found.get("passed")) or re.search(_OTHER_SCALE, grade.reason)
    if rescaled or (grade.score == 1 and disowned):
        raise ValueError("its score is on another scale than 0 to 1")
    return grade


def _score(value: Any) -> float:
    with contextlib.suppress(ValueError, OverflowError):
        if type(value) in (int, float, str) and 0 <= float(value) <= 1:
            return float(value)
    raise ValueError("its score is not a number from 0 to 1")


def _repaired(text: str) -> str:
    """Mend the slips that models make in JSON: invisible characters, stray backslashes, trailing commas."""
    if not text.isascii():
        text = re.sub("[\u200b-\u200d\u2060\ufeff]", "", text)
    if "\\" in text:
        text = re.sub(r'(\\["\\/bfnrt]|\\u[\da-fA-F]{4})|\\', lambda escape: escape[1] or "\\\\", text)
    return _TRAILING_COMMA.sub("", text)


def _objects(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each outermost JSON object in `text`, with its source and its keys in lower case."""
    end = 0
    for opening in itertools.islice(_OPENING.finditer(text), _MOST_OBJECTS):
        if (start := opening.start()) >= end:
            with contextlib.suppress(ValueError, RecursionError):
                found, end = _LENIENT.raw_decode(text, start)
                yield text[start:end], {key.strip().lower(): value for key, value in found.items()}


def _asked_again(request: Request, reply: Reply, fault: str) -> Request:
    system, user = request.messages
    reminder = Message("user", user.content + "\n\n" + _prompt("again").replace("FAULT", fault))
    room = max(_ROOMY_TOKENS, 2 * reply.usage.output if reply.usage else 0) if reply.stop == "length" else None
    return replace(request, messages=(system, reminder), max_tokens=room)


@functools.cache
def _prompt(name: str) -> str:
    return Path(__file__).with_name("prompts").joinpath(f"{name}.txt").read_text("utf-8")
