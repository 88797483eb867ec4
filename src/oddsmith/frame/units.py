"""The units that were sampled: clusters or PSUs, within strata, from a finite population."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from oddsmith.arrays import Array, coded, pick
from oddsmith.data.columns import Column, Factor, as_factor, as_numbers
from oddsmith.data.sketches import fingerprints
from oddsmith.errors import DataError
from oddsmith.formula.evaluate import Scope
from oddsmith.formula.syntax import Node
from oddsmith.formula.values import Matrix, numeric_column


@dataclass(frozen=True)
class Units:
    """An entry for each row. Keys are the same in every part of the data, and -1 is missing."""

    height: int
    cluster: Array | None = None  # PSUs in different strata have different keys.
    stratum: Array | None = None
    labels: Factor | None = None  # Of the strata.
    fpc: Array | None = None
    counts: Array | None = None  # The subjects in each row.
    copies: int = 1  # In a resample, cluster // copies is the cluster that was drawn.
    groups: Mapping[str, Array] = field(default_factory=dict)  # Those that the formula names.

    def __len__(self) -> int:
        return self.height

    @property
    def strata(self) -> Array:
        return np.zeros(self.height, dtype=np.int64) if self.stratum is None else self.stratum

    def stratum_names(self, rows: Array) -> list[str]:
        return [] if self.labels is None else self.labels[rows].observed()

    def take(self, rows: Array) -> Units:
        arrays = {x: pick(getattr(self, x), rows) for x in ("cluster", "stratum", "fpc", "counts")}
        labels = None if self.labels is None else self.labels[rows]
        groups = {label: codes[rows] for label, codes in self.groups.items()}
        return Units(len(rows), **arrays, labels=labels, copies=self.copies, groups=groups)

    def gaps(self) -> dict[str, Array]:
        """For each option, the rows that lack its value."""
        found = {} if self.fpc is None else {"fpc": np.isnan(self.fpc)}
        keys = {"cluster": self.cluster, "sampling_strata": self.stratum}
        return {role: x < 0 for role, x in keys.items() if x is not None} | found


def read_units(scope: Scope, roles: Mapping[str, Node]) -> Units:
    is_part, units = scope.frame.is_part, Units(scope.frame.height)
    if "cluster" in roles:
        units = replace(units, cluster=keys_of(scope, roles["cluster"], "cluster"))
    if "sampling_strata" in roles:
        labels = as_factor(_one_column(scope, roles["sampling_strata"], "sampling_strata"))
        units = replace(units, stratum=_keys(labels, is_part), labels=labels)
    if units.cluster is not None and units.stratum is not None and len(units):
        nested = combined([units.stratum.clip(0), units.cluster], is_part)
        units = replace(units, cluster=nested)
    if "fpc" in roles:
        fpc = scope.converted(roles["fpc"], numeric_column).astype(float)
        if (fpc < 0).any():
            raise DataError(
                f"{roles['fpc'].label} is negative in {scope.frame.name_rows(fpc < 0)}."
            )
        units = replace(units, fpc=np.where(np.isinf(fpc), 0, fpc))
    return units


def keys_of(scope: Scope, node: Node, role: str) -> Array:
    """A key for each value of a column, or for each combination in a:b."""
    nodes = node.children if node.kind == "chain" and set(node.tags) == {":"} else [node]
    is_part = scope.frame.is_part
    return combined([_keys(_one_column(scope, x, role), is_part) for x in nodes], is_part)


def combined(columns: list[Array], is_part: bool) -> Array:
    """A key for each combination of keys."""
    keys = columns[0]
    for inner in columns[1:]:
        # Hashed keys wrap around, and stay as evenly spread.
        stride = 0x9E3779B97F4A7C1 if is_part else int(inner.max(initial=0)) + 1
        joint = (keys * stride + inner) & np.iinfo(np.int64).max
        keys = np.where((keys < 0) | (inner < 0), -1, joint if is_part else coded(joint)[1])
    return keys


def _one_column(scope: Scope, node: Node, role: str) -> Column:
    if node.kind == "chain" and all(x.kind in ("column", "derived") for x in node.children):
        first, every = node.children[0].text, ":".join(x.text for x in node.children)
        raise node.span.error(
            f"{role} names groups, so arithmetic on columns would mix them up. Give "
            + (
                f"just the outermost, {first!r}, or {every!r} for each combination."
                if role == "cluster"
                else "one column."
            )
        )
    value = scope.column(node)
    if isinstance(value, Matrix):
        raise node.span.error(f"{role} must be one column.")
    return value


def _keys(column: Column, is_part: bool) -> Array:
    if is_part:
        return fingerprints(column)
    if isinstance(column, Factor):
        return column.codes.astype(np.int64)
    values = as_numbers(column)
    if values.dtype.kind in "iu":
        return coded(values)[1]
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
