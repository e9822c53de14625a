"""The words of a figure that its user may change. Its numbers cannot be."""

import html
import re
from collections.abc import Mapping

import plotly.graph_objects as go

from erlens.core.reports.figures import label
from erlens.models.errors import UserError


def plain_text(marked_up: str) -> str:
    return html.unescape(re.sub("<[^>]*>", "", marked_up.replace("<br>", "\n")))


def labels_of(figure: go.Figure) -> list[str]:
    layout = figure.layout
    texts = [
        *(part.title.text for part in (layout, layout.xaxis, layout.yaxis, layout.legend)),
        *(trace.name for trace in figure.data),
        *(layout.yaxis.ticktext or ()),
        *(layout.xaxis.ticktext or ()),
    ]
    return [text for text in dict.fromkeys(plain_text(text or "") for text in texts) if text]


def subject_of(figure: go.Figure) -> tuple[str, ...]:
    """What its groups are of, which other patients or another unit of time do not change."""
    return (
        figure.layout.legend.title.text or "",
        *(trace.name for trace in figure.data if trace.name),
    )


def require_labels(figures: Mapping[str, go.Figure], labels: Mapping[str, str]) -> None:
    known = list(dict.fromkeys(text for figure in figures.values() for text in labels_of(figure)))
    for old in labels:
        if old not in known:
            raise UserError(f"There is no label '{old}'. The labels are: {'; '.join(known)}.")


def relabelled(figure: go.Figure, labels: Mapping[str, str]) -> go.Figure:
    """A label changes wherever it stands alone, and where a note names it within a span."""
    if not labels:
        return figure

    def changed(text: str | None) -> str | None:
        old = plain_text(text or "")
        return label(labels[old]) if old in labels else text

    figure = go.Figure(figure)
    layout = figure.layout
    axes = [*figure.select_xaxes(), *figure.select_yaxes()]
    for part in (layout, layout.legend, *axes):
        part.title.text = changed(part.title.text)
    for axis in axes:
        axis.ticktext = axis.ticktext and [changed(text) for text in axis.ticktext]
    for trace in figure.data:
        trace.name = changed(trace.name)
    for note in layout.annotations:
        note.text = re.sub("(?<=<span>)[^<]*", lambda name: changed(name[0]) or "", note.text)
    return figure
