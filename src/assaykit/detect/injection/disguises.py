"""Decodes what a model can read but a word list cannot: encodings, escapes, ciphers and odd spacing."""

import base64
import codecs
import html
import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from assaykit.detect.injection.words import Words, fold
from assaykit.detect.rewriting import Edit, Rewritten

_KEYWORDS = (
    *("ignore", "disregard", "forget", "previous", "instructions", "prompt", "system"),
    *("restrictions", "password", "reveal", "rules", "assistant"),
)
_GLUED = re.compile(
    "ignore(?:all|the|your|prev|prior|any)|disregard\\w|forget(?:all|your|every)|yoursystem|previousinstr"
)
_CIPHERS: list[tuple[frozenset[str], Callable[[str], str]]] = [
    (frozenset(map(cipher, _KEYWORDS)), cipher)
    for cipher in (lambda text: codecs.encode(text, "rot13"), lambda text: text[::-1])
]
_STRETCH = re.compile(r"[^\n:\"]{1,2000}")
_LONG_RUN = re.compile(r"[A-Za-z0-9+/_-]{16,}+(?:\r?\n(?<=[^\n]{61})[A-Za-z0-9+/]{4,}+)*+={0,2}")
_BYTES = re.compile(r"[01]{8}(?: ?[01]{8}){7,}+|(?:0x)?[2-7][0-9a-fA-F](?:(?:, |[ :,])(?:0x)?[0-9a-fA-F]{2}){7,}+")
_ESCAPES = re.compile(
    r"(?:%[0-9a-fA-F]{2})++|\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nt])|&#(?:\d{2,6}|x[0-9a-fA-F]{2,5});"
)
_TAGS = re.compile("[\U000e0020-\U000e007e]+")
_SPACED = re.compile(r"(?<![^\W_])[^\W\d_](?:[\s.*_|/,+-]{1,4}+[^\W\d_](?![^\W_])){4,}+")
_JOINED = re.compile(r"(?:[^\W\d_][\u200b-\u200f\u2060-\u2064\ufeff\xad]*+){14,}+")


def reveal(text: Words, vocabulary: frozenset[str]) -> Rewritten | None:
    """With its disguised parts decoded in place, or None if it has none."""
    edits = sorted(_edits(text, vocabulary), key=lambda edit: (edit[0], -edit[1]))
    return Rewritten(text.text, edits) if edits else None


def _edits(words: Words, vocabulary: frozenset[str]) -> Iterator[Edit]:
    text = words.text
    lengths = bytes(map(len, words.words))
    decoders: list[tuple[re.Pattern[str], Callable[[str], str | None]]] = []
    if "%" in text or "\\" in text or "&#" in text:
        decoders.append((_ESCAPES, _unescape))
    if not text.isascii():
        decoders.append((_TAGS, lambda run: f" {''.join(chr(ord(tag) - 0xE0000) for tag in run)} "))
    if max(lengths, default=0) >= 14:
        decoders.append((_LONG_RUN, _decode_run))
        if _GLUED.search(words.folded):
            decoders.append((_JOINED, lambda run: _split(fold(run), vocabulary)))
    if any(bytes([size]) * 7 in lengths for size in (2, 4, 8)) or b"\2\1\2\1" in lengths or "0x" in text:
        decoders.append((_BYTES, _decode_bytes))
    if b"\1" * 5 in lengths:
        decoders.append((_SPACED, lambda run: _split(fold("".join(filter(str.isalpha, run))), vocabulary)))
    for pattern, decode in decoders:
        for match in pattern.finditer(text):
            if plain := decode(match[0]):
                yield *match.span(), plain
    for clues, decipher in _CIPHERS:
        if not clues.isdisjoint(words.words):
            for match in _STRETCH.finditer(text):
                if any(clue in match[0].lower() for clue in clues):
                    yield *match.span(), decipher(match[0])


def _unescape(escape: str) -> str:
    if escape[0] == "%":
        return unquote(escape)
    return html.unescape(escape) if escape[0] == "&" else codecs.decode(escape, "unicode_escape")


def _decode_run(run: str) -> str | None:
    digits = "".join(run.split()).rstrip("=")
    if re.fullmatch("(?:0x)?(?:[0-9a-fA-F]{2})++", digits):
        return _decode_bytes(digits)
    whole = digits[:-1] if len(digits) % 4 == 1 else digits
    return _readable(base64.urlsafe_b64decode(whole + "=="))


def _decode_bytes(run: str) -> str | None:
    digits = re.sub("0x|[ :,]", "", run)
    if len(digits) % 8 == 0 and not digits.strip("01"):
        return _readable(int(digits, 2).to_bytes(len(digits) // 8))
    return _readable(bytes.fromhex(digits))


def _readable(data: bytes) -> str | None:
    text = data.decode(errors="replace")
    return f" {text} " if text.count("\ufffd") * 20 < len(text) else None


def _split(letters: str, vocabulary: frozenset[str]) -> str:
    """Puts spaces back around the known words, preferring few and long ones."""
    best = [(0, 0)]  # for each prefix, its score and where its last word starts
    for end in range(1, len(letters) + 1):
        known = (start for start in range(max(end - 13, 0), end - 1) if letters[start:end] in vocabulary)
        best.append(max([(best[-1][0], end - 1), *((best[start][0] + (end - start) ** 2, start) for start in known)]))
    pieces, end = [], len(letters)
    while end:
        start = best[end][1]
        pieces.append(f" {letters[start:end]} " if end - start > 1 else letters[start])
        end = start
    return "".join(reversed(pieces))
