"""What each check is for and which fields it has, read from its class."""

import inspect
from collections.abc import Iterator
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec import inspect as types

from assaykit.checks.catalog import FAMILIES, own_checks
from assaykit.checks.judged_catalog import AnyJudged
from assaykit.core.check import Check
from assaykit.core.errors import AssayError
from assaykit.core.text import near_miss
from assaykit.core.values import as_text, plain

_WORDS: dict[type, str] = {
    types.StrType: "text",
    types.IntType: "whole number",
    types.FloatType: "number",
    types.BoolType: "true or false",
    types.DictType: "mapping",
    types.AnyType: "any",
}


class Field(Struct, frozen=True):
    key: str  # in a file
    keyword: str  # in Python
    type: str
    required: bool
    default: str | None  # as JSON
    description: str


class Entry(Struct, frozen=True):
    type: str
    name: str
    family: str
    purpose: str
    details: str
    calls_model: bool
    fields: tuple[Field, ...]  # beside those that every check has


def entries() -> list[Entry]:
    """The built-in checks, and then those of plugins."""
    built_in = [(str(kind.__struct_config__.tag), kind, name) for name in FAMILIES for kind in get_args(FAMILIES[name])]
    return [_entry(*each) for each in built_in + [(tag, kind, "Plugins") for tag, kind in sorted(own_checks().items())]]


def entry(name: str) -> Entry:
    """By its `type` or its Python name."""
    by_name = {key: each for each in entries() for key in (each.type, each.name)}
    if name not in by_name:
        guess = near_miss(name, by_name)
        remedy = f"did you mean `{by_name[guess].type}`?" if guess else "`akit checks` lists them"
        raise AssayError(f"there is no check `{name}`; {remedy}")
    return by_name[name]


def _entry(tag: str, kind: type[Check], family: str) -> Entry:
    summary, _, rest = inspect.cleandoc(kind.__doc__ or "").partition("\n\n")
    purpose, stop, more = " ".join(summary.split()).partition(". ")
    own = [field for field in msgspec.structs.fields(kind) if field.name not in Check.__struct_fields__]
    # What is particular to this check comes before what it inherits.
    bases = [base for base in kind.__mro__ if issubclass(base, Check)]
    depths = {name: at for at, base in enumerate(bases) for name in base.__struct_fields__}
    own.sort(key=lambda field: (not field.required, depths[field.name]))
    details = " ".join(f"{more} {rest}".split())
    calls_model = issubclass(kind, AnyJudged)
    return Entry(tag, kind.__name__, family, purpose + stop.strip(), details, calls_model, tuple(map(_field, own)))


def _field(field: msgspec.structs.FieldInfo) -> Field:
    descriptions = list(_descriptions(field.type))
    has_default = all(field.default is not none for none in (None, msgspec.UNSET, msgspec.NODEFAULT))
    default = None
    if has_default and field.default != ():
        default = '""' if field.default == "" else as_text(plain(field.default))
    try:
        kind = _in_words(types.type_info(field.type))
    except TypeError:  # a plugin's field that only Python can give
        kind = "object"
    return Field(field.encode_name, field.name, kind, field.required, default, "".join(descriptions[-1:]))


def _descriptions(hint: Any) -> Iterator[str]:
    if isinstance(hint, msgspec.Meta) and hint.description:
        yield hint.description
    for argument in get_args(hint):
        yield from _descriptions(argument)


def _in_words(info: types.Type) -> str:
    if isinstance(info, types.Metadata):
        return _in_words(info.type)
    if isinstance(info, types.UnionType):
        words = [_in_words(each) for each in info.types if not isinstance(each, types.NoneType)]
        return ", or ".join(dict.fromkeys(words))
    if isinstance(info, types.LiteralType):
        return " | ".join(map(str, info.values))
    if isinstance(info, types.CollectionType):
        return f"list of {_in_words(info.item_type)}".replace("of check", "of checks")
    if isinstance(info, types.StructType):
        return "check" if issubclass(info.cls, Check) else "mapping"
    return _WORDS.get(type(info), "object")
