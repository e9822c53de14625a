"""Heads on frozen features: linear on a patient's mean, or attention-MIL."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from erlens.core.analysis.pooling import features_score
from erlens.core.progress import Progress, silent
from erlens.core.training.metrics import correlation
from erlens.core.training.splits import even_folds
from erlens.models.card import Calibration, Pooled, Pooling
from erlens.models.registry import Head

# Through a sigmoid, this multiple of a z-score is within 0.01 of the normal distribution function.
_LOGIT_PER_SD = 1.702
_PENALTIES = np.logspace(0, 5, 11)
_INNER_FOLDS = 4
# Chosen on BreakHis fields alone: more gains little, and moves a head away from its fit.
_STEADINESS = 30
_MOST_ROWS = 8192
# Attention has far more to fit, so it must be clearly better to be chosen.
_ATTENTION_MARGIN = 0.02
_ATTENTION_TILES, _ATTENTION_UNITS, _ATTENTION_STEPS = 64, 16, 60
# Of all patients' sampled tiles together, so that memory does not grow with the cohort.
_SAMPLE_BYTES = 2**28
Item = TypeVar("Item")


def pooling_of(head: Head, over: Pooled = "tumour") -> Pooling:
    return Pooling(over=over, weights="attention" if head.attention else "area")


def fit_rank_head(
    features: np.ndarray, target: np.ndarray, groups: np.ndarray, regions: np.ndarray | None = None
) -> Head:
    """Ridge regression, its penalty chosen by cross-validation over `groups`.

    It is scaled so that its sigmoid is the rank among `regions`, by default the rows themselves.
    """
    centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    standard = ((features - centre) / scale).astype(float)
    folds, errors = even_folds(groups, 5, 0), np.zeros(len(_PENALTIES))
    for test in (folds == fold for fold in np.unique(folds)):
        predicted = (standard[test] - standard[~test].mean(axis=0)) @ _ridge(
            standard[~test], target[~test]
        )
        errors += ((predicted + target[~test].mean() - target[test, None]) ** 2).sum(axis=0)
    weight = _ridge(standard, target)[:, errors.argmin()] / scale
    return ranked_head(weight, features if regions is None else regions)


class Fitted(NamedTuple):
    head: Head
    calibration: Calibration
    kind: str


@dataclass(frozen=True)
class Learners:
    """What heads learn from. All but `tiles` have an entry for each patient."""

    # Reads a patient's features. A cohort's do not fit in memory together.
    tiles: Callable[[int], np.ndarray]
    value: np.ndarray
    label: np.ndarray
    groups: np.ndarray
    # How far some tiles' features move with what should not matter. It may be empty.
    changes: Sequence[np.ndarray] = ()


class _Summary(NamedTuple):
    mean: np.ndarray
    some_tiles: np.ndarray


def fit_patient_heads(
    learners: Learners,
    subsets: Sequence[np.ndarray],
    kind: str,
    seed: int,
    progress: Progress = silent,
) -> list[Fitted]:
    """A head for each subset of the patients, with every choice made within that subset.

    They are fitted together so that each patient's features are read only twice.
    """
    value, groups = learners.value, learners.groups
    everyone, kinds = range(len(value)), list(_FITTERS) if kind == "auto" else [kind]

    def counted(items: Sequence[Item], step: int, what: str) -> Iterator[Item]:
        for done, item in enumerate(items):
            progress((step + done / len(items)) / 4, f"{what} {done + 1:,} of {len(items):,}")
            yield item

    summaries = [
        _summary(learners.tiles(at), len(value)) for at in counted(everyone, 0, "Reading patient")
    ]

    def fitted(name: str, patients: np.ndarray) -> Head:
        own = [summaries[at] for at in patients]
        head = _FITTERS[name](own, value[patients], groups[patients], seed)
        if not learners.changes:
            return head
        tiles, moved = _some_tiles(own), np.vstack([learners.changes[at] for at in patients])
        return ranked_head(steadied(head.weight, tiles, moved), tiles, head.attention)

    # By subset and kind: for each patient, the head that was fitted without them.
    trials: dict[tuple[int, str], dict[int, Head]] = {}
    for number, name in counted(list(product(range(len(subsets)), kinds)), 1, "Trying head"):
        patients, trial = subsets[number], trials.setdefault((number, name), {})
        apart = groups[patients] if len(set(groups[patients])) > 2 else np.arange(len(patients))
        folds = even_folds(apart, _INNER_FOLDS, seed)
        for test in (folds == fold for fold in np.unique(folds)):
            trial |= dict.fromkeys(patients[test].tolist(), fitted(name, patients[~test]))
    scores = {key: np.empty(len(value)) for key in trials}
    for at in counted(everyone, 2, "Scoring patient"):
        tiles = learners.tiles(at)
        for key, trial in trials.items():
            if at in trial:
                scores[key][at] = features_score(pooling_of(trial[at]), trial[at], tiles)

    def chosen(number: int) -> Fitted:
        patients = subsets[number]
        held_out = {name: scores[number, name][patients] for name in kinds}
        best = max(
            kinds,
            key=lambda name: (
                np.nan_to_num(correlation(held_out[name], value[patients]))
                - _ATTENTION_MARGIN * (name == "attention")
            ),
        )
        calibration = calibrate(held_out[best], learners.label[patients])
        return Fitted(fitted(best, patients), calibration, best)

    return [chosen(number) for number in counted(range(len(subsets)), 3, "Fitting head")]


def _summary(tiles: np.ndarray, patients: int) -> _Summary:
    most = int(np.clip(_SAMPLE_BYTES // (patients * tiles[0].nbytes), 1, _ATTENTION_TILES))
    # A copy, as a view would keep all the tiles in memory.
    return _Summary(tiles.mean(axis=0), tiles[:: -(-len(tiles) // most)].copy())


def steadied(weight: np.ndarray, regions: np.ndarray, *changes: np.ndarray) -> np.ndarray:
    """The weights that come closest to `weight` on `regions` while least moved by `changes`."""
    regions, *kinds = (rows[:: -(-len(rows) // _MOST_ROWS)] for rows in (regions, *changes))
    spread = np.cov(regions.T.astype(float))
    # A wide encoder may have more channels than there are regions.
    spread += 1e-9 * spread.trace() / len(spread) * np.eye(len(spread))
    moved = sum(map(_second_moments, kinds))
    return np.linalg.solve(spread + _STEADINESS * moved, spread @ weight)


def _second_moments(changes: np.ndarray) -> np.ndarray:
    """Shrunk to the diagonal, or a head would hide in directions that a few rows happen to miss."""
    count, channels = changes.shape
    moments = changes.T.astype(float) @ changes / count
    # Shrinking also weakens a faint signal, so it fades quickly once rows outnumber channels.
    share = (channels / (channels + count)) ** 2
    return (1 - share) * moments + share * np.diag(moments.diagonal())


def calibrate(scores: np.ndarray, label: np.ndarray) -> Calibration:
    """Scores that point the wrong way are not turned round: they give no call."""
    known = np.isfinite(label)
    if len(set(label[known])) < 2 or not scores.std():
        return Calibration(slope=0, intercept=0)
    standard = (scores[known, None] - scores.mean()) / scores.std()
    fitted = LogisticRegression().fit(standard, label[known])
    slope = fitted.coef_.item() / scores.std()
    if slope <= 0:
        return Calibration(slope=0, intercept=0)
    return Calibration(slope=slope, intercept=fitted.intercept_.item() - slope * scores.mean())


def _ridge(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The coefficients at every penalty, from one decomposition."""
    left, singular, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    shrunk = singular[:, None] / (singular[:, None] ** 2 + _PENALTIES)
    return right.T @ (shrunk * (left.T @ (y - y.mean()))[:, None])


def ranked_head(
    weight: np.ndarray, regions: np.ndarray, attention: tuple[np.ndarray, np.ndarray] | None = None
) -> Head:
    predicted = regions @ weight
    factor = _LOGIT_PER_SD / max(predicted.std(), 1e-12)
    # Rounded as it will be stored, so that the head which is tested is the one that is used.
    return Head.of(Head(weight * factor, -predicted.mean() * factor, attention).tensors())


def _some_tiles(patients: Sequence[_Summary]) -> np.ndarray:
    return np.vstack([patient.some_tiles for patient in patients])


def _linear(patients: Sequence[_Summary], value: np.ndarray, groups: np.ndarray, seed: int) -> Head:
    means = np.stack([patient.mean for patient in patients])
    kept_apart = groups if len(set(groups)) > 1 else np.arange(len(patients))
    return fit_rank_head(means, value, kept_apart, _some_tiles(patients))


def _attention(
    patients: Sequence[_Summary], value: np.ndarray, groups: np.ndarray, seed: int
) -> Head:
    """Each tile keeps a linear score of its own, so a heatmap never shows attention."""
    import torch

    from erlens.core.training.loop import fit, one_cycle

    tiles, counts = _some_tiles(patients), [len(patient.some_tiles) for patient in patients]
    centre, scale = tiles.mean(axis=0), tiles.std(axis=0) + 1e-6
    x = torch.from_numpy(tiles - centre).div_(torch.from_numpy(scale))
    owner = torch.tensor(np.repeat(np.arange(len(patients)), counts))
    y = torch.tensor((value - value.mean()) / (value.std() + 1e-12), dtype=torch.float32)
    torch.manual_seed(seed)
    hidden, linear = (torch.nn.Linear(x.shape[1], units) for units in (_ATTENTION_UNITS, 1))
    attend = torch.nn.Linear(_ATTENTION_UNITS, 1)
    layers = torch.nn.ModuleList([hidden, attend, linear])
    for layer in (attend, linear):
        torch.nn.init.zeros_(layer.weight)

    def next_loss(step: int) -> torch.Tensor:
        weights = attend(hidden(x).tanh()).exp()
        sums = torch.zeros(len(y), 2).index_add(
            0, owner, torch.cat([weights * linear(x), weights], 1)
        )
        penalty = 0.3 * linear.weight.square().sum() + 0.03 * attend.weight.square().sum()
        return (sums[:, 0] / sums[:, 1] - y).square().mean() + penalty

    fit(layers, next_loss, _ATTENTION_STEPS, one_cycle(layers, _ATTENTION_STEPS, 0.01, 0.1))
    inner, bias, output, weight = (
        p.detach().numpy() for p in (hidden.weight, hidden.bias, attend.weight, linear.weight)
    )
    inner = inner.T / scale[:, None]
    return ranked_head(
        weight[0] / scale, tiles, (np.vstack([inner, bias - centre @ inner]), output[0])
    )


_FITTERS = {"linear": _linear, "attention": _attention}
