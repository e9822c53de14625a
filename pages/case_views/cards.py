"""Slides as cards: a picture, a name and what was found."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import streamlit as st

from erlens.core import jobs
from erlens.core.cases.worklist import Entry, copies_among
from erlens.core.reports.findings import entry_lines, was_learnt
from erlens.core.store.background import job_key
from erlens.core.store.slides import add_slide, is_missing
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.pages.case_views.removing import offer_removal
from erlens.pages.widgets.open_slide import show_slide
from erlens.pages.widgets.presenting import discreet, shown
from erlens.pages.widgets.text import explained, literal
from erlens.pages.widgets.viewer.routes import thumbnail_url

_STYLE = Path(__file__).with_name("cards.css")
# Carcinoma is no success, so it is not green.
_COLOURS = {"scored": "violet", "failed": "red", "no_scale": "orange", "running": "blue"}


def show_picture(url: str, height: str) -> None:
    # A background, so that a file which cannot be read leaves a plain panel.
    picture = f"#f3f3f3 url({url}) center/contain no-repeat"
    st.html(f'<div style="height:{height};border-radius:4px;background:{picture}"></div>')


def show_cards(
    workspace: Workspace,
    entries: Sequence[Entry],
    listed: Sequence[Entry] = (),
    key: str = "",
    maps: Mapping[Path, str] | None = None,
) -> None:
    """`listed` is the whole worklist, in which a patient may have more slides. Without it the
    cards are those of one case, and are larger. `maps` has pictures in place of thumbnails."""
    st.html(_STYLE)
    grid = st.grid(6 if listed else min(len(entries), 3), min_column_width=190)
    copies = copies_among(listed)
    layout: dict[str, Any] = {"gap": "xxsmall"}
    if len(entries) == 1 and not listed:
        layout = {"gap": "xsmall", "horizontal": True, "vertical_alignment": "center"}
    for entry in entries:
        url = thumbnail_url(entry.path, entry.stamp)
        # By the file and not by its place, as the list can change between a look and a click.
        name = f"{key}{Path(url).stem}"
        with grid.container(border=True, gap="xxsmall", height="stretch", key=f"card-{name}"):
            show_picture((maps or {}).get(entry.path, url), "96px" if listed else "32vh")
            label = literal(shown("Slide", entry.path))
            with (row := st.container(**layout)):
                page = st.button(label, key=f"open-{name}", type="tertiary") and "slide"
                _show_state(entry)
            if same := copies.get(entry.path):
                names = ", ".join(literal(shown("Slide", path)) for path in same)
                st.markdown(f":orange[:small[:material/content_copy: The same slide as {names}]]")
            if entry.record and not listed:
                if is_missing(entry.record):
                    st.markdown(":orange[:small[:material/warning: Its file is not found.]]")
                with row:
                    offer_removal(workspace, entry.record)
            if listed and entry.patient:
                label, icon = literal(shown("Patient", entry.patient)), ":material/person:"
                page = (
                    st.button(label, f"case-{name}", icon=icon, width="stretch") and "case" or page
                )
            if page:
                _open(workspace, entry, listed, page)


def _show_state(entry: Entry) -> None:
    state, *scores = map(literal, entry_lines(entry))
    marks = f":{_COLOURS.get(entry.state, 'gray')}-badge[{state}]"
    marks += " :orange-badge[Synthetic]" * bool(entry.record and entry.record.synthetic)
    marks += " :gray-badge[Scale supplied]" * bool(entry.record and entry.record.supplied_mpp)
    if (
        scores
        and entry.record
        and was_learnt([entry.record], (m.card for m in entry.models.values()))
    ):
        marks += " :orange-badge[Used in training]"
    if entry.state == "failed" and entry.job:
        scores = [literal(discreet(entry.job.message))]
    st.markdown("  \n".join([marks, *(f":small[{line}]" for line in scores)]))


def _open(workspace: Workspace, entry: Entry, listed: Sequence[Entry], page: str) -> None:
    for other in listed if entry.patient else ():
        if other.patient == entry.patient and other.record is None:
            with suppress(UserError):
                add_slide(workspace, other.path)
    with explained():
        record = add_slide(workspace, entry.path)
        # Opening a slide tries again what failed or was stopped.
        jobs.forget(workspace, job_key(entry.path))
        show_slide(record, page)
