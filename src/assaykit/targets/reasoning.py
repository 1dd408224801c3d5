"""Keeps a model's reasoning apart from its answer."""

import re


def split_reasoning(text: str | None, reasoning: str | None) -> tuple[str | None, str | None]:
    """The answer and the reasoning, from a reply that may hold the latter inline in <think> tags."""
    if not text or "think>" not in text:
        return text, reasoning or None
    if not reasoning and "</think>" in text.partition("<think>")[0]:
        text = "<think>" + text  # some chat templates write the opening tag themselves
    opening = re.match(r"(?s)(?:\s*<think>.*?(?:</think>|\Z))+", text)
    if not opening:  # tags in mid-answer are just text
        return text, reasoning or None
    thoughts = [reasoning or "", *re.split("</?think>", opening[0])]
    return text[opening.end() :].lstrip() or None, "\n".join(filter(None, map(str.strip, thoughts))) or None
