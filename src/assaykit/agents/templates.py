"""Prompts from sandboxed Jinja templates. A value is rendered once, as it is."""

import functools
import html
import json
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment

from assaykit.core.errors import AssayError
from assaykit.sdk.calls.outputs import ChatMessage, Role

_ROLES = ("system", "developer", "user", "assistant")
_folders = {"": Path("prompts")}  # by namespace
# Blocks are gathered apart from the rendered text, so no value can open one.
_blocks: ContextVar[list[ChatMessage]] = ContextVar("blocks")


def set_default_prompts_path(path: str | Path) -> None:
    """Where `template("name.j2")` looks, in place of ./prompts."""
    add_prompts_path(path, "")


def add_prompts_path(path: str | Path, namespace: str) -> None:
    """Where `template("namespace::name.j2")` looks."""
    _folders[namespace] = Path(path).absolute()


class Template(NamedTuple):
    source: str  # the text, or the name of a file
    is_file: bool
    role: Role = "user"  # of text that has no message blocks

    def render(self, variables: Mapping[str, Any]) -> list[ChatMessage]:
        name = f"the template {self.source}" if self.is_file else "the inline template"
        messages: list[ChatMessage] = []
        token = _blocks.set(messages)
        try:
            text = (_environment.get_template(self.source) if self.is_file else _compiled(self.source)).render(
                variables
            )
        except jinja2.UndefinedError as error:
            raise AssayError(f"in {name}, {error}; give it to with_inputs") from error
        except jinja2.TemplateSyntaxError as error:
            raise AssayError(f"{error.filename or name}, line {error.lineno}: {error.message}") from error
        except jinja2.TemplateError as error:
            raise AssayError(f"cannot render {name}: {error}") from error
        finally:
            _blocks.reset(token)
        if messages and text.strip():
            raise AssayError(f"{name} has text outside its message blocks; move it into one: {text.strip()[:80]!r}")
        return messages or [ChatMessage(role=self.role, content=text)]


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

    def _gather(self, role: Role, caller: Callable[[], str]) -> str:
        _blocks.get().append(ChatMessage(role=role, content=caller()))
        return ""


class _Folders(jinja2.BaseLoader):
    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        namespace, _, file = template.rpartition("::")
        if namespace not in _folders:
            raise jinja2.TemplateNotFound(template, f"no folder is named `{namespace}`; see add_prompts_path")
        folder = _folders[namespace].absolute()
        try:
            source, path, is_unchanged = jinja2.FileSystemLoader(folder).get_source(environment, file)
        except jinja2.TemplateNotFound:
            raise jinja2.TemplateNotFound(template, f"{file} is not in {folder}; see set_prompts_path") from None
        return source, path, lambda: _folders[namespace].absolute() == folder and is_unchanged()


def _shown(value: Any) -> Any:
    if hasattr(type(value), "model_dump_json"):
        return value.model_dump_json()
    return "" if value is None else value


def _to_json(value: Any, indent: int | None = None) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, indent=indent, ensure_ascii=False)


_environment = SandboxedEnvironment(
    loader=_Folders(),
    extensions=[_MessageBlocks],
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "fence": lambda value: html.escape(str(_shown(value)), quote=False),
    "trusted": lambda value: value,
    "tojson": _to_json,
}
_compiled = functools.lru_cache(256)(_environment.from_string)
