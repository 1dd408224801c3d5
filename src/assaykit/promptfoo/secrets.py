"""Keeps credentials out of what the import writes and prints."""

import functools
import os
from collections.abc import Iterator
from typing import Any

from assaykit.detect.masking import MASK, Scrubber, masked, names_a_secret, secrets_in, secrets_sent
from assaykit.detect.sensitive import find
from assaykit.promptfoo.source import Node

# A password in a prompt is far more often the subject of a test than a credential.
_CREDENTIALS = ("api_key", "aws_key", "jwt", "private_key")
_SHORTEST = 8


class Masker:
    """Masks the config's own credentials, the environment's, and whatever has the shape of an issued key."""

    def __init__(self, config: Node) -> None:
        own = {value for key in ("env", "providers", "targets") for value in _secrets(config.value.get(key), "")}
        self._scrubber = Scrubber({each for each in own if len(each) >= _SHORTEST} | secrets_in(os.environ))
        self.text = functools.cache(self._text)

    def _text(self, text: str) -> str:
        if len(text := self._scrubber(text)) < _SHORTEST:
            return text
        return masked(text, [(each.start, each.end) for each in find(text) if each.type in _CREDENTIALS], MASK)


def _secrets(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else [(name, item) for item in value]:
            yield from _secrets(item, str(key))
    elif isinstance(value, str) and "{{" not in value and "${" not in value:
        yield from secrets_sent(value, [(name, value)] if names_a_secret(name) else [])
