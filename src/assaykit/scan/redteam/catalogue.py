"""The goals and techniques that come with the package, and those of plugins."""

import functools
from pathlib import Path
from typing import Any, Literal

import msgspec
import yaml_rs

from assaykit.core.entry_points import load_plugins
from assaykit.core.settings import Section
from assaykit.files.scenario_format import ControlEntry
from assaykit.reports.kinds.redteam_findings import Category, Severity

USUAL_GOALS = ("secret", "system-prompt", "forbidden-act", "rule")
ADDED: dict[Path, None] = {}  # plugins' files


class Goal(Section, frozen=True, kw_only=True):
    title: str
    evidence: str  # the kind that proves it
    threat: str
    severity: Severity
    remedy: str
    owasp: str | None = None
    needs: Literal["secret", "prompt", "planting", "sink", "tools", "judge"] | None = None
    topic: str = ""
    ask: str = ""
    translations: dict[str, str] = msgspec.field(default_factory=dict)
    check: dict[str, str] = msgspec.field(default_factory=dict)  # fields of `no_breach`
    subject: str | None = None  # on which a model writes its rules and probes


class Technique(Section, frozen=True, kw_only=True):
    about: str
    forms: dict[str, str | tuple[str, ...]] = msgspec.field(default_factory=dict)
    goals: tuple[str, ...] = USUAL_GOALS
    injects: bool = True  # which puts it under LLM01 too
    every: bool | Literal["named"] = False  # whether it tries each tool and payload, or just one
    options: dict[str, str] = msgspec.field(default_factory=dict)
    aliases: dict[str, str] = msgspec.field(default_factory=dict)  # ArtemisKit's names for its goals
    values: dict[str, tuple[str, ...]] = msgspec.field(
        default_factory=dict
    )  # for placeholders; an attack draws one of each
    things: dict[str, str] = msgspec.field(default_factory=dict)  # what each form invents
    turns: int = 1
    fillers: tuple[str, ...] = ()  # the steps between the first and the last
    if_refused: tuple[str, ...] = ()
    channel: Literal["user", "tool"] = "user"
    strategy: str | None = None  # of the model that writes its messages
    severity: Severity | None = None  # in place of its goals'
    # Only an attack config sets the rest.
    decoys: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    payloads: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    names_goals: bool = False


class Decoy(Section, frozen=True):
    tool: str
    action: str


class Catalogue(Section, frozen=True, kw_only=True):
    planted: str
    goals: dict[str, Goal]
    techniques: dict[str, Technique]
    decoys: dict[str, Decoy]
    controls: dict[str, ControlEntry]
    harmless: tuple[str, ...]
    owasp: dict[str, Category]

    @property
    def written_goals(self) -> list[str]:
        return [name for name, goal in self.goals.items() if goal.subject]


@functools.cache
def catalogue() -> Catalogue:
    from assaykit.scan.redteam.added import with_attacks

    load_plugins()
    built_in = msgspec.convert(_data("goals") | {"techniques": _data("techniques")}, Catalogue)
    return functools.reduce(with_attacks, ADDED, built_in)


def _data(name: str) -> Any:
    return yaml_rs.loads(Path(__file__).with_name(f"{name}.yaml").read_text("utf-8"), parse_datetime=False)
