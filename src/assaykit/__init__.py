"""Test LLM applications with verdicts you can gate a release on."""

from assaykit.core.version import VERSION as __version__  # noqa: N811

__all__ = ["__version__"]
