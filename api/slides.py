"""Analysing and embedding slides."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from annotated_types import Ge
from pydantic import PrivateAttr

from erlens.api.arguments import Answers, FilePath, Names, as_answers, as_list, as_path, checked
from erlens.api.patient_risk import PatientRisk, risk_of
from erlens.api.result import Result
from erlens.core.batch import Analysed, Options, analyse_file
from erlens.core.cases.details import Details
from erlens.core.cases.pooling import risk_choices
from erlens.core.embedding import embed_slide
from erlens.core.progress import Progress, silent
from erlens.core.reports.slide_figure import slide_figure
from erlens.core.reports.slide_files import (
    SlideResult,
    heatmap_table,
    nuclei_table,
    write_slide_files,
)
from erlens.core.store.encoders import encoder_choice
from erlens.core.store.feature_files import Embeddings, feature_path, write_feature_file
from erlens.core.store.slides import open_slide
from erlens.core.survival.risk import accepts, parse_patient
from erlens.core.survival.risk_library import find_risk_model
from erlens.core.workspace import Workspace


class SlideAnalysis(Result, SlideResult):
    """Its fields are those of result.json."""

    _analysed: Analysed = PrivateAttr()

    @property
    def heatmap(self) -> pd.DataFrame:
        """A row for each 64-micron cell of tissue, as in heatmap.csv."""
        return heatmap_table(self._analysed.analysis, self._analysed.record)

    @property
    def nuclei(self) -> pd.DataFrame:
        """A row for each nucleus, as in nuclei.csv."""
        return nuclei_table(self._analysed.analysis)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model but the tumour's. Only patient-level evidence gives a call."""
        rows = {}
        for key, card in self._analysed.analysis.about.models.items():
            if key != "tumour":
                value = self.scores[key]
                call = (
                    card.call(value) if value is not None and card.evidence == "patient" else None
                )
                rows[key] = (card.name, card.evidence, card.synthetic, value, call)
        columns = ["model", "evidence", "synthetic", "score", "call"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).astype({"score": float})

    @checked
    def figure(self, layer: str = "tumour") -> go.Figure:
        """The slide under one of its maps."""
        record, analysis, _ = self._analysed
        return slide_figure(open_slide(record), analysis, layer)

    @checked
    def risk(
        self,
        *,
        age: float,
        stage: str | int,
        model: str | None = None,
        er: str = "positive",
        her2: str = "negative",
        sex: str = "female",
    ) -> PatientRisk:
        """By a risk model that was fitted for one of these scores; without one, by the default."""
        about = self._analysed.analysis.about
        scored = {about.source(k): v for k, v in self.scores.items() if v is not None}
        workspace = Workspace()
        ranked = risk_choices(workspace, Details(), list(scored), self.synthetic)
        chosen = find_risk_model(workspace, model or next(iter(ranked)))
        source = next((source for source in scored if accepts(chosen, source)), None)
        activity = scored[source] if source else None
        return risk_of(chosen, parse_patient(age, stage, er, her2, activity, sex=sex))

    @checked
    def save(self, folder: FilePath) -> None:
        """Writes the files of `erlens analyse`."""
        write_slide_files(*self._analysed, as_path(folder))

    def _lines(self) -> list[str]:
        scores = self.table.dropna(subset="score").itertuples()
        scored = [f"  {s.Index}: {s.score:.3f} ({s.evidence})" for s in scores]
        return [self.summary, *self.class_lines, *scored]


@dataclass(frozen=True, repr=False)
class Tiles:
    _embeddings: Embeddings

    @property
    def features(self) -> np.ndarray:
        return self._embeddings.features

    @property
    def coords(self) -> np.ndarray:
        """Level-0 x and y of each tile's top left."""
        return self._embeddings.coords

    @property
    def weights(self) -> np.ndarray:
        """How many of the slide's tiles each stands for. Use them for the mean of a sample."""
        return self._embeddings.weights

    @property
    def patch_size_level0(self) -> int:
        return self._embeddings.patch_size_level0

    @property
    def encoder(self) -> str:
        return self._embeddings.spec.title

    @property
    def table(self) -> pd.DataFrame:
        """A column for each feature, by x and y."""
        places = pd.MultiIndex.from_arrays(self.coords.T, names=["x", "y"])
        return pd.DataFrame(self.features, places, copy=True)

    @checked
    def save(self, path: FilePath) -> None:
        """Writes the HDF5 file of `erlens embed`."""
        write_feature_file(self._embeddings, feature_path(as_path(path)))

    def __repr__(self) -> str:
        return self._embeddings.summary


@checked
def analyse(
    slide: FilePath,
    *,
    model: Names | None = None,
    mpp: float | None = None,
    regions: FilePath | None = None,
    answers: Answers | None = None,
    all_tissue: bool = False,
    progress: Progress | None = None,
) -> SlideAnalysis:
    """A slide's maps and scores, from the active models and any named in `model`.

    `regions` is QuPath's GeoJSON, and `answers` says which of its classes are "tumour", to
    "exclude" or to "ignore". `all_tissue` has foundation encoders map all the tissue.
    """
    drawn = as_path(regions) if regions else None
    options = Options(mpp, as_list(model), drawn, all_tissue, as_answers(answers))
    analysed = analyse_file(Workspace(), options, as_path(slide), progress or silent)
    result = SlideAnalysis(**analysed.result.model_dump())
    result._analysed = analysed
    return result


@checked
def embed(
    slide: FilePath,
    *,
    encoder: str,
    tumour_tiles: Annotated[int, Ge(1)] | None = None,
    mpp: float | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Tiles:
    """Features of all the tissue, or of so many `tumour_tiles`. `slide` may be a URL."""
    choice = encoder_choice(encoder, settings or {})
    return Tiles(
        embed_slide(Workspace(), str(slide), choice, tumour_tiles, mpp, progress or silent)
    )
