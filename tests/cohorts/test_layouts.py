import random

import numpy as np
import pytest

from erlens.core.cohorts.importing import draft_cohort
from erlens.core.cohorts.joining import Choices, questions_of, read_parts
from erlens.core.cohorts.questions import unanswered
from erlens.core.cohorts.tables import read_files
from tests.cohorts.layouts import DAYS_PER, Layout, known_cohort


def round_trip(seed):
    """Answers what is asked truthfully, and gives the number of questions."""
    truth = known_cohort(seed)
    layout = Layout(truth, random.Random(seed))
    tables, answers = read_files([(*layout.write(), "")]), {}
    while asked := unanswered(questions_of(parts := read_parts(tables, Choices(answers=answers)))):
        assert asked[0].about in layout.answers, (asked[0], layout.traits)
        answers[asked[0].about] = layout.answers[asked[0].about]
    patients = draft_cohort("known", parts).cohort.patients
    assert len(patients) == len(truth), layout.traits
    if not patients["patient"][0].startswith("Row"):
        order = patients["patient"].str.extract(r"(\d+)$")[0].astype(int)
        patients = patients.iloc[np.argsort(order)]
    expected = {
        "age": truth["age"],
        "stage_group": truth["stage"],
        "er": np.where(truth["er"] > 0, "positive", "negative"),
        "her2": truth["her2"].map(
            dict(enumerate(["negative", "negative", "equivocal", "positive"]))
        ),
    }
    for endpoint in ("os", "rfs"):
        expected[f"{endpoint}_event"] = truth[f"{endpoint}_event"].astype(int)
        expected[f"{endpoint}_months"] = truth[f"{endpoint}_days"] / DAYS_PER["months"]
    for column, values in expected.items():
        assert column in patients, (column, layout.traits)
        assert patients[column].tolist() == pytest.approx(values.tolist(), abs=0.01), column
    stored = patients.astype(str).to_numpy().ravel()
    assert not any("Example" in text or text.count("/") == 2 for text in stored), layout.traits
    return len(answers)


def test_a_known_cohort_comes_back_from_any_layout():
    questions = [round_trip(seed) for seed in range(150)]
    # Asking about everything would pass too.
    assert np.mean(questions) < 3
    assert min(questions) == 0
