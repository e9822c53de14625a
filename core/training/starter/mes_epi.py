"""The Mes/Epi head: the EMT score of spatial transcriptomics spots, from the picture under each."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from erlens.core.analysis.pooling import features_score
from erlens.core.molecular.gene_sets import emt
from erlens.core.molecular.scores import direction_score
from erlens.core.slides.grid import Grid
from erlens.core.slides.slide import Slide
from erlens.core.training.augment import rescan, restain
from erlens.core.training.heads import fit_rank_head, ranked_head, steadied
from erlens.core.training.metrics import correlation, residuals, with_interval
from erlens.core.training.starter.annotated import annotated_fields, tcga_patients
from erlens.core.training.starter.frozen import HER2ST_MPP, read_spots
from erlens.models.card import Measurement, Pooling
from erlens.models.encoder import GRID, TILE_MICRONS
from erlens.models.registry import Encoder, Head
from erlens.models.runtime import runner_for

# Spots are 100 microns wide, and RNA diffuses a little beyond.
SPOT_SIGMA_MICRONS = 50
BLOCK_PIXELS = 1000
VIEWS = 5


class Spots(NamedTuple):
    # Spots by views by channels. The first view is the picture as it is.
    features: np.ndarray
    # Spots by borders by channels: what each border of a tile does to the features.
    artefacts: np.ndarray
    emt: np.ndarray
    log_depth: np.ndarray
    section: np.ndarray
    # Neighbouring spots are alike, so folds and intervals go by blocks of them.
    block: np.ndarray

    def of_patient(self, patient: str) -> "Spots":
        rows = np.char.startswith(self.section, patient)
        return Spots(*(column[rows] for column in self))


def load_spots(paths: Sequence[Path], encoder: Encoder) -> Spots:
    sections = [_section(path, encoder) for path in paths]
    return Spots(*(np.concatenate(column) for column in zip(*sections, strict=True)))


def fit_mes_epi(spots: Spots, changes: np.ndarray) -> Head:
    """Depth tracks cellularity and would be learnt in place of EMT, so it is removed first."""
    target = np.empty(len(spots.emt))
    for section in set(spots.section):
        rows = spots.section == section
        target[rows] = residuals(spots.emt[rows], spots.log_depth[rows])
    # Extra rows teach the head to ignore tile borders: an average spot with one is still average.
    views = np.concatenate(spots.features)
    unchanged = views.mean(axis=0) + np.concatenate([spots.artefacts, -spots.artefacts], axis=1)
    rows = np.concatenate([spots.features, unchanged], axis=1)
    targets = np.zeros(rows.shape[:2])
    targets[:, :VIEWS] = target[:, None]
    head = fit_rank_head(
        np.concatenate(rows), targets.ravel(), spots.block.repeat(rows.shape[1]), views
    )
    # `steadied` refits the weights, and would let tile borders back in unless it is shown them.
    borders = np.concatenate(spots.artefacts)
    return ranked_head(steadied(head.weight, views, changes, borders), views)


def on_held_out_patients(spots: Spots, changes: np.ndarray, tumour: Head) -> list[Measurement]:
    measurements = []
    for trained, tested in (("C", "B"), ("B", "C")):
        held_out = spots.of_patient(tested)
        predicted = fit_mes_epi(spots.of_patient(trained), changes)(held_out.features[:, 0])
        tumour_logit = tumour(held_out.features[:, 0])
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


def on_paraffin_patients(folder: Path, encoder: Encoder, head: Head) -> Measurement:
    """It sets no level of evidence, as a 250-micron field is not a slide."""
    published = pd.read_csv(folder / "tcga" / "emt_scores_published.csv", index_col=0)["EMTscore"]
    primary = published[published.index.str[13:15] == "01"]
    truth = primary.groupby(primary.index.str[:12]).mean()
    receptor, scores = tcga_patients(folder)["er_status_by_ihc"], defaultdict(list)
    for field in annotated_fields(folder, "brca_m2c"):
        if receptor[field.patient] == "Positive" and field.patient in truth:
            slide = Slide.open(field.path, 0.5)
            tile = slide.tile(0, 0, Grid.over(slide).tile, encoder.spec.tile_px)
            features = runner_for(encoder, "float32")(tile[None]).mean(axis=(1, 2))
            scores[field.patient].append(features_score(Pooling(), head, features))
    patients, means = np.array(list(scores)), np.array([np.mean(s) for s in scores.values()])
    r, interval = with_interval(correlation, patients, means, truth[patients].to_numpy())
    return Measurement(
        what="EMT score of ER-positive patients, from one paraffin field each",
        metric="r",
        value=r,
        interval=interval,
        n=len(patients),
        unit="patients",
    )


def _section(image: Path, encoder: Encoder) -> Spots:
    places, counts = read_spots(image)
    depth = counts.sum(axis=1)
    blocks = (places // BLOCK_PIXELS).astype(str)
    features = _features(Slide.open(image, HER2ST_MPP), places[["x", "y"]].to_numpy(), encoder)
    return Spots(
        features=features[:, :VIEWS],
        artefacts=features[:, VIEWS:],
        emt=direction_score(np.log2(1 + counts.T * 1e4 / depth), emt()).to_numpy(),
        log_depth=np.log(depth.to_numpy()),
        section=np.full(len(places), image.stem),
        block=(image.stem + "/" + blocks["x"] + "/" + blocks["y"]).to_numpy(str),
    )


def _features(slide: Slide, centres: np.ndarray, encoder: Encoder) -> np.ndarray:
    """With one patient to learn from, a head needs restained views so as not to learn the stain."""
    runner, side, pixels = (
        runner_for(encoder, "float32"),
        Grid.over(slide).tile,
        encoder.spec.tile_px,
    )
    microns = (np.arange(GRID) - (GRID - 1) / 2) * TILE_MICRONS / GRID
    nearness = np.exp(-0.5 * np.add.outer(microns**2, microns**2) / SPOT_SIGMA_MICRONS**2)

    def views(centre: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng(centre)
        tile = slide.tile(centre[0] - side / 2, centre[1] - side / 2, side, pixels)
        turned = [np.ascontiguousarray(np.rot90(tile, turns)) for turns in range(4)]
        tiles = np.stack([tile, *(rescan(restain(view, rng, 0.7), rng) for view in turned)])
        grids = runner(tiles)
        # Half a tile on, the same tissue lies at a border in one grid and inside the other.
        beside = runner(slide.tile(centre[0], centre[1], side, pixels)[None])[0]
        moved = grids[0, GRID // 2 :, GRID // 2 :] - beside[: GRID // 2, : GRID // 2]
        borders = [moved[0, 1:-1], moved[-1, 1:-1], moved[1:-1, 0], moved[1:-1, -1]]
        spot = np.einsum("vyxc,yx->vc", grids, nearness / nearness.sum())
        return np.vstack([spot, np.mean(borders, axis=1)])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.array(list(pool.map(views, centres)))
