"""A model with everything resolved that a call to it needs, and its price."""

from typing import Any

from msgspec import Struct

from assaykit.core.conversation import Record, Usage


class Rates(Record, frozen=True):
    """US dollars for a million tokens, for requests of more than `above` input tokens."""

    input: float
    output: float
    cached: float
    cache_write: float
    above: int = 0
    call: float = 0.0  # dollars for each call, on top of its tokens


Price = tuple[Rates, ...]  # in rising order of `above`


def cost_of(usage: Usage, price: Price) -> float:
    rates = price[0]
    for tier in price[1:]:
        if usage.input > tier.above:
            rates = tier
    fresh = max(0, usage.input - usage.cached - usage.cache_write)
    reading = fresh * rates.input + usage.cached * rates.cached + usage.cache_write * rates.cache_write
    return (reading + usage.output * rates.output) / 1e6 + rates.call


def flat_cost(price: Price | None) -> float | None:
    """What any call costs, if that does not depend on its tokens."""
    return price[0].call if price and not any(rates.input or rates.output or rates.cached for rates in price) else None


class Model(Struct, frozen=True, kw_only=True):
    """Holds credentials, so it is never stored or printed: see `ModelInfo` for that."""

    provider: str
    name: str
    protocol: str = ""
    embeds: bool = False
    base_url: str = ""
    api_key: str = ""
    key_source: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    ca_file: str | None = None
    deployment: str | None = None  # what to call `name` on the wire, at Azure
    api_version: str | None = None
    region: str | None = None
    context_tokens: int | None = None
    timeout_s: float
    retries: int
    price: Price | None = None
    app: Any = None  # the user's own system, when that is what stands in a model's place
    most_calls: int | None = None  # that it takes at once

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def endpoint(self) -> str:
        """The base URL without the parts that may hold a credential."""
        scheme, separator, rest = self.base_url.partition("?")[0].partition("://")
        return scheme + separator + rest.rpartition("@")[2]

    @property
    def place(self) -> str:
        """Where calls go, for people to read."""
        return f"{self.endpoint}, deployment {self.deployment}" if self.deployment else self.endpoint

    def __repr__(self) -> str:
        return f"Model({self.label})"
