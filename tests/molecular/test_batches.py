"""A second expression table, and whose its samples are."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from erlens import UserError, signatures
from erlens.core.cohorts.cohort import About, Cohort, save_cohort, stored_cohort, stored_expression
from erlens.core.cohorts.selection import Sample
from erlens.core.cohorts.vocabulary import POSITIVE
from erlens.core.molecular.enrichment import mes_against_epi
from erlens.core.molecular.gene_sets import emt

PATIENTS = [f"P{number}" for number in range(12)]


def write_batch(path, samples, seed=0):
    """Gives the samples' EMT scores."""
    rng, genes = np.random.default_rng(seed), [*emt().up, *emt().down]
    log2 = rng.normal(rng.uniform(3, 12, (len(genes), 1)), 0.5, (len(genes), len(samples)))
    pd.DataFrame(log2, genes, samples).to_csv(path)
    return (log2[:52].mean(axis=0) - log2[52:].mean(axis=0)).tolist()


def store(workspace, patients=PATIENTS, **columns):
    table = pd.DataFrame({"patient": patients, "er": POSITIVE, **columns})
    save_cohort(workspace, Cohort(About(name="c", source="a test"), table))


@pytest.fixture
def add(erlens, tmp_path):
    def call(file, *options, **named):
        command = ("signatures", tmp_path / file, "--cohort", "c", "--only", "emt")
        return erlens(*command, *options, **named)

    return call


@pytest.fixture
def batches(workspace, tmp_path, add):
    """The first is in the cohort. Two patients are in both."""
    store(workspace)
    first = write_batch(tmp_path / "first.csv", PATIENTS[:8])
    add("first.csv")
    return first, write_batch(tmp_path / "second.csv", PATIENTS[6:], 1)


def scores(workspace, column):
    return pytest.approx(stored_cohort(workspace, "c").patients[column].dropna().tolist(), abs=1e-5)


def with_expression(workspace):
    return list(stored_expression(workspace, stored_cohort(workspace, "c").about.expression))


def test_a_second_table_changes_nothing_unasked(batches, add, workspace, tmp_path):
    asked = add("second.csv", "--out", tmp_path / "out.csv", fails=True)
    for words in ("8 patients already", "6 patients, 2 of them", "--answer 'scores=...'"):
        assert words in asked
    assert batches[0] == scores(workspace, "emt")
    assert not (tmp_path / "out.csv").exists()
    assert add("first.csv")["joined"] == 8


def test_both_are_kept_with_their_own_classes(batches, add, workspace, tmp_path):
    before = stored_cohort(workspace, "c").patients
    for _ in range(2):
        result = add("second.csv", "--answer", "scores=keep both")
    cohort = stored_cohort(workspace, "c")
    pd.testing.assert_frame_equal(cohort.patients.drop(columns=["emt_2", "emt_class_2"]), before)
    assert (result["joined"], batches[1]) == (6, scores(workspace, "emt_2"))
    assert cohort.patients["emt_class_2"].value_counts().tolist() == [2, 2, 2]
    assert with_expression(workspace) == [name.lower() for name in PATIENTS[:8]]
    assert "do not compare" in result["notes"][-1]
    add("first.csv")
    assert result["notes"][-1] in stored_cohort(workspace, "c").about.expression_notes
    third = write_batch(tmp_path / "second.csv", PATIENTS[:3], 2)
    add("second.csv", "--answer", "scores=keep both")
    assert (batches[1], third) == (scores(workspace, "emt_2"), scores(workspace, "emt_3"))


def test_replacing_takes_the_classes_and_the_matrix_along(batches, add, workspace):
    add("second.csv", "--answer", "scores=replace")
    assert batches[1] == scores(workspace, "emt")
    assert stored_cohort(workspace, "c").patients["emt_class"].count() == 6
    assert set(with_expression(workspace)) == {name.lower() for name in PATIENTS[6:]}
    assert len(list(workspace.cohorts.glob("*.npz"))) == 1


def test_a_table_of_later_samples_leaves_the_baseline(batches, add, workspace, tmp_path):
    sheet = pd.DataFrame({"sample": PATIENTS, "patient": PATIENTS, "timepoint": "post"})
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    result = add("second.csv", "--samples", tmp_path / "sheet.csv")
    assert batches == (scores(workspace, "emt"), scores(workspace, "emt (post)"))
    assert len(with_expression(workspace)) == 8
    assert "do not compare" in result["notes"][-1]


def test_scores_from_the_clinical_table_are_kept_too(add, workspace, tmp_path):
    store(workspace, emt=np.arange(12.0))
    write_batch(tmp_path / "a.csv", PATIENTS[:4])
    assert "12 patients already" in add("a.csv", fails=True)
    add("a.csv", "--answer", "scores=keep both")
    assert list(range(12)) == scores(workspace, "emt")


def test_zeros_tell_patients_apart_only_where_both_forms_occur(add, workspace, tmp_path):
    store(workspace, ["55", "055", "007", "8", "9"])
    right = write_batch(tmp_path / "a.csv", ["55", "055", "7", "8", "08", "0055"])
    assert add("a.csv")["joined"] == 4
    cohort = stored_cohort(workspace, "c")
    assert right[:4] == scores(workspace, "emt")
    assert [remark.value for remark in cohort.about.left_out] == ["08", "0055"]
    cohort.patients["emt_class"] = ["Mes", "Epi", None, None, None]
    _, groups = mes_against_epi(Sample.of(cohort))
    assert (groups["first"], groups["second"]) == (["55"], ["055"])
    assert with_expression(workspace) == ["055", "55", "7", "8"]


def test_python_names_its_remedies_and_takes_answers(batches, workspace, tmp_path):
    add = partial(signatures, tmp_path / "second.csv", cohort="c")
    with pytest.raises(UserError, match="only='emt'"):
        add()
    with pytest.raises(UserError, match=r"answers=\{'scores': "):
        add(only="emt")
    add(only="emt", answers={"scores": "keep both"})
    assert batches == (scores(workspace, "emt"), scores(workspace, "emt_2"))
