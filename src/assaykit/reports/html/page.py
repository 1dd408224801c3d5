"""The frame of every page: its templates, its sections, and the policy that keeps it offline."""

import base64
import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from assaykit.core.text import counted, well_formed
from assaykit.core.version import VERSION
from assaykit.reports.html.charts import cost_label, round_step
from assaykit.reports.report import counts_of
from assaykit.reports.style import printable
from assaykit.reports.units import dollars, milliseconds, percent, span

_PACKAGE = "assaykit.reports.html"
_SCRIPTS = ("page.js", "trial.js", "trials.js")


class Section(NamedTuple):
    """A part of the page, with a link in its top bar."""

    id: str
    title: str
    body: Markup


def section(title: str, template: str, /, **context: object) -> Section:
    return Section(title.lower().replace(" ", "-"), title, fragment(template, **context))


def fragment(template: str, /, **context: object) -> Markup:
    return Markup(templates().get_template(template).render(context))


def page(title: str, verdict: Markup, sections: Sequence[Section], data: Iterable[Markup] = ()) -> Iterator[str]:
    """`data` is read only as the page is written."""
    style, script = _static("style.css"), Markup("\n").join(map(_static, _SCRIPTS))
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    frame = templates().get_template("page.html")
    return frame.generate(
        title=title, verdict=verdict, sections=sections, data=data, style=style, script=script, policy=policy
    )


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_PACKAGE),
        autoescape=True,
        optimized=False,  # folding constants costs more than one rendering saves
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"version": VERSION, "filtered": _filtered, "round_step": round_step}
    environment.filters |= {
        "counted": counted,
        "counts": counts_of,
        "percent": percent,
        "span": span,
        "number": _or_unknown("{:,}".format),
        "score": _or_unknown("{:.2f}".format),
        "dollars": dollars,
        "milliseconds": lambda time: milliseconds(time).replace(" ", "\xa0"),
        "sentence": lambda text: text[:1].upper() + text[1:],
        "signed": lambda text: text.replace("-", "−"),
        "cost": cost_label,
        "alike": _alike,
        "moment": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC",
        "across": lambda share: f"{share:.2%}",
    }
    return environment


def _shown(value: object) -> object:
    """Control characters and direction overrides are spelt out, wherever a template prints text."""
    return printable(well_formed(value)) if isinstance(value, str) and not isinstance(value, Markup) else value


def _or_unknown(form: Callable[[float], str]) -> Callable[[float | None], str]:
    return lambda value: "unknown" if value is None else form(value)


def _alike(records: Iterable[Any], *fields: str) -> list[list[Any]]:
    """Those that agree in `fields`, together; in the order of the first of the fields."""
    groups: dict[tuple[Any, ...], list[Any]] = {}
    for record in sorted(records, key=lambda each: getattr(each, fields[0])):
        groups.setdefault(tuple(getattr(record, name) for name in fields), []).append(record)
    return list(groups.values())


def _filtered(**filters: str) -> str:
    """A link to the trials that pass these filters."""
    return "#" + urlencode({name: well_formed(value) for name, value in filters.items()})


def _static(name: str) -> Markup:
    return Markup((files(_PACKAGE) / "static" / name).read_text("utf-8"))


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
