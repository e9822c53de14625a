"""Presentation mode: no name, identifier, path or note reaches the screen."""

import hashlib
import secrets
from pathlib import Path

import streamlit as st

from erlens.core.access import home
from erlens.core.reports.stand_ins import Kind, stand_in
from erlens.core.workspace import Workspace
from erlens.pages.widgets.guard import BROWSER_COOKIE


def presenting() -> bool:
    """Kept on disk for each browser, as a session ends with its tab, connection or server."""
    return _marker().exists()


def set_presenting(on: bool) -> None:
    if on:
        (marker := _marker()).parent.mkdir(exist_ok=True)
        marker.touch()
    else:
        _marker().unlink(missing_ok=True)


def _marker() -> Path:
    # A browser that refuses cookies can be known only by its session.
    browser = st.context.cookies.get(BROWSER_COOKIE) or st.session_state.setdefault(
        "browser", secrets.token_hex(16)
    )
    return home() / "presenting" / hashlib.sha256(str(browser).encode()).hexdigest()[:32]


def shown(kind: Kind, name: str | Path) -> str:
    """The name, or a stand-in such as "Slide 3". A slide is best given by its path."""
    if presenting():
        return stand_in(Workspace(), kind, name)
    return name.name if isinstance(name, Path) else name


def hidden(what: str) -> bool:
    if on := presenting():
        st.info(f"{what} hidden while you present.", icon=":material/visibility_off:")
    return on


def discreet(message: object) -> str:
    """For an error, which may quote a file's name or a patient's."""
    return "This did not work. Switch off Present to see why." if presenting() else str(message)
