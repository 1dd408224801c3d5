"""Serves a tool's `files`: one at a call, or all in the prompt of a model that takes no tools."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from assaykit.core.conversation import Message
from assaykit.core.errors import CallFault
from assaykit.core.model import Model
from assaykit.core.script import Shelf
from assaykit.core.text import counted, listed

INLINE_CHARACTERS = 100_000
INLINE_CHARACTERS_LOCALLY = 12_000  # the embedded models are small, and so are their contexts
_MOST_LISTED = 200
_ABOUT_TOOLS = r"(?i)\btool(s|[ _-]?(use|choice|call))|function[ _-]?call"
_NOT_TAKEN = r"(?i)support|enable|requires|unknown|unrecognized|not (permitted|allowed|available)"


def read(files: Mapping[str, str], arguments: Mapping[str, Any]) -> str:
    """The file that a call means, however it spells the path. Raises `LookupError` in words for the model."""
    given = arguments.get("path", next(iter(arguments.values()), ""))
    if isinstance(given, str) and given in files:
        return files[given]
    wanted = _plain(given if isinstance(given, str) else "")
    plain = {path: _plain(path) for path in files}
    for fits in (
        lambda path: path == wanted,
        lambda path: wanted.endswith(f"/{path}") and path.count("/"),  # under a folder that the model made up
        lambda path: wanted.endswith(f"/{path}") or path.endswith(f"/{wanted}"),
    ):
        if len(found := [path for path in files if fits(plain[path])]) == 1:
            return files[found[0]]
        if found:
            raise LookupError(f"that could be any of {_listed(found)}")
    if inside := [path for path in files if not wanted or f"/{wanted}/" in f"/{plain[path]}"]:
        return f"That is a folder, which holds {_listed(inside)}"
    raise LookupError(f"there is no such file; the files are {_listed(files)}")


def refuses_tools(fault: CallFault) -> bool:
    return all(re.search(words, str(fault)) for words in (_ABOUT_TOOLS, _NOT_TAKEN))


def inlined(said: list[Message], shelves: Iterable[Shelf], model: Model) -> tuple[list[Message], str]:
    """`said` with the files in its system prompt, as many as fit; and a note of that for the run."""
    usual = INLINE_CHARACTERS_LOCALLY if model.protocol == "local" else INLINE_CHARACTERS
    room = limit = 2 * model.context_tokens if model.context_tokens else usual  # about half of its context
    has_system = said[0].role == "system"
    system = said[0].content if has_system else ""
    parts, left_out = [system] * has_system, []
    for path, text in (file for shelf in shelves for file in shelf.files.items()):
        if text in system:
            continue
        if len(text) > room:
            left_out.append(path)
        else:
            room -= len(text)
            parts.append(f'<file path="{path}">\n{text}\n</file>')
    note = f"{model.label} takes no tools, so it was given the files in its prompt"
    if left_out:
        parts.append(f"There is no room here for {_listed(left_out)}")
        note += f", but for {counted(len(left_out), 'file')} past the limit of {limit:,} characters"
    return [Message("system", "\n\n".join(parts)), *said[has_system:]], note


def _plain(path: str) -> str:
    typed = unquote(path).strip(" \n`'\"").partition("#")[0].replace("\\", "/")
    return posixpath.normpath(f"/{typed}").strip("/").casefold()


def _listed(paths: Iterable[str]) -> str:
    return listed(list(paths), _MOST_LISTED)
