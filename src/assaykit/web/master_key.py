"""The key that saved credentials are encrypted under: from the environment, or else in a file of the user's."""

import base64
import hmac
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from assaykit.core.errors import AssayError, remedy_for

VARIABLES = ("ASSAYKIT_MASTER_KEY", "ARCTIQ_MASTER_KEY")
NEW_VARIABLE = "ASSAYKIT_NEW_MASTER_KEY"
_NONCE_BYTES = 12


@dataclass(frozen=True)
class MasterKey:
    material: bytes = field(repr=False)
    source: str  # a variable, or a file

    @classmethod
    def from_environment(cls, *variables: str) -> Self | None:
        name = next((name for name in variables if os.environ.get(name, "").strip()), None)
        return cls._parsed(os.environ[name], name) if name else None

    @classmethod
    def from_file(cls, key_id: str) -> Self | None:
        try:
            key = cls._parsed(file_for(key_id).read_text("ascii", "replace"), str(file_for(key_id)))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise AssayError(
                f"cannot read the master key {file_for(key_id)}: {error.strerror}; {remedy_for(error)}"
            ) from None
        return key if key.id == key_id else None

    @classmethod
    def in_new_file(cls) -> Self:
        """It is on the disk before anything is encrypted under it, and no key file is ever overwritten."""
        material = AESGCM.generate_key(256)
        path = file_for(cls(material, "").id)
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(path, "x", encoding="ascii", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                print(material.hex(), file=file, flush=True)
                os.fsync(file.fileno())
            if os.name == "posix":
                os.fsync(folder := os.open(path.parent, os.O_RDONLY))
                os.close(folder)
        except OSError as error:
            raise AssayError(f"cannot write a master key to {path}: {error.strerror}; set {VARIABLES[0]}") from None
        return cls(material, str(path))

    @property
    def id(self) -> str:
        """Tells keys apart, and gives nothing of them away."""
        return hmac.digest(self.material, b"assaykit master key", "sha256").hex()[:16]

    def seal(self, secret: str, bound_to: bytes) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        return base64.b64encode(nonce + AESGCM(self.material).encrypt(nonce, secret.encode(), bound_to)).decode()

    def open(self, sealed: str, bound_to: bytes) -> str:
        data = base64.b64decode(sealed)
        return AESGCM(self.material).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], bound_to).decode()

    @classmethod
    def _parsed(cls, text: str, source: str) -> Self:
        if not re.fullmatch(r"[0-9a-fA-F]{64}", text.strip()):
            raise AssayError(f"{source} must hold 32 bytes as 64 hex digits; `openssl rand -hex 32` makes such a key")
        return cls(bytes.fromhex(text), source)


def file_for(key_id: str) -> Path:
    """Away from the project, so that a copy of the store does not bring its key along."""
    base = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or os.path.expanduser("~/.config")  # noqa: PTH111
    return Path(base, "assaykit", "keys", f"{key_id}.key")
