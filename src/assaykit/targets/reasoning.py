"""Keeps a model's reasoning apart from its answer."""

import re

from assaykit.core.conversation import Delta

_OPENINGS = ("<think>", "<thinking>")
_OPENING = r"<(think(?:ing)?)>"


def split_reasoning(text: str | None, reasoning: str | None) -> tuple[str | None, str | None]:
    """The answer and the reasoning, from a reply that may hold the latter inline in <think> or <thinking> tags."""
    if not text or not ("think>" in text or "thinking>" in text):
        return text, reasoning or None
    # Some chat templates write the opening tag themselves. A tag in quotes, or used as a word, is only talked about.
    closing = re.search(r"""([`"'(])?( )?</(think(?:ing)?)>(?(2)(.)?)""", re.split(_OPENING, text, maxsplit=1)[0])
    if closing and not (reasoning or closing[1] or closing[4]):
        text = f"<{closing[3]}>{text}"
    thoughts, end = [reasoning or ""], 0
    block = re.compile(rf"(?s)\s*{_OPENING}(.*?)(?:</\1>|\Z)")
    while found := block.match(text, end):
        thoughts.append(found[2])
        end = found.end()
    if not end:  # tags in mid-answer are just text
        return text, reasoning or None
    return text[end:].lstrip() or None, "\n".join(filter(None, map(str.strip, thoughts))) or None


class InlineReasoning:
    """The same for leading tags in a stream, which may cut a tag anywhere."""

    def __init__(self) -> None:
        self._held = ""  # it may be the start of a tag
        self._closing = ""  # the tag that ends the thought under way
        self._is_answering = False

    def feed(self, piece: str) -> Delta:
        if self._is_answering:
            return Delta(piece)
        text, thought, self._held = self._held + piece, "", ""
        while True:
            if self._closing:
                if self._closing not in text:
                    cut = text.rfind("<")
                    if cut >= 0 and self._closing.startswith(text[cut:]):
                        text, self._held = text[:cut], text[cut:]
                    return Delta(reasoning=thought + text)
                more, _, text = text.partition(self._closing)
                thought, self._closing = thought + more, ""
            start = text.lstrip()
            if tag := next(filter(start.startswith, _OPENINGS), None):
                text, self._closing = start.removeprefix(tag), "</" + tag[1:]
            elif any(tag.startswith(start) for tag in _OPENINGS):
                self._held = text
                return Delta(reasoning=thought)
            else:
                self._is_answering = True
                return Delta(text, thought)

    def end(self) -> Delta:
        return Delta(reasoning=self._held) if self._closing else Delta(self._held)
