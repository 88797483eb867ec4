"""What the groups can support: which variances can be estimated, and on how many df."""

from __future__ import annotations

import itertools

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array, is_nested
from oddsmith.design.basis import find_basis
from oddsmith.design.groups import Groups
from oddsmith.design.rows import Rows
from oddsmith.errors import DataError, FormulaError
from oddsmith.formula.terms import term_label
from oddsmith.models.mixed.structure import Part, Structure, count_of, varying


def require_estimable(rows: Rows, structure: Structure, is_binary: bool) -> None:
    for (first, one), (second, other) in itertools.combinations(structure.paired(rows), 2):
        shared = [name for name in first.names if name in second.names]
        if shared and first.label == second.label:
            raise FormulaError(
                f"{_effect(shared[0])} by {first.label} is in the formula twice. Drop one; to "
                f"leave the intercept out of a term, write (0 + x | {first.label})."
            )
        if shared and is_nested(one.codes, other.codes) and is_nested(other.codes, one.codes):
            raise DataError(
                f"{first.label} and {second.label} put the rows into the same groups, so their "
                "variances cannot be told apart. Drop one."
            )
    for part, groups in structure.paired(rows):
        if count_of(groups) < 2:
            raise DataError(
                f"{part.label} has one level in the rows used, so nothing can vary by it. Drop its "
                "random effect."
            )
        if is_binary:
            _require_mixed_outcomes(rows, part, groups)
        _require_not_fixed(rows, part, groups)
        if part.grouping.slopes:
            _require_varied_slopes(part, groups)
        effects = sum(len(other.names) for other in structure.parts if other.label == part.label)
        if is_binary and np.bincount(groups.codes, rows.weights).max() <= effects:
            raise DataError(
                f"No level of {part.label} has more rows than its {effects} random effects, and a "
                "yes or no for each cannot show how they vary. Drop a random slope."
            )


def _effect(name: str) -> str:
    return "The random intercept" if name == "(Intercept)" else f"The random slope of {name}"


def _require_mixed_outcomes(rows: Rows, part: Part, groups: Groups) -> None:
    if np.bincount(groups.codes, rows.weights).max() <= 1:
        raise DataError(
            f"Each level of {part.label} has one row, and one yes or no cannot show how groups "
            "differ. Drop its random effect, or name a column that rows share."
        )
    if part.grouping.intercept and is_nested(groups.codes, rows.y):
        raise DataError(
            f"The outcome never varies within a level of {part.label}, so the variance between "
            f"them is infinite. Fit one row for each {part.label}, without its random effect."
        )


def _require_not_fixed(rows: Rows, part: Part, groups: Groups) -> None:
    design, count = rows.matrix.design, count_of(groups)
    if not part.grouping.intercept or design.width < count:
        return
    between = _constant_within(rows, groups)
    if _rank(rows, between) >= count:
        terms = [term_label(t) for t, own in design.columns.items() if np.isin(own, between).all()]
        raise DataError(
            f"With {text.listing(terms)} in the formula, each level of {part.label} already has a "
            "coefficient of its own, which leaves nothing for a random intercept. Drop one or the "
            "other."
        )


def _require_varied_slopes(part: Part, groups: Groups) -> None:
    """Each group shows z'Cz for its own z alone, and those must settle the covariance C."""
    columns = varying(groups)
    if part.grouping.intercept:
        columns = np.vstack([columns[:1], columns[1:] - columns[1:].mean(axis=1, keepdims=True)])
    for name, column in zip(part.names, columns, strict=True):
        if name != "(Intercept)" and is_nested(groups.codes, column):
            raise DataError(
                f"{name} never varies within a level of {part.label}, so no group has a slope of "
                "its own. Drop that random slope."
            )
    scaled = columns / np.linalg.norm(columns, axis=1, keepdims=True)
    if np.linalg.matrix_rank(scaled @ scaled.T, 1e-12) < len(columns):
        raise DataError(
            f"The random slopes by {part.label} are of columns that follow from each other "
            f"({text.listing(part.names)}). Drop one."
        )
    if count_of(groups) <= len(columns):
        raise DataError(
            f"{part.label} has {count_of(groups)} levels, too few to show how {len(columns)} "
            "coefficients vary together. Drop a random slope."
        )


def completely_separated() -> DataError:
    return DataError(
        "Complete separation: the terms predict the outcome perfectly in every row, which leaves "
        "nothing for random effects. Fit the model without them to see which terms do."
    )


def endless(structure: Structure) -> DataError:
    groups = text.listing(dict.fromkeys(part.label for part in structure.parts))
    return DataError(
        f"The variance by {groups} has no finite estimate: the groups and the terms together "
        "predict the outcome almost perfectly. Drop a term or a random effect, or allow for the "
        "groups with cluster=."
    )


def limited_df(rows: Rows, structure: Structure) -> dict[int, int]:
    """A column that is constant within groups has their number, less that of such columns.

    One whose slope varies has their number less one.
    """
    found: dict[int, int] = {}
    for part, groups in structure.paired(rows):
        count = count_of(groups)
        slopes = part.combinations[int(part.grouping.intercept) :]
        own = dict.fromkeys(np.flatnonzero(slopes.any(axis=0)).tolist(), count - 1)
        if part.grouping.intercept:
            own |= dict.fromkeys(*between_df(rows, groups))
        found |= {column: min(df, found.get(column, df)) for column, df in own.items()}
    return found


def between_df(rows: Rows, groups: Groups) -> tuple[list[int], int]:
    """The columns that are constant within the groups, and the df that those leave."""
    between = _constant_within(rows, groups)
    return between.tolist(), max(count_of(groups) - _rank(rows, between), 1)


def _constant_within(rows: Rows, groups: Groups) -> Array:
    """The design's columns that are."""
    member = np.zeros(groups.codes.max() + 1, dtype=np.intp)
    member[groups.codes] = np.arange(len(rows))
    matrix, columns = rows.matrix, np.arange(rows.matrix.width)
    # Most columns are ruled out by a few rows.
    for some in np.split(np.arange(len(rows)), range(500, len(rows), 50_000)):
        part = matrix.recombined(columns)
        own, usual = (part.subset(x).to_array() for x in (some, member[groups.codes[some]]))
        columns = columns[(np.abs(own - usual) <= 1e-12 * np.abs(usual)).all(axis=0)]
        if len(columns) <= matrix.design.right.intercept:
            break
    return columns


def _rank(rows: Rows, columns: Array) -> int:
    if len(columns) <= rows.matrix.design.right.intercept:
        return len(columns)
    return len(find_basis(rows.matrix, None, columns).kept)
