"""Providers' keys and Git tokens, kept in the store under AES-256-GCM."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
from cryptography.exceptions import InvalidTag
from msgspec import Meta, Struct
from msgspec.structs import replace

from assaykit.core.errors import AssayError, NotFound, StoreError
from assaykit.core.json import as_json
from assaykit.core.settings import ProviderConfig
from assaykit.store.store import Store
from assaykit.web.errors import Conflict
from assaykit.web.master_key import NEW_VARIABLE, VARIABLES, MasterKey, file_for

Kind = Literal["provider", "git"]


class Credential(Struct, frozen=True):
    """All that may be shown of one."""

    kind: Kind
    name: str  # a provider, or a Git host
    saved_at: float
    url: str = ""
    has_secret: bool = True
    model: str = ""  # to test with, and to offer in forms
    api_version: str = ""


class WrongKey(Conflict):
    """The credentials are under a master key that is not at hand."""


class _Entry(Struct, frozen=True):
    credential: Credential
    sealed: str


class _Contents(Struct, frozen=True):
    key_id: Annotated[str, Meta(pattern="^[0-9a-f]*$")] = ""
    entries: dict[str, _Entry] = {}


class Vault:
    """It reads the store each time, so several servers may share one."""

    def __init__(self, open_store: Callable[[], Store], project: str) -> None:
        self._open_store, self._project = open_store, project
        self._given = MasterKey.from_environment(*VARIABLES)

    def credentials(self, kind: Kind) -> dict[str, Credential]:
        """By name. This needs no key."""
        found = (entry.credential for _, entry in sorted(self._read().entries.items()))
        return {each.name: each for each in found if each.kind == kind}

    def trouble(self) -> str | None:
        """Why what is saved cannot be opened, if it cannot."""
        contents = self._read()
        try:
            for entry in contents.entries.values():
                self._opened(entry, self._key_of(contents))
        except AssayError as error:
            return str(error)
        return None

    def providers(self) -> dict[str, ProviderConfig]:
        contents = self._read()
        return {
            each.name: ProviderConfig(
                api_key=self._opened(entry, self._key_of(contents)),
                base_url=each.url,
                api_version=each.api_version or None,
            )
            for entry in contents.entries.values()
            if (each := entry.credential).kind == "provider"
        }

    def git_token(self, host: str) -> str | None:
        contents = self._read()
        entry = contents.entries.get(_label("git", host))
        return self._opened(entry, self._key_of(contents)) if entry else None

    def save(self, credential: Credential, secret: str | None) -> None:
        """None keeps the secret that is there, which only its own URL can open."""
        label = _label(credential.kind, credential.name)

        def change(contents: _Contents) -> _Contents:
            key = self._key_of(contents) if contents.entries else self._at_hand(contents) or MasterKey.in_new_file()
            if secret is not None:
                entry = self._sealed(credential, secret, key)
            elif (old := contents.entries.get(label)) and old.credential.url == credential.url:
                entry = self._sealed(credential, self._opened(old, key), key)
            else:
                raise Conflict(f"`{credential.name}` was changed just now; enter its key again")
            return _Contents(key.id, contents.entries | {label: entry})

        self._change(change)

    def remove(self, kind: Kind, name: str) -> None:
        """This needs no key, so it is also the way out when that is lost."""
        if name not in self.credentials(kind):
            raise NotFound(f"nothing is saved for `{name}`")
        label = _label(kind, name)
        self._change(lambda old: replace(old, entries={key: each for key, each in old.entries.items() if key != label}))

    def rotate(self) -> tuple[MasterKey, MasterKey, int]:
        """Returns the old key, the new one, and how many are under it. Doing it again after a crash is harmless."""
        wanted, before = MasterKey.from_environment(NEW_VARIABLE), self._read()
        if not before.entries:
            raise AssayError("no credentials are saved, so any master key will do")
        keys = (wanted, self._given, MasterKey.from_file(before.key_id))
        old = next((key for key in keys if key and key.id == before.key_id), None) or self._key_of(before)
        if old is self._given and not wanted:
            raise AssayError(f"put the new key in {NEW_VARIABLE}; `openssl rand -hex 32` makes one")
        new = wanted or self._given or MasterKey.in_new_file()

        def change(contents: _Contents) -> _Contents:
            if contents.key_id == new.id:
                return contents
            if contents.key_id != old.id:
                raise Conflict("the master key was changed by someone else just now; try again")
            entries = contents.entries.items()
            return _Contents(new.id, {at: self._sealed(e.credential, self._opened(e, old), new) for at, e in entries})

        self._change(change)
        return old, new, len(before.entries)

    def _at_hand(self, contents: _Contents) -> MasterKey | None:
        return self._given or (MasterKey.from_file(contents.key_id) if contents.key_id else None)

    def _key_of(self, contents: _Contents) -> MasterKey:
        if (key := self._at_hand(contents)) and key.id == contents.key_id:
            return key
        if key and MasterKey.from_file(contents.key_id):
            raise WrongKey(
                f"the saved credentials are under a key file, not under {key.source}; "
                "unset that, or run `akit vault rotate` to move them to it"
            )
        cause = (
            f"{key.source} is not the master key of the saved credentials"
            if key
            else f"the master key of the saved credentials is not in {VARIABLES[0]} or {file_for(contents.key_id)}"
        )
        raise WrongKey(
            f"{cause}. Nothing was changed. Start again with the right key or, if it is lost, "
            "remove them all on the Providers page and enter them anew"
        )

    def _sealed(self, credential: Credential, secret: str, key: MasterKey) -> _Entry:
        return _Entry(replace(credential, has_secret=bool(secret)), key.seal(secret, self._purpose(credential)))

    def _opened(self, entry: _Entry, key: MasterKey) -> str:
        try:
            return key.open(entry.sealed, self._purpose(entry.credential))
        except (InvalidTag, ValueError):
            name = entry.credential.name
            raise Conflict(f"what is saved for `{name}` was altered in the store; enter it again") from None

    def _purpose(self, credential: Credential) -> bytes:
        """Whoever can write to the store still cannot send a secret to another address."""
        return as_json([self._project, credential.kind, credential.name, credential.url]).encode()

    def _read(self) -> _Contents:
        with self._open_store() as store:
            return _decoded(store.vault(self._project))

    def _change(self, change: Callable[[_Contents], _Contents]) -> None:
        with self._open_store() as store:
            store.change_vault(self._project, lambda text: as_json(change(_decoded(text))))


def _label(kind: Kind, name: str) -> str:
    return f"{kind} {name}"


def _decoded(text: str) -> _Contents:
    try:
        contents = msgspec.json.decode(text or "{}", type=_Contents)
    except msgspec.DecodeError:
        raise StoreError("the store's saved credentials are damaged; restore a copy of it") from None
    # By what each was sealed for, whatever it is filed under.
    entries = {_label(each.credential.kind, each.credential.name): each for each in contents.entries.values()}
    return replace(contents, entries=entries)
