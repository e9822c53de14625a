"""Presentation mode: no name, identifier, path or note reaches the screen."""

import streamlit as st

_SWITCH = """<style>
.st-key-presenting { position: fixed; top: 1.15rem; right: 4rem; z-index: 999991; width: auto; }
</style>"""


def show_switch() -> None:
    """Kept in the address as well, so that a refresh in front of a room shows nothing either."""
    st.session_state.setdefault("presenting", "present" in st.query_params)
    st.html(_SWITCH)
    st.toggle("Present", key="presenting", help="Hides names, identifiers, paths and notes.")
    if presenting() and "present" not in st.query_params:
        st.query_params["present"] = "1"
    elif not presenting() and "present" in st.query_params:
        del st.query_params["present"]


def presenting() -> bool:
    return bool(st.session_state.get("presenting"))


def shown(kind: str, name: str) -> str:
    """The name, or a stand-in such as "Slide 3" that stays the same while the tab is open."""
    if not presenting():
        return name
    numbers = st.session_state.setdefault(f"stand-ins {kind}", {})
    return f"{kind} {numbers.setdefault(name.casefold(), len(numbers) + 1)}"


def hidden(what: str) -> bool:
    if presenting():
        st.info(f"{what} hidden while you present.", icon=":material/visibility_off:")
    return presenting()


def discreet(message: object) -> str:
    """For an error, which may quote a file's name or a patient's."""
    return "This did not work. Switch off Present to see why." if presenting() else str(message)
