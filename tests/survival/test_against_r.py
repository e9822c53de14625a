"""On GBSG2, against R's survival 3.8.12 and riskRegression 2026.03.11; and on null cohorts."""

import numpy as np
import pandas as pd
import pytest

import erlens as api
from erlens.core.cohorts.cohort import About, Cohort, save_cohort
from erlens.core.cohorts.selection import Sample
from erlens.core.survival.kaplan_meier import Z95
from erlens.core.survival.regression import regress

NODES, SIZE, THERAPY = "Positive nodes", "Tumour size (mm)", "Hormone therapy"


def with_error(estimate):
    return estimate.value, (estimate.high - estimate.value) / Z95


def test_nested_models_and_their_auc():
    """anova(a, b) and Score(list(a, b), times = c(24, 60)), of ~ age + tsize and then + pnodes."""
    result = api.cohort("GBSG2").cox("rfs", ["age", SIZE], add=NODES)
    assert (result.nested.lr_chi2, result.added.lr_p) == pytest.approx(
        (37.782, 7.911e-10), rel=1e-4
    )
    expected = {
        24: [(0.591561, 0.025011), (0.692988, 0.023770), (0.101427, 0.023336)],
        60: [(0.613841, 0.031856), (0.672918, 0.028415), (0.059078, 0.025832)],
    }
    for month, theirs in expected.items():
        ours = np.array([with_error(estimate) for _, estimate in result.nested.auc[month]])
        assert ours[:, 0] == pytest.approx(np.array(theirs)[:, 0], abs=1e-6)
        assert ours[:, 1] == pytest.approx(np.array(theirs)[:, 1], rel=0.005)
    assert list(result.nested.auc) == [12, 24, 36, 60]
    assert result.terms["age"].univariable.value == pytest.approx(0.95614438)


def test_strata(erlens):
    """coxph(~ age + pnodes + strata(tgrade, horTh)) and its cox.zph."""
    options = ("--covariates", "age", "--add", NODES, "--strata", f"grade,{THERAPY}")
    result = erlens("cohort", "cox", "GBSG2", "--endpoint", "rfs", *options)
    terms = pd.DataFrame(result["terms"]).T
    assert terms["coef"].tolist() == pytest.approx([-0.00042122588, 0.05364749696], abs=1e-8)
    assert terms["se"].tolist() == pytest.approx([0.0060113850, 0.0068641826])
    assert terms["proportional_hazards_p"].tolist() == pytest.approx(
        [0.00556710, 0.2405869], rel=1e-5
    )
    assert result["proportional_hazards_p"] == pytest.approx(0.01175158)
    error = (result["concordance_interval"][1] - result["concordance"]) / Z95
    assert (result["concordance"], error) == pytest.approx((0.62606338, 0.017867509))
    assert (result["nested"]["lr_chi2"], result["nested"]["auc"]) == (pytest.approx(42.375605), {})


@pytest.mark.parametrize("covariates", [["age"], ["age", "Grade"]])
def test_subgroups_and_their_interaction(covariates):
    """coxph(~ age + tgrade + tgrade:horTh), and its anova against ~ age + tgrade + horTh."""
    (tested,) = (
        api.cohort("GBSG2").cox("rfs", covariates, add=THERAPY, subgroups="Grade").interactions
    )
    assert np.array([group.hazard_ratio for group in tested.subgroups]) == pytest.approx(
        np.array(
            [
                [0.69537472, 0.26073621, 1.85454102],
                [0.66231489, 0.48992081, 0.89537127],
                [0.87741935, 0.53756678, 1.43212851],
            ]
        )
    )
    assert tested.p == pytest.approx(0.62989, abs=1e-5)


def test_one_null_cohort_in_twenty_is_rejected():
    """The score follows a real risk factor, and is missing more often where risk is high."""
    rng, found = np.random.default_rng(0), []
    for _ in range(400):
        base, noise = rng.normal(size=(2, 200))
        death, leaving = rng.exponential(10 / np.exp(0.7 * base)), rng.uniform(0, 11, 200)
        rows = pd.DataFrame({"patient": np.arange(200).astype(str), "base": base}).assign(
            score=np.where(base + rng.normal(size=200) > 1.2, np.nan, base + noise),
            arm=rng.integers(2, size=200),
            os_months=np.minimum(death, leaving),
            os_event=1.0 * (death < leaving),
        )
        sample = Sample.of(Cohort(About(name="", source=""), rows))
        result = regress(sample, "os", ["base"], add=["score"], subgroups=["arm"])[0]
        found.append((result.added.lr_p, result.interactions[0].p))
    rates = (np.array(found) < 0.05).mean(axis=0)
    assert rates == pytest.approx([0.05, 0.05], abs=0.025)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"strata": "age"}, "covariate already"),
        ({"strata": "ER (fmol/mg)"}, "strata of 686 patients"),
        ({"add": "Grade", "subgroups": "er"}, "exactly one variable"),
        ({"add": NODES, "subgroups": NODES}, "for itself"),
        ({"add": "GATA3"}, "no column 'GATA3'"),
    ],
)
def test_a_model_that_cannot_be_says_why(asked, message):
    with pytest.raises(api.UserError, match=message):
        api.cohort("GBSG2").cox("rfs", "age", **asked)


def test_a_risk_score_is_the_models_own_and_passes_over_those_it_learnt_from(workspace):
    rows = api.cohort("GBSG2").table.assign(stage=lambda t: 1.0 + (t[NODES] > 3) + (t[NODES] > 9))
    save_cohort(workspace, Cohort(About(name="c", source=""), rows))
    whole = api.cohort("c")
    older = whole.where("age>=55")
    weights = older.fit_risk("older", "rfs").table["coef"]
    scored = whole.where("older>-100").table
    assert len(scored) == len(whole) - len(older)
    assert np.ptp(scored["older"] - scored[weights.index] @ weights) < 1e-9
    whole.fit_risk("all", "rfs")
    with pytest.raises(api.UserError, match="fitted on these patients"):
        whole.km("rfs", "all")
