"""METABRIC and GEO, from stand-ins. METABRIC's patients are real, with TCGA's expression."""

import numpy as np
import pandas as pd
import pytest

from erlens.core.cohorts.library import cohort_names, open_cohort
from erlens.core.molecular.gene_sets import emt
from erlens.core.molecular.probes import probe_symbols
from erlens.core.sources import web
from erlens.core.training.starter.risk import read_cohort
from tests.sources.services import real_expression

OF_PATIENTS = {
    "Age at Diagnosis": "AGE_AT_DIAGNOSIS",
    "Lymph nodes examined positive": "LYMPH_NODES_EXAMINED_POSITIVE",
    "Nottingham prognostic index": "NPI",
    "Cohort": "COHORT",
    "ER status measured by IHC": "ER_IHC",
    "HER2 status measured by SNP6": "HER2_SNP6",
    "Hormone Therapy": "HORMONE_THERAPY",
    "Pam50 + Claudin-low subtype": "CLAUDIN_SUBTYPE",
    "3-Gene classifier subtype": "THREEGENE",
    "Overall Survival (Months)": "OS_MONTHS",
    "Overall Survival Status": "OS_STATUS",
    "Relapse Free Status (Months)": "RFS_MONTHS",
    "Relapse Free Status": "RFS_STATUS",
    "Patient's Vital Status": "VITAL_STATUS",
    "Sex": "SEX",
}
OF_SAMPLES = {
    "ER Status": "ER_STATUS",
    "PR Status": "PR_STATUS",
    "HER2 Status": "HER2_STATUS",
    "Neoplasm Histologic Grade": "GRADE",
    "Tumor Size": "TUMOR_SIZE",
    "Tumor Stage": "TUMOR_STAGE",
    "Sample Type": "SAMPLE_TYPE",
}


def metabric_export(data):
    path = data / "metabric" / "brca_metabric_clinical_data.tsv"
    return pd.read_csv(path, sep="\t", index_col="Patient ID", dtype=str)


def add_metabric(services, data):
    export = metabric_export(data)
    for of, names in (("PATIENT", OF_PATIENTS), ("SAMPLE", OF_SAMPLES)):
        services.add_study("brca_metabric", export[list(names)].rename(columns=names), of)
    log2 = np.log2(real_expression(data).iloc[:, :20] + 1).set_axis(export.index[:20], axis=1)
    services.add_archive(log2, "brca_metabric", "data_mrna_illumina_microarray")
    return log2


def add_series(services, data, platforms=("",)):
    """Six patients before and after treatment, with two probes for each gene."""
    values = np.log2(real_expression(data).iloc[:, :12] + 1).round(3)
    values.columns = [f"GSM{at}" for at in range(100, 112)]
    probes = pd.concat([values, values / 2]).reset_index(names="gene")
    probes.index = [f"{at}_at" for at in probes.index]
    described = [
        ("geo_accession", values.columns),
        ("platform_id", ["GPL96"] * 12),
        ("characteristics_ch1", [f"patient id: P{at // 2}" for at in range(12)]),
        ("characteristics_ch1", ["time point: pretreatment", "time point: 90 days"] * 6),
        ("characteristics_ch1", [f"response: {'non' * (at < 6)}responder" for at in range(12)]),
    ]
    lines = ['!Series_title\t"Synthetic"', ""]
    lines += ["\t".join([f"!Sample_{name}", *(f'"{v}"' for v in own)]) for name, own in described]
    table = probes.drop(columns="gene").to_csv(sep="\t", index_label="ID_REF")
    text = "\n".join([*lines, "!series_matrix_table_begin", f"{table}!series_matrix_table_end\n"])
    services.add_series("GSE20181", "GSE20nnn", dict.fromkeys(platforms, text))
    rows = "".join(f'{probe}\t5" end\t{gene}\n' for probe, gene in probes["gene"].items())
    services.platforms["GPL96"] = (
        "^PLATFORM = GPL96\n#ID = Probe\n!platform_table_begin\n"
        f"ID\tDescription\tGene Symbol\n{rows}!platform_table_end\n"
    )
    return values


def test_metabric_has_its_outcomes_cause_of_death_and_expression(services, data, erlens, workspace):
    log2 = add_metabric(services, data)
    services.faults["/brca_metabric.tar.gz"] = [None, "drop"]
    assert "--yes" in erlens("metabric", fails=True)
    assert erlens("metabric", "--yes")["n"] == 2509
    cohort, export = open_cohort(workspace, "METABRIC"), metabric_export(data)
    rows = cohort.patients.set_index("patient").loc[export.index]
    vital = export["Patient's Vital Status"]
    assert cohort.endpoints == ["os", "dss", "rfs"]
    assert rows["dss_event"].eq(1).equals(vital == "Died of Disease")
    assert rows["dss_event"].eq(0).equals(vital.isin(["Living", "Died of Other Causes"]))
    assert rows["er"].eq("positive").equals(export["ER Status"] == "Positive")
    as_shipped = read_cohort("METABRIC", data).patients.set_index("patient").loc[export.index]
    shared = ["age", "stage", "receptor_group", "rfs_months"]
    assert rows[shared].to_csv() == as_shipped[shared].to_csv()
    assert rows["eeres"].count() == rows["emt"].count() == 20
    # The shipped models know these patients, and find size, nodes and grade among the columns.
    for model in ("metabric-os", "refined-rfs-erpos-her2neg"):
        refusal = erlens("cohort", "validate", "METABRIC", "--model", model, fails=True)
        assert "was fitted on these patients" in refusal
    gene = erlens("cohort", "km", "METABRIC", "--endpoint", "os", "--by", "gata3", "--split", 8)
    followed = log2.loc["GATA3", rows["os_months"].notna()[log2.columns]]
    assert gene["groups"][0]["n"] == (followed <= 8).sum() > 0
    assert "already a cohort" in erlens("metabric", "--yes", fails=True)


def test_a_series_gets_gene_names_and_its_pairs(services, data, erlens, workspace):
    values = add_series(services, data, ("-GPL96", "-GPL97"))
    assert "GPL96, GPL97" in erlens("geo", "GSE20181", fails=True)
    services.faults["/geo/query/acc.cgi"] = [503, "drop"]
    assert erlens("geo", " gse20181", "--platform", "gpl96")["signatures"]["joined"] == 6
    rows, genes = open_cohort(workspace, "GSE20181").patients, emt()
    up, down = (values.filter(list(own), axis=0).mean() for own in (genes.up, genes.down))
    assert rows["emt"].tolist() == pytest.approx((up - down)[::2].tolist(), abs=0.05)
    assert rows["emt (90 days)"].tolist() == pytest.approx((up - down)[1::2].tolist(), abs=0.05)
    assert rows["response"].tolist() == ["nonresponder"] * 3 + ["responder"] * 3


def test_a_series_that_cannot_be_had_says_why_and_stores_nothing(
    services, data, erlens, workspace, monkeypatch
):
    add_series(services, data)
    assert "not a series' accession" in erlens("geo", "../GSM1", fails=True)
    assert "no public series GSE7" in erlens("geo", "GSE7", fails=True)
    assert ("/geo/series/GSEnnn/GSE7/matrix/", None) in services.requests
    matrix = "/geo/series/GSE20nnn/GSE20181/matrix/GSE20181_series_matrix.txt.gz"
    services.faults[matrix] = [None, "corrupt"]
    assert "damaged" in erlens("geo", "GSE20181", fails=True)
    services.platforms["GPL96"] = services.platforms["GPL96"][:9000]
    assert "no whole table" in erlens("geo", "GSE20181", fails=True)
    monkeypatch.setattr(web, "SILENCE_SECONDS", 0.2)
    for services.outage in ("silent", "hang up", "sign-in", 500):
        erlens("geo", "GSE20181", fails=True)
        erlens("metabric", "--yes", fails=True)
    assert cohort_names(workspace) == ["GBSG2"]


def test_a_sequencing_series_gives_its_samples_and_asks_as_an_import_does(services, data, erlens):
    text = (data.parent / "inputs" / "clinical" / "geo_series_matrix.txt").read_text()
    services.add_series("GSE1000", "GSE1nnn", {"": text})
    result = erlens("geo", "GSE1000", "--name", "theirs")
    assert (result["name"], result["endpoints"], result["signatures"]) == ("theirs", ["os"], None)


def test_probes_are_named_from_whichever_column_holds_genes():
    genes = list(emt().up)[:12]
    assigned = [f"NM_{at} // {gene} // a title // 6q25 // {at}" for at, gene in enumerate(genes)]
    cells = [*assigned, "NM_1 // ESR1 // x /// NM_2 // PGR // y", "---"]
    platform = pd.DataFrame({"ID": list(map(str, range(14))), "gene_assignment": cells})
    assert probe_symbols(platform).dropna().to_dict() == dict(
        zip(platform["ID"], genes, strict=False)
    )
    assert probe_symbols(platform.drop(columns="gene_assignment")).empty
