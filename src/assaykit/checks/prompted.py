"""The base class of a user's own judged check."""

import os
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from assaykit.checks.judged import JudgedCheck
from assaykit.checks.selecting import ANSWER, text_at
from assaykit.core.check import Context
from assaykit.core.results import Verdict
from assaykit.core.subclassing import Subclassable
from assaykit.core.trace import Trace
from assaykit.core.usercode import call_user_code

if TYPE_CHECKING:
    from assaykit.core.prompts import Prompt
    from assaykit.core.shapes import Shape


class LLMCheckResult(Struct, kw_only=True, metaclass=Subclassable):
    """What a judge says, unless its check has another `output_type`."""

    reason: str
    passed: bool


class BaseLLMCheck(JudgedCheck, frozen=True, kw_only=True):
    """A subclass defines `get_prompt`. It gets the run's judge, budget and cache, as a built-in check does."""

    def get_prompt(self) -> str | os.PathLike[str]:
        """A Jinja template, or the `Path` of one."""
        raise ValueError(f"{type(self).__name__} must define `get_prompt(self)`")

    async def get_inputs(self, trace: Trace) -> dict[str, Any]:
        """The template's values, which may leave out `trace`. Text is fenced unless it is a field of this check."""
        return {"trace": trace}

    @property
    def output_type(self) -> Any:
        """A class with fields, for the judge to fill in."""
        return LLMCheckResult

    async def _handle_output(self, output: Any, inputs: dict[str, Any], trace: Trace) -> Any:
        """A bool or a `CheckResult`. Without it, the output's own `passed` decides."""
        return output.passed

    def validate(self) -> str | None:
        self._template({})
        shape = self._shape()
        if shape and not self._reads_output and shape.schema["properties"].get("passed", {}).get("type") != "boolean":
            raise ValueError(f"{type(self).__name__} must define `_handle_output`, or its output needs `passed: bool`")
        return super().validate()

    async def judged(self, trace: Trace, context: Context) -> Verdict:
        from assaykit.checks.judge import ask_shaped
        from assaykit.core.fences import conversation_text

        text_at(trace, context, ANSWER)
        view = context.view(trace)
        inputs = await call_user_code(self.get_inputs, (view,), context.timeout_s, "`get_inputs`")
        if not isinstance(inputs, dict):
            return self.error(f"`get_inputs` must return a dict; it gave {inputs!r:.200}")
        fields = [each for each in astuple(self) if isinstance(each, str)]
        own = {name: value for name, value in inputs.items() if isinstance(value, str) and value in fields}
        prompt, others = self._template(own), {name: value for name, value in inputs.items() if name not in own}
        messages = prompt.messages(view, conversation_text(view), others)
        if shape := self._shape():
            output = await ask_shaped(context.target(self.judge_need), "own", shape, messages)
            verdict = self.verdict(getattr(output, "passed", None) is True, str(getattr(output, "reason", output)))
        else:
            verdict = await self.decide(context, "own", messages)
            output = LLMCheckResult(reason=verdict.reason, passed=verdict.status == "pass")
        if self._reads_output:
            verdict = await self.verdict_of(self._handle_output, (output, inputs, view), context)
        return replace(verdict, details={"prompt": prompt.source} | (verdict.details or {}))

    @property
    def _reads_output(self) -> bool:
        return type(self)._handle_output is not BaseLLMCheck._handle_output

    def _template(self, own: dict[str, str]) -> "Prompt":
        from assaykit.core.prompts import Prompt

        source = self.get_prompt()
        if not isinstance(source, str | os.PathLike):
            raise ValueError(f"`get_prompt` must return a template's text or its Path; it gave {source!r:.200}")
        return Prompt(source, None, own) if isinstance(source, str) else Prompt(None, os.fspath(source), own)

    def _shape(self) -> "Shape | None":
        from assaykit.core.shapes import shape_of

        try:
            return None if self.output_type in (None, LLMCheckResult) else shape_of(self.output_type)
        except TypeError as error:
            raise ValueError(f"a judge cannot fill in this `output_type`: {error}") from None
