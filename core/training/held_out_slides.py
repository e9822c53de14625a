"""A row for each held-out slide, with the maps of a few that stand for the rest."""

import base64
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from erlens.core.reports.tile_maps import tile_map_jpeg
from erlens.core.training.dataset import Dataset, Target, is_feature_file
from erlens.core.training.evaluation import Scored, slide_table


def held_out_slides(
    scored: Sequence[Scored], patients: pd.DataFrame, data: Dataset, target: Target
) -> pd.DataFrame:
    """`example` and `map`, a JPEG in base 64, are empty for most."""
    sources = {item.name: item.source for item in data.inputs}
    table = slide_table(scored, patients).reset_index(drop=True)
    table = table.assign(
        path=[_openable(sources[slide.bag.name]) for slide in scored],
        tiles=[slide.tiles.round(4).tolist() for slide in scored],
        tile_probabilities=[slide.probability(slide.tiles).round(4).tolist() for slide in scored],
        example="",
        map="",
    )
    for row, example in _examples(table[table["in_population"]], target).items():
        if layout := scored[row].bag.layout():
            picture = tile_map_jpeg(layout, scored[row].every_tile, target.task)
            table.loc[row, ["example", "map"]] = example, base64.b64encode(picture).decode()
    return table


def _openable(source: object) -> str:
    return str(source) if isinstance(source, Path) and not is_feature_file(source.name) else ""


def _examples(slides: pd.DataFrame, target: Target) -> dict[int, str]:
    """Chosen by rule and not by eye: each class's median slide, and its worst."""
    chosen = {}
    for side in (1, 0):
        own = slides[slides["label"] == side].sort_values("score", ascending=bool(side)).index
        if len(own):
            chosen[own[len(own) // 2]] = f"Typical {target.classes[side]}"
            chosen.setdefault(own[0], f"Worst-scored {target.classes[side]}")
    return chosen
