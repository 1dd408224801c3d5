"""cloudpickle, taught what it cannot do by itself: structs defined in a script, our errors and our targets."""

import io
import sys
import uuid
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec import StructMeta
from ray.cloudpickle import CloudPickler

from assaykit.core.errors import CallFault
from assaykit.core.usercode import Raised
from assaykit.targets.apps.hosting import Hosted

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]  # a call that makes an object again in another process
_TOKENS = weakref.WeakKeyDictionary[type, str]()  # so that a class which comes back is the one that left
_CLASSES = weakref.WeakValueDictionary[str, type]()
_MADE_WITH_THE_CLASS = ("__slots__", "__match_args__", "__dict__", "__weakref__", "__hash__", "__annotations__")


def dumps(value: Any, recipes: Mapping[int, Recipe] | None = None) -> bytes:
    """`recipes` stand in for the objects with those ids."""
    pickler = _Pickler(buffer := io.BytesIO(), 5)  # type: ignore[no-untyped-call]
    pickler.recipes = recipes or {}
    pickler.dump(value)  # type: ignore[no-untyped-call]
    return buffer.getvalue()


class _Pickler(CloudPickler):
    recipes: Mapping[int, Recipe]

    def reducer_override(self, value: Any) -> Any:
        if recipe := self.recipes.get(id(value)):
            return recipe
        if isinstance(value, StructMeta):
            return NotImplemented if _is_importable(value) else _class_recipe(value)
        if isinstance(value, Hosted):
            return object.__new__, (type(value),), vars(value) | {"own_loop": True, "on_abandoned": None}
        if isinstance(value, CallFault):
            state = vars(value)
            if isinstance(value, Raised):  # all that is read of users' errors is whether an assertion failed
                kind = AssertionError if isinstance(value.error, AssertionError) else Exception
                state = state | {"error": kind(str(value.error))}
            return _fault, (type(value), str(value)), state
        return super().reducer_override(value)  # type: ignore[no-untyped-call]


def _fault(kind: type[CallFault], message: str) -> CallFault:
    return kind.__new__(kind, message)


def _is_importable(kind: type) -> bool:
    return kind.__module__ != "__main__" and getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind


def _class_recipe(kind: Any) -> tuple[Any, ...]:
    """A struct's fields are fixed as it is made. Its methods follow, since they may refer to it."""
    token = _TOKENS.setdefault(kind, uuid.uuid4().hex)
    _CLASSES[token] = kind
    fields = [name for name in vars(kind).get("__annotations__", {}) if name in kind.__struct_fields__]
    defaults = dict(zip(reversed(kind.__struct_fields__), reversed(kind.__struct_defaults__), strict=False))
    defaults = {name: value for name, value in defaults.items() if name in fields and value is not msgspec.NODEFAULT}
    factories = {name: defaults.pop(name).factory for name in list(defaults) if _is_factory(defaults[name])}
    rest = {
        name: value
        for name, value in vars(kind).items()
        if name not in (*fields, *_MADE_WITH_THE_CLASS) and not name.startswith(("__struct_", "__msgspec_"))
    }
    config = kind.__struct_config__
    options = {"frozen": config.frozen, "eq": config.eq, "tag": config.tag, "dict": config.dict}
    options["kw_only"] = not set(fields) & set(kind.__match_args__)
    shape = (token, type(kind), kind.__name__, kind.__bases__, fields, defaults, factories, options)
    return _bare_class, shape, (token, rest), None, None, _finish_class


def _is_factory(default: Any) -> bool:
    return type(default).__module__ == "msgspec._core" and hasattr(default, "factory")


def _bare_class(
    token: str,
    meta: Any,
    name: str,
    bases: tuple[type, ...],
    fields: list[str],
    defaults: dict[str, Any],
    factories: dict[str, Any],
    options: dict[str, Any],
) -> type:
    if token in _CLASSES:
        return _CLASSES[token]
    defaults |= {key: msgspec.field(default_factory=factory) for key, factory in factories.items()}
    namespace = {"__module__": "__main__", "__annotations__": dict.fromkeys(fields, Any), **defaults}
    _CLASSES[token] = kind = meta(name, bases, namespace, **options)
    return kind  # type: ignore[no-any-return]


def _finish_class(kind: type, state: tuple[str, dict[str, Any]]) -> None:
    token, attributes = state
    if kind not in _TOKENS:
        _TOKENS[kind] = token
        for name, value in attributes.items():
            setattr(kind, name, value)
