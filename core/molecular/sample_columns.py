"""Which of an expression table's columns of numbers are samples.

Samples resemble each other in the size of their values and in the order of their genes, and none
can be worked out from the rest. A gene's length, a p-value or a row's mean fails one of these.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components

from erlens.core.cohorts.questions import Questions
from erlens.core.patient_ids import TCGA_BARCODE

# No logged value comes near this, and any unlogged sample passes it.
LARGEST_LOG = 50
_GENES_COMPARED = 600
_MOST_SUSPECTS = 12
_NONE = "none"
# Beside one or two samples there is no crowd to differ from, and only the heading tells.
_ANNOTATION = re.compile(
    r"(gene|eff(ective)?|row|base)?[ _.]?"
    r"(length|width|start|end|chr(om(osome)?)?|strand|gc|mean|average|median|sum|total|sd)",
    re.IGNORECASE,
)
_MEASURE = re.compile(
    r"[ _.-]*(?:num|read_?)?(count|reads|[fr]pkm|tpm|cpm)s?[ _.-]*", re.IGNORECASE
)


def sample_columns(numbers: pd.DataFrame, questions: Questions) -> list[str]:
    """In the table's order. An empty column is among them, to be reported as an empty sample."""
    genes = numbers.iloc[:: len(numbers) // _GENES_COMPARED + 1].astype(float)
    empty = genes.columns[(genes.fillna(0) == 0).all() | (genes.isna().mean() > 0.5)]
    genes = genes.drop(columns=empty)
    # A filled gap disguises a column, so gaps are filled only where most genes have one.
    if 2 * len(genes.dropna()) < len(genes):
        genes = genes.mask(genes.isna(), genes.median(axis=1), axis=0)
    genes = genes.dropna()
    possible = genes.loc[:, _could_be_expression(genes)]
    if possible.empty:
        return []
    samples, near = _alike(_one_measure(possible, questions), questions)
    # One summary among the columns can hide another.
    while samples and (summaries := _summaries(_suspects(genes[samples]), genes[samples])):
        samples = [name for name in samples if name not in summaries]
    summaries = _summaries(genes[near[:_MOST_SUSPECTS]], genes[samples])
    series, odd = _series(samples), set(near) - set(summaries)
    # Where a name and the values disagree, it may be a sample that failed, or one more summary.
    odd |= {name for name in genes if name not in samples and _pattern(name) in series}
    odd |= {name for name in samples if series and not re.search(r"\d", name)}
    # A barcode is no annotation, and a download has nobody to ask.
    barcodes = set(filter(TCGA_BARCODE.match, odd))
    chosen = set(samples) - odd | barcodes
    if doubtful := [name for name in genes if name in odd and name not in barcodes]:
        text = (
            f"The numbers under {listed(doubtful)} may be samples, or may describe the genes. "
            "Which of them are samples?"
        )
        chosen |= set(questions.ask_several("samples", text, [_NONE, *doubtful]))
    chosen |= {name for name in empty if not series or _pattern(name) in series}
    return [name for name in numbers if name in chosen]


def _could_be_expression(genes: pd.DataFrame) -> np.ndarray:
    values = genes.to_numpy()
    if len(values) < 3:
        return np.ones(values.shape[1], bool)
    fractions = ((values >= 0) & (values <= 1)).all(axis=0)
    positions = np.median(values, axis=0) > 1e6
    counting = np.ptp(np.diff(values, axis=0), axis=0) == 0
    named = np.array([bool(_ANNOTATION.fullmatch(name)) for name in genes], bool)
    return ~(fractions | positions | counting | named)


def _one_measure(genes: pd.DataFrame, questions: Questions) -> pd.DataFrame:
    """A sample's TPM and its FPKM look like two samples."""
    measures = [match[1].lower() if (match := _MEASURE.search(name)) else "" for name in genes]
    blocks = _blocks(genes.columns, measures)
    if len(blocks) == 1 or len(blocks[0]) > 2 * len(blocks[1]):
        return genes
    options = {listed(block, 1): block for block in blocks}
    text = "The table gives several measures of expression. Which should be scored?"
    return genes[options[questions.ask("measure", text, list(options))]]


def _alike(genes: pd.DataFrame, questions: Questions) -> tuple[list[str], list[str]]:
    """The crowd of columns that resemble each other, and others that order the genes alike."""
    if genes.shape[1] == 1:
        return list(genes), []
    values, correlation = genes.to_numpy(), _correlation(genes.to_numpy())
    usual = _usual(correlation)
    # Where genes were centred, even samples do not agree on their order.
    ordered = usual > 0.5 or len(correlation) < 3
    same_order = correlation > (0.7 * max(usual, 0.5) if ordered else -2)
    size = np.log(np.abs(values).mean(axis=0))
    # Libraries differ in depth, which a logarithm all but removes.
    logged = np.median(values.max(axis=0)) <= LARGEST_LOG
    same_size = np.abs(size - size[:, None]) < np.log(2 if logged else 20 if ordered else 4)
    whole = (values == values.round()).all(axis=0)
    linked = same_order & same_size & (whole == whole[:, None])
    blocks = _blocks(genes.columns, connected_components(linked, directed=False)[1].tolist())
    crowd = blocks[0]
    if len(blocks) > 1 and len(crowd) <= 2 * len(blocks[1]):
        options = {listed(block, 1): block for block in blocks}
        text = "The columns hold numbers of different kinds. Which are the samples' expression?"
        chosen = questions.ask_several("columns", text, list(options))
        return [name for option in chosen for name in options[option]], []
    inside = genes.columns.isin(crowd)
    return crowd, list(genes.columns[~inside & (correlation[inside].mean(axis=0) > 0.3)])


def _suspects(genes: pd.DataFrame) -> pd.DataFrame:
    """The columns at either end, and those under a name apart that come nearest a statistic."""
    series, values = _series(list(genes)), genes.to_numpy()
    apart = np.flatnonzero([_pattern(name) not in series for name in genes])
    nearest = np.argsort(-_likeness(values[:, apart], values), axis=0)[:3]
    return genes.iloc[:, sorted({0, values.shape[1] - 1, *apart[nearest.ravel()]})]


def _summaries(suspects: pd.DataFrame, samples: pd.DataFrame) -> list[str]:
    """Those that are worked out from the samples."""
    values, series = samples.to_numpy(), _series(list(samples))
    if values.shape[1] < 2 or len(values) < 20:
        return []
    regular = np.array([not series or _pattern(name) in series for name in samples])
    # Far less than tells one sample from another.
    tolerance = 0.03 * (1 - _usual(_correlation(values)))

    def is_summary(own: np.ndarray) -> bool:
        # A copy of a sample explains it, but is no summary.
        differing = (values != own[:, None]).any(axis=0)
        others = values[:, differing & regular]
        return others.shape[1] > 1 and (
            _likeness(own, others).max() > 1 - tolerance
            or _is_weighted_sum(own, values[:, differing])
        )

    return [name for name in suspects if is_summary(suspects[name].to_numpy())]


def _likeness(columns: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Each column's correlation with each statistic of the samples."""
    statistics = [f(samples, axis=1) for f in (np.mean, np.median, np.std, np.min, np.max)]
    count = len(statistics)
    return _correlation(np.column_stack([*statistics, columns]))[count:, :count]


def _is_weighted_sum(own: np.ndarray, others: np.ndarray) -> bool:
    """As a group's mean is, or a mean of normalised counts."""
    if 3 * others.shape[1] > len(own):
        return False
    # Scaled by gene, or a few abundant genes would decide; the scarce ones are mostly rounding.
    level = np.abs(others).mean(axis=1)
    scale = level + np.median(level) + 1e-9
    own, others = own / scale, others / scale[:, None]
    misfit = nnls(others, own, maxiter=100 * others.shape[1])[1]
    nearest = min(nnls(other[:, None], own)[1] for other in others.T)
    # They explain it far better than any one of them does. The margin is for rounding.
    return bool(misfit < 0.05 * (nearest - 1e-3))


def _correlation(values: np.ndarray) -> np.ndarray:
    """Spearman's, between columns; 0 for a constant one."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.corrcoef(pd.DataFrame(values).rank().to_numpy().T))


def _usual(correlation: np.ndarray) -> float:
    """Between samples, even if they are only a third of the columns."""
    others = correlation[~np.eye(len(correlation), dtype=bool)].reshape(len(correlation), -1)
    return float(np.median(np.quantile(others, 0.75, axis=1)))


def _blocks(names: Sequence[str], kinds: Sequence[object]) -> list[list[str]]:
    """The names of each kind, commonest first."""
    return [
        [name for name, own in zip(names, kinds, strict=True) if own == kind]
        for kind, _ in Counter(kinds).most_common()
    ]


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _series(names: Sequence[str]) -> set[str]:
    """The patterns of numbered names, as in T01 and T02, if most of the names follow one."""
    counts = Counter(map(_pattern, names))
    series = {pattern for pattern, count in counts.items() if count > 1}
    return series if 2 * sum(counts[pattern] for pattern in series) > len(names) else set()


def listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
