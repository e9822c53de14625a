"""What a large slide's sample says while its analysis goes on."""

from functools import partial

import streamlit as st

from erlens.core.cases.worklist import Entry
from erlens.core.jobs import Job
from erlens.core.store.analyses import provisional_scores
from erlens.core.store.background import job_key
from erlens.core.store.slides import SlideRecord
from erlens.core.workspace import Workspace
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.text import literal


def follow_analysis(workspace: Workspace, record: SlideRecord, entry: Entry) -> Job | None:
    interim = partial(_show_provisional, workspace, record, entry)
    return job_panel.follow(workspace, job_key(record.path), interim)


def _show_provisional(workspace: Workspace, record: SlideRecord, entry: Entry) -> None:
    for key, estimate in provisional_scores(workspace, record, entry.models).items():
        layer = entry.layers[key]
        with st.container(border=True, gap=None, key=f"provisional-{key}"):
            st.markdown(f"**{literal(layer.title)}** :orange-badge[Provisional]")
            st.markdown(f"About **{estimate.score:.2f}**")
            st.caption(
                "From a sample of the tumour. The final score will probably be between "
                f"{estimate.low:.2f} and {estimate.high:.2f}, where 0 is "
                f"{literal(layer.card.classes[0])} and 1 is {literal(layer.card.classes[1])}."
            )
