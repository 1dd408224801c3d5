"""Prompts from sandboxed Jinja templates. A value is rendered once, as it is."""

import contextlib
import functools
import html
import json
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2 import meta, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment

from assaykit.core.errors import AssayError
from assaykit.core.values import plain

_ROLES = ("system", "developer", "user", "assistant")
_folders = {"": Path("prompts")}  # by namespace
# Blocks are gathered apart from the rendered text, so no value can open one.
_blocks: ContextVar[list[tuple[Any, str]]] = ContextVar("blocks")


def set_default_prompts_path(path: str | Path) -> None:
    """Where `template("name.j2")` looks, in place of ./prompts."""
    add_prompts_path(path, "")


def add_prompts_path(path: str | Path, namespace: str) -> None:
    """Where `template("namespace::name.j2")` looks."""
    _folders[namespace] = Path(path).absolute()


def shown(value: Any) -> Any:
    if hasattr(type(value), "model_dump_json"):
        return value.model_dump_json()
    return "" if value is None else value


class Dialect(NamedTuple):
    """How a value is printed, and what the filters `fence` and `trusted` do."""

    show: Callable[[Any], Any] = shown
    fence: Callable[[Any], Any] = lambda value: html.escape(str(shown(value)), quote=False)
    trusted: Callable[[Any], Any] = lambda value: value


class Template(NamedTuple):
    source: str  # the text, or the name of a file
    is_file: bool
    role: str = "user"  # of text that has no message blocks
    dialect: Dialect = Dialect()

    def render(self, variables: Mapping[str, Any], remedy: str) -> list[tuple[Any, str]]:
        """The role and text of each message. `remedy` says how to define a name."""
        messages: list[tuple[Any, str]] = []
        token = _blocks.set(messages)
        try:
            with self._explaining(remedy):
                environment = _environment(self.dialect)
                template = (
                    environment.get_template(self.source) if self.is_file else _compiled(environment, self.source)
                )
                text = template.render(variables)
        finally:
            _blocks.reset(token)
        if messages and text.strip():
            stray = text.strip()[:80]
            raise AssayError(f"{self._name} has text outside its message blocks; move it into one: {stray!r}")
        return messages or [(self.role, text)]

    def text(self) -> str:
        with self._explaining():
            return _Folders().get_source(_environment(self.dialect), self.source)[0] if self.is_file else self.source

    def names(self) -> frozenset[str]:
        """Those that it reads and does not set."""
        with self._explaining():
            return _names(_environment(self.dialect), self.text())

    @property
    def _name(self) -> str:
        return f"the template {self.source}" if self.is_file else "the inline template"

    @contextlib.contextmanager
    def _explaining(self, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except jinja2.UndefinedError as error:
            raise AssayError(f"in {self._name}, {error}; {remedy}") from error
        except jinja2.TemplateSyntaxError as error:
            raise AssayError(f"{error.filename or self._name}, line {error.lineno}: {error.message}") from error
        except jinja2.TemplateError as error:
            raise AssayError(f"cannot render {self._name}: {error}") from error


class _MessageBlocks(Extension):
    tags = {"message"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        if (role := parser.stream.expect("name").value) not in _ROLES:
            parser.fail(f"a message's role is one of {', '.join(_ROLES)}, not `{role}`", line)
        body = parser.parse_statements(("name:endmessage",), drop_needle=True)
        # The block's own margins are layout, unlike those of a value at its edge.
        for edge, trim in ((0, str.lstrip), (-1, str.rstrip)):
            output = body[edge] if body else None
            if isinstance(output, nodes.Output) and isinstance(text := output.nodes[edge], nodes.TemplateData):
                text.data = trim(text.data)
        return nodes.CallBlock(self.call_method("_gather", [nodes.Const(role)]), [], [], body).set_lineno(line)

    def _gather(self, role: str, caller: Callable[[], str]) -> str:
        _blocks.get().append((role, caller()))
        return ""


class _Folders(jinja2.BaseLoader):
    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        namespace, _, file = template.rpartition("::")
        if namespace not in _folders:
            raise jinja2.TemplateNotFound(template, f"no folder is named `{namespace}`; see add_prompts_path")
        folder = _folders[namespace].absolute()
        try:
            source, path, is_unchanged = jinja2.FileSystemLoader(folder, "utf-8-sig").get_source(environment, file)
        except jinja2.TemplateNotFound:
            raise jinja2.TemplateNotFound(template, f"{file} is not in {folder}; see set_prompts_path") from None
        return source, path, lambda: _folders[namespace].absolute() == folder and is_unchanged()


def _to_json(value: Any, indent: int | None = None) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, indent=indent, ensure_ascii=False, default=_as_data)


def _as_data(value: Any) -> Any:
    return str(value) if isinstance(value, jinja2.Undefined) else plain(value)  # an undefined name raises


@functools.cache
def _environment(dialect: Dialect) -> SandboxedEnvironment:
    environment = SandboxedEnvironment(
        loader=_Folders(),
        extensions=[_MessageBlocks],
        undefined=jinja2.StrictUndefined,
        finalize=dialect.show,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fence": dialect.fence, "trusted": dialect.trusted, "tojson": _to_json}
    return environment


@functools.lru_cache(256)
def _compiled(environment: SandboxedEnvironment, source: str) -> jinja2.Template:
    return environment.from_string(source)


@functools.lru_cache(256)
def _names(environment: SandboxedEnvironment, source: str) -> frozenset[str]:
    return frozenset(meta.find_undeclared_variables(environment.parse(source)))
