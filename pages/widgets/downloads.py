"""Figures and tables, each with its download."""

from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from erlens.core.cohorts.csv_files import to_csv
from erlens.core.cohorts.selection import Sample
from erlens.pages.widgets.text import literal

_SAVE_BUTTONS = Path(__file__).with_name("save_figure.js").read_text("utf-8")


def show_figure(figure: go.Figure, name: str) -> None:
    """The browser that drew the figure also exports it, so no renderer is needed here."""
    with st.container(key=f"figure-{name}", gap=None):
        st.plotly_chart(figure, key=f"chart-{name}", config={"displayModeBar": False})
        buttons = st.components.v2.component("save_figure", js=_SAVE_BUTTONS, isolate_styles=False)
        buttons(key=f"save-{name}", data=name)


def csv_button(label: str, table: pd.DataFrame, name: str) -> None:
    st.download_button(
        label,
        lambda: to_csv(table),
        f"{name}.csv",
        "text/csv",
        key=f"csv-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def show_table(table: pd.DataFrame, name: str) -> None:
    with st.container(gap=None):
        st.table(table.map(literal).rename(columns=literal), hide_index=True, border="horizontal")
        csv_button("CSV", table, name)


def show_left_out(sample: Sample, name: str) -> None:
    counts = sample.left_out_counts
    if counts:
        with st.expander(f"{sum(counts.values()):,} patients left out", type="compact"):
            st.text("\n".join(f"{count:,}: {reason}" for reason, count in counts.items()))
            csv_button("List of patients", sample.left_out_table(), f"left-out-{name}")
