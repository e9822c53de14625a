"""Signature scores from gene expression."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from erlens.api.arguments import Answers, FilePath, Names, as_answers, as_list, as_path, checked
from erlens.api.cohorts import Cohort, stored_name
from erlens.api.result import Result
from erlens.core.cohorts.questions import Questions
from erlens.core.molecular.expression import Scale
from erlens.core.molecular.labelling import score_file
from erlens.core.progress import Progress, silent
from erlens.core.reports.molecular_figures import histogram_figure
from erlens.core.reports.summaries import signature_lines
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


class Signatures(Result):
    samples: int
    genes: int
    scale: Scale
    missing_genes: dict[str, list[str]]
    # Sample, to the reason.
    left_out: dict[str, str]
    # How many of the cohort's patients got scores.
    joined: int | None
    notes: list[str]
    _table: pd.DataFrame
    _cohort: str | None

    @property
    def table(self) -> pd.DataFrame:
        """A row per sample, and a column per score."""
        return self._table.copy()

    @checked
    def figure(self, score: str | None = None) -> go.Figure:
        """A histogram of one score: by default, the first."""
        scores = self._table.select_dtypes("number")
        score = score or scores.columns[0]
        if score not in scores:
            raise UserError(f"There is no score '{score}'. Choose from: {', '.join(scores)}.")
        return histogram_figure({"All samples": scores[score].dropna()}, score, [])

    def _lines(self) -> list[str]:
        return signature_lines(dict(self), self._cohort)


@checked
def signatures(
    expression: FilePath,
    *,
    out: FilePath | None = None,
    cohort: str | Cohort | None = None,
    gene_sets: FilePath | Sequence[FilePath] | None = None,
    samples: FilePath | None = None,
    scale: Scale | None = None,
    only: Names | None = None,
    aliases: bool = True,
    answers: Answers | None = None,
    progress: Progress | None = None,
) -> Signatures:
    """EERES and the EMT score from an expression table, or a folder of GDC STAR counts.

    The scores are also written to the CSV file `out`, and added to the stored `cohort`.
    `gene_sets` are your own GMT files or lists, and `only` names the signatures to score.
    `samples` is a table of sample, patient and timepoint. `aliases` finds renamed genes.
    `answers` settles what is asked, such as what becomes of the cohort's earlier scores.
    """
    name = stored_name(cohort)
    summary, table = score_file(
        Workspace(),
        str(as_path(expression)),
        progress or silent,
        Questions(as_path(expression).name, as_answers(answers)),
        out=str(as_path(out)) if out else None,
        cohort=name,
        gene_sets=[str(as_path(path)) for path in as_list(gene_sets)],
        samples=str(as_path(samples)) if samples else None,
        scale=scale,
        only=as_list(only),
        use_aliases=aliases,
    )
    result = Signatures(**summary)
    result._table, result._cohort = table, name
    return result
