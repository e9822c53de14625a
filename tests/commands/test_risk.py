import pytest

from erlens.core.survival.risk_library import STARTER_RISK_FOLDER
from erlens.core.survival.risk_model import RiskModel
from erlens.core.training.starter.risk import fit_starter_risk
from erlens.models.storage import read_document

REFINING = ("--size", "22", "--nodes", "1", "--grade", "2")


# R survival 3.5.3: survfit(coxph(...), conf.type = "log-log") at 36 and 60 months.
@pytest.mark.parametrize(
    ("age", "stage", "survival", "low", "high"),
    [
        (60, "II", [0.927078, 0.847073], [0.893388, 0.789537], [0.950416, 0.889972]),
        (35, "stage 3c", [0.871998, 0.740652], [0.775104, 0.582400], [0.929007, 0.846426]),
        (85, "IA", [0.959006, 0.912334], [0.910759, 0.817648], [0.981431, 0.959049]),
    ],
)
def test_risk_matches_r(erlens, age, stage, survival, low, high):
    result = erlens("risk", "--age", age, "--stage", stage)
    assert list(result["risk"]) == ["36", "60"], "ten years has too few patients at risk"
    assert [1 - risk for risk in result["risk"].values()] == pytest.approx(survival, abs=1e-6)
    assert [1 - pair[1] for pair in result["interval"].values()] == pytest.approx(low, abs=1e-6)
    assert [1 - pair[0] for pair in result["interval"].values()] == pytest.approx(high, abs=1e-6)
    assert (result["n"], result["events"], result["notes"]) == (580, 57, [])


def test_long_horizons_come_from_metabric(erlens):
    result = erlens("risk", "--age", 60, "--stage", 2, "--model", "metabric-os")
    assert list(result["risk"]) == ["36", "60", "120", "180"]
    assert "METABRIC" in result["population"]


@pytest.mark.parametrize("er", ["positive", "negative"])
@pytest.mark.parametrize("her2", ["positive", "negative"])
def test_each_receptor_group_has_a_refined_risk(erlens, er, her2):
    patient = ("--age", 70, *REFINING, "--pr", "neg", "--er", er, "--her2", her2)
    relapse = erlens("risk", *patient)
    cancer, death = (erlens("risk", *patient, "--endpoint", name) for name in ("dss", "os"))
    assert relapse["model"] == f"refined-rfs-er{er[:3]}-her2{her2[:3]}"
    assert max(map(int, relapse["risk"])) == (120 if her2 == "positive" else 180)
    assert ("HER2-targeted" in str(relapse["notes"])) == (her2 == "positive")
    assert ("better than chance" in str(relapse["notes"])) == (er == her2 == "positive")
    both = {month: risk + cancer["other_deaths"][month] for month, risk in cancer["risk"].items()}
    assert (death["risk"], death["other_deaths"]) == (pytest.approx(both), None)


def test_an_effect_is_the_change_from_an_average_value(erlens):
    unknown = erlens("risk", "--age", 60, *REFINING)
    negative = erlens("risk", "--age", 60, *REFINING, "--pr", "negative")
    assert unknown["notes"] == ["PR is not known, and is taken as average."]
    change = negative["risk"]["120"] - unknown["risk"]["120"]
    assert negative["effects"]["pr"]["120"] == pytest.approx(change)
    assert change > 0.01


def test_extremes_are_flagged(erlens):
    assert "outside the training data" in erlens("risk", "--age", 19, "--stage", 2)["notes"][0]
    assert erlens("risk", "--age", 80, "--stage", 3)["risk_group"] == "high"
    assert erlens("risk", "--age", 40, "--stage", 1)["risk_group"] == "low"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--stage", "IV"], "no estimate for stage IV"),
        (["--stage", "0"], "stage 0"),
        (["--stage", "T2"], "not a stage"),
        (["--age", "600"], "age in years"),
        (["--age", "nan"], "age in years"),
        (["--er", "negative"], "ER-/HER2-"),
        (["--her2", "pos"], "ER+/HER2+"),
        (["--activity", "0.4"], "age and stage only"),
        (["--stage", "cII"], "clinical (c) stage"),
        (["--stage", "ypT2 ypN1"], "post-treatment (yp) stage"),
        (["--sex", "M"], "for a man"),
        (["--size", "22"], "Give the nodes and grade too"),
        (["--pr", "negative"], "Give the size and nodes and grade too"),
        ([*REFINING, "--stage", "IV"], "no estimate for stage IV"),
        ([*REFINING, "--stage", "ypII"], "post-treatment"),
        ([*REFINING, "--size", "0"], "size in millimetres"),
        ([*REFINING, "--size", "nan"], "size in millimetres"),
        ([*REFINING, "--nodes", "-1"], "positive nodes"),
        ([*REFINING, "--grade", "4"], "not a grade"),
        ([*REFINING, "--her2", "equivocal"], "ER+/HER2?"),
        ([*REFINING, "--endpoint", "pfs"], "Choose from: rfs, os, dss"),
        ([*REFINING, "--model", "tcga-pfs"], "does not use size"),
        (["--endpoint", "dss"], "Choose from"),
        (["--endpoint", "os", "--model", "tcga-pfs"], "is for pfs"),
    ],
)
def test_no_estimate_outside_the_models_reach(erlens, options, words):
    assert words in erlens("risk", "--age", 60, "--stage", "II", *options, fails=True)


def test_the_shipped_models_are_what_the_data_gives(data):
    for refitted in fit_starter_risk(data):
        shipped = read_document(STARTER_RISK_FOLDER / f"{refitted.name}.json", RiskModel)
        assert shipped.equation.hazard == pytest.approx(refitted.equation.hazard)
        assert shipped.percentiles == pytest.approx(refitted.percentiles)
        assert shipped.validations[0].concordance == pytest.approx(
            refitted.validations[0].concordance
        )
        assert (shipped.population, shipped.cautions) == (refitted.population, refitted.cautions)
        assert "TCGA-A" not in shipped.model_dump_json()
