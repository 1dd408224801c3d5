"""Opens a stored run and writes its files: its JSON document, JUnit and Markdown."""

import contextlib
import importlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.reports.report import Report
from assaykit.sdk.project import Project, shortest

EXPORT_FOLDER = "artemis-exports"
_FORMATS = {"json": ("document", ".json"), "junit": ("junit", ".xml"), "markdown": ("markdown", ".md")}


class Exporter:
    """The files that a run's options and config ask for."""

    def __init__(self, project: Project, options: Options) -> None:
        output = project.config.output
        self.notices = []
        self._folders = dict.fromkeys(options.exports, project.root / (options.export_output or EXPORT_FOLDER))
        if folder := options.output or (output and output.format != "html" and output.dir):
            self._folders["json"] = project.root / folder
        if output and output.format != "json":
            self.notices.append(
                f"{project.config_source}: no HTML report is written: this version has none; try --export markdown"
            )

    def prepare(self) -> None:
        """Find out before any call is paid for whether the folders can be made."""
        for folder in self._folders.values():
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise AssayError(f"cannot make the folder {shortest(folder)}: {error.strerror}") from None

    def write(self, report: Report) -> list[Path]:
        return [export(report, kind, shortest(folder)) for kind, folder in self._folders.items()]


@contextlib.contextmanager
def open_report(reference: str, config: str | None = None) -> Iterator[Report]:
    with Project(config).existing_store() as store:
        yield Report(store, reference)


def export(report: Report, kind: str, folder: Path) -> Path:
    module, suffix = _FORMATS[kind]
    return write_file(
        folder / (report.run.id + suffix), importlib.import_module(f"assaykit.reports.{module}").render(report)
    )


def write_file(file: Path, parts: Iterable[str]) -> Path:
    """The file appears whole or not at all, since half a report could pass for a whole one."""
    draft = file.with_name(f".{file.name}.part")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="\n") as stream:
                stream.writelines(parts)
            return draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise AssayError(f"cannot write {file}: {error.strerror}") from None
