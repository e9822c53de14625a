"""The first screen: choose a slide."""

from pathlib import Path

import streamlit as st

from core import jobs
from core.analysis.analyse import load_models_job
from core.analysis.practice import practice_case
from core.analysis.records import add_slide, add_upload, all_records, choose_folder
from core.slides.formats import SINGLE_FILE_SUFFIXES, find_slides, subfolders
from core.workspace import Workspace
from pages.widgets.open_slide import show_slide
from pages.widgets.tcga_panel import show_fetch
from pages.widgets.text import explained, literal
from pages.widgets.viewer.routes import thumbnail_url

PER_PAGE = 18
RECENT = 6
EXAMPLE_SLIDES = 3


def go_to(folder: str | Path | None) -> None:
    if folder:
        st.session_state["typed folder"] = str(folder)


def show_picture(url: str, height: str) -> None:
    # A background, so that a file which cannot be read leaves a plain panel.
    picture = f"#f3f3f3 url({url}) center/contain no-repeat"
    st.html(f'<div style="height:{height};border-radius:4px;background:{picture}"></div>')


def show_slides(paths: list[Path], key: str) -> None:
    chosen = None
    grid = st.grid(6, min_column_width=170)
    for path in paths:
        with grid.container(border=True, gap="xsmall", height="stretch"):
            show_picture(thumbnail_url(path), "110px")
            if st.button(literal(path.name), key=f"{key} {path}", type="tertiary", width="stretch"):
                chosen = path
    if chosen:
        with explained():
            show_slide(add_slide(workspace, chosen))


def show_folder(folder: Path) -> None:
    slides = find_slides(folder)
    if not slides:
        st.info("There are no slides directly in this folder. Choose another, or one inside it.")
    if len(slides) > PER_PAGE:
        with st.container(horizontal=True, vertical_alignment="center"):
            wanted = st.text_input(
                "Search", placeholder=f"Search {len(slides):,} slides", label_visibility="collapsed"
            )
            slides = [path for path in slides if wanted.strip().casefold() in path.name.casefold()]
            page = st.pagination(max(1, -(-len(slides) // PER_PAGE)))
        slides = slides[(page - 1) * PER_PAGE : page * PER_PAGE]
    show_slides(slides, "folder")


workspace = Workspace()
if "models loading" not in st.session_state:
    st.session_state["models loading"] = True
    jobs.submit(workspace, "load models", load_models_job)
st.title("Open a slide")
st.caption(
    "Tumour, Mes/Epi and ER-activity maps of breast H&E, computed on this "
    "computer. Research use only."
)
own, practice = st.columns(2)
with own.container(border=True, height="stretch"):
    st.subheader("Your slides", anchor=False)
    st.session_state.setdefault("typed folder", workspace.settings().slide_folder)
    typed = st.text_input(
        "Folder",
        key="typed folder",
        placeholder="Type or paste the folder that holds your slides",
        help="Slides are opened where they are. Nothing is copied or changed.",
        label_visibility="collapsed",
    )
    if typed.strip() and typed != workspace.settings().slide_folder:
        with explained():
            choose_folder(workspace, typed)
    chosen_folder = workspace.settings().slide_folder
    here = Path(chosen_folder) if chosen_folder else Path.home()
    with st.container(horizontal=True):
        st.button("Up", icon=":material/arrow_upward:", on_click=go_to, args=(here.parent,))
        st.selectbox(
            "Folders inside",
            subfolders(here),
            None,
            lambda path: path.name,
            key=f"inside {here}",
            on_change=lambda: go_to(st.session_state[f"inside {here}"]),
            placeholder=f"Browse inside {here.name or here}",
            label_visibility="collapsed",
        )
        with st.popover("Upload", icon=":material/upload:"):
            upload = st.file_uploader("A small slide or a picture", list(SINGLE_FILE_SUFFIXES))
    if not chosen_folder:
        st.markdown(
            "1. **Open a slide.** SVS, NDPI, MRXS, DICOM, TIFF and other scanners' files are "
            "read where they are.\n"
            "2. **Check the maps.** Zoom in, switch layers, and draw any tumour that was missed.\n"
            "3. **Estimate risk** from age and stage, or explore a cohort's survival."
        )
    if upload:
        with explained():
            show_slide(add_upload(workspace, upload.name, upload.getvalue()))
with practice.container(border=True, height="stretch"):
    st.subheader("No slide at hand?", anchor=False)
    if not chosen_folder:
        show_picture("/practice.jpg", "42vh")
    st.write(
        ":orange-badge[Synthetic] A generated slide with tumour nests, stroma, "
        "lymphocytes, fat and a pen mark."
    )
    with st.container(horizontal=True):
        if st.button("Open the practice slide", type="primary"):
            with st.spinner("Drawing the slide"):
                record = practice_case(workspace)
            show_slide(record)
        with st.container(width="stretch"):
            example = show_fetch(
                workspace, "example", "Get a real example", expression=False, slides=EXAMPLE_SLIDES
            )
    if example:
        del st.session_state["typed folder"]
        st.rerun()

if chosen_folder:
    st.subheader(literal(f"In {here.name or here}"), anchor=False)
    with explained():
        show_folder(here)
if recent := [path for r in all_records(workspace)[:RECENT] if (path := Path(r.path)).exists()]:
    st.subheader("Recent", anchor=False)
    show_slides(list(dict.fromkeys(recent)), "recent")
