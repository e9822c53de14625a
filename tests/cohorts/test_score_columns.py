"""A column of slides' scores means one version of one model, and no run's own options."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import erlens as api
from erlens.core.analysis.result import load_analysis, save_analysis
from erlens.core.cohorts.cohort import save_cohort
from erlens.core.cohorts.library import cohort_slides, open_cohort
from erlens.core.slides.slide import Slide
from erlens.core.store.corrections import note_result, set_mpp
from erlens.core.store.models import add_model, find_model
from erlens.core.store.slides import all_records, record_path, result_files
from erlens.core.workspace import Workspace
from erlens.models.registry import Head, Model
from tests.cases.support import analysed
from tests.cohorts.support import imported

MODEL = "practice-mes-epi"


@pytest.fixture
def columns(workspace):
    """The cohort's scores, by column and patient."""
    cohort = imported("patient,age\na,50\nb,60\n")
    cohort.about.synthetic = True
    save_cohort(workspace, cohort)
    return lambda: scores_of(workspace, "test")


def scores_of(workspace, name):
    cohort = open_cohort(workspace, name)
    table = cohort.patients.set_index("patient")
    return {column: table[column].dropna().to_dict() for column in cohort.about.scores}


def as_an_earlier_release_stored_it(workspace, record, **fields):
    path = record_path(workspace, record.id)
    stored = json.loads(path.read_bytes()) | fields
    for kept in stored["scores"]:
        kept.pop("method", None), kept.pop("tumour_digest", None)
    path.write_text(json.dumps(stored))


@pytest.fixture
def picture(workspace, data, tmp_path):
    """Of patient a. It states no scale."""
    save_cohort(workspace, imported("patient,age\na,50\nb,60\n"))
    return shutil.copyfile(data / "bcss" / "TCGA-A2-A0D2.jpg", tmp_path / "a.jpg")


def test_a_runs_scale_gives_a_cohort_no_score(workspace, picture, erlens, tmp_path):
    assert Slide.open(picture).mpp is None
    (result,) = erlens("analyse", picture, "--mpp", 0.5, "--out", tmp_path / "out")["slides"]
    assert api.analyse(picture, mpp=0.5).scores["mes_epi"] == result["scores"]["mes_epi"]
    assert scores_of(workspace, "test") == {}
    set_mpp(workspace, all_records(workspace)[0].id, 0.5)
    assert scores_of(workspace, "test") == {"starter-mes-epi": {"a": result["scores"]["mes_epi"]}}


def test_a_stored_score_at_a_runs_scale_goes(workspace, picture):
    api.analyse(picture, mpp=0.5)
    (record,) = all_records(workspace)
    set_mpp(workspace, record.id, 0.5)
    as_an_earlier_release_stored_it(workspace, record, supplied_mpp=None)
    assert all_records(workspace)[0].scores
    assert scores_of(workspace, "test") == {}


def test_a_runs_other_options_change_no_column(workspace, folder, columns, tmp_path):
    record = analysed(workspace, folder / "a.tiff")
    before = columns()
    corners = [[0, 0], [1500, 0], [1500, 3072], [0, 3072], [0, 0]]
    area = {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [corners]},
        "properties": {"classification": {"name": "Tumor"}},
    }
    (tmp_path / "drawn.geojson").write_text(json.dumps([area]))
    for options in ({"regions": tmp_path / "drawn.geojson"}, {"all_tissue": True}, {"mpp": 0.6}):
        api.analyse(record.path, **options)
        assert columns() == before

    usual = find_model(workspace, "starter-tumour")
    card = usual.card.model_copy(update={"name": "generous"})
    add_model(workspace, Model(card, usual.encoder, Head(usual.head.weight, usual.head.bias + 30)))
    other = api.analyse(record.path, model="generous").scores["mes_epi"]
    assert other != before[MODEL]["a"]
    marked = f"{MODEL}-tumour-{find_model(workspace, 'generous').digest[:6]}"
    assert columns().items() >= (before | {marked: {"a": other}}).items()
    as_an_earlier_release_stored_it(workspace, record)
    assert columns()[MODEL] == before[MODEL]


@pytest.mark.parametrize("differs", ["digest", "method"])
def test_an_earlier_version_has_a_marked_column(workspace, folder, columns, differs):
    a, b = (analysed(workspace, folder / name) for name in ("a.tiff", "b.tiff"))
    values = columns()[MODEL]
    (path,) = result_files(workspace, b.id)
    about = (analysis := load_analysis(path)).about
    update, name, title = {
        "digest": ({"digests": about.digests | {"mes_epi": "0ld" * 8}}, "0ld0ld", "version 0ld0ld"),
        "method": ({"method": 1}, "method-1", "method 1"),
    }[differs]
    save_analysis(replace(analysis, about=about.model_copy(update=update)), path)
    as_an_earlier_release_stored_it(workspace, b, scores=[], results={})
    note_result(workspace, b.id, path)
    as_an_earlier_release_stored_it(workspace, b)
    for moment, last in enumerate((a, b, a), 2_000_000_000):
        os.utime(record_path(workspace, last.id), (moment, moment))
        found = columns()
        assert (found[MODEL], found[f"{MODEL}-{name}"]) == ({"a": values["a"]}, {"b": values["b"]})
        assert all_records(workspace)[0].id == last.id
    assert open_cohort(workspace, "test").title(f"{MODEL}-{name}").endswith(f"earlier {title}")


@pytest.mark.parametrize(
    ("archive", "method"), [("workspace-v1.zip", 1), ("workspace-0.2.tar.xz", 2)]
)
def test_an_earlier_releases_scores_keep_their_values(tmp_path, monkeypatch, archive, method):
    shutil.unpack_archive(Path(__file__).parents[1] / "durability" / archive, tmp_path)
    monkeypatch.chdir(tmp_path)
    stored = Workspace(tmp_path / "workspace")
    (record,) = [record for record in all_records(stored) if record.scores]
    cohort = imported(f"patient,age\n{record.patient or record.stem},50\nother,60\n")
    cohort.about.synthetic = True
    (slide,) = cohort_slides(stored, cohort)
    found = [*slide.scores, *slide.learnt]
    before = {kept.source.digest: kept.value for kept in record.scores}
    assert {kept.source.digest: kept.value for kept in found} == pytest.approx(before)
    assert {kept.method for kept in found} == {method}
