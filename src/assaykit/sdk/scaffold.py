"""The files of a new project, and the schemas that editors use to complete them."""

import re
from pathlib import Path
from typing import Any

import msgspec

from assaykit.checks.catalog import own_checks
from assaykit.core.check import Check
from assaykit.core.errors import AssayError, remedy_for
from assaykit.drivers.simulator import UserSimulator
from assaykit.files.config import CONFIG_NAMES, Config
from assaykit.files.conform import EXACT
from assaykit.files.full_format import FullFile
from assaykit.files.scenario_format import Strict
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
    schema = msgspec.json.schema(Config if kind == "config" else FullFile)
    definitions = schema["$defs"]
    exact = {each.__name__ for each in EXACT} | {each.__name__ for each in Strict.__subclasses__()}
    for name, definition in definitions.items():
        properties = definition.get("properties", {})
        if name == UserSimulator.__name__ or {"description", "type"} <= properties.keys():
            _allow_snake_case(definition)
        elif name not in exact:
            definition["patternProperties"] = {r"^(x-|[._$])": {}}
        if "variables" in properties and "type" not in properties:
            properties["variables"] = {
                "type": "object",
                "additionalProperties": {"type": ["string", "number", "boolean"]},
            }
    if kind != "config":
        definitions["FullCase"]["anyOf"] = _one_of(["prompt", "expected"], ["output", "expected"], ["turns"], ["skip"])
        definitions["FullCase"]["not"] = {"required": ["prompt", "turns"]}
        definitions["TurnEntry"]["anyOf"] = _one_of(["prompt"], ["simulate"], ["escalate"], ["attack"], ["output"])
        _share_checks(definitions)
    root = definitions.pop(schema["$ref"].rpartition("/")[2])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def _one_of(*keys: list[str]) -> list[dict[str, list[str]]]:
    return [{"required": each} for each in keys]


def _allow_snake_case(definition: dict[str, Any]) -> None:
    """As patterns, which editors accept but do not offer."""
    for key, shape in definition["properties"].items():
        if (snake := re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), key)) != key:
            definition.setdefault("patternProperties", {})[f"^{snake}$"] = shape
            if key in definition["required"]:
                definition["required"].remove(key)
                definition.setdefault("allOf", []).append({"anyOf": [{"required": [key]}, {"required": [snake]}]})


def _share_checks(definitions: dict[str, Any]) -> None:
    """List the checks once, with those of installed plugins, where msgspec lists them at each use."""
    plugins = [_own_check(*each, f"Plugin{at}", definitions) for at, each in enumerate(own_checks().items())]
    pending: list[Any] = list(definitions.values())
    while pending:
        if isinstance(node := pending.pop(), dict) and isinstance(node.get("discriminator"), dict):
            definitions["Check"] = {"anyOf": node.pop("anyOf") + plugins}
            del node["discriminator"]
            node["$ref"] = "#/$defs/Check"
        elif isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node


def _own_check(kind: str, check: type[Check], prefix: str, definitions: dict[str, Any]) -> dict[str, Any]:
    try:
        (root,), parts = msgspec.json.schema_components([check], ref_template=f"#/$defs/{prefix}{{name}}")
    except TypeError:  # it has a field that only Python can give
        return {"type": "object", "required": ["type"], "properties": {"type": {"const": kind}}}
    definitions.update({prefix + name: part for name, part in parts.items()})
    own = definitions[root["$ref"].rpartition("/")[2]]
    own["properties"]["type"] = {"const": kind}
    _allow_snake_case(own)
    return root


def _add_line(file: Path, line: str, present: bytes) -> bool:
    try:
        content = file.read_bytes() if file.exists() else b""
        if re.search(rb"(?m)^(\xef\xbb\xbf)?" + present, content):
            return False
        with file.open("ab") as stream:
            stream.write((b"\n" if content and not content.endswith(b"\n") else b"") + line.encode() + b"\n")
    except OSError as error:
        raise AssayError(f"cannot write {file}: {error.strerror}; {remedy_for(error)}") from None
    return True
