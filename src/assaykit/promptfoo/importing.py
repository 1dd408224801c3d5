"""From a config's path to a scenario file on disk."""

from pathlib import Path
from typing import NamedTuple

from assaykit.core.errors import AssayError
from assaykit.promptfoo.converting import Conversion, convert, slug
from assaykit.promptfoo.source import Files
from assaykit.promptfoo.writing import as_yaml
from assaykit.sdk.exports import write_file
from assaykit.sdk.project import Project, shortest

_USUAL = "promptfooconfig"


class Imported(NamedTuple):
    file: Path
    conversion: Conversion


def import_config(config: Path, folder: Path | None, name: str | None, force: bool) -> Imported:
    """`config` may be the folder that holds it."""
    if config.is_dir():
        usual = [config / f"{_USUAL}.{ending}" for ending in ("yaml", "yml", "json")]
        config = next(filter(Path.is_file, usual), usual[0])
    files = Files(config)
    own = slug(config.stem.removeprefix(_USUAL)) or slug(config.resolve().parent.name) or "promptfoo"
    conversion = convert(files.config, name or own)
    if folder is None:
        project = Project()
        folder = shortest(project.root / project.config.scenarios_dir)
    file = folder / f"{slug(name or '') or own}.yaml"
    if file.exists() and files.has_read(file):
        raise AssayError(f"{file} is one of the files being imported; give another --name or --output")
    if (file.exists() or file.is_symlink()) and not force:
        raise AssayError(f"{file} exists; give another --name, or --force to replace it")
    comments = [f"Written by `akit import promptfoo`, from {config.name}."]
    if conversion.losses:
        comments.append("Each `todo` marks what could not be translated, and is an error until you settle it.")
    comments += [f"Note: {note}" for note in conversion.notes]
    return Imported(write_file(file, [as_yaml(conversion.data, comments)]), conversion)
