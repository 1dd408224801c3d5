"""Opens a stored run and writes its reports to files."""

import contextlib
import importlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from assaykit.core.errors import AssayError, remedy_for
from assaykit.core.settings import Options
from assaykit.reports.report import Report
from assaykit.sdk.project import Project, shortest
from assaykit.store.store import Reopened, Store

EXPORT_FOLDER = "artemis-exports"
_RENDERERS = {  # a module of `reports`, its function, and the file's suffix
    "json": ("document", "render", ".json"),
    "jsonl": ("document", "render_lines", ".jsonl"),
    "csv": ("rows", "render", ".csv"),
    "markdown": ("markdown", "render", ".md"),
    "sarif": ("sarif", "render", ".sarif"),
    "junit": ("junit", "render", ".xml"),
}
FORMATS = ("html", *_RENDERERS, "both")


def kinds_in(formats: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(kind for name in formats for kind in (("html", "json") if name == "both" else (name,))))


class Exporter:
    """The files that a run's options and config ask for."""

    def __init__(self, project: Project, options: Options) -> None:
        output = project.config.output
        files = [(kind, options.export_output or EXPORT_FOLDER) for kind in kinds_in(options.exports)]
        if folder := options.output or (output and output.dir):
            files += [(kind, folder) for kind in kinds_in([output.format if output else options.output_format])]
        self._files = dict.fromkeys((kind, project.root / folder) for kind, folder in files)

    def prepare(self) -> None:
        """Find out before any call is paid for whether the folders can be made."""
        for _, folder in self._files:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise AssayError(
                    f"cannot make the folder {shortest(folder)}: {error.strerror}; {remedy_for(error)}"
                ) from None

    def write(self, report: Report) -> list[Path]:
        return [export(report, kind, shortest(folder)) for kind, folder in self._files]


@contextlib.contextmanager
def open_report(reference: str, config: str | None = None) -> Iterator[Report]:
    with Project(config).existing_store() as store:
        yield Report(store, reference)


def export(report: Report, kind: str, folder: Path) -> Path:
    if kind == "html":
        return write_file(folder / f"{report.run.id}.html", html_of(report))
    module, function, suffix = _RENDERERS[kind]
    render = getattr(importlib.import_module(f"assaykit.reports.{module}"), function)
    return write_file(folder / (report.run.id + suffix), render(report))


def html_of(report: Report) -> Iterator[str]:
    """With its judges' calibration, if it has labels."""
    from assaykit.reports import html

    store, sections = report.source, []
    is_judged = any(info.role == "judge" for info in report.run.setup.models)
    if is_judged and isinstance(store, Store | Reopened) and store.has_labels():
        from assaykit.reports.html.calibration import calibration_section
        from assaykit.sdk.labels.calibration import calibration_of

        with store.another() as opened:
            found = calibration_of(opened, report.run.id)
        sections = [calibration_section(found)] if found.overall.labels or found.picked else []
    return html.render(report, sections)


def write_file(file: Path, parts: Iterable[str]) -> Path:
    """The file appears whole or not at all, since half a report could pass for a whole one."""
    try:
        if file.is_symlink() or (file.exists() and not file.is_file()):  # such as /dev/stdout, which must stay
            _write(file, parts)
            return file
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.part")
        try:
            _write(draft, parts)
            return draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise AssayError(f"cannot write {file}: {error.strerror}; {remedy_for(error)}") from None


def _write(file: Path, parts: Iterable[str]) -> None:
    with file.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(parts)
