"""Which providers are set up, and whether a model answers."""

from typing import NamedTuple

from assaykit.core.conversation import Message, Reply, Request
from assaykit.core.entry_points import load_plugins
from assaykit.core.errors import AssayError, CallFault
from assaykit.core.model import Model
from assaykit.core.run import Spend
from assaykit.core.settings import ProviderConfig
from assaykit.detect.masking import Scrubber
from assaykit.sdk.planning.models import Choice, Overrides, Resolver
from assaykit.sdk.project import Project
from assaykit.targets.managed import Managed
from assaykit.targets.meter import Meter
from assaykit.targets.providers import PROVIDERS, connect, known_name
from assaykit.targets.throttle import Throttle

_NO_OVERRIDES = Overrides(None, None, "")
_REMEDIES = {
    401: "Check that the key is current, and that it is this provider's.",
    404: "Check the model's name, and that the base URL ends where the provider's API begins.",
    429: "The key works; the provider's limit or your quota is what stops the call.",
}


class Listing(NamedTuple):
    name: str
    protocol: str
    credentials: str | None  # where the key is, never the key
    key_variable: str | None
    needs_key: bool
    default_model: str | None


class Probe(NamedTuple):
    model: str
    endpoint: str
    reply: Reply | None
    failure: str | None


def listings(config: str | None = None) -> list[Listing]:
    """This makes no call."""
    resolver = Resolver(Project(config))
    load_plugins()
    found = []
    for name, provider in PROVIDERS.items():
        try:
            key, source = resolver.settings_of(name, _NO_OVERRIDES).key()
        except AssayError:  # the config names a variable that is not set
            key, source = "", ""
        variable = next(iter(provider.keys), None)
        found.append(
            Listing(name, provider.protocol, source if key else None, variable, provider.needs_key, provider.chat_model)
        )
    return found


async def probe(name: str, config: str | None = None, saved: dict[str, ProviderConfig] | None = None) -> Probe:
    """Make one small call to a model, or to a provider's default one. Raises `AssayError` if it cannot be made."""
    project = Project(config)
    resolver = Resolver(project, saved=saved)
    choice = (
        Choice(name, None, "the command line")
        if known_name(name) in PROVIDERS
        else Choice(None, name, "the command line")
    )
    model = resolver.resolve([choice, resolver.config_choice._replace(model=None)], _NO_OVERRIDES, "probe", "")
    reply, failure = await _call(model)
    return Probe(*Scrubber(resolver.secrets | project.environment.secrets)((model.label, model.place, reply, failure)))


async def _call(model: Model) -> tuple[Reply | None, str | None]:
    target = Managed(model, connect(model), Throttle(1), Meter(Spend(), None), patient=False)
    try:
        reply = await target(Request((Message("user", "Reply with the word OK."),)), retries=0)
    except CallFault as fault:
        return None, "\n".join(filter(None, [str(fault), _REMEDIES.get(fault.status or 0)]))
    return reply, reply.why_unanswered
