"""How much of a score is only what can be measured on the slide without training."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.training.bags import Bag
from erlens.core.training.metrics import correlation, residuals

_LEAST_PATIENTS = 12


def explained_by_measurements(bags: Sequence[Bag], patients: pd.DataFrame) -> list[str]:
    """A sentence, from each patient's "score" and true "value"; none if too few were measured."""
    slides = pd.DataFrame(
        [bag.measurements | {"tissue_share": bag.tumour_share} for bag in bags],
        [bag.patient for bag in bags],
    )
    measured = slides.groupby(level=0).mean().dropna(axis=1, how="all")
    rows = patients[["score", "value"]].join(measured).dropna()
    score, value, known = rows["score"].to_numpy(), rows["value"].to_numpy(), rows[measured.columns]
    if len(rows) < _LEAST_PATIENTS or known.empty or not (np.ptp(score) and np.ptp(value)):
        return []
    # Adjusted, as any few columns explain a little of anything.
    left = residuals(score, known.to_numpy()).var(ddof=1 + known.shape[1]) / score.var(ddof=1)
    names = ", ".join(QUANTITIES[name].title.lower() for name in measured)
    return [
        f"The tumour's measurements ({names}) explain {max(1 - left, 0):.0%} of the score's "
        f"variance in {len(rows):,} patients. With them held fixed, its r with the true values "
        f"goes from {correlation(score, value):.2f} to "
        f"{correlation(score, value, known.to_numpy()):.2f}."
    ]
