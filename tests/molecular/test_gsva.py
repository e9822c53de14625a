"""The binned GSVA against its plain definition, and against gseapy's."""

import gseapy
import numpy as np
import pandas as pd
from scipy.special import ndtr

from erlens.core.molecular.gsva import gsva, kernel_cdf


def sparse_log2(genes, samples):
    """From genes that few samples express to those that all do."""
    rng = np.random.default_rng(0)
    means = rng.lognormal(0, 3, (genes, 1)) * rng.lognormal(0, 1, (genes, samples))
    counts = rng.poisson(means) * rng.uniform(0.5, 2, samples)
    return np.log2(1 + counts[counts.std(axis=1) > 0])


def test_the_binned_estimate_is_the_exact_one():
    values = sparse_log2(100, 300)
    scaled = values / (values.std(axis=1, ddof=1, keepdims=True) / 4)
    exact = ndtr(scaled[:, :, None] - scaled[:, None]).mean(axis=2)
    assert np.abs(kernel_cdf(values) - exact).max() < 1e-4


def test_scores_are_gseapys():
    log2 = pd.DataFrame(sparse_log2(10_000, 60)).add_prefix("G", axis=0).add_prefix("S")
    expressed = log2.index[log2.mean(axis=1) > 1]
    sets = {"small": [*expressed[:15], "ABSENT"], "large": list(expressed[100:300])}
    theirs = gseapy.gsva(log2, sets, min_size=1).res2d.pivot(index="Name", columns="Term")["ES"]
    assert (gsva(log2, sets) - theirs.astype(float)).abs().max(axis=None, skipna=False) < 0.002
