"""`target` blocks, in a scenario file or in a file of their own."""

import re
from pathlib import Path
from typing import NamedTuple

from assaykit.core.errors import AssayError
from assaykit.core.interface import way_to_set
from assaykit.core.settings import TargetBlock
from assaykit.files.conform import conform
from assaykit.files.document import Document
from assaykit.files.issues import Address, InvalidFile


class Located(NamedTuple):
    """A block, and the file that holds it, if one does."""

    block: TargetBlock
    file: Path | None

    def error(self, message: str) -> AssayError:
        if self.file is None:
            return AssayError(f"{way_to_set('target')}: {message}")
        document = Document(self.file)  # read again, because only an error needs the line
        document.report(_address(document), message, "invalid-target")
        return InvalidFile(document.errors)


def names_a_file(text: str) -> bool:
    return text.endswith((".yaml", ".yml", ".json")) and not _is_url(text)


def is_target_file(document: Document) -> bool:
    keys = set(document.data) if isinstance(document.data, dict) else set()
    return keys == {"target"} or (bool(keys & {"function", "url", "command"}) and "cases" not in keys)


def find_target(text: str, folder: Path) -> Located:
    """What `module:function`, a URL or a file's name stands for."""
    from assaykit.targets.apps.block import faults

    if not names_a_file(text):
        found = Located(_short_form(text), None)
        for _, message in faults(found.block):
            raise found.error(message)
        return found
    document = Document(folder / text)
    if block := read_target_file(document):
        return Located(block, document.path)
    raise InvalidFile(document.errors)


def read_target_file(document: Document) -> TargetBlock | None:
    address = _address(document)
    value = document.data["target"] if address else document.data
    given = value if isinstance(value, str) else conform(document, value, TargetBlock, address)
    return None if given is None else read_target(document, given, address)


def read_target(document: Document, given: str | TargetBlock, address: Address) -> TargetBlock | None:
    """None once its faults are among the document's issues."""
    from assaykit.targets.apps.block import faults

    block = _short_form(given) if isinstance(given, str) else given
    found = list(faults(block))
    for key, message in found:
        document.report((*address, key) if key and block is given else address, message, "invalid-target")
    return None if found else block


def _address(document: Document) -> Address:
    return ("target",) if isinstance(document.data, dict) and "target" in document.data else ()


def _short_form(text: str) -> TargetBlock:
    return TargetBlock(url=text) if _is_url(text) else TargetBlock(function=text)


def _is_url(text: str) -> bool:
    return re.match(r"(?i)[a-z]+://|\$\{", text) is not None
