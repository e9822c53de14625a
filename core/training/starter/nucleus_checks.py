"""Measures the nuclei, the outline and what follows from them against BRCA-M2C's annotators."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist

from erlens.core.analysis.measurements import QUANTITIES, agreement_title, measure_tumour
from erlens.core.analysis.nuclei import Nuclei
from erlens.core.analysis.outline import inside, outline_around, tumour_outline
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.result import Analysis
from erlens.core.analysis.tumour import with_stroma
from erlens.core.slides.grid import block_mean
from erlens.core.slides.slide import Slide
from erlens.core.training.metrics import correlation, with_interval
from erlens.core.training.starter.annotated import AnnotatedField, annotated_fields, tcga_patients
from erlens.core.training.starter.fields import YES, tumour_vote
from erlens.models.card import Measurement
from erlens.models.encoder import GRID, NUCLEUS_KINDS
from erlens.models.registry import Model

MATCH_PIXELS = 6


class _Compared(NamedTuple):
    field: AnnotatedField
    analysis: Analysis
    marked: Nuclei


def against_annotators(folder: Path, model: Model, sites: Sequence[str]) -> list[Measurement]:
    compared = [
        _Compared(
            field, analyse_slide(Slide.open(field.path, 0.5), {"tumour": model}), _marked(field)
        )
        for field in annotated_fields(folder, "brca_m2c")
        if field.site in sites
    ]
    patients = np.array([each.field.patient for each in compared])
    histology = tcga_patients(folder)["histological_type"]
    lobular = [each for each in compared if "Lobular" in histology[each.field.patient]]
    return [*_nuclei(compared, patients), _coverage(lobular), *_agreements(compared, patients)]


def matches(found: Nuclei, marked: Nuclei) -> int:
    """The most pairs that can be made, one to one."""
    near = cdist(np.c_[found.x, found.y], np.c_[marked.x, marked.y]) <= MATCH_PIXELS
    return int((maximum_bipartite_matching(csr_array(near)) >= 0).sum())


def _marked(field: AnnotatedField) -> Nuclei:
    nuclei = field.nuclei.sort_values("y")
    kinds = nuclei["kind"].map(NUCLEUS_KINDS.index)
    return Nuclei(nuclei["x"].to_numpy(), nuclei["y"].to_numpy(), kinds.to_numpy())


def _nuclei(compared: Sequence[_Compared], patients: np.ndarray) -> Iterator[Measurement]:
    def tally(found: Nuclei, marked: Nuclei) -> list[tuple[int, int, int]]:
        kinds = range(len(NUCLEUS_KINDS))
        pairs = [(found.where(found.kind == k), marked.where(marked.kind == k)) for k in kinds]
        return [(matches(a, b), len(a.x), len(b.x)) for a, b in [(found, marked), *pairs]]

    def f1(tallies: np.ndarray) -> float:
        matched, found, marked = tallies.sum(axis=0).T
        return float(np.mean(2 * matched / (found + marked)))

    # By field; then all nuclei and each kind; then matched, found and marked.
    tallies = np.array([tally(each.analysis.maps.nuclei, each.marked) for each in compared])
    measured = partial(_measured, patients=patients)
    yield measured("Nuclei found, at a held-out site", "F1", f1, tallies[:, 0])
    yield measured("Nuclei found and named, mean of the kinds", "F1", f1, tallies[:, 1:])
    for at, kind in enumerate(NUCLEUS_KINDS, 1):
        yield measured(f"Nuclei: {kind}", "F1", f1, tallies[:, at])
        yield measured(f"Count in a field: {kind}", "r", correlation, *tallies[:, at, 1:].T)


def _coverage(compared: Sequence[_Compared]) -> Measurement:
    covered = []
    for _, analysis, marked in compared:
        x, y, _ = marked.where(marked.kind == NUCLEUS_KINDS.index("tumour"))
        covered.append(inside(tumour_outline(analysis), analysis.maps.grid, x, y))
    return Measurement(
        what=f"Tumour nuclei in {len(compared)} fields of lobular carcinoma, at a held-out site",
        metric="share in the outline",
        value=round(float(np.concatenate(covered).mean()), 4),
        n=sum(map(len, covered)),
        unit="nuclei",
    )


def _agreements(compared: Sequence[_Compared], patients: np.ndarray) -> Iterator[Measurement]:
    """The annotators drew no outline, so theirs is drawn around their nuclei by the same rule."""
    ours, theirs = [], []
    for field, analysis, marked in compared:
        maps, tissue_mm2 = analysis.maps, float(analysis.maps.tile_mm2.sum())
        grid, step = maps.grid, maps.grid.tile // GRID
        beyond = np.multiply(grid.tile_shape, grid.tile) - (grid.height, grid.width)
        vote = tumour_vote((grid.height, grid.width), field.nuclei)
        cells = block_mean(np.pad(vote, np.c_[[0, 0], beyond], "symmetric") / YES, step) > 0.5
        outline = outline_around(with_stroma(cells, np.zeros_like(cells)), analysis)
        theirs.append(measure_tumour(outline, marked, grid, tissue_mm2))
        ours.append(measure_tumour(tumour_outline(analysis), maps.nuclei, grid, tissue_mm2))
    # With no outline the sizes are zero, and what is counted inside it is unknown.
    sizes = {"tumour_mm2": 0, "length_mm": 0, "tissue_share": 0}
    tables = [pd.DataFrame(rows, columns=list(QUANTITIES)).fillna(sizes) for rows in (ours, theirs)]
    for name in QUANTITIES:
        pair = np.array([table[name] for table in tables], float)
        known = np.isfinite(pair).all(axis=0)
        if known.sum() > 2:
            title = agreement_title(name)
            yield _measured(title, "r", correlation, *pair[:, known], patients=patients[known])


def _measured(
    what: str,
    metric: str,
    statistic: Callable[..., float],
    *columns: np.ndarray,
    patients: np.ndarray,
) -> Measurement:
    value, interval = with_interval(statistic, patients, *columns)
    return Measurement(
        what=what, metric=metric, value=value, interval=interval, n=len(patients), unit="fields"
    )
