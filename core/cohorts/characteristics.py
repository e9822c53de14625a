"""The table of characteristics by group, with the papers' tests, and correlations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from erlens.core.cohorts.selection import MAX_GROUPS, Sample, groups_of, is_continuous
from erlens.models.errors import UserError

_MIN_EXPECTED = 5


class Characteristic(NamedTuple):
    title: str
    # A row per level, a column per group.
    cells: pd.DataFrame
    test: str
    p: float | None


class Correlation(NamedTuple):
    n: int
    pearson: float
    interval: tuple[float, float]
    pearson_p: float
    spearman: float
    spearman_p: float


def characteristics(
    sample: Sample, groups: pd.Categorical, columns: Sequence[str]
) -> list[Characteristic]:
    described = []
    for column in columns:
        values = sample.rows[column].reset_index(drop=True)
        describe = _numbers if is_continuous(values) else _categories
        cells, test, p = describe(values, groups)
        if values.isna().any():
            cells.loc["Missing"] = values.isna().groupby(groups, observed=False).sum().astype(str)
        described.append(Characteristic(sample.cohort.title(column), cells, test, p))
    return described


def correlate(x: pd.Series, y: pd.Series) -> Correlation:
    if len(x) < 4:
        raise UserError(f"Only {len(x)} patients have both values, which is too few to correlate.")
    for values in (x, y):
        if values.nunique() < 2:
            raise UserError(f"'{values.name}' is the same for all these patients. Choose another.")
    linear, ranked = stats.pearsonr(x, y), stats.spearmanr(x, y)
    low, high = linear.confidence_interval()
    return Correlation(len(x), linear.statistic, (low, high), linear.pvalue, *ranked)


def paired_p(before: pd.Series, after: pd.Series) -> float:
    if (before == after).all():
        raise UserError("The two columns hold the same values, so there is no change to test.")
    return stats.wilcoxon(before, after).pvalue


def _numbers(values: pd.Series, groups: pd.Categorical) -> tuple[pd.DataFrame, str, float | None]:
    parts = {name: values[groups == name].dropna() for name in groups.categories}
    cells = pd.DataFrame(
        {name: _summaries(part) for name, part in parts.items()}, ["Median (IQR)", "Mean (SD)"]
    )
    filled = [part for part in parts.values() if len(part)]
    if len(filled) < 2:
        return cells, "", None
    if len(filled) == 2:
        return cells, "Mann-Whitney", stats.mannwhitneyu(*filled).pvalue
    return cells, "Kruskal-Wallis", stats.kruskal(*filled).pvalue


def _summaries(values: pd.Series) -> list[str]:
    if values.empty:
        return ["", ""]
    median = "{:.4g} ({:.4g} to {:.4g})".format(*values.quantile([0.5, 0.25, 0.75]))
    return [median, f"{values.mean():.4g}" + f" ({values.std():.3g})" * (len(values) > 1)]


def _categories(
    values: pd.Series, groups: pd.Categorical
) -> tuple[pd.DataFrame, str, float | None]:
    kinds = groups_of(_commonest(values))
    counts = pd.DataFrame(
        {name: kinds[groups == name].value_counts().to_numpy() for name in groups.categories},
        list(kinds.categories),
    )
    cells = counts.astype(str) + (counts / counts.sum().clip(lower=1)).map(" ({:.0%})".format)
    observed = counts.loc[:, counts.any()].to_numpy()
    if min(observed.shape) < 2 or values.nunique() > MAX_GROUPS:
        return cells, "", None
    if stats.contingency.expected_freq(observed).min() >= _MIN_EXPECTED:
        return cells, "Chi-squared", stats.chi2_contingency(observed).pvalue
    if observed.shape == (2, 2):
        return cells, "Fisher", stats.fisher_exact(observed).pvalue
    simulated = stats.MonteCarloMethod(n_resamples=10_000, rng=np.random.default_rng(0))
    return cells, "Fisher (simulated)", stats.fisher_exact(observed, method=simulated).pvalue


def _commonest(values: pd.Series) -> pd.Series:
    """Where there are too many values to list, the rarer ones are counted together."""
    if values.nunique() <= MAX_GROUPS:
        return values
    listed = list(values.value_counts().index[: MAX_GROUPS - 1])
    rest = f"{values.nunique() - len(listed):,} other values"
    pooled = values.astype(object).where(values.isin(listed) | values.isna(), rest)
    return pooled.astype(pd.CategoricalDtype([*listed, rest]))
