"""What the models of an outcome with several levels share. The levels count as 0, 1, 2 and on."""

import numpy as np
from scipy import special

from oddsmith.arrays import Array
from oddsmith.design.rows import RowSource
from oddsmith.models.kind import Kind


class SeveralLevels(Kind):
    links = ("logit",)

    def null_value(self, rows: RowSource) -> float:
        if not rows.matrix.design.right.intercept:
            return super().null_value(rows)
        weights = np.asarray(rows.totals.by_level)
        return float(special.xlogy(weights, weights / weights.sum()).sum())

    def variance(self, linear: Array) -> Array:
        gaps = np.arange(self.levels)[:, None] - self.mean(linear)
        return np.asarray((self.predicted(linear) * gaps**2).sum(axis=0))
