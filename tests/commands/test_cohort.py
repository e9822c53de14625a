"""R survival 3.5.3's results, from the raw files, to the digits that were recorded."""

import pandas as pd
import pytest

from erlens.core.survival.risk_library import find_risk_model
from tests.conftest import TCGA_FILES

LUMINAL = ("--where", "receptor_group=ER+/HER2-")
TWO_GROUPS = ("--by", "receptor_group", "--where", "receptor_group=ER+/HER2-,TNBC")
WEB_EXPORT = "brca_tcga_pan_can_atlas_2018_clinical_data.tsv"


def digits(text):
    return pytest.approx(float(text), abs=0.51 * 10 ** -len(text.partition(".")[2]))


@pytest.fixture
def cohort(erlens, data):
    def call(*arguments, **options):
        return erlens("cohort", *arguments, **options)

    call("import", "tcga", *(data / "tcga" / name for name in TCGA_FILES))
    return call


def test_her2_by_ihc_alone(cohort, data):
    cohort(
        "import", "ihc", data / "tcga" / TCGA_FILES[1], data / "tcga" / WEB_EXPORT, "--her2", "ihc"
    )
    overall = cohort("km", "ihc", "--endpoint", "os", *TWO_GROUPS)
    assert [group["n"] for group in overall["groups"]] == [431, 115]
    assert overall["logrank_p"] == digits("0.037762")
    assert cohort("km", "ihc", "--endpoint", "pfs", *TWO_GROUPS)["logrank_p"] == digits("0.031497")


def test_fish_deciding(cohort):
    result = cohort("km", "tcga", "--endpoint", "os", *TWO_GROUPS)
    assert [(g["name"], g["n"], g["events"]) for g in result["groups"]] == [
        ("ER+/HER2-", 587, 54),
        ("TNBC", 160, 27),
    ]
    assert result["logrank_p"] == digits("0.0064975")
    luminal, tnbc = (group["months"]["60"] for group in result["groups"])
    assert luminal == {
        "survival": digits("0.87488"),
        "interval": [digits("0.82582"), digits("0.91087")],
        "at_risk": 131,
    }
    assert tnbc["survival"] == digits("0.72057")
    assert result["n"] + sum(result["left_out"].values()) == 1084


def test_pfs_by_stage(cohort):
    result = cohort("km", "tcga", "--endpoint", "pfs", "--by", "stage")
    assert [group["n"] for group in result["groups"]] == [179, 616, 249, 19]
    assert result["logrank_chi2"] == digits("123.655")
    first, _, _, fourth = result["groups"]
    assert first["median"] == [None, digits("138.17931"), None]
    assert fourth["median"] == [digits("26.03807"), digits("11.44097"), digits("33.99415")]
    assert fourth["hazard_ratio"] == [digits("17.13075"), digits("8.33483"), digits("35.20918")]
    mean, low, _ = fourth["restricted_mean"]
    assert (mean, (mean - low) / 1.959964) == (digits("33.41193"), digits("6.90663"))


def test_cox_on_everyone(cohort):
    result = cohort("cox", "tcga", "--endpoint", "pfs", "--covariates", "age,stage")
    age, stage = result["terms"]["age"], result["terms"]["stage"]
    assert (result["n"], result["events"], result["concordance"]) == (1063, 139, digits("0.6886"))
    assert (age["coef"], age["se"]) == (digits("0.0061695"), digits("0.0065091"))
    assert (stage["coef"], stage["se"]) == (digits("0.891850"), digits("0.118349"))
    low, high = result["concordance_interval"]
    assert (high - low) / 2 / 1.959964 == digits("0.026977")
    drifts = [part["proportional_hazards_p"] for part in (age, stage, result)]
    assert drifts == [digits("0.0230933"), digits("0.0112406"), digits("0.0016651")]


@pytest.mark.parametrize(
    ("endpoint", "n", "events", "age", "stage", "concordance"),
    [
        ("pfs", 580, 57, "0.0152918", "0.975032", "0.6904"),
        ("os", 581, 54, "0.0540683", "0.813104", "0.7986"),
    ],
)
def test_cox_on_luminal_patients(cohort, endpoint, n, events, age, stage, concordance):
    result = cohort("cox", "tcga", "--endpoint", endpoint, "--covariates", "Age, Stage", *LUMINAL)
    assert (result["n"], result["events"], result["concordance"]) == (
        n,
        events,
        digits(concordance),
    )
    assert [term["coef"] for term in result["terms"].values()] == [digits(age), digits(stage)]


def test_a_fitted_model_predicts_and_validates(cohort, erlens, data, workspace):
    cohort("fit", "tcga", "--endpoint", "pfs", "--model", "Mine", *LUMINAL)
    risk = erlens("risk", "--age", 60, "--stage", "II", "--model", "mine")
    assert [1 - value for value in risk["risk"].values()] == [digits("0.927"), digits("0.847")]
    assert [1 - limit for limit in risk["interval"]["60"]] == [digits("0.890"), digits("0.790")]
    curve = find_risk_model(workspace, "mine").curve(pd.DataFrame({"age": [60], "stage": [2]}))
    assert 1 - curve[0][120] == digits("0.714")
    cohort("import", "metabric", data / "metabric" / "brca_metabric_clinical_data.tsv")
    relapse, death = (
        cohort("validate", "metabric", "--model", name) for name in ("mine", "tcga-os")
    )
    assert (relapse["endpoint"], relapse["concordance"]) == ("rfs", digits("0.579"))
    assert (death["n"], death["concordance"]) == (1035, digits("0.679"))
    assert sum(group["n"] for group in death["calibration"]) == 1035
    assert "fitted on these patients" in cohort(
        "validate", "tcga", "--model", "tcga-pfs", fails=True
    )
    assert "already" in cohort("fit", "tcga", "--endpoint", "os", "--model", "mine", fails=True)


def test_what_is_left_out_can_be_listed(cohort, data, tmp_path):
    files = [data / "tcga" / name for name in TCGA_FILES]
    assert "already a cohort" in cohort("import", "TCGA", *files, fails=True)
    result = cohort("import", "tcga", *files, "--replace", "--left-out", tmp_path / "out.csv")
    remarks = pd.read_csv(tmp_path / "out.csv")
    assert (result["n"], sum(result["left_out"].values())) == (1084, 15)
    assert (remarks["What"] == "Row left out").sum() == 15
    assert (remarks["Value"] == "STAGE X").sum() == 14


def test_gbsg2_needs_no_import(erlens):
    result = erlens("cohort", "km", "gbsg2", "--endpoint", "rfs", "--by", "hormone therapy")
    assert [(group["n"], group["events"]) for group in result["groups"]] == [(440, 205), (246, 94)]
    assert result["logrank_p"] == digits("0.0034")
    search = erlens(
        "cohort", "cutpoint", "gbsg2", "--endpoint", "rfs", "--by", "age", "--where", "age>30"
    )
    assert search["p"] > 3 * search["uncorrected_p"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--endpoint", "os"], "It has: rfs"),
        (["--by", "colour"], "no column 'colour'"),
        (["--where", "Grade=IV"], "Its values: I, II, III"),
        (["--where", "age>200"], "No patient is left"),
        (["--where", "age"], "not a filter"),
        (["--by", "Grade", "--split", "median"], "not a number"),
        (["--by", "age", "--split", "q7"], "between 0 and 1"),
    ],
)
def test_mistakes_are_explained(erlens, options, words):
    assert words in erlens("cohort", "km", "GBSG2", "--endpoint", "rfs", *options, fails=True)


def test_a_samples_name_is_no_formula_in_the_scores_file(erlens, data, tmp_path):
    counts = pd.read_csv(data / "tcga" / "counts_115_patients.tsv.gz", sep="\t", index_col=0)
    counts.iloc[:, :12].add_prefix("=").to_csv(tmp_path / "counts.csv")
    erlens("signatures", tmp_path / "counts.csv", "--only", "emt", "--out", tmp_path / "s.csv")
    assert pd.read_csv(tmp_path / "s.csv")["sample"].str.startswith("'=").all()
