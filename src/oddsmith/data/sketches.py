"""Small records of a column that add up over parts, the same however the rows are split."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.columns import Column, Factor, FactorKind, as_numbers, natural_order

Item = TypeVar("Item")
_KEPT_KEYS = 1 << 16


def added(first: Any, second: Any) -> Any:
    """The sum of two results, entry by entry within dicts and tuples. None adds nothing."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, dict):
        return {key: added(first.get(key), second.get(key)) for key in first | second}
    if isinstance(first, tuple):
        return getattr(first, "_make", tuple)(map(added, first, second))
    return first + second


@dataclass(frozen=True)
class First(Generic[Item]):
    value: Item

    def __add__(self, other: First[Item]) -> First[Item]:
        return self


@dataclass(frozen=True)
class Extent:
    """The least and greatest value, passing over NaN."""

    low: Any
    high: Any

    @classmethod
    def of(cls, values: Array) -> Extent:
        if not len(values):
            return cls(np.nan, np.nan)
        return cls(float(np.fmin.reduce(values)), float(np.fmax.reduce(values)))

    def __add__(self, other: Extent) -> Extent:
        return Extent(np.fmin(self.low, other.low), np.fmax(self.high, other.high))


@dataclass(frozen=True)
class Levels:
    """A count for each level, in the levels' order."""

    counts: dict[str, float]
    kind: FactorKind

    @classmethod
    def of(cls, factor: Factor, weights: Array | None = None) -> Levels:
        counts = factor.counts(weights).tolist()
        return cls(dict(zip(factor.levels, counts, strict=True)), factor.kind)

    def __add__(self, other: Levels) -> Levels:
        """Parts that disagree on the levels have no order of their own to keep."""
        counts = added(self.counts, other.counts)
        fullest = max(self.counts, other.counts, key=len)
        order = fullest if len(fullest) == len(counts) else sorted(counts, key=natural_order)
        return Levels({level: counts[level] for level in order}, self.kind)

    def observed(self) -> list[str]:
        return [level for level, count in self.counts.items() if count]

    def points(self) -> tuple[Factor, Array]:
        """One row for each level, and the count that it stands for."""
        factor = Factor(np.arange(len(self.counts)), tuple(self.counts), self.kind)
        return factor, np.array(list(self.counts.values()))


@dataclass(frozen=True)
class Distinct:
    """The number of different values: exact up to 65,536, and then within about 1%."""

    smallest: Array

    @classmethod
    def of(cls, keys: Array) -> Distinct:
        """`keys` come from `fingerprints`."""
        ordered = np.sort(keys[keys >= 0])
        return cls(ordered[np.diff(ordered, prepend=-1) > 0][:_KEPT_KEYS].copy())

    def __add__(self, other: Distinct) -> Distinct:
        return Distinct.of(np.concatenate([self.smallest, other.smallest]))

    @property
    def is_exact(self) -> bool:
        return len(self.smallest) < _KEPT_KEYS

    @property
    def count(self) -> float:
        if self.is_exact:
            return len(self.smallest)
        return _KEPT_KEYS * 2.0**63 / float(self.smallest[-1])


def fingerprints(column: Column) -> Array:
    """An evenly spread 63-bit key for each value, the same on any machine; -1 where missing."""
    if isinstance(column, Factor):
        return column.lookup(_label_keys(column.levels), -1)
    values = as_numbers(column)
    numbers = np.add(values, 0.0, dtype=float)
    keys = _stirred(numbers.view(np.uint64))
    if values.dtype.kind in "iu" and np.abs(numbers).max(initial=0) >= 2**53:
        keys = np.where(np.abs(numbers) >= 2**53, _stirred(values.astype(np.uint64)), keys)
    return np.where(np.isnan(numbers), -1, (keys >> 1).view(np.int64))


def _label_keys(labels: Sequence[str]) -> Array:
    digests = (hashlib.blake2b(label.encode(), digest_size=8).digest() for label in labels)
    return np.asarray((np.frombuffer(b"".join(digests), "<u8") >> 1).astype(np.int64))


def _stirred(bits: Array) -> Array:
    for _ in range(3):
        bits = (bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return bits


@dataclass(frozen=True)
class Moments:
    """The means and scatter of several columns, which are the rows of `values`."""

    count: float
    means: Array
    scatter: Array

    @classmethod
    def of(cls, values: Array, counts: Array | None) -> Moments | None:
        total = values.shape[1] if counts is None else counts.sum()
        if not total:
            return None
        # Measured from the first row, a constant column has a scatter of exactly zero.
        means = values[:, 0] + np.average(values - values[:, :1], axis=1, weights=counts)
        centred = values - means[:, None]
        return cls(total, means, (centred if counts is None else centred * counts) @ centred.T)

    def __add__(self, other: Moments) -> Moments:
        total, gap = self.count + other.count, other.means - self.means
        between = np.outer(gap, gap) * self.count * other.count / total
        means = self.means + gap * other.count / total
        return Moments(total, means, self.scatter + other.scatter + between)

    def points(self) -> tuple[Array, Array]:
        """Two weighted rows for each column, with the same means and scatter."""
        size, lengths = len(self.means), np.sqrt(self.scatter.diagonal())
        units = np.where(lengths > 0, lengths, 1)
        spreads, axes = np.linalg.eigh(self.scatter / np.outer(units, units))
        arms = lengths[:, None] * axes * np.sqrt(spreads.clip(0) * size / self.count)
        return self.means[:, None] + np.hstack([arms, -arms]), np.full(
            2 * size, self.count / 2 / size
        )
