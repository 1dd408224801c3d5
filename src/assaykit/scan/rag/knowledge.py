"""The documents that an application answers from."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from assaykit.core.documents import retrieved
from assaykit.core.errors import AssayError
from assaykit.core.text import well_formed
from assaykit.scan.rag.chunking import chunks_of
from assaykit.sdk.authoring import Tell

FilePath = str | os.PathLike[str]
MOST_PASSAGES = 200_000


@dataclass(frozen=True)
class Document:
    """`content` is plain text or Markdown. Of `metadata`, `source` and `topic` are used."""

    content: str
    metadata: Mapping[str, Any] = field(default_factory=dict)
    tags: Sequence[str] = ()  # Giskard's, which change nothing here


class Passage(NamedTuple):
    text: str
    source: str
    heading: str  # of its section, after those above that
    topic: str | None  # if its document names one

    @property
    def titled(self) -> str:
        return f"{self.heading}\n\n{self.text}" if self.heading else self.text


class KnowledgeBase:
    def __init__(self, documents: Iterable[Any], *, unread: Sequence[str] = ()) -> None:
        """Each of `documents` is a text, a `Document`, or a document of LangChain, LlamaIndex or Haystack."""
        if isinstance(documents, str | os.PathLike | Mapping) or hasattr(documents, "columns"):
            raise TypeError("`documents` is a list; see `KnowledgeBase.from_files` and `KnowledgeBase.from_pandas`")
        self.documents = [_document(each, number) for number, each in enumerate(documents, 1)]
        self.unread = list(unread)  # what was left out, and why

    def __len__(self) -> int:
        return len(self.documents)

    def __repr__(self) -> str:
        return f"<KnowledgeBase of {len(self):,} documents>"

    @classmethod
    def from_files(
        cls,
        *paths: FilePath,
        columns: Sequence[str] = (),
        sheet: str | None = None,
        encoding: str | None = None,
        tell: Tell = lambda *_: None,
    ) -> Self:
        """Folders or files of Markdown, text, HTML and PDF; or tables, which the keywords are for."""
        from assaykit.scan.rag.reading import Reader

        reader = Reader(columns, sheet, encoding)
        return cls(reader.read([Path(path).expanduser() for path in paths], tell), unread=reader.unread)

    @classmethod
    def from_pandas(cls, df: Any, columns: Sequence[str] = ()) -> Self:
        """A document for each row."""
        from assaykit.scan.rag.tables import documents_of

        cells = df.astype(object).where(df.notna(), None).itertuples(index=False, name=None)
        names = tuple(map(str, df.columns))
        return cls(documents_of(((number, names, row) for number, row in enumerate(cells, 1)), columns, "the table"))

    @classmethod
    def of(cls, given: Any) -> "KnowledgeBase":
        """One text is a path. In a list, a text is a document, and only a `Path` is a path."""
        if isinstance(given, KnowledgeBase):
            return given
        if given is None:
            raise TypeError("give a `knowledge_base`: a folder, a table, a list of texts or a KnowledgeBase")
        if hasattr(given, "itertuples"):
            return cls.from_pandas(given)
        items = [Path(given)] if isinstance(given, str | os.PathLike) else list(given)
        if items and all(isinstance(item, os.PathLike) for item in items):
            return cls.from_files(*items)
        return cls(given if isinstance(given, Mapping) else items)

    @functools.cached_property
    def passages(self) -> list[Passage]:
        """The chunks that questions are written from. Text that is repeated under the same heading is there once."""
        found: dict[tuple[str, str], Passage] = {}
        for number, document in enumerate(self.documents, 1):
            source = well_formed(str(document.metadata.get("source") or f"document {number}"))
            topic = well_formed(" ".join(str(document.metadata.get("topic") or "").split())) or None
            for heading, text in chunks_of(well_formed(document.content)):
                found.setdefault((heading, text), Passage(text, source, heading, topic))
                if len(found) > MOST_PASSAGES:
                    raise AssayError(f"the documents are over the limit of {MOST_PASSAGES:,} passages; scan fewer")
        if not found:
            raise AssayError(
                "\n".join(["the documents hold no text to ask about; name files that hold some", *self.unread])
            )
        return list(found.values())


def _document(given: Any, number: int) -> Document:
    if isinstance(given, Document) and isinstance(given.content, str):
        return given
    match retrieved(given):
        case str(text) if not isinstance(given, bytes | os.PathLike):
            return Document(text)
        case {"text": str(text), **labels} | {"content": str(text), **labels}:
            return Document(text, {str(key): value for key, value in labels.items()})
    raise TypeError(f"document {number} is a {type(given).__name__} that holds no text; give a text or a Document")
