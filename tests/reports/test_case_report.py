import os
import re
import shutil
import unicodedata

import pypdfium2
import pytest
import shapely

from erlens.commands.root import run
from erlens.core.cases.case import change_details
from erlens.core.cases.grouping import assign
from erlens.core.reports.annotations import annotations_for
from erlens.core.reports.case_report import case_report
from erlens.core.reports.geojson import qupath_objects, write_regions
from erlens.core.store.analyses import stored_analysis
from erlens.core.store.corrections import edit_regions
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide, load_record, open_slide
from erlens.models.errors import UserError
from tests.analysis.test_scoring import box
from tests.cases.support import analysed_case, case, pictures
from tests.reports.qupath import parsed


def only_page(pdf):
    (page,) = pypdfium2.PdfDocument(pdf)
    return page


def text_of(pdf):
    text = only_page(pdf).get_textpage().get_text_range()
    return " ".join(unicodedata.normalize("NFKC", text).split())


def test_the_report_holds_the_case_and_says_that_it_was_edited(workspace, folder):
    found = analysed_case(workspace, "P1", folder / "a.tiff", folder / "b.tiff")
    first = found.slides[0]
    change_details(workspace, first.id, age=58, stage=2, notes="Seen on Monday")
    assert "Edited" not in text_of(case_report(workspace, case(workspace, first)))
    edit_regions(workspace, first.id, [box("exclude", 0, 0, 1100, 3072)])
    pdf = case_report(workspace, case(workspace, first))
    text = text_of(pdf)
    for words in (
        "Age 58, stage II",
        "Seen on Monday",
        "Synthetic",
        "Edited: 1 region excluded",
        "The slides disagree",
        "evidence: patient",
        "Most mesenchymal",
        "Least active",
        f"starter-tumour, version {active_models(workspace, True)['tumour'].digest[:8]}",
    ):
        assert words in text
    assert re.search(r"\d+% 95% interval \d+% to \d+%", text)
    images = only_page(pdf).get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
    assert len(list(images)) == 2 * 4 + 4 * 3
    anonymous = text_of(case_report(workspace, case(workspace, first), anonymous=True))
    assert not re.search("P1|tiff|Monday", anonymous)


def test_a_map_only_score_is_not_printed(workspace, region):
    change_details(workspace, region.id, age=60, stage=2)
    text = text_of(case_report(workspace, case(workspace, region)))
    assert "Map only" in text
    assert not re.search(r"(Epi|Mes|Indeterminate) \(0|Of the tumour", text)
    assert "15% 95% interval 11% to 21% Age and stage alone" in text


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
    (folder / "b.tiff").unlink()
    page = only_page(case_report(workspace, case(workspace, found.slides[0])))
    visible = page.get_textpage().get_text_bounded(0, 0, *page.get_size())
    for words in ("end of the notes", "Slide 16", "cannot be opened", "Treatment is not modelled"):
        assert words in visible


def test_the_command_analyses_a_barcodes_slides_and_reports(folder, tmp_path):
    for name in "ab":
        shutil.move(folder / f"{name}.tiff", folder / f"TCGA-A2-A0D2-01Z-{name}.tiff")
    out = tmp_path / "r.pdf"
    assert run(["case", "report", str(folder / "TCGA-A2-A0D2-01Z-a.tiff"), "--out", str(out)]) == 0
    assert "Pooled over 2 slides" in text_of(out.read_bytes())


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
