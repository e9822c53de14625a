import os
import re
import shutil
import unicodedata

import imagecodecs
import pypdfium2
import pytest
import shapely

from erlens.commands.root import run
from erlens.core.cases.case import change_details
from erlens.core.cases.grouping import assign
from erlens.core.reports.annotations import annotations_for
from erlens.core.reports.case_report import case_report
from erlens.core.reports.geojson import qupath_objects, write_regions
from erlens.core.slides.deepzoom import region_jpeg
from erlens.core.store.analyses import stored_analysis
from erlens.core.store.corrections import edit_annotations, edit_regions, set_mpp
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide, load_record, open_slide
from erlens.models.errors import UserError
from tests.analysis.test_scoring import box
from tests.cases.support import analysed_case, annotation, case, pictures
from tests.reports.qupath import parsed


def only_page(pdf):
    (page,) = pypdfium2.PdfDocument(pdf)
    return page


def texts_of(pdf):
    pages = (page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(pdf))
    return [" ".join(unicodedata.normalize("NFKC", text).split()) for text in pages]


def text_of(pdf):
    (text,) = texts_of(pdf)
    return text


LUMINAL = {"er": "positive", "her2": "negative"}


def test_the_report_holds_the_case_and_says_that_it_was_edited(workspace, folder):
    found = analysed_case(workspace, "P1", folder / "a.tiff", folder / "b.tiff")
    first = found.slides[0]
    private = {"notes": "Seen on Monday", "accession": "S27-1", "reviewer": "QQ"}
    change_details(
        workspace, first.id, age=58, stage=2, reviewed_on="2027-03-01", **private, **LUMINAL
    )
    text = text_of(case_report(workspace, case(workspace, first)))
    assert ("Edited" in text, "FIELDS SUGGESTED BY THE MODEL" in text) == (False, True)
    edit_regions(workspace, first.id, [box("exclude", 0, 0, 1100, 3072)])
    ruler = annotation("ruler", "Span", ((0, 0), (2400, 1800)))
    edit_annotations(workspace, first.id, [annotation("field", "Nests <b>&\x00"), ruler])
    text = text_of(case_report(workspace, case(workspace, first)))
    for words in (
        "Age 58 Stage II",
        "Accession S27-1 Reviewed by QQ on 1 Mar 2027",
        "Seen on Monday",
        "Synthetic",
        "Edited: 1 region excluded",
        "The slides disagree",
        "1. Nests <b>&",
        "Slide 1: Span 1.50 mm",
        f"starter-tumour, version {active_models(workspace, True)['tumour'].digest[:8]}",
    ):
        assert words in text
    assert re.search(r"\d+% 95% interval \d+% to \d+%", text)
    anonymous = text_of(case_report(workspace, case(workspace, first), anonymous=True))
    assert not re.search("P1|tiff|Monday|S27|QQ|Nests|Span", anonymous)


def test_what_does_not_apply_is_left_out(workspace, region):
    text = text_of(case_report(workspace, case(workspace, region)))
    assert re.search("TCGA-A2-A0D2 .*Tumour is outlined over", text)
    assert not re.search(r"Mes/Epi|\(0\.\d\d\)|RISK|score", text)
    change_details(workspace, region.id, age=60, stage=2, **LUMINAL)
    assert "15% 95% interval 11% to 21%" in text_of(case_report(workspace, case(workspace, region)))
    change_details(workspace, region.id, stage_prefix="yp")
    text = text_of(case_report(workspace, case(workspace, region)))
    assert ("no estimate for a post-treatment" in text, "95% interval" in text) == (True, False)


def test_a_field_over_the_slides_edge_shows_no_mirrored_tissue(workspace, region):
    jpeg = region_jpeg(open_slide(region), (-200, 0, 200, 400), 100, 100)
    pixels = imagecodecs.jpeg8_decode(jpeg)
    assert pixels[:, :44].min() > 245 > 200 > pixels[:, 52:].mean()


@pytest.mark.parametrize(
    "name",
    [
        "Müller-Łęcka",
        "Παπαδοπούλου",
        "Иванова",
        "山田花子",
        "김영희",
        '#read("/x") *a* $b$ [c] <d> @e',
    ],
)
def test_names_print_as_typed(workspace, tmp_path, name):
    record = add_slide(workspace, *pictures(tmp_path / "in", "a.png"))
    assign(workspace, {record.id: name})
    text = text_of(case_report(workspace, case(workspace, record)))
    if "print as boxes" in text and not os.environ.get("CI"):
        pytest.skip("No font for this script is installed")
    assert name in text
    assert "print as boxes" not in text


def test_a_character_with_no_font_is_pointed_out(workspace, tmp_path):
    record = add_slide(workspace, *pictures(tmp_path / "in", "a.png"))
    assign(workspace, {record.id: "\U0010fffd"})
    assert "print as boxes" in text_of(case_report(workspace, case(workspace, record)))


def test_a_long_case_still_fits_one_page(workspace, folder):
    found = analysed_case(workspace, "P1", folder / "a.tiff", folder / "b.tiff")
    for number in range(1, 15):
        (folder / f"x{number}.tiff").write_bytes((folder / "a.tiff").read_bytes() + bytes(number))
    more = [add_slide(workspace, path) for path in folder.glob("x*")]
    assign(workspace, {record.id: "P1" for record in more})
    change_details(workspace, more[0].id, notes="word\n" * 30 + "end of the notes")
    edit_annotations(workspace, more[0].id, [annotation("field", "x " * 60) for _ in range(9)])
    (folder / "a.tiff").unlink()
    (folder / "b.tiff").unlink()
    page = only_page(case_report(workspace, case(workspace, found.slides[0])))
    visible = page.get_textpage().get_text_bounded(0, 0, *page.get_size())
    for words in (
        "end of the notes",
        "Slide 16",
        "(8 OF 9)",
        "cannot be opened",
        "Treatment is not modelled",
    ):
        assert words in visible


def test_the_command_analyses_a_barcodes_slides_and_reports(folder, tmp_path, workspace):
    for name in "ab":
        shutil.move(folder / f"{name}.tiff", folder / f"TCGA-A2-A0D2-01Z-{name}.tiff")
    out = tmp_path / "r.pdf"
    assert run(["case", "report", str(folder / "TCGA-A2-A0D2-01Z-a.tiff"), "--out", str(out)]) == 0
    assert "Pooled over 2 slides" in text_of(out.read_bytes())
    slides = [*pictures(tmp_path / "in", "x.png"), *folder.iterdir()]
    set_mpp(workspace, add_slide(workspace, slides[0]).id, 0.5)
    assert run(["case", "report", *map(str, slides), "--out", str(out)]) == 0
    listed, first, second = texts_of(out.read_bytes())
    assert re.search("1 x.png .* 2 TCGA-A2-A0D2", listed)
    assert ("x.png" in first, "Pooled over 2 slides" in second) == (True, True)


def test_qupath_gets_tiles_in_place_and_gives_only_regions_back(workspace, folder, drawing):
    (record,) = analysed_case(workspace, "", folder / "a.tiff").slides
    edit_regions(workspace, record.id, [drawn := box("exclude", 10, 10, 90, 90)])
    record = load_record(workspace, record.id)
    analysis = stored_analysis(workspace, record, active_models(workspace, True))
    exported = qupath_objects(analysis, record)
    tumour, foci = (
        [found.outline for found in parsed(exported) if found[:2] == (kind, "Tumor")]
        for kind in ("tile", "detection")
    )
    (result,) = record.results.values()
    assert len(tumour) == result.tumour_tiles > 3
    assert sum(shapely.area(foci)) / 4e6 == pytest.approx(result.tumour_mm2, abs=1e-4)
    x, y = shapely.get_coordinates(shapely.centroid(tumour)).astype(int).T
    assert drawing.tumour[y // 8, x // 8].all()
    (back,) = annotations_for(open_slide(record), "a", exported.encode(), {}).regions
    assert back.outline().equals(drawn.outline())
    with pytest.raises(UserError, match="outside this slide"):
        annotations_for(
            open_slide(record), "a", write_regions([box("tumour", 5000, 0, 6000, 9)]).encode(), {}
        )
