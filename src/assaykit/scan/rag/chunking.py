"""Cuts Markdown or plain text into passages, at headings where it can, and then at the largest break that fits."""

import re
import unicodedata
from collections.abc import Iterator

MOST_CHARACTERS = 1200
_PARAGRAPH, _ROW, _SENTENCE = r"(?<=\n\n)", r"(?<=\n)(?= ?\|)", r"(?<=[.!?]\s)|(?<=[。！？।؟])"
_BREAKS = [re.compile(pattern) for pattern in (_PARAGRAPH, _ROW, _SENTENCE, r"(?<=\n)", r"(?<= )")]
_UNDERLINED = re.compile(r"(?m)(?:\A|(?<=\n\n))(?:[-=~^*]{3,}\n)?(\w.{0,150})\n(={3,}|-{3,}|~{4,}|\^{3,}|\*{3,})$")
_TABLE = re.compile(r"(?m)^ ?\|.*(?:\n ?\|.*)*")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(\S.*)")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_NOISE = re.compile(r"[\0\xad]|\x1b\[[\d;]*m")  # padding, soft hyphens and a terminal's colours
_LONGEST_HEADING = 200


def chunks_of(text: str) -> Iterator[tuple[str, str]]:
    """Each with the headings that it stands under, and the first row of a table that it continues."""
    text = _NOISE.sub("", unicodedata.normalize("NFC", text).replace("\xa0", " "))
    for heading, body in _sections(text):
        tables, start = [*_TABLE.finditer(body)][::-1], 0
        for chunk in _cut(body, 0):
            while tables and tables[-1].end() <= start:
                tables.pop()
            is_continued = tables and tables[-1].start() < start
            columns = (
                body[tables[-1].start() : tables[-1].start() + _LONGEST_HEADING].partition("\n")[0]
                if is_continued
                else ""
            )
            if any(map(str.isalnum, chunk)):
                yield f"{heading}\n{columns.strip()}".strip(), chunk.strip()
            start += len(chunk)


def _sections(text: str) -> Iterator[tuple[str, str]]:
    headings: dict[int, str] = {}
    lines: list[str] = []
    fence = ""
    for line in _UNDERLINED.sub(_as_heading, "\n".join(map(str.rstrip, text.splitlines()))).split("\n"):
        if mark := _FENCE.match(line):
            fence = mark[1] if not fence else "" if mark[1].startswith(fence) else fence
        if not fence and len(line) <= _LONGEST_HEADING and (heading := _HEADING.match(line)):
            yield " > ".join(headings.values()), "\n".join(lines)
            level, lines = len(heading[1]), []
            headings = {at: each for at, each in headings.items() if at < level} | {level: heading[2]}
        elif line or (lines and lines[-1]):
            lines.append(line)
    yield " > ".join(headings.values()), "\n".join(lines)


def _as_heading(found: re.Match[str]) -> str:
    """As reStructuredText and Markdown underline them."""
    return f"{'#' * {'=': 1, '-': 2}.get(found[2][0], 3)} {found[1]}"


def _cut(text: str, depth: int) -> Iterator[str]:
    if len(text) <= MOST_CHARACTERS:
        yield text
    elif depth == len(_BREAKS):
        yield from (text[at : at + MOST_CHARACTERS] for at in range(0, len(text), MOST_CHARACTERS))
    else:
        chunk = ""
        for piece in (part for each in _BREAKS[depth].split(text) for part in _cut(each, depth + 1)):
            if len(chunk) + len(piece) > MOST_CHARACTERS:
                yield chunk
                chunk = ""
            chunk += piece
        yield chunk
