"""Reads a dataset once, finds every row valid, and keeps the cells that its template uses."""

import contextlib
import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from assaykit.checks.combined import forbidding, leaves
from assaykit.checks.matching import Matching
from assaykit.checks.rubrics import outside_templates
from assaykit.checks.text import Regex, SubstringCheck
from assaykit.core.suite import Case
from assaykit.core.text import counted, near_miss
from assaykit.files.document import Document
from assaykit.files.filling import Uses, braced, encoded, filled, place_of, tags_of
from assaykit.files.issues import Address
from assaykit.files.placeholders import names_in, read_by_key, uses_of
from assaykit.files.scenario_format import CaseEntry, DatasetBlock
from assaykit.files.series import Cells, Row, RowSeries
from assaykit.files.spool import Spool
from assaykit.files.tables import has_more_records, read_records
from assaykit.files.tables.cells import NO_CELL, Pick, pick_of, picked
from assaykit.files.tables.records import BadData, Record, Unreadable, column_key
from assaykit.files.vetting import ON_TOOLS, Subject, unoffered

MAX_ROWS = 10_000_000
_TOO_MANY = f"the file has over {MAX_ROWS:,} rows; split it, or set `limit`"
_MOST_FAULTS = 10
_SPACED = re.compile(r"\{\{(?![\w.-]+\}\}) *(\w[\w .-]*?) *\}\}")
_LIST = re.compile(r"""(?s)\[\s*["'].*["']\s*\]""")  # as JSON or Python writes one
_encode = msgspec.msgpack.Encoder().encode


class Template(NamedTuple):
    """A case with a dataset, as one variant has it."""

    draft: Case
    variables: dict[str, str]  # which a column of the same name beats
    fixed: frozenset[str]  # the variant's own, which no column may share
    subject: Subject


def read_dataset(
    document: Document, entry: CaseEntry, address: Address, templates: Sequence[Template]
) -> list[RowSeries]:
    """One for each template, and none once the faults are among the document's issues."""
    for template in templates:
        if spaced := _SPACED.search(outside_templates(encoded(template.draft), leaves(template.draft.checks))):
            message = f"`{spaced[0]}` is not filled; write `{braced('_'.join(spaced[1].split()))}`, with no spaces"
            document.report(place_of(spaced[0], entry, address), message, "spaced-variable")
            return []
    return _Reading(document, entry, address, templates).series()


class _Reading:
    def __init__(self, document: Document, entry: CaseEntry, address: Address, templates: Sequence[Template]) -> None:
        assert entry.dataset
        self._document = document
        self._address = (*address, "dataset")
        self._block = block = DatasetBlock(file=entry.dataset) if isinstance(entry.dataset, str) else entry.dataset
        self._templates = templates
        uses = [uses_of(template.draft) for template in templates]
        self._names = names = sorted({name for each in uses for part in each for name in part.seen})
        self._keys = list(map(column_key, names))
        self._required = {name for name in names if not any(name in each.variables for each in templates)}
        self._fixed = {name for template in templates for name in template.fixed}
        self._sent = self._indexes({name for each in uses for name in each.sent.seen})
        may_be_empty = set(map(column_key, block.allow_empty))
        self._may_be_empty = {at for at, key in enumerate(self._keys) if key in may_be_empty}
        self._graded = self._indexes(uses[0].checked.seen | uses[0].recorded.seen | read_by_key(templates[0].draft))
        self._has_tags = "{{" in "".join(templates[0].draft.tags)
        self._checks = [
            (leaf, sorted(self._indexes(used)))
            for leaf in leaves(templates[0].draft.checks)
            if (used := names_in(leaf))
        ]
        self._forbidden = [
            (at, isinstance(leaf, SubstringCheck))
            for leaf in forbidding(templates[0].draft.checks)
            if isinstance(leaf, SubstringCheck | Regex | Matching)
            for at in self._indexes(names_in(leaf))
        ]
        self._rows = [Row(names, template.variables) for template in templates]
        differing = self._indexes(uses[0].checked.seen & self._fixed)
        self._checked_rows = self._rows if differing else self._rows[:1]
        self._tags: list[set[str]] = [set() for _ in templates]
        self._layouts: dict[tuple[str, ...], list[Pick]] = {}
        self._columns: tuple[str, ...] = ()  # of the record in hand
        self._spool = Spool()
        self._seen: set[int] = set()  # the hashes of the ids, which take far less room than the ids
        self._repeats: Counter[str] = Counter()
        self._faults = 0
        self._warned: set[int] = set()

    def series(self) -> list[RowSeries]:
        block = self._block
        wanted = {column_key(name) for name in self._required or self._names}
        wanted |= {column_key(block.id)} if isinstance(block.id, str) else set()
        path = self._document.path.parent / block.file
        try:
            if not (block.limit and block.limit <= MAX_ROWS) and has_more_records(MAX_ROWS, path, block, wanted):
                raise BadData(_TOO_MANY)
            with contextlib.closing(read_records(path, block, wanted)) as records:
                self._read(itertools.islice(records, block.limit))
            self._spool.seal()
        except BadData as error:
            self._fault(error.place, str(error))
        except OSError as error:
            self._fault(0, f"its rows cannot be kept in the temporary folder ({error.strerror}); set TMPDIR to another")
        if not self._faults and not len(self._spool):
            self._fault(0, "the file has no rows; a table needs a header, and rows below it")
        if self._faults:
            return []
        if self._repeats:
            message = f"{counted(self._repeats.total(), 'row')} with the same cells as an earlier one will run too"
            self._document.report(self._address, f"{block.file}: {message}", "repeated-row", "warning")
        return [
            RowSeries(template.draft, self._names, template.variables, self._spool, tags or set(template.draft.tags))
            for template, tags in zip(self._templates, self._tags, strict=True)
        ]

    def _read(self, records: Iterator[Record]) -> None:
        picks: list[Pick] = []
        direct: list[int] | None = None
        for number, (place, columns, values) in enumerate(records):
            if number == MAX_ROWS:
                raise BadData(_TOO_MANY)
            if columns != self._columns or not picks:
                self._columns = columns
                picks = self._layouts.get(columns) or self._layout(columns, place, is_first=not number)
                direct = (
                    None if any(at is None or steps for at, steps in picks[:-1]) else [at or 0 for at, _ in picks[:-1]]
                )
            cells: Cells = [values[at] for at in direct] if direct else [picked(values, each) for each in picks[:-1]]
            nested: list[int] = []
            try:
                if not _are_all_text(cells):
                    nested = self._mend(cells)
                    self._refuse_empty(cells)
                self._refuse_lists(cells, nested)
                self._check(cells, nested, place)
                given = None if picks[-1].at is None else picked(values, picks[-1])
                row_id = self._content_id(cells) if picks[-1].at is None else self._given_id(given)
            except _BadRow as error:
                self._fault(place, str(error), error.indexes)
                if self._faults == _MOST_FAULTS:
                    raise BadData("the rows after these were not read") from None
            else:
                self._spool.add((row_id, cells, nested, place))

    def _layout(self, columns: tuple[str, ...], place: int, is_first: bool) -> list[Pick]:
        """For each name, and last for the id."""
        if not self._block.file.lower().endswith((".json", ".jsonl", ".ndjson")):
            place = 0  # a table's columns are those of its header, not of this row
        id_column = "id" if self._block.id is True else self._block.id
        picks = [pick_of(name, columns) for name in self._names]
        picks.append(pick_of(id_column, columns) if id_column else Pick(None))
        for name in self._fixed:
            if (at := pick_of(name, columns).at) is not None:
                raise BadData(f"the column `{columns[at]}` clashes with a variant's variable `{name}`; rename one")
        missing = [
            name for name, (at, _) in zip(self._names, picks, strict=False) if at is None and name in self._required
        ]
        if picks[-1].at is None and isinstance(self._block.id, str):
            missing.append(self._block.id)
        named = [column for column in columns if column]
        if missing:
            guess = near_miss(missing[0], named)
            have = f"did you mean `{guess}`?" if guess else f"there are {', '.join(named[:30]):.500}; use one of those"
            remedy = "" if guess or missing[0] not in self._names else ", or give a default under `variables`"
            raise BadData(f"there is no column `{missing[0]}`; {have}{remedy}", place)
        used = {at for at, _ in picks}
        unused = [column for at, column in enumerate(columns) if at not in used]
        for name, (at, _) in zip(self._names, picks, strict=False):
            if at is None and name not in self._fixed and (guess := near_miss(name, unused)):
                raise BadData(
                    f"the column `{guess}` is nearly `{name}`, whose default would be used; rename one", place
                )
        if is_first and all(at is None for at, _ in picks[:-1]):
            example = braced("_".join(named[-1].split()) if named else "name")
            raise BadData(f"the case uses none of the columns, so all rows would be alike; write one as {example}")
        if len(self._layouts) < 1000:
            self._layouts[columns] = picks
        return picks

    def _mend(self, cells: list[Any]) -> list[int]:
        """Make each cell text, or None where a variable stands in. Gives the indexes of the lists and objects."""
        nested = []
        for at, cell in enumerate(cells):
            if type(cell) is Unreadable:
                raise _BadRow(cell.reason, [at])
            if cell is NO_CELL and self._names[at] in self._required:
                raise _BadRow(f"there is nothing at `{self._names[at]}`; add it, or give a default under `variables`")
            if type(cell) is not str:
                nested += [at] if isinstance(cell, list | dict) else []
                cells[at] = None if cell is NO_CELL else _text(cell)
        return nested

    def _refuse_empty(self, cells: Cells) -> None:
        empty = {at for at, cell in enumerate(cells) if cell is not None and not cell.strip()} - self._may_be_empty
        if not empty:
            return
        remedy = "fill it in, remove the row, or list the column under the dataset's `allowEmpty`"
        if graded := sorted(empty & self._graded):
            raise _BadRow(f"the cell is empty, so a check could pass on nothing; {remedy}", graded[:1])
        if sent := sorted(empty & self._sent):
            row = self._rows[0].holding(cells, ())
            case = filled(self._templates[0].draft, Uses(row, row, row, row), "")
            messages = [each for move in case.script.moves for each in move.messages] if case.script else []
            said = [each.content for each in (*case.request.messages, *messages) if each.role == "user"]
            if not all(map(str.strip, said)) or all(at in empty or cells[at] is None for at in self._sent):
                raise _BadRow(f"the cell is empty, which leaves nothing to ask; {remedy}", sent[:1])

    def _refuse_lists(self, cells: Cells, nested: list[int]) -> None:
        """No answer holds a list as it is written, so a check that forbids it as one text could not fail."""
        for at, takes_lists in self._forbidden:
            if at in nested and takes_lists and cells[at][0] == "[":
                is_list = any(isinstance(item, list | dict) for item in msgspec.json.decode(cells[at]))
            else:
                is_list = at in nested or bool(_LIST.fullmatch(cells[at] or ""))
            if is_list:
                remedy = "give one text for each column, or a JSON file's list of texts to `not_contains`"
                raise _BadRow(
                    f"this list or object would be forbidden as one text, which no answer holds; {remedy}", [at]
                )

    def _check(self, cells: Cells, nested: list[int], place: int) -> None:
        for row in self._checked_rows if self._checks else ():
            row.holding(cells, nested)
            for leaf, used in self._checks:
                try:
                    check = row.checks([leaf])[0] if nested else leaf.fill(row)
                    warning = check.validate()
                except ValueError as error:
                    raise _BadRow(f"it makes the `{leaf.kind}` check invalid: {error}", used) from None
                for each in self._templates if check.kind in ON_TOOLS else ():
                    if fault := unoffered(check, each.draft, each.subject):
                        raise _BadRow(fault, used)
                if warning and any(not item.strip() for at in used for item in row.items(at)):
                    raise _BadRow(
                        f"an empty value would leave the `{leaf.kind}` check unable to fail; fill it in", used
                    )
                if warning and id(leaf) not in self._warned:
                    self._warned.add(id(leaf))
                    self._document.report(self._address, self._located(place, used) + warning, "weak-check", "warning")
        if self._has_tags:
            for row, tags in zip(self._rows, self._tags, strict=True):
                tags.update(tags_of(self._templates[0].draft, row.holding(cells, nested)))

    def _content_id(self, cells: Cells) -> str:
        """Rows that are alike are numbered, and which of them gets which number cannot matter."""
        content = sorted([each for each in zip(self._keys, cells, strict=True) if each[1] is not None])
        digest = hashlib.blake2b(_encode(content), digest_size=6).hexdigest()
        if self._is_new(digest):
            return digest
        self._repeats[digest] += 1
        return f"{digest}-{self._repeats[digest] + 1}"

    def _given_id(self, cell: Any) -> str:
        row_id = (
            cell if type(cell) is str else "" if cell is NO_CELL or type(cell) is Unreadable else _text(cell)
        ).strip()
        otherwise = "set the dataset's `id` to another column, or to false to tell rows by their content"
        if not row_id:
            raise _BadRow(f"the row has no id; give it one, remove the row, or {otherwise}")
        if not self._is_new(row_id):
            self._spool.seal()
            if first := next((place for earlier, _, _, place in self._spool if earlier == row_id), None):
                raise _BadRow(
                    f"the id `{row_id:.100}` is also that of {self._place(first)}; change one, or {otherwise}"
                )
        return row_id

    def _is_new(self, row_id: str) -> bool:
        before = len(self._seen)
        self._seen.add(hash(row_id))
        return len(self._seen) > before

    def _indexes(self, names: set[str]) -> set[int]:
        return {at for at, name in enumerate(self._names) if name in names}

    def _fault(self, place: int, message: str, indexes: Sequence[int] = ()) -> None:
        self._faults += 1
        self._document.report(self._address, self._located(place, indexes) + message, "invalid-dataset")

    def _located(self, place: int, indexes: Sequence[int]) -> str:
        found = [pick_of(self._names[index], self._columns).at for index in indexes]
        columns = " or ".join(dict.fromkeys(f"`{self._columns[at]}`" for at in found if at is not None))
        parts = [self._block.file, place and self._place(place), columns and f"column {columns}"]
        return ", ".join(part for part in parts if part) + ": "

    def _place(self, place: int) -> str:
        unit = "record" if place < 0 else "row" if self._block.file.lower().endswith((".xlsx", ".xlsm")) else "line"
        return f"{unit} {abs(place)}"


class _BadRow(Exception):
    def __init__(self, message: str, indexes: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.indexes = indexes  # of the names whose cells are at fault


def _are_all_text(cells: Cells) -> bool:
    try:
        return all(map(str.strip, cells))
    except TypeError:
        return False


def _text(value: Any) -> str:
    """Of a JSON value that is not text."""
    return "" if value is None else msgspec.json.encode(value).decode()
