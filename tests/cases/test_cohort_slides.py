"""Whose scores a slide's become in a cohort, and what is said where a model learnt from them."""

import pytest

import erlens as api
from erlens.core.cases.grouping import assign
from erlens.core.cases.worklist import entries_of
from erlens.core.cohorts.library import open_cohort
from erlens.core.reports.case_report import case_report
from erlens.core.reports.findings import LEARNT
from erlens.core.reports.score_table import score_table
from erlens.core.store.models import activate, find_model
from erlens.core.store.slides import SlideScore, add_slide, changing_record
from erlens.models.roster import Roster
from tests.cases.support import analysed, case, pictures
from tests.models.support import add_head
from tests.reports.test_case_report import text_of


@pytest.fixture
def scored(workspace, tmp_path):
    """Gives slides their scores by the model "m", which learnt from `trained_on`."""

    def add(values, trained_on=()):
        records = [add_slide(workspace, path) for path in pictures(tmp_path / "in", *values)]
        ids = {record.name: record.id for record in records}
        roster = Roster.of(ids.get(mark, mark) for mark in trained_on)
        model = add_head(workspace, "m", "starter", trained_on=roster)
        for name, value in values.items():
            with changing_record(workspace, ids[name]) as record:
                source = model.card.source(model.digest)
                record.scores = [SlideScore(source=source, value=value, tumour_mm2=1)]
        return ids

    return add


@pytest.fixture
def scores(workspace, tmp_path):
    def of(table, **options):
        (tmp_path / "t.csv").write_text(table)
        api.import_cohort("c", tmp_path / "t.csv", replace=True, **options)
        cohort = open_cohort(workspace, "c")
        by_patient = cohort.patients.set_index("patient")
        return {p: v for c in cohort.about.scores for p, v in by_patient[c].dropna().items()}

    return of


def test_accession_numbers_are_not_patient_24(scored, scores, erlens):
    scored({"24-01057_A1.png": 0.1, "24-03311_B2.png": 0.2, "25_A1.png": 0.3})
    assert scores("patient,age\n" + "".join(f"{n},50\n" for n in range(1, 101))) == {"25": 0.3}
    shown = erlens("cohort", "slides", "c")["matches"]
    assert [row["patient"] for row in shown] == ["", "", "25"]
    assert api.cohort("c").slides.to_dict("records") == shown


@pytest.mark.parametrize("heading", ["slide", "Scanned as"])
def test_a_cohorts_slide_column_decides(scored, scores, heading):
    scored({"7.png": 0.75, "8.png": 0.125, "9.png": 0.25})
    assert scores(f"patient,{heading}\n7,8.svs\n8,7.svs\n8,9.svs\n") == {"7": 0.125, "8": 0.5}


def test_patients_55_and_055_keep_their_own_scores(scored, scores):
    scored({"55.png": 0.1, "055.png": 0.9})
    found = scores("patient,age\n55,50\n055,60\n", answers={"identifiers": "different"})
    assert found == {"55": 0.1, "055": 0.9}


def test_a_score_is_dropped_once_its_slide_joins_a_training_patient(workspace, scored, scores):
    ids = scored({"scan.png": 0.1, "P2.png": 0.2}, trained_on=["p1"])
    assign(workspace, {ids["scan.png"]: "P1"})
    assert scores("patient,age\nP1,50\nP2,60\n") == {"P2": 0.2}


def test_a_training_patient_is_known_by_any_of_their_slides(scored, scores):
    scored({"P1_A.png": 0.1, "P1_B.png": 0.2, "P2.png": 0.3}, trained_on=["P1_A.png"])
    assert scores("patient,age\nP1,50\nP2,60\n") == {"P2": 0.3}


def test_a_file_named_like_a_training_patient_is_still_its_own_patients(scored, scores):
    scored({"7.png": 0.7, "8.png": 0.8}, trained_on=["7"])
    assert scores("patient,slide\n7,8.svs\n8,7.svs\n") == {"8": 0.7}


def test_a_slide_grouped_later_gets_the_caution_everywhere(workspace, folder, erlens, tmp_path):
    add_head(workspace, "m", "starter", trained_on=Roster.of(["p1"]))
    activate(workspace, find_model(workspace, "m").card.name)
    record = analysed(workspace, folder / "a.tiff")
    for patient, learnt in (("P2", False), ("P1", True), ("", False)):
        assign(workspace, {record.id: patient})
        own = case(workspace, record)
        assert api.analyse(folder / "a.tiff").cautions == [LEARNT] * learnt
        assert score_table(entries_of(workspace, own.slides))["er_activity_learnt"][0] == learnt
        assert ("flattering" in text_of(case_report(workspace, own))) == learnt
