"""A guarded copy of a Target."""

import functools
from collections.abc import Callable

from msgspec.structs import replace

from assaykit.core.conversation import Delta, Reply, Request, Target
from assaykit.core.values import name_of
from assaykit.guard.decision import Blocked
from assaykit.guard.exchange import Exchange
from assaykit.guard.guard import Guard
from assaykit.guard.holding import Held
from assaykit.guard.tally import log
from assaykit.guard.walking import Walker

REFUSAL = "Sorry, I can't help with that."


class GuardedTarget:
    """A blocked call is answered with a refusal, whose `metadata["guard"]` says what was found."""

    def __init__(self, guard: Guard, target: Target, refusal: str = REFUSAL) -> None:
        self._guard, self._target, self._refusal = guard, target, refusal
        self.stateful = getattr(target, "stateful", False)
        self.__qualname__ = f"guarded {getattr(target, 'name', None) or name_of(target)}"

    async def __call__(self, request: Request, /) -> Reply:
        exchange, paid = Exchange(self._guard), Reply(None, cost_usd=0.0)
        walker = Walker(exchange)
        try:
            request = await exchange.apart(lambda: exchange.sending(lambda: _checked(exchange, walker, request)))
            streams = {"text": Held(exchange), "reasoning": Held(exchange, "aside")}
            if listener := request.listener:
                request = replace(request, listener=lambda delta: _pass_on(listener, delta, streams))
            paid = await self._target(request)
            if paid.cost_usd is not None:
                exchange.charge(paid.cost_usd)
            elif self._guard._limits_cost:
                warn_of_unknown_cost(self._guard)
            rest = await exchange.apart(lambda: Delta(streams["text"].end(), streams["reasoning"].end()))
            if listener and rest != Delta():
                listener(rest)
            return await exchange.apart(lambda: _answered(walker, paid))
        except Blocked as blocked:
            found = list(dict.fromkeys(str(each) for each in blocked.findings if each.action == "block"))
            metadata = {"guard": {"blocked": blocked.stage, "findings": found}}
            refusal = Reply(self._refusal, "refusal", usage=paid.usage, cost_usd=paid.cost_usd, metadata=metadata)
            return replace(refusal, conversation=paid.conversation or request.continues)


def _checked(exchange: Exchange, walker: Walker, request: Request) -> Request:
    messages = []
    for message in request.messages:
        if message.images:
            exchange.attachment("media")
        checked = walker.walk(replace(message, images=(), sealed=None), "input")
        messages.append(replace(checked, images=message.images, sealed=message.sealed))
    return replace(request, messages=tuple(messages), extra=walker.walk(request.extra, "document"))


def _answered(walker: Walker, reply: Reply) -> Reply:
    return replace(
        reply,
        text=walker.walk(reply.text, "output"),
        tool_calls=walker.walk(reply.tool_calls, "output", "tool_calls"),
        reasoning=walker.walk(reply.reasoning, "aside"),
        steps=walker.walk(reply.steps, "aside"),
        metadata=walker.walk(reply.metadata, "aside"),
    )


def _pass_on(listener: Callable[[Delta], object], delta: Delta, streams: dict[str, Held]) -> None:
    safe = Delta(streams["text"].feed(delta.text), streams["reasoning"].feed(delta.reasoning))
    if safe != Delta():
        listener(safe)


@functools.lru_cache(maxsize=1)
def warn_of_unknown_cost(guard: Guard) -> None:
    log.warning("%r cannot see what this call costs; its cost limits count only what `guard.charge` is told", guard)
