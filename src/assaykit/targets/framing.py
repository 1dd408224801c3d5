"""Splits a stream's bytes into events, wherever its chunks happen to end."""

import zlib
from typing import Protocol

from assaykit.core.errors import Unanswered

MAX_EVENT_BYTES = 64 * 2**20
Event = tuple[str, bytes]  # its name, if the framing has names, and its data


class Framing(Protocol):
    def feed(self, chunk: bytes) -> list[Event]: ...

    def end(self) -> list[Event]:
        """What is left when the stream closes."""
        ...


class Lines:
    """One event to a line, as in NDJSON."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Event]:
        return self._events(self._lines(chunk))

    def end(self) -> list[Event]:
        return self._events([bytes(self._partial), b""])

    def _events(self, lines: list[bytes]) -> list[Event]:
        return [("", line) for line in lines if line.strip()]

    def _lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        split_crlf, self._after_cr = self._after_cr and chunk.startswith(b"\n"), chunk.endswith(b"\r")
        lines = (chunk[1:] if split_crlf else chunk).splitlines()
        rest = b"" if chunk.endswith((b"\n", b"\r")) else lines.pop()
        if lines and self._partial:
            lines[0], self._partial = bytes(self._partial + lines[0]), bytearray()
        self._partial += rest
        _limit(len(self._partial))
        return lines


class ServerSentEvents(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._name = ""
        self._data = bytearray()  # each line with its end

    def _events(self, lines: list[bytes]) -> list[Event]:
        events = []
        for line in lines:
            field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
            if field == b"data":
                self._data += value.removeprefix(b" ") + b"\n"
            elif field == b"event":
                self._name = value.strip().decode(errors="replace")
            elif not line:
                if self._data:
                    events.append((self._name, bytes(self._data[:-1])))
                self._name, self._data = "", bytearray()
        _limit(len(self._data))
        return events


class AwsEventStream:
    """Frames of: total length, header length, CRC, headers, payload, CRC."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        self._buffer += chunk
        events = []
        while len(self._buffer) >= 12:
            _check(self._buffer[:12])
            if len(self._buffer) < (size := _limit(int.from_bytes(self._buffer[:4]))):
                break
            frame = bytes(self._buffer[: max(size, 12)])
            del self._buffer[: len(frame)]
            _check(frame)
            payload_at = 12 + int.from_bytes(frame[4:8])
            names = _text_headers(memoryview(frame)[12:payload_at])
            name = names.get(b":event-type") or names.get(b":exception-type") or b"exception"
            events.append((name.decode(errors="replace"), frame[payload_at:-4] or b"{}"))
        return events

    def end(self) -> list[Event]:
        return []


def _text_headers(block: memoryview) -> dict[bytes, bytes]:
    found = {}
    while len(block) > (kind_at := 1 + block[0] if block else 0):
        name, kind, block = block[1:kind_at], block[kind_at], block[kind_at + 1 :]
        if kind in (6, 7):  # bytes and text, which carry their length
            end = 2 + int.from_bytes(block[:2])
            found[bytes(name)], block = bytes(block[2:end]), block[end:]
        else:
            block = block[{2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}.get(kind, 0) :]
    return found


def _check(part: bytes | bytearray) -> None:
    if zlib.crc32(part[:-4]) != int.from_bytes(part[-4:]):
        raise Unanswered("the stream is corrupt")


def _limit(size: int) -> int:
    if size > MAX_EVENT_BYTES:
        raise Unanswered(f"an event in the stream is over the limit of {MAX_EVENT_BYTES >> 20} MiB")
    return size
