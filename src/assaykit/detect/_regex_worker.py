"""Matches patterns for `jsregex`, in a process that ends itself when a pattern runs away."""

import faulthandler
import functools
import marshal
import signal
import sys

import regress


def spans(regex: regress.Regex, text: str, every: bool) -> list[tuple[int, int]]:
    """Where `regex` matches, in UTF-8 bytes."""
    matches = (regex.find_iter(text) or ()) if every else filter(None, [regex.find(text)])
    return [(match.range().start, match.range().stop) for match in matches]


def serve(limit_s: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    compiled = functools.lru_cache(regress.Regex)
    while header := sys.stdin.buffer.read(8):
        source, flags, text, every = marshal.loads(sys.stdin.buffer.read(int.from_bytes(header)))
        # The engine holds the GIL and cannot be interrupted, but this watchdog needs neither.
        faulthandler.dump_traceback_later(limit_s, exit=True)
        found = spans(compiled(source, flags), text, every)
        faulthandler.cancel_dump_traceback_later()
        marshal.dump(found, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(float(sys.argv[1]))
