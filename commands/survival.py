"""erlens cohort km, cox and cutpoint"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from erlens.commands.output import AsJson, emit, pairs, progress_on_stderr

if TYPE_CHECKING:
    from erlens.core.cohorts.selection import Sample
    from erlens.core.reports.survival_reports import SurvivalReport

Where = Annotated[
    list[str] | None, typer.Option(help="Keep FIELD=VALUE; also A,B for either, !=, >, >=, <, <=.")
]
Endpoint = Annotated[
    str, typer.Option(parser=str.lower, metavar="NAME", help="os, pfs, dss, dfs or rfs.")
]
Limit = Annotated[float | None, typer.Option(help="Stop follow-up at this month.")]
Save = Annotated[
    list[Path] | None,
    typer.Option(help="Write a figure (.pdf, .svg, .png), the tables (.html) or all of it (.zip)."),
]
Kind = Annotated[str | None, typer.Option("--figure", help="Which figure. Default: the main one.")]
Width = Annotated[Literal["single", "double"], typer.Option(help="A column of 89 or 183 mm.")]
Years = Annotated[bool, typer.Option("--years", help="Draw time in years.")]
Bands = Annotated[bool, typer.Option(help="Draw the curves' intervals.")]
Labels = Annotated[list[str] | None, typer.Option("--label", help="Reword a label: OLD=NEW.")]


def km(
    name: str,
    endpoint: Endpoint,
    by: Annotated[str | None, typer.Option(help="The column to group by.")] = None,
    split: Annotated[str | None, typer.Option(help="median, tertiles, q0.9 or a value.")] = None,
    limit: Limit = None,
    where: Where = None,
    save: Save = None,
    kind: Kind = None,
    width: Width = "double",
    years: Years = False,
    bands: Bands = True,
    labels: Labels = None,
    as_json: AsJson = False,
) -> None:
    """Kaplan-Meier estimates by group, with log-rank tests and hazard ratios."""
    from erlens.core.reports.summaries import comparison_lines
    from erlens.core.reports.survival_reports import KmReport
    from erlens.core.survival.requests import KmRequest
    from erlens.core.workspace import Workspace

    request = KmRequest(endpoint=endpoint, by=by, split=split, limit=limit)
    report = KmReport(Workspace(), chosen_sample(name, where), request)
    _save(report, save, kind, labels, width=width, years=years, bands=bands)
    emit(as_json, report.numbers(), comparison_lines(report.comparison.summary))


def cox(
    name: str,
    endpoint: Endpoint,
    covariates: Annotated[str, typer.Option(help="Columns, with commas between.")],
    add: Annotated[
        list[str] | None, typer.Option(help="Test what these columns add to the covariates.")
    ] = None,
    strata: Annotated[
        list[str] | None, typer.Option(help="Give each value of these its own baseline hazard.")
    ] = None,
    subgroups: Annotated[
        list[str] | None, typer.Option(help="The added column's ratio within groups of these.")
    ] = None,
    limit: Limit = None,
    where: Where = None,
    save: Save = None,
    kind: Kind = None,
    width: Width = "double",
    years: Years = False,
    labels: Labels = None,
    as_json: AsJson = False,
) -> None:
    """A multivariable Cox model."""
    from erlens.core.reports.summaries import regression_lines
    from erlens.core.reports.survival_reports import CoxReport
    from erlens.core.survival.requests import CoxRequest
    from erlens.core.workspace import Workspace

    request = CoxRequest(
        endpoint=endpoint,
        covariates=_names([covariates]),
        add=_names(add),
        strata=_names(strata),
        subgroups=_names(subgroups),
        limit=limit,
    )
    report = CoxReport(Workspace(), chosen_sample(name, where), request)
    _save(report, save, kind, labels, width=width, years=years)
    result = report.regression
    fields = result.model_dump(mode="json", exclude=None if result.added else {"added"})
    emit(as_json, fields, regression_lines(result))


def cutpoint(
    name: str,
    endpoint: Endpoint,
    by: Annotated[str, typer.Option(help="The numeric column to split.")],
    permutations: Annotated[int, typer.Option(min=99)] = 1000,
    limit: Limit = None,
    where: Where = None,
    save: Save = None,
    kind: Kind = None,
    width: Width = "double",
    years: Years = False,
    bands: Bands = True,
    labels: Labels = None,
    as_json: AsJson = False,
) -> None:
    """The best split of a number, with a p that allows for the search."""
    from erlens.core.reports.summaries import cutpoint_lines
    from erlens.core.reports.survival_reports import CutpointReport
    from erlens.core.survival.requests import CutpointRequest
    from erlens.core.workspace import Workspace

    request = CutpointRequest(endpoint=endpoint, by=by, permutations=permutations, limit=limit)
    progress = progress_on_stderr("Cut-point")
    report = CutpointReport(Workspace(), chosen_sample(name, where), request, progress)
    _save(report, save, kind, labels, width=width, years=years, bands=bands)
    emit(as_json, report.best, cutpoint_lines(report.best))


def chosen_sample(name: str, where: list[str] | None) -> "Sample":
    from erlens.core.cohorts.library import open_cohort
    from erlens.core.cohorts.selection import Sample
    from erlens.core.survival.variables import filtered_by
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    return filtered_by(workspace, Sample.of(open_cohort(workspace, name)), where or [])


def _names(given: list[str] | None) -> list[str]:
    return [name.strip() for name in ",".join(given or []).split(",") if name.strip()]


def _save(
    report: "SurvivalReport",
    paths: list[Path] | None,
    kind: str | None,
    labels: list[str] | None,
    **style: object,
) -> None:
    from erlens.core.reports.bundle import save_report
    from erlens.core.reports.survival_reports import Style

    chosen = Style.model_validate(style | {"labels": pairs(labels, "--label")})
    for path in paths or ():
        save_report(report, path.expanduser(), kind, chosen)
