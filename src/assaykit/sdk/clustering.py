"""Finds what a plan needs on a cluster's workers, and starts them with it."""

import contextlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from assaykit.checks.combined import leaves
from assaykit.checks.custom import FnCheck, is_users
from assaykit.core.check import Check
from assaykit.core.errors import AssayError
from assaykit.core.model import Model
from assaykit.core.plan import Plan
from assaykit.core.values import name_of
from assaykit.detect.masking import Scrubber
from assaykit.engine.cluster import luggage
from assaykit.engine.cluster.connection import connected
from assaykit.files.functions import LOADED, load_attribute, module_file
from assaykit.sdk.project import Project
from assaykit.targets.apps import CommandTarget, HttpTarget
from assaykit.targets.apps.template import texts_in
from assaykit.targets.fleet import Fleet
from assaykit.targets.meter import Meter
from assaykit.targets.providers import PROVIDERS

if TYPE_CHECKING:
    from assaykit.engine.cluster.crew import Cluster
    from assaykit.engine.cluster.pickling import Recipe

_AWS = "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_PROFILE AWS_EC2_METADATA_DISABLED"


@contextlib.contextmanager
def open_cluster(project: Project, plan: Plan, address: str, most: int) -> Iterator["Cluster"]:
    """A worker for each CPU, up to `most`, each ready to call the plan's targets and the user's functions."""
    with connected(address):
        from assaykit.engine.cluster import worker
        from assaykit.engine.cluster.crew import Cluster
        from assaykit.engine.cluster.placing import is_sent

        models = [model for model in dict.fromkeys(plan.models) if is_sent(model)]
        code = _code_in(plan)
        objects = [*models, *code]
        recipes: dict[int, Recipe] = {id(each): (worker.shipped, (at,)) for at, each in enumerate(objects)}
        # Equal models are one to the fleet, but each cast may hold its own copy.
        recipes |= {id(each): recipes[id(models[models.index(each)])] for each in plan.models if is_sent(each)}
        cluster = Cluster(*_shipment(project, models, code), recipes, Scrubber(plan.secrets))
        with contextlib.closing(cluster):
            cluster.start(most)
            yield cluster


@contextlib.contextmanager
def fleet_on(project: Project, plan: Plan, address: str, meter: Meter) -> Iterator[Fleet]:
    with open_cluster(project, plan, address, min(plan.size, plan.concurrency or plan.size)) as cluster:
        from assaykit.engine.cluster.placing import ClusterFleet

        with contextlib.closing(ClusterFleet(plan, meter, cluster)) as fleet:
            yield fleet


def _code_in(plan: Plan) -> list[Any]:
    """The user's functions and checks, each once."""
    found: list[Any] = [function for cast in plan.casts for function in cast.functions.values()]
    for case in plan.examples():
        found += [check.fn if type(check) is FnCheck else check for check in filter(is_users, leaves(case.checks))]
        for move in case.script.moves if case.script else ():
            if type(move.answerer).__name__ == "Spying":
                raise AssayError(
                    "WithSpy patches this process alone, so it cannot be used on a cluster; run this without one"
                )
            bound = (move.answerer, getattr(move.inputs, "source", None))
            found += [each.func for each in bound if each and hasattr(each, "func")]
    return list({id(each): each for each in found}.values())


def _shipment(project: Project, models: list[Model], code: list[Any]) -> tuple[Any, Any]:
    """With the archive of its files."""
    from assaykit.engine.cluster import worker

    apps = [model.app for model in models if model.app]
    texts = [text for app in apps for text in texts_in(list(_settings_of(app).values()))]
    texts += [_AWS] * any(model.protocol == "bedrock" for model in models)
    certificates = [*(model.ca_file for model in models), *(app.block.ca_file for app in apps)]
    files = [Path(file).absolute() for file in certificates if file]
    folder, imports, named_in = None, [], []
    if code or any(app.kind != "http" for app in apps):
        folder, imports = Path.cwd(), _own_imports()
        folders = {project.root, *imports, *(app.folder for app in apps if isinstance(app, CommandTarget))}
        loaded = [each[1:] for each in LOADED.values()]
        folders |= {file.parent for each in loaded if _may_lie_outside(each[0]) and (file := module_file(*each))}
        files += luggage.files_in(folders, [project.store_folder])
        named_in = [*files, folder / ".env", project.root / ".env"]
        texts += [name for each in PROVIDERS.values() for name in (*each.keys, *each.url_variables)]
    shipment = worker.Shipment(
        f"assaykit-{os.urandom(12).hex()}",
        luggage.variables_named(named_in, texts),
        folder,
        imports,
        # Loading `run_alone` loads the SDK, which a check needs for `super().run(trace)`.
        _pickled([*models, *code, getattr(Check, "run_alone", None) if code else None], apps),
    )
    return shipment, luggage.packed(dict.fromkeys(files))


def _may_lie_outside(reference: str) -> bool:
    return ".." in reference or Path(reference).is_absolute()


def _own_imports() -> list[Path]:
    """The folders on the import path that are no part of Python, of what is installed, or of assaykit."""
    installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "scripts")]
    folders = dict.fromkeys(Path(entry).absolute() for entry in sys.path)
    return [
        folder
        for folder in folders
        if folder.is_dir() and not any(map(folder.is_relative_to, installed)) and folder != Path(__file__).parents[2]
        if {"site-packages", "dist-packages"}.isdisjoint(folder.parts) and not (folder / "akit").is_file()
    ]


def _pickled(objects: list[Any], apps: list[Any]) -> bytes:
    """What was loaded by name is loaded by name again, so it need not be something that can be pickled."""
    from assaykit.engine.cluster.pickling import dumps

    recipes: dict[int, Recipe] = {}
    for app in apps:
        if type(app) in (CommandTarget, HttpTarget):
            certificate = app.block.ca_file and Path(app.block.ca_file).absolute()
            recipes[id(app)] = _rebuilt, (_settings_of(app), getattr(app, "folder", None), certificate)
    recipes |= {id(value): (_loaded, (reference, folders)) for value, reference, folders in LOADED.values()}
    try:
        return dumps(objects, recipes)
    except Exception:
        for each in objects:
            try:
                dumps(each, recipes)
            except Exception as error:
                raise AssayError(
                    f"{each.label if isinstance(each, Model) else name_of(each)} cannot be sent to the workers: "
                    f"{error}. Make that object in a module of its own, and give a function of that module"
                ) from None
        raise


def _settings_of(app: Any) -> dict[str, Any]:
    return {key: value for key, value in asdict(app.block).items() if value is not None}


def _loaded(reference: str, folders: list[Path]) -> Any:
    from assaykit.engine.cluster.worker import here

    module, _, name = reference.rpartition(":")
    if (file := Path(module)).is_absolute():
        reference = f"{here(file.resolve())}:{name}"
    return load_attribute(reference, list(map(here, folders)))


def _rebuilt(settings: dict[str, Any], folder: Path | None, certificate: Path | None) -> Any:
    from assaykit.engine.cluster.worker import here

    if folder:
        return CommandTarget(folder=here(folder), **settings)
    settings["ca_file"] = certificate and str(here(certificate))
    return HttpTarget(**settings)
