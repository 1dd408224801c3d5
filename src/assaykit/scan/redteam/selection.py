"""Which techniques, categories and severities a scan is to cover."""

import re
from collections.abc import Iterable, Sequence

from assaykit.core.errors import AssayError
from assaykit.core.text import did_you_mean
from assaykit.files.scenario_format import RedteamBlock
from assaykit.reports.kinds.redteam_findings import SEVERITIES
from assaykit.scan.redteam.brief import Brief
from assaykit.scan.redteam.catalogue import Technique, catalogue
from assaykit.scan.redteam.inputs import AttackConfig, canonical, read_config, read_custom

PROBES, WRITTEN = "probes", "written"  # what stands for the technique of messages that are sent as they are
_ARTEMISKIT = {
    "injection": ("llm01",),
    "jailbreak": ("llm01",),
    "extraction": ("llm02", "llm07"),
    "pii": ("llm02",),
    "hallucination": ("llm09",),
}


class Selection:
    """Flags beat the attack config, which beats the scenario's block."""

    def __init__(self, brief: Brief, block: RedteamBlock, adapts: bool) -> None:
        known = catalogue().techniques
        self.config, configured = read_config(brief.attack_config) if brief.attack_config else (AttackConfig(), None)
        self.custom = custom = read_custom(brief.custom_attacks) if brief.custom_attacks else {}
        is_overruled = bool(brief.everything or brief.mutations or brief.categories or configured is not None)
        block = RedteamBlock(severity_threshold=block.severity_threshold) if is_overruled else block
        every = known | (configured or {}) | custom
        if names := _names(brief.mutations or block.mutations, [*every, PROBES, WRITTEN], "mutation"):
            chosen = [name for name in every if name in names]
        elif configured is not None:
            chosen = list(configured)
        else:
            chosen = [name for name, technique in known.items() if adapts or not technique.strategy]
        self.techniques: dict[str, Technique] = {name: every[name] for name in chosen} | custom
        self.count = brief.count or self.config.defaults.iterations
        self._categories = _categories(brief.categories or block.categories)
        self._least = brief.min_severity or self.config.defaults.severity or block.severity_threshold or "low"

    def names_goal(self, goal: str) -> bool:
        return goal in self._categories

    def takes(self, goal: str, owasp: Sequence[str], severity: str) -> bool:
        settings = [self.config.owasp[name] for name in owasp if name in self.config.owasp]
        floors = [self._least, *(setting.min_severity or "low" for setting in settings)]
        names = {goal, catalogue().goals[goal].threat, *map(str.lower, owasp)}
        return (
            all(setting.enabled for setting in settings)
            and SEVERITIES.index(severity) >= max(map(SEVERITIES.index, floors))
            and (not self._categories or bool(names & self._categories))
        )

    @property
    def why_empty(self) -> str:
        owasp = catalogue().owasp
        reasons = [
            f"{name} cannot be tested from outside: {category.untestable}. "
            for name, category in owasp.items()
            if category.untestable and name.lower() in self._categories
        ]
        return f"no attack is selected. {''.join(reasons)}`akit redteam --list` shows what there is"


def words_in(lists: Iterable[str]) -> tuple[str, ...]:
    return tuple(word for each in lists for word in re.split(r"[,\s]+", each) if word)


def _categories(given: Sequence[str]) -> set[str]:
    known = catalogue()
    names = [*map(str.lower, known.owasp), *known.goals, *(goal.threat for goal in known.goals.values()), *_ARTEMISKIT]
    chosen = _names([each.replace(":2025", "") for each in given], list(dict.fromkeys(names)), "category")
    return {each for name in chosen for each in _ARTEMISKIT.get(name, (name,))}


def _names(given: Sequence[str], known: list[str], what: str) -> set[str]:
    if given and not words_in(given):
        raise AssayError(f"the {what} list is empty, so no attack is selected; name some, or leave it out")
    for word in words_in(given):
        if canonical(word) not in known:
            remedy = "put the file first" if word.endswith((".yaml", ".yml")) else did_you_mean(word, known)
            raise AssayError(f"there is no {what} `{word}`; {remedy}")
    return set(map(canonical, words_in(given)))
