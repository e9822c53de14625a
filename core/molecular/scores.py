"""Signature scores of each sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from erlens.core.molecular.expression import Expression
from erlens.core.molecular.gene_sets import Signature
from erlens.core.molecular.gsva import gsva
from erlens.models.errors import UserError

# GSVA ranks a set against all other genes, and each gene against the other samples.
MIN_GENES, MIN_SAMPLES = 10_000, 10
MIN_SHARE_FOUND = 0.7
_NAMED_MISSING = 15


class EnrichmentError(UserError):
    """The table is too small for GSVA, though EMT can still be scored."""


@dataclass(frozen=True)
class Scores:
    # A row per sample.
    table: pd.DataFrame
    missing_genes: dict[str, list[str]]
    notes: list[str]


def direction_score(log2: pd.DataFrame, signature: Signature) -> pd.Series:
    return log2.reindex(signature.up).mean() - log2.reindex(signature.down).mean()


def varying(log2: pd.DataFrame) -> pd.DataFrame:
    """The whole transcriptome, as enrichment methods need it."""
    genes = log2[log2.max(axis=1) > log2.min(axis=1)]
    if log2.shape[1] < MIN_SAMPLES:
        raise EnrichmentError(
            f"Enrichment compares each sample with the rest, and needs {MIN_SAMPLES}; there are "
            f"{log2.shape[1]}. Add samples, or score EMT alone.",
            "--only 'emt'",
        )
    if len(genes) < MIN_GENES:
        raise EnrichmentError(
            f"With {len(genes):,} genes this is a panel, on which enrichment scores are wrong. "
            f"Give the whole transcriptome (over {MIN_GENES:,} genes), or score EMT alone.",
            "--only 'emt'",
        )
    return genes


def score_signatures(
    expression: Expression, signatures: Sequence[Signature], use_aliases: bool = True
) -> Scores:
    signatures = [signature.current(use_aliases) for signature in signatures]
    names = [signature.name for signature in signatures]
    if len(set(names)) < len(names):
        raise UserError(f"Two signatures are called '{max(names, key=names.count)}'. Rename one.")
    log2 = expression.log2
    by_gsva = [signature for signature in signatures if not signature.down]
    ranked = varying(log2) if by_gsva else log2
    missing = {s.name: _missing(s, log2 if s.down else ranked) for s in signatures}
    columns = {s.name: direction_score(log2, s) for s in signatures if s.down}
    if by_gsva:
        columns |= dict(gsva(ranked, {s.name: s.up for s in by_gsva}).items())
    table = pd.DataFrame({name: columns[name] for name in names}, log2.columns)
    if "ESR1" in log2.index:
        table["esr1"] = log2.loc["ESR1"]
    notes = [
        f"{name} is scored without {len(genes)} of its genes, absent or never varying: "
        f"{', '.join(genes[:_NAMED_MISSING])}{', and more' * (len(genes) > _NAMED_MISSING)}."
        for name, genes in missing.items()
        if genes
    ]
    return Scores(table.astype(float), missing, expression.notes + notes)


def _missing(signature: Signature, log2: pd.DataFrame) -> list[str]:
    missing = []
    for side in (signature.up, signature.down):
        absent = [gene for gene in side if gene not in log2.index]
        if len(absent) > (1 - MIN_SHARE_FOUND) * len(side):
            raise UserError(
                f"{len(absent)} of {len(side)} genes of '{signature.name}' are missing, such as "
                f"{', '.join(absent[:3])}. Use human gene symbols, Entrez ids or Ensembl ids."
            )
        missing += absent
    return missing
