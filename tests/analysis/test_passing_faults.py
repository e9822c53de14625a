"""A file that fails or changes during an analysis gives the right result, or none."""

import itertools
import re
import shutil
import sys
from contextlib import contextmanager, nullcontext

import pytest
import tifffile

import erlens as api
from erlens.core.analysis import pipeline, provisional
from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.scores import score
from erlens.core.analysis.tissue import tissue_stage
from erlens.core.progress import silent
from erlens.core.slides import checked
from erlens.core.slides.pyramid import DamagedRegionError
from erlens.core.slides.slide import Slide
from erlens.core.slides.tiff import TiffPyramid
from erlens.core.sources.practice_slide import write_slide
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide, load_record, result_files
from erlens.core.training.bags import collect_bags
from erlens.core.training.dataset import Input
from erlens.core.training.extraction import Extraction
from erlens.models.card import Pooling
from erlens.models.errors import UserError
from erlens.models.registry import starter_encoder
from tests.cases.support import analysed
from tests.slides.faults import away, blanked, cut_short, kill_handles, rewritten
from tests.slides.test_reading import damage_tile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The faults are made as on Linux")


@pytest.fixture
def path(tmp_path, drawing, monkeypatch):
    monkeypatch.setattr(checked, "PAUSES", (0,))
    # As for a slide of real size, whose overview leaves none of its tiles in memory.
    monkeypatch.setattr("erlens.core.slides.tiff._CACHE_BYTES", 0)
    (tmp_path / "drive").mkdir()
    write_slide(drawing.pixels[1024:2048, 1024:3072], tmp_path / "drive" / "a.tiff")
    return tmp_path / "drive" / "a.tiff"


def areas(scores):
    return scores.tissue_mm2, scores.tumour_mm2, scores.damaged_tiles, scores.scores


def is_right(workspace, path):
    (stored,) = analysed(workspace, path).results.values()
    models = active_models(workspace, True)
    fresh = pipeline.analyse_slide(Slide.open(path), models, cache=workspace.cache)
    return stored.tissue_mm2 > 0 and areas(stored) == areas(score(fresh))


def during(patch, stage, fault):
    """The fault lasts as long as this stage of the pipeline."""
    run = getattr(pipeline, stage)

    def faulty(*arguments, **named):
        with fault():
            return run(*arguments, **named)

    patch.setattr(pipeline, stage, faulty)


@contextmanager
def taken_for_damage():
    """As OpenSlide reports a read that fails."""

    def failing(*_):
        raise DamagedRegionError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TiffPyramid, "read", failing)
        yield


@contextmanager
def drive_away(path):
    kill_handles(path)
    with away(path.parent):
        yield


FAULTS = {
    "cut short": lambda path: rewritten(path, cut_short),
    "blanked": lambda path: rewritten(path, blanked),
    "drive away": drive_away,
    "taken for damage": lambda _: taken_for_damage(),
}


@pytest.mark.parametrize("stage", ["tissue_stage", "first_look", "extend_tumour_map"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stores_nothing_and_the_next_try_is_right(
    erlens, workspace, path, tmp_path, stage, fault
):
    record = add_slide(workspace, path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(provisional, "FIRST_TILES", 4)
        during(patch, stage, lambda: FAULTS[fault](path))
        line = erlens("analyse", path, "--out", tmp_path / "out", fails=True)
    assert re.search("a.tiff (could not be read|changed while)", line)
    assert (load_record(workspace, record.id).results, result_files(workspace, record.id)) == (
        {},
        [],
    )
    assert is_right(workspace, path)


@pytest.mark.parametrize("stage", ["tissue_stage", "first_look", "extend_tumour_map"])
def test_a_handle_that_dies_does_not_stop_the_analysis(workspace, path, stage):
    with pytest.MonkeyPatch.context() as patch:
        during(patch, stage, lambda: nullcontext(kill_handles(path)))
        analysed(workspace, path)
    assert is_right(workspace, path)


def test_a_mask_with_gaps_is_not_used_again(path, drawing, tmp_path):
    tifffile.imwrite(path, drawing.pixels[1024:2048, 1024:2048], tile=(512, 512), compression=8)
    damage_tile(path, tmp_path / "broken.tiff", 0)
    specs, kept = [starter_encoder().spec], tmp_path / "kept"
    broken, mended = Slide.open(tmp_path / "broken.tiff", 0.5), Slide.open(path, 0.5)
    whole = tissue_stage(mended, specs).tissue.mask.sum()
    assert tissue_stage(broken, specs, kept=kept).tissue.mask.sum() < whole
    assert tissue_stage(mended, specs, kept=kept).tissue.mask.sum() == whole


def test_the_glass_is_not_kept_from_a_failed_read(path, tmp_path):
    slide = Slide.open(path)
    with taken_for_damage():
        assert (slide.overview == 255).all()
    with pytest.raises(UserError, match="failed for a moment"):
        assert Embedder(slide, starter_encoder(), kept=tmp_path / "kept").glass.size
    assert not (tmp_path / "kept").exists()


@pytest.fixture
def one_failed_read(monkeypatch):
    """The first tile that a model asks for is taken for damaged."""
    read, fine = TiffPyramid.read, itertools.count()

    def failing(pyramid, level, x, y, width, height):
        if width == 512 and not next(fine):
            raise DamagedRegionError
        return read(pyramid, level, x, y, width, height)

    monkeypatch.setattr(TiffPyramid, "read", failing)


@pytest.mark.parametrize("encoder", [starter_encoder, lambda: 64], ids=["features", "pictures"])
def test_training_keeps_no_bag_from_a_failed_read(workspace, path, one_failed_read, encoder):
    # The cache outlasts the test.
    shutil.rmtree(workspace.cache / "bags", ignore_errors=True)
    inputs, wanted = [Input(path, "a")], Extraction(Pooling(), encoder(), 0, 0)
    with pytest.raises(UserError, match="failed for a moment"):
        collect_bags(workspace, inputs, wanted, silent)
    assert collect_bags(workspace, inputs, wanted, silent)[0][0].size


def test_no_field_is_missing_from_embeddings_for_a_failed_read(path, one_failed_read):
    with pytest.raises(UserError, match="failed for a moment"):
        api.embed(path, encoder="starter")
    assert len(api.embed(path, encoder="starter").features) == 8
