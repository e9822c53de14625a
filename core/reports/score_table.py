"""A worklist as a table: a row for each slide."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from erlens.core.cases.pooling import pooled_scores
from erlens.core.cases.worklist import Entry


def score_table(entries: Sequence[Entry]) -> pd.DataFrame:
    """A map-only model's mean is given too, beside its level, and gets no call."""
    cases: dict[object, list[Entry]] = defaultdict(list)
    for entry in entries:
        cases[entry.record.case_key if entry.record else entry.path].append(entry)
    rows = []
    for slides in cases.values():
        pooled = pooled_scores(slides)
        for entry in slides:
            row: dict[str, Any] = {
                "patient": entry.patient or entry.path.stem,
                "slide": entry.path.name,
                "status": entry.state,
                "synthetic": entry.record and entry.record.synthetic,
            }
            if result := entry.result:
                row |= result.model_dump(include={"tissue_mm2", "tumour_mm2", "edited"})
                row |= result.measurements
                row["mpp_supplied"] = bool(entry.record and entry.record.supplied_mpp)
            for key, case in pooled.items():
                card, value = case.model.card, result and result.scores.get(key)
                row |= {
                    key: value,
                    f"{key}_pooled": case.value,
                    f"{key}_spread": case.spread,
                    f"{key}_call": card.call(case.value) if card.evidence == "patient" else None,
                    f"{key}_model": card.name,
                    f"{key}_evidence": card.evidence,
                    f"{key}_learnt": case.learnt,
                }
            rows.append(row)
    return pd.DataFrame(rows).round(4)
