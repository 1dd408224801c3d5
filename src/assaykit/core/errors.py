"""Every error that assaykit raises on purpose. Each message is written for the user."""


class AssayError(Exception):
    """A command cannot do what was asked."""


def missing_extra(what: str, extra: str) -> AssayError:
    """The quotes are double because Windows' cmd knows no others."""
    return AssayError(f'{what} needs an extra: in the checkout, run pip install ".[{extra}]"')


def remedy_for(error: OSError) -> str:
    if isinstance(error, PermissionError):
        return "check its permissions, and that no other program has it open"
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | FileExistsError):
        return "check the path"
    return "check the path, and that its disk is writable and has room"


class NotFound(AssayError):
    """What was named does not exist."""


class StoreError(AssayError):
    """The store cannot be read or written."""


class NoStore(AssayError):
    """No run has been stored here yet."""

    def __init__(self, place: object) -> None:
        super().__init__(f"there are no runs in {place} yet; `akit run` makes one")


class StoreLocked(StoreError):
    """Another process holds the store, or its server is away; either may pass."""


class CallFault(Exception):
    """Why a call failed. `status` is the HTTP status that says so, where there is one."""

    cost_usd = 0.0  # of all its tries, where each has a price

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class CallError(CallFault):
    """One call gave no usable reply, so its trial is an `error`."""


class Unsupported(CallError):
    """The provider has no way to take something in the request."""


class Transient(CallError):
    """The same call may succeed if it is sent again."""


class Unreachable(Transient):
    """No connection could be made."""


class Unanswered(Transient):
    """The provider took the call but no usable reply came, so it may bill for it."""


class TimedOut(Unanswered):
    """No reply came in time."""


class RateLimited(Transient):
    """The provider asked for fewer calls. This never counts against a case."""


class Halt(Exception):
    """The whole run must stop. Trials under way stay unfinished, so resuming picks them up."""


class Unusable(Halt, CallFault):
    """No further call to this model can succeed: a bad key, an unknown model, a spent quota."""


class OverBudget(Halt):
    """The budget is spent."""


class Interrupted(Halt):
    """The user asked the run to stop."""


class RunawayPattern(Exception):
    """A regular expression did not finish in time."""
