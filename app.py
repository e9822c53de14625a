"""The dashboard: `streamlit run app.py`, or `erlens`."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from erlens.pages.widgets.edit_routes import EDIT_ROUTES
from erlens.pages.widgets.guard import Guard, safe_start
from erlens.pages.widgets.notices import notices
from erlens.pages.widgets.text import explained
from erlens.pages.widgets.top_bar import show_top_bar
from erlens.pages.widgets.viewer.routes import ROUTES

ARTWORK = Path(__file__).parent / "pages" / "widgets"


def main() -> None:
    st.set_page_config("ERLens", ARTWORK / "icon.svg", layout="wide")
    st.logo(ARTWORK / "logo.svg", size="large")
    pages = [
        st.Page("pages/cases.py", title="Cases", default=True),
        st.Page("pages/case.py", title="Case", visibility="hidden"),
        st.Page("pages/slide.py", title="Slide"),
        st.Page("pages/risk.py", title="Risk"),
        st.Page("pages/board.py", title="Board"),
        st.Page("pages/evidence.py", title="Evidence"),
        st.Page("pages/cohort.py", title="Cohort"),
        st.Page("pages/train.py", title="Train"),
        st.Page("pages/model_library.py", title="Models"),
        st.Page("pages/history.py", title="History"),
    ]
    page = st.navigation(pages, position="top")
    show_top_bar()
    with explained(), notices(page.title), explained():
        page.run()


app = st.App(
    main, routes=[*ROUTES, *EDIT_ROUTES], middleware=[Middleware(Guard)], lifespan=safe_start
)
