"""The files that `erlens analyse` writes for a slide."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pydantic import Field

from erlens.core.analysis.outline import inside, tumour_outline
from erlens.core.analysis.regions import Corrections
from erlens.core.analysis.result import Analysis
from erlens.core.analysis.scores import PHENOTYPES, Scores
from erlens.core.reports.findings import cautions, doubt_text
from erlens.core.reports.geojson import qupath_detections, qupath_objects
from erlens.core.reports.map_pictures import overview_png, panels
from erlens.core.store.slides import SlideRecord, open_slide
from erlens.models.encoder import NUCLEUS_KINDS
from erlens.models.storage import write_atomically


class SlideResult(Scores):
    slide: str
    synthetic: bool
    mpp_supplied: bool
    cautions: list[str] = []
    complete: bool = Field(default=True, exclude=True)
    # What each class in this run's file of regions became.
    region_classes: dict[str, str] = {}

    @property
    def class_lines(self) -> list[str]:
        titles = {"tumour": "Tumour", "exclude": "Excluded", "ignore": "Ignored"}
        return [f"  {titles[role]}: '{name}'" for name, role in self.region_classes.items()]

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
        cautions=[
            *cautions(record, analysis.about.models.values()),
            *filter(None, [doubt_text(scores)]),
        ],
        **dict(scores),
    )


def write_slide_files(
    record: SlideRecord, analysis: Analysis, result: SlideResult, folder: Path
) -> None:
    """result.json goes last, so a folder that has one is complete."""
    write_atomically(folder / "heatmap.csv", heatmap_csv(analysis, record))
    write_atomically(folder / "nuclei.csv", nuclei_csv(analysis))
    write_atomically(folder / "nuclei.geojson.gz", qupath_detections(analysis.maps.nuclei))
    write_atomically(folder / "overview.png", slide_overview(record, analysis))
    write_atomically(folder / "qupath.geojson", qupath_objects(analysis, record))
    write_atomically(folder / "result.json", result.model_dump_json(indent=2))


def slide_overview(record: SlideRecord, analysis: Analysis) -> bytes:
    return overview_png(panels(open_slide(record), analysis, record))


def heatmap_table(analysis: Analysis, corrections: Corrections) -> pd.DataFrame:
    maps = analysis.maps
    rows, columns = np.nonzero(maps.tissue & bool(maps.logits))
    size = maps.grid.cell
    table = pd.DataFrame({"x": columns * size, "y": rows * size, "size": size})
    table[["tumour", *PHENOTYPES]] = np.nan
    for key, layer in analysis.about.layers.items():
        table[layer.column] = maps.cell_values(key)[rows, columns]
    x, y = (columns + 0.5) * size, (rows + 0.5) * size
    outline = tumour_outline(analysis, corrections)
    return table.assign(counted=inside(outline, maps.grid, x, y).astype(int))


def heatmap_csv(analysis: Analysis, corrections: Corrections) -> str:
    table = heatmap_table(analysis, corrections)
    return table.to_csv(index=False, float_format="%.4f", lineterminator="\n")


def nuclei_table(analysis: Analysis) -> pd.DataFrame:
    x, y, kind = analysis.maps.nuclei
    return pd.DataFrame({"x": x, "y": y, "kind": pd.Categorical.from_codes(kind, NUCLEUS_KINDS)})


def nuclei_csv(analysis: Analysis) -> bytes:
    """Through Arrow, as a slide can have millions of rows."""
    table, text = nuclei_table(analysis), io.BytesIO()
    text.write(f"{','.join(table)}\n".encode())
    plain = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), text, plain)
    return text.getvalue()
