"""The parts of a page that are written in HTML, CSS and JavaScript."""

from pathlib import Path


def component_parts(module: str, name: str) -> dict[str, str]:
    """The files of this name beside a module, as `st.components.v2.component` takes them."""
    return {
        part: Path(module).with_name(f"{name}.{part}").read_text("utf-8")
        for part in ("html", "css", "js")
    }
