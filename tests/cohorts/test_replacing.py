"""What a cohort keeps when another table replaces it."""

import pandas as pd
import pytest

import erlens as api
from erlens.core.cohorts.cohort import (
    Cohort,
    RemoteFile,
    cohort_revision,
    delete_cohort,
    expression_path,
    save_cohort,
    stored_cohort,
    stored_expression,
    stored_names,
)
from erlens.core.molecular.expression import prepare
from erlens.core.molecular.labelling import (
    sample_owners,
    save_labelled,
    signatures_job,
)
from erlens.core.progress import silent
from erlens.core.undo import undo
from erlens.models.card import ScoreSource
from erlens.models.errors import UserError
from tests.cohorts.support import imported
from tests.molecular.test_batches import PATIENTS, store, write_batch

HELD_OUT = "m (held out)"
SOURCE = ScoreSource(model="m", digest="abc", task="er_activity", evidence="patient")


def add_scores(workspace, folder, patients=PATIENTS, **columns):
    """Stores "c" with held-out scores, RNA scores and expression."""
    store(workspace, patients, **columns)
    change(workspace, {HELD_OUT: range(len(patients))}, scores={HELD_OUT: SOURCE})
    write_batch(folder / "rna.csv", patients)
    api.signatures(folder / "rna.csv", cohort="c", only="emt")
    return stored_cohort(workspace, "c")


def change(workspace, columns, **about):
    was = stored_cohort(workspace, "c")
    changed = Cohort(was.about.model_copy(update=about), was.patients.assign(**columns))
    save_cohort(workspace, changed, replace=True)


def by_patient(cohort, column):
    return cohort.patients.set_index("patient")[column].dropna().to_dict()


@pytest.fixture
def table(tmp_path):
    def write(patients, **columns):
        rows = pd.DataFrame({"patient": patients, "er": "positive"} | columns)
        rows.to_csv(tmp_path / "new.csv", index=False)
        return tmp_path / "new.csv"

    return write


@pytest.fixture
def replaced(workspace, table):
    def replace(patients, answers=None, **columns):
        done = api.import_cohort("c", table(patients, **columns), replace=True, answers=answers)
        return stored_cohort(workspace, "c"), " ".join(done.summary.notes)

    return replace


def test_scores_and_expression_follow_their_patients(workspace, tmp_path, table, erlens):
    before, still = add_scores(workspace, tmp_path), PATIENTS[:1:-1]
    matrix = stored_expression(workspace, before.about.expression)
    file = table(["new", *still], er=["positive"] * 10 + ["negative"])
    preview = erlens("cohort", "import", "c", file, "--replace", "--check")["notes"]
    assert stored_cohort(workspace, "c").patients.equals(before.patients)
    assert erlens("cohort", "import", "c", file, "--replace")["notes"] == preview
    assert sum("kept for 10 of 12 patients, and dropped for 2" in note for note in preview) == 3

    after = stored_cohort(workspace, "c")
    for column in ("emt", HELD_OUT):
        assert by_patient(after, column) == {p: by_patient(before, column)[p] for p in still}
    assert after.about.scores == {HELD_OUT: SOURCE}
    assert after.patients["emt_class"].value_counts().tolist() == [3, 3, 3]
    assert stored_expression(workspace, after.about.expression).equals(
        matrix.drop(columns=["p0", "p1"])
    )
    undo(workspace, workspace.history.changes()[0].number)
    assert stored_cohort(workspace, "c").patients.equals(before.patients)
    assert stored_expression(workspace, before.about.expression).equals(matrix)


def test_the_new_tables_own_scores_stand_beside_the_stored(workspace, tmp_path, replaced):
    before = add_scores(workspace, tmp_path)
    after, notes = replaced(PATIENTS, emt=[n / 7 for n in range(12)])
    assert after.patients["emt"].tolist() == pytest.approx([n / 7 for n in range(12)])
    assert by_patient(after, "emt_2") == by_patient(before, "emt")
    assert "the earlier are in emt_2" in notes
    assert after.about.expression == before.about.expression


def test_a_second_tables_classes_are_cut_again(workspace, tmp_path, replaced):
    add_scores(workspace, tmp_path)
    write_batch(tmp_path / "more.csv", PATIENTS[3:], 1)
    api.signatures(tmp_path / "more.csv", cohort="c", only="emt", answers={"scores": "keep both"})
    after, _ = replaced(PATIENTS, er=["positive"] * 9 + ["negative"] * 3)
    assert (after.patients["emt_2"].count(), after.title("emt_2")[-7:]) == (9, "table 2")
    assert after.patients["emt_class_2"].value_counts().tolist() == [2, 2, 2]


def test_a_score_never_goes_to_another_patient(workspace, tmp_path, replaced):
    before = add_scores(workspace, tmp_path, ["055", *PATIENTS])
    after, _ = replaced(["55", "055", *PATIENTS], {"identifiers": "different"})
    assert by_patient(after, "emt") == by_patient(before, "emt")
    assert {"55", "055"} & set(stored_expression(workspace, after.about.expression)) == {"055"}


def test_numbered_patients_are_not_matched_by_their_row(workspace, tmp_path, replaced):
    add_scores(workspace, tmp_path, [f"Patient {n}" for n in range(1, 13)])
    after, notes = replaced([f"Anna {letter}ith" for letter in "SBCDFGHJKLMN"])
    assert after.patients["patient"][0] == "Patient 1"
    assert (list(after.patients), after.about.expression) == (["patient", "er"], "")
    assert "cannot be recognised" in notes and "dropped for 12" in notes


def test_a_damaged_matrix_does_not_stop_it(workspace, tmp_path, replaced):
    before = add_scores(workspace, tmp_path)
    expression_path(workspace, before.about.expression).write_bytes(b"PK\x03\x04")
    after, _ = replaced(PATIENTS)
    assert (after.patients["emt"].count(), after.about.expression) == (12, "")


def test_the_list_of_remote_slides_is_kept(workspace, replaced):
    patients = ["TCGA-AA-0001", "TCGA-AA-0002"]
    slides = [RemoteFile(name=f"{p}-01Z.svs", url="", size=1) for p in patients]
    store(workspace, patients)
    change(workspace, {}, slides=slides)
    assert replaced(patients[1:])[0].about.slides == slides[1:]


def test_a_fetch_that_adds_expression_keeps_held_out_scores(workspace, tmp_path):
    before = add_scores(workspace, tmp_path)
    fetched = imported("patient,age\n" + "".join(f"{p},50\n" for p in PATIENTS))
    fetched.about.name = "c"
    matrix = prepare(pd.read_csv(tmp_path / "rna.csv", index_col=0), None)
    save_labelled(workspace, fetched, matrix, sample_owners(matrix.log2.columns), replace=True)
    assert by_patient(stored_cohort(workspace, "c"), HELD_OUT) == by_patient(before, HELD_OUT)


def test_an_answer_about_an_earlier_cohort_is_asked_again(workspace, tmp_path, replaced):
    add_scores(workspace, tmp_path)
    revision = cohort_revision(workspace, "c")
    replaced(PATIENTS[1:])
    write_batch(tmp_path / "more.csv", PATIENTS[3:], 1)
    request = {"expression": str(tmp_path / "more.csv"), "cohort": "c", "only": ["emt"]}
    result = signatures_job(workspace, silent, {"scores": ["replace"]}, revision, **request)
    assert "11 patients already have" in result["questions"][0]["text"]


def test_only_the_cohort_that_was_seen_is_deleted(workspace):
    store(workspace)
    seen = cohort_revision(workspace, "c")
    for _ in range(2):
        delete_cohort(workspace, "c", seen)
    store(workspace, PATIENTS[1:])
    with pytest.raises(UserError, match="changed meanwhile"):
        delete_cohort(workspace, "c", seen)
    assert stored_names(workspace) == ["c"]
