"""A known matrix, laid out as its many producers do, comes back whole or raises a doubt."""

import gzip
from csv import QUOTE_NONNUMERIC

import numpy as np
import pandas as pd
import pytest

from erlens.core.cohorts.questions import Questions
from erlens.core.molecular.gene_sets import emt
from erlens.core.molecular.matrix_files import matrix_from, read_matrix
from erlens.models.errors import UserError
from tests.molecular.test_signatures import GENES, csv

GENES = GENES[GENES["ensembl"].str.fullmatch(r"\w+")]
IDENTIFIERS = {
    "symbol": lambda genes: genes,
    "entrez": lambda genes: GENES.loc[genes, "entrez"],
    "ensembl": lambda genes: GENES.loc[genes, "ensembl"] + ".7",
    "both": lambda genes: genes + "|" + GENES.loc[genes, "entrez"].to_numpy(),
}
NAMES = {
    "numbered": lambda count: [f"T{at + 1:02}" for at in range(count)],
    "bare": lambda count: [str(at + 1) for at in range(count)],
    "like genes": lambda count: [f"C{at + 1}" for at in range(count)],
    "free": lambda count: ["".join("bdfhkmqv"[int(d)] for d in f"{at:03o}") for at in range(count)],
}
ANNOTATION = {
    "position": lambda m, rng: rng.integers(10**4, 2 * 10**8, len(m)),
    "length": lambda m, rng: rng.lognormal(8, 0.7, len(m)).astype(int),
    "effective length": lambda m, rng: rng.lognormal(8, 0.7, len(m)).round(2),
    "exons": lambda m, rng: rng.integers(1, 30, len(m)),
    "chromosome": lambda m, rng: [*(np.arange(len(m) - 1) * 22 // len(m) + 1), "X"],
    "GC": lambda m, rng: rng.normal(47, 6, len(m)).round(1),
    "p": lambda m, rng: rng.random(len(m)).round(4),
    "fold change": lambda m, rng: rng.normal(0, 1.5, len(m)).round(3),
    "call": lambda m, rng: rng.choice(list("PMA"), len(m)),
    "description": lambda m, rng: [f"protein of family {at}" for at in range(len(m))],
    "probe": lambda m, rng: rng.permutation(45_220)[: len(m)] + 1,
    "row": lambda m, rng: np.arange(len(m)) + 1,
    "entrez": lambda m, rng: GENES.loc[m.index, "entrez"].to_numpy(),
    "mean": lambda m, rng: m.mean(axis=1).round(3).to_numpy(),
    "sum": lambda m, rng: m.sum(axis=1).round(3).to_numpy(),
    "median": lambda m, rng: m.median(axis=1).to_numpy(),
    "deviation": lambda m, rng: m.std(axis=1).round(3).to_numpy(),
    "group mean": lambda m, rng: m.iloc[:, ::2].mean(axis=1).round(3).to_numpy(),
}


def known_matrix(rng, samples=12, scale="counts", names="numbered", genes=150):
    level = rng.normal(7, 2.2, (genes, 1)) + rng.normal(0, 0.7, (genes, samples))
    values = {
        "counts": rng.poisson(2**level * rng.uniform(0.5, 2, samples)),
        "tpm": (2**level / 8).round(2),
        "log2": level.round(3),
    }[scale]
    return pd.DataFrame(values, rng.choice(GENES.index, genes, False), NAMES[names](samples))


def assert_same(found, matrix):
    assert (list(found.index), list(found)) == (list(matrix.index), list(matrix))
    np.testing.assert_allclose(found, matrix, rtol=1e-6)


def laid_out(rng):
    """Annotation gets headings that give nothing away."""
    names, scale, identifier = (
        str(rng.choice(list(options)))
        for options in (NAMES, ("counts", "tpm", "log2"), IDENTIFIERS)
    )
    matrix = known_matrix(rng, rng.choice([4, 6, 12, 30]), scale, names)
    table = matrix.set_axis(list(IDENTIFIERS[identifier](matrix.index)))
    if scale == "log2" and identifier != "entrez" and rng.random() < 0.3:
        table.loc["Ki67 index"] = np.linspace(5, 95, table.shape[1])
    if rng.random() < 0.2:
        ages, arms = rng.integers(30, 90, table.shape[1]), rng.choice(["a", "b"], table.shape[1])
        table, extra = table.T, {"sample": table.columns, "age": ages, "arm": arms}
    else:
        kinds = rng.choice(list(ANNOTATION), rng.integers(5), False)
        extra = {f"note {'wxyz'[at]}": ANNOTATION[k](matrix, rng) for at, k in enumerate(kinds)}
        if rng.random() < 0.15:
            extra |= {f"{name} detection": ANNOTATION["p"](matrix, rng) for name in matrix}
        genes = table.index[: len(matrix)]
        extra = {name: pd.Series(values, genes) for name, values in extra.items()}
        extra["feature"] = table.index
    for heading, values in extra.items():
        at = rng.choice([0, rng.integers(table.shape[1]), table.shape[1]])
        table.insert(int(at), heading, values)
    separator, decimal = [(",", "."), ("\t", "."), (";", ",")][rng.integers(3)]
    preamble = [b"", b"#1.2\n", b"# Program:featureCounts\n", b'!Series_title\t"A study"\n\n']
    return matrix, preamble[rng.integers(4)] + csv(
        table, sep=separator, decimal=decimal, index=False
    )


def test_no_layout_gives_another_matrix():
    doubts = 0
    for seed in range(120):
        matrix, content = laid_out(np.random.default_rng(seed))
        try:
            found = matrix_from("a", content)
        except UserError:
            doubts += 1
        else:
            assert_same(found, matrix)
    assert doubts < 6


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def matrix(rng):
    return known_matrix(rng)


@pytest.mark.parametrize("kind", ANNOTATION)
def test_annotation_is_no_sample_whatever_its_heading(kind, matrix, rng):
    assert_same(matrix_from("a", csv(matrix.assign(x=ANNOTATION[kind](matrix, rng)))), matrix)


def answered(tmp_path, table, **answers):
    table.to_csv(tmp_path / "a.csv")
    return read_matrix(tmp_path / "a.csv", questions=Questions("a.csv", answers)).table


def test_an_odd_column_named_like_the_samples_is_asked_about(matrix, rng, tmp_path):
    table = matrix.assign(T13=ANNOTATION["length"](matrix, rng))
    with pytest.raises(UserError, match="T13 may be samples"):
        answered(tmp_path, table)
    assert_same(answered(tmp_path, table, samples=["none"]), matrix)
    assert_same(answered(tmp_path, table, samples=["T13"]), table)


def test_a_shallow_library_is_asked_about_and_a_barcode_is_not(matrix, rng, tmp_path):
    shallow = rng.poisson(matrix.mean(axis=1) * rng.lognormal(0, 0.5, len(matrix)) / 100)
    with pytest.raises(UserError, match="MCF7 may be samples"):
        answered(tmp_path, matrix.assign(MCF7=shallow))
    table = matrix.assign(T13=shallow).add_prefix("TCGA-ZZ-0")
    assert_same(answered(tmp_path, table), table)


def test_a_sample_beside_one_column_of_annotation_is_asked_about(rng, tmp_path):
    one = known_matrix(rng, 1, "tpm")
    table = one.assign(x=ANNOTATION["GC"](one, rng))
    with pytest.raises(UserError, match="different kinds"):
        answered(tmp_path, table)
    assert_same(answered(tmp_path, table, columns=["T01"]), one)


@pytest.mark.parametrize("heading", ["Ki67", "ER", "Age"])
def test_clinical_numbers_do_not_change_the_scale(heading, rng):
    logged = known_matrix(rng, scale="log2")
    table = logged.T.assign(**{heading: rng.integers(20, 100, 12)})
    for content in (csv(table), csv(table.T)):
        assert_same(matrix_from("a", content), logged)


def test_a_series_matrix_of_geo(rng):
    logged = known_matrix(rng, scale="log2").add_prefix("GSM9")
    about = '!Series_title\t"A study"\n' * 70 + "\n!Sample_title" + '\t"a tumour"' * 12
    table = logged.to_csv(sep="\t", index_label="ID_REF", quoting=QUOTE_NONNUMERIC)
    text = f"{about}\n!series_matrix_table_begin\n{table}!series_matrix_table_end\n"
    assert_same(matrix_from("a.txt.gz", gzip.compress(text.encode())), logged)


def test_two_measures_of_each_sample_are_asked_about(rng, tmp_path):
    tpm = known_matrix(rng, scale="tpm")
    table = tpm.add_suffix("_TPM").join(tpm.add_suffix("_FPKM") / 2)
    with pytest.raises(UserError, match="several measures"):
        answered(tmp_path, table)
    assert_same(answered(tmp_path, table, measure=["T01_TPM and 11 more"]), table.iloc[:, :12])


def test_featurecounts_of_one_sample(matrix, rng):
    starts = [
        f"{at};{at + 900}" if at % 3 == 0 else at for at in ANNOTATION["position"](matrix, rng)
    ]
    table = pd.DataFrame(
        {
            "Chr": "chr1",
            "Start": starts,
            "Strand": "+",
            "Length": ANNOTATION["length"](matrix, rng),
        },
        matrix.index.rename("Geneid"),
    )
    one = matrix[["T01"]]
    assert_same(matrix_from("a", b"# Program\n" + csv(table.join(one), sep="\t")), one)


def test_a_second_row_of_headings_is_passed_over(matrix):
    header, body = csv(matrix).split(b"\n", 1)
    assert_same(matrix_from("a", header + b"\ngene_id" + b",raw_count" * 12 + b"\n" + body), matrix)


@pytest.mark.parametrize(
    "labels",
    [
        range(1, 3001),
        np.sort(np.random.default_rng(0).permutation(11_000)[:3000]),
        range(7_892_501, 7_895_501),
        [f"{number}_s_at" for number in range(1000, 4000)],
        [f"spot {number}" for number in range(3000)],
        [f"ILMN_{number}" for number in range(1_343_291, 1_346_291)],
    ],
    ids=["spots", "filtered spots", "Gene ST", "U95", "worded", "Illumina"],
)
def test_an_arrays_own_numbers_are_not_genes(labels, rng):
    probes = known_matrix(rng, 3, "log2", genes=3000).set_axis(labels)
    with pytest.raises(UserError, match=r"not genes: add a column of gene symbols.*GPL"):
        matrix_from("a", csv(probes))


@pytest.mark.parametrize("rows", [slice(60), slice(3000), slice(None, None, 7), slice(-500, None)])
def test_entrez_ids_are_genes_in_any_range(rows, rng):
    ids = GENES["entrez"].astype(int).sort_values()[rows]
    matrix = known_matrix(rng, 3, genes=len(ids)).set_axis(ids.index)
    # A whole annotation lists as many genes again that code for no protein.
    others = matrix.set_axis(ids + 300_000_000).iloc[::2]
    found = matrix_from("a", csv(pd.concat([matrix.set_axis(ids), others])))
    assert_same(found.iloc[: len(ids)], matrix)


def test_tables_of_another_shape_are_refused(matrix):
    long = matrix.rename_axis("gene").reset_index().melt("gene", var_name="sample")
    transcripts = pd.concat([matrix, matrix.iloc[::2]])
    transcripts["transcript"] = [f"ENST{at:011}" for at in range(len(transcripts))]
    for content, words in (
        (csv(long, index=False), "several rows for a gene"),
        (csv(transcripts), "several rows for a gene"),
        (csv(matrix, header=False), "names the samples"),
    ):
        with pytest.raises(UserError, match=words):
            matrix_from("a", content)


def test_real_samples_all_count(data):
    """Tumours differ far more than generated samples do."""
    counts = pd.read_csv(data / "tcga" / "counts_115_patients.tsv.gz", sep="\t", index_col=0)
    counts.columns = NAMES["free"](115)
    panel = counts[counts.index.isin([*emt().up, *emt().down])]
    for table in (panel, panel.iloc[:, :5], np.log2(panel + 1), counts.iloc[::20]):
        assert list(matrix_from("a", csv(table))) == list(table)


def test_the_files_that_were_misread(erlens, data, tmp_path):
    folder = data.parent / "inputs" / "expression"
    if not folder.is_dir():
        pytest.skip(f"No {folder}")
    options = ("--out", tmp_path / "out.csv", "--only", "emt")
    assert erlens("signatures", folder / "annotation_last.tsv", *options)["samples"] == 12
    assert erlens("signatures", folder / "geo_series_matrix.txt", *options)["samples"] == 12
    assert pd.read_csv(tmp_path / "out.csv")["emt"][0] == pytest.approx(0.028, abs=5e-4)
    assert "not genes" in erlens("signatures", folder / "spot_numbers.csv.gz", *options, fails=True)
