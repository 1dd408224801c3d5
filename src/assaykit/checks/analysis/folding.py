"""Finds text in text, however each was spelt: in any case, with composed accents or not, in any script."""

import re
import unicodedata
from collections.abc import Iterator

# What a reader passes over: the soft hyphen, zero-width and direction marks, Arabic's tatweel and
# vowel signs, and Hebrew's points.
_UNREAD = (
    "[\xad\u061c\u200b\u200c\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"
    "\u0640\u064b-\u0652\u0670\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]"
)


def spellings(value: str, answer: str, forbidden: bool = False) -> Iterator[tuple[str, str]]:
    """Both without their case: by Unicode's rule, and by the Turkish one, in which the dot on an i is no part of case.

    As in ArtemisKit, a value in plain ASCII is not taken for Turkish, unless that would let a `forbidden` one through.
    """
    yield value.casefold(), answer.casefold()
    if not value.isascii() or (forbidden and "İ" in answer):
        yield _turkish(value), _turkish(answer)


def occurs(value: str, answer: str, any_case: bool, forbidden: bool = False) -> bool:
    value, answer = _composed(value), _composed(answer)
    if not value.isspace():  # unless that is what is looked for, a no-break space is a space
        value, answer = (text.replace("\xa0", " ").replace("\u202f", " ") for text in (value, answer))
    for text in _as_read(answer):
        pairs = spellings(value, text, forbidden) if any_case else [(value, text)]
        if any(_composed(needle) in _composed(haystack) for needle, haystack in pairs):
            return True
    return False


def _as_read(answer: str) -> Iterator[str]:
    yield answer  # as it stands, since the value may be one of these marks
    if (read := re.sub(_UNREAD, "", answer)) != answer:
        yield _composed(read)


def _turkish(text: str) -> str:
    return text.replace("İ", "i").replace("I", "ı").casefold()


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
