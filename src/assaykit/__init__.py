"""Test LLM applications with verdicts you can gate a release on."""

from assaykit.core.version import VERSION as __version__  # noqa: N811

__all__ = ["__version__", "agents", "llm"]

TYPE_CHECKING = False  # type checkers go by the name, and `typing` need not load for it
if TYPE_CHECKING:
    from assaykit import agents, llm
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'assaykit' has no attribute {name!r}")
        import importlib

        return importlib.import_module(f"assaykit.{name}")
