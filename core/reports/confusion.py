"""Calls against the truth: the four counts, their shares with intervals, and the matrix."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from pydantic import BaseModel

from erlens.core.reports.figures import axis, box, figure, label, note, titled
from erlens.core.reports.palette import GROUP_COLOURS, faded
from erlens.core.reports.wording import with_limits
from erlens.core.survival.kaplan_meier import Z95, Estimate
from erlens.models.card import INDETERMINATE


class Confusion(BaseModel):
    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int
    # Those that would get no call. Above, they count by the side that they lean to.
    indeterminate: int
    accuracy: float
    ppv: float | None
    npv: float | None
    # Accuracy, sensitivity and specificity, each as [value, low, high].
    shares: dict[str, Estimate] = {}

    def sentence(self) -> str:
        parts = (
            f"{name} {with_limits(share, '.0%', 'unknown')}" for name, share in self.shares.items()
        )
        return f"{', '.join(parts).capitalize()}."


def cells_of(rows: pd.DataFrame, truth: str) -> dict[tuple[int, int], pd.DataFrame]:
    """By the true class and the called one, each 0 or 1."""
    rows = rows.dropna(subset=[truth, "probability"])
    called = rows["probability"] > 0.5
    return {(t, c): rows[(rows[truth] == t) & (called == c)] for t in (1, 0) for c in (1, 0)}


def confusion_of(rows: pd.DataFrame, truth: str = "label") -> Confusion | None:
    """`rows` also has the columns patient and probability. A patient may have several."""
    hit, missed, false_alarm, cleared = cells_of(
        rows[["patient", truth, "probability"]], truth
    ).values()
    every = pd.concat([hit, missed, false_alarm, cleared])
    if every.empty:
        return None
    shares = {
        "accuracy": _share(len(hit) + len(cleared), every),
        "sensitivity": _share(len(hit), every[every[truth] == 1]),
        "specificity": _share(len(cleared), every[every[truth] == 0]),
    }
    return Confusion(
        true_positive=len(hit),
        false_positive=len(false_alarm),
        false_negative=len(missed),
        true_negative=len(cleared),
        indeterminate=every["probability"].between(*INDETERMINATE, "neither").sum(),
        accuracy=(len(hit) + len(cleared)) / len(every),
        ppv=_share(len(hit), every[every["probability"] > 0.5]).value,
        npv=_share(len(cleared), every[every["probability"] <= 0.5]).value,
        shares=shares,
    )


def confusion_figure(
    counted: Confusion, title: str, truths: tuple[str, str], calls: tuple[str, str]
) -> go.Figure:
    """The names of the classes are those of 0 and of 1."""
    counts = np.array(
        [
            [counted.true_positive, counted.false_negative],
            [counted.false_positive, counted.true_negative],
        ]
    )
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    shapes, notes = [], []
    for (y, x), count in np.ndenumerate(counts):
        fill = faded(GROUP_COLOURS[0], round(0.4 * shares[y, x], 2))
        shapes.append(box(x - 0.5, x + 0.5, y - 0.5, y + 0.5, fill))
        notes.append(note(f"{count:,} ({shares[y, x]:.0%})", x, y))
    plain = {"tickvals": [0, 1], "showgrid": False, "fixedrange": True}
    return figure(
        [],
        300,
        **titled(title, legend=False),
        shapes=shapes,
        annotations=notes,
        xaxis=axis("Called", ticktext=[label(c) for c in calls[::-1]], range=[-0.5, 1.5], **plain),
        yaxis=axis("Truth", ticktext=[label(t) for t in truths[::-1]], range=[1.5, -0.5], **plain),
    )


def _share(right: int, rows: pd.DataFrame) -> Estimate:
    """Wilson's interval, as wide as for the patients, since one patient's slides are alike."""
    if rows.empty:
        return Estimate(None, None, None)
    share, ratio = right / len(rows), Z95**2 / rows["patient"].nunique()
    reach = np.sqrt(ratio * share * (1 - share) + ratio**2 / 4)
    low, high = np.clip((share + ratio / 2 + np.array([-reach, reach])) / (1 + ratio), 0, 1)
    return Estimate(share, float(low), float(high))
