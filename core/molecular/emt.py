"""The EMT score of Mak et al. 2016: high is mesenchymal."""

import json
from pathlib import Path

import pandas as pd


def emt_score(log_expression: pd.DataFrame) -> pd.Series:
    """From log2 expression with a row per gene and a column per sample."""
    genes = json.loads(Path(__file__).with_name("emt_genes.json").read_bytes())
    mesenchymal, epithelial = (
        log_expression.reindex(genes[side]).mean() for side in ("mesenchymal", "epithelial")
    )
    return mesenchymal - epithelial
