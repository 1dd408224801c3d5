"""The text of a web page, with its headings, lists and tables as Markdown has them."""

import re
from html.parser import HTMLParser

_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "title", "select"}
_SURROUNDINGS = {"navigation", "search", "banner", "contentinfo"}  # roles
_REGIONS = {"div", "section", "header", "footer", "aside", "form", "ul"}  # whose end tags cannot be left out
_BLOCKS = {"p", "div", "section", "article", "main", "header", "footer", "aside", "blockquote", "pre", "table", "ul"}
_BEFORE = {
    **dict.fromkeys([*_BLOCKS, "ol", "dl", "hr", "figure", "details"], "\n\n"),
    **dict.fromkeys(["br", "tr", "dt", "dd", "summary", "caption", "figcaption"], "\n"),
    **{f"h{level}": f"\n\n{'#' * level} " for level in range(1, 7)},
    "li": "\n- ",
    "td": " | ",
    "th": " | ",
}


def text_of_page(html: str) -> str:
    """Of its main part alone, if it marks one."""
    page = _Page()
    page.feed(html)
    page.close()
    whole = "".join(page.parts)
    main = "".join(page.parts[page.main_start : page.main_end])
    return main if main.strip() else whole


class _Element:
    """Finds the end of an open element, past any of the same name inside it."""

    def __init__(self, tag: str) -> None:
        self._tag, self._depth = tag, 0

    def open(self, tag: str) -> None:
        self._depth += tag == self._tag

    def is_closed_by(self, tag: str) -> bool:
        self._depth -= tag == self._tag
        return self._depth == 0


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts = ["\n"]
        self.main_start = 0
        self.main_end: int | None = None
        self._unseen: _Element | None = None
        self._main: _Element | None = None
        self._is_preformatted = self._is_in_cell = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        role = dict(attrs).get("role")
        if not self._unseen and (tag in _UNSEEN or (role in _SURROUNDINGS and tag in _REGIONS)):
            self._unseen = _Element(tag)
        if self._unseen:
            self._unseen.open(tag)
            return
        if not self._main and "main" in (tag, role):
            self._main, self.main_start, self.main_end = _Element(tag), self.main_start or len(self.parts), None
        if self._main:
            self._main.open(tag)
        self._is_in_cell |= tag in ("td", "th")
        if tag == "pre":
            self._is_preformatted = True
            self.parts.append("\n\n```\n")
        elif tag in _BEFORE:
            self._break(tag, _BEFORE[tag])

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            self._unseen = None if self._unseen.is_closed_by(tag) else self._unseen
            return
        if self._main and self._main.is_closed_by(tag):
            self._main, self.main_end = None, len(self.parts)
        self._is_in_cell &= tag not in ("td", "th", "tr", "table")
        if tag == "pre" and self._is_preformatted:
            self._is_preformatted = False
            self.parts.append("\n```\n\n")
        elif _BEFORE.get(tag, "").startswith("\n\n"):
            self._break(tag, "\n\n")

    def handle_data(self, data: str) -> None:
        if not self._is_preformatted:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if self.parts[-1][-1].isspace() else data
        if data not in ("", "¶") and not self._unseen:  # the latter is a heading's link to itself
            self.parts.append(data)

    def _break(self, tag: str, text: str) -> None:
        """A paragraph stays in its table's row, and beside its list's bullet."""
        if tag in ("p", "div") and (self._is_in_cell or self.parts[-1] == _BEFORE["li"]):
            text = "" if self.parts[-1][-1].isspace() else " "
        if self._is_in_cell and self.parts[-1].endswith(" "):
            text = text.lstrip(" ")
        self.parts += [text] if text else []
