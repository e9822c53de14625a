import shutil
import time
from pathlib import Path

import pandas as pd
import pytest

from erlens.commands.root import run
from erlens.core import jobs
from erlens.core.cases.case import change_details
from erlens.core.cases.pooling import case_risk, pooled_scores
from erlens.core.cases.worklist import Entry, batch_progress, entries_of, worklist
from erlens.core.cohorts.cohort import save_cohort
from erlens.core.cohorts.library import open_cohort
from erlens.core.reports.findings import agreement_text, entry_lines
from erlens.core.slides.formats import find_slides
from erlens.core.slides.slide import Slide
from erlens.core.store.background import analyse_in_background, job_key
from erlens.core.survival.risk import Patient, predict
from erlens.core.survival.risk_library import find_risk_model
from erlens.models.errors import UserError
from tests.cases.support import analysed, analysed_case, case, pictures
from tests.cohorts.support import imported


def states(workspace, folder):
    return {entry.path.name: entry.state for entry in worklist(workspace, find_slides(folder))}


def test_one_bad_slide_does_not_stop_the_rest(workspace, folder, workers):
    (folder / "0.svs").write_bytes(b"junk")
    pictures(folder, "1.png")
    assert set(states(workspace, folder).values()) == {"new"}
    analyse_in_background(workspace, map(str, find_slides(folder)), "batch")
    while {"queued", "running"} & set(states(workspace, folder).values()):
        time.sleep(0.1)
    assert list(states(workspace, folder).values()) == ["failed", "no_scale", "scored", "scored"]


def test_a_moved_slide_is_found_and_a_replaced_one_is_new(workspace, folder, monkeypatch):
    analysed(workspace, folder / "a.tiff")
    (folder / "a.tiff").rename(folder / "moved.tiff")
    shutil.copyfile(folder / "b.tiff", folder / "a.tiff")
    monkeypatch.delattr(Slide, "open")
    assert states(workspace, folder) == {"a.tiff": "new", "b.tiff": "new", "moved.tiff": "scored"}
    shutil.copyfile(folder / "b.tiff", folder / "moved.tiff")
    assert states(workspace, folder)["moved.tiff"] == "new"


def test_time_left_goes_by_the_files_sizes():
    def job(state, submitted=5, result=None):
        return jobs.Job("", state, 0, "", None, submitted, result)

    entries = [Entry(Path(str(size)), (size, 0), None, None, {}, None) for size in (1, 10, 30, 60)]
    work = [job("done", 1, 99), job("done", result=4), job("queued"), job("queued")]
    analyses = {job_key(entry.path): job for entry, job in zip(entries, work, strict=True)}
    batch = batch_progress(entries, analyses)
    assert (batch.done, batch.total, batch.seconds_left) == (1, 3, 36)
    assert batch_progress(entries[:2], analyses) is None


def test_a_case_pools_by_area_and_reports_disagreement(workspace, folder, tmp_path):
    found = analysed_case(workspace, "=P1", *find_slides(folder))
    entries = entries_of(workspace, found.slides)
    (epi, mes), pooled = (entry.result for entry in entries), pooled_scores(entries)
    expected = sum(r.scores["mes_epi"] * r.tumour_mm2 for r in (epi, mes))
    expected /= epi.tumour_mm2 + mes.tumour_mm2
    assert pooled["mes_epi"].value == pytest.approx(expected)
    assert agreement_text(pooled["mes_epi"]).startswith("The slides disagree: Epi and Mes")
    assert not pooled["er_activity"].discordant

    with pytest.raises(UserError, match="age, stage, ER and HER2"):
        case_risk(workspace, found, pooled)
    change_details(workspace, found.slides[1].id, age=58, stage=2, er="positive", her2="negative")
    risk = case_risk(workspace, case(workspace, found.slides[0]), pooled)
    patient = Patient(58, 2, activity=pooled["er_activity"].value)
    assert risk.risk == predict(find_risk_model(workspace, "practice-risk"), patient).summary.risk

    shutil.copyfile(folder / "b.tiff", folder / "copy.tiff")
    assert run(["case", "scores", str(folder), "--out", str(tmp_path / "scores.csv")]) == 0
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table["patient"].tolist() == ["'=P1"] * 3
    assert table["mes_epi_pooled"].tolist() == pytest.approx([expected] * 3, abs=1e-4)

    cohort = imported("patient,age\n=p1,50\nP2,60\n")
    cohort.about.synthetic = True
    save_cohort(workspace, cohort)
    joined = open_cohort(workspace, "test").patients["practice-mes-epi"]
    assert joined.fillna(-1).tolist() == pytest.approx([expected, -1])


def test_a_metastasis_is_not_pooled(workspace, folder):
    for name, kind in (("a", "01"), ("b", "06")):
        path = (folder / f"{name}.tiff").rename(folder / f"TCGA-A2-A0D2-{kind}Z.tiff")
        record = analysed(workspace, path)
    entries = entries_of(workspace, case(workspace, record).slides)
    assert len(entries) == 2
    assert pooled_scores(entries)["mes_epi"].value == pytest.approx(
        entries[0].result.scores["mes_epi"]
    )


def test_a_map_only_model_gives_the_worklist_no_number(workspace, region):
    (entry,) = entries_of(workspace, [region])
    assert entry.result.scores["mes_epi"] is not None
    assert entry_lines(entry) == [f"{entry.result.tumour_mm2:.2f} mm² of tumour"]
