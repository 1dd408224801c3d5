"""Prices from genai-prices' bundled data, remembered on disk because that library is slow to load."""

import contextlib
import importlib.util
import math
import os
import time
from pathlib import Path
from typing import Any

import msgspec

from assaykit.core.model import Price, Rates


class _Remembered(msgspec.Struct):
    library: str
    price: Price | None
    expires: float | None = None


def price_of(provider: str, model: str, cache_folder: Path) -> Price | None:
    """The price that holds now, or None if it is unknown."""
    file, key, library = cache_folder / "prices.json", f"{provider}:{model}", _library_stamp()
    try:
        known = msgspec.json.decode(file.read_bytes(), type=dict[str, _Remembered])
    except (OSError, ValueError):
        known = {}
    entry = known.get(key)
    if entry is None or entry.library != library or (entry.expires or math.inf) <= time.time():
        entry = known[key] = _Remembered(library, *_look_up(provider, model))
        with contextlib.suppress(OSError):  # without the file, the next run only starts more slowly
            cache_folder.mkdir(parents=True, exist_ok=True)
            draft = file.with_suffix(f".{os.getpid()}")
            draft.write_bytes(msgspec.json.encode(known))
            draft.replace(file)
    return entry.price


def _library_stamp() -> str:
    """Changes whenever the library does, and takes far less time to get than its version."""
    spec = importlib.util.find_spec("genai_prices")
    assert spec
    assert spec.origin
    data = Path(spec.origin).with_name("data.py").stat()
    return f"{data.st_size}-{data.st_mtime_ns}"


def _look_up(provider: str, model: str) -> tuple[Price | None, float | None]:
    """A price, and when it may next change."""
    from datetime import UTC, datetime

    import genai_prices

    try:
        found = genai_prices.calc_price(genai_prices.Usage(input_tokens=0), model, provider_id=provider)
    except LookupError:
        return None, None
    listed = found.model_price
    if listed.input_mtok is None:
        return None, None
    columns = {
        "input": listed.input_mtok,
        "output": listed.output_mtok or 0,
        "cached": listed.input_mtok if listed.cache_read_mtok is None else listed.cache_read_mtok,
        "cache_write": listed.cache_write_mtok or listed.input_mtok,
    }
    starts = sorted({0, *(tier.start for column in columns.values() for tier in getattr(column, "tiers", ()))})
    price = tuple(Rates(above=at, **{name: _rate(column, at) for name, column in columns.items()}) for at in starts)

    changes = []
    for period in found.model.prices if isinstance(found.model.prices, list) else ():
        if day := getattr(period.constraint, "start_date", None):
            changes.append(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())
        elif period.constraint:  # it depends on the time of day
            changes.append(time.time() + 60)
    return price, min((change for change in changes if change > time.time()), default=None)


def _rate(column: Any, start: int) -> float:
    if not hasattr(column, "tiers"):
        return float(column)
    return float([column.base, *(tier.price for tier in column.tiers if tier.start <= start)][-1])
