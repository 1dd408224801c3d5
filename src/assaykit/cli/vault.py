"""`akit vault`."""

from importlib.util import find_spec

from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError, NoStore, missing_extra
from assaykit.core.text import counted
from assaykit.sdk.project import Project


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    if not find_spec("cryptography"):
        raise missing_extra("the vault", "web")

    from assaykit.web.master_key import NEW_VARIABLE, VARIABLES
    from assaykit.web.vault import Vault

    project = Project(flags.config)
    try:
        old, new, count = Vault(project.existing_store, project.name).rotate()
    except NoStore:
        raise AssayError("no credentials are saved here; run this in the folder of `akit serve`") from None
    print(f"{counted(count, 'credential')} {'already' if old.id == new.id else 'now'} under the key in {new.source}.")
    if new.source == NEW_VARIABLE:
        print(f"Set {VARIABLES[0]} to that key, and restart the server.")
    if old.id != new.id:
        print(f"Earlier copies of the store still need the old key, from {old.source}.")
    return 0


def parser() -> Parser:
    purpose = (
        "Encrypt the web app's saved keys and Git tokens under a new master key: that in\n"
        "ASSAYKIT_NEW_MASTER_KEY, or else a new key file."
    )
    parser = Parser("vault rotate [options]", purpose, "akit vault rotate")
    parser.add("action", choices=("rotate",), metavar="ACTION", help="rotate, which changes the master key")
    parser.share("--config")
    return parser
