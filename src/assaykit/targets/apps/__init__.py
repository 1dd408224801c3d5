"""Users' own systems as targets. Each class takes the keys of a `target` block as keyword arguments."""

from assaykit.targets.apps.app import App
from assaykit.targets.apps.command import CommandTarget
from assaykit.targets.apps.function import FunctionTarget
from assaykit.targets.apps.http import HttpTarget
from assaykit.targets.apps.langchain import LangChainTarget

__all__ = ["App", "CommandTarget", "FunctionTarget", "HttpTarget", "LangChainTarget"]
