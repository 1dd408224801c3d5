"""Counts what a run spends, and lets no call start once the run has stopped."""

import asyncio

from assaykit.core.conversation import Reply
from assaykit.core.errors import Halt, Interrupted, OverBudget
from assaykit.core.run import Spend


class Meter:
    def __init__(self, spend: Spend, budget_usd: float | None) -> None:
        self.spend = spend
        self.budget_usd = budget_usd
        self.in_flight = 0
        self.halt: Halt | None = None
        self.halted = asyncio.Event()
        self.blind_to: str | None = None  # what spent an unknown amount

    def stop(self, halt: Halt) -> None:
        """The first reason given stands, unless the user then interrupts."""
        if self.halt is None or isinstance(halt, Interrupted):
            self.halt = halt
        self.halted.set()

    def admit(self) -> None:
        """Raises `Halt` if no further call may be made."""
        if self.budget_usd is not None and self.halt is None:
            if self.blind_to:
                self.stop(OverBudget(f"{self.blind_to} reports no token counts, so the budget cannot be kept"))
            elif round(self.spend.known_usd, 12) >= self.budget_usd:
                self.stop(OverBudget(f"the budget of ${self.budget_usd:.10g} is spent"))
        if self.halt:
            raise Halt(str(self.halt))

    def charge(self, model: str, reply: Reply) -> None:
        self.spend.add(reply)
        if reply.cost_usd is None:
            self.blind_to = model
