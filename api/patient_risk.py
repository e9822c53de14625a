"""One patient's absolute risk."""

import pandas as pd
import plotly.graph_objects as go

from erlens.api.arguments import checked
from erlens.api.result import Result
from erlens.core.reports.risk_figures import patient_figure
from erlens.core.reports.summaries import risk_lines
from erlens.core.survival.risk import Patient, Prediction, Risk, parse_patient, predict
from erlens.core.survival.risk_library import find_risk_model
from erlens.core.survival.risk_model import RiskModel
from erlens.core.workspace import Workspace


class PatientRisk(Result, Risk):
    _model: RiskModel
    _prediction: Prediction

    @property
    def table(self) -> pd.DataFrame:
        """A row per horizon, by month: the risk and its 95% limits."""
        rows = [(risk, *self.interval[month]) for month, risk in self.risk.items()]
        months = pd.Index(list(self.risk), name="months")
        return pd.DataFrame(rows, months, ["risk", "risk_low", "risk_high"])

    def figure(self) -> go.Figure:
        """The risk over time, beside that of the model's whole cohort."""
        return patient_figure(self._model, self._prediction)

    def _lines(self) -> list[str]:
        return risk_lines(self)


@checked
def risk(
    *,
    age: float,
    stage: str | int | None = None,
    size: float | None = None,
    nodes: int | None = None,
    grade: str | int | None = None,
    pr: str | None = None,
    endpoint: str | None = None,
    model: str | None = None,
    activity: float | None = None,
    er: str = "positive",
    her2: str = "negative",
    sex: str = "female",
) -> PatientRisk:
    """A patient's absolute risk, with its 95% interval. `.risk[60]` is that at 60 months.

    `stage` is pathological, such as "II", "IIA" or 2. `endpoint` is "pfs" (the default), "os" or
    "rfs". With `size` in mm, positive `nodes`, `grade` and, if known, `pr`, it is "rfs" (the
    default), "dss" or "os". Or name a `model`. `activity` is for a model that was fitted with one.
    """
    patient = parse_patient(
        age, stage, er, her2, activity, size=size, nodes=nodes, grade=grade, pr=pr, sex=sex
    )
    return risk_of(find_risk_model(Workspace(), model, endpoint, patient), patient)


def risk_of(chosen: RiskModel, patient: Patient) -> PatientRisk:
    prediction = predict(chosen, patient)
    result = PatientRisk(**dict(prediction.summary))
    result._model, result._prediction = chosen, prediction
    return result
