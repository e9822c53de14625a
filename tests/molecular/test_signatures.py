from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from erlens.core.cohorts.library import open_cohort
from erlens.core.cohorts.selection import Sample
from erlens.core.molecular import genes as genes_module
from erlens.core.molecular.enrichment import gsea_job, mes_against_epi
from erlens.core.molecular.expression import prepare
from erlens.core.molecular.gene_sets import Signature, eeres, emt, hallmarks, read_signatures
from erlens.core.molecular.genes import current_symbols
from erlens.core.molecular.matrix_files import matrix_from, read_matrix
from erlens.core.progress import silent
from erlens.core.training.clinical_baseline import out_of_fold, paper_columns
from erlens.core.training.metrics import auc
from erlens.models.errors import UserError
from tests.conftest import TCGA_FILES

GENES = pd.read_csv(
    Path(genes_module.__file__).with_name("genes.tsv.gz"),
    sep="\t",
    dtype=str,
    na_filter=False,
    index_col=0,
)
MATRIX = pd.DataFrame(
    np.random.default_rng(0).integers(1, 20_000, (77, 4)) / 4,
    [*emt().up, *emt().down],
    ["S1", "S2", "S3", "S4"],
).rename_axis("gene")
# R GSVA 1.46 on the first samples, given WISP2, PLA2G16 and FAM134B as well.
R_WITH_RENAMED_GENES = [-0.2244, 0.0975, -0.0694, -0.3021, 0.1984, 0.3477]
ABOUT = GENES.loc[MATRIX.index]


@pytest.fixture
def counts(data):
    return data / "tcga" / "counts_115_patients.tsv.gz"


def test_scores_match_r_and_the_published_ones(erlens, counts, data, tmp_path):
    # The stored R run matched symbols to the letter, so it lacks three genes that were renamed.
    result = erlens("signatures", counts, "--out", tmp_path / "scores.csv", "--no-aliases")
    assert result["missing_genes"]["eeres"] == ["CCN5", "PLAAT3", "RETREG1", "XBP1"]
    ours = pd.read_csv(tmp_path / "scores.csv", index_col="sample")
    gsva = pd.read_csv(data / "tcga" / "gsva_115_patients_R.tsv", sep="\t", index_col=0)
    assert (ours["eeres"] - gsva.loc["HALLMARK_ESTROGEN_RESPONSE_EARLY"]).abs().max(
        skipna=False
    ) < 0.002
    result = erlens("signatures", counts, "--out", tmp_path / "scores.csv")
    assert (result["scale"], result["missing_genes"]) == ("counts", {"eeres": ["XBP1"], "emt": []})
    ours = pd.read_csv(tmp_path / "scores.csv", index_col="sample")
    assert ours["eeres"][:6].tolist() == pytest.approx(R_WITH_RENAMED_GENES, abs=0.002)
    published = pd.read_csv(data / "tcga" / "emt_scores_published.csv", index_col=0)["EMTscore"]
    primary = published[published.index.str[13:15] == "01"]
    assert ours["emt"].corr(primary.groupby(primary.index.str[:12]).mean()) >= 0.98
    assert ours["eeres_class"].value_counts().to_dict() == {"Low": 58, "High": 57}


def test_the_er_positive_tertiles(erlens, data, workspace):
    erlens(
        "cohort",
        "import",
        "t",
        data / "tcga" / TCGA_FILES[1],
        data / "tcga" / "emt_scores_published.csv",
    )
    cohort = open_cohort(workspace, "t")
    ages = cohort.patients.groupby("emt_class")["age"]
    assert ages.size().tolist() == [264, 265, 264]
    assert ages.mean().round(1)[["Epi", "Mes"]].tolist() == [61.7, 57.3]
    split = erlens(
        "cohort",
        "km",
        "t",
        "--endpoint",
        "os",
        "--by",
        "emt",
        "--split",
        "tertiles",
        "--where",
        "er=positive",
    )
    assert [group["n"] for group in split["groups"]] == pytest.approx([264, 265, 264], abs=1)
    rows = cohort.patients[cohort.patients["emt_class"].isin(["Epi", "Mes"])]
    truth, clinical = (rows["emt_class"] == "Mes").to_numpy(), rows[paper_columns(cohort)]
    assert list(clinical) == ["age", "histological_type", "er_status_ihc_Percent_Positive", "her2"]
    assert auc(truth, out_of_fold(clinical, truth)) > 0.6
    shuffled = np.random.default_rng(0).permutation(truth)
    assert auc(shuffled, out_of_fold(clinical, shuffled)) < 0.56


def test_scores_and_enrichment_on_a_cohort(erlens, counts, data, workspace, tmp_path):
    erlens("cohort", "import", "t", *(data / "tcga" / name for name in TCGA_FILES))
    (tmp_path / "own.gmt").write_text(
        "copy\t\t" + "\t".join(GENES.loc[eeres().current().up, "entrez"]) + "\n"
    )
    assert (
        erlens("signatures", counts, "--cohort", "t", "--gene-sets", tmp_path / "own.gmt")["joined"]
        > 110
    )
    cohort = open_cohort(workspace, "t")
    assert cohort.patients["copy"].equals(cohort.patients["eeres"])
    found = gsea_job(workspace, progress=silent, **mes_against_epi(Sample.of(cohort))[1])
    (transition,) = [row for row in found if row["Hallmark"] == "EPITHELIAL MESENCHYMAL TRANSITION"]
    assert len(found) == 50
    assert transition["NES"] > 1.5
    assert transition["FDR"] < 0.05


def csv(table, **options):
    return table.to_csv(**options).encode()


FORMS = {
    "genes across": csv(MATRIX.T.assign(batch="one")),
    "genes across, under their old heading": b"gene" + csv(MATRIX.T),
    "semicolons and decimal commas": csv(MATRIX, sep=";", decimal=","),
    "lower case": csv(MATRIX.rename(str.lower), sep="\t"),
    "old alias": csv(MATRIX.rename({"ADGRG1": "GPR56"})),
    "Entrez": csv(MATRIX.set_axis(ABOUT["entrez"])),
    "Entrez with thousands": csv(MATRIX.set_axis([f"{int(n):,}" for n in ABOUT["entrez"]])),
    "genes across, over a row of dashes": csv(MATRIX.T).replace(
        b"\n", b"\n" + b",-" * 77 + b"\n", 1
    ),
    "Entrez across": csv(MATRIX.set_axis(ABOUT["entrez"]).T),
    "Ensembl": csv(MATRIX.set_axis(ABOUT["ensembl"].str.split().str[0] + ".12")),
    "Firehose": csv(MATRIX.set_axis(MATRIX.index + "|" + ABOUT["entrez"])),
    "cBioPortal": csv(
        MATRIX.set_axis(
            pd.MultiIndex.from_arrays(
                [["", *MATRIX.index[1:]], ABOUT["entrez"]], names=["Hugo_Symbol", "Entrez_Gene_Id"]
            )
        ),
        sep="\t",
    ),
    "numbered rows": csv(MATRIX.reset_index()),
    "R": csv(MATRIX, index_label=False, sep="\t"),
    "GCT": b"#1.2\n77\t4\n"
    + csv(MATRIX.assign(Description="na").set_index("Description", append=True), sep="\t"),
    "title, totals and a weaker twin": b"Run 7\n\n"
    + csv(MATRIX)
    + b"VIM,0,0,0,0\n__no_feature,9,9,9,9\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(form):
    assert matrix_from("a", FORMS[form]).to_dict() == MATRIX.to_dict()


def test_a_folder_of_star_counts(tmp_path):
    sheet = "File ID\tFile Name\tSample ID\n"
    for index, (sample, kind) in enumerate(
        zip(MATRIX, ("1-01A", "1-01B", "2-11A", "3-01A"), strict=True)
    ):
        name = f"{index:036}.rna_seq.augmented_star_gene_counts.tsv"
        table = pd.DataFrame(
            {
                "gene_id": ABOUT["ensembl"].str.split().str[0] + ".1",
                "gene_name": ABOUT.index,
                "unstranded": 7,
                "tpm_unstranded": MATRIX[sample],
            }
        )
        header, body = table.to_csv(sep="\t", index=False).split("\n", 1)
        (tmp_path / str(index)).mkdir()
        (tmp_path / str(index) / name).write_text(
            f"# gene-model: GENCODE v36\n{header}\nN_unmapped\t\t5\t\n{body}"
        )
        sheet += f"{index}\t{name}\tTCGA-ZZ-000{kind}\n"
    with pytest.raises(UserError, match="sample sheet"):
        read_matrix(tmp_path)
    (tmp_path / "gdc_sample_sheet.tsv").write_text(sheet)
    expression, logged = prepare(read_matrix(tmp_path).table), np.log2(MATRIX + 1)
    assert expression.left_out == {"TCGA-ZZ-0002-11A": "Not a primary tumour"}
    assert list(expression.log2) == ["TCGA-ZZ-0001", "TCGA-ZZ-0003"]
    assert expression.log2.to_numpy() == pytest.approx(
        np.c_[logged[["S1", "S2"]].mean(axis=1), logged["S4"]], abs=1e-5
    )


def test_the_scale_is_judged_from_the_values(counts):
    raw = read_matrix(counts).table
    upper = raw[raw > 0].quantile(0.75)
    forms = {
        "counts": [raw, raw * 1.013],
        "normalised": [raw * 1e6 / raw.sum(), raw * 1000 / upper],
        "log2": [np.log2(raw + 1)],
    }
    assert {scale: {prepare(m).scale for m in matrices} for scale, matrices in forms.items()} == {
        s: {s} for s in forms
    }
    with pytest.raises(UserError, match="z-scores"):
        prepare(MATRIX.sub(MATRIX.mean(axis=1), axis=0).div(MATRIX.std(axis=1), axis=0))


def test_a_panel_gives_emt_but_no_gsva(erlens, tmp_path):
    pd.concat([MATRIX.add_prefix(copy) for copy in "abc"], axis=1).to_csv(tmp_path / "panel.csv")
    command = ("signatures", tmp_path / "panel.csv", "--out", tmp_path / "out.csv")
    assert "this is a panel" in erlens(*command, fails=True)
    erlens(*command, "--only", "emt")
    logged = np.log2(MATRIX["S1"] + 1)
    assert pd.read_csv(tmp_path / "out.csv")["emt"][0] == pytest.approx(
        logged[:52].mean() - logged[52:].mean(), abs=1e-5
    )


def test_paired_samples_become_columns(erlens, workspace, tmp_path):
    MATRIX.to_csv(tmp_path / "m.csv")
    (tmp_path / "c.csv").write_text("patient,age\nA,50\nB,60\n")
    (tmp_path / "s.csv").write_text("Sample;Patient;Timepoint\nS1;A;Pre\nS2;A;Post\nS3;B;pre\n")
    erlens("cohort", "import", "c", tmp_path / "c.csv")
    command = ("signatures", tmp_path / "m.csv", "--cohort", "c", "--only", "emt")
    assert "sample sheet" in erlens(*command, fails=True)
    erlens(*command, "--samples", tmp_path / "s.csv")
    cohort = open_cohort(workspace, "c")
    assert cohort.patients[["emt", "emt (post)"]].notna().to_numpy().tolist() == [
        [True, True],
        [True, False],
    ]
    assert [remark.value for remark in cohort.about.left_out] == ["S4"]
    (tmp_path / "age.csv").write_text("VIM,up\nCDH1,down\n")
    own = ("--samples", tmp_path / "s.csv", "--gene-sets", tmp_path / "age.csv", "--only", "age")
    assert "column 'age' of its own" in erlens(*command, *own, fails=True)


@pytest.mark.parametrize(
    ("content", "up", "down"),
    [
        ("esr1\nPGR\nGPR56\n", ("ESR1", "PGR", "ADGRG1"), ()),
        ("Gene\nESR1\nPGR\n", ("ESR1", "PGR"), ()),
        ("Gene;Direction\nVIM;Up\nCDH1;down\n", ("VIM",), ("CDH1",)),
        ("VIM,1\nCDH1,-1\n", ("VIM",), ("CDH1",)),
        ("up,down\nVIM,CDH1\nFN1,\n", ("VIM", "FN1"), ("CDH1",)),
    ],
)
def test_own_lists(content, up, down):
    (found,) = read_signatures("mine.csv", content.encode())
    assert found.current() == Signature("mine", list(up), list(down))


def test_an_alias_never_displaces_a_gene():
    assert current_symbols(["GPR56", "ADGRG1", "HK1", "mystery"]) == [
        "GPR56",
        "ADGRG1",
        "HK1",
        "MYSTERY",
    ]
    assert (len(eeres().up), len(emt().up), len(emt().down), len(hallmarks())) == (200, 52, 25, 50)


def test_text_among_the_numbers_is_named():
    with pytest.raises(UserError, match="line 79: 'high' is not a number"):
        matrix_from("a", csv(MATRIX) + b"ESR1,1,high,NA,3\n")
