"""A change reruns only what follows it. The encoder is a stand-in, and the heads are random."""

import os
import shutil

import h5py
import numpy as np
import pytest

import erlens as api
from erlens.core.analysis import embeddings, tissue
from erlens.core.cases.removal import remove_slide
from erlens.core.cases.worklist import entries_of
from erlens.core.slides.fields import Fields
from erlens.core.slides.grid import Grid
from erlens.core.slides.pyramid import DamagedRegionError
from erlens.core.slides.slide import Slide
from erlens.core.store.corrections import edit_regions
from erlens.core.store.models import activate
from erlens.core.store.slides import add_slide, load_record
from erlens.core.store.stages import BUDGET
from erlens.models.torch_runner import TorchRunner
from tests.analysis.test_scoring import box
from tests.cases.support import analysed
from tests.models.support import add_head

EVERYWHERE = box("tumour", 0, 0, 4096, 3072)


@pytest.fixture
def model(hub, workspace):
    hub.add_kaiko()
    added = add_head(workspace, "first")
    activate(workspace, "first")
    return added


@pytest.fixture
def read(monkeypatch):
    """The corner and side of each field that is read."""
    boxes, tile = [], Slide.tile
    monkeypatch.setattr(Slide, "tile", lambda s, *box: boxes.append(box[:3]) or tile(s, *box))
    return boxes


def test_a_further_head_reads_nothing_and_loads_no_network(workspace, model, practice, monkeypatch):
    first = api.analyse(practice)
    add_head(workspace, "second", seed=1)
    with monkeypatch.context() as without:
        without.delattr(embeddings, "runner_for")
        without.delattr(tissue, "find_tissue")
        without.delattr(Slide, "tile")
        second = api.analyse(practice, model="second")
    for folder in (workspace.stages, workspace.slides):
        shutil.rmtree(folder)
    assert second.scores == api.analyse(practice, model="second").scores != first.scores


def test_a_drawn_region_embeds_only_what_it_adds(workspace, model, practice, read):
    record = analysed(workspace, practice)
    before, (found,) = set(read), record.results.values()
    read.clear()
    edit_regions(workspace, record.id, [EVERYWHERE])
    (entry,) = entries_of(workspace, [load_record(workspace, record.id)])
    assert (entry.state, entry.result.scores["er_activity"]) == ("incomplete", None)
    assert "first" not in [kept.source.model for kept in entry.record.scores]
    (entry,) = entries_of(workspace, [analysed(workspace, practice)])
    assert (entry.state, {side for *_, side in read}) == ("scored", {256})
    assert len(set(read) - before) == len(read) > 10
    assert entry.result.scores["er_activity"] not in (None, found.scores["er_activity"])
    edit_regions(workspace, record.id, remove=[EVERYWHERE])
    assert list(load_record(workspace, record.id).results.values()) == [found]


def test_a_costly_encoder_maps_the_rest_only_when_asked_and_smoothly(model, practice):
    tumour, everything = (api.analyse(practice, all_tissue=asked) for asked in (False, True))
    assert everything.scores == tumour.scores
    cells = tumour.heatmap
    assert cells.loc[cells["tumour"] > 0.5, "er_activity"].notna().all()
    assert cells["er_activity"].count() < 0.9 * cells["tumour"].count()
    assert everything.heatmap["er_activity"].count() == cells["tumour"].count()
    values = everything.heatmap.pivot(index="y", columns="x", values="er_activity").to_numpy()
    steps = np.abs(np.diff(values))
    # A field is two cells wide here, so a blocky map would step only at every other cell.
    inside, across = (np.nanmean(steps[:, at::2]) for at in (0, 1))
    assert 0.7 < inside / across < 1.4
    assert api.analyse(practice).heatmap.equals(cells), "the option held for more than its run"
    assert everything.figure("er_activity").data[0].z.shape == (24, 32)


def test_a_runs_own_regions_leave_the_stored_scores(workspace, model, practice, tmp_path):
    (tmp_path / "r.json").write_text(
        '{"type": "Polygon", "coordinates": [[[0, 0], [4096, 0], [4096, 3072], [0, 3072]]]}'
    )
    usual, drawn = api.analyse(practice), api.analyse(practice, regions=tmp_path / "r.json")
    assert drawn.scores["er_activity"] not in (None, usual.scores["er_activity"])
    assert api.analyse(practice).scores == usual.scores


def test_a_waiting_result_takes_no_score_from_a_complete_one(workspace, model, practice):
    api.analyse(practice, all_tissue=True)
    add_head(workspace, "second", task="other")
    api.analyse(practice, model="second")
    edit_regions(workspace, (slide := add_slide(workspace, practice).id), [EVERYWHERE])
    record = load_record(workspace, slide)
    assert [result.complete for result in record.results.values()] == [True, False]
    assert "first" in [kept.source.model for kept in record.scores]


def test_a_damaged_field_is_left_out_for_good(workspace, model, practice, monkeypatch):
    x, y = map(int, api.embed(practice, encoder="kaiko-vits16", tumour_tiles=1).coords[0])
    shutil.rmtree(workspace.stages)
    tile = Slide.tile

    def damaged(slide, *box):
        if box[:3] == (x, y, 256):
            raise DamagedRegionError
        return tile(slide, *box)

    monkeypatch.setattr(Slide, "tile", damaged)
    (result,) = analysed(workspace, practice).results.values()
    assert (result.damaged_tiles, result.complete) == (1, True)
    assert result.scores["er_activity"] is not None


def test_embeddings_stay_within_their_budget(workspace, practice, mes_practice, monkeypatch, read):
    first = analysed(workspace, practice)
    size = sum(path.stat().st_size for path in workspace.stages.glob("*/*"))
    os.utime(workspace.stages / first.id, (0, 0))
    monkeypatch.setenv(BUDGET, str(1.5 * size / 1e9))
    second = analysed(workspace, mes_practice)
    assert [path.name for path in workspace.stages.iterdir()] == [second.id]
    read.clear()
    assert (analysed(workspace, practice).scores, read) == (first.scores, [])
    remove_slide(workspace, second.id)
    assert list(workspace.stages.iterdir()) == []
    monkeypatch.setenv(BUDGET, "plenty")
    with pytest.raises(api.UserError, match="number of gigabytes"):
        api.embed(practice, encoder="starter")


def test_damaged_embeddings_are_made_again(workspace, practice):
    whole = api.embed(practice, encoder="starter").features
    for path in workspace.stages.glob("*/*"):
        path.write_bytes(path.read_bytes()[:300])
    assert np.array_equal(api.embed(practice, encoder="starter").features, whole)


def test_embed_writes_what_the_encoder_sees_at_each_position(erlens, model, practice, tmp_path):
    out = tmp_path / "a.h5"
    result = erlens("embed", practice, "--encoder", "kaiko-vits16", "--out", out)
    with h5py.File(out) as file:
        features, coords = file["features"][()], file["coords"][()]
        side = file["coords"].attrs["patch_size_level0"]
        assert (file.attrs["encoder"], file.attrs["synthetic"], side) == ("kaiko-vits16", True, 256)
    assert features.shape == (result["tiles"], 48) == (len(np.unique(coords, axis=0)), 48)
    slide = Slide.open(practice)
    some = np.stack([slide.tile(x, y, side, 224) for x, y in coords[::20]])
    expected = TorchRunner(model.encoder, "cpu", "float32")(some)[:, 0, 0]
    nearest = np.linalg.norm(expected[:, None] - features[::20], axis=2).argmin(axis=1)
    assert nearest.tolist() == list(range(len(some)))
    assert "End its name in .h5" in erlens(
        "embed", practice, "--encoder", "starter", "--out", practice, fails=True
    )


def test_tumour_tiles_are_spread_over_the_tumour(model, practice, drawing):
    coords = api.embed(practice, encoder="kaiko-vits16", tumour_tiles=16).coords
    x, y = ((coords + 128) // 8).T
    assert (len(coords), drawing.tumour[y, x].mean() > 0.8) == (16, True)
    assert np.ptp(y) > 0.6 * np.ptp(np.nonzero(drawing.tumour)[0])


def test_a_url_is_read_by_range(services, biopsy, workspace, closed_port):
    url = services.add_slide("a.svs", biopsy.read_bytes()).url
    far, near = (api.embed(slide, encoder="starter") for slide in (url, biopsy))
    assert far.table.equals(near.table)
    assert all(asked for _, asked in services.requests)
    assert services.bytes_sent < biopsy.stat().st_size
    for address, words in ((f"{url}x", "404"), (f"http://127.0.0.1:{closed_port}/a", "reached")):
        with pytest.raises(api.UserError, match=words):
            api.embed(address, encoder="starter")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("luna-1065626.svs", "H&E"),
        ("TCGA-CR-7395-01A-01-TS1.svs", "mpp="),
        ("none.svs", "none.svs"),
    ],
)
def test_what_cannot_be_analysed_is_not_embedded(data, name, words):
    with pytest.raises(api.UserError, match=words):
        api.embed(data / "slides" / name, encoder="starter")


def test_a_network_on_the_whole_slide_asks_for_no_finer_scan(real_models, practice):
    spec = real_models["tumour"].card.encoder
    for whole_slide, refused in ((True, False), (False, True)):
        fine = spec.model_copy(update={"whole_slide": whole_slide, "mpp": 0.25})
        assert bool(tissue.tissue_stage(Slide.open(practice), [spec, fine]).refusal) == refused


def test_fields_keep_their_place_on_the_map():
    fields = Fields(Grid(44_032, 17_408, 0.2528), 448)
    marked = np.zeros(fields.shape)
    marked[37, 97] = 1
    spread = fields.spread(marked)
    rows, columns = np.indices(spread.shape) + 0.5
    centre = [np.average(at, weights=spread) * fields.grid.tile / 8 for at in (rows, columns)]
    assert centre == pytest.approx([37.5 * 448, 97.5 * 448], abs=8)
    assert fields.mean_of(spread).argmax() == marked.argmax()
