"""Users' Python objects: as data to store, as text to grade, and as copies that stay as they were."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import msgspec

from assaykit.core.json import as_json
from assaykit.core.text import well_formed

T = TypeVar("T")
_BINARY = (bytes, bytearray, memoryview)
_IMMUTABLE = (str, int, float, bool, bytes, type(None), msgspec.UnsetType)


def snapshot(value: T) -> T:
    """A copy that later changes to `value` leave alone. What cannot be copied, such as a lock, is shared."""
    if type(value) in _IMMUTABLE:
        return value
    try:
        return copy.deepcopy(value)
    except Exception:
        if not isinstance(value, dict):
            return value
        return cast(T, {key: item if item is value else snapshot(item) for key, item in value.items()})


def plain(value: Any) -> Any:
    """`value` as what JSON can hold. It never raises: an object that is no data becomes its description."""
    if type(value) in (str, int, bool, type(None)):
        return value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    try:
        return to_data(value, _as_data)
    except Exception:
        return _described(value)


def to_data(value: Any, convert: Callable[[Any], Any]) -> Any:
    """`convert` takes each object of an unknown type. Bytes become text: no check or mask could read base64."""
    data = msgspec.to_builtins(value, enc_hook=convert, builtin_types=_BINARY)
    return msgspec.to_builtins(_decoded(data), str_keys=True)


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    data = plain(value)
    return well_formed(data) if isinstance(data, str) else as_json(data)


def is_opaque(value: Any) -> bool:
    """Whether its text would only say what it is, as for a response object, a function or an exception."""
    if isinstance(value, str | bytes | bytearray | dict | list) or not isinstance(text := plain(value), str):
        return False
    kind: Any = type(value)
    return callable(value) or isinstance(value, BaseException) or (text[:1] == "<" and kind.__str__ is object.__str__)


def identity(value: Any) -> bytes:
    """Equal for equal values, in any process, to make a digest of."""
    try:
        return _SORTED.encode(value)
    except Exception:  # Python's values may be anything
        return repr([identity(item) for item in value] if type(value) in (list, tuple) else as_text(value)).encode()


def name_of(code: Any) -> str:
    """What to call a function, a class or a model that was given as an object."""
    if isinstance(model := getattr(code, "model", None), str):
        return model
    code = getattr(code, "func", code)  # a partial, or a wrapper of ours
    return str(getattr(code, "__qualname__", None) or type(code).__qualname__).rpartition("<locals>.")[2]


def _decoded(data: Any) -> Any:
    kind = type(data)
    if kind is dict:
        return {_decoded(key): _decoded(item) for key, item in data.items()}
    if kind is list or kind is tuple:
        return kind(map(_decoded, data))
    return bytes(data).decode(errors="replace") if kind in _BINARY else data


def _as_data(item: Any) -> Any:
    if isinstance(item, str):  # a subclass
        return "".join(item)
    if isinstance(item, type) or callable(item):
        return name_of(item)
    if hasattr(item, "model_dump"):
        return item.model_dump()
    if hasattr(item, "tolist"):  # NumPy's arrays and numbers
        return item.tolist()
    if isinstance(item, Mapping):
        return dict(item)
    kind: Any = type(item)
    if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__:
        names = getattr(item, "__dict__", None) or getattr(item, "__slots__", ())
        public = {name: getattr(item, name, None) for name in names if not name.startswith("_")}
        return public or f"<{kind.__name__}>"
    return _described(item)


def _described(item: Any) -> str:
    try:
        return str(item)
    except Exception:
        return f"<{type(item).__name__}>"


_SORTED = msgspec.json.Encoder(enc_hook=_as_data, order="sorted")
