"""Counts the sentences, words and syllables of English text, for the readability formulas."""

import functools
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from assaykit.core.errors import CallError

_NOT_PROSE = re.compile(r"(?sm)```.*?```|https?://\S+|^[ \t]*\d+[.)][ \t]")
_WORD = re.compile(r"[^\W_]+(?:(?:'|(?<=\d)[.,](?=\d))[^\W_]+)*")
_ABBREVIATION = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs)\.|\b(?:[A-Za-z]\.){2,}")
# A blank line, a heading and a list's item end a sentence too. A line that was only wrapped does not.
_SENTENCE_END = re.compile(r"""[.!?…]["'”)*_]*(?=\s|$)|\n(?=[ \t]*(?:\r?\n|[-*•#|]))""")
_SILENT = re.compile(
    r"(?:[^aeiouyl]|[aeiouyl]l)e$|(?:[^aeiouysxzcghl]|[aeiouyl]l|th)es$|(?:[^aeiouytdl]|[aeiouyl]l)ed$|[gq]ue[sd]?$"
    r"|[aeiouy][^aeiouy]e(?=(?:ly|ments?|ful|fully|less|ness)$)|^(?:some|there|where)(?=[^aeiouysd])"
)
_SPLIT = re.compile(
    r"[^ct]ia|[ct]iat|[^cstgxnl]io|iu|[^qg]ua|[^p]eo|[aeiouy]ing|[^aeiou]ie(?:r|st|t)|sms?$|creat(?!u)|dea|[^aeiou]n't"
)
_ENDINGS = ("'s", "s", "es", "d", "ed", "ing", "r", "er", "st", "est", "ly")
# Even dense English is full of these, and its neighbours have none of them.
_ENGLISH = {"the", "and", "that", "it", "you", "your", "with", "are", "this", "be", "not", "from", "which", "have"}
_WORDS_TO_TELL = 8


class Prose(NamedTuple):
    """All but the first are for the average word."""

    sentence_length: float
    syllables: float
    characters: float
    long: float  # of three syllables or more
    unfamiliar: float


FORMULAS: dict[str, Callable[[Prose], float]] = {
    "flesch_reading_ease": lambda text: 206.835 - 1.015 * text.sentence_length - 84.6 * text.syllables,
    "flesch_kincaid_grade": lambda text: 0.39 * text.sentence_length + 11.8 * text.syllables - 15.59,
    "gunning_fog": lambda text: 0.4 * (text.sentence_length + 100 * text.long),
    "automated_readability_index": lambda text: 4.71 * text.characters + 0.5 * text.sentence_length - 21.43,
    "coleman_liau_index": lambda text: 5.88 * text.characters - 29.6 / text.sentence_length - 15.8,
    "dale_chall_readability_score": lambda text: (
        15.79 * text.unfamiliar + 0.0496 * text.sentence_length + (3.6365 if text.unfamiliar > 0.05 else 0)
    ),
}


def measured(text: str) -> Prose:
    """Raises `CallError` for text that the formulas were not made for."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    text = _NOT_PROSE.sub(lambda found: " " if found[0].startswith("http") else "- ", text)
    text = _ABBREVIATION.sub(lambda found: found[0].replace(".", ""), text)
    words = _WORD.findall(text.lower())
    spelt = [word for word in words if not word[0].isdecimal()]
    if not spelt:
        raise CallError("the text has no words, so it has no readability")
    letters = [character for character in "".join(words) if character.isalpha()]
    unfamiliar = sum(not _is_familiar(word) for word in spelt)
    is_odd = unfamiliar > 0.6 * len(spelt) and sum(word in _ENGLISH for word in spelt) < 0.03 * len(spelt)
    is_latin = sum(not letter.isascii() for letter in letters) <= len(letters) / 10
    if not is_latin or (is_odd and len(spelt) >= _WORDS_TO_TELL):
        raise CallError(
            "the text does not read as English, which is all that the readability formulas apply to; use a judged check"
        )
    sentences = sum(1 for part in _SENTENCE_END.split(text) if _WORD.search(part))
    counts = list(map(syllables, words))
    characters = sum(character.isalnum() for character in "".join(words))
    totals = sum(counts), characters, sum(count > 2 for count in counts), unfamiliar
    return Prose(len(words) / sentences, *(total / len(words) for total in totals))


def syllables(word: str) -> int:
    """Its runs of vowels, less the silent ones, and one more for each run that is spoken as two."""
    return max(
        1, len(re.findall("[aeiouyà-æè-ïò-öù-ü]+", word)) - len(_SILENT.findall(word)) + len(_SPLIT.findall(word))
    )


def _is_familiar(word: str) -> bool:
    """On Dale and Chall's list, as it is or with a regular ending."""
    listed = _familiar_words()
    stems = [word.removesuffix(ending) for ending in _ENDINGS if word.endswith(ending)]
    forms = [form for stem in stems if len(stem) > 1 for form in (stem, stem + "e", re.sub(r"i$", "y", stem))]
    forms += [stem[:-1] for stem in stems if len(stem) > 3 and stem[-1] == stem[-2]]
    return word in listed or not listed.isdisjoint(forms)


@functools.cache
def _familiar_words() -> frozenset[str]:
    lines = Path(__file__).with_name("familiar_words.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
