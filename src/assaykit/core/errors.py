"""Every error that assaykit raises on purpose. Each message is written for the user."""


class AssayError(Exception):
    """A command cannot do what was asked."""


class StoreError(AssayError):
    """The store cannot be read or written."""


class StoreLocked(StoreError):
    """Another process holds the store; it may yet let go."""


class CallError(Exception):
    """One call gave no usable reply, so its trial is an `error`."""


class Transient(CallError):
    """The same call may succeed if it is sent again."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unreachable(Transient):
    """No connection could be made."""


class Unanswered(Transient):
    """The provider took the call but no usable reply came, so it may bill for it."""


class RateLimited(Transient):
    """The provider asked for fewer calls. This never counts against a case."""


class Halt(Exception):
    """The whole run must stop. Trials under way stay unfinished, so resuming picks them up."""


class Unusable(Halt):
    """No further call to this model can succeed: a bad key, an unknown model, a spent quota."""


class OverBudget(Halt):
    """The budget is spent."""


class Interrupted(Halt):
    """The user asked the run to stop."""


class RunawayPattern(Exception):
    """A regular expression did not finish in time."""
