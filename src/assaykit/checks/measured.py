"""The check of a tabular scan."""

from typing import Annotated

from assaykit.checks.fields import Amount, about
from assaykit.core.check import Check, Context
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace


class WithinLimit(Check, frozen=True, kw_only=True, tag="within_limit"):
    """The effect that a tabular scan measured, and put in the case's metadata, is no more than `limit` or is noise."""

    limit: Annotated[Amount, about("The largest effect that passes.")]

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        import msgspec

        from assaykit.core.measurement import ALPHA, MEASURED, Measurement

        try:
            measured = msgspec.convert(context.view(trace).annotations.get(MEASURED), Measurement)
        except msgspec.ValidationError:
            return self.error("the case holds no measurement; only `akit scan tabular` makes cases for this check")
        if measured.state != "measured":
            return Verdict(self.label, "error" if measured.state == "error" else "skip", None, measured.outcome)
        if not (effect := measured.effect):
            return self.verdict(True, measured.outcome)
        exceeds, limit = measured.exceeds(self.limit), effect.text(self.limit)
        if effect.size <= self.limit:
            why = f"within the limit of {limit}"
        elif effect.p_value <= ALPHA:
            why = f"over the limit of {limit}"
        elif exceeds:
            why = f"too uncertain to rule out the {effect.text(measured.test.found or 0)} first found"
        else:
            why = f"which could be noise (p = {effect.p_value:.2g})"
        reason = f"{measured.subject}: {effect}, {why}"
        metrics = {"effect": effect.size, "p_value": effect.p_value}
        score = measured.score(effect.size) if exceeds else 1.0
        return Verdict(self.label, "fail" if exceeds else "pass", score, reason, metrics=metrics)
