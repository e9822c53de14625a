"""The controls that divide a cohort into groups."""

from erlens.core.cohorts.selection import Split, is_continuous
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.remembered import choose_number, choose_one

_SPLITS = {
    "median": "At the median",
    "tertiles": "Into tertiles",
    "quantile": "At a quantile",
    "value": "At a value",
}


def pick_grouping(selection: Selection, disabled: bool = False) -> tuple[str | None, Split | None]:
    cohort = selection.cohort
    column = choose_one(
        "Group by",
        cohort.variables,
        cohort.title,
        selection.key("group"),
        disabled=disabled,
        width=260,
    )
    if disabled or column is None or not is_continuous(cohort.patients[column]):
        return column, None
    key = selection.key
    method = choose_one("Split", list(_SPLITS), _SPLITS.__getitem__, key("split"), width=170)
    at: float | None = 0.5
    if method == "quantile":
        at = choose_number("Quantile", key("quantile"), 0.5, (0.01, 0.99), 0.05, width=150)
    elif method == "value":
        # To the digits that are shown, so that the cut is the number on the screen.
        middle = float(f"{cohort.patients[column].median():g}")
        at = choose_number("Low is up to", key(f"cut {column}"), middle, width=150)
    return column, Split(method, at)  # type: ignore[arg-type]
