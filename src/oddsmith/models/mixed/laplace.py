"""The Laplace approximation to the likelihood of a mixed model.

A grouping's effects are L u, where u is standard normal. The value is the log density of the rows
and u at u's mode, less half the log determinant of the precision there. Inside, the varying columns
are whitened, which changes L linearly and makes the climb the same in any units.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from oddsmith.arrays import Array, coded
from oddsmith.design.groups import Groups
from oddsmith.design.rows import Derivatives, Rows
from oddsmith.errors import FitError
from oddsmith.models.glm.base import GLM
from oddsmith.models.mixed.laplace_climb import Observed, climb
from oddsmith.models.mixed.laplace_layout import Layout
from oddsmith.models.mixed.laplace_modes import Mode, Posterior
from oddsmith.models.mixed.laplace_precision import Loading
from oddsmith.parallel import one_blas_thread
from oddsmith.solvers.newton import Maximum


class _Grouping(NamedTuple):
    present: Array  # The codes that have rows, ...
    codes: Array  # ... and each row's position among them.
    columns: list[Loading]  # Whitened.
    scale: Array  # Lower triangular. The varying columns are its transpose times the whitened.

    @classmethod
    def of(cls, groups: Groups) -> _Grouping:
        present, codes = coded(groups.codes)
        if groups.varying is None:
            return cls(present, codes, [1.0], np.eye(1))
        # Working from the last column to the first keeps `scale @ L` lower triangular.
        white, upper = np.linalg.qr(groups.varying[::-1].T)
        sizes = np.abs(groups.varying[::-1]).max(axis=1)
        if len(upper) < len(sizes) or (np.abs(upper.diagonal()) <= 1e-10 * sizes).any():
            # As in a single group, which a check of influence evaluates by itself.
            return cls(present, codes, list(groups.varying), np.eye(len(sizes)))
        signs, root = np.sign(upper.diagonal()), np.sqrt(len(codes))
        columns = np.ascontiguousarray((white * signs * root).T[::-1])
        return cls(present, codes, list(columns), (upper * signs[:, None] / root)[::-1, ::-1])


class Laplace:
    def __init__(self, rows: Rows) -> None:
        self._rows, self.width = rows, rows.matrix.width
        self._base: GLM = rows.likelihood.base  # type: ignore[attr-defined]
        self._groupings = [_Grouping.of(own) for own in rows.groups]
        self._columns = [column for own in self._groupings for column in own.columns]
        self._layout = Layout([own.codes for own in self._groupings for _ in own.columns])
        # With every grouping's L along one diagonal, the parameters are these entries.
        shape = linalg.block_diag(*(np.tri(len(own.columns)) for own in self._groupings))
        self._entries = down, across = np.nonzero(shape)
        self._scale = linalg.block_diag(*(own.scale for own in self._groupings))
        whitening = self._scale[np.ix_(down, down)] * (across[:, None] == across)
        self._whitening = linalg.block_diag(np.eye(self.width), whitening)
        self.reach = np.linalg.norm(whitening, axis=0)  # Of the entries of L.
        self._last: tuple[Array, Mode] | None = None

    def start(self) -> Array:
        down, across = self._entries
        return self._unwhitened(np.append(self._base.start(self._rows), 0.7 * (down == across)))

    @one_blas_thread
    def evaluate(self, parameters: Array, information: bool) -> Derivatives:
        white = self._whitening @ parameters
        value, gradient, matrix = self.at(white)
        if information and np.isfinite(value):
            matrix = Observed.of(self, white, gradient).information
            matrix = self._whitening.T @ matrix @ self._whitening
        return Derivatives(value, gradient @ self._whitening, matrix)

    @one_blas_thread
    def maximum(self, start: Array | None = None) -> Maximum:
        found = climb(self, self._whitening @ (self.start() if start is None else start))
        return found._replace(
            coefficients=self._unwhitened(found.coefficients),
            information=self._whitening.T @ found.information @ self._whitening,
        )

    @one_blas_thread
    def modes(self, parameters: Array) -> list[tuple[Array, Array]]:
        """Each grouping's conditional modes and SDs, by code. One with no rows has the prior's."""
        mode = self._mode(self._whitening @ parameters)
        covariances, whole = mode.precision.covariances(), self._root(parameters)
        found, first = [], 0
        for own in self._groupings:
            terms = range(first, first := first + len(own.columns))
            root, count = whole[np.ix_(terms, terms)], own.present[-1] + 1
            a_row = np.zeros(len(own.present), np.intp)
            a_row[own.codes] = np.arange(len(own.codes))
            means = np.zeros((count, len(terms)))
            means[own.present] = np.transpose([mode.effects[self._layout.spans[t]] for t in terms])
            spreads = np.tile(np.eye(len(terms)), (count, 1, 1))
            spreads[own.present] = np.transpose(
                [[covariances[s, t][a_row] for s in terms] for t in terms]
            )
            found.append((means @ root.T, np.sqrt(np.vecdot(root @ spreads, root))))
        return found

    def at(self, white: Array) -> Derivatives:
        """The value and gradient, in the parameters of the whitened columns."""
        try:
            mode = self._mode(white)
        except FitError:
            return Derivatives(-np.inf, np.full(len(white), np.nan))
        posterior, layout, terms = mode.posterior, self._layout, range(len(self._columns))
        loadings, covariances = posterior.loadings, mode.precision.covariances()
        # Each effect's covariance with a row's linear predictor, and that predictor's variance.
        shared = [sum(covariances[s, t] * loadings[t] for t in terms) for s in terms]
        variance = sum(shared[t] * loadings[t] for t in terms)
        # The determinant changes with each row's curvature, both directly and as the mode moves.
        drag = variance * mode.curvature * self._base.curvature_growth(mode.linear) / 2
        shift = mode.precision.solve(posterior.sums(drag))
        pull = mode.curvature * posterior.times(shift) - mode.excess - drag
        by_loading = [
            pull * mode.effects[span].take(codes)
            + mode.excess * shift[span].take(codes)
            - mode.curvature * own
            for span, codes, own in zip(layout.spans, layout.codes, shared, strict=True)
        ]
        spreads = [
            np.sum(self._columns[s] * by_loading[t]) for s, t in zip(*self._entries, strict=True)
        ]
        gradient = np.append(self._rows.matrix.transposed_times(pull), spreads)
        return Derivatives(mode.value - mode.precision.log_determinant / 2, gradient)

    def rough_information(self, white: Array) -> Array:
        """That of a linear mixed model with these weights, taking the variances one at a time."""
        mode, layout, matrix = self._mode(white), self._layout, self._rows.matrix
        terms = list(zip(layout.codes, layout.counts, strict=True))
        sums = np.vstack(
            [
                matrix.group_sums(mode.curvature * loading, *term)
                for loading, term in zip(mode.posterior.loadings, terms, strict=True)
            ]
        )
        # The ridge is for directions in which only separated rows move.
        fixed = matrix.gram(mode.curvature) + np.diag(1e-8 * self._rows.reach[: self.width] ** 2)
        for j, column in enumerate(sums.T):
            fixed[j] -= mode.precision.solve(column) @ sums
        variances = np.square(self._root(white)).sum(axis=1)
        sharpness = np.zeros(len(terms))
        for t, (column, codes) in enumerate(zip(self._columns, layout.codes, strict=True)):
            seen = np.bincount(codes, mode.curvature * column**2)
            sharpness[t] = np.linalg.norm(seen / (1 + seen * variances[t]))
        down, across = self._entries
        spreads = (1 + (down == across)) * variances[across] * sharpness[down] * sharpness[across]
        return np.asarray(linalg.block_diag(fixed, np.diag(spreads + sharpness[down] + 1e-8)))

    def stride(self, white: Array, step: Array) -> float:
        sds = np.linalg.norm(self._root(white), axis=1)
        fixed = np.abs(self._rows.matrix.times(step[: self.width])).max() / (10 + 3 * sds.max())
        spreads = np.abs(step[self.width :]) / (0.1 + 0.6 * sds[self._entries[0]])
        return float(max(fixed, spreads.max()))

    def _root(self, parameters: Array) -> Array:
        root = np.zeros((len(self._columns),) * 2)
        root[self._entries] = parameters[self.width :]
        return root

    def _unwhitened(self, white: Array) -> Array:
        return np.asarray(linalg.solve_triangular(self._whitening, white, lower=True))

    def _mode(self, white: Array) -> Mode:
        last = self._last
        if last is not None and np.array_equal(last[0], white):
            return last[1]
        root, loadings = self._root(white), list[Loading]([0.0] * len(self._columns))
        for s, t in zip(*self._entries, strict=True):
            loadings[t] = loadings[t] + float(root[s, t]) * self._columns[s]
        fixed = self._rows.linear(white[: self.width])
        posterior = Posterior(self._base, self._rows, self._layout, fixed, loadings)
        try:
            mode = posterior.mode(None if last is None else last[1])
        except FitError:  # The last point may have been a wild trial.
            mode = posterior.mode(None)
        self._last = white.copy(), mode
        return mode
