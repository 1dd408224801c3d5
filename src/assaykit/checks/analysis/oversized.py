"""JSON that `parse_json` refuses, though it is well formed."""

import msgspec

from assaykit.core.json import MAX_DEPTH, decode_json

_SYNTAX = msgspec.json.Decoder(msgspec.Raw)


def oversized(text: str) -> str | None:
    """Why a refused text may be JSON all the same."""
    try:
        decode_json(_SYNTAX, text)
    except msgspec.DecodeError:
        return None
    except RecursionError:
        pass
    return f"it has over {MAX_DEPTH} levels or a number out of range, so it cannot be checked as JSON"
