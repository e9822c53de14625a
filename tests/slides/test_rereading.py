"""What was stored for a file that an earlier reader saw differently."""

import json

import pytest

from erlens.core.cases.worklist import worklist
from erlens.core.slides import tiff
from erlens.core.slides.open_slides import close_slides
from erlens.core.slides.tiff_sections import find_sections
from erlens.core.store.corrections import edit_regions
from erlens.core.store.slides import all_records, changing_record, load_record, result_files
from tests.analysis.test_scoring import box
from tests.cases.support import analysed
from tests.slides.test_tiff_kinds import (
    APERIO,
    TILED,
    doubtful_aperio,
    empty_tiles,
    ome,
    shrunk,
    write,
)


def stored_earlier(workspace, path, *patches):
    """Analysed by a reader with these faults, which noted neither itself nor its reading."""
    with pytest.MonkeyPatch.context() as patch:
        for fault in patches:
            patch.setattr(*fault)
        record = analysed(workspace, path)
        edit_regions(workspace, record.id, [box("exclude", 0, 0, 9, 9)])
    close_slides()
    file = workspace.slides / record.id / "slide.json"
    fields = json.loads(file.read_bytes())
    del fields["reader"], fields["reading"]
    file.write_text(json.dumps(fields))
    return record


def tissue(record):
    (result,) = record.results.values()
    return result.tissue_mm2


@pytest.mark.parametrize("fault", ["a section dropped", "tiles left white"])
def test_its_result_goes_and_its_regions_stay(workspace, drawing, tmp_path, fault):
    pixels = drawing.pixels[1024:2048, 1024:3072]
    if fault == "a section dropped":
        path = write(tmp_path / "a.ome.tif", (pixels, ome()), (pixels[:, :1024], ome()))
        patch = (tiff, "find_sections", lambda file: find_sections(file)[:1])
    else:
        path = write(
            tmp_path / "a.svs", *((p, TILED | APERIO) for p in (pixels, shrunk(pixels, 2)))
        )
        empty_tiles(path, 1, slice(0, 64))
        patch = (tiff.TiffPyramid, "_find_lost", lambda *_: set())
    before = stored_earlier(workspace, path, patch)
    (entry,) = worklist(workspace, [path])
    assert (entry.state, entry.record.scores, result_files(workspace, before.id)) == ("new", [], [])
    after = analysed(workspace, path)
    assert tissue(after) > 1.3 * tissue(before)
    assert len(after.regions) == 1


def test_damage_that_an_earlier_reader_found_is_looked_at_again(workspace, practice):
    whole = tissue(record := analysed(workspace, practice))
    with changing_record(workspace, record.id) as stored:
        (result,) = stored.results.values()
        stored.reader, result.damaged_tiles = 1, 3
    assert [entry.state for entry in worklist(workspace, [practice])] == ["new"]
    assert tissue(analysed(workspace, practice)) == whole


def test_a_scale_that_is_now_in_doubt_is_asked_for(workspace, tmp_path):
    path = doubtful_aperio(tmp_path / "a.svs")
    stored_earlier(workspace, path, ("erlens.core.slides.tiff_header.nominal_mpp", lambda *_: None))
    assert [entry.state for entry in worklist(workspace, [path])] == ["no_scale"]


def test_a_file_that_reads_the_same_keeps_its_result_and_its_place(workspace, folder):
    earlier = stored_earlier(workspace, folder / "a.tiff")
    file = workspace.slides / earlier.id / "slide.json"
    touched = file.stat().st_mtime_ns
    assert tissue(*all_records(workspace)) == tissue(load_record(workspace, earlier.id)) > 0
    assert (file.stat().st_mtime_ns, "reader" in file.read_text()) == (touched, True)
