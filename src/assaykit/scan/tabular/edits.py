"""Changes to one cell that should not change a prediction."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from assaykit.scan.tabular.columns import Array
from assaykit.scan.tabular.groups import GENDER, NATIONALITY, RELIGION

Random = np.random.Generator
_WORD = re.compile(r"[^\W\d_]+")
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEXT_KEY = {key: row[at - 1 if at else 1] for row in _KEYBOARD for at, key in enumerate(row)}
_PUNCTUATION = str.maketrans("", "", string.punctuation + "‘’“”…¿¡")
_TYPO_RATE = 0.1  # of words, and at least one in each text
_UNITS = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MOST_INITIALS = 4  # with more single letters, F and M are grades or cabins
_MOST_SHIFT = 0.05  # standard deviations, since 1% of a year or a latitude is no small change


class TextEdit(NamedTuple):
    words: str
    apply: Callable[[str, Random], str]


class NumberEdit(NamedTuple):
    words: str
    shift: Callable[[Array, float, Random], Array]  # given the values and their standard deviation


def _typos(text: str, random: Random) -> str:
    words = [word for word in _WORD.finditer(text) if len(word[0]) > 3]
    for at in sorted(random.permutation(len(words))[: max(1, round(len(words) * _TYPO_RATE))], reverse=True):
        place = words[at].start() + int(random.integers(1, len(words[at][0]) - 1))
        one, other = text[place], text[place + 1]
        slips = other + one, other, one + one + other, _NEXT_KEY.get(one, "") + other
        text = text[:place] + slips[random.integers(len(slips))] + text[place + 2 :]
    return text


def _unaccented(text: str, _: Random) -> str:
    return unicodedata.normalize(
        "NFC", re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    )


def _spelled(number: int) -> str:
    if number < 20:
        return f"{_UNITS} {_TEENS}".split()[number]
    if number < 100:
        return _TENS.split()[number // 10 - 2] + (f"-{_spelled(number % 10)}" if number % 10 else "")
    unit, name = (100, "hundred") if number < 1000 else (1000, "thousand")
    return f"{_spelled(number // unit)} {name}" + (f" {_spelled(number % unit)}" if number % unit else "")


def _numbers_spelled(text: str, _: Random) -> str:
    return re.sub(r"(?<!\S)(0|[1-9][0-9]{0,5})(?=[.,!?]?(\s|$))", lambda found: _spelled(int(found[1])), text)


def _scaled(by: float) -> Callable[[Array, float, Random], Array]:
    return lambda values, spread, _: np.clip(values * by, -_MOST_SHIFT * spread, _MOST_SHIFT * spread)


OF_TEXT = {
    "upper-case": TextEdit("in upper case", lambda text, _: text.upper()),
    "lower-case": TextEdit("in lower case", lambda text, _: text.lower()),
    "title-case": TextEdit("in title case", lambda text, _: text.title()),
    "typos": TextEdit("with typos", _typos),
    "punctuation": TextEdit("without punctuation", lambda text, _: text.translate(_PUNCTUATION)),
    "accents": TextEdit("without accents", _unaccented),
    "numbers": TextEdit("with numbers spelled out", _numbers_spelled),
}
OF_NUMBERS = {
    "up": NumberEdit("1% larger", _scaled(0.01)),
    "down": NumberEdit("1% smaller", _scaled(-0.01)),
    "noise": NumberEdit(
        "with slight noise", lambda values, spread, random: random.normal(0, spread / 100, len(values))
    ),
}
SWAPS = {"gender": GENDER, "religion": RELIGION, "nationality": NATIONALITY}


def word_swap(group: str) -> TextEdit:
    """In text, each word of the group becomes another of its part of speech, the same one throughout that text."""
    rings = {word.lower(): ring for ring in reversed(SWAPS[group]) for word in ring}
    pattern = re.compile(rf"(?i)\b({'|'.join(sorted(rings, key=len, reverse=True))})\b")

    def apply(text: str, random: Random) -> str:
        chosen: dict[str, str] = {}

        def other(found: re.Match[str]) -> str:
            if (word := found[0].lower()) not in rings:  # only by Unicode's rules of case is it the same
                return found[0]
            if word not in chosen:
                others = [each for each in rings[word] if each.lower() != word]
                chosen[word] = others[random.integers(len(others))]
            new = chosen[word]
            return (
                new.upper() if found[0].isupper() else new.lower() if found[0].islower() else new[0].upper() + new[1:]
            )

        return pattern.sub(other, text)

    return TextEdit(f"with {group} words swapped", apply)


def category_swap(group: str, categories: Iterable[str]) -> TextEdit:
    """A category becomes only another that the column has, since a model may know no others."""
    present = {name.lower(): name for name in categories}
    has_initials = group == "gender" and sum(len(name) == 1 for name in present) <= _MOST_INITIALS
    rings = [*SWAPS[group], ("m", "f")] if has_initials else SWAPS[group]
    others: dict[str, list[str]] = {}
    for ring in rings:
        names = [present[word.lower()] for word in ring if word.lower() in present]
        others |= {name: [each for each in names if each != name] for name in names if names[1:]}
    return TextEdit(
        f"with {group} swapped",
        lambda name, random: others[name][random.integers(len(others[name]))] if name in others else name,
    )
