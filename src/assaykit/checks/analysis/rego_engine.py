"""Evaluates Rego with regopy, and refuses what it is known to get wrong.

It has no network built-ins. It cannot be interrupted, and a pattern on a long text crashes it, so it runs in a worker.
"""

import asyncio
import functools
import re
from typing import Any

import msgspec

from assaykit.core.errors import CallError, missing_extra
from assaykit.detect.isolation import Stopped, isolated

TIME_LIMIT_S = 10.0
_COMMENT_OR_STRING = r'#.*|"(?:\\.|[^"\\\n])*"|`[^`]*`'


@functools.lru_cache(maxsize=256)
def vet(policy: str, rule: str) -> None:
    """Raises ValueError."""
    try:
        import regopy
    except ImportError:
        raise ValueError(str(missing_extra("a Rego policy", "rego"))) from None
    code = re.sub(_COMMENT_OR_STRING, " ", policy)
    strings = "".join(each for each in re.findall(_COMMENT_OR_STRING, policy) if each[0] != "#")
    if outside := re.search(r"\b(http\.send|net\.lookup_ip_addr|opa\.runtime)\b", code):
        raise ValueError(f"a policy cannot use `{outside[0]}`; it sees only `input` and `data`")
    if re.search(r"(?<!\\)\\u[0-9a-fA-F]{4}", strings):
        raise ValueError("regopy does not read \\u escapes; write the character itself")
    if re.search(r"\b(lower|upper)\(", code) and any(not c.isascii() and c.lower() != c.upper() for c in strings):
        raise ValueError("regopy's `lower` and `upper` change only A to Z; use `contains` or `not_contains` checks")
    try:
        _built(policy, rule, "{}")
    except regopy.RegoError as error:
        raise ValueError(f"`policy` is not valid Rego: {_explained(str(error), policy)}") from None
    package = re.search(r"\bpackage\s+([\w.]+)", code)
    prefix = f"data.{package[1] if package else 'PACKAGE'}."
    name = re.escape(rule.removeprefix(prefix).partition(".")[0])
    if not rule.startswith(prefix) or not re.search(rf"(?<![\w.]){name}\b", code):
        raise ValueError(f"the policy has no rule `{rule}`; name one as {prefix}RULE")


async def decide(policy: str, rule: str, data: Any, value: Any) -> bool | None:
    """None if the rule is undefined. Raises `CallError`."""
    texts = msgspec.json.encode(data).decode(), msgspec.json.encode(value).decode()
    try:
        outcome = await asyncio.to_thread(isolated, evaluate, (str(policy), str(rule), *texts), TIME_LIMIT_S)
    except Stopped:
        raise CallError(f"the policy crashed its engine, or did not finish within {TIME_LIMIT_S:g} s") from None
    if isinstance(outcome, str):
        raise CallError(outcome)
    return outcome


def evaluate(policy: str, rule: str, data: str, document: str) -> bool | str | None:
    """The rule's value, or why there is none.

    regopy never decodes a string's escapes. Input given as JSON equals the policy's literals, but its line break is
    a backslash and an n; given as values it is right, but no longer equals them. A verdict needs both to agree.
    """
    import regopy

    try:
        interpreter, bundle = _built(policy, rule, data)
        interpreter.set_input_term(document)
        outcome = _outcome(interpreter, bundle, rule)
        if "\\" in document:
            interpreter.set_input(regopy.Input(msgspec.json.decode(document)))
            if bool(_outcome(interpreter, bundle, rule)) != bool(outcome):
                return "the rule turns on a line break, quote or backslash in the input, which regopy misreads"
    except (regopy.RegoError, ValueError) as error:
        return f"the policy failed: {_explained(getattr(error, 'doc', str(error)), policy)}"
    return outcome


def _built(policy: str, rule: str, data: str) -> tuple[Any, Any]:
    import regopy

    interpreter = regopy.Interpreter()
    interpreter.log_level = regopy.LogLevel.NONE
    interpreter.strict_built_in_errors = True  # or else `not contains(7, "x")` would be true
    interpreter.add_module("policy.rego", policy)
    interpreter.add_data_json(data)
    return interpreter, interpreter.build(None, [_entry_point(rule)])


def _outcome(interpreter: Any, bundle: Any, rule: str) -> bool | None:
    output = interpreter.query_bundle_entrypoint(bundle, _entry_point(rule))
    if not output.ok():
        raise ValueError("a function was given a value that it cannot take, or two rules conflict")
    if str(output) == "undefined":
        return None
    if not isinstance(value := msgspec.json.decode(str(output))["expressions"][0], bool):
        raise ValueError(f"`{rule}` must be true or false, not {value!r:.200}")
    return value


def _entry_point(rule: str) -> str:
    return rule.removeprefix("data.").replace(".", "/")


def _explained(report: str, policy: str) -> str:
    """regopy reports an error as a syntax tree, whose places are in bytes."""
    if not (message := re.search(r"\(errormsg \d+:(.*)\)", report)):
        return report
    place = re.search(r"policy\.rego\|(\d+)", report)
    line = place and policy.encode().count(b"\n", 0, int(place[1])) + 1
    return message[1] + (f" (line {line})" if line else "")
