"""GSVA (Hänzelmann, Castelo and Guinney 2013), with the R package's defaults.

Its kernel estimate compares every pair of samples for every gene, which takes minutes in gseapy
for a cohort of TCGA's size. Binning the samples first (Silverman 1982) makes it a convolution.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

_BANDWIDTHS_A_DEVIATION = 4
# The estimate is then within 0.0001 of the exact one.
_BINS_A_BANDWIDTH = 32
_GENES_AT_ONCE = 128


def gsva(log2: pd.DataFrame, gene_sets: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """From genes by samples, in which every gene varies, to samples by gene sets."""
    values, levels = log2.to_numpy(), np.empty(log2.shape[::-1], np.float32)
    for start in range(0, len(values), _GENES_AT_ONCE):
        genes = slice(start, start + _GENES_AT_ONCE)
        levels[:, genes] = kernel_cdf(values[genes]).T
    members = [np.flatnonzero(log2.index.isin(genes)) for genes in gene_sets.values()]
    scores, ranks = [], np.empty(len(values), int)
    for sample in levels:
        ranks[np.argsort(-sample, kind="stable")] = np.arange(len(ranks))
        scores.append([_enrichment(np.sort(ranks[genes]), len(ranks)) for genes in members])
    return pd.DataFrame(scores, log2.columns, list(gene_sets))


def kernel_cdf(values: np.ndarray) -> np.ndarray:
    """Where each value stands in its row, from 0 to 1, under a Gaussian kernel."""
    from scipy.signal import fftconvolve

    values = values.astype(float)
    bandwidth = values.std(axis=1, ddof=1, keepdims=True) / _BANDWIDTHS_A_DEVIATION
    places = (values - values.min(axis=1, keepdims=True)) * (_BINS_A_BANDWIDTH / bandwidth)
    left = places.astype(int)
    beyond, bins = places - left, left.max() + 2
    left += bins * np.arange(len(values))[:, None]
    # Each value is shared between the two bins beside it, and read back from them likewise.
    counts = np.bincount(left.ravel(), (1 - beyond).ravel(), bins * len(values))
    counts += np.bincount(left.ravel() + 1, beyond.ravel(), len(counts))
    kernel = ndtr(np.arange(1 - bins, bins) / _BINS_A_BANDWIDTH) / values.shape[1]
    cdf = fftconvolve(counts.reshape(-1, bins), kernel[None], "same", axes=1).ravel()
    return cdf[left] * (1 - beyond) + cdf[left + 1] * beyond


def _enrichment(ranks: np.ndarray, genes: int) -> float:
    """A walk down the ranking rises at the set's genes and falls at the others.

    The score is its highest point plus its lowest, and those lie just after or before a rise.
    """
    rises = np.abs(genes / 2 - ranks)
    rises /= rises.sum()
    after = rises.cumsum() - (ranks - np.arange(len(ranks))) / max(genes - len(ranks), 1)
    return max(after.max(), 0) + min((after - rises).min(), 0)
