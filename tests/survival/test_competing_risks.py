import numpy as np
import pytest

import erlens
from erlens.core.cohorts.selection import Filter, Sample
from erlens.core.sources.metabric import with_cause_of_death
from erlens.core.survival.concordance import concordance
from erlens.core.survival.incidence import observed_incidence
from erlens.core.survival.risk import Patient, predict
from erlens.core.survival.risk_fitting import fit_refined_model
from erlens.core.survival.risk_inputs import competing_deaths, with_inputs
from erlens.core.survival.risk_library import find_risk_model, risk_models
from erlens.core.training.starter.risk import read_cohort

PATIENTS = [
    Patient(60, size=22, nodes=1, grade=2, pr="positive"),
    Patient(35, size=45, nodes=6, grade=3, pr="negative"),
    Patient(82, size=12, nodes=0, grade=1, pr="positive"),
]
MONTHS = (60, 120, 180)


@pytest.fixture(scope="module")
def luminal(data):
    metabric = with_cause_of_death(read_cohort("METABRIC", data), "Patient's Vital Status")
    chosen = Sample.of(metabric, [Filter("receptor_group", "=", ("ER+/HER2-",))])
    return with_inputs(chosen, ["age"])[0]


def answers(model, part):
    risks = [predict(model, patient).summary for patient in PATIENTS]
    return np.array([[getattr(risk, part)[month] for month in MONTHS] for risk in risks])


def test_a_fit_agrees_with_riskregression(luminal):
    """R's riskRegression 2026.3.11: predict(CSC(...)), with both causes fitted on this group."""
    terms = ["age", "years_under_45", "log_size", "log_nodes", "grade", "pr"]
    model = fit_refined_model(luminal, luminal, "dss", "own", terms)
    cancer = [[0.0797, 0.1726, 0.2434], [0.4323, 0.7344, 0.8686], [0.0427, 0.0823, 0.1001]]
    other = [[0.0262, 0.0851, 0.1691], [0.0023, 0.0053, 0.0079], [0.1732, 0.4780, 0.7329]]
    assert answers(model, "risk") == pytest.approx(np.array(cancer), abs=0.005)
    assert answers(model, "other_deaths") == pytest.approx(np.array(other), abs=0.005)
    # Its variance is a robust one and its transform another, so only typical limits are alike.
    limits = [[0.0652, 0.0959], [0.1470, 0.1998], [0.2094, 0.2790]]
    assert answers(model, "interval")[0] == pytest.approx(np.array(limits), abs=0.005)


def test_the_shipped_relapse_model_agrees_with_r(workspace):
    """R survival 3.8.12: each cause's coxph and survfit, combined at every event time."""
    model = find_risk_model(workspace, None, patient=PATIENTS[0])
    relapse = [[0.1720, 0.2966, 0.3880], [0.6605, 0.8719, 0.9489], [0.0839, 0.1346, 0.1570]]
    other = [[0.0178, 0.0575, 0.1170], [0.0009, 0.0018, 0.0026], [0.1539, 0.4341, 0.6859]]
    assert answers(model, "risk") == pytest.approx(np.array(relapse), abs=0.005)
    assert answers(model, "other_deaths") == pytest.approx(np.array(other), abs=0.005)


def test_observed_incidence_agrees_with_r(luminal):
    """R survival 3.8.12: survfit on a multi-state outcome."""
    followed = luminal.followed("dss", 180)
    lines = observed_incidence(followed.months, followed.event, competing_deaths(followed), 180)
    value, low, high = np.array(lines)[:, MONTHS]
    assert value == pytest.approx([0.1135, 0.2228, 0.2896], abs=0.001)
    assert (high - low) / 3.92 == pytest.approx([0.0090, 0.0121, 0.0138], abs=0.0005)


def test_relapse_is_ranked_on_a_trial_that_the_model_never_saw():
    rows = erlens.cohort("GBSG2").where("er=positive").table
    columns = {"size": "Tumour size (mm)", "nodes": "Positive nodes", "grade": "Grade"}
    patients = rows.rename(columns={c: name for name, c in columns.items()})[
        ["age", "pr", *columns]
    ]
    risks = np.array([erlens.risk(**each).risk[60] for each in patients.to_dict("records")])
    index = concordance(rows["rfs_months"].to_numpy(), rows["rfs_event"].to_numpy() == 1, risks)
    assert (len(rows), index.value >= 0.68) == (497, True)


def test_no_shipped_model_lets_a_worse_tumour_lower_the_risk(workspace):
    for model in (model for model in risk_models(workspace).values() if model.is_refined):
        mild, severe = (
            Patient(60, **model.receptors, size=size, nodes=nodes, grade=grade, pr=pr)
            for size, nodes, grade, pr in ((8, 0, 1, "positive"), (60, 9, 3, "negative"))
        )
        for sign, patient in ((-1, mild), (1, severe)):
            effects = predict(model, patient).summary.effects
            assert (
                min(sign * effects[name][60] for name in ("size", "nodes", "grade", "pr")) > -1e-9
            )
