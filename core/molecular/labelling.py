"""Scores an expression file, and adds the scores to a cohort as columns."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erlens.core.cohorts.classes import with_classes
from erlens.core.cohorts.cohort import (
    Cohort,
    Remark,
    cohort_revision,
    expression_path,
    keys_among,
    save_cohort,
    save_expression,
    stored_cohort,
)
from erlens.core.cohorts.csv_files import inert
from erlens.core.cohorts.fields import match_columns
from erlens.core.cohorts.questions import Answers, Questions, unanswered
from erlens.core.cohorts.replacing import store_cohort
from erlens.core.cohorts.tables import read_bytes, read_table
from erlens.core.cohorts.values import plain
from erlens.core.history import Change
from erlens.core.molecular.batches import BATCHES, Placing, place_scores
from erlens.core.molecular.expression import Expression, Scale, prepare
from erlens.core.molecular.gene_sets import Signature, eeres, emt, read_signatures
from erlens.core.molecular.matrix_files import read_matrix
from erlens.core.molecular.scores import EnrichmentError, Scores, score_signatures
from erlens.core.patient_ids import patient_keys
from erlens.core.progress import Progress, part_of
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import write_atomically

_BASELINE = re.compile(r"pre.*|baseline|primary|before.*|diagnosis|untreated|t?0|")


def signatures_job(
    workspace: Workspace,
    progress: Progress,
    answers: Answers | None = None,
    revision: str | None = None,
    **request: Any,
) -> dict[str, Any]:
    """`score_file` as a job. Where the user can settle what stopped it, the result says so.

    The answers hold for the cohort at `revision`. The result names the revision that it is about.
    """
    name = request.get("cohort") or ""
    if revision not in (None, cohort_revision(workspace, name)):
        answers = None
    questions = Questions(Path(request["expression"]).name, answers or {})
    try:
        result = score_file(workspace, progress=progress, questions=questions, **request)[0]
    except UserError as error:
        asked = [asdict(question) for question in unanswered(questions)]
        if not asked and not isinstance(error, EnrichmentError):
            raise
        result = {"request": request | {"answers": answers}, "questions": asked, "why": str(error)}
    return result | {"revision": cohort_revision(workspace, name)}


def score_file(
    workspace: Workspace,
    expression: str,
    progress: Progress,
    questions: Questions,
    out: str | None = None,
    cohort: str | None = None,
    gene_sets: Sequence[str] = (),
    samples: str | None = None,
    scale: Scale | None = None,
    only: Sequence[str] = (),
    use_aliases: bool = True,
) -> tuple[dict[str, Any], pd.DataFrame]:
    """What was done, and the scores by sample. Files are named by their paths."""
    path = Path(expression).expanduser()
    if out and Path(out).resolve() == path.resolve():
        raise UserError(
            "The scores would overwrite the expression table. Name another file.", "--out"
        )
    signatures = _signatures(gene_sets, only)
    matrix = read_matrix(path, part_of(progress, 0, 0.2), use_aliases, questions)
    prepared = prepare(matrix.table, scale)
    prepared.notes[:0] = matrix.notes
    # It may hold a gigabyte.
    del matrix
    owners = sample_owners(prepared.log2.columns, Path(samples) if samples else None)
    if cohort:
        # Checked before the slow part.
        _keys(_stored(workspace, cohort), owners)
    genes, count = prepared.log2.shape
    progress(0.2, f"Scoring {count:,} samples of {genes:,} genes; a thousand take over a minute")
    scores = score_signatures(prepared, signatures, use_aliases)
    progress(1, "Saving")
    table = with_classes(scores.table).rename_axis(index="sample", columns=None)
    joined, cautions = None, []
    with workspace.lock():
        if cohort:
            stored = _stored(workspace, cohort)
            columns = _columns(stored, scores, owners)
            placing = place_scores(stored, columns, questions)
            joined, cautions = int(columns.notna().any(axis=1).sum()), placing.cautions
        if out:
            text = inert(table).to_csv(index_label="sample", float_format="%.6g")
            write_atomically(Path(out), text)
        if cohort:
            with workspace.transaction(Change(action="Added RNA scores", subject=cohort)):
                _store(workspace, placing, path.name, prepared, scores, owners)
    summary = {
        "samples": count,
        "genes": genes,
        "scale": prepared.scale,
        "missing_genes": scores.missing_genes,
        "left_out": prepared.left_out,
        "joined": joined,
        "notes": scores.notes + cautions,
    }
    return summary, table


def _signatures(gene_sets: Sequence[str], only: Sequence[str]) -> list[Signature]:
    signatures = [eeres(), emt()]
    for path in map(Path, gene_sets):
        signatures += read_signatures(path.name, read_bytes(path))
    if unknown := set(only) - {signature.name for signature in signatures}:
        raise UserError(
            f"There is no signature '{min(unknown)}'. Choose eeres, emt or one of your own."
        )
    return [signature for signature in signatures if not only or signature.name in only]


def sample_owners(samples: pd.Index, sheet: Path | None = None) -> pd.DataFrame:
    """Each sample's patient and time point, which is "" at baseline."""
    owners = pd.DataFrame({"patient": samples, "when": ""}, samples)
    if sheet is None:
        return owners
    cells = read_table(sheet.name, read_bytes(sheet)).cells
    sample = next(
        (c for c in cells if plain(c).startswith("sample") and "type" not in plain(c)), None
    )
    patient = match_columns(cells.columns.drop(sample or [])).get("patient")
    when = next((c for c in cells if re.match(r"time|visit|sample.?type", plain(c))), None)
    if not (sample and patient):
        raise UserError(
            f"{sheet.name} needs the columns sample and patient, and may have timepoint."
        )
    cells = cells[cells[sample].astype(bool) & cells[patient].astype(bool)]
    by_sample = cells.groupby(np.array(patient_keys(cells[sample])))
    for name in by_sample[sample].first()[by_sample[patient].nunique() > 1]:
        raise UserError(f"{sheet.name} gives the sample '{name}' to two patients. Keep one.")
    keys = pd.Series(keys_among(samples, cells[sample]), samples).dropna()
    rows = by_sample.first().loc[keys]
    owners.loc[keys.index, "patient"] = rows[patient].to_numpy()
    if when:
        owners.loc[keys.index, "when"] = [
            "" if _BASELINE.fullmatch(plain(t)) else plain(t) for t in rows[when]
        ]
    return owners


def add_scores(
    cohort: Cohort, file: str, expression: Expression, scores: Scores, owners: pd.DataFrame
) -> Cohort:
    """For a cohort that has no scores yet."""
    placing = place_scores(cohort, _columns(cohort, scores, owners), Questions(file, {}))
    return _described(placing.cohort, file, expression, owners, scores.notes)


def _columns(cohort: Cohort, scores: Scores, owners: pd.DataFrame) -> pd.DataFrame:
    """A later time point gets columns of its own, such as "emt (post)"."""
    keys = pd.Series(patient_keys(cohort.patients["patient"]), cohort.patients.index)
    owned, columns = _keys(cohort, owners), {}
    for when, part in scores.table.groupby(owners["when"]):
        for name, values in part.groupby(owned).mean().items():
            columns[f"{name} ({when})" if when else str(name)] = keys.map(values)
    return pd.DataFrame(columns).dropna(axis=1, how="all")


def _store(
    workspace: Workspace,
    placing: Placing,
    file: str,
    expression: Expression,
    scores: Scores,
    owners: pd.DataFrame,
) -> None:
    """A cohort keeps one matrix: that of the table behind `emt`, whose classes GSEA compares."""
    about = placing.cohort.about
    leads = not about.expression or "emt" in placing.changed
    if not leads and "emt" in placing.confirmed:
        with np.load(expression_path(workspace, about.expression)) as stored:
            leads = len(expression.log2) >= len(stored["genes"])
    # A table's notes give way to its successor's, but a caution holds as long as its columns do.
    if leads and not placing.cautions:
        notes = scores.notes + [note for note in about.expression_notes if note.endswith(BATCHES)]
    else:
        notes = about.expression_notes + [f"{file}: {note}" for note in scores.notes]
    notes = list(dict.fromkeys(notes + placing.cautions))
    labelled = _described(placing.cohort, file, expression, owners, notes)
    if leads and _keys(labelled, owners)[owners["when"] == ""].notna().any():
        labelled = _with_expression(workspace, labelled, expression, owners)
    save_cohort(workspace, labelled, replace=True)


def _described(
    cohort: Cohort, file: str, expression: Expression, owners: pd.DataFrame, notes: list[str]
) -> Cohort:
    strangers = dict.fromkeys(
        owners.index[_keys(cohort, owners).isna()], "Not a patient of the cohort"
    )
    remarks = [
        Remark(file=file, line=1, value=s, reason=why)
        for s, why in (expression.left_out | strangers).items()
    ]
    kept = [remark for remark in cohort.about.left_out if remark.file != file]
    about = cohort.about.model_copy(update={"left_out": kept + remarks, "expression_notes": notes})
    return Cohort(about, cohort.patients)


def save_labelled(
    workspace: Workspace,
    cohort: Cohort,
    expression: Expression,
    owners: pd.DataFrame,
    replace: bool,
) -> None:
    """For a cohort that was read from tables."""
    with workspace.lock():
        store_cohort(workspace, _with_expression(workspace, cohort, expression, owners), replace)


def _with_expression(
    workspace: Workspace, cohort: Cohort, expression: Expression, owners: pd.DataFrame
) -> Cohort:
    """The baseline expression is kept beside the cohort, for enrichment analyses."""
    log2 = expression.log2.T.groupby(_keys(cohort, owners).where(owners["when"] == "")).mean()
    file = save_expression(workspace, log2)
    return Cohort(cohort.about.model_copy(update={"expression": file}), cohort.patients)


def _stored(workspace: Workspace, name: str) -> Cohort:
    if cohort := stored_cohort(workspace, name):
        return cohort
    raise UserError(f"There is no imported cohort '{name}'. Import its clinical table first.")


def _keys(cohort: Cohort, owners: pd.DataFrame) -> pd.Series:
    """Each sample's patient in the cohort, as a key; missing for a stranger."""
    keys = pd.Series(keys_among(owners["patient"], cohort.patients["patient"]), owners.index)
    if keys.isna().all():
        raise UserError(
            f"No sample (such as '{owners.index[0]}') is a patient of '{cohort.about.name}'. "
            "Name samples by patient, or give a sample sheet."
        )
    return keys
