"""Keeps a model's reasoning apart from its answer."""

import re


def split_reasoning(text: str | None, reasoning: str | None) -> tuple[str | None, str | None]:
    """The answer and the reasoning, from a reply that may hold the latter inline in <think> tags."""
    if not text or "think>" not in text:
        return text, reasoning or None
    # Some chat templates write the opening tag themselves. A tag in quotes, or used as a word, is only talked about.
    closing = re.search(r"""([`"'(])?( )?</think>(?(2)(.)?)""", text.partition("<think>")[0])
    if closing and not (reasoning or closing[1] or closing[3]):
        text = "<think>" + text
    opening = re.match(r"(?s)(?:\s*<think>.*?(?:</think>|\Z))+", text)
    if not opening:  # tags in mid-answer are just text
        return text, reasoning or None
    thoughts = [reasoning or "", *re.split("</?think>", opening[0])]
    return text[opening.end() :].lstrip() or None, "\n".join(filter(None, map(str.strip, thoughts))) or None
