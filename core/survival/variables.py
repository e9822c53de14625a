"""Variables beyond a cohort's own columns: a gene's expression, and a risk model's score."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from erlens.core.cohorts.cohort import Cohort, expression_path
from erlens.core.cohorts.selection import Sample, filter_parts, parse_filters
from erlens.core.patient_ids import patient_keys
from erlens.core.survival.risk_library import risk_models
from erlens.core.survival.risk_model import RiskModel
from erlens.core.survival.risk_validation import risk_groups
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError


def with_variables(workspace: Workspace, sample: Sample, names: Iterable[str]) -> Sample:
    """Adds a column for each name that is not one yet, and is a risk model or a gene."""
    for name in names:
        cohort = sample.cohort
        if not cohort.find(name) and (found := _variable(workspace, cohort, name.strip())):
            values, title = found
            titles = cohort.about.titles | {str(values.name): title}
            about = cohort.about.model_copy(update={"titles": titles})
            widened = Cohort(about, cohort.patients.join(values))
            sample = replace(sample, cohort=widened, rows=sample.rows.join(values))
    return sample


def filtered_by(workspace: Workspace, sample: Sample, texts: Sequence[str]) -> Sample:
    """By filters as they are typed, which may name such variables."""
    names = [filter_parts(sample.cohort, text)[0] for text in texts]
    sample = with_variables(workspace, sample, names)
    return sample.filtered(parse_filters(sample.cohort, texts))


def _variable(workspace: Workspace, cohort: Cohort, name: str) -> tuple[pd.Series, str] | None:
    if cohort.about.expression:
        gene = name.upper()
        values = _gene(expression_path(workspace, cohort.about.expression), gene)
        if values is not None:
            own = values.reindex(patient_keys(cohort.patients["patient"])).to_numpy(float)
            return pd.Series(own, cohort.patients.index, name=gene), f"{gene} (log2)"
    if model := risk_models(workspace).get(name.lower()):
        return _prognostic_index(model, cohort), f"Risk score ({model.name})"
    return None


@lru_cache(256)
def _gene(file: Path, gene: str) -> pd.Series | None:
    """By patient key. A stored matrix never changes, and takes too long to read on each click."""
    with np.load(file) as stored:
        at = np.flatnonzero(np.char.upper(stored["genes"]) == gene)
        return (
            pd.Series(stored["log2"][:, at[0]], stored["patients"], copy=True) if len(at) else None
        )


def _prognostic_index(model: RiskModel, cohort: Cohort) -> pd.Series:
    """On the scale of the log hazard. A patient whom the model was fitted on has none."""
    if model.synthetic and not cohort.about.synthetic:
        raise UserError(
            f"'{model.name}' learnt from synthetic patients and cannot judge real ones."
        )
    judged = risk_groups(model, Sample.of(cohort))[1]
    if judged["learnt"].all():
        raise UserError(
            f"'{model.name}' was fitted on these patients, so its score would flatter it. "
            "Choose another model."
        )
    index = judged["index"][~judged["learnt"]]
    return (np.log(-np.log1p(-index)) if model.is_refined else index).rename(model.name)
