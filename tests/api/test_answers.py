"""The API against the commands' JSON, and against R survival 3.5.3 and GSVA 1.46."""

import numpy as np
import pandas as pd
import pytest

import erlens
from tests.commands.test_cohort import digits
from tests.conftest import TCGA_FILES


def as_json(result):
    return result.model_dump(mode="json")


def not_numeric(table):
    return list(table.select_dtypes(exclude=["number", "bool"]))


@pytest.fixture
def tcga(data):
    return erlens.import_cohort("tcga", *(data / "tcga" / name for name in TCGA_FILES))


def test_import(files, command):
    ours = erlens.import_cohort(
        "ours", "~/audit.csv", files / "receptors.csv", columns={"eeres": "emt"}, left_out="~/l.csv"
    )
    options = ("--column", "eeres=emt", "--replace")
    typed = command("cohort", "import", "ours", "audit.csv", "receptors.csv", *options)
    assert as_json(ours.summary) == typed
    assert "eeres from 'emt'" in repr(ours)
    assert list(pd.read_csv("l.csv")) == list(ours.remarks)
    assert erlens.cohorts() == command("cohort", "list")["cohorts"] == ["ours", "GBSG2"]
    assert repr(erlens.cohort("OURS")).startswith("ours: 120 patients. Endpoints: pfs.")


def test_kaplan_meier(tcga, command):
    groups = "receptor_group=ER+/HER2-,TNBC"
    km = tcga.where(groups).km(endpoint="OS", by="Receptor group")
    options = ("--endpoint", "os", "--by", "receptor_group", "--where", groups)
    assert as_json(km) == command("cohort", "km", "tcga", *options)
    assert km.logrank_p == digits("0.0064975")
    columns = ["n", "events", "survival_60", "survival_60_low", "survival_60_high", "at_risk_60"]
    expected = [587, 54, digits("0.87488"), digits("0.82582"), digits("0.91087"), 131]
    assert km.table.loc["ER+/HER2-", columns].tolist() == expected
    until_60 = km.curves.query("group == 'TNBC' and months <= 60")
    assert until_60["survival"].iloc[-1] == digits("0.72057")
    assert "TNBC" in [trace.name for trace in km.figure().data]
    assert "Log-rank p = 0.0065" in repr(km)


def test_what_is_not_reached_is_nan():
    table = erlens.cohort("GBSG2").km("rfs", limit=12).table
    assert not_numeric(table) == []
    assert table[["hazard_ratio", "median", "survival_120"]].isna().all(axis=None)


def test_cox(tcga, command):
    cox = tcga.cox(endpoint="pfs", covariates=["age", "stage"])
    typed = command("cohort", "cox", "tcga", "--endpoint", "pfs", "--covariates", "age,stage")
    assert as_json(cox) == typed | {"added": None}
    assert (cox.n, cox.events, cox.concordance) == (1063, 139, digits("0.6886"))
    assert cox.table.loc["stage", ["coef", "se"]].tolist() == [
        digits("0.891850"),
        digits("0.118349"),
    ]
    assert not_numeric(cox.table) == ["label"]
    assert list(cox.figure().data[0].x) == cox.table["hazard_ratio"].tolist()


def test_what_stage_adds_to_age(tcga, command):
    cox = tcga.cox("pfs", "age", add="Stage")
    options = ("--endpoint", "pfs", "--covariates", "age", "--add", "stage")
    typed = command("cohort", "cox", "tcga", *options)
    assert as_json(cox) == typed
    assert list(typed["added"]) == ["n", "events", "lr_p", "delta_c", "delta_c_interval"]
    age_alone = tcga.where("stage>=1").cox("pfs", "age")
    assert cox.added.n == age_alone.n == 1063 < tcga.cox("pfs", "age").n
    assert age_alone.concordance + cox.added.delta_c == digits("0.6886")
    assert "in-sample" in repr(cox)


def test_a_fitted_risk_model(tcga, command):
    luminal = "receptor_group=ER+/HER2-"
    fitted = tcga.where(luminal).fit_risk("Mine", endpoint="PFS")
    typed = command(
        "cohort", "fit", "tcga", "--endpoint", "pfs", "--model", "b", "--where", luminal
    )
    assert as_json(fitted) == typed | {"name": "mine"}
    assert fitted.table["coef"].tolist() == [digits("0.0152918"), digits("0.975032")]
    assert fitted.concordance.value == digits("0.6904")
    assert 1 - erlens.risk(age=60, stage="II", model=fitted.name).risk[60] == digits("0.847")


@pytest.mark.parametrize("stage", ["II", "IIA", 2, 2.0, np.int64(2)])
def test_risk(command, stage):
    risk = erlens.risk(age=np.int64(60), stage=stage, endpoint="PFS")
    assert as_json(risk) == command("risk", "--age", 60, "--stage", "II")
    assert (1 - risk.table.loc[60]).tolist() == [digits("0.847"), digits("0.890"), digits("0.790")]
    (line,) = [trace for trace in risk.figure().data if trace.name == "This patient"]
    assert line.y[60] == risk.risk[60]


def test_each_where_narrows():
    trial = erlens.cohort("GBSG2")
    narrowed = trial.where("Grade=I,II", "age>=50").where(["Grade=II,III"])
    assert len(narrowed) == len(trial.table.query("Grade == 'II' and age >= 50")) > 0
    assert len(trial) == 686


def test_a_split_at_zero_and_columns_from_pandas(files):
    ours = erlens.import_cohort("ours", "audit.csv")
    assert list(ours.km("pfs", "emt", split=0).table.index) == ["Low (≤ 0)", "High (> 0)"]
    assert list(ours.cox("pfs", ours.table[["age", "emt"]].columns).terms) == ["age", "emt"]


@pytest.mark.parametrize("name", ["GBSG2", "ours"])
def test_changing_a_result_changes_no_cohort(files, name):
    erlens.import_cohort("ours", "audit.csv")
    cohort = erlens.cohort(name)
    (endpoint,), table = cohort.endpoints, cohort.table
    before = table.copy()
    table.loc[:, "age"] = 0
    table.loc[:, "patient"] = "nobody"
    cohort.endpoints.clear()
    km = cohort.km(endpoint)
    curves = km.curves
    curves.loc[:, "survival"] = 0
    pd.testing.assert_frame_equal(erlens.cohort(name).table, before)
    assert km.curves["survival"].min() > 0


def test_signatures(files, command):
    ours = erlens.import_cohort("ours", "audit.csv")
    steps = []
    scores = erlens.signatures(
        "~/counts.csv",
        only="emt",
        cohort=ours,
        out="~/a.csv",
        answers={"scores": "replace"},
        progress=lambda *s: steps.append(s),
    )
    options = ("--only", "emt", "--cohort", "ours", "--out", "b.csv")
    assert as_json(scores) == command("signatures", "counts.csv", *options)
    assert (files / "a.csv").read_text() == (files / "b.csv").read_text()
    pd.testing.assert_frame_equal(scores.table, pd.read_csv("b.csv", index_col="sample"))
    assert erlens.cohort("ours").table["emt"].count() == scores.joined == 12
    assert (steps[-1][0], sum(scores.figure().data[0].y)) == (1, 12)


def test_eeres_matches_r(data):
    scores = erlens.signatures(data / "tcga" / "counts_115_patients.tsv.gz", aliases=False)
    from_r = pd.read_csv(data / "tcga" / "gsva_115_patients_R.tsv", sep="\t", index_col=0)
    expected = from_r.loc["HALLMARK_ESTROGEN_RESPONSE_EARLY"].to_dict()
    assert scores.table["eeres"].to_dict() == pytest.approx(expected, abs=0.001)


def test_training_and_validation(files, command):
    settings = {"head": "linear", "folds": np.int64(3)}
    options = {"inputs": "~/features", "labels": files / "audit.csv", "settings": settings}
    typed = ("--inputs", "features", "--labels", "audit.csv", "--target", "emt")
    typed += ("--set", "head=linear", "--set", "folds=3")
    plan = erlens.train("a", target="emt", check=True, **options)
    assert plan == command("train", "--name", "a", *typed, "--check")["check"]
    run = erlens.train("A", target=["emt", "eeres"], **options)
    same = command("train", "--name", "b", *typed)
    assert as_json(run.outcomes[0]) | {"model": "b"} == same["outcomes"][0]
    assert as_json(run).keys() == same.keys()
    assert [(o.model, o.evidence) for o in run.outcomes] == [
        ("a-emt", "patient"),
        ("a-eeres", "failed"),
    ]
    for outcome in (run, run.outcomes[1]):
        r = outcome.table["score"].corr(outcome.table["value"])
        assert r == pytest.approx(outcome.pearson_r, abs=1e-4)
    assert all(run.figure(kind).data for kind in ("roc", "calibration", "survival"))

    test = erlens.validate("a-emt", inputs="~/external", labels="external.csv", target="emt")
    typed = ("--inputs", "external", "--labels", "external.csv", "--target", "emt")
    same = command("validate", "b", *typed)
    scores = {row["patient"]: row["score"] for row in same.pop("patients")}
    assert as_json(test) | {"model": "b"} == same
    assert test.table["score"].to_dict() == scores
    assert not_numeric(test.table) == not_numeric(run.table) == ["site"]
    assert repr(test).startswith("This test of a-emt: beat chance, tested on 40 patients")
    with pytest.raises(erlens.UserError, match="no survival figure. Choose from: roc"):
        test.figure("survival")

    (files / "features" / "synthetic0.h5").rename(files / "external" / "synthetic0.h5")
    pd.concat(map(pd.read_csv, ["features.csv", "external.csv"])).to_csv("both.csv", index=False)
    mixed = {"inputs": "external", "labels": "both.csv", "target": "emt"}
    with pytest.raises(erlens.UserError, match="with skip_trained=True"):
        erlens.validate("b", **mixed)
    assert erlens.validate("b", skip_trained=True, **mixed).trained_on == 1


def test_a_presets_plan(command):
    typed = command("train", "--name", "p", "--preset", "practice", "--check")
    assert erlens.train("p", preset="practice", check=True) == typed["check"]
