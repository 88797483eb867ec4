"""Repeating everything that a fit learned, on resamples of its subjects."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import special

from oddsmith.arrays import Array, product
from oddsmith.design.new_rows import conformed, encode_new
from oddsmith.errors import OddsmithError
from oddsmith.fitting.estimate import fit_model
from oddsmith.formula.terms import term_label
from oddsmith.inference.predict import score
from oddsmith.model import Model, held, training_of
from oddsmith.solvers.newton import inverse_root
from oddsmith.solvers.together import maximise_together


@dataclass(frozen=True)
class Replayed:
    """For each resample that could be fitted, the linear predictor of every original row."""

    fitted: Array  # Which resamples those are.
    linear: Array


class Replayer:
    def __init__(self, model: Model) -> None:
        self.model = model
        what = "Validation by resampling"
        self.training = held(model.scope, what) if model.scope else training_of(model, what)
        self.selected: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.separated = self.unscored = self.count = 0
        self.is_batched = self._only_weights_change()

    def _only_weights_change(self) -> bool:
        """With nothing to relearn and no rare level to lose, a resample is just new weights."""
        model, solution = self.model, self.model.solution
        if (
            model.recipe
            or model.design.learned
            or solution is None
            or model.separated
            or model.estimator != "ml"
        ):
            return False
        if model.spec.cluster is not None:  # A level can leave with its clusters.
            return False
        rows = solution.held
        variances = rows.matrix.squared_lengths(inverse_root(solution.maximum.information))
        leverages = variances * rows.family.variance(rows.linear(solution.maximum.coefficients))
        sampling = self.training.subjects.sampling
        if sampling is not None:
            leverages *= sampling / np.average(sampling, weights=self.training.subjects.counts)
        # The leverages of the subjects that carry a coefficient add up to 1, so they are over ten.
        return bool(leverages.max() < 0.1 and np.quantile(variances, 0.999) < rows.unit**2)

    def weights(self, counts: Array) -> Array:
        return np.asarray(product(counts, self.training.subjects.sampling))

    def replay(self, counts: Array) -> Replayed:
        """`counts` has a row for each resample: the subjects drawn from each training row."""
        if self.is_batched:
            self.count += len(counts)
            return Replayed(np.arange(len(counts)), self._batch(counts))
        found = {}
        for k, own in enumerate(counts):
            try:
                found[k] = self._one(own)
            except OddsmithError as error:
                self.failures[str(error).split(". ")[0].split("\n")[0].rstrip(".")] += 1
        self.count += len(found)
        return Replayed(
            np.array(list(found), dtype=int),
            np.array(list(found.values())).reshape(-1, counts.shape[1]),
        )

    def _one(self, counts: Array) -> Array:
        fit = (self.model.recipe or fit_model)(self.training.reweighted(counts))
        rows = encode_new(fit.design, conformed(fit.design, self.training.subjects.frame))
        linear = score(fit, rows).linear
        self.selected.update(
            term_label(t)
            for t, own in fit.design.columns.items()
            if fit.estimator != "penalized" or fit.estimates.finite[own].any()
        )
        self.separated += fit.separated
        self.unscored += bool(np.isnan(linear).any())
        return linear

    def _batch(self, counts: Array) -> Array:
        solution, prevalence = self.model.solution, self.model.spec.prevalence
        assert solution is not None
        rows, maximum, weights = (
            solution.held,
            solution.maximum,
            self.weights(counts).astype(float, copy=False),
        )
        totals = weights.sum(axis=1, keepdims=True)
        if not np.allclose(totals, rows.total_weight):  # So that the original information fits.
            weights = weights * (rows.total_weight / totals)
        supports = [np.arange(len(maximum.coefficients))] * len(counts)
        found = maximise_together(
            rows, maximum.coefficients, maximum.information, supports, weights, 1e-4
        )
        linear = rows.linear(found.coefficients).round(10)  # Rounding keeps ties tied.
        if prevalence is not None:
            linear += (
                special.logit(prevalence) - special.logit(weights @ rows.y / rows.total_weight)
            )[:, None]
        return linear
