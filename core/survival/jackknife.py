"""Intervals by the infinitesimal jackknife, for measures that run from 0 to 1."""

from typing import NamedTuple

import numpy as np

from erlens.core.survival.kaplan_meier import Z95, Estimate


class Jackknife(NamedTuple):
    value: float
    # The value's derivative by each patient's weight.
    influence: np.ndarray

    def estimate(self, lowest: float = 0) -> Estimate:
        if np.isnan(self.value):
            return Estimate(None, None, None)
        margin = Z95 * float(np.linalg.norm(self.influence))
        return Estimate(self.value, max(self.value - margin, lowest), min(self.value + margin, 1))

    def gain_over(self, before: "Jackknife") -> Estimate:
        """Both are of the same patients, so the interval is from the difference in influence."""
        return Jackknife(self.value - before.value, self.influence - before.influence).estimate(-1)
