"""A rough held-out result while a run is still reading its slides."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from erlens.core.training.bags import Bag
from erlens.core.training.check import Check
from erlens.core.training.dataset import Target
from erlens.core.training.heads import fit_rank_head
from erlens.core.training.metrics import correlation
from erlens.core.training.runs import Interim, save_interim
from erlens.core.workspace import Workspace
from erlens.models.card import TASK_TITLES
from erlens.models.evidence import MIN_PATIENTS

_LEAST_SECONDS, _MOST_SHARE_OF_TIME = 10, 0.005


def interim_writer(workspace: Workspace, checked: Check) -> Callable[[list[Bag]], None]:
    """Nothing is chosen by these figures, so looking at them tunes nothing."""
    means: dict[Bag, np.ndarray] = {}
    due = time.monotonic() + _LEAST_SECONDS

    def write(bags: list[Bag]) -> None:
        nonlocal due
        if (started := time.monotonic()) < due:
            return
        means.update({bag: bag.features().mean(axis=0) for bag in bags[len(means) :]})
        table = pd.DataFrame(np.stack(list(means.values())), [bag.patient for bag in means])
        patients = table.groupby(level=0).mean()
        found = (_held_out(checked, target, patients) for target in checked.targets.values())
        save_interim(workspace, checked.request.name, list(filter(None, found)))
        now = time.monotonic()
        due = now + max(_LEAST_SECONDS, (now - started) / _MOST_SHARE_OF_TIME)

    return write


def _held_out(checked: Check, target: Target, patients: pd.DataFrame) -> Interim | None:
    assert checked.data is not None
    keys = patients.index.intersection(target.value.index)
    used = checked.data.patients.loc[keys, "in_population"].to_numpy(bool)
    if used.sum() < MIN_PATIENTS:
        return None
    folds = checked.folds(list(keys))
    features, value = patients.loc[keys].to_numpy(), target.value[keys].to_numpy(float)
    fold, group = folds.fold[keys].to_numpy(), folds.group[keys].to_numpy()
    scores = np.zeros(len(keys))
    for test in (fold == number for number in range(folds.count)):
        if len(set(group[~test])) < 2:
            return None
        scores[test] = fit_rank_head(features[~test], value[~test], group[~test])(features[test])
    used = used & (fold >= 0)
    r = correlation(scores[used], value[used]) if used.sum() >= MIN_PATIENTS else np.nan
    title = target.column if target.task == "other" else TASK_TITLES[target.task]
    return Interim(title=title, r=r, patients=used.sum()) if np.isfinite(r) else None
