"""The results of training and of validation."""

import pandas as pd
import plotly.graph_objects as go

from erlens.api.arguments import checked
from erlens.api.result import Result
from erlens.core.reports.training_figures import Tested, evaluation_figures
from erlens.core.training.outcome import Evaluation
from erlens.core.training.runs import Outcome
from erlens.core.training.summaries import result_lines, validation_lines
from erlens.models.errors import UserError
from erlens.models.evidence import Verdict


class HeldOut(Result, Evaluation):
    """A model's test on patients that it did not learn from."""

    _tested: Tested | None = None

    @property
    def table(self) -> pd.DataFrame:
        """A row per patient: the held-out `score`, and the true `value` and `label`."""
        return self._rows().patients.set_index("patient")

    @checked
    def figure(self, kind: str = "roc") -> go.Figure:
        """The ROC curves, or another of the run's figures. A wrong `kind` lists them."""
        tested = self._rows()
        if self.auc is None:
            raise UserError("Too few patients of each class were tested for a figure. See .table.")
        if chart := evaluation_figures(tested, [kind]).get(kind):
            return chart
        known = ", ".join(evaluation_figures(tested))
        raise UserError(f"These patients give no {kind} figure. Choose from: {known}.")

    def _rows(self) -> Tested:
        if self._tested is None:
            raise UserError("A tumour model has no scores by patient. See .measurements.")
        return self._tested


class TrainedModel(HeldOut, Outcome):
    def _lines(self) -> list[str]:
        return result_lines([self.model_dump()], {})


class Training(TrainedModel):
    """Stands for its first model. With several targets, `outcomes` has a model for each."""

    outcomes: list[TrainedModel]
    # File, to the reason.
    skipped: dict[str, str]

    def _lines(self) -> list[str]:
        return result_lines([outcome.model_dump() for outcome in self.outcomes], self.skipped)


class Validation(HeldOut):
    model: str
    cohort: str
    # What this test shows alone.
    verdict: Verdict
    # How many of its patients were added to the model's evidence, and a sentence on why.
    counted: int
    pooling: str
    # The model's level, and the patients behind it, from all of its tests.
    evidence: str
    pooled_patients: int
    synthetic: bool
    # File, to the reason.
    skipped: dict[str, str]
    # How many patients were left out because the model learnt from them.
    trained_on: int
    # How the files were matched to patients, and why any were not.
    matched: list[str]

    def _lines(self) -> list[str]:
        return validation_lines(self.model_dump())
