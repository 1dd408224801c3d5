"""Images in prompts."""

import base64
import functools
import re
from pathlib import Path

from assaykit.core.errors import remedy_for

MAX_BYTES = 20 * 2**20
_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"(?s)RIFF....WEBP"}


@functools.lru_cache(maxsize=64)
def image_url(reference: str, folder: Path) -> str:
    """A URL as it is, or a file as a `data:` URL. Raises ValueError for a file that is no image."""
    if reference.startswith(("data:", "http://", "https://")):
        return reference
    try:
        with (folder / reference).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read the image {reference}: {error.strerror}; {remedy_for(error)}") from None
    kind = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, content)), None)
    if not kind or len(content) > MAX_BYTES:
        raise ValueError(f"{reference} must be a PNG, JPEG, GIF or WebP image of at most {MAX_BYTES >> 20} MiB")
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
