"""The text of a web page, with its headings as Markdown has them."""

import re
from html.parser import HTMLParser

_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "title", "select"}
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
    page = _Page()
    page.feed(html)
    page.close()
    return "".join(page.parts)


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unseen: list[str] = []
        self._is_preformatted = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _UNSEEN:
            self._unseen.append(tag)
        elif not self._unseen and tag in _BEFORE:
            self._is_preformatted |= tag == "pre"
            self.parts.append("\n\n```\n" if tag == "pre" else _BEFORE[tag])

    def handle_endtag(self, tag: str) -> None:
        if tag in self._unseen:
            del self._unseen[len(self._unseen) - 1 - self._unseen[::-1].index(tag) :]
        elif tag == "pre" and self._is_preformatted:
            self._is_preformatted = False
            self.parts.append("\n```\n\n")
        elif not self._unseen and _BEFORE.get(tag, "").startswith("\n\n"):
            self.parts.append("\n\n")

    def handle_data(self, data: str) -> None:
        if not self._is_preformatted:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if not self.parts or self.parts[-1][-1].isspace() else data
        if data and not self._unseen:
            self.parts.append(data)
