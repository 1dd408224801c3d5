"""What runs in a worker's process: it takes in the user's code once, and then makes the calls that it is sent."""

import asyncio
import functools
import os
import pickle
import sys
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from assaykit.core.conversation import Reply, Request, Target
from assaykit.core.errors import AssayError, CallError, CallFault, Halt
from assaykit.core.model import Model
from assaykit.core.threads import PARTS, Parts
from assaykit.core.usercode import call_user_code, described
from assaykit.engine.cluster.luggage import remove, unpack
from assaykit.engine.cluster.pickling import dumps
from assaykit.targets.apps.hosting import Hosted
from assaykit.targets.providers import connect

Batch = list[tuple[int, bytes]]  # numbered calls, or what came of them
_TIME_TO_END_S = 0.2  # for a call that is cancelled


class Shipment(NamedTuple):
    name: str
    variables: dict[str, str]
    folder: Path | None  # the driver's current one, if there is code to run in it
    imports: list[Path]  # the folders that the user's modules are in
    objects: bytes  # pickled together, so that what they share stays shared


class _State:
    pieces: dict[int, bytes] = {}  # noqa: RUF012  (of the pickled shipment)
    files: Path | None = None
    objects: list[Any] = []  # noqa: RUF012  (a worker serves one run)
    running: dict[int, tuple[asyncio.Task[None], Parts]] = {}  # noqa: RUF012
    finished: Batch = []  # noqa: RUF012
    news = asyncio.Event()


def here(path: Path) -> Path:
    """Where one of the driver's paths is on this worker. One that was not sent stays as it is."""
    copy = _State.files / path.relative_to(path.anchor) if _State.files and path.is_absolute() else path
    return copy if copy.exists() else path


def shipped(index: int) -> Any:
    return _State.objects[index]


def hold(value: Any) -> int:
    """The index under which `shipped` gives it back."""
    _State.objects.append(value)
    return len(_State.objects) - 1


@functools.cache
def bare(model: Model) -> Target:
    """The target itself, with no retries, limits or time-out."""
    if isinstance(model.app, Hosted):
        model.app.on_abandoned = lambda parts, _: PARTS.get([]).extend(parts)
    return model.app or connect(replace(model, ca_file=model.ca_file and str(here(Path(model.ca_file)))))


async def receive(at: int, piece: bytes) -> None:
    _State.pieces[at] = piece


async def load(archive: pickle.PickleBuffer, *_: None) -> str | None:
    """What went wrong, if anything did. An error that was raised would go into Ray's logs.

    It is also given the results of `receive`, so that Ray starts it after those calls.
    """
    try:
        shipment: Shipment = pickle.loads(b"".join(_State.pieces.pop(at) for at in sorted(_State.pieces)))
        os.environ.update(shipment.variables)
        _State.files = files = unpack(archive, shipment.name)
        if shipment.folder:
            (folder := files / shipment.folder.relative_to(shipment.folder.anchor)).mkdir(parents=True, exist_ok=True)
            os.chdir(folder)
            # Ray adds the driver's own folders, which on its machine would be found in place of the copies.
            kept = [entry for entry in sys.path if Path(entry) not in (*shipment.imports, shipment.folder)]
            sys.path[:] = [*(str(here(each)) for each in shipment.imports), *kept]
        _State.objects = pickle.loads(shipment.objects)
        for each in _State.objects:
            if isinstance(each, Model):
                bare(each)
    except BaseException as error:
        return str(error) if isinstance(error, AssayError) else f"{type(error).__name__}: {error}"
    return None


async def leave(name: str) -> None:
    remove(name)


async def exchange(calls: Batch) -> Batch:
    """Start `calls`. Returns as soon as any call has ended, or when the next exchange takes over the waiting."""
    for number, call in calls:
        parts: Parts = []
        _State.running[number] = asyncio.create_task(_perform(number, call, parts)), parts
    _State.news.set()
    _State.news = asyncio.Event()
    if _State.running and not _State.finished:
        await _State.news.wait()
    finished, _State.finished = _State.finished, []
    return finished


async def cancel(number: int) -> bool:
    """Whether the call has really ended, which code on a thread cannot be made to."""
    if number not in _State.running:
        return True
    task, parts = _State.running[number]
    task.cancel()
    deadline = time.monotonic() + _TIME_TO_END_S
    while not (has_ended := task.done() and all(each.done() for each in parts)) and time.monotonic() < deadline:
        await asyncio.sleep(0.005)
    return has_ended


async def _perform(number: int, call: bytes, parts: Parts) -> None:
    PARTS.set(parts)
    outcome: tuple[Any, Exception | None]
    try:
        function, arguments = pickle.loads(call)
        outcome = await function(*arguments), None
    except (CallFault, Halt) as error:
        outcome = None, error
    except asyncio.CancelledError:
        outcome = None, CallError("the call was cancelled")
    except BaseException as error:
        outcome = None, CallError(described(error, "a worker"))
    try:
        result = dumps(outcome)
    except Exception as error:
        result = dumps((None, CallError(f"the result cannot be sent back from its worker: {error}")))
    del _State.running[number]
    _State.finished.append((number, result))
    _State.news.set()


async def answer(model: Model, request: Request) -> tuple[Reply, float, list[str]]:
    """The reply, the seconds that it took here, and the target's notes."""
    target, began = bare(model), time.monotonic()
    return await target(request), time.monotonic() - began, getattr(target, "notes", [])


async def run_code(*call: Any) -> Any:
    result = await call_user_code(*call)
    if not isinstance(result, Iterator | AsyncIterator):
        return result
    return _Leaving(_HeldIterator if isinstance(result, Iterator) else _HeldAsyncIterator, hold(result))


class _Leaving(NamedTuple):
    kind: type
    at: int

    def __reduce__(self) -> tuple[Any, ...]:
        return self.kind, (self.at,)


class _Held:
    """Stands on the driver for a generator that stays on its worker, and turns back into it there."""

    def __init__(self, index: int) -> None:
        self._index = index

    def __reduce__(self) -> tuple[Any, ...]:
        return shipped, (self._index,)


@Iterator.register
class _HeldIterator(_Held): ...


@AsyncIterator.register
class _HeldAsyncIterator(_Held): ...
