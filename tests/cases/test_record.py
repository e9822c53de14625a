"""A case's record, where it comes from, and the risk that follows."""

import pytest

import erlens as api
from erlens.core.cases.case import change_details
from erlens.core.cases.grouping import assign
from erlens.core.cases.pooling import case_risk
from erlens.core.cases.table_details import cohort_details, fill_details
from erlens.core.cohorts.cohort import save_cohort
from erlens.core.store.slides import add_slide
from erlens.models.errors import UserError
from tests.cases.support import case, pictures
from tests.cohorts.support import imported

LUMINAL = {"age": 60, "stage": 2, "er": "positive", "her2": "negative"}
REFINING = {"size": 22, "nodes": 0, "grade": 2}


@pytest.fixture
def record(workspace, tmp_path):
    return add_slide(workspace, *pictures(tmp_path / "slides", "P7_a.png"))


def risk(workspace, record, **details):
    change_details(workspace, record.id, **details)
    return case_risk(workspace, case(workspace, record), {})


def test_the_model_follows_what_is_known(workspace, record):
    assert risk(workspace, record, **LUMINAL, size=22, pr="negative").model == "tcga-pfs"
    expected = api.risk(age=60, **REFINING, pr="negative").risk
    assert risk(workspace, record, **REFINING, stage=None).risk == expected
    assert risk(workspace, record, risk_model="refined-dss-erpos-her2neg").endpoint == "dss"
    assert risk(workspace, record, her2="positive").model.endswith("erpos-her2pos")


def test_a_percentage_or_a_score_gives_the_status(workspace, record):
    found = risk(workspace, record, age=60, **REFINING, er_percent=0.5, her2_score="3+")
    assert found.model.endswith("erneg-her2pos")
    found = risk(workspace, record, er_percent=5, her2="negative")
    assert (found.model[-13:], "ER this low" in found.notes[-1]) == ("erpos-her2neg", True)


@pytest.mark.parametrize(
    ("details", "words"),
    [
        ({"er": None, "her2": None}, "enter the patient's ER and HER2"),
        ({"her2": None, "her2_score": "2+"}, "enter the patient's HER2"),
        ({"er_percent": 0}, "contradict"),
        ({"er": "negative"}, "Give the size, nodes and grade"),
        ({"stage_prefix": "c"}, "clinical"),
        ({"stage_prefix": "yp", **REFINING}, "post-treatment"),
        ({"stage": 4, **REFINING}, "stage IV"),
        ({"sex": "male"}, "for a man"),
    ],
)
def test_no_risk_is_assumed(workspace, record, details, words):
    with pytest.raises(UserError, match=words):
        risk(workspace, record, **LUMINAL | details)


def test_a_cohort_fills_in_only_what_the_case_lacks(workspace, record):
    table = (
        "patient,age,stage,ER,PR,HER2,Size (cm),Grade,Sex\n"
        "P7,47.6,ypIIA,neg,neg,neg,2.2,G3,F\nP8,50,I,pos,pos,neg,1,G1,F\n"
    )
    save_cohort(workspace, imported(table))
    stale = case(workspace, record)
    (found,) = cohort_details(workspace, stale)
    change_details(workspace, record.id, er_percent=90)
    fill_details(workspace, stale, found)
    details = case(workspace, record).details
    assert (details.age, details.stage_prefix, details.size, details.grade) == (47, "yp", 22, 3)
    assert (found.lacking(details), found.differing(details)) == ({}, {"er": "negative"})
    assign(workspace, {record.id: "P8"})
    assert [each.patient for each in cohort_details(workspace, case(workspace, record))] == ["P8"]


def test_a_grouping_table_gives_the_rest_of_the_record(workspace, record, tmp_path, erlens):
    (table := tmp_path / "table.csv").write_text(
        "patient;Clinical stage;PR;Tumour size;Positive nodes;Grade;Sex\nP7;II;pos;2,2;0;II;male\n"
    )
    notes = erlens("case", "group", tmp_path / "slides", table)["notes"]
    kept = case(workspace, record).details.model_dump(exclude_defaults=True)
    assert kept == {
        "stage": 2,
        "stage_prefix": "c",
        "pr": "positive",
        "nodes": 0,
        "grade": 2,
        "sex": "male",
    }
    assert "'Tumour size' is not used: its heading does not say mm or cm." in notes


def test_grouping_loses_no_part_of_two_records(workspace, record, tmp_path):
    other = add_slide(workspace, *pictures(tmp_path / "slides", "b.png"))
    change_details(workspace, record.id, accession="S1", side="left", reviewed_on="2027-01-02")
    change_details(workspace, other.id, accession="S2", side="right", nodes=0)
    with pytest.raises(UserError, match="differ in side: Left and Right"):
        assign(workspace, {record.id: "P", other.id: "P"})
    change_details(workspace, other.id, side=None)
    assign(workspace, {record.id: "P", other.id: "P"})
    details = case(workspace, other).details
    assert (set(details.accession.split(", ")), details.nodes) == ({"S1", "S2"}, 0)
    assert (details.side, details.reviewed_on) == ("left", "2027-01-02")
