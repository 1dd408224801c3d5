"""The project that a command runs in: its folder, config, environment and store."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from assaykit.core.errors import AssayError, NoStore, missing_extra
from assaykit.core.settings import Options
from assaykit.files.config import Config, Storage, find_config, read_config
from assaykit.files.document import Document
from assaykit.files.environment import Environment
from assaykit.files.issues import InvalidFile, Issue
from assaykit.store.database import Database
from assaykit.store.folder import FILE_NAME
from assaykit.store.sqlite import Sqlite
from assaykit.store.store import Store

STORE_FOLDER = ".assaykit"
_SUPABASE_STEPS = (
    "In its dashboard press Connect, and copy the transaction pooler's URL "
    "(postgresql://postgres.PROJECT:PASSWORD@….pooler.supabase.com:6543/postgres) into DATABASE_URL. "
    "Then set `storage: {type: postgres, url: '${DATABASE_URL}'}`"
)


class Project:
    def __init__(self, config_path: str | None = None, bare: bool = False) -> None:
        """`config_path` replaces the config file that would be found, but does not move the project.

        A `bare` project reads no file at all.
        """
        self.is_bare = bare
        found = None if bare else find_config(Path.cwd())
        self.root = found.parent if found else Path.cwd()
        self.environment = Environment([] if bare else [Path.cwd(), self.root])
        self.config_file: Path | None = None
        self.config = Config()
        self.warnings: list[Issue] = []
        if file := Path(config_path) if config_path else found:
            self.use_config(file)

    def redacts(self, options: Options) -> bool:
        redaction = self.config.redaction
        return bool(options.redact or options.redact_patterns or (redaction and redaction.enabled))

    def use_config(self, file: Path) -> None:
        if not file.is_file():
            raise AssayError(f"the config file {file} does not exist; check the path, or start one with `akit init`")
        document = Document(shortest(file))
        if not (config := read_config(document, self.environment)):
            raise InvalidFile(document.errors)
        self.config_file, self.config, self.warnings = file, config, document.issues
        self.environment.secrets |= passwords_in((config.storage and config.storage.url) or "")

    @property
    def name(self) -> str:
        return self.config.project or os.environ.get("ARTEMIS_PROJECT") or "default"

    @property
    def config_source(self) -> str:
        return self.config_file.name if self.config_file else "default"

    @property
    def store_folder(self) -> Path:
        """With PostgreSQL, it holds only the results that wait for the server."""
        storage = self.config.storage
        folder = (storage and storage.base_path) or os.environ.get("ARTEMIS_STORAGE_PATH") or STORE_FOLDER
        return shortest(self.root / Path(folder).expanduser())

    @property
    def store_place(self) -> Path | str:
        """A folder, or a database's URL."""
        storage = self.config.storage or Storage()
        url = (storage.url or "").strip()
        if storage.type == "local" or not (storage.type or url):
            return self.store_folder
        if not url.startswith("postgres") and (storage.type == "supabase" or ".supabase.co" in url):
            raise AssayError(f"{self.config_source}: Supabase is reached through its database. {_SUPABASE_STEPS}")
        if not url:
            raise AssayError(
                f"{self.config_source}: `storage.url` is missing, or the variable that it names is not set; "
                "give the database's URL"
            )
        return url

    @property
    def store_notices(self) -> list[str]:
        """Applications set these variables for their own use too, so they move no store and are remarked on once."""
        is_set = os.environ.get("SUPABASE_URL") and os.environ.get("SUPABASE_ANON_KEY")
        if not is_set or self.config.storage or (self.store_folder / FILE_NAME).exists():
            return []
        return [f"SUPABASE_URL is set, but runs are kept in {self.store_folder}. To use Supabase: {_SUPABASE_STEPS}"]

    def open_store(self, place: Path | str | None = None) -> Store:
        """The project's store, or the one at `place`. It is made if it does not exist."""
        return self._store(place or self.store_place, create=True)

    def existing_store(self, place: Path | str | None = None) -> Store:
        return self._store(place or self.store_place, create=False)

    def _store(self, place: Path | str, create: bool) -> Store:
        if isinstance(place, str):
            return Store(_postgres(place, create), self.store_folder, self.name)
        if not (create or (place / FILE_NAME).exists()):
            raise NoStore(place)
        may_be_shared = place == self.store_folder and not place.resolve().is_relative_to(self.root)
        return Store(Sqlite(place), place, self.name if may_be_shared else None)

    def relative(self, path: str | Path) -> str:
        """A path to store: it still holds if the project moves, or the next command runs in a subfolder."""
        absolute = Path(os.path.abspath(path))  # noqa: PTH100
        return absolute.relative_to(self.root).as_posix() if absolute.is_relative_to(self.root) else str(absolute)


def passwords_in(url: str) -> set[str]:
    """What to mask of a database's URL. A short password, or one such as `postgres`, is masked only within it."""
    found = re.findall(r"://[^:]*(:(.+)@)", url) + re.findall(r"[?&](\w*password=([^&]+))", url)
    bare = {each for _, password in found for each in (password, unquote(password))}
    return {within for within, _ in found} | {each for each in bare if len(each) >= 8 and each != "postgres"}


def _postgres(url: str, create: bool) -> Database:
    try:
        from assaykit.store.postgres import Postgres
    except ImportError:
        raise missing_extra("a PostgreSQL store", "postgres") from None
    return Postgres.open(url, create)


def shortest(path: Path) -> Path:
    """The path as a user in the current folder would type it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def user_cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(base or os.path.expanduser("~/.cache"), "assaykit")  # noqa: PTH111
