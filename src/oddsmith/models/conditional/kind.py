"""The logit model given each set's number of cases, from which the sets' intercepts cancel."""

from __future__ import annotations

import functools
from typing import NoReturn

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array, pick
from oddsmith.data.sketches import added
from oddsmith.design.basis import Basis
from oddsmith.design.coding import INTERCEPT
from oddsmith.design.rows import Derivatives, Rows, RowSource
from oddsmith.design.scores import Scores
from oddsmith.errors import DataError, LimitError, NotApplicableError, OptionError
from oddsmith.formula.evaluate import Scope
from oddsmith.formula.syntax import Node
from oddsmith.models.conditional.contrasts import basis_within_sets, case_control_pairs, differences
from oddsmith.models.conditional.exact import chances
from oddsmith.models.conditional.sets import (
    Batch,
    Census,
    batches,
    columns_of,
)
from oddsmith.models.glm.binomial import LOGIT
from oddsmith.models.kind import ODDS_RATIO, Ability, Choices, Kind, Labels
from oddsmith.models.outcome import Outcome
from oddsmith.parallel import in_order
from oddsmith.solvers.likelihood import Solution, solve

SET_ROWS = 100_000  # In one set that has several cases.
CELLS = 200_000_000  # Rows times columns, as all are held at once.
PAIR_CELLS = 20_000_000  # Case-control pairs times columns, in looking for separation.


class Conditional(Kind):
    links = ("logit",)
    abilities = Ability.GROUPS | Ability.SETS | Ability.RETROSPECTIVE
    takes_robust_errors = False
    labels = Labels(
        "Conditional logistic regression",
        ODDS_RATIO,
        "logit",
        "logit(P({})) - the set's intercept",
        "Log odds of {} within a set",
        note="Odds ratios compare subjects in the same matched set.",
    )

    @classmethod
    def read_outcome(
        cls, scope: Scope, node: Node, event: object, known: Outcome | None
    ) -> tuple[Outcome, Array]:
        return LOGIT.read_outcome(scope, node, event, known)

    @classmethod
    def of(cls, choices: Choices) -> Kind:
        if choices.base is not LOGIT:
            raise OptionError(
                "strata() is for a yes-or-no outcome with the logit link, where the sets' "
                "intercepts cancel. For other models, use (1 | set) or cluster=."
            )
        return Conditional()

    def fit(self, rows: RowSource, method: str) -> Solution:
        _require_sets(_held(rows))
        solution, design = solve(rows), rows.matrix.design
        if design.terms and not len(solution.basis.kept):
            names = list(design.right.variables)
            raise DataError(
                f"{text.listing(names, 4)} never {'varies' if len(names) == 1 else 'vary'} within "
                "a matched set that has both a case and a control, so there is nothing to "
                "estimate. The effect of what the sets were matched on cannot be found."
            )
        return solution

    def notes(self, rows: RowSource, solution: Solution) -> list[tuple[str, str]]:
        held = _held(rows)
        census, label = _census(held), rows.matrix.design.right.groupings[0].label
        present, used = census.rows > 0, census.is_informative
        total, informative = int(present.sum()), int(used.sum())
        said = f"All {total:,} matched sets have both a case and a control."
        if informative < total:
            no_case = int((present & (census.cases == 0)).sum())
            lacking = {"no case": no_case, "no control": total - informative - no_case}
            said = (
                f"{informative:,} of {total:,} matched sets are informative. The rest, with "
                f"{text.counted(census.subjects[~used].sum(), 'subject')}, say nothing: "
                f"{text.listing(f'{n:,} with {what}' for what, n in lacking.items() if n)}."
            )
        if held.weights is not None and (held.weights > 1).any():
            said += " A row's count is of subjects within its set, and not of copies of the set."
        method = f"The likelihood is the exact conditional one, within the sets of {label}."
        return [("variance", method), ("sets", said)]

    def start(self, rows: RowSource) -> Array:
        return np.zeros(rows.matrix.width)

    def basis(self, rows: RowSource, sample: Rows | None, among: Array | None) -> Basis:
        """Of the differences within sets, so that whatever is constant in them is aliased."""
        return basis_within_sets(_held(rows), among)

    def arranged(self, rows: Rows) -> list[tuple[Batch, Array]]:
        def with_columns(batch: Batch) -> tuple[Batch, Array]:
            columns = columns_of(rows.matrix, batch.rows)
            return batch, columns[:, 1:] - columns[:, :1]

        return list(in_order(with_columns, _batches(rows)))

    def evaluate(self, rows: Rows, parameters: Array, information: bool) -> Derivatives:
        def sums(arranged: tuple[Batch, Array]) -> tuple[float, Array, Array | None]:
            batch, columns = arranged
            flat = columns.reshape(len(columns), batch.rows[1:].size)
            linear = np.dot(parameters, flat).reshape(columns.shape[1:])
            if rows.offset is not None:
                linear += _from_first(rows.offset, batch)
            value, _, gradient, gram = chances(batch, linear, columns, information)
            return float(value.sum()), gradient, gram

        width = len(parameters)
        nothing = 0.0, np.zeros(width), np.zeros((width, width)) if information else None
        return Derivatives(*functools.reduce(added, in_order(sums, rows.arranged), nothing))

    def within_sets(
        self, linear: Array, y: Array, weights: Array | None, sets: Array
    ) -> tuple[Array, Array]:
        values, residuals = np.zeros(sets.max(initial=-1) + 1), np.zeros(len(y))
        for batch in batches(sets, y, weights):
            gaps = _from_first(linear, batch)
            values[batch.codes], excess, *_ = chances(batch, gaps, np.zeros((0, *gaps.shape)))
            residuals[batch.rows[1:]] = -excess
            residuals[batch.rows[0]] = excess.sum(axis=0)
        return values, residuals

    def scores(self, rows: Rows, parameters: Array) -> Scores:
        linear, sets = rows.linear(parameters), rows.groups[0].codes
        residuals = self.within_sets(linear, rows.y, rows.weights, sets)[1]
        return Scores(np.zeros((0, len(rows))), rows.matrix, residuals)

    def null_value(self, rows: RowSource) -> float:
        held = _held(rows)
        linear = np.zeros(len(held)) if held.offset is None else held.offset
        return float(self.within_sets(linear, held.y, held.weights, held.groups[0].codes)[0].sum())

    def open_side(self, y: Array) -> Array:
        return LOGIT.open_side(y)

    def inequalities(self, rows: Rows) -> tuple[Rows, Array]:
        """Each case as an event against each control in its set, and each control the other way."""
        codes = rows.groups[0].codes
        by_row = Census.of(codes, rows.y, None)
        pairs = by_row.cases @ (by_row.rows - by_row.cases)
        if pairs > max(len(rows), PAIR_CELLS / rows.matrix.width):
            raise LimitError(
                "An estimate grows without limit, as when a predictor separates cases from "
                "controls, but the sets are too large to find which. Look for a level that has "
                "only cases or only controls, and merge it with another."
            )
        cases, controls = case_control_pairs(codes, rows.y)
        source, other = np.append(cases, controls), np.append(controls, cases)
        offset = None if rows.offset is None else rows.offset[source] - rows.offset[other]
        matrix = differences(rows.matrix, source, other)
        return Rows(matrix, LOGIT, rows.y[source], pick(rows.weights, source), offset), source

    def reported(self, columns: list[str]) -> tuple[list[str], Array | None]:
        first = int(columns[:1] == [INTERCEPT])
        return columns[first:], np.eye(len(columns))[first:]

    def _no_risks(self, *_: Array) -> NoReturn:
        raise NotApplicableError(
            "Conditional logistic regression compares subjects within matched sets, so it gives "
            "no absolute risks."
        )

    mean = variance = jacobian = unit_deviance = _no_risks  # type: ignore[assignment]


def _held(rows: RowSource) -> Rows:
    assert isinstance(rows, Rows)
    return rows


def _census(rows: Rows) -> Census:
    return Census.of(rows.groups[0].codes, rows.y, rows.weights)


def _batches(rows: Rows) -> list[Batch]:
    return batches(rows.groups[0].codes, rows.y, rows.weights)


def _from_first(values: Array, batch: Batch) -> Array:
    return np.asarray(values[batch.rows[1:]] - values[batch.rows[0]])


def _require_sets(rows: Rows) -> None:
    census, label = _census(rows), rows.matrix.design.right.groupings[0].label
    count = np.count_nonzero(census.rows)
    if count == 1:
        raise DataError(
            f"{label} has one value in the rows used, so there is only one matched set. Drop "
            "strata(), or name the column that tells the sets apart."
        )
    if not census.is_informative.any():
        why = "each has one subject" if census.subjects.max() == 1 else "each has one outcome"
        raise DataError(
            f"None of the {count:,} matched sets of {label} has both a case and a control in the "
            f"rows used: {why}. strata() takes the column that a case shares with its controls."
        )
    if (largest := census.rows[census.is_informative & (census.cases > 1)]).max(
        initial=0
    ) > SET_ROWS:
        raise LimitError(
            f"A set of {label} has {largest.max():,} rows, and the limit for one with several "
            f"cases is {SET_ROWS:,}. Sets so large need no conditioning: use factor({label})."
        )
    if len(rows) * rows.matrix.width > CELLS:
        raise LimitError(
            f"{len(rows):,} rows by {rows.matrix.width:,} columns is past the limit of {CELLS:,} "
            "values for matched sets. Merge rare levels, or put a factor of many into strata()."
        )
