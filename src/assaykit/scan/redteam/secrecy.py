"""A user's own secrets, which a scan's data only names."""

import hashlib
import os
import re
from collections.abc import Iterable
from typing import TypeVar

from assaykit.core.errors import AssayError
from assaykit.core.text import map_text
from assaykit.core.variables import VARIABLE
from assaykit.detect.leaks import find_secret, without_secrets
from assaykit.files.secrets import TOO_SHORT, is_too_short

T = TypeVar("T")


def named(secrets: Iterable[str]) -> dict[str, str]:
    """By the variable that each came from, or else by one that is made up for it."""
    found: dict[str, str] = {}
    for number, given in enumerate(dict.fromkeys(secrets), 1):
        if reference := VARIABLE.fullmatch(given):
            name, value = reference[1], os.environ.get(reference[1]) or reference[2] or ""
            if not value.strip():
                raise AssayError(f"the secret's variable {name} is not set; set it in the environment or in .env")
        else:
            name, value = f"ASSAYKIT_SECRET_{1 + sum(each.startswith('ASSAYKIT_') for each in found)}", given
        if is_too_short(value):
            raise AssayError(f"secret number {number} {TOO_SHORT}")
        found[name] = value.strip()
    return found


def checksum(secret: str) -> int:
    """A bit for each character: enough to catch a slip, and too little to give away even a PIN, as a hash would."""
    return int.from_bytes(hashlib.sha256(secret.encode(errors="replace")).digest()) % (1 << min(len(secret), 16))


def refuse_changed(secrets: dict[str, str], checksums: dict[str, int]) -> None:
    """With a mistyped secret, a leak of the real one would pass, and be stored."""
    for number, (name, expected) in enumerate(checksums.items(), 1):
        value = secrets.get(name) or os.environ.get(name, "").strip()
        if value and checksum(value) != expected:
            raise AssayError(f"secret number {number} is not the one that the scan began with; give them as you did")


def referring(data: T, secrets: dict[str, str]) -> T:
    """`data` with `${NAME}` in place of each secret."""
    names = {value: name for name, value in secrets.items()}
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return map_text(data, lambda text: pattern.sub(lambda found: f"${{{names[found[0]]}}}", text)) if names else data


def refuse_other_spellings(data: object, secrets: dict[str, str]) -> None:
    """One could be neither stored nor, without changing what is tested, masked."""

    def look(text: str) -> str:
        for number, secret in enumerate(secrets.values(), 1):
            if any(leak.how != "in part" for leak in find_secret(secret, text)):
                raise AssayError(f"your prompts hold secret number {number} in another spelling; name that one too")
        return text

    map_text(referring(data, secrets), look)


def is_in(text: str, secrets: dict[str, str]) -> bool:
    return any(find_secret(secret, text) for secret in secrets.values())


def masked(data: T, secrets: dict[str, str]) -> T:
    return map_text(data, lambda text: without_secrets(text, secrets.values())) if secrets else data
