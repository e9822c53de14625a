"""Hallmark GSEA of one group of patients against another."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any

from erlens.core.cohorts.classes import EPI, MES
from erlens.core.cohorts.cohort import stored_expression
from erlens.core.cohorts.selection import Sample
from erlens.core.molecular.gene_sets import hallmarks
from erlens.core.molecular.scores import varying
from erlens.core.patient_ids import patient_keys
from erlens.core.progress import Progress
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError

PERMUTATIONS = 1000
# With fewer there are too few ways to shuffle the labels.
MIN_PER_GROUP = 7


def mes_against_epi(sample: Sample) -> tuple[str, dict[str, Any]]:
    """The job's key, which stands for its result, and its arguments."""
    rows, names = sample.rows, sample.cohort.patients["patient"]
    keys = dict(zip(names, patient_keys(names), strict=True))
    first, second = (
        [keys[p] for p in rows.loc[rows["emt_class"] == kind, "patient"]] for kind in (MES, EPI)
    )
    arguments = {"file": sample.cohort.about.expression, "first": first, "second": second}
    return f"gsea/{hashlib.sha256(json.dumps(arguments).encode()).hexdigest()}", arguments


def gsea_job(
    workspace: Workspace, file: str, first: Sequence[str], second: Sequence[str], progress: Progress
) -> list[dict[str, Any]]:
    """Positive is enriched in `first`. Patients are shuffled, as genes are not independent."""
    import gseapy

    progress(0, f"Shuffling the groups {PERMUTATIONS:,} times, which may take a minute")
    log2 = stored_expression(workspace, file)
    groups = [[key for key in keys if key in log2] for keys in (first, second)]
    if min(map(len, groups)) < MIN_PER_GROUP:
        raise UserError(
            f"Each group needs {MIN_PER_GROUP} patients with expression. Widen the filter."
        )
    result = gseapy.gsea(
        varying(log2[groups[0] + groups[1]]),
        {signature.name: signature.current().up for signature in hallmarks()},
        ["first"] * len(groups[0]) + ["second"] * len(groups[1]),
        permutation_num=PERMUTATIONS,
        threads=os.cpu_count() or 1,
    ).res2d
    columns = {
        "Term": "Hallmark",
        "NES": "NES",
        "NOM p-val": "p",
        "FDR q-val": "FDR",
        "Lead_genes": "Leading genes",
    }
    table = (
        result[list(columns)]
        .rename(columns=columns)
        .astype({"NES": float, "p": float, "FDR": float})
    )
    # No shuffle did as well; that is not a p of zero.
    table["p"] = table["p"].clip(lower=1 / PERMUTATIONS)
    return table.sort_values("NES", ascending=False).round(4).to_dict("records")
