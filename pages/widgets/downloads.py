"""Figures and tables, each with its download."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from erlens.core.cohorts.csv_files import inert, to_csv
from erlens.core.cohorts.selection import Sample
from erlens.core.reports.labels import labels_of, relabelled, subject_of
from erlens.core.reports.print_figures import FORMATS, WIDTHS_MM, Width, printed
from erlens.core.reports.word_tables import table_html
from erlens.pages.widgets.remembered import choose_pill, choose_text
from erlens.pages.widgets.text import literal

_COPY_BUTTON = Path(__file__).with_name("copy_table.js").read_text("utf-8")
_WIDTH = "figure width"
_WIDTHS: dict[str, str] = {
    width: f"{width.capitalize()} column, {mm} mm" for width, mm in reversed(WIDTHS_MM.items())
}


def chosen_width() -> Width:
    return st.session_state.get(_WIDTH, "double")


def chosen_labels(figure: go.Figure, name: str) -> dict[str, str]:
    keys = _label_keys(figure, name)
    return {old: new for old, key in keys.items() if (new := st.session_state.get(key, old)) != old}


def _label_keys(figure: go.Figure, name: str) -> dict[str, str]:
    """A new word for the group "1" must not pass to another variable's group "1"."""
    return {old: f"label {name} {subject_of(figure)} {old}" for old in labels_of(figure)}


def show_figure(figure: go.Figure, name: str) -> None:
    keys, width = _label_keys(figure, name), chosen_width()
    figure = relabelled(figure, chosen_labels(figure, name))
    with st.container(key=f"figure-{name}", gap=None, horizontal_alignment="right"):
        st.plotly_chart(figure, key=f"chart-{name}", config={"displayModeBar": False})
        saving = st.popover(
            "Save figure",
            type="tertiary",
            icon=":material/download:",
            key=f"saving-{name}",
            on_change="rerun",
        )
    if saving.open:
        with saving:
            choose_pill("Width", list(_WIDTHS), _WIDTHS.__getitem__, _WIDTH, True, scope=name)
            with st.container(horizontal=True):
                for kind, mime in FORMATS.items():
                    file = partial(printed, figure, kind, width)
                    download_button(kind.upper(), file, f"{name}.{kind}", mime, "secondary")
            st.caption("Reword a label here. The PNG has 300 dpi.")
            for number, (old, key) in enumerate(keys.items(), 1):
                choose_text(
                    f"Label {number}", key, old, label_visibility="collapsed", placeholder=old
                )


def download_button(
    label: str, content: Callable[[], bytes], file: str, mime: str, kind: str = "tertiary"
) -> None:
    """The file is made on the click."""
    st.download_button(
        label,
        content,
        file,
        mime,
        key=f"download-{file}",
        on_click="ignore",
        type=kind,  # type: ignore[arg-type]
        icon=":material/download:",
    )


def csv_button(label: str, table: pd.DataFrame, name: str) -> None:
    download_button(label, lambda: to_csv(table), f"{name}.csv", "text/csv")


def show_table(table: pd.DataFrame, name: str) -> None:
    with st.container(gap=None):
        st.table(table.map(literal).rename(columns=literal), hide_index=True, border="horizontal")
        with st.container(horizontal=True, vertical_alignment="center"):
            csv_button("CSV", table, name)
            copy = st.components.v2.component("copy_table", js=_COPY_BUTTON, isolate_styles=False)
            data = {"html": table_html(table), "text": inert(table).to_csv(sep="\t", index=False)}
            copy(key=f"copy {name}".replace("__", "_ _"), data=data, width="content")


def show_left_out(sample: Sample, name: str) -> None:
    counts = sample.left_out_counts
    if counts:
        with st.expander(f"{sum(counts.values()):,} patients left out", type="compact"):
            st.text("\n".join(f"{count:,}: {reason}" for reason, count in counts.items()))
            csv_button("List of patients", sample.left_out_table(), f"left-out-{name}")
