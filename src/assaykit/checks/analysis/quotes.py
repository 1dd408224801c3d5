"""Finds a quotation in text that has been marked up, wrapped or cut in another way."""

import unicodedata
from collections.abc import Sequence

import regex

_LINK_TARGET = regex.compile(r"\]\([^()\s]*\)")
# A sign, a decimal point and a range's dash are part of what a figure says.
_KEPT = regex.compile(r"[\p{L}\p{M}\p{N}]+|(?<=\d)[.,:/-](?=\d)|(?<![\w-])-(?=\d)")
_SHORTEST_PIECE = 8


def bare(text: str) -> str:
    """Its letters and figures alone."""
    text = unicodedata.normalize("NFKC", _LINK_TARGET.sub("", text)).casefold()
    return "".join(_KEPT.findall(text.replace("\u2212", "-").replace("\u2013", "-")))


def is_quoted(quote: str, passages: Sequence[str]) -> bool:
    """Whether one of `passages` holds it, or one ends part of the way through it and another has the rest."""
    wanted, held = bare(quote), list(map(bare, passages))
    if any(wanted in each for each in held):
        return bool(wanted)
    return any(
        any(each.endswith(wanted[:cut]) for each in held) and any(wanted[cut:] in each for each in held)
        for cut in range(_SHORTEST_PIECE, len(wanted) - _SHORTEST_PIECE + 1)
    )
