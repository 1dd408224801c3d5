"""Text for a terminal: colour when a person is watching, and never a control character from outside."""

import os
import re
import sys
from typing import TextIO

_COLOURS = {"pass": "32", "fail": "31", "error": "33", "warning": "33", "skip": "2", "dim": "2", "bold": "1"}
# Control characters, direction overrides, and the openers of commands that CI services find anywhere in a line.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]|(?<=##)\[|(?<=##vso)\[")


def printable(text: str) -> str:
    return _UNSAFE.sub(_escaped, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _escaped(char: re.Match[str]) -> str:
    code = ord(char[0])
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"


def _takes_escapes(terminal: TextIO) -> bool:
    if sys.platform == "win32":  # whose console must be asked to, and where NUL passes for a terminal
        import ctypes
        import msvcrt

        try:
            console, mode = ctypes.c_void_p(msvcrt.get_osfhandle(terminal.fileno())), ctypes.c_ulong()
        except OSError:  # an editor's console
            return False
        system, virtual_terminal = ctypes.windll.kernel32, 0x4
        is_console = system.GetConsoleMode(console, ctypes.byref(mode))
        return bool(is_console and system.SetConsoleMode(console, mode.value | virtual_terminal))
    return os.environ.get("TERM") != "dumb"


class Style:
    def __init__(self, stream: TextIO | None) -> None:
        self.watched = stream is not None and stream.isatty() and _takes_escapes(stream)
        self._coloured = self.watched and not os.environ.get("NO_COLOR")
        self._stream = stream

    @property
    def width(self) -> int | None:
        if not (self._stream and self.watched):
            return None
        try:
            return os.get_terminal_size(self._stream.fileno()).columns or 80
        except OSError:  # an editor's console, which only acts as a terminal
            return 80

    def __call__(self, text: str, *looks: str) -> str:
        return f"\x1b[{';'.join(_COLOURS[look] for look in looks)}m{text}\x1b[0m" if self._coloured else text
