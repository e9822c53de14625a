"""erlens risk"""

from typing import Annotated

import typer

from erlens.commands.output import AsJson, emit


def risk(
    age: Annotated[float, typer.Option(help="At diagnosis, in years.")],
    stage: Annotated[
        str | None, typer.Option(help="Pathological stage, such as II, IIA or 2.")
    ] = None,
    size: Annotated[float | None, typer.Option(help="Invasive size, in mm.")] = None,
    nodes: Annotated[int | None, typer.Option(help="The number of positive nodes.")] = None,
    grade: Annotated[str | None, typer.Option(help="1, 2 or 3.")] = None,
    pr: Annotated[str | None, typer.Option(help="positive or negative.")] = None,
    endpoint: Annotated[
        str | None, typer.Option(help="By stage: pfs (default), os, rfs. By size: rfs, dss, os.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A risk model's name.")] = None,
    activity: Annotated[float | None, typer.Option(help="For a model fitted with one.")] = None,
    er: str = "positive",
    her2: str = "negative",
    sex: str = "female",
    as_json: AsJson = False,
) -> None:
    """A patient's absolute risk, from age and stage, or from age, size, nodes and grade."""
    from erlens.core.reports.summaries import risk_lines
    from erlens.core.survival.risk import parse_patient, predict
    from erlens.core.survival.risk_library import find_risk_model
    from erlens.core.workspace import Workspace

    patient = parse_patient(
        age, stage, er, her2, activity, size=size, nodes=nodes, grade=grade, pr=pr, sex=sex
    )
    result = predict(find_risk_model(Workspace(), model, endpoint, patient), patient).summary
    emit(as_json, result, risk_lines(result))
