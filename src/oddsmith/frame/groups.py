"""The matched sets or random effects' groups that a formula names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddsmith.arrays import Array, is_nested
from oddsmith.data.columns import Factor
from oddsmith.design.matrix import Variable
from oddsmith.formula.evaluate import Scope
from oddsmith.formula.groupings import Grouping
from oddsmith.formula.values import Matrix
from oddsmith.frame.units import Units, combined, keys_of


def with_groups(units: Units, scope: Scope, groupings: Sequence[Grouping]) -> Units:
    """Without clusters of the user's own, resamples take whole groups."""
    if not groupings or units.groups:
        return units
    groups = {grouping.label: _codes(scope, grouping) for grouping in groupings}
    cluster = _outermost(list(groups.values())) if units.cluster is None else units.cluster
    return replace(units, groups=groups, cluster=cluster)


def is_constant_within(groups: Array, variable: Variable) -> bool:
    if isinstance(variable, Matrix):
        return all(is_nested(groups, own.round(10)) for own in variable.values)
    return is_nested(groups, variable.codes if isinstance(variable, Factor) else variable)


def _codes(scope: Scope, grouping: Grouping) -> Array:
    return combined([keys_of(scope, node, "A group") for node in grouping.by], False)


def _outermost(groups: list[Array]) -> Array:
    """The one that the others lie within; of crossed ones, that with the most levels."""
    if len(groups) == 1:
        return groups[0]
    known = np.min(groups, axis=0) >= 0
    counts = [len(np.unique(own[known])) for own in groups]
    outer = [
        k
        for k, own in enumerate(groups)
        if not any(
            1 < count < counts[k] and is_nested(own[known], other[known])
            for other, count in zip(groups, counts, strict=True)
        )
    ]
    return groups[max(outer, key=counts.__getitem__)]
