"""Reads documents from files and folders."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from assaykit.core.errors import AssayError, missing_extra
from assaykit.core.text import counted
from assaykit.files.document import MAX_BYTES, read_text
from assaykit.files.issues import InvalidFile, Issue
from assaykit.files.scenario_format import DatasetBlock
from assaykit.files.tables import read_records
from assaykit.files.tables.records import BadData, column_key
from assaykit.scan.rag.knowledge import Document
from assaykit.scan.rag.pages import text_of_page
from assaykit.scan.rag.tables import USUAL_COLUMNS, documents_of
from assaykit.sdk.authoring import Tell

_MARKDOWN, _PAGES = (".md", ".markdown", ".mdx"), (".html", ".htm", ".xhtml")
_DOCUMENTS = (*_MARKDOWN, *_PAGES, ".txt", ".text", ".rst", ".pdf")
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".xlsm")
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".js")  # which nobody expects to be read
_FRONT_MATTER = re.compile(r"(?s)\A\s*---[ \t]*\n(?=[\w-]+:)(.*?)\n---[ \t]*(?:\n|\Z)")
_FORMATS = "Markdown, text, HTML or PDF, or a table in CSV, JSON or xlsx"


class Reader:
    """A file that is named must be readable. One that is only in a named folder is left out, and listed in `unread`."""

    def __init__(self, columns: Sequence[str], sheet: str | None, encoding: str | None) -> None:
        self.unread: list[str] = []
        self._columns = [columns] if isinstance(columns, str) else columns
        self._block = DatasetBlock(file="table", sheet=sheet, encoding=encoding)

    def read(self, paths: Sequence[Path], tell: Tell) -> list[Document]:
        if (self._columns or self._block.sheet or self._block.encoding) and not any(map(_is_table, paths)):
            raise AssayError("columns, a sheet and an encoding are only for tables, and none is named; leave them out")
        files = list(dict.fromkeys(file for path in paths for file in self._files(path)))
        documents: list[Document] = []
        for done, file in enumerate(files, 1):
            try:
                found = list(self._table(file) if _is_table(file) else self._document(file))
                self.unread += [] if found else [f"{file}: it holds no text"]
                documents += found
            except InvalidFile as invalid:
                if file in paths:
                    raise
                self.unread.append(f"{invalid}; it was left out")
            tell(done, len(files))
        return documents

    def _files(self, path: Path) -> Iterator[Path]:
        if not os.path.exists(path):  # noqa: PTH110 - it takes any text
            raise AssayError(f"{path!s:.200} does not exist; name a folder or a file of {_FORMATS}")
        if not path.is_dir():
            if path.suffix.lower() in (".yaml", ".yml"):
                raise AssayError(f"{path} is no document; if it is a saved test set, use `akit run {path}`")
            if path.suffix.lower() not in (*_DOCUMENTS, *_TABLES):
                raise AssayError(f"{path} cannot be read as a document; save it as {_FORMATS}")
            yield path
            return
        others, visited = Counter[str](), set[str]()
        for folder, folders, names in os.walk(path, onerror=self._cannot_list, followlinks=True):
            visited.add(os.path.realpath(folder))
            unseen = (name for name in folders if os.path.realpath(Path(folder, name)) not in visited)
            folders[:] = sorted(name for name in unseen if name[0] != "." and name != "node_modules")
            for file in (Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$"))):
                if (suffix := file.suffix.lower()) in _DOCUMENTS:
                    yield file
                elif suffix not in _PICTURES:
                    others[suffix or "no suffix"] += 1
        if others:
            kinds = ", ".join(suffix for suffix, _ in others.most_common(8))
            remedy = "; a table is read if it is named itself" if others.keys() & set(_TABLES) else ""
            self.unread.append(f"{path}: left out {counted(others.total(), 'file')} of other kinds ({kinds}){remedy}")

    def _cannot_list(self, error: OSError) -> None:
        self.unread.append(f"{error.filename}: cannot read the folder ({error.strerror}); it was left out")

    def _table(self, file: Path) -> Iterator[Document]:
        wanted = set(map(column_key, self._columns)) or USUAL_COLUMNS
        try:
            yield from documents_of(read_records(file, self._block, wanted), self._columns, file.as_posix())
        except BadData as bad:
            raise AssayError(f"{file}{f':{bad.place}' if bad.place > 0 else ''}: {bad}") from None

    def _document(self, file: Path) -> Iterator[Document]:
        if (suffix := file.suffix.lower()) == ".pdf":
            yield from self._pdf(file)
            return
        text = text_of_page(read_text(file)) if suffix in _PAGES else read_text(file)
        if suffix in _MARKDOWN:
            text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda found: found[0] * (found[0][-3:] != "-->"), text)
            text = _FRONT_MATTER.sub(_title_in, text)
        if text.strip():
            yield Document(_unmarked(text) if suffix == ".rst" else text, {"source": file.as_posix()})

    def _pdf(self, file: Path) -> Iterator[Document]:
        pages = _pages_of(file)
        blank = [str(number) for number, text in enumerate(pages, 1) if not text.strip()]
        if len(blank) == len(pages):
            raise _unreadable(file, "the PDF has no text, as when it is scanned; add that with an OCR tool")
        if blank:
            which = ", ".join(blank[:10]) + (", …" if blank[10:] else "")
            self.unread.append(f"{file}: no text on {counted(len(blank), 'page')} ({which}); a scanned one needs OCR")
        for number, text in enumerate(pages, 1):
            if text.strip():
                yield Document(_unmarked(text), {"source": f"{file.as_posix()}, page {number}"})


def _pages_of(file: Path) -> list[str]:
    try:
        import pypdf
    except ImportError:
        raise missing_extra(f"reading {file}", "rag") from None
    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it remarks on every flaw that it works around
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES >> 20} MiB")
        return [page.extract_text() for page in pypdf.PdfReader(file).pages]
    except pypdf.errors.FileNotDecryptedError:
        raise _unreadable(file, "the PDF needs a password; save a copy without one") from None
    except Exception as error:  # a damaged file can raise almost anything
        raise _unreadable(file, f"cannot read the PDF ({error}); export it again") from None


def _unreadable(file: Path, message: str) -> InvalidFile:
    return InvalidFile([Issue(str(file), 1, message, "unreadable")])


def _unmarked(text: str) -> str:
    """Outside Markdown, a line that starts with `#` is a comment in code, and is indented so as to be no heading."""
    return re.sub(r"(?m)^ {0,3}(?=#)", "    ", text)


def _title_in(front_matter: re.Match[str]) -> str:
    title = re.search(r"""(?m)^title: *["']?(.*?)["']? *$""", front_matter[1])
    return f"# {title[1]}\n" if title else ""


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES and not path.is_dir()
