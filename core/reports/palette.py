"""Fixed, colour-blind-safe colours for the maps, shared by the viewer and the exports."""

from typing import NamedTuple

import numpy as np
from PIL import ImageColor

from erlens.core.analysis.layers import Layer
from erlens.models.card import Task
from erlens.models.encoder import NUCLEUS_KINDS


class Scale(NamedTuple):
    low: str
    high: str
    stops: tuple[str, ...]
    # Whether its low end is nothing at all, and so leaves the slide unpainted.
    fades: bool = False

    def colours(self, values: np.ndarray) -> np.ndarray:
        """RGB for values of 0-1."""
        stops = np.array([ImageColor.getrgb(stop) for stop in self.stops])
        places = np.linspace(0, 1, len(stops))
        return np.stack([np.interp(values, places, c) for c in stops.T], -1).round().astype("u1")

    def overlay(self, values: np.ndarray) -> np.ndarray:
        """RGBA, clear where there is no value."""
        alpha = np.nan_to_num(values) if self.fades else np.isfinite(values)
        colours = self.colours(np.nan_to_num(values))
        return np.concatenate([colours, (255 * alpha[..., None]).astype("u1")], axis=-1)


# Green, and blue to orange, stand out from H&E. The last is cividis.
SCALES: dict[Task, Scale] = {
    "tumour": Scale("Not tumour", "Tumour", ("#e5f5e0", "#74c476", "#00a651"), fades=True),
    "mes_epi": Scale(
        "Epithelial", "Mesenchymal", ("#2166ac", "#92c5de", "#fffbe0", "#fdb863", "#e08214")
    ),
    "er_activity": Scale("Low", "High", ("#00224e", "#434e6c", "#7d7c78", "#bcae6c", "#fee838")),
}
_ATTRIBUTION = Scale("Little", "Much", ("#000004", "#57106e", "#bc3754", "#f98e09", "#fcffa4"))


def scale_of(layer: Layer) -> Scale:
    card = layer.card
    if layer.attribution:
        return _ATTRIBUTION
    return SCALES.get(card.task) or Scale(*card.classes, SCALES["er_activity"].stops)


QUALITY_COLOURS = {"Tissue": "#00a5a8", "Out of focus": "#f0a500", "Ink": "#3b2a8c"}
OUTLINE_COLOUR = "#00702f"
NUCLEUS_COLOURS = dict(
    zip(map(str.capitalize, NUCLEUS_KINDS), ("#ffd400", "#1e9bff", "#00b386"), strict=True)
)
REGION_COLOURS = {"tumour": "#e8007d", "exclude": "#1c2733"}
ANNOTATION_COLOUR = "#0047d6"
# Okabe and Ito's colours, then Tol's.
GROUP_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#882255", "#999933", "#44aa99", "#aa4499", "#6b6bd6", "#888888"),
)
NEUTRAL = "#8a96a3"


def faded(colour: str, opacity: float) -> str:
    return "rgba({}, {}, {}, {})".format(*ImageColor.getrgb(colour), opacity)
