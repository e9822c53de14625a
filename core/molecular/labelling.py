"""Scores an expression file, and adds the scores to a cohort as columns."""

import re
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erlens.core.cohorts.classes import with_classes
from erlens.core.cohorts.cohort import Cohort, Remark, expression_path, save_cohort, stored_cohort
from erlens.core.cohorts.csv_files import inert
from erlens.core.cohorts.fields import match_columns
from erlens.core.cohorts.tables import read_bytes, read_table
from erlens.core.cohorts.values import plain
from erlens.core.molecular.expression import Expression, Scale, prepare
from erlens.core.molecular.gene_sets import eeres, emt, read_signatures
from erlens.core.molecular.matrix_files import read_matrix
from erlens.core.molecular.scores import Scores, score_signatures
from erlens.core.patient_ids import patient_key
from erlens.core.progress import Progress, part_of
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.storage import replacing, write_atomically

_BASELINE = re.compile(r"pre.*|baseline|primary|before.*|diagnosis|untreated|t?0|")


def signatures_job(
    workspace: Workspace,
    expression: str,
    progress: Progress,
    out: str | None = None,
    cohort: str | None = None,
    gene_sets: Sequence[str] = (),
    samples: str | None = None,
    scale: Scale | None = None,
    only: Sequence[str] = (),
    use_aliases: bool = True,
) -> dict[str, Any]:
    """`score_file` as a job, whose result must be JSON."""
    return score_file(
        workspace, expression, progress, out, cohort, gene_sets, samples, scale, only, use_aliases
    )[0]


def score_file(
    workspace: Workspace,
    expression: str,
    progress: Progress,
    out: str | None,
    cohort: str | None,
    gene_sets: Sequence[str],
    samples: str | None,
    scale: Scale | None,
    only: Sequence[str],
    use_aliases: bool,
) -> tuple[dict[str, Any], pd.DataFrame]:
    """What was done, and the scores by sample. Files are named by their paths."""
    if out and Path(out).resolve() == Path(expression).expanduser().resolve():
        raise UserError(
            "The scores would overwrite the expression table. Name another file.", "--out"
        )
    signatures = [eeres(), emt()]
    for path in map(Path, gene_sets):
        signatures += read_signatures(path.name, read_bytes(path))
    if unknown := set(only) - {signature.name for signature in signatures}:
        raise UserError(
            f"There is no signature '{min(unknown)}'. Choose eeres, emt or one of your own."
        )
    signatures = [signature for signature in signatures if not only or signature.name in only]
    reading = part_of(progress, 0, 0.2)
    matrix = read_matrix(Path(expression).expanduser(), reading, use_aliases)
    prepared = prepare(matrix.table, scale)
    owners = sample_owners(prepared.log2.columns, Path(samples) if samples else None)
    if cohort:
        # Checked before the slow part.
        _matched(_stored(workspace, cohort), owners)
    genes, count = prepared.log2.shape
    progress(0.2, f"Scoring {count:,} samples of {genes:,} genes; a thousand take over a minute")
    scores = score_signatures(prepared, signatures, use_aliases)
    progress(1, "Saving")
    table = with_classes(scores.table).rename_axis(index="sample", columns=None)
    if out:
        write_atomically(Path(out), inert(table).to_csv(index_label="sample", float_format="%.6g"))
    joined = None
    if cohort:
        with workspace.lock():
            stored = _stored(workspace, cohort)
            labelled = add_scores(stored, Path(expression).name, prepared, scores, owners)
            save_labelled(workspace, labelled, prepared, owners, replace=True)
        joined = int(labelled.patients.filter(scores.table.columns).notna().any(axis=1).sum())
    summary = {
        "samples": count,
        "genes": genes,
        "scale": prepared.scale,
        "missing_genes": scores.missing_genes,
        "left_out": prepared.left_out,
        "joined": joined,
        "notes": scores.notes,
    }
    return summary, table


def sample_owners(samples: pd.Index, sheet: Path | None = None) -> pd.DataFrame:
    """Each sample's patient key and time point, which is "" at baseline."""
    owners = pd.DataFrame({"key": samples.map(patient_key), "when": ""}, samples)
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
    cells = cells.set_index(cells[sample].map(patient_key)).groupby(level=0).first()
    listed = owners["key"].isin(cells.index)
    rows = cells.loc[owners.loc[listed, "key"]]
    owners.loc[listed, "key"] = rows[patient].map(patient_key).to_numpy()
    if when:
        owners.loc[listed, "when"] = [
            "" if _BASELINE.fullmatch(plain(t)) else plain(t) for t in rows[when]
        ]
    return owners


def add_scores(
    cohort: Cohort, file: str, expression: Expression, scores: Scores, owners: pd.DataFrame
) -> Cohort:
    """A later time point gets columns of its own, such as "emt (post)"."""
    keys = cohort.patients["patient"].map(patient_key)
    columns = {}
    for when, part in scores.table.groupby(owners["when"]):
        for name, values in part.groupby(owners["key"]).mean().items():
            columns[f"{name} ({when})" if when else str(name)] = keys.map(values)
    replaceable = {"eeres", "emt", "esr1", *cohort.about.signature_columns}
    for name in columns.keys() & set(cohort.patients) - replaceable:
        raise UserError(f"The cohort has a column '{name}' of its own. Rename that signature.")
    strangers = dict.fromkeys(
        owners.index[~_matched(cohort, owners)], "Not a patient of the cohort"
    )
    remarks = [
        Remark(file=file, line=1, value=s, reason=why)
        for s, why in (expression.left_out | strangers).items()
    ]
    kept = [remark for remark in cohort.about.left_out if remark.file != file]
    about = cohort.about.model_copy(
        update={
            "left_out": kept + remarks,
            "expression_notes": scores.notes,
            "signature_columns": sorted(replaceable | columns.keys()),
        }
    )
    return Cohort(about, with_classes(cohort.patients.assign(**columns)))


def save_labelled(
    workspace: Workspace,
    cohort: Cohort,
    expression: Expression,
    owners: pd.DataFrame,
    replace: bool,
) -> None:
    """The baseline expression is kept beside the cohort, for enrichment analyses."""
    baseline = (owners["when"] == "") & _matched(cohort, owners)
    log2 = expression.log2.T[baseline].groupby(owners["key"]).mean()
    file = uuid.uuid4().hex
    with replacing(expression_path(workspace, file)) as partial:
        np.savez(
            partial,
            log2=log2.to_numpy(np.float32),
            patients=log2.index.to_numpy(str),
            genes=log2.columns.to_numpy(str),
        )
    save_cohort(
        workspace,
        Cohort(cohort.about.model_copy(update={"expression": file}), cohort.patients),
        replace,
    )


def stored_expression(workspace: Workspace, file: str) -> pd.DataFrame:
    """A row per gene, and a column per patient key."""
    with np.load(expression_path(workspace, file)) as stored:
        return pd.DataFrame(stored["log2"].T, stored["genes"], stored["patients"])


def _stored(workspace: Workspace, name: str) -> Cohort:
    if cohort := stored_cohort(workspace, name):
        return cohort
    raise UserError(f"There is no imported cohort '{name}'. Import its clinical table first.")


def _matched(cohort: Cohort, owners: pd.DataFrame) -> pd.Series:
    matched = owners["key"].isin(cohort.patients["patient"].map(patient_key))
    if not matched.any():
        raise UserError(
            f"No sample (such as '{owners.index[0]}') is a patient of '{cohort.about.name}'. "
            "Name samples by patient, or give a sample sheet."
        )
    return matched
