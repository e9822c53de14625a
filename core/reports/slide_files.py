"""The files that `erlens analyse` writes for a slide."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from core.analysis.records import SlideRecord, open_slide
from core.analysis.scoring import PHENOTYPES, Scores, score
from core.analysis.stored import Analysis
from core.reports.palette import TISSUE_COLOUR, Scale, scale_of
from core.slides.slide import Slide
from models.storage import write_atomically

_PANEL = 760
_CAPTION = 64


class SlideResult(Scores):
    slide: str
    synthetic: bool
    mpp_supplied: bool


def slide_result(record: SlideRecord, analysis: Analysis) -> SlideResult:
    return SlideResult(
        slide=record.name,
        synthetic=record.synthetic,
        mpp_supplied=record.supplied_mpp is not None,
        **dict(score(analysis, record.regions)),
    )


def write_slide_files(record: SlideRecord, analysis: Analysis, folder: Path) -> SlideResult:
    """result.json goes last, so a folder that has one is complete."""
    result = slide_result(record, analysis)
    write_atomically(folder / "heatmap.csv", heatmap_csv(analysis))
    write_atomically(folder / "overview.png", overview_png(open_slide(record), analysis))
    write_atomically(folder / "result.json", result.model_dump_json(indent=2))
    return result


def heatmap_csv(analysis: Analysis) -> str:
    maps = analysis.maps
    rows, columns = np.nonzero(maps.tissue & bool(maps.logits))
    size = maps.grid.cell
    table = pd.DataFrame({"x": columns * size, "y": rows * size, "size": size})
    table[["tumour", *PHENOTYPES]] = np.nan
    for task, card in analysis.about.models.items():
        column = f"{task}_attribution" if card.trunk.whole_slide else task
        table[column] = maps.cell_values(task)[rows, columns]
    return table.to_csv(index=False, float_format="%.4f", lineterminator="\n")


def overview_png(slide: Slide, analysis: Analysis) -> bytes:
    scale = _PANEL / max(slide.width, slide.height)
    size = (max(1, round(slide.width * scale)), max(1, round(slide.height * scale)))

    def fitted(picture: Image.Image, pixel: float, method: Image.Resampling) -> Image.Image:
        return picture.resize(size, method, (0, 0, slide.width / pixel, slide.height / pixel))

    he = fitted(
        Image.fromarray(slide.overview), slide.overview_downsample, Image.Resampling.BICUBIC
    )

    def overlaid(colours: Image.Image, shown: np.ndarray, pixel: float) -> Image.Image:
        colours.putalpha(Image.fromarray(shown.astype(np.uint8) * 175))
        layer = fitted(colours, pixel, Image.Resampling.NEAREST)
        return Image.alpha_composite(he.convert("RGBA"), layer)

    mask, downsample = analysis.tissue
    panels: list[tuple[str, Image.Image, Scale | None]] = [
        ("Synthetic practice slide" if slide.synthetic else "H&E", he, None),
        (
            "Tissue",
            overlaid(Image.new("RGB", mask.shape[::-1], TISSUE_COLOUR), mask, downsample),
            None,
        ),
    ]
    maps = analysis.maps
    for task, card in analysis.about.models.items():
        colours = Image.fromarray(scale_of(card).colours(np.nan_to_num(maps.cell_values(task))))
        source = f"{card.name}, {card.evidence}{', synthetic' * card.synthetic}"
        title = f"{card.title}{' attribution' * card.trunk.whole_slide} ({source})"
        panels.append((title, overlaid(colours, maps.tissue, maps.grid.cell), scale_of(card)))
    return _sheet(panels, size[1])


def _sheet(panels: list[tuple[str, Image.Image, Scale | None]], height: int) -> bytes:
    step_x, step_y = _PANEL + 20, height + _CAPTION + 10
    sheet = Image.new("RGB", (2 * step_x + 20, -(-len(panels) // 2) * step_y + 44), "white")
    draw = ImageDraw.Draw(sheet)
    large, small = ImageFont.load_default(20), ImageFont.load_default(14)
    for index, (title, picture, scale) in enumerate(panels):
        x, y = 20 + index % 2 * step_x, 10 + index // 2 * step_y
        draw.text((x, y + 6), title, "#1c2733", large)
        sheet.paste(picture, (x, y + _CAPTION))
        if scale:
            left = x + 10 + round(draw.textlength(f"{scale.low} 0", small))
            bar = scale.colours(np.tile(np.linspace(0, 1, 200), (14, 1)))
            sheet.paste(Image.fromarray(bar), (left, y + 38))
            draw.text((x, y + 36), f"{scale.low} 0", "#1c2733", small)
            draw.text((left + 210, y + 36), f"1 {scale.high}", "#1c2733", small)
    draw.text((20, sheet.height - 28), "ERLens. Research use only.", "#5b6875", small)
    packed = io.BytesIO()
    sheet.save(packed, "PNG", compress_level=2)
    return packed.getvalue()
