"""A program as a target: one process for each call, and no shell."""

import asyncio
import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from assaykit.core.conversation import File, Reply, Request
from assaykit.core.errors import AssayError, CallError, Transient
from assaykit.core.json import NOT_JSON, not_json, parse_json
from assaykit.core.processes import APART, end_family
from assaykit.core.text import well_formed
from assaykit.targets.apps import folders
from assaykit.targets.apps.app import App, checked
from assaykit.targets.apps.block import used_names
from assaykit.targets.apps.reading import answer_at, steps_of, text_reply
from assaykit.targets.apps.template import PLACEHOLDER, Values, as_text, data_template, expanded, text_template

MAX_OUTPUT_BYTES = 16 * 2**20
_KEPT_ERROR_BYTES = 4000
_DRAIN_S = 2


class CommandTarget(App):
    """The prompt goes to standard input unless an argument takes it. The answer is standard output."""

    kind = "command"
    how_to_take = 'put "{{NAME}}" in its `command` or `input`'

    def __init__(self, command: Sequence[str], *, folder: Path | None = None, **settings: Any) -> None:
        if isinstance(command, str):
            raise AssayError("give `command` as a list of arguments, such as [python, app.py]; no shell splits it")
        block = checked(command=tuple(command), **settings)
        takes, given = used_names(block), block.input
        if not takes & {"prompt", "messages"}:
            takes, given = takes | {"prompt"}, "{{prompt}}"
        self.folder = (folder or Path.cwd()).absolute()
        words = [Path(word).name for word in command[:2] if not word.startswith(("-", "{{"))]
        super().__init__(block, " ".join(words), takes)
        program = expanded(command[0])
        is_path = os.sep in program or "/" in program
        if not (found := shutil.which(str(self.folder / program) if is_path else program)):
            raise AssayError(
                f"cannot run `{command[0]}`: it is not on PATH, or is not an executable file; "
                "install it, or give its path"
            )
        is_batch = sys.platform == "win32" and found.lower().endswith((".bat", ".cmd"))
        if is_batch and any(map(PLACEHOLDER.search, command[1:])):
            raise AssayError(f"{found} is a batch file, whose arguments Windows would run; put the text in `input`")
        self._program = os.path.abspath(found)  # noqa: PTH100  (resolving a link would leave its virtual environment)
        self._arguments = [text_template(argument) for argument in command[1:]]
        before_separator = command[1 : command.index("--")] if "--" in command else command[1:]
        self._exposed = [index for index, word in enumerate(before_separator) if PLACEHOLDER.fullmatch(word)]
        self._input = data_template(given)
        self._path = None if block.reply is None else steps_of(block.reply)

    async def answer(self, request: Request, values: Values) -> Reply:
        arguments = [fill(values) for fill in self._arguments]
        if any(arguments[index].startswith("-") for index in self._exposed):
            raise CallError('the text starts with "-" and would be read as an option; put "--" before its argument')
        given = well_formed(as_text(self._input(values))).encode()
        if request.files is None:
            return self._reply(await self._output(arguments, given, self.folder))
        output, written = await self._in_clean_folder(request.files, arguments, given)
        reply = Reply("") if written and not output.strip() else self._reply(output)
        return replace(reply, metadata=(reply.metadata or {}) | {"files": written}) if written else reply

    async def _in_clean_folder(
        self, files: Sequence[File], arguments: list[str], given: bytes
    ) -> tuple[str, dict[str, str]]:
        """Its output, and the files that it wrote."""
        inside = {file.path for file in files}
        for index, word in enumerate((self.block.command or ())[1:]):  # such as its script, which stays where it is
            is_typed = not PLACEHOLDER.search(word) and arguments[index] not in inside
            if is_typed and os.path.isfile(beside := self.folder / arguments[index]):  # noqa: PTH113  (never raises)
                arguments[index] = str(beside)
        try:
            with tempfile.TemporaryDirectory(prefix="akit-", ignore_cleanup_errors=True) as name:
                await asyncio.to_thread(folders.fill, Path(name), files)
                output = await self._output(arguments, given, Path(name), os.environ | {"PWD": name, "OLDPWD": name})
                return output, await asyncio.to_thread(folders.changes, Path(name), files)
        except OSError as error:
            raise CallError(f"cannot use the command's folder: {error}") from None

    def _reply(self, output: str) -> Reply:
        if not output.strip():
            raise CallError("the command printed nothing; have it print its answer on standard output")
        if self._path is None:
            return text_reply(output.rstrip("\r\n"))
        if (document := parse_json(output)) is NOT_JSON:
            raise CallError(
                f"the command's output is {not_json(output)}, so `reply` cannot be found in it; remove `reply`"
            )
        return self.with_context(answer_at(document, self._path), document)

    async def _output(self, arguments: list[str], given: bytes, folder: Path, env: dict[str, str] | None = None) -> str:
        child = _Child()
        if sys.platform == "win32":  # where Python would read and write its pipes in a legacy encoding
            env = {"PYTHONIOENCODING": "utf-8", **(env or os.environ)}
        try:
            try:
                transport, _ = await asyncio.get_running_loop().subprocess_exec(
                    lambda: child, self._program, *arguments, cwd=folder, env=env, **APART
                )
            except (OSError, ValueError) as error:
                raise CallError(f"cannot start the command: {error}") from None
            stdin = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            if not stdin.is_closing():
                stdin.write(given)
                stdin.write_eof()
            await child.exited.wait()
        finally:
            await child.finish()
        if child.overflowed:
            raise CallError(f"the command printed over {MAX_OUTPUT_BYTES >> 20} MiB and was stopped")
        if status := transport.get_returncode():
            ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            raise Transient(f"the command {ending}\n{child.complaint}".rstrip())
        return child.output.decode("utf-8-sig", "replace").replace(os.linesep, "\n")


class _Child(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = bytearray()
        self.overflowed = False
        self.exited = asyncio.Event()
        self._errors = b""
        self._closed = asyncio.Event()
        self._transport: asyncio.SubprocessTransport | None = None

    @property
    def complaint(self) -> str:
        """The end of standard error. A cut starts between words, so that half a credential cannot pass the scrubber."""
        text = self._errors.decode(errors="replace")
        return text if len(self._errors) < _KEPT_ERROR_BYTES else "… " + "".join(text.split(maxsplit=1)[1:])

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._errors = (self._errors + data)[-_KEPT_ERROR_BYTES:]
        elif len(self.output) + len(data) <= MAX_OUTPUT_BYTES:
            self.output += data
        else:
            self.overflowed = True
            self.exited.set()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, error: Exception | None) -> None:
        self._closed.set()

    async def finish(self) -> None:
        """End the process and all that it started, and read what they left in the pipes."""
        if self._transport is None:
            return
        end_family(self._transport.get_pid())
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_S):
                    await self._closed.wait()
        finally:
            self._transport.close()
