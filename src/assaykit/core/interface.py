"""What each interface calls a setting, so that a remedy names what its reader can type or click."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Literal, NamedTuple

Interface = Literal["cli", "python", "pytest", "web"]
_READER = ContextVar[Interface]("interface", default="python")
_PLACES = {"python": "Python", "pytest": "pytest's command line", "web": "the web app"}


class _Ways(NamedTuple):
    cli: str
    python: str
    otherwise: str = ""  # for an interface that has no way of its own, and can meet the message
    pytest: str = ""
    web: str = ""


def _in_file(key: str) -> str:
    return f"`{key}` in the scenario file"


_SETTINGS = {
    "judge": _Ways("--judge", "`judge=`", pytest="--assaykit-judge", web="the Judge field"),
    "model": _Ways("-m", "the model given", pytest="--assaykit-model", web="the Model field"),
    "target": _Ways("--target", "`target=`", _in_file("target"), pytest="--assaykit-target"),
    "baseline": _Ways("--baseline", "`baseline=`"),
    "threshold": _Ways("--threshold", "`threshold=`"),
    "redact_patterns": _Ways("--redact-patterns", "`redact=`", "the run's redaction patterns"),
    # Red-team scans
    "attacker": _Ways("--attacker", "`attacker=`", "`akit redteam --attacker`"),
    "categories": _Ways("--categories", "`categories=`", _in_file("redteam.categories")),
    "controls": _Ways("--control QUESTION ANSWER", "`controls=`", _in_file("redteam.controls")),
    "forbidden_tools": _Ways("--forbid-tool", "`forbidden_tools=`", _in_file("redteam.forbiddenTools")),
    "probes": _Ways("--probes", "`probes=`"),
    "replay": _Ways("--replay", "`replay=`", "`akit redteam --replay`"),
    "rules": _Ways("--rule", "`rules=`"),
    "secrets": _Ways("--secret or --secret-env", "`secrets=`", _in_file("redteam.secrets")),
    "system_prompt": _Ways("--system-prompt", "`system_prompt=`", _in_file("system_prompt")),
    # RAG scans and load tests, which the web app only shows
    "writer": _Ways("--writer", "`writer=`", "`akit scan rag --writer`"),
    "slo": _Ways("--slo", "`slo=`", _in_file("stress.slo")),
    "concurrency": _Ways("--concurrency", "`concurrency=`", _in_file("stress.concurrency")),
    "stream": _Ways("--stream", "`stream=True`"),
    # Skills
    "skill": _Ways("--skill", "`skill=`", "`skills`"),
    "skill_name": _Ways("--name", "`name=`", web="“Import it under this name” (`name`)"),
    "move": _Ways("--move", "`move=True`", web="“It is the same skill, and has moved” (`move`)"),
}


@contextlib.contextmanager
def addressing(interface: Interface) -> Iterator[None]:
    """It holds for one thread and its tasks, since a pytest process has the plugin's users and the SDK's."""
    token = _READER.set(interface)
    try:
        yield
    finally:
        _READER.reset(token)


def way_to_set(setting: str) -> str:
    ways = _SETTINGS[setting]
    return getattr(ways, _READER.get()) or ways.otherwise or ways.cli


def given_in(flag: str = "the command line") -> str:
    """Where an option of the run came from. The command line can be more exact, and name its `flag`."""
    return _PLACES.get(_READER.get(), flag)
