"""The Mes/Epi call against endocrine response, with the slides of each cell one click away."""

from pathlib import Path

import pandas as pd
import streamlit as st

from erlens.core.cohorts.classes import EPI, MES
from erlens.core.cohorts.response import RESPONSES, Calls
from erlens.core.reports.confusion import cells_of, confusion_of
from erlens.core.reports.training_figures import response_figure
from erlens.pages.widgets.downloads import show_figure
from erlens.pages.widgets.open_slide import offer_slide
from erlens.pages.widgets.text import literal

_MOST_LISTED = 60


def show_response(calls: Calls, name: str, synthetic: bool) -> None:
    units = {"patient": calls.patients, "slide": calls.slides}
    for place, (unit, rows) in zip(st.columns(2, gap="medium"), units.items(), strict=True):
        if not (counted := confusion_of(rows, "resistant")):
            continue
        with place:
            show_figure(response_figure(counted, unit, synthetic), f"response-{unit}-{name}")
            st.write(literal(counted.sentence()))
            st.caption(
                f"{counted.indeterminate:,} would get no call, and count by the side they lean to."
            )
            grid = st.grid(2)
            for (truth, call), cell in cells_of(rows, "resistant").items():
                by_patient = calls.slides[calls.slides["patient"].isin(cell["patient"])]
                title = f"{RESPONSES[truth]}, called {(EPI, MES)[call]}: {len(cell):,}"
                key = f"cell {name} {unit} {truth} {call}"
                opened = grid.popover(
                    title, key=key, on_change="rerun", disabled=cell.empty, width="stretch"
                )
                if opened.open:
                    with opened:
                        _list_slides(cell if unit == "slide" else by_patient, key)
    st.caption(
        "A call of Mes is taken to predict resistance. The Mes/Epi paper reported, by slide, "
        "accuracy 81%, sensitivity 89% and specificity 76%."
    )


def _list_slides(slides: pd.DataFrame, key: str) -> None:
    for at, (name, path) in enumerate(slides[["slide", "path"]].head(_MOST_LISTED).to_numpy()):
        offer_slide(Path(path or name), bool(path), f"{key} {at}")
    if len(slides) > _MOST_LISTED:
        st.caption(f"And {len(slides) - _MOST_LISTED:,} more.")
