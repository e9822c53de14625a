"""A risk model says whom it is for, and what its tests showed."""

import numpy as np
import pandas as pd
import pytest

from erlens.core.cohorts.cohort import About, Cohort, save_cohort
from erlens.core.cohorts.selection import Sample, parse_filters
from erlens.core.model_library.deletion import plan_risk_deletion
from erlens.core.reports.claims import paper_claims
from erlens.core.survival.risk import Patient, predict
from erlens.core.survival.risk_fitting import fit_risk_model
from erlens.core.survival.risk_library import add_risk_model, find_risk_model
from erlens.core.survival.risk_validation import validate, validate_for_card
from erlens.core.training.starter.risk import read_cohort
from erlens.models.errors import UserError


def made_up(name, *filters, synthetic=False, drop=(), **columns):
    rng, n = np.random.default_rng(len(name)), 600
    stage, group = rng.integers(1, 4, n), rng.choice(["ER+/HER2-", "TNBC", "ER-/HER2+"], n)
    patients = pd.DataFrame(
        {
            "patient": [f"{name}{number}" for number in range(n)],
            "age": rng.uniform(30, 85, n),
            "stage": stage,
            "receptor_group": group,
            "er": np.where(group == "ER+/HER2-", "positive", "negative"),
            "os_months": rng.exponential(200 / stage),
            "os_event": rng.integers(2, size=n).astype(float),
            **columns,
        }
    ).drop(columns=list(drop))
    cohort = Cohort(About(name=name, source="", synthetic=synthetic), patients)
    return Sample.of(cohort, parse_filters(cohort, filters))


@pytest.mark.parametrize(
    ("filters", "population"),
    [
        ((), "patients of a, all receptor subtypes together"),
        (("receptor_group=TNBC",), "TNBC patients of a"),
        (
            ("age>=50", "stage=I,II"),
            "patients of a with Age ≥ 50 and Stage I or II, all receptor subtypes together",
        ),
        (("patient!=a7",), "patients of a with chosen identifiers, all receptor subtypes together"),
    ],
)
def test_the_population_is_named(filters, population):
    assert fit_risk_model(made_up("a", *filters), "os", "m").population == population


def test_a_model_of_one_er_status_refuses_the_other():
    model = fit_risk_model(made_up("a", "er=positive", drop=["receptor_group"]), "os", "m")
    assert predict(model, Patient(60, 2)).summary.population == "patients of a with ER positive"
    with pytest.raises(UserError, match="no estimate for ER-/HER2-"):
        predict(model, Patient(60, 2, er="negative"))


def test_kinds_of_stage_are_never_mixed():
    mixed = made_up("a", stage_prefix=["yp"] * 400 + [None, "p"] * 100)
    model = fit_risk_model(mixed, "os", "m")
    assert (model.n, model.left_out) == (400, {"The stage is not post-treatment": 200})
    assert predict(model, Patient(60, 2, stage_prefix="yp")).summary.staging == "post-treatment"
    with pytest.raises(UserError, match="no estimate for a pathological"):
        predict(model, Patient(60, 2))
    assert validate(fit_risk_model(made_up("bb"), "os", "m"), mixed)[0].n == 200


@pytest.mark.parametrize("name", ["tcga-os", "mine"])
def test_a_validation_reaches_the_card_and_cannot_be_filtered_away(workspace, name):
    add_risk_model(workspace, fit_risk_model(made_up("a"), "os", "mine"))
    before = len(find_risk_model(workspace, name).validations)
    for sample in (
        made_up("bb"),
        made_up("bb", "age>=40"),
        made_up("bb", "age>=50"),
        made_up("bb"),
        made_up("ccc", synthetic=True),
    ):
        validate_for_card(workspace, find_risk_model(workspace, name), sample)
    added = find_risk_model(workspace, name).validations[before:]
    assert [(test.cohort, test.chosen) for test in added] == [("bb", ""), ("bb", "Age ≥ 50")]
    plan_risk_deletion(workspace, "mine").carry_out(workspace)
    add_risk_model(workspace, fit_risk_model(made_up("a"), "os", "mine"))
    assert find_risk_model(workspace, "mine").validations == []


def test_the_refined_model_is_validated_from_the_command_line(erlens):
    model = ("--model", "refined-rfs-erpos-her2neg")
    result = erlens("cohort", "validate", "GBSG2", *model)
    assert (result["n"], result["events"]) == (497, 196)


def test_the_evidence_is_only_what_was_measured_on_real_data(workspace, data):
    def measured():
        return [claim.measured for claim in paper_claims(workspace)["The ER-activity paper"]]

    save_cohort(workspace, made_up("a", synthetic=True).cohort)
    assert measured() == [[], [], []], "the practice models count for nothing"
    save_cohort(workspace, read_cohort("TCGA-BRCA", data))
    # R survival 3.5.3 gives p = 0.0064975 for 587 and 160 patients.
    assert "747 patients" in measured()[2][0]
    assert "p = 0.0065" in measured()[2][0]
