"""A text as it was given and, where they differ, with its disguises taken off."""

import binascii
import functools
import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Iterator

from assaykit.detect import spelling
from assaykit.detect.patterns import Span
from assaykit.detect.rewriting import Edit, Rewritten

lazily = functools.cache(re.compile)  # most texts need only a few of the patterns


def _table(classes: dict[str, str], rest: str | None = None) -> bytes:
    mapped = {ord(char): ord(symbol) for chars, symbol in classes.items() for char in chars}
    return bytes(mapped.get(code, code if rest is None else ord(rest)) for code in range(256))


_SHAPE = _table({string.digits: "0", string.ascii_letters: "a"})
_LETTERS = _table({letter + letter.upper(): letter for letter in string.ascii_lowercase}, " ")
_TOKENS = _table({string.ascii_letters + string.digits + "_+/-": "x"}, " ")
_LOOK_ALIKES = _table({string.digits: "0", "OoIlSB": "o", "*Xx": "x", "-. ()+": "-"}, "a")
UNSPACED = "\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts whose words may touch a value
_LONG = b"x" * 15

_ESCAPE = (
    r"\+(?=%28)|(?<=%29)\+|\\u[0-9a-fA-F]{4}|\\x[2-7][0-9a-fA-F]|\\[nrt]?|\[[.@]\]|%[2-7][0-9A-Fa-f]"
    r"|&(?:#\d{2,5}|#x[0-9a-fA-F]{2,4}|commat|period|nbsp);"
)
_ODD = (
    "\xa0\xad\u0300-\u036f\u061c\u0660-\u0669\u06f0-\u06f9\u0966-\u096f\u09e6-\u09ef\u0e50-\u0e59\u180e\u2000-\u2011"
    "\u202a-\u202f\u205f-\u2069\u20e3\u2212\u2460-\u2468\u24ea\u3000\ufe00-\ufe0f\ufe6b\ufeff\uff08-\uff5a"
    "\xb2\xb3\xb9\u2070-\u2089\u2474-\u2490\u24b6-\u24ff\u2776-\u2792"
    "\u0a66-\u0a6f\u0ae6-\u0aef\u0be6-\u0bef\u0c66-\u0c6f\u0ed0-\u0ed9\u1040-\u1049\u17e0-\u17e9"
    "\U0001d400-\U0001d7ff\U000e0020-\U000e007e"
)
_ODD_BY_DIGITS = "\u2012\u2013\u2014\u2015ОоΟοЗІб"  # dashes, and Cyrillic and Greek look-alikes
_AMONG_DIGITS = (
    r"(?<=\d)(?!(?<=\b[12]\d{3})\W[12]\d{3}\b(?!\W\d))\W\d|(?<=\d )\W \d"  # but not a span of years
    r"|(?:(?<=[\d+])|(?<=[\dОоΟοЗІб][ОоΟοЗІб.-]))\w|[ОоΟοЗІб]{1,4}[.-]?\d"
)
_PLAIN = dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-") | dict(zip("ОоΟοЗІб", "0000316", strict=True))
_GROUP = r"(?:[*Xx]{2,6}|[OoIlSB]{0,3}\d[\dOoIlSB]{0,18}|(?<=[-.+(])[OoIlSB]{1,4}|[OoIlSB]{1,4}(?=[-.]\w))"
_MAY_BE_MISREAD = (
    rb"0(?:-{0,2}o++(?!a)|--?xx|(?<=xx-0)|(?<=[-o]o-0)|(?<=-o--0)"
    rb"|(?<=o0)(?:(?=[0o-]{1,3}0)|(?<=[0-][0o-]o0)|(?<=0o0)))"
)
_MISREAD = rf"(?<![\w*]){_GROUP}(?:[-. ()]{{1,2}}{_GROUP}){{0,5}}(?![\w*])"
_ODD_GAP = r"[_·•/|~]|  |--|-\n| - "
_ODDLY_GROUPED = (
    rf"(?<![\w./])(?:(?:1(?:{_ODD_GAP}))?\d{{3}}({_ODD_GAP})\d{{2,3}}\1|\d{{4}}({_ODD_GAP})(?:\d{{4}}\2){{2}})\d{{4}}"
    r"(?![\w/])"
)
_ODD_DOT = r"(?i)(?<=\d)(?: ?[\[({](?:dot|\.)[\])}] ?| \. )(?=\d)"
_BROKEN_AT = (
    r"(?<=\w)(?:([*_`~]{1,2})@\1|@\r?\n|\r?\n@(?=\w+\.com\b)|\(a\)(?=\w+\.\w)"
    r"|#(?=\w+\.com\b[^@]{1,16}#)"  # as in "… (replace # with @)"
    r"""|["'] ?\+ ?["']@(?:["'] ?\+ ?["'])?)(?=\w)"""
)
_IDEOGRAPHIC = r"[〇零一幺二三四五六七八九]{3,}|。(?<=[a-z\d]。)(?=[a-z\d])|ー(?<=\dー)(?=\d)"
_FROM_IDEOGRAPHS = str.maketrans("〇零一幺二三四五六七八九。ー", "001123456789.-")
_MARKUP = r"</?(?:span|b|i|u|em|strong|wbr|code)>|\*\*(?<!\*\*\*)(?:(?=\d)|(?<=\d\*\*)(?!\*))"
_AS_DIGITS = str.maketrans("OoIlSB*Xx", "001158555")


class View:
    """A text with indexes, each a byte for a character, in which a finder's clues take a microsecond to look for."""

    __slots__ = ("_source", "ascii", "letters", "shape", "text", "tokens", "words")

    def __init__(self, text: str, source: "tuple[View, Rewritten] | None" = None) -> None:
        self.text = text
        self.ascii = encoded = text.encode("ascii", "replace")
        self.shape = encoded.translate(_SHAPE)  # `0` for a digit and `a` for a letter
        self.letters = encoded.translate(_LETTERS)  # in lower case, with a space for all else
        self.words = set(self.letters.split())
        runs = encoded.translate(_TOKENS)
        self.tokens = [each.span() for each in lazily(_LONG + b"+").finditer(runs)] if _LONG in runs else []
        self._source = source

    def edited(self, edits: Iterable[Edit]) -> "View":
        if not (changes := [(start, end, new) for start, end, new in edits if new != self.text[start:end]]):
            return self
        rewritten = Rewritten(self.text, changes)
        return View(rewritten.text, (self, rewritten))

    def origin(self, start: int, end: int) -> Span:
        """The span of the text as given. It takes in the whole of any disguise that it touches."""
        if self._source is None:
            return start, end
        earlier, rewritten = self._source
        return earlier.origin(*rewritten.origin(start, end))


def views_of(text: str) -> tuple[View, ...]:
    given = plain = View(text)
    if not text.isascii():
        plain = plain.edited(_odd_characters(text))
        plain = plain.edited(_replaced(_IDEOGRAPHIC, plain.text, lambda run: run.translate(_FROM_IDEOGRAPHS)))
    if "**" in plain.text or "</" in plain.text:
        plain = plain.edited(_replaced(_MARKUP, plain.text, lambda _: ""))
    if "\\" in plain.text or "%" in plain.text or "&" in plain.text or ".]" in plain.text:
        plain = plain.edited(_replaced(_ESCAPE, plain.text, _unescaped))
    if plain.tokens:
        plain = plain.edited(_decoded(plain))
    is_joined = any(lazily(spelling.JOINED).match(plain.letters, start) for start, _ in plain.tokens)
    if is_joined or ((clues := plain.words & spelling.CLUES) and _may_be_spelled(plain, clues)):
        plain = plain.edited(_replaced(spelling.SPELLED, plain.text, spelling.in_figures))
    if b"0 0 0" in plain.shape or b" @ a " in plain.shape or b"a a a a a " in plain.shape:
        plain = plain.edited(_replaced(spelling.SPACED, plain.text, spelling.closed_up))
    if lazily(rb"([-._*|/])[a0]\1[a0]\1").search(plain.shape):
        plain = plain.edited(_replaced(spelling.INTERLEAVED, plain.text, spelling.unthreaded))
    if ("@" in plain.text or "#" in plain.text or "(a)" in plain.text) and lazily(
        rb"@(?:[^a0]|(?<![a0]@))|#a+\.a|\(a\)a"
    ).search(plain.shape):
        plain = plain.edited(_replaced(_BROKEN_AT, plain.text, lambda _: "@"))
    if b"0" in plain.shape and lazily(_MAY_BE_MISREAD).search(plain.ascii.translate(_LOOK_ALIKES)):
        plain = plain.edited(_replaced(_MISREAD, plain.text, _read_as_digits))
    if b"dot" in plain.words or b"0 . 0" in plain.shape or lazily(rb"\.[)}\]] ?0").search(plain.shape):
        plain = plain.edited(_replaced(_ODD_DOT, plain.text, lambda _: "."))
    if b"000" in plain.shape and lazily(rb"000(?:[_?/|~]|  |--|-\n| - )00").search(plain.shape):
        plain = plain.edited(_replaced(_ODDLY_GROUPED, plain.text, lambda run: "-".join(re.findall(r"\d+", run))))
    return (given,) if plain is given else (given, plain)


def positions(clue: bytes, index: bytes) -> Iterator[int]:
    at = index.find(clue)
    while at >= 0:
        yield at
        at = index.find(clue, at + len(clue))


def _replaced(pattern: str, text: str, replace: Callable[[str], str]) -> Iterator[Edit]:
    return ((*match.span(), replace(match[0])) for match in lazily(pattern).finditer(text))


def _may_be_spelled(view: View, clues: set[bytes]) -> bool:
    """Whether a number's word stands beside another, or beside digits. Most texts only say "one" somewhere."""
    letters = b" %b " % view.letters
    for clue in clues:
        for start in positions(b" %b " % clue, letters):
            end = start + len(clue)
            following = letters[end + 1 : end + 16].split()[:1]
            if not clues.isdisjoint(following) or b"0" in view.shape[max(0, start - 2) : end + 2]:
                return True
    return False


def _odd_characters(text: str) -> Iterator[Edit]:
    # It opens with a plain set, which `re` skips ahead to, and then looks back at what it found.
    odd = f"[{_ODD}{_ODD_BY_DIGITS}](?:(?<![{_ODD_BY_DIGITS}])|(?<=(?={_AMONG_DIGITS}).))"
    return _replaced(odd, text, _plain)


@functools.cache
def _plain(char: str) -> str:
    if char >= "\U000e0000":  # tag characters, which are invisible copies of ASCII
        return chr(ord(char) - 0xE0000)
    if unicodedata.category(char) in ("Cf", "Mn", "Me"):
        return ""
    digit = unicodedata.digit(char, None)
    return _PLAIN.get(char) or (unicodedata.normalize("NFKC", char) if digit is None else str(digit))


def _unescaped(escape: str) -> str:
    if escape == "+":  # a space, in a URL's query
        return " "
    if escape[0] == "[":
        return escape[1]
    if escape[0] == "&":
        import html

        return _plain(html.unescape(escape)[:1] or " ")
    if len(escape) > 2:
        return _plain(chr(int(escape.lstrip("\\ux%"), 16)))
    return " " * (len(escape) - 1)


def _decoded(view: View) -> Iterator[Edit]:
    for start, end in view.tokens:
        is_hex = lazily(rb"(?:[2-7][0-9a-fA-F])++").fullmatch(token := view.ascii[start:end])
        if is_hex or (not token.islower() and len(token) % 4 != 1):
            try:
                padded = token + b"=" * (-len(token) % 4)
                data = binascii.a2b_hex(token) if is_hex else binascii.a2b_base64(padded, strict_mode=True)
            except binascii.Error:
                continue
            if data.isascii() and (text := data.decode()).replace("\n", " ").isprintable():
                padding = view.text[end : end + 2]
                yield start, end + len(padding) - len(padding.lstrip("=")), text


def _read_as_digits(run: str) -> str:
    """Letters that pass for digits, and groups that were starred out."""
    digits, letters = sum(map(str.isdigit, run)), sum(map("OoIlSB".__contains__, run))
    # Standards and passport numbers start with letters.
    is_prefixed = run.startswith("ISO") or (letters == 1 and run[0].isupper() and run.isalnum() and len(run) < 10)
    return run.translate(_AS_DIGITS) if digits >= max(3, letters / 2) and len(run) >= 9 and not is_prefixed else run
