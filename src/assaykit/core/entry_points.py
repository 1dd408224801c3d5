"""Imports the installed plugins. Finding them is slow, so only an unknown name or a listing asks for it."""

import functools
from types import ModuleType

from assaykit.core.errors import AssayError

GROUP = "assaykit.plugins"


def load_plugins() -> None:
    """A plugin is a module that adds its checks, providers and attacks as it is imported."""
    if fault := _load():
        raise AssayError(fault)


@functools.cache  # a failure too, since a second import would only clash with what the first had added
def _load() -> str | None:
    from importlib.metadata import entry_points

    for plugin in sorted(entry_points(group=GROUP), key=lambda plugin: plugin.name):
        try:
            if not isinstance(plugin.load(), ModuleType):
                raise AssayError(f"its entry point must name a module, as in `{plugin.name} = {plugin.module}`")
        except (Exception, SystemExit) as error:
            fault = error if isinstance(error, AssayError) else f"{type(error).__name__}: {error}"
            package = plugin.dist.name if plugin.dist else plugin.name
            return f"cannot load the plugin `{plugin.name}`: {fault}; mend it, or run pip uninstall {package}"
    return None
