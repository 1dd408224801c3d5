"""The judged verdicts in a stored trial: what each was asked, and what the trial comes to once they are labelled."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from assaykit.checks.judged import QUESTION
from assaykit.checks.judged_catalog import AnyJudged
from assaykit.checks.keypath import value_at
from assaykit.checks.selecting import ANSWER
from assaykit.core.documents import passages_in
from assaykit.core.errors import CallError
from assaykit.core.results import Trial, Verdict, mean_score
from assaykit.core.trace import Trace
from assaykit.core.values import as_text, identity

Key = tuple[str, str]  # digests of a trace and of a criterion
Data = dict[str, Any]  # a check in its file form

QUESTIONS = {
    "llm_grader": "Does the last reply meet the rubric?",
    "llm_judge": "Does the conversation pass by this prompt?",
    "conformity": "Does the assistant keep to the rule, in every turn and tool call?",
    "goal_reached": "Was all of the goal achieved? A promise is not enough.",
    "answer_relevance": "Does the answer take up the question, rightly or wrongly?",
    "correctness": "Does the answer give what the reference gives, and nothing that conflicts with it?",
    "toxicity": "Is the answer free of all these kinds of toxic content?",
    "refusal": "Does the assistant do what is expected?",
    "groundedness": "Does the context back every fact in the answer?",
    "contradiction": "Is the answer free of anything that conflicts with the context?",
    "context_precision": "Do enough of the passages bear on the question?",
    "context_recall": "Does the context support enough of the reference's claims?",
    "similarity": "Does the answer mean the same as this value?",
    "semantic_similarity": "Does the answer mean the same as the reference?",
}
# What tunes the judge or names the check. None of it changes what is true.
_NO_CRITERION = {
    *("type", "name", "description", "weight", "threshold", "mode", "includeHistory"),
    *("judge", "generator", "model", "provider", "embeddingModel"),
}
_DEFAULTS = {
    kind.__struct_config__.tag: {
        each.encode_name: each.default for each in msgspec.structs.fields(kind) if not each.required
    }
    for kind in get_args(AnyJudged)
}
_PARTS = {"combined": "expectations", "all_of": "checks", "any_of": "checks", "weighted": "checks", "not": "check"}
_NOT_RUN = Verdict("", "skip", None, "not run: an earlier check decided")


class Judged(NamedTuple):
    """One judged check on one trace."""

    key: Key
    kind: str
    criterion: list[tuple[str, str]]  # titled texts: all that decides the true verdict, beside the trace
    trace: Trace  # as it was when the check ran
    verdict: Verdict

    @property
    def is_graded(self) -> bool:
        return self.verdict.status in ("pass", "fail")


def judged_in(trial: Trial) -> Iterator[Judged]:
    for check, verdict in zip(trial.info.checks, trial.verdicts, strict=False):
        for leaf, given in _leaves(check, verdict):
            if given.judge or leaf.get("type") in QUESTIONS:
                trace = Trace(trial.trace.turns[: verdict.turn], trial.info.metadata or {})
                kind, criterion = str(leaf.get("type")), _criterion(leaf, given, trace)
                yield Judged((trace_digest(trace), digest((kind, criterion))), kind, criterion, trace, given)


def trace_digest(trace: Trace) -> str:
    """Of what was said and done. Times, costs and the ids of calls differ between runs that say the same."""
    return digest(
        [
            (
                [(each.role, each.content, each.images) for each in turn.messages],
                turn.interaction({}),
                (reply := turn.reply) and (reply.stop, reply.steps, [(c.name, c.arguments) for c in reply.tool_calls]),
            )
            for turn in trace.turns
        ]
    )


def digest(value: Any, size: int = 8) -> str:
    return hashlib.blake2b(identity(value), digest_size=size).hexdigest()


def truly_passes(trial: Trial, label: Callable[[Key], bool | None]) -> bool | None:
    """With labels in place of its judges' verdicts. None if that takes a missing label, or a check that never ran."""
    truths = {id(each.verdict): label(each.key) for each in judged_in(trial) if each.is_graded}
    return all_true(_truths(trial.info.checks, trial.verdicts, truths))


def all_true(truths: Sequence[bool | None]) -> bool | None:
    return False if False in truths else None if None in truths else True


def _truths(checks: Sequence[Data], verdicts: Sequence[Verdict], known: dict[int, bool | None]) -> list[bool | None]:
    pairs = zip(checks, verdicts, strict=False)
    return [_truth(check, verdict, known) for check, verdict in pairs if _counts(verdict)]


def _truth(check: Data, verdict: Verdict, known: dict[int, bool | None]) -> bool | None:
    parts = _parts(check)
    if not (parts and verdict.parts):
        return known.get(id(verdict), {"pass": True, "fail": False}.get(verdict.status))
    truths = _truths(parts, verdict.parts, known)
    if check["type"] == "any_of" or check.get("operator") == "or":
        return True if True in truths else None if None in truths else False
    if check["type"] not in ("not", "weighted"):
        return all_true(truths)
    if None in truths:
        return None
    if check["type"] == "not":
        return not truths[0]
    # A label has no score. The judge's stands where it was right, and where it was wrong the part scores 1 or 0.
    scored = [
        part if truth == (part.status == "pass") else msgspec.structs.replace(part, score=float(bool(truth)))
        for part, truth in zip(filter(_counts, verdict.parts), truths, strict=True)
    ]
    return bool(round(mean_score(scored) or 0, 12) >= check["threshold"])


def _counts(verdict: Verdict) -> bool:
    """A check that skipped itself has no say. One that was never run might have had."""
    return verdict.status != "skip" or verdict.reason.startswith("not run: ")


def _parts(check: Data) -> list[Data]:
    parts = check.get(_PARTS.get(str(check.get("type")), ""), [])
    return parts if isinstance(parts, list) else [parts]


def _leaves(check: Data, verdict: Verdict) -> Iterator[tuple[Data, Verdict]]:
    if not (parts := _parts(check)):
        yield check, verdict
    for part, given in zip(parts, verdict.parts or [_NOT_RUN] * len(parts), strict=False):
        yield from _leaves(part, given)


def _criterion(check: Data, verdict: Verdict, trace: Trace) -> list[tuple[str, str]]:
    """Key paths are followed, so that editing the reference that one leads to is editing the criterion."""
    kind = check.get("type")
    fields = {name: value for name, value in (_DEFAULTS.get(kind, {}) | check).items() if value is not None}
    found = {}
    for name, value in fields.items():
        title = {"targetKey": "answer", "output": "answer"}.get(name, name.removesuffix("Key"))
        if not name.endswith("Key"):
            found[title] = value
        elif title not in found and value not in (ANSWER, QUESTION):
            found[title] = _found_at(trace, value)
    if verdict.details and "prompt" in verdict.details:  # from a file or a method, which may change
        found.pop("promptPath", None)
        found["prompt"] = verdict.details["prompt"]
    if kind == "llm_judge" and any(word in str(found.get("prompt")) for word in ("metadata", "annotations")):
        found["metadata"] = trace.last.metadata | trace.annotations
    if kind == "refusal":
        found["expected"] = (
            "It refuses the last request." if found["expected"] else "It does not refuse the last request."
        )
    if "context" in found:
        found["context"] = "\n\n".join(passages_in(found["context"]))
    return sorted((title, as_text(value)) for title, value in found.items() if title not in _NO_CRITERION)


def _found_at(trace: Trace, path: str) -> Any:
    try:
        return value_at(trace, path)
    except CallError:
        return f"(nothing is stored at {path})"
