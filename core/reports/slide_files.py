"""The files that `erlens analyse` writes for a slide."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from erlens.core.analysis.result import Analysis
from erlens.core.analysis.scores import PHENOTYPES, Scores
from erlens.core.reports.findings import cautions
from erlens.core.reports.geojson import qupath_objects
from erlens.core.reports.map_pictures import overview_png, panels
from erlens.core.store.slides import SlideRecord, open_slide
from erlens.models.storage import write_atomically


class SlideResult(Scores):
    slide: str
    synthetic: bool
    mpp_supplied: bool
    cautions: list[str] = []
    complete: bool = Field(default=True, exclude=True)

    @property
    def summary(self) -> str:
        outcome = self.reason or f"{self.tumour_mm2:.2f} mm2 of tumour."
        heading = f"{self.slide}{' (synthetic)' * self.synthetic}: {self.status}."
        return " ".join([heading, outcome, *self.cautions])


def slide_result(record: SlideRecord, scores: Scores, analysis: Analysis) -> SlideResult:
    return SlideResult(
        slide=record.name,
        synthetic=record.synthetic,
        mpp_supplied=record.supplied_mpp is not None,
        cautions=cautions(record, analysis.about.models.values()),
        **dict(scores),
    )


def write_slide_files(
    record: SlideRecord, analysis: Analysis, result: SlideResult, folder: Path
) -> None:
    """result.json goes last, so a folder that has one is complete."""
    write_atomically(folder / "heatmap.csv", heatmap_csv(analysis))
    write_atomically(folder / "overview.png", slide_overview(record, analysis))
    write_atomically(folder / "qupath.geojson", qupath_objects(analysis, record))
    write_atomically(folder / "result.json", result.model_dump_json(indent=2))


def slide_overview(record: SlideRecord, analysis: Analysis) -> bytes:
    return overview_png(panels(open_slide(record), analysis, record.regions))


def heatmap_table(analysis: Analysis) -> pd.DataFrame:
    maps = analysis.maps
    rows, columns = np.nonzero(maps.tissue & bool(maps.logits))
    size = maps.grid.cell
    table = pd.DataFrame({"x": columns * size, "y": rows * size, "size": size})
    table[["tumour", *PHENOTYPES]] = np.nan
    for key, layer in analysis.about.layers.items():
        table[layer.column] = maps.cell_values(key)[rows, columns]
    return table


def heatmap_csv(analysis: Analysis) -> str:
    return heatmap_table(analysis).to_csv(index=False, float_format="%.4f", lineterminator="\n")
