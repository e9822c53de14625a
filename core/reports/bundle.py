"""An analysis as files: one figure, its tables, or a bundle that lets others repeat it."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import plotly.graph_objects as go

from erlens.core.cohorts.cohort import stored_files
from erlens.core.cohorts.csv_files import to_csv
from erlens.core.cohorts.selection import Filter, Sample
from erlens.core.reports.flow_figure import flow_figure
from erlens.core.reports.labels import relabelled, require_labels
from erlens.core.reports.print_figures import FORMATS, Width, printed
from erlens.core.reports.survival_reports import Style, SurvivalReport
from erlens.core.reports.word_tables import tables_html
from erlens.core.version import VERSION
from erlens.models.errors import UserError
from erlens.models.storage import write_atomically

_PACKAGES = ("lifelines", "numpy", "pandas", "scipy")


def figure_of(report: SurvivalReport, kind: str | None, style: Style) -> go.Figure:
    figures = _figures(report, style)
    if kind is not None and kind not in figures:
        raise UserError(f"This analysis has no figure '{kind}'. Choose from: {', '.join(figures)}.")
    return figures[kind or next(iter(figures))]


def save_report(report: SurvivalReport, path: Path, kind: str | None, style: Style) -> None:
    """The file's ending says what is written."""
    ending = path.suffix.lower()
    if ending == ".zip":
        write_atomically(path, bundle(report, style))
    elif ending == ".html":
        write_atomically(path, tables_html(report.tables(style)))
    elif ending[1:] in FORMATS:
        save_figure(figure_of(report, kind, style), path, style.width, {})
    else:
        raise UserError(
            f"End {path.name} in .pdf, .svg or .png for a figure, .html for the tables, or .zip "
            "for everything."
        )


def save_figure(figure: go.Figure, path: Path, width: Width, labels: Mapping[str, str]) -> None:
    if (kind := path.suffix.lower()[1:]) not in FORMATS:
        raise UserError(f"End {path.name} in .pdf, .svg or .png.")
    require_labels({"": figure}, labels)
    write_atomically(path, printed(relabelled(figure, labels), kind, width))


def bundle(report: SurvivalReport, style: Style) -> bytes:
    """It holds no patient's row."""
    tables = report.tables(style)
    files: dict[str, str | bytes] = {
        "methods.txt": report.methods() + "\n",
        "results.json": report.numbers().model_dump_json(indent=2),
        "provenance.json": json.dumps(_provenance(report), indent=2),
        "repeat.py": python_lines(report, style),
        "tables.html": tables_html(tables),
        **{f"{name}.csv": to_csv(table) for name, table in tables.items()},
    }
    for name, figure in _figures(report, style).items():
        width = "single" if name == "patients" else style.width
        files |= {f"{name}.{kind}": printed(figure, kind, width) for kind in FORMATS}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def python_lines(report: SurvivalReport, style: Style) -> str:
    def arguments(named: Mapping[str, object]) -> list[str]:
        return [f"{name}={value!r}" for name, value in named.items()]

    request, sample = report.request, report.chosen
    filters = [_reachable(sample, chosen).texts() for chosen in sample.filters]
    asked = arguments(request.model_dump(exclude_defaults=True))
    styled = arguments(style.model_dump(exclude_defaults=True))
    lines = [
        "import erlens",
        "",
        f"patients = erlens.cohort({sample.cohort.about.name!r})",
        *(f"patients = patients.where({', '.join(map(repr, texts))})" for texts in filters),
        f"result = patients.{request.method}({', '.join(asked)})",
        "print(result)",
        f"result.save({', '.join([repr('repeated.zip'), *styled])})",
    ]
    return "\n".join(lines) + "\n"


def _reachable(sample: Sample, chosen: Filter) -> Filter:
    """A page keeps a chosen value that no patient has any more, which `where` would refuse."""
    if chosen.comparison != "=":
        return chosen
    present = set(sample.cohort.patients[chosen.column])
    return Filter(chosen.column, "=", tuple(value for value in chosen.values if value in present))


def _figures(report: SurvivalReport, style: Style) -> dict[str, go.Figure]:
    figures = report.figures(style) | {"patients": flow_figure(report.analysed)}
    require_labels(figures, style.labels)
    return {name: relabelled(figure, style.labels) for name, figure in figures.items()}


def _provenance(report: SurvivalReport) -> dict[str, object]:
    cohort, hashes = report.analysed.cohort, {}
    for path in stored_files(report.workspace, cohort):
        with path.open("rb") as stream:
            hashes[path.name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return {
        "erlens": VERSION,
        "packages": {name: version(name) for name in _PACKAGES},
        "cohort": cohort.about.name,
        "source": cohort.about.source,
        "stored_files_sha256": hashes,
        "analysed_values_sha256": _values_hash(report),
    }


def _values_hash(report: SurvivalReport) -> str:
    """It covers slides' scores and risk scores, which are in no stored file of the cohort."""
    request, cohort = report.request, report.analysed.cohort
    columns = [f"{request.endpoint}_months", f"{request.endpoint}_event"]
    columns += filter(None, map(cohort.find, request.names(cohort)))
    text = report.analysed.rows[columns].to_csv(
        index=False, float_format="%.9g", lineterminator="\n"
    )
    return hashlib.sha256(text.encode()).hexdigest()
