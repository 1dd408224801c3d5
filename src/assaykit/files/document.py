"""A YAML 1.2 file, read safely, with the issues found in it."""

import functools
import io
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import yaml_rs

from assaykit.core.errors import remedy_for
from assaykit.core.values import as_text
from assaykit.files.issues import Address, InvalidFile, Issue

if TYPE_CHECKING:
    from assaykit.files.layout import Layout

MAX_BYTES = 256 * 2**20
_MOST_ALIASED = 5_000_000
_ALIASES = yaml_rs.AliasLimits(max_total_replayed_events=_MOST_ALIASED)
_TAG = r"!(?<=[\s\[]!)[^!=]"
_NUMBER_SIGN = r"#(?<=[^\s\"'] #)\d"
_CONTINUED_ITEM = r"\n( *+)(?:- +)++[^\s\"'|>\[{](?:[^:\n]++|:\S)*+\n++\1 ++[^\s#]"
# The parser recurses without a limit on block nesting. The look ahead only saves time.
_TOO_DEEP = r"\n(?=[-?: \t]{500})(?:[-?:]?[ \t]){500}"
# A plain number or boolean that Python would spell another way, such as 007, 1_000 or True.
_ODD_SPELLING = r"(?m)[\s\[,](?:[-+]?0[\dxXoObB_]\w*|\+\d\w*|-0|-?\d+_\w*|True|TRUE|False|FALSE)[ \t]*(?:$|[,\]}#])"


def read_text(path: Path) -> str:
    """Raises `InvalidFile` with the cause."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _unreadable(path, 1, f"the file is over the limit of {MAX_BYTES >> 20} MiB; split it")
        return decoded(path.read_bytes(), path)
    except OSError as error:
        raise _unreadable(path, 1, f"cannot read the file: {error.strerror}; {remedy_for(error)}") from None


def decoded(content: bytes, path: Path) -> str:
    """Raises `InvalidFile` with the cause."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _unreadable(path, line, "the file is not UTF-8; save it with that encoding") from None
    if (at := text.find("\0")) >= 0:  # where the YAML parser would silently stop
        raise _unreadable(path, text.count("\n", 0, at) + 1, "the file holds a NUL character; save it as UTF-8 text")
    return text


class Document:
    def __init__(self, path: Path, data: dict[str, Any] | None = None, text: str | None = None) -> None:
        """Raises `InvalidFile` if the file is not YAML. `data` stands for a file that was never written.

        `text` stands for the part of a file that is YAML.
        """
        self.path = path
        self.text = text or (read_text(path) if data is None else as_text(data))
        self.issues: list[Issue] = []
        self._reported: set[Issue] = set()  # each variant meets the same faults
        self.data = self._parse() if data is None else msgspec.json.decode(self.text)

    def report(
        self, address: Address, message: str, rule: str, severity: Literal["error", "warning"] = "error"
    ) -> None:
        message = re.sub(r"(://[^:/\s]*:)[^\s`]+@", r"\1[REDACTED]@", message)  # it may quote a misplaced URL
        issue = Issue(str(self.path), self.line(address), message, rule, severity)
        if issue not in self._reported:
            self._reported.add(issue)
            self.issues.append(issue)

    def line(self, address: Address) -> int:
        return self._layout.line(address) if address else 1

    def report_at_text(self, text: str, message: str, rule: str) -> None:
        """An error on the first line that holds `text`."""
        line = self.text.count("\n", 0, max(0, self.text.find(text))) + 1
        self.issues.append(Issue(str(self.path), line, message, rule))

    @property
    def errors(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity == "error"]

    def as_typed(self, address: Address, value: bool | float) -> str | None:
        """The characters that YAML read as a number or a boolean."""
        if isinstance(value, int) and not self._has_odd_spelling:
            return str(value).lower()
        return self._layout.typed(address)

    def holds_anchor(self, address: Address) -> bool:
        """Whether this is a top-level key that is there to be referred to, as in `defaults: &defaults`."""
        return (
            len(address) == 1 and re.search(rf"(?m)^{re.escape(str(address[0]))}:\s+(\w+:\s+)?&", self.text) is not None
        )

    @functools.cached_property
    def _layout(self) -> "Layout":
        from assaykit.files.layout import Layout

        return Layout(self.text)

    @functools.cached_property
    def _has_odd_spelling(self) -> bool:
        return re.search(_ODD_SPELLING, self.text) is not None

    def _parse(self) -> Any:
        text = self.text
        if deep := re.search(_TOO_DEEP, "\n" + text):
            raise self._syntax(text.count("\n", 0, deep.start()) + 1, "the nesting is too deep; flatten it")
        if "&" in text and "*" in text:
            from assaykit.files.aliases import excess

            if fault := excess(text):
                raise self._syntax(*fault)
        try:
            data: Any = yaml_rs.loads(text, parse_datetime=False, alias_limits=_ALIASES)
            data = self._merged(data, ()) if "<<" in text else data
        except RecursionError:
            raise self._syntax(1, "the nesting is too deep; flatten it") from None
        except (ValueError, TypeError) as error:
            raise self._explained(str(error)) from None
        # The parser drops a tag silently, which would cut the first test off `expression: !a && b`.
        if self._outside_quotes(_TAG) and self._layout.custom_tags:
            line, tag = self._layout.custom_tags[0]
            raise self._syntax(line, f"YAML reads `{tag}` as a tag; quote the value")
        if self._outside_quotes(_NUMBER_SIGN) and self._layout.cut_by_comments:
            raise self._syntax(self._layout.cut_by_comments[0], "` #` starts a comment, which cuts the value; quote it")
        if re.search(_CONTINUED_ITEM, "\n" + text) and self._layout.lacking_dashes:
            remedy = "start it with `- ` in line with that item, or write an item of several lines after `- >-`"
            raise self._syntax(self._layout.lacking_dashes[0], f"this line would join the list item above; {remedy}")
        if isinstance(data, list) and re.search(r"(?m)^---", text):
            documents = [document for document in data if document is not None]
            if len(documents) > 1:
                raise self._syntax(1, "the file holds a list or several `---` documents; it must be one mapping")
            if len(data) > 1:
                return documents[0] if documents else None
        return data

    def _outside_quotes(self, pattern: str) -> bool:
        """A quick look at whether the slow parser has anything to find."""
        for found in re.finditer(pattern, self.text):
            before = self.text[max(0, found.start() - 500) : found.start()].rpartition("\n")[2]
            if not re.search(r"""[:,\[-] *("[^"]*|'[^']*)$""", before):
                return True
        return False

    def _merged(self, node: Any, address: Address) -> Any:
        """Apply merge keys: a mapping's own keys win, then its earlier sources."""
        if isinstance(node, list):
            return [self._merged(item, (*address, index)) for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        node = {key: self._merged(value, (*address, key)) for key, value in node.items()}
        sources = node.pop("<<", [])
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self._syntax(self._layout.line((*address, "<<")), "`<<` takes a mapping, as in `<<: *defaults`")
            node = source | node
        return node

    def _explained(self, error: str) -> InvalidFile:
        if error.startswith("duplicate mapping key") and self._layout.repeated_keys:
            line, key = self._layout.repeated_keys[0]
            return self._syntax(
                line, f"`{key}` appears twice in one mapping; remove one, or start a new item with `- `"
            )
        if error.startswith("alias replay limit"):
            return self._syntax(1, f"its aliases expand to over {_MOST_ALIASED:,} nodes; use fewer, or a dataset")
        place = re.match(r"YAML parse error at line (\d+)", error)
        cause = error.rpartition("\n")[2]
        shown = error.rpartition("\n")[0]  # the line at fault
        line = int(place[1]) if place else 1
        if (pasted := re.search(r"(?m)(^ *|:)\xa0", self.text)) or "\xa0" in shown:
            line = min(line, self.text.count("\n", 0, pasted.end()) + 1) if pasted else line
            cause += "; the file has a no-break space, as pasted from a web page: retype it as a plain one"
        elif "recursion limit" in cause:
            cause = "the nesting is too deep; flatten it"
        elif "```" in shown:
            cause += "; remove the Markdown fence lines"
        elif "tab" in cause:
            cause += "; indent with spaces"
        elif "escape" in cause:
            cause += "; use single quotes around text with backslashes"
        elif place:
            cause += (
                "; check the indentation and each item's `- `, and quote text that holds `: ` or starts with a symbol"
            )
        return self._syntax(line, cause)

    def _syntax(self, line: int, cause: str) -> InvalidFile:
        return InvalidFile([Issue(str(self.path), line, f"not valid YAML: {cause}", "yaml-syntax")])


def _unreadable(path: Path, line: int, message: str) -> InvalidFile:
    return InvalidFile([Issue(str(path), line, message, "file-unreadable")])
