"""The cumulative/dynamic AUC: events by a month against patients who are free of them after it.

An event is weighted by the inverse of its chance of having been seen, as in R's timeROC.
"""

import numpy as np

from erlens.core.survival.concordance import time_order
from erlens.core.survival.jackknife import Jackknife


class TimeAuc:
    """The censoring of one set of patients, prepared once for many scores and months."""

    def __init__(self, months: np.ndarray, event: np.ndarray) -> None:
        from lifelines import KaplanMeierFitter

        self.months, self.event = months, event
        order = time_order(months, event)
        censoring = KaplanMeierFitter().fit(order, ~event)
        table = censoring.event_table
        self.step = table.index.searchsorted(order)
        self.at_risk = table["at_risk"].to_numpy()
        self.hazard = table["observed"].to_numpy() / self.at_risk
        self.followed = censoring.survival_function_.to_numpy()[self.step, 0]

    def cases_and_controls(self, month: float) -> tuple[np.ndarray, np.ndarray]:
        return self.event & (self.months <= month), self.months > month

    def of(self, risk: np.ndarray, month: float) -> Jackknife:
        cases, controls = self.cases_and_controls(month)
        rank = np.unique(risk.round(12), return_inverse=True)[1]
        case_weight = np.divide(1, self.followed, where=cases, out=np.zeros(len(risk)))
        case_weight /= case_weight.sum()
        control_weight = controls / controls.sum()

        def share_below(weight: np.ndarray) -> np.ndarray:
            at = np.bincount(rank, weight)
            return (at.cumsum() - at / 2)[rank]

        beaten = share_below(control_weight)
        auc = float(case_weight @ beaten)
        as_case = case_weight * (beaten - auc)
        as_control = control_weight * (1 - share_below(case_weight) - auc)
        # Each patient also moves the estimate of censoring, and so the weights of later events.
        at_step = np.bincount(self.step, as_case, len(self.at_risk))
        later = (at_step.sum() - at_step.cumsum()) / self.at_risk
        through_weights = ~self.event * later[self.step] - (later * self.hazard).cumsum()[self.step]
        return Jackknife(auc, as_case + as_control + through_weights)
