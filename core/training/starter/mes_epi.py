"""The Mes/Epi head: the EMT score of spatial transcriptomics spots, from the picture under each."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter, map_coordinates

from core.molecular.emt import emt_score
from core.slides.grid import TILE_MICRONS, Grid
from core.slides.slide import Slide
from core.training.features import feature_map, fit_rank_head
from core.training.metrics import correlation, residuals, with_interval
from models.card import Measurement
from models.registry import Head, TrunkWeights
from models.runtime import GRID

HER2ST_MPP = 0.69
# Spots are 100 microns wide, and RNA diffuses a little beyond.
SPOT_SIGMA_MICRONS = 50
BLOCK_PIXELS = 1000


class Spots(NamedTuple):
    features: np.ndarray
    emt: np.ndarray
    log_depth: np.ndarray
    section: np.ndarray
    # Neighbouring spots are alike, so folds and intervals go by blocks of them.
    block: np.ndarray

    def of_patient(self, patient: str) -> "Spots":
        rows = np.char.startswith(self.section, patient)
        return Spots(*(column[rows] for column in self))


def load_spots(folder: Path, trunk: TrunkWeights) -> Spots:
    sections = [_section(path, trunk) for path in sorted((folder / "her2st").glob("*.jpg"))]
    return Spots(*(np.concatenate(column) for column in zip(*sections, strict=True)))


def fit_mes_epi(spots: Spots) -> Head:
    """Depth tracks cellularity and would be learnt in place of EMT, so it is removed first."""
    target = np.empty(len(spots.emt))
    for section in set(spots.section):
        rows = spots.section == section
        target[rows] = residuals(spots.emt[rows], spots.log_depth[rows])
    return fit_rank_head(spots.features, target, spots.block)


def on_held_out_patients(spots: Spots, tumour: Head) -> list[Measurement]:
    measurements = []
    for trained, tested in (("C", "B"), ("B", "C")):
        held_out = spots.of_patient(tested)
        predicted = fit_mes_epi(spots.of_patient(trained))(held_out.features)
        tumour_logit = tumour(held_out.features)
        depth = held_out.log_depth
        for what, values, fixed, chance in (
            ("depth held fixed", predicted, depth, 0.0),
            ("depth and tumour map held fixed", predicted, np.c_[depth, tumour_logit], None),
            ("the inverse tumour map alone, depth held fixed", -tumour_logit, depth, None),
        ):
            r, interval = with_interval(correlation, held_out.block, values, held_out.emt, fixed)
            measurements.append(
                Measurement(
                    what=f"EMT score of patient {tested}, held out; {what}",
                    metric="r",
                    value=r,
                    interval=interval,
                    n=len(values),
                    unit="spots",
                    chance=chance,
                )
            )
    return measurements


def _section(image: Path, trunk: TrunkWeights) -> Spots:
    places = pd.read_csv(image.with_name(f"{image.stem}_spots.csv"), index_col="spot")
    counts = pd.read_csv(image.with_name(f"{image.stem}_counts.tsv.gz"), sep="\t", index_col=0)
    places = places[places.index.isin(counts.index)]
    counts = counts.loc[places.index]
    depth = counts.sum(axis=1)
    slide = Slide.open(image, HER2ST_MPP)
    sigma = SPOT_SIGMA_MICRONS / (TILE_MICRONS / GRID)
    smooth = gaussian_filter(feature_map(slide, trunk), sigma, axes=(0, 1))
    at = places[["y", "x"]].to_numpy().T * GRID / Grid.over(slide).tile - 0.5
    blocks = (places // BLOCK_PIXELS).astype(str)
    return Spots(
        features=np.column_stack([map_coordinates(c, at, order=1) for c in np.rollaxis(smooth, 2)]),
        emt=emt_score(np.log2(1 + counts.T * 1e4 / depth)).to_numpy(),
        log_depth=np.log(depth.to_numpy()),
        section=np.full(len(places), image.stem),
        block=(image.stem + "/" + blocks["x"] + "/" + blocks["y"]).to_numpy(str),
    )
