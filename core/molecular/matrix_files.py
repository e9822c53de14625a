"""Expression files to a matrix of numbers, with a row per gene and a column per sample."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from erlens.core.cohorts.questions import Questions, require_answers
from erlens.core.cohorts.tables import Row, Source, open_table, read_bytes, read_table
from erlens.core.cohorts.values import is_missing
from erlens.core.molecular.genes import (
    count_genes,
    current_symbols,
    entrez_by_chance,
    is_symbol,
    known_symbols,
)
from erlens.core.molecular.sample_columns import LARGEST_LOG, listed, sample_columns
from erlens.core.molecular.table_numbers import is_text, read_cells
from erlens.core.progress import Progress, silent
from erlens.models.errors import UserError

_HEAD_ROWS = 200
# Of a column of genes. The rest may be non-coding genes and an array's controls.
_LEAST_KNOWN = 0.1
_TOTALS = re.compile(r"__|N_[a-z]|(?i:totals?$)")
_SAMPLE_HEADING = re.compile(r"sample|patient|case|barcode|(^|[ _.])id$", re.IGNORECASE)
_STAR_FILES = "*star_gene_counts.tsv*"


@dataclass(frozen=True)
class Matrix:
    table: pd.DataFrame
    # How the file was understood.
    notes: list[str]


def read_matrix(
    path: Path,
    progress: Progress = silent,
    use_aliases: bool = True,
    questions: Questions | None = None,
) -> Matrix:
    if path.is_dir():
        return Matrix(_star_folder(path, progress), [])
    progress(0, f"Reading {path.name}")
    questions = Questions(path.name, {}) if questions is None else questions
    return _matrix_in(open_table(path.name, read_bytes(path)), use_aliases, questions)


def matrix_from(name: str, content: bytes) -> pd.DataFrame:
    return _matrix_in(open_table(name, content), True, Questions(name, {})).table


def _matrix_in(source: Source, use_aliases: bool, questions: Questions) -> Matrix:
    head = list(islice(source.rows, _HEAD_ROWS))
    if not head:
        raise UserError(
            f"{source.name} has a header but no rows. Check that it was saved whole. GEO keeps "
            "a sequencing series' values in its supplementary files."
        )
    columns = list(zip(*(row for _, row in head), strict=True))
    textual = [at for at, cells in enumerate(columns) if is_text(cells[:: len(head) // 10 + 1])]
    across = count_genes(_headings(source))
    # A sample may be named like a gene, so the side with more genes wins.
    if across > max(1, _LEAST_KNOWN * len(columns)) and (
        across > len(head) or across > max(map(count_genes, columns))
    ):
        table, note = _genes_across(source, head, textual)
    else:
        table, note = _genes_down(source, head, textual, questions)
    require_answers(questions)
    peaks = table.max(axis=1).to_numpy()
    # Counters' own totals are not genes.
    used = ~np.isnan(peaks) & ~table.index.str.match(_TOTALS)
    # Nor is an age or a Ki-67 index, which would make logged values pass for unlogged ones.
    large = used & (peaks > LARGEST_LOG)
    if 0 < large.sum() < used.sum() / 2 and not count_genes(table.index[large]):
        used &= ~large
        note += f" Too large for logged expression, and left out: {listed(table.index[large], 12)}."
    return Matrix(by_symbol(table if used.all() else table[used], use_aliases), [note])


def _genes_down(
    source: Source, head: list[Row], textual: list[int], questions: Questions
) -> tuple[pd.DataFrame, str]:
    numeric = sorted(set(range(len(source.columns))) - set(textual))
    # Only the likeliest to hold Entrez ids are kept as text too.
    likeliest = sorted(numeric, key=lambda at: entrez_by_chance(row[at] for _, row in head))
    cells = read_cells(source, head, numeric, textual + likeliest[:3])
    naming = _gene_columns(source.name, cells.texts)
    samples = sample_columns(cells.numbers.drop(columns=naming, errors="ignore"), questions)
    # A spreadsheet's spare columns have neither heading nor values.
    headed = set(_headings(source))
    samples = [name for name in samples if name in headed or cells.numbers[name].notna().any()]
    if not samples:
        raise UserError(
            f"{source.name} has no column of expression values. Give a table of genes by samples."
        )
    if naming[0] in headed and count_genes(naming[:1]) and not is_text(samples):
        raise UserError(
            f"{source.name} starts with a gene. Add a first row that names the samples."
        )
    cells.require_numbers(samples)
    labels = ["|".join(filter(None, names)) for names in cells.texts[naming].to_numpy()]
    others = [name for name in source.columns if name not in {*samples, *naming}]
    note = f"Genes were read from the column '{naming[0]}' of {source.name}."
    note += f" Not taken for samples: {listed(others, 12)}." * bool(others)
    return cells.numbers[samples].set_axis(labels), note


def _headings(source: Source) -> list[str]:
    """As in the file, where the table reader's "Column 1" is empty."""
    return [re.sub(r"^Column \d+$", "", name) for name in source.columns]


def _gene_columns(file: str, texts: pd.DataFrame) -> list[str]:
    """The one that names the most genes, then those that agree with it and may fill its gaps."""
    symbols = pd.DataFrame({name: known_symbols(texts[name]) for name in texts})
    counts = symbols.nunique().sort_values(ascending=False, kind="stable")
    if texts.empty or symbols[counts.index[0]].notna().mean() < _LEAST_KNOWN:
        raise UserError(
            f"No column of {file} names human genes. Probe and spot numbers are not genes: add a "
            "column of gene symbols from the array's annotation, which on GEO is the platform's "
            "(GPL) table. Sum transcripts to genes."
        )
    best = symbols[counts.index[0]]
    repeated = np.mean([rows > 1 for rows in Counter(best.dropna()).values()])
    transcripts = any(texts[name].head(_HEAD_ROWS).str.match(r"ENST\d").all() for name in texts)
    if repeated > (0.3 if transcripts else 0.95):
        raise UserError(
            f"{file} has several rows for a gene, as a table of transcripts or a row for each gene "
            "and sample has. Give one row for each gene, and one column for each sample."
        )
    return [
        name
        for name in counts.index[counts >= counts.iloc[0] / 2]
        if (symbols[name] == best)[symbols[name].notna() & best.notna()].mean() > 0.9
    ]


def _genes_across(source: Source, head: list[Row], textual: list[int]) -> tuple[pd.DataFrame, str]:
    headings = _headings(source)
    known = [at for at, symbol in enumerate(known_symbols(headings)) if symbol]
    # Nearly every gene that ERLens does not know has a digit in its name, and an age has none.
    apart = [
        at
        for at in sorted(set(range(len(source.columns))) - set(known))
        if not re.search(r"\d", headings[at])
    ]
    cells = read_cells(
        source,
        head,
        sorted(set(range(len(source.columns))) - set(textual)),
        sorted({*textual, *apart}),
    )
    numbers, worded = cells.numbers, {source.columns[at] for at in textual}
    naming = _sample_names(source.name, cells.texts[numbers.notna().any(axis=1)], worded)
    largest = numbers.filter([source.columns[at] for at in known]).max().max()
    others = worded | {
        name
        for at in apart
        if (name := source.columns[at]) in numbers
        and not is_symbol(current_symbols([name])[0])
        and not (name.isupper() and known[0] < at < known[-1] and numbers[name].max() <= largest)
    }
    genes = [name for name in numbers if name != naming and name not in others]
    cells.require_numbers(genes)
    note = f"Genes were read from the headings of {source.name}, and samples from '{naming}'."
    if unused := [name for name in source.columns if name in others and name != naming]:
        note += f" Not taken for genes: {listed(unused, 12)}."
    named = ~cells.texts[naming].str.match(_TOTALS) & ~cells.texts[naming].map(is_missing)
    return numbers.loc[named, genes].set_axis(cells.texts.loc[named, naming].tolist()).T, note


def _sample_names(file: str, texts: pd.DataFrame, worded: set[str]) -> str:
    """The column that tells the rows apart."""

    def merit(name: str) -> tuple[bool, bool, bool]:
        return bool(_SAMPLE_HEADING.search(name)), name in worded, texts[name].is_unique

    naming = [
        name
        for name, cells in texts.items()
        if 2 * cells.nunique() > len(cells)
        and not cells.map(is_missing).any()
        and (name in worded or cells.str.isdecimal().all())
    ]
    if not naming:
        raise UserError(f"No column of {file} names every row's sample. Add one, or fill its gaps.")
    return str(max(naming, key=merit))


def by_symbol(matrix: pd.DataFrame, use_aliases: bool = True) -> pd.DataFrame:
    """Of two rows for one gene, the more expressed is kept."""
    symbols = pd.Index(current_symbols(matrix.index, use_aliases))
    order = np.argsort(-matrix.mean(axis=1).to_numpy(), kind="stable")
    kept = np.sort(order[~symbols[order].duplicated()])
    return matrix.iloc[kept].set_axis(symbols[kept])


def _star_folder(folder: Path, progress: Progress) -> pd.DataFrame:
    """GDC names its files by random ids; its sample sheet says whose each one is."""
    files = sorted(folder.rglob(_STAR_FILES))
    if not files:
        raise UserError(
            f"{folder} holds no STAR count files ({_STAR_FILES}). Give a table instead."
        )
    samples: dict[str, str] = {}
    for path in folder.glob("*sample_sheet*"):
        sheet = read_table(path.name, read_bytes(path)).cells
        if {"File Name", "Sample ID"} <= set(sheet):
            samples |= dict(zip(sheet["File Name"], sheet["Sample ID"], strict=True))
    columns: list[pd.Series] = []
    for done, path in enumerate(files):
        progress(done / len(files), f"Reading file {done + 1:,} of {len(files):,}")
        sample = samples.get(path.name.removesuffix(".gz"), path.name.partition(".")[0])
        if re.fullmatch(r"[0-9a-f-]{36}", sample):
            raise UserError(
                f"No sample is known for {path.name}. Put GDC's sample sheet in {folder}."
            )
        source = open_table(path.name, read_bytes(path))
        try:
            gene, tpm = (source.columns.index(name) for name in ("gene_id", "tpm_unstranded"))
            values = {
                row[gene]: float(row[tpm]) for _, row in source.rows if row[gene].startswith("ENS")
            }
        except ValueError as error:
            raise UserError(
                f"{path.name} is not a whole STAR count file. Download it again."
            ) from error
        if columns and len(values) != len(columns[0]):
            raise UserError(
                f"{path.name} and {files[0].name} list different genes. Download both again."
            )
        genes = columns[0].index if columns else list(values)
        columns.append(pd.Series(values, dtype=np.float32, name=sample).reindex(genes))
    return by_symbol(pd.concat(columns, axis=1))
