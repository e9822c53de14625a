import threading
from unittest import mock

import pytest

from erlens.core.cases.case import change_details
from erlens.core.cases.details import Details, save_details
from erlens.core.cases.grouping import assign, group_job
from erlens.core.cases.removal import remove_slide
from erlens.core.progress import silent
from erlens.core.store import slides as store
from erlens.core.store.slides import add_slide, all_records, changing_record
from erlens.models.errors import UserError
from tests.cases.support import case, pictures


@pytest.fixture
def slides(workspace, tmp_path):
    return [add_slide(workspace, p) for p in pictures(tmp_path / "in", "a.png", "b.png", "c.png")]


def names(found):
    return [slide.name for slide in found.slides]


def test_only_barcodes_group_by_themselves(workspace, tmp_path):
    files = ("TCGA-A2-A0D2-01Z-DX1.png", "tcga_a2_a0d2-01Z-DX2.png", "TCGA-A2-A0D3.png", "S1-A.png")
    first, _, other, plain, _ = (
        add_slide(workspace, path) for path in pictures(tmp_path / "in", *files, "S1-B.png")
    )
    assert (case(workspace, first).patient, names(case(workspace, first))) == (
        "TCGA-A2-A0D2",
        list(files[:2]),
    )
    assert [len(case(workspace, record).slides) for record in (other, plain)] == [1, 1]


def test_a_slide_renamed_without_its_barcode_keeps_its_patient(workspace, tmp_path):
    (path,) = pictures(tmp_path / "in", "TCGA-A2-A0D2.png")
    change_details(workspace, add_slide(workspace, path).id, age=61)
    assert case(workspace, add_slide(workspace, path.rename(tmp_path / "x.png"))).details.age == 61


def test_a_slide_renamed_to_a_barcode_keeps_its_details(workspace, slides, tmp_path):
    change_details(workspace, slides[0].id, notes="kept")
    renamed = (tmp_path / "in" / "a.png").rename(tmp_path / "TCGA-A2-A0D2.png")
    assert case(workspace, add_slide(workspace, renamed)).details.notes == "kept"


def test_details_follow_slides_into_their_case_and_through_a_renaming(workspace, slides):
    a, b, c = slides
    change_details(workspace, a.id, age=61, notes="first")
    change_details(workspace, b.id, stage=2, notes="second")
    for patient in ("P1", "Müller"):
        assign(workspace, {a.id: patient, b.id: f" {patient.upper()} "})
        found = case(workspace, a)
        assert (names(found), found.details.age, found.details.stage) == (["a.png", "b.png"], 61, 2)
        assert set(found.details.notes.split()) == {"first", "second"}
    assign(workspace, {c.id: "P1"})
    assert case(workspace, c).details.age is None, "a name that was freed kept its details"


def test_a_misfiled_slide_leaves_its_patients_details_behind(workspace, slides):
    a, b, _ = slides
    assign(workspace, {a.id: "P1", b.id: "P1"})
    change_details(workspace, a.id, age=61)
    for patient in ("P2", ""):
        assign(workspace, {b.id: patient})
        assert [case(workspace, record).details.age for record in (a, b)] == [61, None]


def test_a_contradiction_stops_the_grouping_and_loses_nothing(workspace, slides):
    a, b, _ = slides
    change_details(workspace, a.id, age=61)
    change_details(workspace, b.id, age=48)
    with pytest.raises(UserError, match="differ in age: 48 and 61"):
        assign(workspace, {a.id: "P1", b.id: "P1"})
    assert [
        (found.patient, found.details.age) for found in (case(workspace, r) for r in (a, b))
    ] == [
        ("", 61),
        ("", 48),
    ]


def test_a_practice_slide_never_joins_a_real_patient(workspace, slides):
    a, b, _ = slides
    with changing_record(workspace, b.id) as record:
        record.synthetic = True
    assign(workspace, {a.id: "P1", b.id: "P1"})
    assert names(case(workspace, a)) == ["a.png"]


def test_removing_the_last_slide_removes_the_details_and_never_the_file(
    workspace, slides, tmp_path
):
    a, b, _ = slides
    assign(workspace, {a.id: "P1", b.id: "P1"})
    change_details(workspace, a.id, notes="private")
    remove_slide(workspace, a.id)
    assert case(workspace, b).details.notes == "private"
    remove_slide(workspace, b.id)
    assert (list(workspace.cases.iterdir()), len(list((tmp_path / "in").iterdir()))) == ([], 3)


def test_two_tabs_do_not_undo_each_other(workspace, slides):
    def count_up(field):
        for value in range(20, 60):
            change_details(workspace, slides[0].id, **{field: value})
            lost.append(getattr(case(workspace, slides[0]).details, field) != value)

    lost, tabs = [], [threading.Thread(target=count_up, args=(f,)) for f in ("age", "stage")]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, tabs))
    assert lost == [False] * 80


@pytest.mark.parametrize(
    "table",
    [
        "slide,patient,age,stage\nS1.A1.png,P1,61,IIA\nS1.A2.png,P1,61,IIA\n007.png,P2,,\n",
        "Our list\n\nPatient ID;File name;Age;Stage\np1;s1.a1;61,0;2\n;;;\nP1;S1.A2;;\nP2;7;;\n",
        "mrn\tfile\tage\tstage\nP1\tC:\\x\\S1.A1.PNG\t61\tII\nP1\t/x/S1.A2.png\t61\t\nP2\t007\t\t\n",
    ],
)
def test_a_table_groups_however_it_was_saved(erlens, workspace, tmp_path, table):
    pictures(tmp_path / "in", "S1.A1.png", "S1.A2.png", "007.png", "other.png")
    (tmp_path / "t.csv").write_text(table)
    notes = erlens("case", "group", tmp_path / "in", tmp_path / "t.csv")["notes"]
    assert notes == ["Slides grouped: 3.", "Slides that are not in the table: 1."]
    found = {record.name: case(workspace, record) for record in all_records(workspace)}
    assert {n: (c.patient.upper(), c.details.age, c.details.stage) for n, c in found.items()} == {
        "S1.A1.png": ("P1", 61, 2),
        "S1.A2.png": ("P1", 61, 2),
        "007.png": ("P2", None, None),
    }


def test_a_table_of_patients_matches_names_and_overwrites_nothing(erlens, workspace, tmp_path):
    kept = add_slide(workspace, pictures(tmp_path / "in", "P1_A.png", "P10_A.png")[0])
    change_details(workspace, kept.id, age=50)
    (tmp_path / "t.csv").write_text("patient,age\nP1,61\nP10,old\n")
    result = erlens("case", "group", tmp_path / "in", tmp_path / "t.csv")
    assert sorted(result["patients"].values()) == ["P1", "P10"]
    assert case(workspace, kept).details.age == 50
    assert "keeps the saved age" in result["notes"][-1]
    assert "Line 3, 'old'" in result["notes"][1]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("slide,patient\na,P1\nA.png,P2\n", "lists a.png for P1 and P2"),
        ("slide,block\na,1\n", "--answer 'patient="),
        ("block,age\na,51\n", "no patient column"),
        ("slide,patient\nz,P1\n", "No row"),
    ],
)
def test_a_table_that_cannot_group_says_why(erlens, slides, tmp_path, table, words):
    (tmp_path / "t.csv").write_text(table)
    assert words in erlens("case", "group", tmp_path / "in", tmp_path / "t.csv", fails=True)


def test_a_check_shows_each_match_and_changes_nothing(erlens, workspace, tmp_path):
    moved, *_ = pictures(tmp_path / "in", "7_A.png", "24-01057_A1.png", "24-03311_B2.png")
    assign(workspace, {add_slide(workspace, moved).id: "Someone"})
    (tmp_path / "t.csv").write_text("patient\n" + "\n".join(map(str, range(1, 101))))
    shown = erlens("case", "group", tmp_path / "in", tmp_path / "t.csv", "--check")["matches"]
    assert [row["patient"] for row in shown] == ["", "", "7"]
    assert "part of a longer number" in shown[0]["why"]
    assert "Until now it belonged to Someone" in shown[2]["why"]
    assert [record.patient for record in all_records(workspace)] == ["Someone"]
    assert erlens("case", "group", tmp_path / "in", tmp_path / "t.csv")["matches"] == shown
    assert [record.patient for record in all_records(workspace)] == ["7"]


@pytest.mark.parametrize(("answer", "cases"), [("different", 2), ("same", 1)])
def test_leading_zeros_are_asked_about(erlens, workspace, slides, tmp_path, answer, cases):
    (tmp_path / "t.csv").write_text("patient,slide,age\n55,a.png,61\n055,b.png,\n")
    command = ("case", "group", tmp_path / "in", tmp_path / "t.csv")
    assert "--answer 'identifiers=" in erlens(*command, fails=True)
    erlens(*command, "--answer", f"identifiers={answer}")
    a, b = (case(workspace, record) for record in slides[:2])
    assert len({a.key, b.key}) == cases
    assert (a.details.age, b.details.age) == (61, 61 if answer == "same" else None)


@pytest.mark.parametrize(("patient", "notes"), [("055", "kept"), ("55", "")])
def test_an_earlier_releases_case_055_keeps_its_details(workspace, slides, patient, notes):
    a, b, _ = slides
    with changing_record(workspace, a.id) as record:
        record.patient = "055"
    save_details(workspace, "patient 55", Details(notes="kept"))
    assert case(workspace, a).details.notes == "kept"
    assign(workspace, {b.id: patient})
    assert [case(workspace, record).details.notes for record in (a, b)] == ["kept", notes]


def test_a_clinical_sheet_groups_with_no_question_on_its_outcomes(erlens, workspace, tmp_path):
    pictures(tmp_path / "in", "P1_A.png", "P2_A.png")
    (tmp_path / "t.csv").write_text(
        "record_id,pT,pN,time,status\nP1,pT2,pN0,12,1\nP2,,,,\nP3,pT1,pN0,7,0\n"
    )
    erlens("case", "group", tmp_path / "in", tmp_path / "t.csv")
    stages = {r.patient: case(workspace, r).details.stage for r in all_records(workspace)}
    assert stages == {"P1": 2, "P2": None}


def test_copies_of_one_file_under_two_patients_are_refused(erlens, workspace, tmp_path):
    (first,) = pictures(tmp_path / "in", "P1.png")
    first.with_stem("P2").write_bytes(first.read_bytes())
    (tmp_path / "t.csv").write_text("patient\nP1\nP2\n")
    error = erlens("case", "group", tmp_path / "in", tmp_path / "t.csv", fails=True)
    assert "P1.png of P1 and P2.png of P2 are copies" in error
    assert {record.patient for record in all_records(workspace)} == {""}


def test_grouping_lists_the_workspace_no_more_often_for_more_slides(workspace, slides, tmp_path):
    def listings(paths):
        with mock.patch.object(store, "all_records", wraps=all_records) as listed:
            group_job(workspace, {"patients": {str(p): p.stem for p in paths}}, silent)
        return listed.call_count

    first, *others = pictures(tmp_path / "in", "a.png", *(f"{n}.png" for n in range(8)))
    assert listings(others[:1]) == listings([first, *others[1:]])
    replaced = [store.load_record(workspace, slide.id).replaced for slide in slides]
    assert replaced == [True, False, False]
