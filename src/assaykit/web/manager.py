"""Starts, cancels and resumes runs, each in a worker."""

import asyncio
import contextlib
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from assaykit.core.generated import Generated
from assaykit.core.settings import Options, ProviderConfig
from assaykit.engine.process import run_as_main
from assaykit.reports.estimate import Calls, Estimate
from assaykit.reports.style import printable
from assaykit.scan.redteam.brief import Brief
from assaykit.scan.redteam.scan import Scan, secrets_for_resuming
from assaykit.sdk.estimate import estimate
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied
from assaykit.web import child
from assaykit.web.errors import Conflict
from assaykit.web.workers import Worker, Workers

_STOPPING_S = 3


class Quote(NamedTuple):
    """An `Estimate` without its plan."""

    trials: int
    calls: int
    cost_usd: float | None
    models: list[Calls]
    reply_tokens: int
    notices: list[str]


class RunManager:
    """Each method raises `AssayError` for whatever keeps the run from starting."""

    def __init__(self, workers: Workers, config: str | None) -> None:
        self.providers: Callable[[], dict[str, ProviderConfig]] = dict  # the saved ones; asked anew for each run
        self._workers = workers
        self._config = config
        self._own: dict[str, Worker[str]] = {}

    def estimate(self, options: Options, generated: Generated | None = None) -> Quote:
        return self._workers.call(_quote, partial(estimate, self._configured(options), self._supplied(generated)))

    def estimate_scan(self, options: Options, brief: Brief) -> Quote:
        return self._workers.call(_quote, partial(_estimate_scan, brief, self._configured(options), self._supplied()))

    def start_scan(self, options: Options, brief: Brief) -> str:
        return self._launch(partial(_start_scan, brief, self._configured(options), self._supplied()))

    def start(self, options: Options, generated: Generated | None = None) -> str:
        """Returns the run's id, once the run is in the store."""
        return self._launch(partial(Session.start, self._configured(options), self._supplied(generated)))

    def resume(self, run_id: str, retry_errors: bool = False, budget_usd: float | None = None) -> str:
        changes = self._configured(Options(budget_usd=budget_usd))
        return self._launch(partial(_resume, run_id, changes, retry_errors, self._supplied()))

    def owns(self, run_id: str) -> bool:
        return run_id in self._own and self._own[run_id].process.poll() is None

    def cancel(self, run_id: str) -> None:
        if not self.owns(run_id):
            raise Conflict(f"run {run_id} is not under way in this server; if it is elsewhere, stop it there")
        self._own[run_id].stop()
        with contextlib.suppress(subprocess.TimeoutExpired):  # so that the answer can already say how it ended
            self._own[run_id].process.wait(_STOPPING_S)

    def _launch(self, open_session: Callable[[], Session]) -> str:
        worker = self._workers.start(_carry_out, open_session)
        run_id = worker.result()
        self._own[run_id] = worker
        return run_id

    def _configured(self, options: Options) -> Options:
        return replace(options, config=self._config)

    def _supplied(self, generated: Generated | None = None) -> Supplied:
        return Supplied(generated=generated, providers=self.providers())


def _estimate_scan(brief: Brief, options: Options, supplied: Supplied) -> Estimate:
    return Scan(brief, options, supplied, keyless=True).estimate()


def _start_scan(brief: Brief, options: Options, supplied: Supplied) -> Session:
    scan = Scan(brief, options, supplied)
    asyncio.run(scan.write())
    return Session.start(scan.options, scan.supplied())


def _resume(run_id: str, changes: Options, retry_errors: bool, supplied: Supplied) -> Session:
    from assaykit.guard.protecting import guarding

    confided = secrets_for_resuming(run_id, Brief(), changes)
    return Session.resume(run_id, changes, retry_errors, supplied._replace(confided=confided, guarding=guarding))


def _quote(make: Callable[[], Estimate]) -> Quote:
    found = make()
    calls = sum(each.calls for each in found.lines)
    return Quote(found.plan.size, calls, found.cost_usd, found.lines, found.reply_tokens, found.notices)


def _carry_out(open_session: Callable[[], Session]) -> str:
    async def execute() -> None:
        loop = asyncio.get_running_loop()

        def interrupt() -> None:
            with contextlib.suppress(RuntimeError):  # it has just finished
                loop.call_soon_threadsafe(session.interrupt)

        child.line.on_stop = interrupt
        # Not before the first save, since until then a resumed run still looks as it did.
        await session.execute(lambda _: child.line.answer(session.run.id))

    with open_session() as session:
        for notice in session.notices:
            print(f"warning: {printable(notice)}", file=sys.stderr)
        session.connect()
        run_as_main(execute())
        session.exporter.write(session.report())
        return session.run.id
