"""Counting events in groups of subjects."""

from collections.abc import Sequence

import numpy as np

from oddsmith.arrays import Array, pick, product, quantiles
from oddsmith.data.columns import Column, Dates, Factor, as_factor, as_numbers, date_label
from oddsmith.design.cells import Cells
from oddsmith.distributions import critical_value
from oddsmith.formula.functions.binning import binned, binned_codes, plainest


def banded(column: Column, bands: int, counts: Array | None = None) -> Factor:
    """Categories as they are; numbers by value if they have few, and otherwise by quantile."""
    if isinstance(column, Factor):
        return column
    values = as_numbers(column)
    known = np.isfinite(values)
    present = values if known.all() else values[known]
    if len(np.unique(present[:200])) <= bands and len(np.unique(present)) <= bands:
        return as_factor(column)
    marks = quantiles(present, np.arange(1, bands + 1) / bands, pick(counts, known))
    edges = np.unique(marks[marks < marks[-1]])
    if not len(edges):
        edges = np.array([present[present < marks[-1]].max()])
    if isinstance(column, Dates):
        labels = [*(f"to {date_label(edge)}" for edge in edges), f"after {date_label(edges[-1])}"]
        return Factor(binned(values, list(edges)).codes, tuple(labels), "ordered")
    # A few thousand rows place a tidy break well enough.
    sample = np.append(present[:: len(present) // 3000 + 1], [present.min(), marks[-1]])
    return binned(values, sorted({plainest(float(edge), sample) for edge in edges}))


def tally(factors: Sequence[Factor], y: Array, counts: Array | None) -> tuple[Array, Array]:
    """The subjects and events in each cell, leaving out rows that lack a level or an outcome."""
    known = ~np.isnan(y)
    for factor in factors:
        known &= factor.codes >= 0
    if not known.all():
        factors, y, counts = [factor[known] for factor in factors], y[known], pick(counts, known)
    cells = Cells(factors)
    return cells.sums(counts).reshape(cells.shape), cells.sums(product(y, counts)).reshape(
        cells.shape
    )


def empirical_logits(values: Array, y: Array, counts: Array | None) -> dict[str, Array]:
    """The log odds in each band of a number, with half added to each count, and 95% limits."""
    subjects = len(y) if counts is None else counts.sum()
    groups = banded(values, int(np.clip(subjects // 40, 4, 10)), counts)
    sizes, events = tally([groups], y, counts)
    totals = tally([groups], np.where(np.isnan(y), np.nan, values), counts)[1]
    sizes, events, totals = (x[sizes > 0] for x in (sizes, events, totals))
    logit = np.log((events + 0.5) / (sizes - events + 0.5))
    margin = critical_value(0.95) * np.sqrt(1 / (events + 0.5) + 1 / (sizes - events + 0.5))
    limits = {"conf_low": logit - margin, "conf_high": logit + margin}
    return {"value": totals / sizes, "n": sizes, "events": events, "logit": logit, **limits}


def quantile_groups(values: Array, groups: int, counts: Array | None) -> Array:
    """Each row's group, between quantiles and closed on the right. Ties are never split."""
    edges = np.unique(quantiles(values, np.arange(groups + 1) / groups, counts))
    return np.asarray(binned_codes(values, edges[1:-1].tolist()), dtype=np.intp)
