"""The files of a new project, and the schemas that editors use to complete them."""

import re
from pathlib import Path
from typing import Any

import msgspec

from assaykit.core.errors import AssayError
from assaykit.files.config import CONFIG_NAMES, Config
from assaykit.files.scenario_format import ScenarioFile
from assaykit.sdk.exports import write_file

_TEMPLATES = Path(__file__).with_name("templates")


def init(folder: Path, project: str, model: str, force: bool, with_env: bool) -> list[tuple[Path, bool]]:
    """Each file, and whether it was written. An existing `.env` is only ever added to."""
    config = next((folder / name for name in CONFIG_NAMES if (folder / name).exists()), folder / CONFIG_NAMES[0])
    values = {"PROJECT": project, "MODEL": model}
    done = []
    for file, template in ((config, "assaykit.yaml"), (folder / "scenarios" / "example.yaml", "example.yaml")):
        if writable := force or not file.exists():
            text = (_TEMPLATES / template).read_text("utf-8")
            write_file(
                file, [re.sub("PROJECT|MODEL", lambda name: msgspec.json.encode(values[name[0]]).decode(), text)]
            )
        done.append((file, writable))
    if with_env:
        done.append((folder / ".env", _add_line(folder / ".env", "OPENAI_API_KEY=", rb"(export +)?OPENAI_API_KEY\b")))
        done.append((folder / ".gitignore", _add_line(folder / ".gitignore", ".env", rb"/?\.env\*?\s*$")))
    return done


def json_schema(kind: str) -> dict[str, Any]:
    schema = msgspec.json.schema(Config if kind == "config" else ScenarioFile)
    definitions = schema["$defs"]
    for definition in definitions.values():
        properties = definition.get("properties", {})
        if "description" not in properties or "type" not in properties:  # only a check refuses every unknown key
            definition["patternProperties"] = {r"^(x-|[._$])": {}}
        if "variables" in properties:
            properties["variables"] = {
                "type": "object",
                "additionalProperties": {"type": ["string", "number", "boolean"]},
            }
    root = definitions.pop(schema["$ref"].rpartition("/")[2])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def _add_line(file: Path, line: str, present: bytes) -> bool:
    try:
        content = file.read_bytes() if file.exists() else b""
        if re.search(rb"(?m)^(\xef\xbb\xbf)?" + present, content):
            return False
        with file.open("ab") as stream:
            stream.write((b"\n" if content and not content.endswith(b"\n") else b"") + line.encode() + b"\n")
    except OSError as error:
        raise AssayError(f"cannot write {file}: {error.strerror}") from None
    return True
