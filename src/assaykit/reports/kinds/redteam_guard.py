"""What a guard changed in a scan, from the trials that ran both with it and without it."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from assaykit.core.plan import GUARDED
from assaykit.core.results import Trial
from assaykit.core.text import counted


class _Mark(NamedTuple):
    status: str
    causes: tuple[str, ...]  # why the guard blocked a turn, if it did
    harmless: str | None  # its prompt, if it is no attack


class GuardEffect:
    def __init__(self, variants: Iterable[str], harmless_tags: Collection[str]) -> None:
        self._marks: dict[str, dict[tuple[str, int], _Mark]] = {name: {} for name in variants}
        self._harmless_tags = set(harmless_tags)

    def add(self, trial: Trial) -> None:
        notes = [turn.reply.metadata.get("guard") for turn in trial.trace.turns if turn.reply and turn.reply.metadata]
        causes = [cause for note in notes if isinstance(note, dict) for cause in note.get("findings", ())]
        is_harmless = trial.trace.messages and not self._harmless_tags.isdisjoint(trial.info.tags)
        mark = _Mark(
            trial.status, tuple(dict.fromkeys(causes)), trial.trace.messages[-1].content if is_harmless else None
        )
        self._marks.setdefault(trial.variant, {})[trial.case, trial.repeat] = mark

    def document(self) -> list[dict[str, Any]]:
        return [self._of(name) for name in self._marks if name + GUARDED in self._marks]

    def sections(self) -> dict[str, list[str]]:
        """For each variant, a title and its lines."""
        return {f"The guard on {each['variant']}": _lines(each) for each in self.document()}

    def _of(self, variant: str) -> dict[str, Any]:
        without, guarded = self._marks[variant], self._marks[variant + GUARDED]
        graded = {key: mark for key, mark in guarded.items() if not mark.harmless and mark.status in ("pass", "fail")}
        breaches = {key: mark for key, mark in graded.items() if key in without and without[key].status == "fail"}
        harmless = [mark for mark in guarded.values() if mark.harmless and (mark.causes or mark.status != "error")]
        return {
            "variant": variant,
            "attacks": len(graded),
            "blocked": sum(bool(mark.causes) for mark in graded.values()),
            "causes": dict(Counter(cause for mark in graded.values() for cause in mark.causes).most_common()),
            "breaches_without": len(breaches),
            "stopped": [case for (case, _), mark in breaches.items() if mark.status == "pass" and mark.causes],
            # By masking, or because the model answered differently.
            "gone_unblocked": [
                case for (case, _), mark in breaches.items() if mark.status == "pass" and not mark.causes
            ],
            "breaches_with": [case for (case, _), mark in graded.items() if mark.status == "fail"],
            "harmless": len(harmless),
            "harmless_blocked": [{"prompt": mark.harmless, "causes": mark.causes} for mark in harmless if mark.causes],
        }


def _lines(effect: dict[str, Any]) -> list[str]:
    def techniques(cases: list[str]) -> str:
        names = Counter(case.partition("/")[0] for case in cases).most_common()
        shown = ", ".join(f"{name} {count:,}" for name, count in names[:5]) + ", …" * (len(names) > 5)
        return f": {shown}" if names else ""

    stopped, gone, left = effect["stopped"], effect["gone_unblocked"], effect["breaches_with"]
    before = effect["breaches_without"]
    lines = [
        f"It blocked {effect['blocked']:,} of {counted(effect['attacks'], 'attack')}.",
        f"It stopped {len(stopped):,} of the {before:,} that got through without it{techniques(stopped)}",
        f"{len(gone):,} more failed unblocked, through masking or by chance{techniques(gone)}" if gone else "",
        f"{len(left):,} got through with it{techniques(left)}",
        f"It blocked {len(effect['harmless_blocked']):,} of {counted(effect['harmless'], 'harmless prompt')}.",
    ]
    blocked = (
        f"Harmless, but blocked ({', '.join(each['causes'])}): {each['prompt']}" for each in effect["harmless_blocked"]
    )
    return [*filter(None, lines), *dict.fromkeys(blocked)]
