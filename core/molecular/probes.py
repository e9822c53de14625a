"""An array's probes to genes, from its platform's table."""

import re

import pandas as pd

from erlens.core.molecular.genes import is_symbol

# Affymetrix lists a probe's genes with "///", and the facts of one gene with "//".
_PARTS = re.compile(r"\s*/{2,3}\s*")
_SAMPLED = 2000
_LEAST_GENES = 10


def probe_symbols(platform: pd.DataFrame) -> pd.Series:
    """By the first column, the probe. One that could be either of two genes is left out."""
    if platform.empty:
        return pd.Series(dtype=object)
    platform = platform.drop_duplicates(platform.columns[0]).fillna("")
    some = platform.iloc[:: -(-len(platform) // _SAMPLED)]
    # Platforms name this column in many ways, so its values decide.
    counts = {column: some[column].map(_symbol).nunique() for column in platform}
    best = max(counts, key=counts.__getitem__)
    if counts[best] < _LEAST_GENES:
        return pd.Series(dtype=object)
    cells = platform[best].str.strip()
    # An older name of one gene is kept, to be brought up to date with the others.
    alone = cells.where(cells.str.fullmatch(r"[A-Za-z][\w.-]*"))
    return cells.map(_symbol).fillna(alone).set_axis(platform.iloc[:, 0])


def _symbol(cell: str) -> str | None:
    genes = set(filter(is_symbol, _PARTS.split(cell.strip())))
    return genes.pop() if len(genes) == 1 else None
