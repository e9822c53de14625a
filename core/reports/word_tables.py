"""Tables as HTML with a journal's rules, which Word opens and pastes as its own tables."""

import html
from collections.abc import Iterable, Mapping

import pandas as pd

_RULE = "1px solid black"


def table_html(table: pd.DataFrame) -> str:
    """Each cell carries its style, as pasting drops a style sheet."""

    def row(cells: Iterable[object], tag: str, rules: str = "") -> str:
        style = f"padding:2pt 6pt;text-align:left;{rules}"
        inner = "".join(f'<{tag} style="{style}">{html.escape(str(c))}</{tag}>' for c in cells)
        return f"<tr>{inner}</tr>"

    below = f"border-bottom:{_RULE}"
    rows = [row(table.columns, "th", f"border-top:{_RULE};{below}")] + [
        row(cells, "td", below * (at == len(table)))
        for at, cells in enumerate(table.itertuples(index=False), 1)
    ]
    return f'<table style="border-collapse:collapse;font:9pt Arial">{"".join(rows)}</table>'


def tables_html(tables: Mapping[str, pd.DataFrame]) -> str:
    parts = [f"<p>{html.escape(name)}</p>\n{table_html(table)}" for name, table in tables.items()]
    return "\n".join(['<!doctype html><meta charset="utf-8"><title>Tables</title>', *parts, ""])
